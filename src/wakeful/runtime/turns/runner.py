"""Runs one turn: briefs the mind, round by round, and records how it ended."""

import asyncio
import logging

from wakeful.domain.errors import StoreError
from wakeful.domain.events import Queue
from wakeful.domain.text import links_in, span
from wakeful.domain.turns import ROUND, Briefing, Outcome, Share, Turn, share_of
from wakeful.minds.mind import Mind, MindError, OverLimit, Trouble
from wakeful.policy.retry import after_failure
from wakeful.runtime.agent import Agent
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.state import minds
from wakeful.runtime.turns import voice
from wakeful.runtime.turns.answer_only import AnswerOnlySession
from wakeful.runtime.turns.briefing_log import BriefingRecord
from wakeful.runtime.turns.end import MOST_FAILURES, end_turn
from wakeful.runtime.turns.session import Exposing, TurnSession, Yielding
from wakeful.runtime.turns.spending import Spender, SpendingRefused
from wakeful.store.turns import TurnOver
from wakeful.tools import allowance
from wakeful.tools.mcp import Servers

log = logging.getLogger(__name__)

_STORE_TROUBLE_SECONDS = 30


class TurnRunner:
    def __init__(
        self, agent: Agent, spender: Spender, changes: ChangeSignal, turn: Turn, speak_at: float
    ) -> None:
        self._agent = agent
        self._spender = spender
        self._turn = turn
        self._record = BriefingRecord(agent, turn.id)
        self.session = TurnSession(agent, spender, changes, turn, speak_at)

    async def run(self, mind: Mind) -> None:
        agent = self._agent
        servers = Servers(agent.settings.mcp, agent.secrets, agent.home.root)
        try:
            theirs = await servers.tools(agent.listings, agent.store.clock())
            self.session.catalogue |= {
                n: t for n, t in theirs.items() if n not in self.session.catalogue
            }
            await self._run(mind)
        except TurnOver:
            pass
        except StoreError as error:
            log.error("Turn %d was cut off: %s", self._turn.id, error)
            # The engine runs it again once this task has ended, and each run costs money.
            await asyncio.sleep(_STORE_TROUBLE_SECONDS)
        finally:
            self._record.flush()
            await servers.close()

    async def _run(self, mind: Mind) -> None:
        try:
            self._count_earlier_steps()
            waking = self._turn.cause is Queue.AUTONOMY
            talking, text = self._turn.cause is Queue.MESSAGE, ""
            if not talking or await voice.transcribe(self._agent, self._spender, self._turn):
                text = await (self._think_in_rounds(mind) if waking else self._think(mind))
            await self.session.wait_for_silence()
        except OverLimit as error:
            self._end(Outcome.STEP_CAP, str(error))
        except Yielding as error:
            self._end(Outcome.YIELDED, str(error))
        except SpendingRefused as error:
            self._end(Outcome.HELD, str(error))
        except MindError as error:
            self._end_in_trouble(error)
        except (TurnOver, StoreError):
            raise
        except Exception as error:
            log.exception("Turn %d failed", self._turn.id)
            self._end(Outcome.FAILED, f"internal error ({type(error).__name__}); see the log")
        else:
            await self._commit(self._agent.secrets.redact(text))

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
                    self.session.most_messages = min(limits.max_messages, this_round)
                    text = await self._think(mind)
                    if self.session.finished or number == limits.max_rounds:
                        break
                    self.session.most_steps = self.session.steps + limits.extra_steps
                    with self._agent.store.write() as tx:
                        tx.turns.current(turn.id)
                        call = tx.calls.begin(turn.id, ROUND, "")
                        tx.calls.complete(call, text)
        except TimeoutError:
            raise OverLimit(f"it reached its time limit of {span(limits.max_time)}") from None
        return text

    async def _think(self, mind: Mind) -> str:
        briefing = self.session.brief()
        self._record.note(briefing)
        try:
            return await mind.run(briefing, self.session)
        except Exposing:
            return await self._think(mind)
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
            await mind.run(
                bare, AnswerOnlySession(self._agent, self._spender, self._turn, self.session.tools)
            )
        except MindError as error:
            if error.trouble is Trouble.REJECTED:
                error.trouble = Trouble.NEEDS_OWNER
            raise

    async def _commit(self, text: str) -> None:
        """The answer is paid for, so it waits for the store rather than being asked for again."""
        links = sorted(links_in(text) & self.session.links)
        while True:
            try:
                with self._record.committing() as tx:
                    end_turn(tx, self._agent, self._turn.id, Outcome.DONE, text=text, links=links)
                return
            except StoreError as error:
                log.error("The outcome of turn %d waits: %s", self._turn.id, error)
                await asyncio.sleep(_STORE_TROUBLE_SECONDS)

    def _count_earlier_steps(self) -> None:
        if not self._turn.earlier:
            return
        with self._agent.store.read() as tx:
            earlier = filter(None, map(tx.turns.get, self._turn.earlier))
            counted = [turn.id for turn in earlier if turn.outcome is not Outcome.OUTAGE]
            self.session.steps = sum(tx.ledger.of_turn(turn).requests for turn in counted)

    def _end(self, outcome: Outcome, detail: str) -> None:
        with self._agent.store.write() as tx:
            end_turn(tx, self._agent, self._turn.id, outcome, detail)

    def _end_in_trouble(self, error: MindError) -> None:
        mind, detail = self._spender.mind, self._agent.secrets.redact(str(error))
        with self._agent.store.write() as tx:
            if error.trouble is Trouble.REJECTED:
                outcome = Outcome.FAILED
            elif error.trouble is Trouble.NO_TOOLS:
                outcome = Outcome.HELD
                minds.note_tools(tx, mind, has=False)
            else:
                outcome = Outcome.OUTAGE
                outage = after_failure(
                    minds.outage(tx, mind.label),
                    self._turn,
                    detail,
                    tx.now,
                    retry_after=error.retry_after,
                    needs_owner=error.trouble is Trouble.NEEDS_OWNER,
                    costly=error.costly,
                )
                minds.set_outage(tx, mind.label, outage)
            end_turn(tx, self._agent, self._turn.id, outcome, detail)
