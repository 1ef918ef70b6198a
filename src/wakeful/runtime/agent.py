"""An agent's settings, secrets, store and workspace, opened together."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from random import Random

from wakeful.channels.registry import Account, Supplies, accounts
from wakeful.checks.probes import Prober
from wakeful.config.agents import MAIN
from wakeful.config.home import Home
from wakeful.config.load import parse_agents, read_text
from wakeful.config.secrets import Secrets
from wakeful.config.settings import Settings
from wakeful.config.spelling import did_you_mean
from wakeful.domain.changes import Change
from wakeful.domain.errors import BadInput
from wakeful.plumbing import proxy
from wakeful.plumbing.web import Web
from wakeful.runtime.process import lock
from wakeful.runtime.process.changes import ChangeSignal, Subscription
from wakeful.runtime.process.http_client import Client
from wakeful.runtime.process.places import Places
from wakeful.runtime.process.previews import Previews
from wakeful.store import keys
from wakeful.store.clock.keeper import with_clock_kept
from wakeful.store.databases import opening
from wakeful.store.databases.sqlite import unclean
from wakeful.store.transaction import Clock, Store, Tx
from wakeful.tools.browser.running import Browsers
from wakeful.tools.mcp import Listings
from wakeful.workspace import files
from wakeful.workspace.indexing import NoteIndex
from wakeful.workspace.places import Workspace
from wakeful.workspace.plan.editing import PlanFiles
from wakeful.workspace.plan.outline import Plan

_RELOAD_SECONDS = 5


async def _nothing_to_reload() -> None:
    """A short run ends soon, and the next one reads the file."""


def _no_status(_: "Agent") -> tuple[str, bool]:
    raise BadInput("there is no status here")


@dataclass
class Agent:
    """One open agent. In a daemon, a reload replaces its roster, secrets and workspace."""

    name: str
    home: Home
    roster: dict[str, Settings]
    secrets: Secrets
    store: Store
    workspace: Workspace
    web: Web = field(default_factory=Web)
    places: Places = field(default_factory=Places)
    listings: Listings = field(default_factory=dict)
    browsers: Browsers = field(default_factory=Browsers)
    notes: NoteIndex = field(default_factory=NoteIndex)
    random: Random = field(default_factory=Random)
    changes: ChangeSignal = field(default_factory=ChangeSignal)
    previews: Previews = field(default_factory=Previews)
    plan: Plan | None = None
    """The plan as its engine last read it, or None if this process does not run that."""
    # Its host provides these two, which tools need from parts of the runtime above them.
    reload_settings: Callable[[], Awaitable[str | None]] = _nothing_to_reload
    read_status: Callable[["Agent"], tuple[str, bool]] = _no_status

    def __post_init__(self) -> None:
        self.store = replace(self.store, redact=self._redact)

    def _redact(self, text: str) -> str:
        """Redacts the secrets that are in force now, which a reload may have replaced."""
        return self.secrets.redact(text)

    @property
    def settings(self) -> Settings:
        return self.roster[self.name]

    @property
    def starter(self) -> str:
        """Returns the command that starts Wakeful in this home."""
        return "worker" if self.settings.fleet else "run"

    @property
    def prober(self) -> Prober:
        hosts = self.settings.fetch.hosts
        return Prober(self.home.root, self.secrets, hosts, self.store.clock, self.web)

    @property
    def plan_files(self) -> PlanFiles:
        return PlanFiles(self.workspace, self.settings)

    @property
    def has_engine(self) -> bool:
        """Says whether its engine runs, here or elsewhere. If not, an open turn was cut off."""
        # Only a host listens to the store's commits.
        return self.store.on_change is not None or lock.has_engine(self.home)

    def use_rules(self, saved: Mapping[str, Settings]) -> None:
        """Puts the rules that were just saved in force, ahead of the daemon's next reload.

        The agents of a process share one roster, so this also reaches those that inherit them.
        """
        for name, settings in list(self.roster.items()):
            if name in saved and saved[name].rules != settings.rules:
                self.roster[name] = settings.model_copy(update={"rules": saved[name].rules})

    def use_settings(self, roster: dict[str, Settings], secrets: Secrets) -> None:
        if self.settings != roster[self.name]:
            self.workspace = workspace_of(self.home, self.name, roster[self.name])
        self.roster, self.secrets = roster, secrets

    def subscribe(self, kinds: Change) -> Subscription:
        return self.changes.subscribe(kinds, self.store.clock)

    def accounts(self) -> list[Account]:
        return list(accounts(self.name, self.settings.channels, self.secrets, self.home))

    def supplies(self, client: Client) -> Supplies:
        return Supplies(self.home, self.secrets, client, self.web, self.store.clock)

    def sibling(self, name: str) -> "Agent":
        workspace = workspace_of(self.home, name, self.roster[name])
        return replace(
            self,
            name=name,
            store=self.store.of(name),
            workspace=workspace,
            changes=ChangeSignal(),
            previews=Previews(),
            notes=NoteIndex(),
            plan=None,
        )


def workspace_of(home: Home, name: str, settings: Settings) -> Workspace:
    return Workspace(home.workspace(name), home.root, settings.dirs)


def check_known(name: str, roster: Mapping[str, Settings]) -> None:
    if name not in roster:
        hint = did_you_mean(name, roster) or "`wakeful agents` lists them"
        raise BadInput(f"there is no agent {name!r}; {hint}")


def open_agent(
    home: Home,
    name: str = MAIN,
    *,
    clock: Clock = time.time,
    thorough: bool = False,
    as_saved: bool = False,
) -> Agent:
    """Opens an agent, and creates whatever the home lacks.

    `thorough` checks every page of the store. Beside a running daemon the settings are those in
    force, so that a half-made edit neither misreports a limit nor disables `pause`. `as_saved`
    reads the file all the same.
    """
    running = lock.running(home)
    roster = None if running and not as_saved else home.roster()
    if roster:
        check_known(name, roster)
    home.create()
    crashed = unclean(home.store_file) and not running
    if roster and not running:
        opening.note_in_use(home, where := roster[MAIN].store)
    else:
        where = opening.in_use(home)
    database = opening.open_database(home, where, thorough=thorough or crashed)
    store = Store(database, name, clock, home.root)
    if running:
        await_reload(home, store)
    if roster is None:
        with store.read() as tx:
            check_known(name, roster := parse_agents(in_force(tx)))
    if roster[MAIN].fleet:
        # One machine need not load any of this.
        from wakeful.store.fleet.joining import in_fleet

        store = in_fleet(store)
    else:
        store = with_clock_kept(store)
    workspace = workspace_of(home, name, roster[name])
    workspace.create_missing()
    with lock.setting_up(home):
        secrets = home.secrets(roster)
        secrets.add_missing_tokens()
    proxy.adopt(secrets.get)
    return Agent(name, home, roster, secrets, store, workspace)


def signatures(home: Home) -> str:
    return str([files.signature(path) for path in (home.settings_file, home.env_file)])


def await_reload(home: Home, store: Store) -> None:
    """Waits a few seconds at most for the daemon to read the saved settings.

    A command that follows an edit should not report on what was before it.
    """
    deadline = time.monotonic() + _RELOAD_SECONDS
    while time.monotonic() < deadline:
        with store.read() as tx:
            if tx.common.get(keys.SETTINGS_SIGNATURES) == signatures(home):
                return
        time.sleep(0.1)


def put_in_force(tx: Tx, looked_at: str, text: str | None, refused: str | None = None) -> None:
    """Records which settings are in force.

    With no text, the saved settings were refused and the old ones stay.
    """
    tx.common.set(keys.SETTINGS_REFUSED, refused)
    tx.common.set(keys.SETTINGS_SIGNATURES, looked_at)
    if text is not None:
        tx.common.set(keys.SETTINGS, text)


def in_force(tx: Tx) -> str:
    return tx.common.get(keys.SETTINGS)


def refusal(tx: Tx) -> str | None:
    return tx.common.get(keys.SETTINGS_REFUSED)


def put_saved_in_force(agent: Agent) -> None:
    looked_at, text = signatures(agent.home), read_text(agent.home.settings_file)
    with agent.store.write() as tx:
        put_in_force(tx, looked_at, text)
