"""Opens state.db: creates, checks and migrates it."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import URL, Engine, StaticPool, create_engine, event

from wakeful.domain.errors import StoreError
from wakeful.store.schema import FULL_TEXT, REVISION, metadata

_PAGE_BYTES = 4096
_BUSY_SECONDS = 20
_LOG_BYTES = 16_000_000
_VERSION_TABLE = "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"


def open_database(path: Path, *, thorough: bool) -> Engine:
    """`thorough` reads every page first, which takes longer as the store grows."""
    if not path.exists():
        _create(path)
    revision = _inspect(path, thorough)
    engine = _connect(path)
    if revision != REVISION:
        migrate(engine)
    return engine


def in_memory() -> Engine:
    engine = create_engine(
        "sqlite://", connect_args={"isolation_level": None}, poolclass=StaticPool
    )
    _make_tables(engine)
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA foreign_keys=ON")
    return engine


def read_only(path: Path) -> Engine:
    """It changes nothing, and leaves no file beside the store."""
    uri = f"{path.as_uri()}?{'mode=ro' if unclean(path) else 'immutable=1'}"
    return create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True, isolation_level=None)
    )


def unclean(path: Path) -> bool:
    """Whether there is a log that the last connection to close would write into the store."""
    return path.with_name(path.name + "-wal").exists()


def _connect(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        # The driver must not begin transactions: writers begin theirs with the write lock.
        connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")
        # Or the log would stay as large as the largest transaction made it.
        connection.execute(f"PRAGMA journal_size_limit={_LOG_BYTES}")

    return engine


def _create(path: Path) -> None:
    """Built aside and linked in whole, so that an empty state.db is always a damaged one."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".new-store-")
    os.close(handle)
    try:
        # Only an empty file can take this, which lets retention give space back.
        with closing(sqlite3.connect(name)) as empty:
            empty.execute("PRAGMA auto_vacuum=INCREMENTAL")
        _make_tables(engine := _connect(Path(name)))
        engine.dispose()
        with suppress(FileExistsError):
            os.link(name, path)
    finally:
        os.unlink(name)


def _make_tables(engine: Engine) -> None:
    with engine.connect() as connection:
        connection.exec_driver_sql("BEGIN")
        metadata.create_all(connection)
        for statement in (*FULL_TEXT, _VERSION_TABLE):
            connection.exec_driver_sql(statement)
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (REVISION,))
        connection.commit()


def _inspect(path: Path, thorough: bool) -> str:
    """The store's revision, read through a connection that cannot change a byte."""
    size = path.stat().st_size
    try:
        if not size or (size % _PAGE_BYTES and not unclean(path)):
            raise sqlite3.DatabaseError("the file is cut short")
        uri = f"{path.as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS)) as connection:
            if thorough and connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its pages do not add up")
            return str(connection.execute("SELECT version_num FROM alembic_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError) and "no such table" not in str(error):
            raise StoreError(f"cannot open {path}: {error}. Is the disk full?") from None
        raise StoreError(
            f"{path} is damaged ({error}) and was left as it is. Use `wakeful restore`, or move "
            f"{path.name}* away to start with an empty store."
        ) from None


def migrate(engine: Engine) -> None:
    # Alembic takes 8 MB and 0.1 s, and only an upgrade needs it.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config()
    config.set_main_option("script_location", "wakeful.store:migrations")
    with engine.connect() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise StoreError(
                f"{engine.url.database} was written by a newer Wakeful ({error}); upgrade this one"
            ) from None
        connection.commit()
