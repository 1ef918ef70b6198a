"""Copies a whole store from one database to another, for `migrate`, `backup` and `restore`.

It goes by the schema alone. A full-text index is left to its triggers or its generated column.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from hashlib import blake2b
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Table

from wakeful.domain.errors import StoreError
from wakeful.store.databases import sqlite
from wakeful.store.databases.base import Database, Row
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.schema import metadata

LEFT_OUT = frozenset({"duties"})
"""The tables that say only where a fleet's work runs at present."""


class Side(NamedTuple):
    """A database, and a transaction that is open on it."""

    database: Database
    connection: Connection


class Summary(NamedTuple):
    rows: int
    checksum: str


def tables() -> list[Table]:
    """Returns the tables to copy, each after those that it refers to.

    Those without references come last, since a trigger on one of the others may change them.
    """
    ordered = [table for table in metadata.sorted_tables if table.name not in LEFT_OUT]
    references = [key for table in ordered for key in table.foreign_keys]
    linked = {key.parent.table for key in references} | {key.column.table for key in references}
    return sorted(ordered, key=lambda table: table not in linked)


def copy(source: Side, target: Side) -> None:
    """Copies every row into a store that has none."""
    for table in tables():
        with source.database.stream(source.connection, table) as rows:
            target.database.load(target.connection, table, rows)


def summarise(side: Side, *, same_as: Side | None = None) -> Summary:
    """Reads every row. It raises unless `same_as` has those very rows, value for value."""
    total, checksum = 0, blake2b(digest_size=16)
    for table in tables():
        checksum.update(table.name.encode())
        with side.database.stream(side.connection, table) as rows:
            for row in _compared(table, rows, same_as) if same_as else rows:
                checksum.update(repr(row).encode())
                total += 1
    return Summary(total, checksum.hexdigest())


def _compared(table: Table, rows: Iterator[Row], original: Side) -> Iterator[Row]:
    with original.database.stream(original.connection, table) as originals:
        for row, expected in zip_longest(rows, originals):
            if row != expected:
                raise StoreError(
                    f"the copy differs from the store in row {(expected or row)[0]} of "
                    f"{table.name}, so it was not kept"
                )
            yield row


def save(source: Side, path: Path) -> None:
    """Copies a store into a new SQLite file."""
    with closing(Sqlite.open(path, thorough=False)) as file, file.exclusively() as connection:
        copy(source, Side(file, connection))


@contextmanager
def snapshot(database: Database) -> Iterator[Callable[[Path], None]]:
    """Fixes a moment of the store, and gives a function that saves it in a file as it was then."""
    if isinstance(database, Sqlite):
        with sqlite.snapshot(Path(database.name)) as copy_to:
            yield copy_to
        return
    with database.transaction(writes=False) as connection:
        database.take_time(connection)
        yield lambda path: save(Side(database, connection), path)
