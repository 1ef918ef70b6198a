"""Transactions on PostgreSQL, where writers of different agents do not wait for one another.

Each lock is an advisory lock that ends with its transaction. Every writer also shares the lock on
everything, so that one which takes that lock for itself is the only writer.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import psycopg
from sqlalchemy import Connection, Table, event
from sqlalchemy.exc import DBAPIError, IntegrityError

from wakeful.domain.errors import StoreLocked
from wakeful.store.databases.base import Database, Row, Word
from wakeful.store.databases.locks import EVERYTHING, in_order
from wakeful.store.databases.postgres import bulk, full_text, remains, sizes, trigrams
from wakeful.store.databases.postgres.connections import Claim, Connections, driver_of
from wakeful.store.databases.postgres.driver import LOCKED, Server
from wakeful.store.schema import REVISION

_LOOK_SECONDS = 0.005
# Longer than any writer rests between two tries.
_SAME_WAIT_SECONDS = 2
# Each statement of a writer sees all that was committed before it, and so before its lock.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED"
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1"
# A process that freezes in a transaction loses its locks, and can no longer commit.
_LET_GO_IF_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '5s'"
# The released migrations have these statements in SQLite's words.
_IN_MIGRATIONS = {
    "CREATE VIRTUAL TABLE passage_index ": full_text.DEFINITION,
    "CREATE TRIGGER passage_": "",
    "UPDATE turns SET asked = 1 ": "UPDATE turns SET asked = true WHERE lane = 'conversation'",
}


@lru_cache(maxsize=10_000)
def _number(lock: str) -> int:
    return int.from_bytes(blake2b(lock.encode(errors="replace"), digest_size=8).digest()) >> 1


def _tries(names: Collection[str]) -> list[str]:
    return [f"pg_try_advisory_xact_lock({_number(name)})" for name in names]


def _beginning(locking: Collection[str]) -> str:
    """Returns the script that begins a writer, and says whether it has its locks."""
    everything = _number(EVERYTHING)
    if EVERYTHING in locking:
        # Among busy writers a try would never succeed. This keeps new ones out while the rest end.
        return (
            f"{_BEGIN_WRITING}; SET LOCAL lock_timeout = '100ms';"
            f"SELECT pg_advisory_xact_lock({everything});"
            f"SET LOCAL lock_timeout = '500ms'; {_LET_GO_IF_FROZEN}; SELECT true"
        )
    tries = " AND ".join([f"pg_try_advisory_xact_lock_shared({everything})", *_tries(locking)])
    return f"{_BEGIN_WRITING}; {_LET_GO_IF_FROZEN}; SELECT {tries}"


class Postgres(Database):
    has_one_lock = False
    # Writers overlap, and may be on other machines.
    clock_spread = 60

    def __init__(self, connections: Connections) -> None:
        super().__init__(connections.engine)
        self._connections = connections
        self.server = connections.server
        self._refused: dict[frozenset[str], tuple[float, float]] = {}
        """When writers here first and last found these locks taken."""

    # Opening

    @classmethod
    def at(cls, url: str) -> "Postgres":
        """Returns the database as it is, without connecting to it."""
        return cls(Connections(Server(url)))

    @classmethod
    def open(cls, url: str) -> "Postgres":
        """Connects, and creates or migrates the tables."""
        database = cls.at(url)
        try:
            if database.revision() != REVISION:
                database.migrate()
        except BaseException:
            database.close()
            raise
        return database

    def revision(self) -> str | None:
        """Returns the last migration that was run, or None if the database has no store."""
        with self.transaction(writes=False) as connection:
            [(table,)], _ = self.execute(connection, "SELECT to_regclass('alembic_version')")
            if not table:
                return None
            rows, _ = self.execute(connection, "SELECT version_num FROM alembic_version")
        return str(rows[0][0]) if rows else None

    @contextmanager
    def _migrating(self) -> Iterator[Connection]:
        def translated(_: Any, __: Any, sql: str, parameters: Any, *___: Any) -> tuple[str, Any]:
            ours = (new for start, new in _IN_MIGRATIONS.items() if sql.startswith(start))
            return next(ours, sql), parameters

        with self.transaction(writes=True) as connection:
            self.take_time(connection)
            event.listen(connection, "before_cursor_execute", translated, retval=True)
            yield connection

    def take_time(self, connection: Connection) -> None:
        driver_of(connection).run_script(
            "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '1min';"
            "SET LOCAL statement_timeout = 0; SET LOCAL tcp_user_timeout = 0"
        )

    @property
    def name(self) -> str:
        return self.server.name

    def twin(self) -> "Postgres":
        return Postgres(self._connections)

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def claim(self, *, shared: bool = False) -> Iterator[None]:
        claim = Claim(self.server, shared=shared)
        claim.ensure()
        self._connections.claim = claim
        try:
            yield
        finally:
            self._connections.claim = None
            claim.release()

    # Transactions and their locks

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        connection, _ = self._connections.begin(_BEGIN_READING)
        with self._until_commit(connection):
            yield connection

    @contextmanager
    def _writing(self, locking: Collection[str], patience: float) -> Iterator[Connection]:
        names = frozenset(locking)
        while not (connection := self._try_to_begin(names)):
            if (seconds := self._note_refusal(names)) >= patience:
                raise StoreLocked(LOCKED, seconds)
            time.sleep(_LOOK_SECONDS)
        self._refused.pop(names, None)
        with self._until_commit(connection):
            self._connections.ensure_claim()
            yield connection

    def _try_to_begin(self, names: Collection[str]) -> Connection | None:
        try:
            connection, has_locks = self._connections.begin(_beginning(names))
        except StoreLocked:
            return None
        if has_locks:
            return connection
        # After a rollback the driver would prepare all of its statements anew.
        with self._until_commit(connection):
            return None

    def _note_refusal(self, names: frozenset[str]) -> float:
        """Returns the seconds for which every writer here has found these locks taken."""
        now, self._refused = time.monotonic(), self._refused_lately()
        since, _ = self._refused.get(names, (now, now))
        self._refused[names] = since, now
        return now - since

    def _refused_lately(self) -> dict[frozenset[str], tuple[float, float]]:
        since = time.monotonic() - _SAME_WAIT_SECONDS
        return {names: times for names, times in list(self._refused.items()) if times[1] > since}

    @contextmanager
    def _until_commit(self, connection: Connection) -> Iterator[None]:
        driver = driver_of(connection)
        try:
            yield
            if driver.info.transaction_status is not psycopg.pq.TransactionStatus.INTRANS:
                # The server would answer COMMIT with a rollback, and no error.
                raise psycopg.InternalError("a statement failed, which ended its transaction")
            connection.commit()
        except IntegrityError:
            raise
        except (DBAPIError, psycopg.Error) as error:
            explained = self.server.explained(getattr(error, "orig", error))
            if driver.timed_out:
                self._connections.note_outage(explained)
            raise explained from None
        finally:
            self._give_back(connection, driver)

    def _give_back(self, connection: Connection, driver: psycopg.Connection[Any]) -> None:
        try:
            driver.rollback()
        except psycopg.Error:
            self._connections.discard(connection)
        connection.close()

    def lock(self, connection: Connection, names: Collection[str], *, waiting: bool) -> bool:
        driver, key = driver_of(connection), frozenset(names)
        # Once one writer here has waited in vain, the next ones only try, or the loop would stall.
        if waiting and key not in self._refused_lately():
            waits = (f"SELECT pg_advisory_xact_lock({_number(name)})" for name in in_order(names))
            with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
                driver.run_script(";".join(waits))
                return True
        elif driver.run_script(f"SELECT {' AND '.join(_tries(names))}"):
            self._refused.pop(key, None)
            return True
        if not waiting:
            return False
        raise StoreLocked(LOCKED, self._note_refusal(key), names)

    # Statements

    def execute(
        self, connection: Connection, sql: str, parameters: Sequence[Any] = ()
    ) -> tuple[list[Any], int]:
        try:
            cursor = driver_of(connection).execute(sql, parameters)
        except psycopg.Error as error:
            raise DBAPIError.instance(sql, None, error, psycopg.Error) from None
        return [] if cursor.rownumber is None else cursor.fetchall(), cursor.rowcount

    def matching_passages(
        self, connection: Connection, agent: str, queries: Iterable[Iterable[Word]], most: int
    ) -> list[list[int]]:
        if not (queries := list(queries)):
            return []
        [row], _ = self.execute(connection, *full_text.matches(agent, queries, most))
        return list(row)

    def matching_rows(
        self,
        connection: Connection,
        terms: Table,
        words: Iterable[Word],
        above: int,
        below: int,
        most: int,
    ) -> list[int]:
        sql, parameters = trigrams.matches(terms.name, words, above, below, most)
        # A plan that is kept would not suit both a rare word and a common one.
        found = driver_of(connection).execute(sql.encode(), parameters, prepare=False)
        return [id for (id,) in found]

    # The whole store

    def stream(self, connection: Connection, table: Table) -> AbstractContextManager[Iterator[Row]]:
        return bulk.stream(connection, table)

    def load(self, connection: Connection, table: Table, rows: Iterable[Row]) -> None:
        bulk.load(connection, table, rows)

    # Space

    def used_bytes(self, connection: Connection) -> int:
        return sizes.of_files(driver_of(connection))

    def live_bytes(self, connection: Connection) -> int:
        return sizes.of_rows(driver_of(connection))

    def shrink(self) -> bool:
        """Does nothing, since the server's autovacuum makes the space free for new rows."""
        return False

    def purge_index(self) -> None:
        """Does nothing, since `compact` builds every index anew."""

    def compact(self) -> list[str]:
        try:
            with self.server.connect() as driver:
                return remains.remove(driver)
        except psycopg.Error as error:
            raise self.server.explained(error) from None
