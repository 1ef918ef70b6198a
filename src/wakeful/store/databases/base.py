"""What the store needs of a database. The rest of the store is SQLAlchemy Core."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, Engine, Table

from wakeful.domain.errors import StoreError, Superseded
from wakeful.store.databases.locks import EVERYTHING

BUSY_SECONDS = 20

Word = Sequence[str]
"""The terms that one word is found by."""
Row = tuple[Any, ...]
"""A row's values as the driver has them, with JSON as text."""


def columns_of(table: Table) -> str:
    return ", ".join(f'"{column.name}"' for column in table.c)


def all_rows(table: Table) -> str:
    """Returns the query for a whole table in the order of its key, in words that both take."""
    order = ", ".join(f'"{key.name}"' for key in table.primary_key)
    return f'SELECT {columns_of(table)} FROM "{table.name}" ORDER BY {order}'


def threes_of(string: str) -> list[str]:
    """Returns enough of a string's runs of three characters to look it up by.

    Every third one covers the string, and those around a space tie its words together.
    """
    last = len(string) - 3
    starts = (n for n in range(last + 1) if n % 3 == 0 or n == last or string[n + 1] == " ")
    return list(dict.fromkeys(string[at : at + 3] for at in starts))


class Database(ABC):
    has_one_lock: bool
    """Whether all writers take turns, so that the names of locks mean nothing."""
    clock_spread: float
    """By how many seconds another writer's time can be ahead, though no clock was set back."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.patience: float = BUSY_SECONDS
        """A writer blocks until another process has held its lock for this many seconds."""
        self.awaited_patience: float = BUSY_SECONDS
        """The same for a writer that awaits the lock."""
        self.on_failed_write: Callable[[StoreError], None] | None = None

    @property
    @abstractmethod
    def name(self) -> str:
        """Returns where the store is, for messages. It holds no password."""

    @abstractmethod
    def twin(self) -> Self:
        """Returns one with the same connections, the usual patience and nobody watching it."""

    def close(self) -> None:
        self.engine.dispose()

    def migrate(self) -> None:
        # Alembic takes 8 MB and 0.1 s, and only an upgrade needs it.
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", "wakeful.store:migrations")
        with self._migrating() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise StoreError(
                    f"{self.name} was written by a newer Wakeful ({error}); upgrade this one"
                ) from None

    def _migrating(self) -> AbstractContextManager[Connection]:
        return self.transaction(writes=True)

    # Transactions and their locks

    @contextmanager
    def transaction(
        self, *, writes: bool, blocking: bool = True, locking: Collection[str] = (EVERYTHING,)
    ) -> Iterator[Connection]:
        """Opens a transaction.

        A reader sees one moment. A writer takes its locks at once, and sees all that was committed
        before. If another process has one, a writer that is not `blocking` raises `StoreLocked`.
        """
        try:
            if writes:
                opened = self._writing(locking, self.patience if blocking else 0)
            else:
                opened = self._reading()
            with opened as connection:
                yield connection
        except StoreError as error:
            if writes and self.on_failed_write and not isinstance(error, Superseded):
                self.on_failed_write(error)
            raise

    @abstractmethod
    def _reading(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _writing(
        self, locking: Collection[str], patience: float
    ) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def lock(self, connection: Connection, names: Collection[str], *, waiting: bool) -> bool:
        """Takes more locks for a writer that has begun, and says whether it has them.

        If `waiting`, it blocks for a moment at most, and then raises `StoreLocked`.
        """

    @abstractmethod
    def claim(self, *, shared: bool = False) -> AbstractContextManager[None]:
        """Holds the right to run the store's engines: alone, or with others that have it `shared`.

        It raises `StoreError` if another process is in the way, and so does each write if the
        right was lost with its connection and cannot be had again.
        """

    # Statements

    @abstractmethod
    def execute(
        self, connection: Connection, sql: str, parameters: Sequence[Any] = ()
    ) -> tuple[list[Any], int]:
        """Runs a statement straight on the driver. Returns its rows, and how many it changed."""

    def starts_with(self, column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
        """Returns the condition that the column starts with the prefix.

        It is a range, which an index serves, and holds because both order text by its bytes.
        """
        return (column >= prefix) & (column < prefix[:-1] + chr(ord(prefix[-1]) + 1))

    @abstractmethod
    def matching_passages(
        self, connection: Connection, agent: str, queries: Iterable[Iterable[Word]], most: int
    ) -> list[list[int]]:
        """Returns, for each query, the ids of the latest passages that have all of its words."""

    @abstractmethod
    def matching_rows(
        self,
        connection: Connection,
        terms: Table,
        words: Iterable[Word],
        above: int,
        below: int,
        most: int,
    ) -> list[int]:
        """Returns the highest ids between two others whose terms may contain all the words.

        It leaves out none that does. The caller sifts out those that do not.
        """

    # The whole store

    @contextmanager
    def exclusively(self) -> Iterator[Connection]:
        """Opens a transaction that keeps every other writer out, for as long as a copy takes."""
        with self._writing([EVERYTHING], self.patience) as connection:
            self.take_time(connection)
            yield connection

    def take_time(self, connection: Connection) -> None:  # noqa: B027 - a file sets no time limit
        """Lets a transaction on the whole store wait and pause as it needs."""

    @abstractmethod
    def stream(self, connection: Connection, table: Table) -> AbstractContextManager[Iterator[Row]]:
        """Gives a table's rows in the order of its key, and holds few of them in memory."""

    @abstractmethod
    def load(self, connection: Connection, table: Table, rows: Iterable[Row]) -> None:
        """Adds rows that `stream` has given, from either database."""

    # Space

    @abstractmethod
    def used_bytes(self, connection: Connection) -> int:
        """Returns the store's size at once. It may count room that deleted rows have left."""

    def live_bytes(self, connection: Connection) -> int:
        """Returns the room that the present rows need. It may read them all."""
        return self.used_bytes(connection)

    @abstractmethod
    def shrink(self) -> bool:
        """Gives a little free space back to the disk. Returns whether more may be left."""

    @abstractmethod
    def purge_index(self) -> None:
        """Removes the terms of deleted passages from the full-text index."""

    @abstractmethod
    def compact(self) -> list[str]:
        """Removes deleted bytes from the database's files. Returns where some stay, in words."""
