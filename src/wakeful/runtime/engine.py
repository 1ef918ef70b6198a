"""Applies policy's decisions for one agent. It has no tick: a step returns the next deadline."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from wakeful.config.minds import FALLBACK, MindSettings
from wakeful.domain.errors import StoreError
from wakeful.domain.events import Queue
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Outcome, Turn, lane_of
from wakeful.minds.loader import PricedMind
from wakeful.minds.mind import Mind
from wakeful.policy.admission import Digest, Divert, Hold, Restart, Situation, Start, Yield, admit
from wakeful.policy.retry import STORE_RETRY_SECONDS
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import chat as chat_commands
from wakeful.runtime.delivery import digests, escalation, incidents, notices
from wakeful.runtime.permissions import grants
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.scheduler import Scheduler
from wakeful.runtime.state import sleep
from wakeful.runtime.state.situation import CROWDED, DISPLACED, observe, waiting_messages
from wakeful.runtime.turns import digest
from wakeful.runtime.turns.end import end_turn
from wakeful.runtime.turns.runner import TurnRunner
from wakeful.runtime.turns.session import TurnSession
from wakeful.runtime.turns.slots import TurnSlots
from wakeful.runtime.turns.spending import Spender
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)

_FAULT_RETRY_SECONDS = 60
_BREATH_SECONDS = 0.02


class Engine:
    def __init__(
        self,
        agent: Agent,
        changes: ChangeSignal,
        slots: TurnSlots,
        causes: Collection[Queue] | None = None,
    ) -> None:
        """With `causes` it does only what is due now, with turns only for those."""
        self._agent = agent
        self._changes = changes
        self._causes = tuple(Queue) if causes is None else causes
        self.scheduler = Scheduler(agent, changes, once=causes is not None)
        self.failing = False
        self._slots = slots
        self._minds: dict[str, tuple[Mind, Spender]] = {}
        self._sessions: dict[int, TurnSession] = {}
        self._ending: set[asyncio.Task[None]] = set()
        """Those of turns that are over, whose programs may still be stopping."""
        self._tasks: dict[int, tuple[asyncio.Task[None], Queue]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._work()) or self.scheduler.settling

    def answering(self) -> Turn | None:
        """The conversation's running turn."""
        turns = (session.turn for session in self._sessions.values())
        return next((turn for turn in turns if turn and turn.cause is Queue.MESSAGE), None)

    def use(self, minds: Mapping[str, PricedMind]) -> None:
        """For the turns to come, under the settings that the agent has now."""
        self._minds = {
            name: (mind.mind, Spender(self._agent, mind, self._changes, self._slots))
            for name, mind in minds.items()
        }
        self.scheduler.forget()
        self._changes.fire()

    async def run(self) -> None:
        while True:
            try:
                deadline, self.failing = self.step(), False
            except Exception as error:
                # A fault in one agent's step must not end the other agents.
                fault = not isinstance(error, StoreError)
                log.error("The work of %s waits: %s", self._agent.name, error, exc_info=fault)
                self.failing = True
                self.scheduler.forget()
                self._settle([cause for task, cause in self._tasks.values() if not task.done()], ())
                await asyncio.sleep(_FAULT_RETRY_SECONDS if fault else STORE_RETRY_SECONDS)
            else:
                await self._changes.subscribe()(deadline)

    def step(self) -> float | None:
        """Does all that is due now."""
        while True:
            with self._agent.store.write() as tx:
                orders = tx.inbox.waiting(Queue.COMMAND, 1)
                self.scheduler.run_approved(tx)
                changed = self._reconcile(tx) or bool(orders)
                started: list[tuple[Turn, Start]] = []
                if not changed:
                    changed, started, deadline = self._decide(tx)
            # The owner's commands come before any turn, and need no model.
            for event in orders:
                chat_commands.obey(self._agent, event)
            for turn, start in started:
                self._launch(turn, start)
            if changed or started or tx.outbox.added:
                self._changes.fire()
            if not changed:
                return deadline

    async def close(self, grace: float) -> None:
        """Gives running turns a moment to finish. The rest run again after the next start."""
        self._causes = ()
        if work := self._work():
            await asyncio.wait(work, timeout=grace)
        if work := self._work():
            for future in work:
                future.cancel()
            await asyncio.wait(work)
        self._settle((), ())
        with self._agent.store.write() as tx:
            self._reconcile(tx)
            self.scheduler.mark_busy(tx)
            tx.digest_items.end_cleared(None)

    def _work(self) -> list[asyncio.Future[Any]]:
        work: list[asyncio.Future[Any]] = [task for task, _ in self._tasks.values()]
        work += [*self._slots.flights_of(self._agent.name), *self.scheduler.work, *self._ending]
        return [future for future in work if not future.done()]

    def _reconcile(self, tx: Tx) -> bool:
        """The store says which turns run. After a crash, `stop` or a follow-up the tasks differ."""
        running = {turn.id for turn in tx.turns.running().values()}
        for turn_id, (task, _) in list(self._tasks.items()):
            if task.done() or turn_id not in running:
                del self._tasks[turn_id]
                self._sessions.pop(turn_id, None)
                task.cancel()
                self._ending.add(task)
                task.add_done_callback(self._ending.discard)
                turn = tx.turns.get(turn_id)
                for flight, its_turn in self._slots.flights_of(self._agent.name).items():
                    # Its reservation stands.
                    if its_turn == turn_id and turn and turn.outcome is Outcome.STOPPED:
                        flight.cancel()
        orphans = running - self._tasks.keys()
        for turn_id in orphans:
            end_turn(tx, self._agent, turn_id, Outcome.INTERRUPTED)
        return bool(orphans)

    def _decide(self, tx: Tx) -> tuple[bool, list[tuple[Turn, Start]], float | None]:
        settings = self._agent.settings
        sleep_at = sleep.advance(tx)
        scheduler = [self.scheduler.mark_busy(tx)]
        scheduler += [self.scheduler.advance(tx)] if Queue.JOB in self._causes else []
        sifted = incidents.sift(tx)
        relayed, relay_at = notices.relay(tx)
        # Each of these changes what the next, and admission, would see.
        if sifted or relayed or escalation.escalate(tx, settings):
            return True, [], None
        situation = observe(tx, settings)
        if sleep.admit_messages(tx, situation.attention):
            return True, [], None
        quiet = situation.attention.quiet
        deadlines = [
            sleep_at,
            relay_at,
            tx.alerts.next_escalation(),
            quiet and quiet.end,
            *scheduler,
        ]
        deadlines += [tx.now + _BREATH_SECONDS] if tx.digest_items.end_cleared() else []
        changed, started, until = self._admit(tx, situation)
        deadlines += [*until, self.scheduler.mark_busy(tx) if started else None]
        return changed, started, min(filter(None, deadlines), default=None)

    def _admit(
        self, tx: Tx, situation: Situation
    ) -> tuple[bool, list[tuple[Turn, Start]], list[float | None]]:
        settings, name = self._agent.settings, self._agent.name
        running = [turn.cause for turn in situation.running.values()]
        waiting = [*situation.waiting, *[Queue.MESSAGE] * bool(situation.messages), Queue.DIGEST]
        crowded = self._slots.crowded(name, running, waiting, settings.total.running_turns)
        # In the store, where a turn looks for it at its step boundary.
        tx.state.set(DISPLACED, (displaced := self._slots.must_yield(name)) or None)
        shared = replace(situation, crowded=crowded, displaced=displaced)
        decisions = admit(shared, settings.batching, tx.now)
        changed, started, deadlines = False, [], []
        for decision in decisions:
            match decision:
                case Start(Queue.PLAN) if not self.scheduler.plan_ready:
                    pass
                case Start() if decision.queue in self._causes:
                    mind = self._minds[decision.mind][1].mind
                    started.append((begin_turn(tx, self._agent, decision, mind), decision))
                    if decision.mind == FALLBACK:
                        notices.tell_of_fallback(tx, situation, decision.queue)
                case Restart(turn):
                    end_turn(tx, self._agent, turn.id, Outcome.RESTARTED, "the owner wrote more")
                    changed = True
                case Yield(turn, to) if not self._under_way(tx, turn):
                    end_turn(tx, self._agent, turn.id, Outcome.YIELDED, to.sentence)
                    changed = True
                case Divert(reason):
                    changed |= bool(tx.digest_items.divert(reason))
                case Digest():
                    started += self._digest(tx, decision)
                    changed = True
                case Hold():
                    changed |= self._hold(tx, decision, situation)
                    deadlines.append(decision.until)
        holds = (one for one in decisions if isinstance(one, Hold) and one.queue in self._causes)
        held = {hold.queue for hold in holds if hold.reason is Reason.CROWDED}
        tx.state.set(CROWDED, sorted(set(map(lane_of, held))) or None)
        self._settle([*running, *(turn.cause for turn, _ in started)], held)
        return changed, started, deadlines

    def _under_way(self, tx: Tx, turn: Turn) -> bool:
        return turn.id in self._sessions and self._sessions[turn.id].under_way(tx)

    def _settle(self, running: Collection[Queue], held: Collection[Queue]) -> None:
        cap = self._agent.settings.total.running_turns
        self._slots.settle(self._agent.name, running, held, self._changes, cap)

    def _digest(self, tx: Tx, digest: Digest) -> list[tuple[Turn, Start]]:
        digests.begin(tx, digest.occasion)
        if digest.with_model and Queue.DIGEST in self._causes:
            start = Start(Queue.DIGEST, Reason.DIGEST_DUE, mind=digest.mind)
            return [(tx.turns.start(start, self._minds[digest.mind][1].mind.label, []), start)]
        digests.finish(tx, self._agent)
        return []

    def _hold(self, tx: Tx, hold: Hold, situation: Situation) -> bool:
        tx.holds.record(hold.queue, hold.reason, tx.inbox.last_arrival(hold.queue))
        told = notices.tell(tx, hold, situation, self._agent.settings)
        return bool(hold.relays and tx.alerts.give_up_urgent()) or told

    def _launch(self, turn: Turn, start: Start) -> None:
        mind, spender = self._minds[start.mind]
        if turn.cause is Queue.DIGEST:
            work = digest.run(self._agent, spender, mind, turn)
        else:
            runner = TurnRunner(self._agent, spender, self._changes, turn, start.speak_at)
            work, self._sessions[turn.id] = runner.run(mind), runner.session
        self._tasks[turn.id] = (task := asyncio.create_task(work), turn.cause)
        task.add_done_callback(self._changes.fire)


def begin_turn(tx: Tx, agent: Agent, start: Start, mind: MindSettings) -> Turn:
    """Records a turn and gives it its events. A poke also takes the normal ones that wait."""
    messages, queues, part = [], [], None
    if start.queue is Queue.MESSAGE:
        messages = waiting_messages(tx)[start.conversation]
    else:
        queues = [
            start.queue,
            *(
                [Queue.NORMAL]
                if start.queue is Queue.POKE and not mind.refuses_outside_text
                else []
            ),
        ]
        part = head.part if (head := tx.inbox.head(start.queue)) else None
    tried = {event.turn for event in messages if event.turn}
    tried = tried.union(*(tx.inbox.turns_tried(queue, part) for queue in queues))
    attempts = {attempt for turn in map(tx.turns.get, tried) if turn for attempt in turn.attempts}
    earlier = {call.turn for call in tx.calls.of_turns(attempts)}
    turn = tx.turns.start(start, mind.label, earlier)
    tx.inbox.take(turn.id, messages)
    for queue in queues:
        tx.inbox.take_queue(turn.id, queue, part)
    grants.give(tx, agent.settings, turn)
    return tx.turns.current(turn.id)
