"""The agents of one home in one process: their engines, and the minds and channels they share."""

import asyncio
import logging
from collections.abc import Callable, Collection, Coroutine, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from wakeful.channels.channel import Channel
from wakeful.config.minds import MindSettings
from wakeful.config.secrets import Secrets
from wakeful.config.settings import Settings
from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError
from wakeful.minds.loader import PricedMind, load_mind
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.lines import lines_of
from wakeful.runtime.daemon.reload import reload
from wakeful.runtime.daemon.store_watch import Routes, StoreWatch
from wakeful.runtime.delivery.previewer import Previewer
from wakeful.runtime.delivery.sender import Sender
from wakeful.runtime.engine import Engine
from wakeful.runtime.intake import meetings
from wakeful.runtime.intake.listener import Listener
from wakeful.runtime.process.http_client import Client
from wakeful.runtime.reports.status.for_model import status_for_model
from wakeful.runtime.state import minds, periods, situation
from wakeful.runtime.turns.slots import TurnSlots
from wakeful.runtime.turns.spending import OpenRequests
from wakeful.runtime.work import jobs
from wakeful.sandbox.changes import narrow_after_crash
from wakeful.sandbox.scratch import remove_stale
from wakeful.store import keys
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)

Work = Coroutine[Any, Any, None]
Spawn = Callable[[Work], asyncio.Task[None]]
GRACE_SECONDS = 2


@dataclass
class RunningAgent:
    agent: Agent
    engine: Engine
    sender: Sender
    previewer: Previewer
    ready_for: tuple[Settings, Secrets] | None = None
    troubled: bool = False
    tasks: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    def use_channels(self, channels: Iterable[Channel]) -> None:
        self.sender.channels = {channel.name: channel for channel in channels}
        # New settings may have other owners. The signal has the sender read them.
        self.sender.known_routes = ()
        self.sender.changes.notify()
        showing = (one for one in self.sender.channels.values() if one.preview_length)
        self.agent.previews.channels = [channel.name for channel in showing]


class Host:
    def __init__(
        self,
        main: Agent,
        client: Client,
        spawn: Spawn | None,
        *,
        causes: Collection[Queue] | None = None,
        observers: Sequence[Callable[[Agent], Work]] = (),
    ) -> None:
        """Makes a host. With no `spawn` it starts no loops, and its caller drives each part."""
        self.main = main
        main.store = replace(main.store, on_change=self.signal)
        self.agents: dict[str, RunningAgent] = {}
        self.listeners: dict[Hashable, Listener] = {}
        self.slots = TurnSlots()
        self.store_watch = StoreWatch(main.store, self._routes_to_owners)
        self.reloading = asyncio.Lock()
        self.signals = 0
        """How many changes it has heard of. While this stands still, nothing needs a look."""
        self.trouble: str | None = None
        """What outside this process keeps work from reaching it."""
        main.read_status = status_for_model
        if spawn:
            main.reload_settings = partial(reload, self)
        self._requests = OpenRequests()
        self.client = client
        self._spawn = spawn
        self._causes = causes
        self._observers = observers
        self._listening: dict[Listener, asyncio.Task[None]] = {}
        self._minds: dict[Hashable, PricedMind | None] = {}
        remove_stale(main.home.root)

    @property
    def failing(self) -> bool:
        """Says whether the store or an engine is known to fail now."""
        engines = (running.engine for running in self.agents.values())
        return bool(self.store_watch.trouble) or any(engine.failing for engine in engines)

    def find(self, name: str) -> Agent | None:
        """Returns any agent that takes input here."""
        running = self.agents.get(name)
        return running.agent if running else None

    def _routes_to_owners(self) -> list[Routes]:
        return [running.sender.to_owner() for running in self.agents.values()]

    def signal(self, agent: str, change: Change) -> None:
        self.signals += 1
        if agent in self.agents:
            self.agents[agent].agent.changes.fire(change)
            if change & Change.OWNER:
                self.slots.turnstile.hurry(agent)

    def enrol(self, names: Collection[str]) -> None:
        """Adds these agents, which take input from now on. `make_ready` starts their engines."""
        for name in names:
            if name in self.agents:
                continue
            agent = self.main if name == self.main.name else self.main.sibling(name)
            if not self._spawn:
                # The caller's one loop serves them all.
                agent.changes = self.main.changes
            self._add(agent)

    def _add(self, agent: Agent) -> RunningAgent:
        engine = Engine(agent, self.slots, self._requests, self._causes)
        sender = Sender(agent)
        self.agents[agent.name] = RunningAgent(agent, engine, sender, Previewer(agent, sender))
        return self.agents[agent.name]

    def connect(self) -> None:
        """Keeps one listener for each line."""
        before, self.listeners = self.listeners, {}
        channels: dict[str, list[Channel]] = {name: [] for name in self.agents}
        for key, line in lines_of(one.agent for one in self.agents.values()).items():
            listener, first = before.get(key), line.agents[0]
            if not listener or listener.account.version != line.account.version:
                channel = line.account.build(first.supplies(self.client))
                listener = Listener(first.store, line.account, channel)
            listener.serve(line.ids, line.agents)
            self.listeners[key] = listener
            for agent in line.agents:
                channels[agent.name].append(listener.channel)
        for name, running in self.agents.items():
            running.use_channels(channels[name])
            if channels[name]:
                self._start_sending(running)
            if not self._spawn:
                running.agent.previews.channels = ()
        for listener in self._listening.keys() - set(self.listeners.values()):
            self._listening.pop(listener).cancel()
        for listener in self.listeners.values():
            if self._spawn and listener not in self._listening:
                self._listening[listener] = self._spawn(listener.run())

    def _start_sending(self, running: RunningAgent) -> None:
        self._start(running, "sender", running.sender.run)
        typing = partial(running.sender.show_typing, running.engine.turns.answering)
        self._start(running, "typing", typing)
        self._start(running, "previews", running.previewer.run)

    def _start(self, running: RunningAgent, name: str, work: Callable[[], Work]) -> None:
        if self._spawn and name not in running.tasks:
            running.tasks[name] = self._spawn(work())

    async def make_ready(self) -> None:
        """Readies each agent that is new or troubled, or whose settings or secrets have changed."""
        for running in self._to_make_ready():
            agent, before = running.agent, running.ready_for
            if (
                before
                and not running.troubled
                and before[0] == agent.settings
                and before[1] is agent.secrets
            ):
                continue
            await self._make_ready(running)
            # Those that are running already go on meanwhile.
            await asyncio.sleep(0)

    def _to_make_ready(self) -> list[RunningAgent]:
        return list(self.agents.values())

    async def _make_ready(self, running: RunningAgent, *, was_at_rest: bool = False) -> None:
        """Starts its engine. An agent that `was_at_rest` in a fleet had nothing cut off."""
        agent, before = running.agent, running.ready_for
        problems = situation.unready_minds(agent)
        try:
            agent.workspace.create_missing()
        except OSError as error:
            text = f"Its workspace cannot be used ({error}). Fix that, and save the settings."
            log.error("%s: %s", agent.name, text)
            problems = dict.fromkeys(problems, text)
        if not before and not was_at_rest:
            # A short run must not try a failing model again each time that it starts.
            await _take_over(agent, problems, fresh_try=self._spawn is not None)
        loaded = {n: await self.mind_for(one, agent) for n, one in agent.settings.all_minds.items()}
        await self._follow_calendar(running)
        if self.agents.get(agent.name) is not running:
            return
        if before or was_at_rest:
            async with agent.store.write() as tx:
                _note_minds(tx, agent, problems, fresh_try=not was_at_rest)
        running.ready_for = (agent.settings, agent.secrets)
        running.troubled = any(problems.values())
        running.engine.use({name: mind for name, mind in loaded.items() if mind})
        self._start(running, "engine", running.engine.run)
        if agent is self.main:
            self._start(running, "store", self.store_watch.run)
        for observer in self._observers:
            self._start(running, observer.__name__, partial(observer, agent))

    async def mind_for(self, settings: MindSettings, agent: Agent) -> PricedMind | None:
        key = (settings, *map(agent.secrets.get, (settings.key_variable, *settings.secrets)))
        if key not in self._minds:
            # A daemon gets ready for its first reply. A short run may have no turn at all.
            self._minds[key] = await load_mind(
                settings, agent.secrets, self.client, on_demand=not self._spawn
            )
        return self._minds[key]

    async def _follow_calendar(self, running: RunningAgent) -> None:
        agent = running.agent
        for name in running.tasks.keys() & {"calendar", "meetings"}:
            running.tasks.pop(name).cancel()
        if self._spawn and (calendars := meetings.followed(agent)):
            self._start(running, "calendar", partial(meetings.refresh, agent, calendars))
            self._start(running, "meetings", partial(meetings.follow, agent, calendars))
            # A meeting may be on now, but a slow server must not keep the owner waiting.
            await asyncio.wait([running.tasks["calendar"]], timeout=GRACE_SECONDS)

    async def change_to(self, roster: dict[str, Settings], secrets: Secrets) -> None:
        """Switches to new settings and secrets.

        Running turns and scripts go on. Only a removed agent's are ended.
        """
        secrets = self.main.secrets if secrets.same_as(self.main.secrets) else secrets
        gone = [self.agents.pop(name) for name in self.agents.keys() - roster.keys()]
        for name, running in self.agents.items():
            agent = running.agent
            if agent.settings != roster[name]:
                running.engine.scheduler.forget()
            agent.use_settings(roster, secrets)
            agent.changes.fire()
        self.enrol(roster)
        self.connect()
        await asyncio.gather(*map(wind_down, gone))

    async def close(self) -> None:
        await asyncio.gather(*map(wind_down, self.agents.values()))
        if not self._spawn:
            await asyncio.gather(
                *(listener.channel.close() for listener in self.listeners.values())
            )


async def _take_over(agent: Agent, problems: dict[str, str | None], *, fresh_try: bool) -> None:
    """Puts the store in order after whatever ran this agent's engine last."""
    async with agent.store.write() as tx:
        tx.ledger.estimate()
        jobs.report_cut_off(tx)
        _note_minds(tx, agent, problems, fresh_try=fresh_try)
    narrow_after_crash(agent.store, agent.workspace)


def _note_minds(tx: Tx, agent: Agent, problems: dict[str, str | None], *, fresh_try: bool) -> None:
    tx.state.set(keys.UNREADY, problems)
    periods.note_quiet_hours(tx, agent.settings)
    meetings.merge(tx, agent, {})
    if not fresh_try:
        return
    # Whoever has just fixed a key expects a try now. A time that was stated stands.
    for mind in agent.settings.all_minds.values():
        if (outage := minds.outage(tx, mind.label)) and not outage.stated:
            minds.set_outage(tx, mind.label, replace(outage, until=min(tx.now, outage.until)))


async def wind_down(running: RunningAgent, grace: float = GRACE_SECONDS) -> None:
    if engine := running.tasks.pop("engine", None):
        engine.cancel()
    with suppress(StoreError):
        if running.ready_for:
            await running.engine.close(grace)
    # A send that is cut off would have to be repeated.
    with suppress(TimeoutError):
        await asyncio.wait_for(running.sender.sending.acquire(), grace)
    with suppress(TimeoutError):
        await asyncio.wait_for(running.previewer.showing.acquire(), grace)
    for task in running.tasks.values():
        task.cancel()
