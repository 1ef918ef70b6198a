"""Applies policy's decisions for one agent. It has no tick: a pass returns the next deadline.

A pass has three parts. It reads the files that it needs, then decides in one transaction, and
only after the commit starts or cancels tasks and writes files.
"""

import asyncio
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from wakeful.config.minds import FALLBACK
from wakeful.domain.causes import CAUSES, Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError, StoreLocked, Superseded
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Outcome, Turn
from wakeful.minds.loader import PricedMind
from wakeful.policy.admission import (
    Decision,
    Divert,
    Hold,
    NoTurn,
    Restart,
    Situation,
    Start,
    Yield,
    admit,
)
from wakeful.policy.retry import STORE_RETRY_SECONDS
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.registry import cause_of
from wakeful.runtime.controls import chat as chat_commands
from wakeful.runtime.delivery import escalation, held, incidents, notices, relays
from wakeful.runtime.permissions import grants
from wakeful.runtime.scheduler import Scheduler
from wakeful.runtime.state import learning, minds, sleep
from wakeful.runtime.state.situation import observe
from wakeful.runtime.turns.end import end_turn
from wakeful.runtime.turns.runner import TurnRunner
from wakeful.runtime.turns.running import RunningTurns
from wakeful.runtime.turns.slots import TurnSlots
from wakeful.runtime.turns.spending import OpenRequests, Spender
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)

_FAULT_RETRY_SECONDS = 60
# Other work gets this long between the pieces of clearing a large digest or judging a flood.
_BREATH_SECONDS = 0.02

# These take events and messages out of admission's way. What one changes, those before it must
# see, so the first that changes anything ends the pass, and another follows.
_BEFORE_ADMISSION = (incidents.sift, relays.relay, escalation.escalate, held.let_through)


@dataclass
class _Pass:
    """What one pass has come to."""

    again: bool = False
    """Whether it changed something that it had decided on, so that another must follow now."""
    deadlines: list[float | None] = field(default_factory=list)


class Engine:
    def __init__(
        self,
        agent: Agent,
        slots: TurnSlots,
        requests: OpenRequests,
        causes: Collection[Queue] | None = None,
    ) -> None:
        """Makes an engine.

        With `causes` it does only what is due now, with turns only for those.
        """
        self.scheduler = Scheduler(agent, once=causes is not None)
        self.turns = RunningTurns(agent, requests, slots.trial, once=causes is not None)
        self.failing = False
        self._agent = agent
        self._slots = slots
        self._requests = requests
        self._served = frozenset(CAUSES if causes is None else causes)
        self._minds: Mapping[str, PricedMind] = {}
        self.changes = agent.subscribe(Change.WORK | Change.TURNS)

    @property
    def busy(self) -> bool:
        return bool(self._work()) or self.scheduler.settling

    @property
    def wants_a_place(self) -> bool:
        """Says whether a turn waits for other agents' turns to end."""
        return self._slots.is_wanted_by(self._agent.name)

    def _work(self) -> list[asyncio.Future[Any]]:
        return [future for future in (*self.turns.work, *self.scheduler.work) if not future.done()]

    def use(self, minds: Mapping[str, PricedMind]) -> None:
        """Takes the minds for the turns to come, under the settings that the agent has now."""
        self._minds = minds
        self.scheduler.forget()
        self._agent.changes.fire()

    async def run(self) -> None:
        while True:
            await self._slots.turnstile.pass_through(self._agent.name)
            try:
                deadline, self.failing = await self._catch_up_patiently(), False
            except Superseded:
                return
            except Exception as error:
                # A fault in one agent's pass must not end the other agents.
                fault = not isinstance(error, StoreError)
                log.error("The work of %s waits: %s", self._agent.name, error, exc_info=fault)
                self.failing = True
                self.scheduler.forget()
                self._share_slots(self.turns.causes, ())
                await asyncio.sleep(_FAULT_RETRY_SECONDS if fault else STORE_RETRY_SECONDS)
            else:
                await self.changes.wait(deadline)

    async def _catch_up_patiently(self) -> float | None:
        while True:
            try:
                return self.catch_up()
            except StoreLocked as error:
                await self._agent.store.unlocked(*error.locks)

    def catch_up(self) -> float | None:
        """Makes passes until all that is due now is done, and returns the next deadline."""
        schedules = any(cause.traits.scheduled for cause in self._served)
        while True:
            self.scheduler.read_files(schedules=schedules)
            with self._agent.store.write() as tx:
                # The pass has seen every commit so far, its own too.
                tx.after_commit(self.changes.caught_up)
                outcome = self._decide(tx, schedules=schedules)
            if not outcome.again:
                return min(filter(None, outcome.deadlines), default=None)

    async def close(self, grace: float) -> None:
        """Gives running turns a moment to finish. The rest run again after the next start."""
        self._served = frozenset()
        if work := self._work():
            await asyncio.wait(work, timeout=grace)
        if work := self._work():
            for future in work:
                future.cancel()
            await asyncio.wait(work)
        self._share_slots((), ())
        with self._agent.store.write() as tx:
            self.turns.reconcile(tx)
            self.scheduler.keep_busy_lock(tx, ())
            tx.digest_items.end_cleared(None)
            while tx.inbox.end_more_taken():
                pass

    def _decide(self, tx: Tx, *, schedules: bool) -> _Pass:
        agent = self._agent
        self.scheduler.run_approved(tx)
        cut_off = self.turns.reconcile(tx)
        # The owner's commands come before any turn, and need no model.
        if Queue.COMMAND in tx.glance().waiting:
            command = chat_commands.next_to_obey(tx)
            if not chat_commands.is_slow(command):
                tx.after_commit(partial(chat_commands.obey, agent, command))
                return _Pass(again=True)
            work = partial(chat_commands.obey_slowly, agent, command)
            self.scheduler.workers.start_after(tx, f"Command {command.seq}", work)
        if cut_off:
            return _Pass(again=True)

        deadlines = [sleep.advance(tx), self.scheduler.advance(tx, schedules=schedules)]
        if any(stage(tx, agent.settings) for stage in _BEFORE_ADMISSION):
            return _Pass(again=True)
        if learning.judge_waiting(tx, agent.settings):
            deadlines.append(tx.now + _BREATH_SECONDS)
        if tx.digest_items.end_cleared() or tx.inbox.end_more_taken():
            deadlines.append(tx.now + _BREATH_SECONDS)
        deadlines += [relays.next_at(tx), tx.glance().escalate_at]

        outcome = _Pass(deadlines=deadlines)
        self._admit(tx, outcome)
        return outcome

    def _admit(self, tx: Tx, outcome: _Pass) -> None:
        settings = self._agent.settings
        attention = sleep.attention(tx, settings)
        outcome.deadlines.append(attention.quiet.end if attention.quiet else None)
        running = [turn.cause for turn in tx.turns.running().values()]
        crowded_out = []
        if running or attention.due or tx.glance().waiting:
            seen = self._observe(tx, running)
            for decision in admit(seen, settings.batching, tx.now):
                self._apply(tx, decision, seen, outcome)
                if isinstance(decision, Start):
                    running.append(decision.queue)
                elif isinstance(decision, Hold) and decision.reason is Reason.CROWDED:
                    crowded_out.append(decision.queue)
        outcome.deadlines.append(self.scheduler.keep_busy_lock(tx, running))
        tx.after_commit(partial(self._share_slots, running, self._served & {*crowded_out}))

    def _observe(self, tx: Tx, running: Collection[Queue]) -> Situation:
        """Returns the stored situation, with what only this process knows."""
        agent = self._agent
        seen = observe(tx, agent.settings)
        cap = agent.settings.total.running_turns
        return replace(
            seen,
            served=self._served,
            unready=self.scheduler.unready,
            crowded=self._slots.crowded(agent.name, running, seen.wanting, cap),
            displaced=self._slots.must_yield(agent.name),
        )

    def _apply(self, tx: Tx, decision: Decision, seen: Situation, outcome: _Pass) -> None:
        agent = self._agent
        match decision:
            case Start():
                self._start(tx, decision, seen)
                # A digest's start changes what the queues that waited for it may do.
                outcome.again |= seen.attention.due is not None
            case NoTurn(queue):
                cause_of(agent, queue).do_without_turn(tx, seen)
                outcome.again = True
            case Restart(turn):
                end_turn(tx, agent, turn.id, Outcome.RESTARTED, "the owner wrote more")
                outcome.again = True
            case Yield(turn, to) if not self.turns.under_way(tx, turn):
                end_turn(tx, agent, turn.id, Outcome.YIELDED, to.sentence)
                outcome.again = True
            case Divert(_, reason):
                outcome.again |= bool(tx.digest_items.divert(reason))
            case Hold(queue, reason):
                tx.holds.record(queue, reason, tx.inbox.last_arrival(queue))
                outcome.deadlines.append(decision.until)
                outcome.again |= notices.tell(tx, decision, seen, agent.settings)
                if decision.relays:
                    outcome.again |= bool(tx.alerts.give_up_urgent())

    def _start(self, tx: Tx, start: Start, seen: Situation) -> None:
        mind, cause = self._minds[start.mind], cause_of(self._agent, start.queue)
        mind = replace(mind, settings=minds.fitted(tx, mind.settings))
        turn = cause.begin(tx, start, seen, mind.settings)
        turn = grants.give(tx, self._agent, turn, cause.granted_by(tx, turn))
        if start.mind == FALLBACK:
            notices.tell_of_fallback(tx, seen, start.queue)
        tx.after_commit(partial(self._launch, turn, start.speak_at, mind))

    def _launch(self, turn: Turn, speak_at: float, mind: PricedMind) -> None:
        spender = Spender(self._agent, mind, self._requests)
        displaced = partial(self._slots.must_yield, self._agent.name)
        self.turns.launch(TurnRunner(self._agent, spender, turn, speak_at, displaced), mind.mind)

    def _share_slots(self, running: Collection[Queue], held: Collection[Queue]) -> None:
        agent = self._agent
        cap = agent.settings.total.running_turns
        self._slots.settle(agent.name, running, held, agent.changes, cap)
