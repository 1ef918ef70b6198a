"""Finds out whether a turn has failed for what it held, or because its provider is failing.

An error does not tell: a request can get status 500, or no answer at all, for its content. So test
requests go to the same mind, with the turn's instructions and tools but none of its events. Some
leave out the standing files too, since one of those can be at fault.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum, auto

from wakeful.domain.causes import Lane, Share
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.turns import Briefing, Outcome, ToolSpec, Turn
from wakeful.minds.errors import could_be_for_content
from wakeful.minds.mind import Mind, MindError, NoUsableAnswer, OverLimit, SpendingRefused, Trouble
from wakeful.policy import retry
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.registry import cause_of
from wakeful.runtime.state import minds, situation
from wakeful.runtime.turns.answer_only import AnswerOnlySession
from wakeful.runtime.turns.spending import Spender
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace import refused
from wakeful.workspace.audience import Audience
from wakeful.workspace.briefing import sections

FOR_ITS_CONTENT = (Trouble.REJECTED, Trouble.TOO_LARGE)
_ONE_STEP = "This is a test of the connection. Answer OK."
_TWO_STEPS = "This is a test of the connection. Call any one tool, and then answer OK."
_LEFT_OUT = (
    "Something in {name} makes every request fail ({error}), so I work without it for now. "
    "I try it again when it changes, after a day, or after /resume."
)
# A provider that fails now and then can pass one test by chance.
_MORE_TESTS = 2
# Whether each test shows the file that is suspected. A provider that fails now and then, or every
# other time, will hardly fail just those.
_WITH_THE_FILE = (True, False, False, True, False, False, True, False)


class Finding(Enum):
    UNTESTED = auto()
    PROVIDER = auto()
    """A test has failed too."""
    SUSPECT = auto()
    """A test has passed. That also happens when an outage has just ended."""
    EVENT = auto()
    """The turn's one event fails every time."""
    HISTORY = auto()
    """Requests fail whenever they show the earlier conversation."""
    FILE = auto()
    """Requests failed whenever they showed one standing file, which briefings now leave out."""


class _TwoSteps(AnswerOnlySession):
    """Answers the first step's calls, since a provider can pass first steps and fail the next."""

    async def call(self, tool: str, arguments: str) -> str:
        self.finished = self._steps > 1
        return "OK"


class Inquiry:
    """Looks into the failure of one turn."""

    def __init__(
        self,
        agent: Agent,
        spender: Spender,
        turn: Turn,
        mind: Mind,
        briefing: Briefing,
        tools: Sequence[ToolSpec],
    ) -> None:
        self._agent = agent
        self._spender = spender
        self._turn = turn
        self._mind = mind
        self._briefing = briefing
        self._tools = tools
        self._two_steps = False

    async def into(self, error: MindError) -> Finding:
        """Raises the error of a test, if a provider that rejected the turn fails that too."""
        if error.trouble in FOR_ITS_CONTENT:
            return await self._into_rejection()
        # A digest goes out without its turn, and so gets no other.
        tried_again = Outcome.OUTAGE not in cause_of(self._agent, self._turn.cause).final_outcomes
        if tried_again and could_be_for_content(error):
            return await self._into_outage(error)
        return Finding.UNTESTED

    async def _into_rejection(self) -> Finding:
        with self._agent.store.read() as tx:
            events = tx.inbox.of_turn(self._turn.id, 2)
        last = len(events) == 1 and events[0].failures + 1 >= retry.MOST_FAILURES
        # Idle work backs off after its first failure.
        if not last and self._turn.cause.share is not Share.IDLE:
            return Finding.UNTESTED
        try:
            return await self._event_or_history()
        except MindError as error:
            if await self._leave_out_a_file(error):
                return Finding.FILE
            if error.trouble is Trouble.TOO_LARGE:
                advice = "even an empty request is too large, so raise that limit or change model"
                error.args = (f"{error}; {advice}",)
            if error.trouble in FOR_ITS_CONTENT:
                error.trouble = Trouble.NEEDS_OWNER
            raise

    async def _into_outage(self, error: MindError) -> Finding:
        with self._agent.store.read() as tx:
            failed = self._failed_try(tx, error)
        if not retry.is_worth_a_test(failed, tx.now):
            return Finding.UNTESTED
        self._two_steps = failed.had_calls
        await asyncio.sleep(retry.stated_wait(error.retry_after))
        answers = failed.failures > 0
        try:
            if not answers:
                # The test without files comes first, so that a real outage costs only one.
                await self._test(system=sections(self._briefing.system)[0])
                answers = True
            await self._test()
            if not retry.is_last_try(failed):
                return Finding.SUSPECT
            for _ in range(_MORE_TESTS):
                await self._test()
            return await self._event_or_history()
        except MindError as failure:
            if answers and await self._leave_out_a_file(failure):
                return Finding.FILE
            return Finding.PROVIDER
        except OverLimit:
            return Finding.PROVIDER
        except SpendingRefused:
            return Finding.UNTESTED

    def _failed_try(self, tx: Tx, error: MindError) -> retry.FailedTry:
        turn = self._turn
        calls = tx.calls.of_turns([turn.id])
        return retry.FailedTry(
            outage=retry.standing(minds.outage(tx, turn.model), turn.lane, tx.now),
            failures=tx.failing.worst(turn.id)[0],
            alone=len(tx.inbox.of_turn(turn.id, 2)) == 1,
            written_at=max((event.at for event in tx.inbox.messages_of(turn)), default=0),
            had_calls=bool(calls),
            got_further=retry.got_further(calls, tx.calls.of_turns(turn.earlier)),
            seconds=tx.now - turn.started_at,
            usd=tx.ledger.of_turn(turn.id).usd,
            budget=situation.money(tx, self._agent.settings).limit,
            retry_after=error.retry_after,
        )

    async def _event_or_history(self) -> Finding:
        if not self._can_leave_history_out():
            await self._test()
            return Finding.EVENT
        try:
            await self._test(history=True)
        except MindError as error:
            if not could_be_for_content(error):
                raise
            await self._test()
            return Finding.HISTORY
        return Finding.EVENT

    def _can_leave_history_out(self) -> bool:
        if not self._spender.mind.small:
            return bool(self._briefing.history)
        # A small model's history also has examples and notes, which a new conversation keeps.
        with self._agent.store.read() as tx:
            fresh = tx.state.get(_last_new(tx, self._agent, self._turn))
            events = tx.inbox.of_turn(self._turn.id, 1)
        return bool(self._briefing.history) and all(fresh.at < event.at for event in events)

    async def _leave_out_a_file(self, error: MindError) -> bool:
        """Finds a standing file that has failed a test, leaves it out, and tells the owner."""
        # Any file can be what makes a request too large, and none of them is at fault.
        if error.trouble is Trouble.TOO_LARGE or not could_be_for_content(error):
            return False
        try:
            name = await self._failing_file()
        except (MindError, OverLimit, SpendingRefused):
            return False
        agent = self._agent
        async with agent.store.write() as tx:
            if not name or refused.is_left_out(tx, agent.workspace, name):
                return False
            if refused.leave_out(tx, agent.workspace, name):
                text = _LEFT_OUT.format(name=name, error=agent.secrets.redact(str(error)))
                where = self._turn.conversation
                tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=where, outside=True))
        return True

    async def _failing_file(self) -> str | None:
        rules, files = sections(self._briefing.system)

        async def fails_with(names: Sequence[str]) -> bool:
            try:
                await self._test(system="\n\n".join([rules, *(files[name] for name in names)]))
            except MindError as error:
                if not could_be_for_content(error):
                    raise
                return True
            return False

        if not (suspects := list(files)) or await fails_with([]):
            return None
        while half := suspects[: len(suspects) // 2]:
            suspects = half if await fails_with(half) else suspects[len(half) :]
        for shown in _WITH_THE_FILE:
            if await fails_with(suspects if shown else []) != shown:
                return None
        return suspects[0]

    async def _test(self, *, history: bool = False, system: str | None = None) -> None:
        """Sends a test request, and raises its error if it fails."""
        prompt, kind = _ONE_STEP, AnswerOnlySession
        if self._two_steps:
            prompt, kind = _TWO_STEPS, _TwoSteps
        briefing = Briefing(
            system or self._briefing.system, (), prompt, lifetimes=self._briefing.lifetimes
        )
        if history:
            briefing = replace(briefing, history=self._briefing.history)
        # Any response will do.
        with suppress(NoUsableAnswer):
            await self._mind.run(
                briefing, kind(self._agent, self._spender, self._turn, self._tools)
            )


def _last_new(tx: Tx, agent: Agent, turn: Turn) -> keys.Key[keys.Fresh]:
    return keys.NEW_CONVERSATION.of(Audience(tx, agent.settings, turn.conversation).conversation())


def leave_history_out(tx: Tx, agent: Agent, turn: Turn) -> None:
    """Starts a new conversation, as `/new` does. It begins with the turn's own message."""
    talking = turn.lane is Lane.CONVERSATION
    [event] = tx.inbox.of_turn(turn.id, 1) if talking else tx.inbox.page(1)
    tx.state.set(_last_new(tx, agent, turn), keys.Fresh(event.seq, tx.now))
