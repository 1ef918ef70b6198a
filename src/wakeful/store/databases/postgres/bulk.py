"""Reads, fills and empties whole tables on PostgreSQL."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import Connection, Table

from wakeful.store.databases.base import Row, all_rows, columns_of
from wakeful.store.databases.postgres.connections import driver_of
from wakeful.store.schema import metadata

_VERSIONS = "alembic_version"
# What an extension has put there does not count: many hosts add some to every database.
_TABLES = """
SELECT relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = ANY (current_schemas(false)) AND relkind IN ('r', 'p', 'v', 'm', 'f')
AND NOT EXISTS (
    SELECT FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
) ORDER BY 1
"""


class Numbering(NamedTuple):
    sequence: str
    given: int
    """The last id that the sequence gave."""
    highest: int
    """The highest id in its table."""


@contextmanager
def stream(connection: Connection, table: Table) -> Iterator[Iterator[Row]]:
    cursor = driver_of(connection).cursor()
    # COPY does not say which types its columns have.
    described = cursor.execute(f"{all_rows(table)} LIMIT 0".encode()).description or ()
    with cursor.copy(f"COPY ({all_rows(table)}) TO STDOUT".encode()) as copy:
        copy.set_types([column.type_code for column in described])
        yield copy.rows()


def load(connection: Connection, table: Table, rows: Iterable[Row]) -> None:
    statement = f'COPY "{table.name}" ({columns_of(table)}) FROM STDIN'
    with driver_of(connection).cursor().copy(statement.encode()) as copy:
        for row in rows:
            copy.write_row(row)


def empty(connection: Connection) -> None:
    """Removes every row of the store. The numbering of new rows goes on."""
    names = ", ".join(f'"{name}"' for name in metadata.tables)
    driver_of(connection).run_script(f"TRUNCATE {names}")


def finish(connection: Connection, used: Mapping[str, int]) -> None:
    """Readies tables that were filled. New rows come after those, and after the ids in `used`."""
    driver = driver_of(connection)
    for table in metadata.tables.values():
        driver.run_script(f'ANALYZE "{table.name}"')
        if ids := numbering(connection, table):
            last = max(ids.highest, used.get(table.name, 0))
            # A rollback would not undo this, so it only ever goes forward.
            if last > ids.given:
                driver.execute("SELECT setval($1, $2)", [ids.sequence, last])


def numbering(connection: Connection, table: Table) -> Numbering | None:
    if (key := table.autoincrement_column) is None:
        return None
    driver = driver_of(connection)
    if not (name := driver.run_script(f"SELECT pg_get_serial_sequence('{table}', '{key.name}')")):
        return None
    highest = driver.run_script(f'SELECT max("{key.name}") FROM "{table.name}"')
    given = driver.run_script(f"SELECT last_value - (NOT is_called)::int FROM {name}")
    return Numbering(name, given, highest or 0)


def table_names(connection: Connection) -> list[str]:
    """Returns the tables and views that the database has, whoever made them."""
    return [name for (name,) in driver_of(connection).execute(_TABLES)]


def strangers(connection: Connection) -> list[str]:
    """Returns the tables and views that are not a store's."""
    names = table_names(connection)
    if not {_VERSIONS, "events", "outbox"} <= set(names):
        return names
    return [name for name in names if name != _VERSIONS and name not in metadata.tables]


def has_rows(connection: Connection) -> bool:
    """Says whether the store has any row, whichever version of Wakeful made its tables."""
    driver = driver_of(connection)
    return any(
        driver.run_script(f'SELECT EXISTS (SELECT FROM "{name}")')
        for name in table_names(connection)
        if name in metadata.tables
    )
