"""Looks for what is wrong with a store on PostgreSQL, or with its server, for `doctor`."""

from collections.abc import Iterator

from sqlalchemy import Connection

from wakeful.store.databases.postgres import bulk
from wakeful.store.databases.postgres.connections import driver_of
from wakeful.store.schema import events, metadata

_RISKS = {
    "fsync": "a power cut can damage the store",
    "full_page_writes": "a power cut can damage the store, unless its disk writes pages whole",
    "synchronous_commit": "a crash of the server can lose accepted messages and spending",
    "autovacuum": "the room of deleted rows is never used again",
}
_SOUND_INDEXES = """
SELECT relname::text FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
WHERE indisvalid AND pg_table_is_visible(pg_class.oid)
"""


def faults(connection: Connection) -> Iterator[str]:
    """Yields what keeps the store from working, each with its fix."""
    driver = driver_of(connection)
    if driver.run_script("SELECT pg_is_in_recovery()") or (
        driver.run_script("SHOW default_transaction_read_only") == "on"
    ):
        yield "The database is read-only; the store's URL must name the primary server."
        return
    tables = metadata.tables.values()
    present = {*bulk.table_names(connection), *(name for (name,) in driver.execute(_SOUND_INDEXES))}
    needed = {*metadata.tables, *(str(index.name) for table in tables for index in table.indexes)}
    if missing := sorted(needed - present):
        yield (
            f"The database lacks {', '.join(missing)}; put a new database in [store], and run "
            "`wakeful restore`."
        )
        return
    fixes = {}
    for table in tables:
        if (ids := bulk.numbering(connection, table)) and ids.given < ids.highest:
            fixes[table] = f"SELECT setval('{ids.sequence}', {ids.highest});"
    # Copying a database by logical replication leaves all of its sequences behind. One alone can
    # be behind for good reason, if its table's rows take their ids from another's.
    if events in fixes:
        yield f"New rows would get ids that are taken; in psql, run {' '.join(fixes.values())}"


def risks(connection: Connection) -> Iterator[str]:
    """Yields the server's settings that the owner should know of."""
    for setting, risk in _RISKS.items():
        if driver_of(connection).run_script(f"SHOW {setting}") == "off":
            yield f"PostgreSQL runs with {setting} off, so {risk}."
