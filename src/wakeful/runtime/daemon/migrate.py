"""Moves a home's store from its SQLite file to PostgreSQL, so that it can be cut off anywhere.

The steps, all while the old file's write lock is held:

1. The rows are copied and compared in one transaction. Cut off, the database has no rows.
2. The copy's checksum is noted in the home, and then the copy commits. Cut off, the home goes on
   with its file. A later run knows the copy by its checksum, and so knows that nothing but the
   copy is in the database, and replaces it.
3. A note beside the old file closes it to every command. Cut off, they say to run this again.
4. The settings name the database.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tomlkit
from tomlkit.exceptions import TOMLKitError

from wakeful.config.agents import MAIN
from wakeful.config.home import Home
from wakeful.config.secrets import Secrets
from wakeful.config.settings_file import SettingsFile
from wakeful.config.store import StoreSettings, passwords_in
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.runtime.daemon import backup
from wakeful.runtime.process import lock
from wakeful.store.databases import copying, moved, opening, sqlite
from wakeful.store.databases.copying import Side
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.restoring import journal
from wakeful.store.schema import REVISION
from wakeful.workspace import files

if TYPE_CHECKING:
    from wakeful.store.databases.postgres import Postgres

URL_VARIABLE = "WAKEFUL_STORE_URL"
_CHECKSUMS = ".migrating"
# The server ends the statement of a run that was killed before it lets go of that run's locks.
_LOCK_SECONDS = 600


@dataclass(frozen=True)
class Migrated:
    database: str
    """Its URL, without the password."""
    setting: str
    """The line that is under `[store]` now."""
    rows: int | None
    """None if an earlier run had moved them all."""


@dataclass(frozen=True)
class _Address:
    url: str
    variable: str | None

    @property
    def entry(self) -> tuple[str, str]:
        return ("url_env", self.variable) if self.variable else ("url", self.url)

    @property
    def setting(self) -> str:
        return tomlkit.dumps(dict([self.entry])).strip()


def migrate(home: Home, url: str, variable: str | None = None) -> Migrated:
    """Moves the store. With a `variable`, or a password, the settings only name the URL."""
    if not home.settings_file.exists() and not home.store_file.exists():
        raise BadInput(f"{home.root} is no Wakeful home; `wakeful init` makes one")
    with (
        closing(opening.postgres().at(url)) as target,
        lock.sole_engine(home, patient=False),
        backup.alone(home),
    ):
        rows, target.patience = None, _LOCK_SECONDS
        address, is_there = _Address(url, variable or _variable_for(url)), False
        if (saved := _saved_settings(home)).on_postgres:
            _check_same(home, saved, url)
            address = _Address(url, saved.url_env)
            # The owner may have named the database before moving the store there.
            is_there = moved.note_of(home.store_file).exists() or not home.store_file.exists()
        if not is_there:
            _check_address(home, address)
            with target.claim(), _old_store(home) as source:
                rows = _copy(home, source, target)
                files.replace(moved.note_of(home.store_file), f"{address.setting}\n".encode())
                _save_address(home, address)
        opening.note_in_use(home, home.roster()[MAIN].store)
        (home.root / _CHECKSUMS).unlink(missing_ok=True)
        return Migrated(target.name, address.setting, rows)


def _variable_for(url: str) -> str | None:
    return URL_VARIABLE if passwords_in(url) else None


def _saved_settings(home: Home) -> StoreSettings:
    try:
        return home.roster()[MAIN].store
    except BadInput:
        # `[fleet]` is refused until there is a `[store]`. The edit finds any other fault.
        with suppress(TOMLKitError):
            if not SettingsFile(home.settings_file, may_be_invalid=True).has(["store"]):
                return StoreSettings()
        raise


def _check_same(home: Home, saved: StoreSettings, url: str) -> None:
    if opening.url_of(home, saved) != url:
        raise BadInput(
            "the store is on PostgreSQL already. To move it to another database, run `wakeful "
            "backup`, change [store], and run `wakeful restore`."
        )


def _check_address(home: Home, address: _Address) -> None:
    """Finds before the copy what would keep the settings from naming the database after it."""
    if any(letter.isspace() for letter in address.url):
        raise BadInput("the URL has a space in it; write that as %20")
    if address.variable and os.environ.get(address.variable, "").strip() not in ("", address.url):
        raise BadInput(f"{address.variable} is set to another URL, which would win; unset it")
    _edited_settings(home, address)


@contextmanager
def _old_store(home: Home) -> Iterator[Side]:
    """Gives the store in today's format, and keeps every writer out of its file."""
    file = home.store_file
    if not file.exists():
        Sqlite.open(file, thorough=False).close()
    with (
        Sqlite.held_still(file) as revision,
        tempfile.TemporaryDirectory(dir=home.backups, prefix=".wakeful-") as scratch,
    ):
        if revision != REVISION:
            # A copy is upgraded, so that the old file still serves the version that wrote it.
            with sqlite.snapshot(file) as copy_to:
                copy_to(file := Path(scratch, file.name))
        with (
            closing(Sqlite.open(file, thorough=False, even_if_moved=True)) as database,
            database.transaction(writes=False) as connection,
        ):
            yield Side(database, connection)


def _copy(home: Home, source: Side, target: "Postgres") -> int:
    """Commits a verified copy, and returns how many rows it has."""
    from wakeful.store.databases.postgres import bulk

    noted, note = home.root / _CHECKSUMS, moved.note_of(home.store_file)
    checksums = noted.read_text().split() if noted.exists() else []
    revision = target.revision()
    with target.transaction(writes=False) as connection:
        if strangers := bulk.strangers(connection):
            raise _not_empty(target, f"it has the table {strangers[0]}")
        if revision != REVISION and bulk.has_rows(connection):
            raise _not_empty(target, "it holds a store of another version")
    if revision != REVISION:
        target.migrate()
    with target.exclusively() as connection:
        side = Side(target, connection)
        if not checksums or copying.summarise(side).checksum not in checksums:
            # Only a copy that nobody has used shows that the old file is still the latest.
            moved.refuse_if_moved(note)
            if bulk.has_rows(connection):
                raise _not_empty(target, "it holds a store")
        bulk.empty(connection)
        copying.copy(source, side)
        summary = copying.summarise(side, same_as=source)
        bulk.finish(connection, journal.last_ids(home.root))
        # The earlier ones stay, since it is one of those copies that stays if this is cut off.
        files.replace(noted, "\n".join([*checksums, summary.checksum]).encode())
    return summary.rows


def _not_empty(target: "Postgres", reason: str) -> BadInput:
    return BadInput(f"{target.name} is not empty: {reason}. Make a new database with `createdb`.")


def _edited_settings(home: Home, address: _Address) -> SettingsFile:
    file, (key, value) = SettingsFile(home.settings_file, may_be_invalid=True), address.entry
    file.set(["store", key], value)
    return file


def _save_address(home: Home, address: _Address) -> None:
    try:
        with lock.setting_up(home):
            if not (file := _edited_settings(home, address)).changed:
                return
            if address.variable:
                Secrets(home.env_file, {}).save(address.variable, address.url)
            files.replace(file.path, file.as_bytes(), unless_not=file.saved)
    except (OSError, WakefulError) as error:
        also = f", and the URL in .env as {address.variable}" if address.variable else ""
        raise WakefulError(
            f"the store has moved, but the settings could not be saved ({error}). Run this again, "
            f"or put {address.setting} under [store] in wakeful.toml{also}."
        ) from None
