"""A few connections to PostgreSQL, which come back by themselves after an outage."""

import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from wakeful.domain.errors import StoreError, StoreUnreachable
from wakeful.store.databases.postgres import dialect
from wakeful.store.databases.postgres.driver import Driver, Server, on_event_loop

_KEPT = 3
_SHORTEST_REST = 0.05
_LONGEST_REST = 1.0
# Locks with a pair of numbers never meet the writers' locks, which have one number.
CLAIM = f"{int.from_bytes(b'wake')}, 1"


def driver_of(connection: Connection) -> Driver:
    return cast(Driver, connection.connection.dbapi_connection)


def _has_ended(driver: Driver) -> bool:
    """Says whether the server has hung up. It sends an idle connection nothing else."""
    if driver.closed:
        return True
    poll = select.poll()
    poll.register(driver.fileno(), select.POLLIN)
    return bool(poll.poll(0))


class Connections:
    """While the server is away, a thread looks for it, and the event loop is refused at once."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.engine = create_engine(
            dialect.URL,
            creator=server.connect,
            poolclass=QueuePool,
            pool_size=_KEPT,
            # Only threads need more, and the event loop must never wait for one of theirs.
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._outage: StoreError | None = None
        self._closed = threading.Event()
        self._changing = threading.Lock()
        self.claim: Claim | None = None

    def close(self) -> None:
        self._closed.set()
        self._closed = threading.Event()
        self.engine.dispose()

    def begin(self, script: str) -> tuple[Connection, Any]:
        """Returns a connection on which the script has begun a transaction, and its result."""
        if (outage := self._outage) and on_event_loop():
            raise StoreUnreachable(str(outage))
        while True:
            connection = self._connect()
            driver = driver_of(connection)
            is_new = not connection.info.get("used")
            connection.info["used"] = True
            try:
                driver.expect_answers(at_once=True)
                connection.begin()
                result = driver.run_script(script)
                driver.expect_answers(at_once=False)
            except BaseException as error:
                if driver.closed:
                    self.discard(connection)
                connection.close()
                if not isinstance(error, psycopg.Error):
                    raise
                # A pooled connection may be from before a restart, and nothing was done on it yet.
                if is_new or not driver.closed or driver.timed_out:
                    with self.noting_outage():
                        raise self.server.explained(error) from None
            else:
                return connection, result

    def _connect(self) -> Connection:
        with self.noting_outage():
            try:
                return self.engine.connect()
            except DBAPIError as error:
                raise self.server.explained(error.orig) from None

    def discard(self, connection: Connection) -> None:
        connection.invalidate()
        if self.claim:
            self.claim.is_in_doubt = True

    def ensure_claim(self) -> None:
        if self.claim:
            with self.noting_outage():
                self.claim.ensure()

    @contextmanager
    def noting_outage(self) -> Iterator[None]:
        try:
            yield
        except StoreUnreachable as error:
            self.note_outage(error)
            raise

    def note_outage(self, error: StoreError) -> None:
        with self._changing:
            if not self._outage:
                self._outage = error
                if self.claim:
                    self.claim.is_in_doubt = True
                threading.Thread(
                    target=self._await_server, args=[self._closed], daemon=True
                ).start()

    def _await_server(self, closed: threading.Event) -> None:
        try:
            # Each of the pooled connections would take its own time to fail.
            self.engine.pool.dispose()
            rest = 0.0
            while not closed.wait(rest):
                try:
                    self.server.connect().close()
                    return
                except StoreError as error:
                    self._outage = error
                rest = min(_LONGEST_REST, max(_SHORTEST_REST, 2 * rest))
        finally:
            self._outage = None


class Claim:
    """The right to run a store's engines. It is a lock that lasts as long as its connection."""

    def __init__(self, server: Server, *, shared: bool) -> None:
        self._server = server
        self._function = "pg_advisory_lock_shared" if shared else "pg_advisory_lock"
        self._driver: Driver | None = None
        self._changing = threading.Lock()
        self.is_in_doubt = False
        """Set when another connection is lost, since this one may have died without a word."""

    def ensure(self) -> None:
        """Takes the lock unless it is held, which takes no round trip to tell."""
        with self._changing:
            try:
                if not self._is_held():
                    self.release()
                    self._take()
            except psycopg.Error as error:
                self.release()
                raise self._refusal(error) from None

    def _is_held(self) -> bool:
        if not self._driver or _has_ended(self._driver):
            return False
        if self.is_in_doubt:
            try:
                self._driver.run_script("SELECT 1")
            except psycopg.Error:
                if self._driver.timed_out:
                    raise
                return False
            self.is_in_doubt = False
        return True

    def _take(self) -> None:
        self._driver = self._server.connect()
        # The server takes a moment to notice that the last holder has died.
        self._driver.run_script(
            "SET idle_session_timeout = 0; SET lock_timeout = '500ms';"
            f"SELECT {self._function}({CLAIM})"
        )
        self.is_in_doubt = False

    def _refusal(self, error: psycopg.Error) -> StoreError:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return StoreError(
                f"another Wakeful is already running on {self._server.name}. Stop its daemon or "
                "all of its workers first. Two homes cannot share a database."
            )
        return self._server.explained(error)

    def release(self) -> None:
        if self._driver:
            self._driver.close()
        self._driver = None
