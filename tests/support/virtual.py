"""The real engine, store, mind and channel in virtual time, against in-process stand-ins."""

import asyncio
import random
from copy import copy
from dataclasses import asdict, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import httpx2
from starlette.applications import Starlette

from tests.support.model import Model, call
from tests.support.settings import write_home
from tests.support.sites import Sites
from tests.support.telegram import Telegram
from wakeful.config.home import Home
from wakeful.config.values import parse_clock
from wakeful.policy.attention import next_at
from wakeful.runtime.agent import open_agent, put_saved_in_force
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.daemon.reload import reload
from wakeful.runtime.intake.accept import check_events
from wakeful.runtime.reports import cost, why
from wakeful.runtime.reports.status.gather import current_status
from wakeful.runtime.reports.status.json_form import as_json
from wakeful.sim.clock import VirtualLoop

NOON = datetime.fromisoformat("2026-06-10T12:00:00+02:00").timestamp()
BERLIN = ZoneInfo("Europe/Berlin")
MINUTE, HOUR, DAY = 60, 3600, 86400
URL = "http://127.0.0.1:1"


class Loop(VirtualLoop):
    """It also waits for real child processes."""

    def __init__(self):
        super().__init__()
        self._children = []

    def waits_outside(self):
        return any(child.get_returncode() is None for child in self._children)

    async def _make_subprocess_transport(self, *arguments, **options):
        self._children.append(await super()._make_subprocess_transport(*arguments, **options))
        return self._children[-1]


class Loopback(httpx2.AsyncBaseTransport):
    async def handle_async_request(self, request):
        assert request.url.host == "127.0.0.1"
        async with httpx2.AsyncHTTPTransport(verify=False) as transport:
            await (response := await transport.handle_async_request(request)).aread()
        return httpx2.Response(response.status_code, content=response.content)


class World:
    def __init__(self, root, **always):
        """`always` has tables that all of its settings get, unless a test gives others."""
        self._always = always
        self.home = root / "home"
        self.workspace = self.home / "agents" / "main"
        self.loop = Loop()
        self.epoch = NOON
        self.model, self.telegram = Model(self.now), Telegram(self.now)
        self.app = Starlette(routes=self.model.routes + self.telegram.routes)
        self.transport = httpx2.ASGITransport
        self.web = Sites()
        self.dice = random.Random(0)
        self.faults = []
        """What the watches in `watches.py` have found."""
        self.agent = None
        self._tasks = []

    def now(self):
        return self.epoch + self.loop.elapsed

    def start(self, **tables):
        write_home(self.home, URL, **(self._always | tables))
        return self.restart()

    def restart(self, down=0):
        """Drops everything in memory without a farewell, as a crash does."""
        self.kill()
        self.loop.elapsed += down
        agent = open_agent(Home(self.home), clock=self.now)
        self.agent = replace(agent, web=self.web.web, random=self.dice)
        # Stand-ins with ports of their own are reached for real.
        inside = {URL: self.transport(self.app)}
        client = httpx2.AsyncClient(transport=Loopback(), mounts=inside)
        self.host = Host(self.agent, lambda: client, self._spawn)

        async def begin():
            put_saved_in_force(self.agent)
            self.host.enrol(agent.roster)
            self.host.connect()
            await self.host.make_ready()

        self.loop.run_until_complete(begin())
        self.run(0.01)
        return self

    def _spawn(self, work):
        self._tasks.append(self.loop.create_task(work))
        return self._tasks[-1]

    def reconfigure(self, **tables):
        """Saves other settings beside the running agents."""
        write_home(self.home, URL, **(self._always | tables))
        return self.reload()

    def reload(self):
        self.loop.run_until_complete(reload(self.host))
        self.run(0.01)
        return self

    def of(self, name):
        """The same world, as another agent has it."""
        other, member = copy(self), self.host.agents[name]
        other.agent = member.agent
        other.workspace = member.agent.workspace.root
        return other

    def kill(self):
        self.loop.cancel_all()
        self._tasks = []
        if self.agent:
            self.agent.store.close()
            # A dead process holds no lock.
            for member in self.host.agents.values():
                member.engine.scheduler.let_go()

    def run(self, seconds):
        self.loop.run_until_complete(asyncio.sleep(seconds))
        for task in self._tasks:
            assert not task.done() or task.cancelled() or task.result() is None
        assert not self.faults, self.faults[0]

    def until(self, condition, seconds=30, step=0.05):
        deadline = self.now() + seconds
        while not (result := condition()):
            assert self.now() < deadline, "gave up waiting"
            self.run(step)
        return result

    def clock(self, at=None):
        return datetime.fromtimestamp(at or self.now(), BERLIN).strftime("%a %H:%M")

    def run_until(self, time):
        """To the next such time on the clock in Berlin."""
        self.run(next_at(parse_clock(time), BERLIN, self.now()) - self.now() + 0.001)

    def begin_at(self, stamp):
        self.epoch = datetime.fromisoformat(stamp).replace(tzinfo=BERLIN).timestamp()
        return self

    def sent_at(self):
        return [self.clock(message["at"]) for message in self.telegram.sent]

    def tell(self, text, wait=20, **fields):
        """Writes as the owner, and returns what is sent in the time that follows."""
        before = len(self.telegram.sent)
        self.telegram.write(text, **fields)
        self.run(wait)
        return self.telegram.texts[before:]

    def do(self, action, *arguments):
        with self.agent.store.write() as tx:
            return action(tx, self.agent, *arguments)

    def sql(self, statement):
        """Runs a statement on whichever database has the store, and returns its rows."""
        database = self.agent.store.database
        with database.transaction(writes=True) as connection:
            return database.execute(connection, statement)[0]

    def emit_all(self, bodies):
        events = check_events(self.agent, bodies)
        self.do(lambda tx, _: tx.accept_events(events))
        return [arrival.id for arrival, _ in events]

    def emit(self, type="thing", text="", **fields):
        return self.emit_all([{"type": type, "text": text, **fields}])[0]

    def poke(self):
        self.do(controls.poke)
        with self.agent.store.read() as tx:
            return controls.after_poke(tx, self.agent)

    def status(self):
        return as_json(current_status(self.agent))

    def cost(self):
        return asdict(self.do(cost.cost))

    def why(self, subject=None):
        with self.agent.store.read() as tx:
            return why.why(tx, self.agent, subject)

    def event(self, event_id):
        return self.do(lambda tx, _: tx.inbox.get(event_id))

    def events(self):
        return self.do(lambda tx, _: tx.inbox.page(None))[::-1]

    def turns(self):
        return self.do(lambda tx, _: tx.turns.latest(None))[::-1]

    def spend(self, usd):
        def book(tx, _):
            tx.ledger.estimate(tx.ledger.reserve(None, "test", "test", usd))

        self.do(book)

    def file(self, name):
        return (self.workspace / name).read_text()

    def write(self, name, text, wait=2):
        """Edits a file as the owner. The daemon would notice within its next slice."""
        (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (self.workspace / name).write_text(text)
        self.agent.changes.fire()
        self.run(wait)

    def use(self, tool, says="do it", **arguments):
        """Has the model make one call in conversation, and returns the result."""
        self.model.script = [call(tool, **arguments), "ok"]
        self.tell(says)
        return self.model.requests[-1].last
