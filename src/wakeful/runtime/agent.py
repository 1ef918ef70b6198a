"""An agent's settings, secrets, store and workspace, opened together."""

import time
from dataclasses import dataclass, field

from wakeful.checks.probes import Prober
from wakeful.checks.web import Web
from wakeful.config.home import MAIN, Home
from wakeful.config.load import parse_settings, read_text
from wakeful.config.secrets import Secrets
from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.runtime import presence
from wakeful.store.database import open_database, unclean
from wakeful.store.transaction import Clock, Store, Tx
from wakeful.workspace.places import Workspace
from wakeful.workspace.plan.editing import PlanFiles

_IN_FORCE = "settings"


@dataclass(frozen=True)
class Agent:
    name: str
    home: Home
    settings: Settings
    secrets: Secrets
    store: Store
    workspace: Workspace
    web: Web = field(default_factory=Web)

    @property
    def prober(self) -> Prober:
        hosts = self.settings.fetch.hosts
        return Prober(self.home.root, self.secrets, hosts, self.store.clock, self.web)

    @property
    def plan_files(self) -> PlanFiles:
        return PlanFiles(self.workspace, self.settings)


def open_agent(
    home: Home,
    name: str = MAIN,
    *,
    clock: Clock = time.time,
    thorough: bool = False,
    as_saved: bool = False,
) -> Agent:
    """Creates whatever the home lacks. `thorough` checks every page of the store.

    Beside a running daemon the settings are those in force, so that a half-made edit neither
    misreports a limit nor disables `pause`. `as_saved` reads the file all the same.
    """
    if name != MAIN:
        raise BadInput(f"there is no agent {name!r}; the only one is {MAIN}")
    running = presence.running(home)
    settings = None if running and not as_saved else home.settings()
    home.create()
    crashed = unclean(home.store_file) and not running
    database = open_database(home.store_file, thorough=thorough or crashed)
    store = Store(database, name, clock, home.root)
    if settings is None:
        with store.read() as tx:
            settings = parse_settings(tx.state.get(_IN_FORCE)["text"])
    workspace = Workspace(home.workspace(name), home.root, settings.dirs)
    workspace.create_missing()
    with presence.setting_up(home):
        secrets = home.secrets(settings)
        secrets.add_missing_tokens()
    return Agent(name, home, settings, secrets, store, workspace)


def _stamps(home: Home) -> list[float]:
    paths = (home.settings_file, home.env_file)
    return [path.stat().st_mtime if path.exists() else 0 for path in paths]


def put_in_force(tx: Tx, home: Home) -> None:
    tx.state.set(_IN_FORCE, {"text": read_text(home.settings_file), "stamps": _stamps(home)})


def restart_needed(tx: Tx, home: Home) -> bool:
    return presence.running(home) and tx.state.get(_IN_FORCE)["stamps"] != _stamps(home)
