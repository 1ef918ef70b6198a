"""Runs one turn: briefs the mind, round by round, and records how it ended."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from wakeful.domain.causes import Lane, Share
from wakeful.domain.errors import StoreError, StoreLocked, StoreUnreachable, Superseded
from wakeful.domain.links import outlines_in
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import links_in, span
from wakeful.domain.turns import ROUND, Outcome, Turn
from wakeful.minds.errors import in_words
from wakeful.minds.mind import (
    Mind,
    MindError,
    NoUsableAnswer,
    OverLimit,
    Session,
    SpendingRefused,
    Trouble,
)
from wakeful.policy.retry import after_failure
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.cause import Limits
from wakeful.runtime.causes.registry import cause_of
from wakeful.runtime.state import minds, situation
from wakeful.runtime.turns import answers, voice
from wakeful.runtime.turns.answer_only import AnswerOnlySession
from wakeful.runtime.turns.briefing_log import BriefingRecord
from wakeful.runtime.turns.end import end_turn
from wakeful.runtime.turns.inquiry import FOR_ITS_CONTENT, Finding, Inquiry, leave_history_out
from wakeful.runtime.turns.session import BriefAgain, TurnSession, Yielding
from wakeful.runtime.turns.spending import Spender
from wakeful.store.transaction import Tx
from wakeful.store.turns import TurnOver
from wakeful.tools import allowance

log = logging.getLogger(__name__)

_STORE_TROUBLE_SECONDS = 30
_UNREACHABLE_SECONDS = 2
_LAST_ANSWER = (
    "[Today's budget is nearly spent, so this is your last step, and you can call no tool. "
    "Tell the owner what you have found, and what is left undone.]"
)
_PAID_FOR = "; each try costs money, so they are spaced out, but /resume tries at once"
_AFRESH = (
    "Something in our earlier conversation makes every request fail ({error}), so I have started "
    "a new one. My files and notes stay."
)
_CUT_SHORT = (
    "Today's budget ran short during turn {turn}, so the model was told to finish with what it "
    "had. `wakeful budget 2` or /budget 2 adds $2 for today."
)


class TurnRunner:
    def __init__(
        self,
        agent: Agent,
        spender: Spender,
        turn: Turn,
        speak_at: float,
        displaced: Callable[[], bool],
    ) -> None:
        self._agent = agent
        self._spender = spender
        self.turn = turn
        self._record = BriefingRecord(agent, turn.id)
        self._outgrown = False
        """Whether its work has filled the context once already."""
        self._finding = Finding.UNTESTED
        self.session = TurnSession(agent, spender, turn, speak_at, displaced)

    async def run(self, mind: Mind) -> None:
        try:
            await cause_of(self._agent, self.turn.cause).take_the_rest(self.turn)
            await self.session.load_tools()
            await self._run(mind)
        except TurnOver:
            pass
        except StoreLocked as error:
            log.error("Turn %d was cut off: %s", self.turn.id, error)
        except StoreError as error:
            log.error("Turn %d was cut off: %s", self.turn.id, error)
            # The engine runs it again once this task has ended, and each run costs money.
            await asyncio.sleep(_wait_after(error))
        finally:
            self._record.flush()
            await self.session.close()

    async def _run(self, mind: Mind) -> None:
        try:
            self._count_earlier_steps()
            text = ""
            talking = self.turn.lane is Lane.CONVERSATION
            if not talking or await voice.transcribe(self._agent, self._spender, self.turn):
                text = await self._think_within(cause_of(self._agent, self.turn.cause).limits, mind)
            await self.session.wait_for_silence()
            await self._commit(self._agent.secrets.redact(text))
        except NoUsableAnswer as error:
            outcome = Outcome.REFUSED if error.refused else Outcome.NO_ANSWER
            self._end(outcome, str(error), self._agent.secrets.redact(error.said))
        except OverLimit as error:
            self._end(Outcome.STEP_CAP, str(error))
        except Yielding as error:
            self._end(Outcome.YIELDED, str(error))
        except SpendingRefused as error:
            self._hold(error)
        except MindError as error:
            self._end_in_trouble(error)
        except (TurnOver, StoreError):
            raise
        except Exception as error:
            log.exception("Turn %d failed", self.turn.id)
            self._end(Outcome.FAILED, f"internal error ({type(error).__name__}); see the log")

    async def _think_within(self, limits: Limits, mind: Mind) -> str:
        rounds_used, seconds_used = self._used_by_earlier_attempts()
        seconds = None if limits.seconds is None else limits.seconds - seconds_used
        try:
            async with asyncio.timeout(seconds) as timer:
                for number in range(min(limits.rounds, rounds_used + 1), limits.rounds + 1):
                    self._allow_messages(limits)
                    text = await self._think(mind)
                    if self.session.finished or number == limits.rounds:
                        break
                    self._begin_round(limits, text)
        except TimeoutError:
            if limits.seconds is None or not timer.expired():
                raise
            raise OverLimit(f"it reached its time limit of {span(limits.seconds)}") from None
        return text

    def _used_by_earlier_attempts(self) -> tuple[int, float]:
        """Returns the rounds that they finished, and their time until their last calls."""
        if not self.turn.earlier:
            return 0, 0
        with self._agent.store.read() as tx:
            calls = tx.calls.of_turns(self.turn.earlier)
            last_call_at = {call.turn: call.at for call in calls}
            attempts = filter(None, map(tx.turns.get, last_call_at))
            seconds = sum(last_call_at[turn.id] - turn.started_at for turn in attempts)
        return sum(call.tool == ROUND for call in calls), seconds

    def _allow_messages(self, limits: Limits) -> None:
        if limits.messages is None:
            return
        self.session.most_messages = limits.messages
        if limits.messages_a_round is not None:
            with self._agent.store.read() as tx:
                this_round = allowance.used(tx, self.turn) + limits.messages_a_round
            self.session.most_messages = min(limits.messages, this_round)

    def _begin_round(self, limits: Limits, last_text: str) -> None:
        self.session.most_steps = self.session.steps + limits.steps_a_round
        with self._agent.store.write() as tx:
            tx.turns.current(self.turn.id)
            tx.calls.complete(tx.calls.begin(self.turn.id, ROUND, ""), last_text)

    async def _think(self, mind: Mind) -> str:
        briefing = self.session.brief()
        self._record.note(briefing)
        session: Session = self.session
        if not self.turn.cause.traits.has_tools:
            most = cause_of(self._agent, self.turn.cause).limits.requests
            session = AnswerOnlySession(self._agent, self._spender, self.turn, most_steps=most)
        context, steps = self.session.context_tokens, self.session.steps
        try:
            return await answers.run(
                mind, self._spender.mind, briefing, session, self.session.brief
            )
        except BriefAgain:
            return await self._think(mind)
        except SpendingRefused as refusal:
            begun = refusal.reason is Reason.BUDGET_SPENT and self.session.steps > steps
            if begun and (text := await self._ask_for_a_last_answer(mind)):
                return text
            raise
        except MindError as error:
            if error.trouble is Trouble.TOO_LARGE and self._may_brief_anew(error, context, steps):
                await self.session.load_tools()
                return await self._think(mind)
            tools = self.session.tools
            inquiry = Inquiry(self._agent, self._spender, self.turn, mind, briefing, tools)
            self._finding = await inquiry.into(error)
            if self._finding is Finding.FILE:
                self._finding = Finding.UNTESTED
                return await self._think(mind)
            raise

    async def _ask_for_a_last_answer(self, mind: Mind) -> str:
        """Has the mind sum up its calls from a new briefing, if its messages cost too much."""
        with self._agent.store.read() as tx:
            calls = tx.calls.of_turns([self.turn.id])
        if self.turn.lane is not Lane.CONVERSATION or not calls:
            return ""
        briefing = self.session.brief()
        briefing = replace(briefing, prompt=f"{briefing.prompt}\n\n{_LAST_ANSWER}")
        self._record.note(briefing)
        session = AnswerOnlySession(self._agent, self._spender, self.turn)
        with suppress(MindError, OverLimit):
            text = await answers.run(mind, self._spender.mind, briefing, session, lambda: briefing)
            # Words beside a tool call are no answer.
            return "" if session.finished else text
        return ""

    def _may_brief_anew(self, error: MindError, context: int | None, steps: int) -> bool:
        """Says whether a smaller briefing can help after an overflow. It shows the calls so far.

        `context` and `steps` are the session's from before the mind ran.
        """
        if self.session.steps == steps:
            return self.session.context_tokens != context
        if self._outgrown:
            detail = self._agent.secrets.redact(str(error))
            log.warning("Turn %d outgrew the context again: %s", self.turn.id, detail)
            raise OverLimit("its work does not fit in the model's context")
        self._outgrown = True
        return True

    async def _commit(self, text: str) -> None:
        """Ends the turn with its answer. That is paid for, so it waits out a store that is down."""
        links = sorted(links_in(text) & self.session.links.known)
        while True:
            try:
                with self._record.committing() as tx:
                    if outlines_in(text):
                        self.session.links.note_written(tx, tx.turns.current(self.turn.id), text)
                    self._tell_if_cut_short(tx)
                    end_turn(tx, self._agent, self.turn.id, Outcome.DONE, text=text, links=links)
                return
            except StoreLocked as error:
                await self._agent.store.unlocked(*error.locks)
            except Superseded:
                return
            except StoreError as error:
                log.error("The outcome of turn %d waits: %s", self.turn.id, error)
                await asyncio.sleep(_wait_after(error))

    def _tell_if_cut_short(self, tx: Tx) -> None:
        turn = self.turn
        # Idle work is expected to use up its share.
        if self._spender.refused_with and turn.cause.share is not Share.IDLE:
            text = _CUT_SHORT.format(turn=turn.id)
            tx.outbox.add(
                Draft(kind=Kind.NOTICE, text=text, conversation=turn.conversation, turn=turn.id)
            )

    def _count_earlier_steps(self) -> None:
        if not self.turn.earlier:
            return
        with self._agent.store.read() as tx:
            earlier = filter(None, map(tx.turns.get, self.turn.earlier))
            counted = [turn.id for turn in earlier if turn.outcome is not Outcome.OUTAGE]
            self.session.steps = sum(tx.ledger.of_turn(turn).requests for turn in counted)

    def _end(self, outcome: Outcome, detail: str, said: str = "") -> None:
        with self._agent.store.write() as tx:
            if outlines_in(said):
                self.session.links.note_written(tx, tx.turns.current(self.turn.id), said)
            end_turn(tx, self._agent, self.turn.id, outcome, detail, text=said)

    def _hold(self, refusal: SpendingRefused) -> None:
        """Ends a turn that may not spend. Without new money, another would only pay again."""
        with self._agent.store.write() as tx:
            if refusal.reason is Reason.BUDGET_SPENT and (money := self._spender.refused_with):
                minds.note_short(tx, self._spender.mind, money, self.turn.cause.share)
            end_turn(tx, self._agent, self.turn.id, Outcome.HELD, str(refusal))

    def _end_in_trouble(self, error: MindError) -> None:
        mind = self._spender.mind
        detail = self._agent.secrets.redact(in_words(error, mind))
        with self._agent.store.write() as tx:
            if error.context_tokens and error.trouble is not Trouble.REJECTED:
                # Even the smallest size did not help, so it is not worth keeping to.
                minds.note_context(tx, mind, None)
            if self._finding is Finding.HISTORY:
                self._start_afresh(tx, detail)
            elif error.trouble in FOR_ITS_CONTENT:
                end_turn(tx, self._agent, self.turn.id, Outcome.FAILED, detail)
            elif error.trouble is Trouble.NO_TOOLS:
                minds.note_tools(tx, mind, has=False)
                end_turn(tx, self._agent, self.turn.id, Outcome.HELD, detail)
            elif self._finding is Finding.EVENT:
                detail = f"it fails every time while other requests pass ({detail})"
                end_turn(tx, self._agent, self.turn.id, Outcome.FAILED, detail, hopeless=True)
            elif self._finding is Finding.SUSPECT:
                self._suspect_events(tx, detail)
            else:
                self._end_in_outage(tx, error, detail)

    def _start_afresh(self, tx: Tx, detail: str) -> None:
        turn = self.turn
        leave_history_out(tx, self._agent, turn)
        tx.failing.blame(turn.id, failures=0)
        minds.note_working(tx, turn)
        end_turn(tx, self._agent, turn.id, Outcome.OUTAGE, detail)
        text = _AFRESH.format(error=detail)
        tx.outbox.add(
            Draft(kind=Kind.NOTICE, text=text, conversation=turn.conversation, outside=True)
        )

    def _suspect_events(self, tx: Tx, detail: str) -> None:
        """Has the events tried again at once, in two halves if there are several."""
        turn = self.turn
        failures = 1
        if len(tx.inbox.of_turn(turn.id, 2)) == 1 and not minds.is_failing(tx, turn):
            failures += tx.failing.worst(turn.id)[0]
        minds.note_working(tx, turn)
        # Before the end, at which a later event with the same key can take their place.
        tx.failing.blame(turn.id, failures=failures)
        tx.failing.split(turn.id, 2)
        end_turn(tx, self._agent, turn.id, Outcome.OUTAGE, detail)

    def _end_in_outage(self, tx: Tx, error: MindError, detail: str) -> None:
        turn = self.turn
        if usd := tx.ledger.of_turn(turn.id).usd:
            detail = detail.rstrip(".") + _PAID_FOR
        outage = after_failure(
            minds.outage(tx, turn.model),
            turn,
            detail,
            tx.now,
            retry_after=error.retry_after,
            needs_owner=error.trouble is Trouble.NEEDS_OWNER,
            costly=error.costly,
            usd=usd,
            money=situation.money(tx, self._agent.settings),
            tested=self._finding is Finding.PROVIDER,
        )
        minds.set_outage(tx, turn.model, outage)
        if self._finding is Finding.PROVIDER:
            tx.failing.blame(turn.id, failures=0)
        end_turn(tx, self._agent, turn.id, Outcome.OUTAGE, detail)


def _wait_after(error: StoreError) -> float:
    """A database that restarts is back in seconds, and until then nothing can be reserved."""
    return _UNREACHABLE_SECONDS if isinstance(error, StoreUnreachable) else _STORE_TROUBLE_SECONDS
