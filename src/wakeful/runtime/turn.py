"""Runs one turn: briefs the mind, holds it to its limits, and records how it ended."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TypeVar

from pydantic import ValidationError

from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.events import Queue
from wakeful.domain.text import links_in, span
from wakeful.domain.turns import (
    ROUND,
    Briefing,
    Lane,
    Outcome,
    Said,
    Share,
    ToolSpec,
    Turn,
    share_of,
)
from wakeful.minds.mind import Mind, MindError, Send, Trouble
from wakeful.policy.admission import must_yield
from wakeful.policy.retry import after_failure
from wakeful.runtime import situation
from wakeful.runtime.agent import Agent
from wakeful.runtime.bell import Bell
from wakeful.runtime.endings import MOST_FAILURES, end_turn, speaks_freely
from wakeful.runtime.one_step import OneStep
from wakeful.runtime.purse import Purse, Refused
from wakeful.store.transaction import Tx
from wakeful.store.turns import TurnOver
from wakeful.tools import allowance
from wakeful.tools.allowance import MOST_MESSAGES
from wakeful.tools.catalogue import TOOLS
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import cause
from wakeful.workspace.briefing import brief, room_for

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_STEPS = 40
_MOST_REPEATS = 5
_STORE_TROUBLE_SECONDS = 30


class _Circling(Exception):
    pass


class _Yielding(Exception):
    pass


def prepare(tx: Tx, agent: Agent, turn: Turn) -> tuple[Briefing, Sequence[ToolSpec]]:
    """What a turn is shown, and its tools. In a shared chat tools would show too much."""
    shared = any(event.shared for event in tx.inbox.of_turn(turn.id, 1))
    tools = not shared and situation.has_tools(tx, agent.settings)
    money = situation.money(tx, agent.settings)
    briefing = brief(tx, agent.workspace, agent.settings, turn, money, tools=tools)
    redact = agent.secrets.redact
    briefing = replace(
        briefing,
        system=redact(briefing.system),
        history=tuple(Said(said.role, redact(said.text)) for said in briefing.history),
        prompt=redact(briefing.prompt),
    )
    return briefing, [tool.spec for tool in TOOLS.values()] if tools else []


class TurnRunner:
    """The mind's `Session`."""

    def __init__(self, agent: Agent, purse: Purse, bell: Bell, turn: Turn, speak_at: float) -> None:
        self.tools: Sequence[ToolSpec] = ()
        self.finished = False
        self._agent = agent
        self._purse = purse
        self._bell = bell
        self._turn = turn
        self._speak_at = speak_at
        self._room = room_for(agent.settings.mind) // 4
        self._links: frozenset[str] = frozenset()
        self._steps = 0
        self._most_steps = MOST_STEPS
        self._most_messages = MOST_MESSAGES[turn.lane]
        self._repeats: Counter[tuple[str, str, str]] = Counter()
        self.summary = ""

    async def run(self, mind: Mind) -> None:
        try:
            await self._run(mind)
        except TurnOver:
            pass
        except StoreError as error:
            log.error("Turn %d was cut off: %s", self._turn.id, error)
            # The engine runs it again once this task has ended, and each run costs money.
            await asyncio.sleep(_STORE_TROUBLE_SECONDS)

    async def _run(self, mind: Mind) -> None:
        try:
            self._count_earlier_steps()
            waking = self._turn.cause is Queue.AUTONOMY
            text = await (self._think_in_rounds(mind) if waking else self._think(mind))
            await self._wait_for_silence()
        except _Circling as error:
            self._end(Outcome.STEP_CAP, str(error))
        except _Yielding as error:
            self._end(Outcome.YIELDED, str(error))
        except Refused as error:
            self._end(Outcome.HELD, str(error))
        except MindError as error:
            self._end_in_trouble(error)
        except (TurnOver, StoreError):
            raise
        except Exception as error:
            log.exception("Turn %d failed", self._turn.id)
            self._end(Outcome.FAILED, f"internal error ({type(error).__name__}); see the log")
        else:
            await self._commit(text)

    async def _think_in_rounds(self, mind: Mind) -> str:
        limits, turn = self._agent.settings.autonomy, self._turn
        with self._agent.store.read() as tx:
            # What was cut off has used up its rounds, and its time until its last call.
            calls = tx.calls.of_turns(turn.earlier)
            lasts = {call.turn: call.at for call in calls}
            spent = sum(at - one.started_at for n, at in lasts.items() if (one := tx.turns.get(n)))
        first = min(limits.max_rounds, 1 + sum(call.tool == ROUND for call in calls))
        each = limits.max_messages if limits.round_messages is None else limits.round_messages
        try:
            async with asyncio.timeout(limits.max_time - spent):
                for number in range(first, limits.max_rounds + 1):
                    with self._agent.store.read() as tx:
                        this_round = allowance.used(tx, turn) + each
                    self._most_messages = min(limits.max_messages, this_round)
                    text = await self._think(mind)
                    if self.finished or number == limits.max_rounds:
                        break
                    self._most_steps = self._steps + limits.extra_steps
                    with self._agent.store.write() as tx:
                        tx.turns.current(turn.id)
                        call = tx.calls.begin(turn.id, ROUND, "")
                        tx.calls.complete(call, text)
        except TimeoutError:
            raise _Circling(f"it reached its time limit of {span(limits.max_time)}") from None
        return text

    async def _think(self, mind: Mind) -> str:
        briefing = self._briefing()
        try:
            return await mind.run(briefing, self)
        except MindError as error:
            if error.trouble is Trouble.REJECTED and self._is_last_chance():
                await self._try_without_the_event(mind, briefing)
            raise

    def _is_last_chance(self) -> bool:
        with self._agent.store.read() as tx:
            events = tx.inbox.of_turn(self._turn.id, 2)
        last = len(events) == 1 and events[0].failures + 1 >= MOST_FAILURES
        # Idle work backs off after its first failure.
        return last or share_of(self._turn.cause) is Share.IDLE

    async def _try_without_the_event(self, mind: Mind, briefing: Briefing) -> None:
        """A provider that rejects everything must not get every event set aside."""
        bare = Briefing(briefing.system, (), "This is a test of the connection. Answer OK.")
        try:
            await mind.run(bare, OneStep(self._purse, self._turn, self.tools))
        except MindError as error:
            if error.trouble is Trouble.REJECTED:
                error.trouble = Trouble.NEEDS_OWNER
            raise

    async def _commit(self, text: str) -> None:
        """The answer is paid for, so it waits for the store rather than being asked for again."""
        links = sorted(links_in(text) & self._links)
        while True:
            try:
                with self._agent.store.write() as tx:
                    end_turn(tx, self._agent, self._turn.id, Outcome.DONE, text=text, links=links)
                return
            except StoreError as error:
                log.error("The outcome of turn %d waits: %s", self._turn.id, error)
                await asyncio.sleep(_STORE_TROUBLE_SECONDS)

    def _briefing(self) -> Briefing:
        with self._agent.store.write() as tx:
            briefing, self.tools = prepare(tx, self._agent, self._turn)
            if briefing.exposed:
                tx.turns.change(self._turn.id, exposed=True)
        self._links |= briefing.links
        return briefing

    def _count_earlier_steps(self) -> None:
        if not self._turn.earlier:
            return
        with self._agent.store.read() as tx:
            earlier = filter(None, map(tx.turns.get, self._turn.earlier))
            counted = [turn.id for turn in earlier if turn.outcome is not Outcome.OUTAGE]
            self._steps = sum(tx.ledger.of_turn(turn).requests for turn in counted)

    def _end(self, outcome: Outcome, detail: str) -> None:
        with self._agent.store.write() as tx:
            end_turn(tx, self._agent, self._turn.id, outcome, detail)

    def _end_in_trouble(self, error: MindError) -> None:
        settings, detail = self._agent.settings, self._agent.secrets.redact(str(error))
        with self._agent.store.write() as tx:
            if error.trouble is Trouble.REJECTED:
                outcome = Outcome.FAILED
            elif error.trouble is Trouble.NO_TOOLS:
                outcome = Outcome.HELD
                tx.state.set(situation.NO_TOOLS, situation.model_key(settings))
            else:
                outcome = Outcome.OUTAGE
                outage = after_failure(
                    situation.outage(tx, settings),
                    self._turn,
                    detail,
                    tx.now,
                    retry_after=error.retry_after,
                    needs_owner=error.trouble is Trouble.NEEDS_OWNER,
                )
                tx.state.set(situation.OUTAGE, asdict(outage))
            end_turn(tx, self._agent, self._turn.id, outcome, detail)

    async def _wait_for_silence(self) -> None:
        """Comes before every outward act. A follow-up meanwhile ends this turn."""
        if (seconds := self._speak_at - self._agent.store.clock()) > 0:
            await asyncio.sleep(seconds)

    def _give_way(self) -> None:
        """A step boundary. The engine ends a turn that yields, but not during a tool call."""
        if share_of(self._turn.cause) is Share.IDLE:
            with self._agent.store.read() as tx:
                gives_way = must_yield(situation.observe(tx, self._agent.settings), tx.now)
            if gives_way:
                raise _Yielding(gives_way.to.sentence)

    async def request(self, size: int, send: Send[T]) -> T:
        self._give_way()
        if self._steps >= self._most_steps:
            raise _Circling(f"it reached the cap of {self._most_steps} steps")
        self._steps += 1
        return await self._purse.request(self._turn, size, send)

    async def call(self, tool: str, arguments: str) -> str:
        found = TOOLS.get(tool) if self.tools else None
        effects = bool(found and found.effects)
        if effects:
            await self._wait_for_silence()
        self._give_way()
        store = self._agent.store
        with store.write() as tx:
            turn = tx.turns.current(self._turn.id)
            if effects:
                tx.turns.change(turn.id, open_until=None)
            call = tx.calls.begin(turn.id, tool, arguments)
            passes = speaks_freely(tx, turn)
        scope = Scope(
            store=store,
            workspace=self._agent.workspace,
            settings=self._agent.settings,
            prober=self._agent.prober,
            redact=self._agent.secrets.redact,
            turn=turn,
            call=call,
            room=self._room,
            links=self._links,
            most_messages=self._most_messages,
            passes=passes,
        )
        result = await _use(found, scope, arguments) if found else Result("Error: no such tool")
        text = self._agent.secrets.redact(result.text)
        with store.write() as tx:
            if result.exposes:
                tx.turns.change(turn.id, exposed=True)
            tx.calls.complete(call, text)
        if result.original:
            self._links |= links_in(text)
        if result.finishes:
            self.finished, self.summary = True, text
        if effects:
            self._bell.ring()
        self._repeats[tool, arguments, text] += 1
        if self._repeats[tool, arguments, text] >= _MOST_REPEATS:
            raise _Circling(f"it made the same tool call {_MOST_REPEATS} times")
        return text or "Finished."

    def follow_ups(self) -> str:
        if self._turn.lane is not Lane.CONVERSATION:
            return ""
        with self._agent.store.write() as tx:
            turn = tx.turns.current(self._turn.id)
            events = situation.waiting_messages(tx).get(turn.conversation)
            # While a failed batch is being split, its parts stay apart.
            apart = any(e.part for e in [*(events or []), *tx.inbox.of_turn(turn.id, 1)])
            if not events or apart or tx.now < (turn.open_until or 0):
                return ""
            tx.inbox.take(turn.id, events)
            part = cause.messages(events, self._agent.settings.zone, self._room)
            if part.exposed:
                tx.turns.change(turn.id, exposed=True)
        self._links |= part.links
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
