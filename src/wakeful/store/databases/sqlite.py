"""All that is particular to SQLite: its file, its driver, its lock and its full-text index."""

import json
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, URL, Connection, Engine, StaticPool, Table, create_engine, event
from sqlalchemy.exc import DatabaseError, DBAPIError, IntegrityError

from wakeful.domain.errors import StoreError, StoreLocked
from wakeful.domain.text import without_surrogates
from wakeful.store.databases import moved, sqlite_text
from wakeful.store.databases.base import (
    BUSY_SECONDS,
    Database,
    Row,
    Word,
    all_rows,
    columns_of,
    threes_of,
)
from wakeful.store.erasing import pages
from wakeful.store.schema import REVISION, metadata

_PAGE_BYTES = pages.PAGE_BYTES
_PAGES_A_STEP = 100
_LOOK_SECONDS = 0.002
_LOCKED = (
    "the store is locked by another program. Close whatever has state.db open, such as a "
    "database browser or an sqlite3 shell."
)
# A quota or a limit on the size of files shows as an error of input or output.
_OF_THE_DISK = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")
_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",
    "foreign_keys=ON",
    # Freed pages are zeroed, which `forget` relies on. Only some builds do that by default.
    "secure_delete=ON",
    # Without a limit, the log would stay as large as the largest transaction made it.
    "journal_size_limit=16000000",
    # SQLite's own wait for the write lock would be deaf to signals, so `_lock` does the waiting.
    "busy_timeout=0",
)
_VERSION_TABLE = "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"


class Sqlite(Database):
    has_one_lock = True
    clock_spread = 0

    def __init__(self, engine: Engine, moved_note: Path | None = None) -> None:
        super().__init__(engine)
        self._moved_note = moved_note
        self._locked_since: float | None = None

    # Opening

    @classmethod
    def open(cls, path: Path, *, thorough: bool, even_if_moved: bool = False) -> "Sqlite":
        """Creates, checks and migrates the file. `thorough` reads every page first."""
        if note := None if even_if_moved else moved.note_of(path):
            moved.refuse_if_moved(note)
        if not path.exists():
            cls._create(path)
        revision = _inspect(path, thorough)
        database = cls(_connect(path), note)
        if revision != REVISION:
            database.migrate()
        # The inspection leaves a log, which only a connection that can write removes as it closes.
        # The next command would take that log for a sign of a crash, and read every page.
        with database._connected():
            return database

    @classmethod
    @contextmanager
    def held_still(cls, path: Path) -> Iterator[str]:
        """Checks every page, and keeps all writers out of the file. Gives the file's revision."""
        _inspect(path, thorough=True)
        with closing(cls(_connect(path))) as database, database.exclusively():
            yield _inspect(path, thorough=False)

    @classmethod
    def in_memory(cls) -> "Sqlite":
        options = {"isolation_level": None}
        database = cls(create_engine("sqlite://", connect_args=options, poolclass=StaticPool))
        database._make_tables()
        with database._connected() as connection:
            connection.exec_driver_sql("PRAGMA foreign_keys=ON")
        return database

    @classmethod
    def read_only(cls, path: Path) -> "Sqlite":
        """Opens the file so that nothing changes, and no file is left beside it."""
        uri = f"{path.as_uri()}?{'mode=ro' if unclean(path) else 'immutable=1'}"

        def connect() -> sqlite3.Connection:
            return sqlite3.connect(uri, uri=True, isolation_level=None)

        return cls(create_engine("sqlite://", creator=connect))

    @classmethod
    def _create(cls, path: Path) -> None:
        """Builds the store aside and links it in whole, so an empty state.db is always damage."""
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".new-store-")
        os.close(handle)
        try:
            # Only an empty file can take this, which lets retention give space back.
            with closing(sqlite3.connect(name)) as empty:
                empty.execute("PRAGMA auto_vacuum=INCREMENTAL")
            with closing(cls(_connect(Path(name)))) as database:
                database._make_tables()
            with suppress(FileExistsError):
                os.link(name, path)
        finally:
            os.unlink(name)

    def _make_tables(self) -> None:
        with self.transaction(writes=True) as connection:
            metadata.create_all(connection)
            for statement in (*sqlite_text.FULL_TEXT, _VERSION_TABLE):
                connection.exec_driver_sql(statement)
            connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (REVISION,))

    @property
    def name(self) -> str:
        return str(self.engine.url.database)

    def twin(self) -> "Sqlite":
        return Sqlite(self.engine, self._moved_note)

    def claim(self, *, shared: bool = False) -> AbstractContextManager[None]:
        """Does nothing, since the file is in one home, which has a lock of its own."""
        return nullcontext()

    # Statements

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with self._connected() as connection:
            connection.begin()
            self.execute(connection, "BEGIN")
            yield connection
            connection.commit()

    @contextmanager
    def _writing(self, locking: Collection[str], patience: float) -> Iterator[Connection]:
        with self._connected() as connection:
            connection.begin()
            self._lock(connection, patience)
            if self._moved_note:
                moved.refuse_if_moved(self._moved_note)
            yield connection
            connection.commit()

    def lock(self, connection: Connection, names: Collection[str], *, waiting: bool) -> bool:
        return True

    def _lock(self, connection: Connection, patience: float) -> None:
        while not self._try_to_lock(connection):
            self._locked_since = self._locked_since or time.monotonic()
            if (seconds := time.monotonic() - self._locked_since) >= patience:
                raise StoreLocked(_LOCKED, seconds)
            time.sleep(_LOOK_SECONDS)
        self._locked_since = None

    def _try_to_lock(self, connection: Connection) -> bool:
        try:
            self.execute(connection, "BEGIN IMMEDIATE")
        except DatabaseError as error:
            if isinstance(_explained(error.orig), StoreLocked):
                return False
            raise
        return True

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise _explained(error.orig) from None

    def execute(
        self, connection: Connection, sql: str, parameters: Sequence[Any] = ()
    ) -> tuple[list[Any], int]:
        driver: Any = connection.connection.dbapi_connection
        try:
            cursor = driver.execute(sql, parameters)
            return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise DBAPIError.instance(sql, None, error, sqlite3.Error) from None

    # The whole store

    @contextmanager
    def stream(self, connection: Connection, table: Table) -> Iterator[Iterator[Row]]:
        driver: Any = connection.connection.dbapi_connection
        places = [place for place, column in enumerate(table.c) if isinstance(column.type, JSON)]

        def rows() -> Iterator[Row]:
            try:
                for row in cursor.execute(all_rows(table)):
                    for place in places:
                        # SQLite keeps a JSON value that looks like a number as one.
                        if isinstance(row[place], int | float):
                            row = (*row[:place], json.dumps(row[place]), *row[place + 1 :])
                    yield row
            except sqlite3.Error as error:
                raise _explained(error) from None

        with closing(driver.cursor()) as cursor:
            yield rows()

    def load(self, connection: Connection, table: Table, rows: Iterable[Row]) -> None:
        driver: Any = connection.connection.dbapi_connection
        marks = ", ".join("?" for _ in table.c)
        insertion = f'INSERT INTO "{table.name}" ({columns_of(table)}) VALUES ({marks})'
        try:
            for row in rows:
                try:
                    driver.execute(insertion, row)
                except UnicodeEncodeError:
                    # PostgreSQL's store takes half a surrogate pair, which must not cost a backup.
                    mended = [without_surrogates(v) if isinstance(v, str) else v for v in row]
                    driver.execute(insertion, mended)
        except sqlite3.Error as error:
            raise _explained(error) from None

    # The full-text index

    def matching_passages(
        self, connection: Connection, agent: str, queries: Iterable[Iterable[Word]], most: int
    ) -> list[list[int]]:
        def any_of(word: Word) -> str:
            return "(" + " OR ".join(f'"{term}"' for term in word) + ")"

        spelt = [" AND ".join(map(any_of, words)) for words in queries]
        if not spelt:
            return []
        rows, _ = self.execute(
            connection, sqlite_text.PASSAGE_MATCHES, (agent, most, json.dumps(spelt))
        )
        return [json.loads(ids) for (ids,) in rows]

    def matching_rows(
        self,
        connection: Connection,
        terms: Table,
        words: Iterable[Word],
        above: int,
        below: int,
        most: int,
    ) -> list[int]:
        def all_of(string: str) -> str:
            threes = (three.replace('"', '""') for three in threes_of(string))
            return "(" + " AND ".join(f'"{three}"' for three in threes) + ")"

        query = " AND ".join("(" + " OR ".join(map(all_of, word)) + ")" for word in words)
        statement = sqlite_text.ROW_MATCHES.format(f"{terms.name}_index")
        [(ids,)], _ = self.execute(connection, statement, (query, above, below, most))
        return sorted(json.loads(ids), reverse=True)

    def purge_index(self) -> None:
        """Rewrites each index in short steps, since it keeps the terms of deleted rows."""
        for index in sqlite_text.INDEXES:
            self._merge_whole(index)

    def _merge_whole(self, index: str) -> None:
        # A negative number begins a merge of the whole index, and a positive one goes on with it.
        step, merged = -_PAGES_A_STEP, True
        while merged:
            with self.in_passing() as connection:
                [(before,)], _ = self.execute(connection, "SELECT total_changes()")
                self.execute(connection, sqlite_text.MERGE.format(index), (step,))
                [(after,)], _ = self.execute(connection, "SELECT total_changes()")
            step, merged = _PAGES_A_STEP, after - before > 1

    # The file

    @contextmanager
    def in_passing(self) -> Iterator[Connection]:
        """Opens one of many short writes, and then leaves the lock to others for as long."""
        with self.transaction(writes=True) as connection:
            began = time.monotonic()
            yield connection
        rest_after(began)

    def compact(self) -> list[str]:
        """Leaves no deleted bytes in the file or its log, and keeps no other writer waiting.

        Nothing else in this process may be using the store.
        """
        began = time.monotonic()
        while self.shrink():
            rest_after(began)
            began = time.monotonic()
        file = os.open(str(self.engine.url.database), os.O_RDWR)
        try:
            if not pages.has_known_layout(file):
                # Another program has rewritten the store, and only SQLite knows how.
                with self._connected() as connection:
                    connection.exec_driver_sql("VACUUM")
            for group in pages.groups(file):
                with self._with_empty_log():
                    if pages.has_known_layout(file):
                        pages.wipe(file, group)
                os.fsync(file)
        finally:
            # Closing any handle on a file gives up all of the process's locks on it.
            self.close()
            os.close(file)
        return []

    @contextmanager
    def _with_empty_log(self) -> Iterator[None]:
        """Holds the write lock at a moment when the file alone has the whole store."""
        log, deadline = f"{self.engine.url.database}-wal", time.monotonic() + 3 * BUSY_SECONDS
        while time.monotonic() < deadline:
            with self._connected() as connection:
                # The first does the copying, and keeps no writer out.
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            with self.in_passing() as connection:
                if not os.path.getsize(log):
                    yield
                    # Any commit makes the other connections drop the pages that they have cached.
                    connection.exec_driver_sql("PRAGMA user_version=0")
                    return
        raise StoreError(
            "deleted text is still in the store's file, because another program keeps reading it. "
            "Close that, and run this again."
        )

    def used_bytes(self, connection: Connection) -> int:
        [(total,)], _ = self.execute(connection, "PRAGMA page_count")
        [(free,)], _ = self.execute(connection, "PRAGMA freelist_count")
        return int(total - free) * _PAGE_BYTES

    def shrink(self) -> bool:
        """Gives a few free pages back to the disk. Returns whether more may be left."""
        with self.transaction(writes=True) as connection:
            free = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
            # The driver takes one step of this statement, and each step frees one page.
            for _ in range(min(free, _PAGES_A_STEP)):
                connection.exec_driver_sql("PRAGMA incremental_vacuum(1)")
            left = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
        return bool(0 < left < free)


def rest_after(began: float) -> None:
    """Sleeps for as long as a write took, so that a writer which waits for the lock gets it."""
    time.sleep(max(5 * _LOOK_SECONDS, time.monotonic() - began))


def _explained(error: BaseException | None) -> StoreError:
    """Returns the driver's error in words that name its cause."""
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return StoreLocked(_LOCKED)
    if name.startswith(_OF_THE_DISK):
        advice = "Check that its disk has free space."
    elif name.startswith("SQLITE_READONLY"):
        advice = "Check who owns state.db, and that its disk is mounted for writing."
    else:
        advice = "`wakeful doctor` checks it for damage."
    return StoreError(f"the store cannot be used ({error}). {advice}")


def unclean(path: Path) -> bool:
    """Says whether there is a log that the last connection to close would write into the store."""
    return path.with_name(path.name + "-wal").exists()


@contextmanager
def snapshot(path: Path) -> Iterator[Callable[[Path], None]]:
    """Fixes a moment of the store, and gives a function that copies it as it was then."""

    def copy_to(target: Path) -> None:
        with closing(sqlite3.connect(target)) as copy:
            store.backup(copy)

    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
            # A transaction sees the store as it was at its first read.
            store.execute("BEGIN")
            store.execute("SELECT * FROM alembic_version").fetchall()
            yield copy_to
    except sqlite3.Error as error:
        raise StoreError(f"the store cannot be copied ({error})") from None


def _connect(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        # The driver must not begin transactions: writers begin theirs with the write lock.
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _inspect(path: Path, thorough: bool) -> str:
    """Returns the store's revision, read through a connection that cannot change a byte."""
    size = path.stat().st_size
    try:
        if not size or (size % _PAGE_BYTES and not unclean(path)):
            raise sqlite3.DatabaseError("the file is cut short")
        uri = f"{path.as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS)) as connection:
            if thorough and connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its pages do not add up")
            return str(connection.execute("SELECT version_num FROM alembic_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError) and "no such table" not in str(error):
            raise StoreError(f"cannot open {path}: {_explained(error)}") from None
        raise StoreError(
            f"{path} is damaged ({error}) and was left as it is. Use `wakeful restore`, or move "
            f"{path.name}* away to start with an empty store."
        ) from None
