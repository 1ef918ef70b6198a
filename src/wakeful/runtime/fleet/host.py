"""A worker's host. It knows every agent's settings, and has engines only for those it serves."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from weakref import WeakValueDictionary

from wakeful.channels.channel import Channel
from wakeful.config.secrets import Secrets
from wakeful.config.settings import Settings
from wakeful.domain import duties
from wakeful.domain.changes import Change
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.chat import MENU
from wakeful.runtime.daemon.host import GRACE_SECONDS, Host, RunningAgent, Spawn, wind_down
from wakeful.runtime.daemon.lines import Line, lines_of
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.process.http_client import Client
from wakeful.store.transaction import Store
from wakeful.workspace.indexing import NoteIndex

log = logging.getLogger(__name__)


class FleetHost(Host):
    def __init__(self, main: Agent, client: Client, spawn: Spawn) -> None:
        super().__init__(main, client, spawn)
        self.lines: dict[str, Line] = {}
        """Every line of the fleet, by the name of its listener's duty."""
        self.settings_changed = ChangeSignal()
        self.changed_duties: set[str] = set()
        """The duties that new settings have added or changed, until the store has them as due."""
        self._in_use = WeakValueDictionary({main.name: main})
        self._versions: dict[str, list[object]] = {}
        self.connect()
        self.changed_duties.clear()

    # Any agent, for the API, the dashboard and the listeners

    def agent(self, name: str) -> Agent:
        """Returns an agent without an engine, which lasts for as long as something refers to it."""
        if not (agent := self._in_use.get(name)):
            agent = self._in_use[name] = self.main.sibling(name)
        return agent

    def find(self, name: str) -> Agent | None:
        return self.agent(name) if name in self.main.roster else None

    def in_use(self, name: str) -> Agent | None:
        return self._in_use.get(name)

    def signal(self, agent: str, change: Change) -> None:
        if agent in self.agents:
            super().signal(agent, change)
        elif in_use := self.in_use(agent):
            in_use.changes.fire(change)

    # The duties

    def all_duties(self) -> set[str]:
        roster = self.main.roster
        calendars = (duties.of_calendars(name) for name in roster if roster[name].meeting_calendars)
        return {duties.HOUSEKEEPING, *roster, *self.lines, *calendars}

    def connect(self) -> None:
        """Works out the lines. A listener starts only when Temporal gives this worker its duty."""
        lines = lines_of(map(self.agent, self.main.roster)).values()
        before, self.lines = self.lines, {_duty_of(line): line for line in lines}
        self.changed_duties |= self.lines.keys() - before.keys()
        for running in self.agents.values():
            self._give_channels(running)
        self.settings_changed.fire()

    def enrol(self, names: Collection[str]) -> None:
        """Adds nobody, since only `load` does."""

    async def change_to(self, roster: dict[str, Settings], secrets: Secrets) -> None:
        before, secrets_before = dict(self.main.roster), self.main.secrets
        if secrets.same_as(secrets_before):
            secrets = secrets_before
        for name, agent in list(self._in_use.items()):
            if name in roster:
                agent.use_settings(roster, secrets)
            else:
                del self._in_use[name]
        removed = [running for name, running in self.agents.items() if name not in roster]
        await super().change_to(roster, secrets)
        for running in removed:
            self._close_channels(running)
        for name, settings in roster.items():
            if secrets is not secrets_before or settings != before.get(name):
                self.changed_duties.add(name)
                if settings.meeting_calendars:
                    self.changed_duties.add(duties.of_calendars(name))

    # The agents that it serves

    async def load(self, store: Store, *, was_at_rest: bool) -> RunningAgent:
        """Starts the engine of the store's agent. Its caller keeps `agent(name)` while it runs."""
        # It shares the signal and the previews, so that an open dashboard follows it.
        agent = replace(self.agent(store.agent), store=store, notes=NoteIndex())
        running = self._add(agent)
        self._give_channels(running)
        await self._connect_plugins(running)
        await self._make_ready(running, was_at_rest=was_at_rest)
        self._start_sending(running)
        return running

    def _to_make_ready(self) -> list[RunningAgent]:
        """Leaves out those that `load` is making ready."""
        return [running for running in self.agents.values() if running.ready_for]

    async def unload(self, name: str, grace: float) -> None:
        if running := self.agents.pop(name, None):
            await wind_down(running, grace)
            self._close_channels(running)
        self._versions.pop(name, None)

    def _give_channels(self, running: RunningAgent) -> None:
        """Gives the sender channels of its own, since their listeners may be on other workers."""
        agent = running.agent
        accounts = agent.accounts()
        versions: list[object] = [(account.id, account.version) for account in accounts]
        versions.append((agent.settings.channels, agent.settings.delivery))
        if versions != self._versions.get(agent.name):
            self._versions[agent.name] = versions
            self._close_channels(running)
            built = (account.build(agent.supplies(self.client)) for account in accounts)
            running.use_channels(built)

    def _close_channels(self, running: RunningAgent) -> None:
        for channel in running.sender.channels.values():
            assert self._spawn
            self._spawn(_close(channel))

    async def _connect_plugins(self, running: RunningAgent) -> None:
        """A plugin may open in `connect` what it sends with. Wakeful's own channels need not."""
        for name in running.agent.settings.channels.plugins.keys() & running.sender.channels.keys():
            try:
                await asyncio.wait_for(running.sender.channels[name].connect(MENU), GRACE_SECONDS)
            except Exception as error:  # noqa: BLE001 - its listener reports what is wrong
                log.debug("%s cannot connect (%s)", name, type(error).__name__)

    async def _follow_calendar(self, running: RunningAgent) -> None:
        """Follows none, since an agent's calendars are a duty of their own."""


async def _close(channel: Channel) -> None:
    # A plugin can raise anything, which must not end the worker.
    with suppress(Exception):
        await channel.close()


def _duty_of(line: Line) -> str:
    # An account's id can hold a mail address, and Temporal stores the name.
    account = line.account
    kind = account.name.partition(":")[0]
    return duties.of_listener(kind, sha256(account.id.encode()).hexdigest()[:12])
