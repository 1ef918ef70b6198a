"""An agent's settings, secrets, store and workspace, opened together."""

import time
from dataclasses import dataclass

from wakeful.config.home import MAIN, Home
from wakeful.config.secrets import Secrets
from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.runtime import presence
from wakeful.store.database import open_database, unclean
from wakeful.store.transaction import Clock, Store
from wakeful.workspace.places import Workspace


@dataclass(frozen=True)
class Agent:
    name: str
    home: Home
    settings: Settings
    secrets: Secrets
    store: Store
    workspace: Workspace


def open_agent(
    home: Home, name: str = MAIN, *, clock: Clock = time.time, thorough: bool = False
) -> Agent:
    """Creates whatever the home lacks. `thorough` checks every page of the store."""
    if name != MAIN:
        raise BadInput(f"there is no agent {name!r}; the only one is {MAIN}")
    settings = home.settings()
    home.create()
    crashed = unclean(home.store_file) and not presence.running(home)
    database = open_database(home.store_file, thorough=thorough or crashed)
    store = Store(database, name, clock, home.root)
    workspace = Workspace(home.workspace(name), home.root, settings.dirs)
    workspace.create_missing()
    with presence.setting_up(home):
        secrets = home.secrets(settings)
        secrets.add_missing_tokens()
    return Agent(name, home, settings, secrets, store, workspace)
