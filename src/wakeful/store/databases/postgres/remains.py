"""Removes what deleted rows leave in PostgreSQL's files, and names what it cannot reach.

A plain VACUUM frees the room of an old row, but leaves its bytes. Only VACUUM FULL writes a table,
its long values and its indexes anew, and it keeps everyone from that table while it does. The
planner's statistics hold samples of each column, in a table that needs the same.
"""

import time
from contextlib import suppress

import psycopg

from wakeful.store.databases.postgres.connections import CLAIM
from wakeful.store.databases.postgres.driver import Driver
from wakeful.store.schema import metadata

# These hold only numbers, hashes, and words of Wakeful's own or of the settings.
_WORDLESS = {"ledger", "pruned", "subjects", "holds", "written_links", "duties"}
_STATISTICS = "pg_statistic"
# A daemon's statement fails when it has waited 500 ms for a table.
_BESIDE_WORK = "400ms"
_HOPELESS_BYTES = 100_000_000
_TRIES = 3
_REST_SECONDS = 0.5
_OLD_READERS_SECONDS = 15
_LOOK_SECONDS = 0.05
# Even VACUUM FULL keeps a row for a transaction or a standby that began before it was deleted.
_HAS_OLD_READERS = """
SELECT pg_snapshot_xmin(pg_current_snapshot()) <= $1::xid8 OR EXISTS (
    SELECT FROM pg_stat_activity
    WHERE coalesce(datname, current_database()) = current_database()
    AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    AND age(backend_xmin) >= age(xid($1::xid8))
) OR EXISTS (SELECT FROM pg_replication_slots WHERE age(xmin) >= age(xid($1::xid8)))
"""
_SAMPLED_COLUMNS = (
    "SELECT schemaname::text, attname::text FROM pg_stats "
    "WHERE tablename = $1 AND schemaname = current_schema()"
)

_IN_THE_LOG = (
    "PostgreSQL's write-ahead log has the old text until the server overwrites it, and so do that "
    "log's archives and the server's own backups. Wakeful cannot reach those."
)
_HELD = (
    "The old text is still in PostgreSQL's files, because an older transaction or a standby can "
    "still read it. Run this again when that has ended."
)


def remove(driver: Driver) -> list[str]:
    """Returns a sentence for each place where deleted text may still be."""
    driver.expect_answers(at_once=False)
    driver.run_script("SET lock_timeout = '1min'; SET statement_timeout = 0")
    tables = [name for name in metadata.tables if name not in _WORDLESS]
    stale = [table for table in tables if not _sample_anew(driver, table)]
    remains = [] if _outlast_readers(driver) else [_HELD]
    # The statement's own end lets go of the lock.
    if not driver.run_script(f"SELECT pg_try_advisory_xact_lock({CLAIM})"):
        most = _BESIDE_WORK
        fix = "To finish, stop the daemon or the workers, and run this again."
    else:
        most = None
        fix = "To finish, run this again as the database's owner, while nothing else uses it."
    if left := [table for table in (*tables, _STATISTICS) if not _rewrite(driver, table, most)]:
        remains.append(
            f"No query finds the old text, but it may still be in the files of {', '.join(left)}, "
            f"which could not be rewritten now. {fix}"
        )
    if stale:
        remains.append(f"The server's statistics may still have samples of {', '.join(stale)}.")
    return [*remains, _IN_THE_LOG]


def _sample_anew(driver: Driver, table: str) -> bool:
    """Replaces the statistics of a table, and says whether the old ones are gone."""
    if driver.run_script(f'SELECT EXISTS (SELECT FROM "{table}")'):
        driver.run_script(f'ANALYZE "{table}"')
        return True
    # ANALYZE keeps the old samples of a table that has no rows.
    sampled = driver.execute(_SAMPLED_COLUMNS, [table]).fetchall()
    if driver.info.server_version < 180000:
        return not sampled
    for schema, column in sampled:
        driver.execute(
            "SELECT pg_clear_attribute_stats($1, $2, $3, false)", [schema, table, column]
        )
    return True


def _outlast_readers(driver: Driver) -> bool:
    """Waits until nobody can read what has been deleted so far. Says whether that came about."""
    now = driver.run_script("SELECT pg_current_xact_id()::text")
    deadline = time.monotonic() + _OLD_READERS_SECONDS
    while driver.execute(_HAS_OLD_READERS, [now]).fetchall()[0][0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(_LOOK_SECONDS)
    return True


def _rewrite(driver: Driver, table: str, most: str | None) -> bool:
    """Writes a table anew, if that takes no longer than `most`. Says whether it did."""
    its_file = f"SELECT pg_relation_filenode('{table}')"
    before = driver.run_script(its_file)
    tries = _TRIES if most else 1
    if most and driver.run_script(f"SELECT pg_total_relation_size('{table}')") > _HOPELESS_BYTES:
        tries = 0
    for _ in range(tries):
        driver.run_script(f"SET statement_timeout = '{most or 0}'")
        try:
            driver.run_script(f'VACUUM FULL "{table}"')
            break
        except (psycopg.errors.QueryCanceled, psycopg.errors.LockNotAvailable):
            time.sleep(_REST_SECONDS)
    driver.run_script("SET statement_timeout = 0")
    # For a user who may not rewrite the table, the server only warns.
    if driver.run_script(its_file) != before:
        return True
    # This at least lets new rows take the place of the old ones.
    with suppress(psycopg.errors.LockNotAvailable):
        driver.run_script(f'VACUUM (TRUNCATE false) "{table}"')
    return False
