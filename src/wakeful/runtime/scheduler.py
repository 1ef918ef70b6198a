"""What the engine does without a model: checks, jobs, the plan, drives, the busy lock."""

import asyncio
import logging
from functools import partial

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.routines import RoutineKind
from wakeful.domain.turns import Lane, Share, share_of
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import execute
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.process.workers import Workers
from wakeful.runtime.state import situation
from wakeful.runtime.work import autonomy, checklist, checks, jobs, routines
from wakeful.runtime.work.plan.planner import Planner
from wakeful.store.transaction import Tx
from wakeful.workspace.busy import RENEW, BusyLock
from wakeful.workspace.places import BUSY, CHECKLIST
from wakeful.workspace.plan.outline import Plan
from wakeful.workspace.watched import Watched

log = logging.getLogger(__name__)

# The owner's request goes out before the plan is scanned.
_OWNER_FIRST = 0.1
# Nothing rings when a lock's holder dies.
_BUSY_POLL = 5


class Scheduler:
    def __init__(self, agent: Agent, changes: ChangeSignal, *, once: bool) -> None:
        """With `once` no check or job runs twice, or a quick succession of them would never end."""
        self._agent = agent
        self._once = once
        self._fired: set[str] = set()
        self._workers = Workers(changes)
        self._lock = BusyLock(agent.workspace, agent.home.root)
        self._marker = Watched(agent.workspace.root, [BUSY])
        self.settling = False
        self.forget()

    def forget(self) -> None:
        """For new settings, and after a failed transaction, whose notes of the files are lost."""
        self._synced = False
        self._planner = Planner(self._agent, self._workers)
        self._checklist = Watched(self._agent.workspace.root, [CHECKLIST])

    @property
    def work(self) -> list[asyncio.Task[None]]:
        return list(self._workers.tasks.values())

    @property
    def plan(self) -> Plan:
        """As it was last read."""
        return self._planner.plan

    @property
    def plan_ready(self) -> bool:
        return self._planner.ready and not self.settling

    def files_moved(self) -> bool:
        return any(one.moved() for one in (self._planner.files, self._checklist, self._marker))

    def advance(self, tx: Tx) -> float | None:
        """Returns when there is more to do."""
        if not self._synced:
            routines.sync(tx, self._agent, self._agent.plan_files.read(tx.now))
            self._synced = True
        owner_first = (tx.state.get(situation.OWNER_AT) or 0) + _OWNER_FIRST
        plan_at = owner_first if 0 < owner_first - tx.now <= 2 * _OWNER_FIRST else None
        plan_at = plan_at or self._planner.files.settles_at(tx.now)
        checklist_at = self._checklist.settles_at(tx.now)
        deadlines = [plan_at, checklist_at, None if plan_at else self._planner.advance(tx)]
        if not checklist_at and self._checklist.unread:
            self._checklist.unread = not checklist.follow(tx, self._agent)
        # A file that the planner has just written is read again once it has settled.
        deadlines.append(plan_at := plan_at or self._planner.files.settles_at(tx.now))
        self.settling = bool(plan_at or checklist_at)
        return min(
            filter(None, [*deadlines, self._fire(tx), autonomy.advance(tx, self._agent)]),
            default=None,
        )

    def run_approved(self, tx: Tx) -> None:
        for approval in tx.approvals.in_state(ApprovalState.APPROVED, ApprovalState.RUNNING):
            work = partial(execute.run, self._agent, approval)
            self._workers.start(f"Approval {approval.id}", work)

    def _fire(self, tx: Tx) -> float | None:
        while True:
            taken = self._fired | self._workers.tasks.keys()
            free = (one for one in tx.routines.soonest(len(taken) + 1) if one.key not in taken)
            if not (routine := next(free, None)):
                return None
            if (routine.next_at or 0) > tx.now:
                return routine.next_at
            if self._once:
                self._fired.add(routine.key)
            if routine.kind is RoutineKind.JOB and jobs.is_quick(routine):
                jobs.fire(tx, self._agent, routine)
            else:
                run = checks.run if routine.kind is RoutineKind.CHECK else jobs.run
                self._workers.start(routine.key, partial(run, self._agent, routine))

    def let_go(self) -> None:
        """Of the busy lock, as a process does that dies."""
        self._lock.drop()

    def mark_busy(self, tx: Tx) -> float | None:
        """Holds the busy lock for the turns that run, and notes whether anyone else does."""
        turns = tx.turns.running()
        working = any(share_of(turn.cause) is Share.IDLE for turn in turns.values())
        reason = "conversation" if Lane.CONVERSATION in turns else "idle-loop" * working
        busy = False
        try:
            self._lock.hold(reason, tx.now) if reason else self._lock.release(tx.now)
            busy = self._lock.held_by_others(tx.now)
        except OSError as error:
            log.warning("%s cannot be used: %s", BUSY, error)
        self._marker.settles_at(tx.now)
        tx.state.set(situation.BUSY, busy or None)
        return tx.now + _BUSY_POLL if busy else tx.now + RENEW if reason else None
