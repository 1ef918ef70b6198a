"""Opens the database that the settings name."""

import os
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from wakeful.config.home import Home
from wakeful.config.secrets import Secrets
from wakeful.config.store import StoreSettings
from wakeful.domain.errors import BadInput
from wakeful.store.databases import moved
from wakeful.store.databases.base import Database
from wakeful.store.databases.sqlite import Sqlite

if TYPE_CHECKING:
    from wakeful.store.databases.postgres import Postgres


def url_of(home: Home, settings: StoreSettings) -> str | None:
    """Returns PostgreSQL's URL, or None for a store in the home's own file."""
    if not settings.url_env:
        return settings.url
    if url := Secrets(home.env_file, os.environ).get(settings.url_env):
        return url
    raise BadInput(f"store.url_env names {settings.url_env}, which is not set; add it to .env")


def open_database(home: Home, settings: StoreSettings, *, thorough: bool = False) -> Database:
    """Creates, checks and migrates the store. `thorough` reads every page of a file first."""
    if url := url_of(home, settings):
        return postgres().open(url)
    return Sqlite.open(home.store_file, thorough=thorough)


def open_to_read(home: Home, settings: StoreSettings) -> Database | None:
    """Opens the store without making or migrating it. Returns None if there is none yet."""
    if not (url := url_of(home, settings)):
        moved.refuse_if_moved(moved.note_of(home.store_file))
        return Sqlite.read_only(home.store_file) if home.store_file.exists() else None
    if (database := postgres().at(url)).revision():
        return database
    database.close()
    return None


def postgres() -> "type[Postgres]":
    """Returns the class, which a store in a file never loads."""
    if not find_spec("psycopg"):
        raise BadInput(
            "a store on PostgreSQL needs the extra `fleet`: pip install 'wakeful[fleet]'"
        )
    from wakeful.store.databases.postgres import Postgres

    return Postgres


def note_in_use(home: Home, settings: StoreSettings) -> None:
    """Records which store a daemon that starts now uses, whatever is saved while it runs."""
    if in_use(home) == settings:
        return
    if not settings.on_postgres:
        home.store_note.unlink(missing_ok=True)
        return
    draft = home.store_note.with_name(f"{home.store_note.name}.{os.getpid()}")
    draft.write_text(settings.model_dump_json(exclude_none=True))
    draft.replace(home.store_note)


def in_use(home: Home) -> StoreSettings:
    """Returns the settings of the store that the running daemon opened."""
    with suppress(FileNotFoundError, ValueError):
        return StoreSettings.model_validate_json(home.store_note.read_bytes())
    return StoreSettings()
