"""The real engine, listener, sender and store, with a scripted mind and a chat that is a list."""

import asyncio
import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from wakeful.channels.channel import Batch, Channel, Incoming
from wakeful.channels.registry import Account
from wakeful.checks.probes import Prober
from wakeful.config.agents import MAIN
from wakeful.config.channels import ChannelSettings, PluginSettings
from wakeful.config.home import Home
from wakeful.config.minds import MindSettings, Price
from wakeful.config.routines import CheckSettings
from wakeful.config.secrets import Secrets
from wakeful.config.settings import DeliverySettings, EscalationSettings, Settings
from wakeful.domain.events import TERMINAL, Arrival, Event, Triage
from wakeful.domain.messages import Message
from wakeful.domain.routines import Reading
from wakeful.minds import hosts
from wakeful.minds.loader import PricedMind
from wakeful.minds.mind import Mind
from wakeful.minds.prices import Pricing, find_pricing
from wakeful.plumbing.shell import Ran
from wakeful.runtime.agent import Agent, workspace_of
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.process.http_client import no_client
from wakeful.sim.clock import VirtualLoop
from wakeful.store.clock.keeper import with_clock_kept
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.transaction import Store

CHAT = "chat"
ASSUMED_PRICE = Price(input=1, output=5, request=0)


@dataclass(frozen=True)
class Sent:
    at: float
    message: Message


class Chat(Channel):
    """As a real one, it keeps a message until that is confirmed."""

    pushes = True

    def __init__(self, name: str, clock: Callable[[], float]) -> None:
        self.name = name
        self.sent: list[Sent] = []
        self.waiting: list[Incoming] = []
        self._clock = clock
        self._taken = 0
        self._news = asyncio.Event()

    def write(self, sender: str, text: str, id: str) -> None:
        where = TERMINAL if self.name == TERMINAL else f"{CHAT}:{sender}"
        arrival = Arrival(
            channel=CHAT, type="message", id=id, text=text, sender=sender, conversation=where
        )
        self.waiting.append(Incoming(arrival))
        self._news.set()

    async def receive(self, cursor: None, *, wait: bool) -> Batch:
        if wait and not self.waiting:
            self._news.clear()
            # Only the demo shows its health, and empty polls would be most of a simulation's work.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), 100 if self.name == TERMINAL else None)
        self._taken = len(self.waiting)
        return Batch(list(self.waiting), more=bool(self.waiting))

    async def confirm(self) -> None:
        del self.waiting[: self._taken]

    def split(self, conversation: str, message: Message, asked: Event | None) -> Sequence[Message]:
        return [message]

    async def send(self, conversation: str, part: Message) -> None:
        self.sent.append(Sent(self._clock(), part))


class _Passing(Prober):
    async def run(self, command: str, granted: Iterable[str], timeout: float) -> Ran:
        return Ran()

    async def read(self, check: CheckSettings, **_: Any) -> Reading:
        return Reading(ok=True, text="not run in a simulation")


@dataclass
class _Staged(Agent):
    chat: Chat | None = None

    @property
    def prober(self) -> Prober:
        return _Passing(self.home.root, self.secrets, (), self.store.clock, self.web)

    def accounts(self) -> list[Account]:
        chat = self.chat
        return [Account(chat.name, chat.name, None, lambda _: chat)] if chat else []


class _Host(Host):
    mind: Mind

    async def mind_for(self, settings: MindSettings, agent: Agent) -> PricedMind:
        return PricedMind(self.mind, pricing_of(settings), settings)


def has_price(mind: MindSettings) -> bool:
    return mind.unmetered or bool((mind.price or mind.model) and find_pricing(mind))


def pricing_of(mind: MindSettings) -> Pricing:
    return (not mind.unmetered and find_pricing(mind)) or (lambda _: 0.0)


def sealed(settings: Settings, owners: Collection[str] | None) -> Settings:
    """Returns settings with the same limits, but no way to a file, a program or a server."""

    def keyless(mind: MindSettings) -> MindSettings:
        change: dict[str, Any] = {
            "api_key_env": None,
            # The host decides the price. No request is sent to it.
            "base_url": hosts.server(mind),
            "plugin": None,
        }
        if not has_price(mind):
            change |= {"model": mind.model or "scripted:mind", "price": ASSUMED_PRICE}
        if fallback := getattr(mind, "fallback", None):
            change["fallback"] = keyless(fallback)
        return mind.model_copy(update=change)

    chat = PluginSettings(owners=tuple(owners or ["owner"]))
    ladder = [rung.model_copy(update={"channel": None}) for rung in settings.escalation.ladder]
    change = {
        "mind": keyless(settings.mind),
        "minds": {name: keyless(mind) for name, mind in settings.minds.items()},
        "channels": ChannelSettings(plugins={} if owners is None else {CHAT: chat}),
        "delivery": DeliverySettings(),
        "escalation": EscalationSettings(ladder=tuple(ladder)),
        "dirs": (),
        "mcp": {},
        "calendar": None,
        "calendars": {},
        "monitor": None,
        "voice": None,
    }
    return settings.model_copy(update=change)


class Stage:
    """Its workspace is in a temporary folder, and its store in memory.

    With no `owners`, the conversation is the terminal's.
    """

    def __init__(
        self, settings: Settings, owners: Collection[str] | None, start: float, seed: int
    ) -> None:
        self.loop = VirtualLoop()
        self.epoch = start
        self.chat = Chat(TERMINAL if owners is None else CHAT, self.now)
        self.database = Sqlite.in_memory()
        self._folder = tempfile.TemporaryDirectory(prefix="wakeful-sim-")
        home, settings = Home(Path(self._folder.name).resolve()), sealed(settings, owners)
        self.agent = _Staged(
            MAIN,
            home,
            {MAIN: settings},
            Secrets(home.env_file, {}),
            with_clock_kept(Store(self.database, MAIN, self.now, home.root)),
            workspace_of(home, MAIN, settings),
            random=Random(seed),
            chat=self.chat,
        )
        self.agent.workspace.create_missing()

    def now(self) -> float:
        return self.epoch + self.loop.elapsed

    def start(self, mind: Mind) -> None:
        """Starts the agent as a daemon does, with nothing in memory from before."""
        self.host = _Host(self.agent, no_client, self.loop.create_task)
        self.host.mind = mind
        self.host.enrol([MAIN])
        self.host.connect()
        self.loop.run_until_complete(self.host.make_ready())

    def kill(self) -> None:
        self.loop.cancel_all()
        self.host.agents[MAIN].engine.scheduler.let_go()

    def run_until(self, at: float) -> None:
        self.loop.call_later(max(0, at - self.now()), self.loop.stop)
        self.loop.run_forever()

    def emit(self, event: tuple[Arrival, Triage]) -> None:
        with self.agent.store.write() as tx:
            tx.accept_events([event])

    def close(self) -> None:
        self.loop.cancel_all()
        self.loop.close()
        self.agent.store.close()
        self._folder.cleanup()
