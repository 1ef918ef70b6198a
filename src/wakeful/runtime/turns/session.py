"""A turn as its mind has it: the only way to spend and to act, with the limits on both."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pydantic import ValidationError

from wakeful.config.minds import MindSettings
from wakeful.config.spelling import did_you_mean
from wakeful.domain.causes import Lane, Share, Yields
from wakeful.domain.changes import Change
from wakeful.domain.errors import BadInput
from wakeful.domain.text import links_in, without_surrogates
from wakeful.domain.turns import AnswerIs, Briefing, ToolSpec, Turn, Usage
from wakeful.minds.answers.mending import mended
from wakeful.minds.mind import MindError, OverLimit, Place, Rates, Send, SpendingRefused, Trouble
from wakeful.plumbing.web import Response
from wakeful.policy.admission import must_yield
from wakeful.policy.permissions import Act, Intent, Ruling, TurnFacts, may
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.registry import cause_of
from wakeful.runtime.permissions import grants
from wakeful.runtime.permissions.toolbox import shown_with, tools_for
from wakeful.runtime.state import situation
from wakeful.runtime.turns.briefing import brief
from wakeful.runtime.turns.links import InputLinks
from wakeful.runtime.turns.preview import TurnPreview
from wakeful.runtime.turns.spending import Spender
from wakeful.sandbox.changes import watching
from wakeful.sandbox.view import closed_view, view_for
from wakeful.snapshots.keeping import keeping
from wakeful.store.transaction import Tx
from wakeful.tools import simple
from wakeful.tools.allowance import MOST_MESSAGES
from wakeful.tools.mcp import Servers
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import cause
from wakeful.workspace.audience import workspace_of
from wakeful.workspace.briefing import room_for

T = TypeVar("T")

MOST_STEPS = 40
_MOST_REPEATS = 5
# An external agent cannot be held back tool by tool, so it waits before it starts, but not long.
_HANDOVER_SECONDS = 10
_LOOK_SECONDS = 0.1


class Yielding(Exception):
    pass


class BriefAgain(Exception):
    """The mind must start again from a new briefing, which shows the calls so far.

    An external agent that has asked for outside text then has fewer rights, and a small model that
    has asked for more tools has them all.
    """


class TurnSession:
    def __init__(
        self,
        agent: Agent,
        spender: Spender,
        turn: Turn,
        speak_at: float,
        displaced: Callable[[], bool],
    ) -> None:
        self.finished = False
        self.working = False
        self.summary = ""
        self.links = InputLinks(agent.store, turn.id)
        self.steps = 0
        self.most_steps = grants.of(turn).steps or MOST_STEPS
        self.most_messages = MOST_MESSAGES[turn.lane]
        self._agent = agent
        self._spender = spender
        self._displaced = displaced
        self.turn = turn
        self._speak_at = speak_at
        self._servers = Servers(agent.settings.mcp, agent.secrets, agent.home.root)
        self._tools: dict[str, Tool] = {}
        self._pages: dict[str, Response] = {}
        self.tools: Sequence[ToolSpec] = ()
        self._simple: Briefing | None = None
        """The briefing in force, if it goes with the simple tools."""
        self._all_tools = False
        self._unrestricted = False
        self._open: set[int] = set()
        self._repeats: Counter[tuple[str, str, str]] = Counter()
        self.preview: TurnPreview | None = None
        where = turn.conversation
        if turn.lane is Lane.CONVERSATION and where and agent.previews.are_shown_in(where):
            self.preview = TurnPreview(agent, turn, where, lambda: [t.name for t in self.tools])

    @property
    def _mind(self) -> MindSettings:
        """Returns the mind's settings, whose context can turn out smaller during the turn."""
        return self._spender.mind

    @property
    def context_tokens(self) -> int | None:
        return self._mind.context_tokens

    @property
    def _room(self) -> int:
        return room_for(self._mind) // 4

    async def load_tools(self) -> None:
        """Builds the turn's tools. That may start MCP servers, which `close` stops."""
        agent, settings = self._agent, self._agent.settings
        if self.turn.cause.traits.has_tools:
            await self._servers.list_missing(agent.listings, agent.store.clock())
            self._tools = tools_for(settings, agent.listings, self._mind)

    def end_preview(self) -> None:
        if self.preview:
            self.preview.close()

    async def close(self) -> None:
        self.end_preview()
        await self._servers.close()

    def brief(self) -> Briefing:
        agent = self._agent
        briefing, has_tools = brief(agent, self.turn, self._mind, all_tools=self._all_tools)
        self.tools = shown_with(briefing, self._tools, agent.settings) if has_tools else ()
        self._simple = briefing if briefing.simple_tools else None
        self.links.add_briefing(briefing)
        return briefing

    async def wait_for_silence(self) -> None:
        """Waits for the owner to stop writing before an outward act. A follow-up ends the turn."""
        if (seconds := self._speak_at - self._agent.store.clock()) > 0:
            await asyncio.sleep(seconds)

    async def _wait_for_idle_work(self, seconds: float) -> bool:
        """Waits for idle work to yield before the owner's turn changes files. Says if it has."""
        deadline = self._agent.store.clock() + seconds
        turns = self._agent.subscribe(Change.TURNS)
        while self.turn.lane is Lane.CONVERSATION:
            with self._agent.store.read() as tx:
                other = tx.turns.running().get(Lane.BACKGROUND)
            if not other or other.cause.share is not Share.IDLE:
                break
            if tx.now >= deadline:
                return False
            await turns.wait(deadline if deadline < math.inf else None)
        return True

    def _may_go_on(self, *, patient: bool = True) -> bool:
        """Marks a step boundary. A turn that is to yield ends here, once nothing is under way."""
        if self.turn.cause.traits.yields is Yields.NEVER:
            return True
        with self._agent.store.read() as tx:
            seen = situation.observe(tx, self._agent.settings)
            gives_way = must_yield(replace(seen, displaced=self._displaced()), tx.now)
            # An external agent can have several tools going.
            if gives_way and not (patient and self.under_way(tx)):
                raise Yielding(gives_way.to.sentence)
        return not gives_way

    def under_way(self, tx: Tx) -> bool:
        """Says whether ending the turn now could leave something half done."""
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
        try:
            return await self._spender.request(self.turn, size, send, rates)
        except (SpendingRefused, MindError) as error:
            # A request that has to be made smaller is not yet a step.
            if isinstance(error, SpendingRefused) or error.trouble is Trouble.TOO_LARGE:
                self.steps -= 1
            raise

    async def call(self, tool: str, arguments: str) -> str:
        tool, arguments = without_surrogates(tool), mended(without_surrogates(arguments))
        if self._simple and tool == simple.MORE_TOOLS:
            self._all_tools = True
            raise BriefAgain
        if not self._simple or not (row := simple.SIMPLE_TOOLS.get(tool)):
            return await self._call(tool, arguments)
        try:
            tool, arguments = row.translate(arguments, self._agent.workspace)
        except BadInput as error:
            return await self._call(row.tool, arguments, str(error))
        return row.with_note(await self._call(tool, arguments), self._simple.prompt)

    async def _call(self, tool: str, arguments: str, mistake: str = "") -> str:
        """Runs a call, or with a `mistake` only records that."""
        if not self.tools or tool not in self._tools:
            hint = did_you_mean(tool, [spec.name for spec in self.tools])
            mistake = f"no such tool; {hint or 'use one that is offered, or answer in words'}"
        found = None if mistake else self._tools[tool]
        arguments = self._agent.secrets.redact(arguments)
        effects = bool(found and found.effects)
        if effects:
            await self.wait_for_silence()
        if found and found.writes_files:
            await self._wait_for_idle_work(math.inf)
        if not self._may_go_on():
            return "Error: this turn is giving way to the owner; stop here"
        async with self._agent.store.write() as tx:
            turn = tx.turns.current(self.turn.id)
            if effects:
                tx.turns.change(turn.id, open_until=None)
            if found and found.keeps_text:
                self.links.note_arguments(tx, turn, arguments)
            scope = self._scope(tx, turn, tx.calls.begin(turn.id, tool, arguments))
        if found and self.preview:
            self.preview.using(tool)
        result = await _use(found, scope, arguments) if found else Result(f"Error: {mistake}")
        if result.exposes and not (ruling := self._may(Act.SEE_OUTSIDE_TEXT, turn)).allows:
            result = Result(f"Error: {ruling.reason}")
        text = await self._take(scope, result)
        self._repeats[tool, arguments, text] += 1
        if self._repeats[tool, arguments, text] >= _MOST_REPEATS:
            raise OverLimit(f"it made the same tool call {_MOST_REPEATS} times")
        return text or "Finished."

    def _facts(self, turn: Turn) -> TurnFacts:
        return TurnFacts(
            turn.cause,
            turn.exposed,
            asked=turn.asked,
            commands=self._agent.settings.commands,
            refuses_outside_text=self._mind.refuses_outside_text,
        )

    def _may(self, act: Act, turn: Turn) -> Ruling:
        return may(Intent(act), self._facts(turn))

    def _scope(self, tx: Tx, turn: Turn, call: int) -> Scope:
        agent, grant = self._agent, grants.of(turn)
        return Scope(
            store=agent.store,
            workspace=workspace_of(tx, agent.settings, agent.workspace, turn).with_dirs(grant.dirs),
            settings=agent.settings,
            prober=agent.prober,
            servers=self._servers,
            browsers=agent.browsers,
            redact=agent.secrets.redact,
            notes=agent.notes,
            turn=turn,
            call=call,
            room=self._room,
            links=self.links.known,
            pages=self._pages,
            grant=grant,
            use_rules=agent.use_rules,
            reload_settings=agent.reload_settings,
            read_status=partial(agent.read_status, agent),
            most_messages=self.most_messages,
            bypasses_hold=cause_of(agent, turn.cause).bypasses_hold(tx, turn),
        )

    async def _take(self, scope: Scope, result: Result) -> str:
        text = self._agent.secrets.redact(without_surrogates(result.text))
        async with self._agent.store.write() as tx:
            if result.exposes:
                tx.turns.change(self.turn.id, exposed=True)
            elif result.skill:
                self._take_skill_grant(tx, result.skill)
            tx.calls.complete(scope.call, text)
        if result.original:
            self.links.add(links_in(text))
        self.links.known |= result.links
        if result.exposes and self._unrestricted:
            raise BriefAgain
        if result.finishes:
            self.finished, self.summary = True, text
        return text

    def _take_skill_grant(self, tx: Tx, skill: str) -> None:
        if self._may(Act.TAKE_SKILL_GRANT, tx.turns.current(self.turn.id)).allows:
            grant = grants.add_skill(tx, self._agent, self.turn.id, skill)
            self.most_steps = max(self.most_steps, grant.steps or 0)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[Place]:
        alone = await self._wait_for_idle_work(_HANDOVER_SECONDS)
        agent = self._agent
        with agent.store.read() as tx:
            turn = tx.turns.current(self.turn.id)
            dirs = grants.of(turn).dirs
            workspace = workspace_of(tx, agent.settings, agent.workspace, turn).with_dirs(dirs)
            view = view_for(tx, workspace, self._facts(turn), dirs)
        view = view if self.tools else closed_view(agent.workspace)
        # Wakeful's own tools can wait for the turn that is yielding; the agent's cannot.
        view = view if alone else replace(view, writable=[])
        own_tools = self._may(Act.USE_OWN_TOOLS, turn).allows
        self._unrestricted = own_tools and alone and bool(self.tools)
        self.working = False
        for call in list(self._open):
            self.ended(call, "Cut off; its outcome is unknown")
        locked = [] if self._mind.unconfined else view.unwritable
        async with (
            keeping(agent.store, workspace, turn, view.writable, locked),
            watching(agent.store, view, turn.id),
        ):
            yield Place(view, agent.settings.timezone, restricted=not self._unrestricted)

    def step(self) -> None:
        if self._mind.unmetered:
            self._count_step()

    def report(self, usage: Usage) -> None:
        if self._mind.unmetered:
            self._spender.record(self.turn, usage)

    def began(self, tool: str, arguments: str) -> int:
        tool, arguments = without_surrogates(tool), without_surrogates(arguments)
        with self._agent.store.write() as tx:
            tx.turns.current(self.turn.id)
            call = tx.calls.begin(self.turn.id, tool, self._agent.secrets.redact(arguments))
        self._open.add(call)
        if self.preview:
            self.preview.using(tool)
        return call

    def ended(self, call: int, result: str) -> None:
        with self._agent.store.write() as tx:
            tx.calls.complete(call, self._agent.secrets.redact(without_surrogates(result)))
        self._open.discard(call)

    def answer_is(self) -> AnswerIs:
        with self._agent.store.read() as tx:
            return cause_of(self._agent, self.turn.cause).answer_is(tx, self.turn)

    def follow_ups(self) -> str:
        if self.turn.lane is not Lane.CONVERSATION:
            return ""
        with self._agent.store.write() as tx:
            turn = tx.turns.current(self.turn.id)
            events = tx.inbox.waiting_messages().get(turn.conversation, [])
            # While a failed batch is being split, its parts stay apart.
            apart = any(e.part for e in [*events, *tx.inbox.of_turn(turn.id, 1)])
            # A picture or a voice note needs a turn's start.
            apart |= any("files" in (event.data or {}) for event in events)
            if not events or apart or tx.now < (turn.open_until or 0):
                return ""
            tx.inbox.take(turn.id, events)
            part = cause.messages(events, self._agent.settings.zone, self._room)
            if part.exposed:
                tx.turns.change(turn.id, exposed=True)
        self.links.add(part.links)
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
