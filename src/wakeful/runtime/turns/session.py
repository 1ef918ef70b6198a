"""A turn as its mind has it: the only way to spend and to act, with the limits on both."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TypeVar

from pydantic import ValidationError

from wakeful.config.minds import MindSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Queue
from wakeful.domain.text import links_in
from wakeful.domain.turns import Briefing, Lane, Said, Share, ToolSpec, Turn, Usage, share_of
from wakeful.minds.mind import OverLimit, Place, Rates, Send
from wakeful.policy.admission import must_yield
from wakeful.runtime import mail_tools
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import grants
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.state import minds, situation
from wakeful.runtime.turns.end import speaks_freely
from wakeful.runtime.turns.spending import Spender
from wakeful.runtime.work import notes
from wakeful.sandbox.view import closed_view, view_for, watching
from wakeful.store.transaction import Tx
from wakeful.tools.allowance import MOST_MESSAGES
from wakeful.tools.catalogue import TOOLS
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import cause, recalling
from wakeful.workspace.briefing import brief, room_for

T = TypeVar("T")

MOST_STEPS = 40
_MOST_REPEATS = 5
_WRITING = ("write", "edit", "shell", "remember")
# An external agent cannot be held back tool by tool, so it waits before it starts, but not long.
_HANDOVER_SECONDS = 10
_LOOK_SECONDS = 0.1
_WITHHELD = "Error: that gives outside text, which an agent with no sandbox is not shown"


class Yielding(Exception):
    pass


class Exposing(Exception):
    """An external agent has asked for outside text, so it must start again with fewer rights."""


def prepare(tx: Tx, agent: Agent, turn: Turn, mind: MindSettings) -> tuple[Briefing, bool]:
    """What a turn is shown, and whether it has tools. In a shared chat they would show too much."""
    shared = any(event.shared for event in tx.inbox.of_turn(turn.id, 1))
    tools = not shared and minds.has_tools(tx, mind)
    money = situation.money(tx, agent.settings)
    if turn.cause is Queue.NOTES:
        briefing, tools = notes.briefing(tx, agent, turn, mind), False
    else:
        briefing = brief(tx, agent.workspace, agent.settings, turn, money, mind, tools=tools)
    redact = agent.secrets.redact
    briefing = replace(
        briefing,
        system=redact(briefing.system),
        history=tuple(Said(said.role, redact(said.text)) for said in briefing.history),
        prompt=redact(briefing.prompt),
    )
    return briefing, tools


class TurnSession:
    def __init__(
        self, agent: Agent, spender: Spender, changes: ChangeSignal, turn: Turn, speak_at: float
    ) -> None:
        self.finished = False
        self.working = False
        self.summary = ""
        self.catalogue = TOOLS | mail_tools.tools(agent)
        if agent.settings.search.provider == "off":
            del self.catalogue["web_search"]
        self.links: frozenset[str] = frozenset()
        self.steps = 0
        self.most_steps = grants.of(turn).steps or MOST_STEPS
        self.most_messages = MOST_MESSAGES[turn.lane]
        self._agent = agent
        self._spender = spender
        self._mind = spender.mind
        self._changes = changes
        self.turn = turn
        self._speak_at = speak_at
        self._room = room_for(self._mind) // 4
        self._has_tools = False
        self._unrestricted = False
        self._open: set[int] = set()
        self._repeats: Counter[tuple[str, str, str]] = Counter()

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return [tool.spec for tool in self.catalogue.values()] if self._has_tools else []

    def brief(self) -> Briefing:
        with self._agent.store.write() as tx:
            turn = tx.turns.current(self.turn.id)
            if turn.lane is Lane.CONVERSATION:
                recalling.catch_up(tx, self._agent.workspace)
            briefing, self._has_tools = prepare(tx, self._agent, turn, self._mind)
            if briefing.exposed:
                tx.turns.change(turn.id, exposed=True)
        self.links |= briefing.links
        return briefing

    async def wait_for_silence(self) -> None:
        """Comes before every outward act. A follow-up meanwhile ends this turn."""
        if (seconds := self._speak_at - self._agent.store.clock()) > 0:
            await asyncio.sleep(seconds)

    async def _wait_for_idle_work(self, seconds: float) -> bool:
        """The owner's turn changes no file until the turn that is yielding to it has."""
        deadline = self._agent.store.clock() + seconds
        while self.turn.lane is Lane.CONVERSATION:
            wait = self._changes.subscribe()
            with self._agent.store.read() as tx:
                other = tx.turns.running().get(Lane.BACKGROUND)
            if not other or share_of(other.cause) is not Share.IDLE:
                break
            if tx.now >= deadline:
                return False
            await wait(deadline if deadline < math.inf else None)
        return True

    def _may_go_on(self, *, patient: bool = True) -> bool:
        """A step boundary: a turn that is to yield ends here, once nothing is under way."""
        if share_of(self.turn.cause) is not Share.IDLE:
            return True
        with self._agent.store.read() as tx:
            gives_way = must_yield(situation.observe(tx, self._agent.settings), tx.now)
            # An external agent can have several tools going.
            if gives_way and not (patient and self.under_way(tx)):
                raise Yielding(gives_way.to.sentence)
        return not gives_way

    def under_way(self, tx: Tx) -> bool:
        """Whether ending the turn now could leave something half done."""
        return self.working or tx.calls.in_flight(self.turn.id)

    def _count_step(self) -> None:
        if self.steps >= self.most_steps:
            raise OverLimit(f"it reached the cap of {self.most_steps} steps")
        self.steps += 1

    async def request(self, size: int, send: Send[T], rates: Rates | None = None) -> T:
        deadline = self._agent.store.clock() + _HANDOVER_SECONDS
        while not self._may_go_on(patient=self._agent.store.clock() < deadline):
            await asyncio.sleep(_LOOK_SECONDS)
        self._count_step()
        return await self._spender.request(self.turn, size, send, rates)

    async def call(self, tool: str, arguments: str) -> str:
        found = self.catalogue.get(tool) if self._has_tools else None
        arguments = self._agent.secrets.redact(arguments)
        effects = bool(found and found.effects)
        if effects:
            await self.wait_for_silence()
        if tool in _WRITING:
            await self._wait_for_idle_work(math.inf)
        if not self._may_go_on():
            return "Error: this turn is giving way to the owner; stop here"
        with self._agent.store.write() as tx:
            turn = tx.turns.current(self.turn.id)
            if effects:
                tx.turns.change(turn.id, open_until=None)
            scope = self._scope(tx, turn, tx.calls.begin(turn.id, tool, arguments))
        result = await _use(found, scope, arguments) if found else Result("Error: no such tool")
        text = self._take(
            scope,
            Result(_WITHHELD) if result.exposes and self._mind.refuses_outside_text else result,
        )
        if effects or self._mind.unmetered:
            self._changes.fire()
        self._repeats[tool, arguments, text] += 1
        if self._repeats[tool, arguments, text] >= _MOST_REPEATS:
            raise OverLimit(f"it made the same tool call {_MOST_REPEATS} times")
        return text or "Finished."

    def _scope(self, tx: Tx, turn: Turn, call: int) -> Scope:
        agent, grant = self._agent, grants.of(turn)
        return Scope(
            store=agent.store,
            workspace=agent.workspace.with_dirs(grant.dirs),
            settings=agent.settings,
            prober=agent.prober,
            redact=agent.secrets.redact,
            turn=turn,
            call=call,
            room=self._room,
            links=self.links,
            grant=grant,
            most_messages=self.most_messages,
            bypasses_hold=speaks_freely(tx, turn),
        )

    def _take(self, scope: Scope, result: Result) -> str:
        text = self._agent.secrets.redact(result.text)
        with self._agent.store.write() as tx:
            if result.exposes:
                tx.turns.change(self.turn.id, exposed=True)
            # Once exposed, a turn could be told to open a skill for the sake of its grant.
            elif result.skill and not tx.turns.current(self.turn.id).exposed:
                grant = grants.add_skill(tx, self._agent, self.turn.id, result.skill)
                self.most_steps = max(self.most_steps, grant.steps or 0)
            tx.calls.complete(scope.call, text)
        if result.original:
            self.links |= links_in(text)
        if result.exposes and self._unrestricted:
            raise Exposing
        if result.finishes:
            self.finished, self.summary = True, text
        return text

    @asynccontextmanager
    async def place(self) -> AsyncIterator[Place]:
        alone = await self._wait_for_idle_work(_HANDOVER_SECONDS)
        agent = self._agent
        with agent.store.read() as tx:
            turn = tx.turns.current(self.turn.id)
            dirs = grants.of(turn).dirs
            workspace = agent.workspace.with_dirs(dirs)
            view = view_for(tx, workspace, turn.cause, exposed=turn.exposed, granted=dirs)
        view = view if self._has_tools else closed_view(agent.workspace)
        # Wakeful's own tools can wait for the turn that is yielding; the agent's cannot.
        view = view if alone else replace(view, writable=[])
        self._unrestricted, self.working = alone and not view.exposed, False
        for call in list(self._open):
            self.ended(call, "Cut off; its outcome is unknown")
        async with watching(agent.store, view, turn.id):
            yield Place(view, agent.settings.timezone, restricted=not self._unrestricted)

    def step(self) -> None:
        if self._mind.unmetered:
            self._count_step()

    def report(self, usage: Usage) -> None:
        if self._mind.unmetered:
            self._spender.record(self.turn, usage)

    def began(self, tool: str, arguments: str) -> int:
        with self._agent.store.write() as tx:
            tx.turns.current(self.turn.id)
            call = tx.calls.begin(self.turn.id, tool, self._agent.secrets.redact(arguments))
        self._open.add(call)
        return call

    def ended(self, call: int, result: str) -> None:
        with self._agent.store.write() as tx:
            tx.calls.complete(call, self._agent.secrets.redact(result))
        self._open.discard(call)
        # The engine ends the turn now if it is to yield.
        self._changes.fire()

    def follow_ups(self) -> str:
        if self.turn.lane is not Lane.CONVERSATION:
            return ""
        with self._agent.store.write() as tx:
            turn = tx.turns.current(self.turn.id)
            events = situation.waiting_messages(tx).get(turn.conversation)
            # While a failed batch is being split, its parts stay apart.
            apart = any(e.part for e in [*(events or []), *tx.inbox.of_turn(turn.id, 1)])
            # A picture or a voice note needs a turn's start.
            apart |= any("files" in (event.data or {}) for event in events or ())
            if not events or apart or tx.now < (turn.open_until or 0):
                return ""
            tx.inbox.take(turn.id, events)
            part = cause.messages(events, self._agent.settings.zone, self._room)
            if part.exposed:
                tx.turns.change(turn.id, exposed=True)
        self.links |= part.links
        return self._agent.secrets.redact(f"[The owner adds this; answer both:]\n{part.text}")


async def _use(tool: Tool, scope: Scope, arguments: str) -> Result:
    try:
        return await tool.run(scope, tool.read(arguments))
    except ValidationError as error:
        first = error.errors()[0]
        return Result(f"Error: {'.'.join(map(str, first['loc'])) or 'arguments'}: {first['msg']}")
    except BadInput as error:
        return Result(f"Error: {error}")
    except OSError as error:
        return Result(f"Error: {error.strerror}")
