"""Scans the plan, keeps its books, and puts the next piece of plan work in the inbox."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival, Event, Queue, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.plan import Checkbox, Task, TaskData, TaskState
from wakeful.domain.reasons import Reason
from wakeful.domain.text import moment, one_line
from wakeful.domain.turns import Lane
from wakeful.policy.checks import passes
from wakeful.policy.plan import RECHECK, due_at, in_order, is_due
from wakeful.runtime.agent import Agent
from wakeful.runtime.process.workers import Workers
from wakeful.runtime.state import situation
from wakeful.runtime.work import routines
from wakeful.runtime.work.plan import folding, task_state
from wakeful.runtime.work.plan import log as plan_log
from wakeful.store.transaction import Tx
from wakeful.workspace.places import PLANS
from wakeful.workspace.plan.outline import Plan
from wakeful.workspace.watched import Watched

log = logging.getLogger(__name__)

_CHECKING = "The plan's check"
_REPORTED = "plan_problems"
_RETRY_SECONDS = 60
_LISTED = 200
_PROJECTS = 10


class Planner:
    def __init__(self, agent: Agent, workers: Workers) -> None:
        self._agent = agent
        self._workers = workers
        self._plan = Plan()
        self._scanned: object = None
        self._deadline: float | None = None
        self.files = Watched(agent.workspace.root, PLANS)
        self.ready = False
        """Whether the event that waits may have its turn: it is still next, and its check fails."""

    @property
    def plan(self) -> Plan:
        return self._plan

    def advance(self, tx: Tx) -> float | None:
        """For files that have settled. Returns when to scan again."""
        if self.files.unread:
            self._read(tx)
        known, turns = tx.task_states.all(), tx.turns.running()
        away_at = situation.away_at(tx, self._agent.settings)
        idle = tx.now >= away_at and Lane.CONVERSATION not in turns and not situation.busy(tx)
        working = any(turn.cause is Queue.PLAN for turn in turns.values())
        seen = (known, idle, working, _CHECKING in self._workers.tasks, tx.state.get(plan_log.AWAY))
        if seen != self._scanned or tx.now >= (self._deadline or float("inf")):
            self._scanned, self.ready = seen, False
            try:
                self._deadline = self._scan(tx, known, idle=idle, working=working)
            except (BadInput, OSError) as error:
                log.warning("Plan work waits: %s", error)
                self._deadline, self.files.unread = tx.now + _RETRY_SECONDS, True
        watching = (self._plan.tasks or known) and tx.now < away_at
        return min(filter(None, [self._deadline, away_at if watching else None]), default=None)

    def _read(self, tx: Tx) -> None:
        self._plan, self._scanned = self._agent.plan_files.read(tx.now), None
        self.files.follow(self._plan.sources)
        self.files.unread = False
        routines.sync(tx, self._agent, self._plan)

    def _scan(
        self, tx: Tx, known: dict[str, TaskState], *, idle: bool, working: bool
    ) -> float | None:
        plan, now = self._plan, tx.now
        done = {key: effort.done_at for key, effort in known.items() if effort.done_at}
        if done and self._stamp(tx, done):
            return now
        if idle and not working and folding.tidy(tx, self._agent, plan):
            return now
        due = in_order(task for task in plan.tasks if is_due(task, now))
        keys = {task.key for task in due}
        if not plan.problems:
            for key in [key for key, e in known.items() if e.planned and key not in keys]:
                tx.task_states.remove(key)
        work: list[tuple[TaskState, Task | None]] = [
            (e, None) for e in known.values() if not e.planned
        ]
        work += [(known.get(t.key) or TaskState(key=t.key, title=t.title), t) for t in due]
        work = [(effort, task) for effort, task in work if not effort.done_at]
        waiting = tx.inbox.head(Queue.PLAN)
        if not working:
            self._offer(tx, work, waiting, idle=idle)
        _write_pending(tx, self._agent, plan, work, waiting)
        if idle:
            _report_problems(tx, plan)
        times = [due_at(task) for task in plan.tasks]
        times += [at for e, _ in work for at in (e.retry_at, (e.checked_at or 0) + RECHECK)]
        return min((at for at in times if at and at > now), default=None)

    def _stamp(self, tx: Tx, done: dict[str, float]) -> bool:
        """A stamp that cannot be written is kept, so its task does not run again."""
        try:
            self._agent.plan_files.stamp(self._plan, done)
        except OSError as error:
            text = f"I cannot stamp the plan ({error.strerror}), so its tasks will not repeat."
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, once=f"stamp:{min(done.values())}"))
            return False
        for key in done:
            tx.task_states.remove(key)
        return True

    def _offer(
        self,
        tx: Tx,
        work: Sequence[tuple[TaskState, Task | None]],
        waiting: Event | None,
        *,
        idle: bool,
    ) -> None:
        """Starts the first check that is needed, and offers the first work that is free."""
        free = [(effort, task) for effort, task in work if effort.retry_at <= tx.now]
        unchecked = [
            task
            for effort, task in free
            if task and task.check and (effort.verifying or idle)
            if effort.verifying or (effort.checked_at or 0) + RECHECK <= tx.now
        ]
        if unchecked:
            same = [task for _, task in work if task and task.check == unchecked[0].check]
            self._workers.start(_CHECKING, partial(_run_check, self._agent, same))
        # What has been begun is finished first.
        free.sort(key=lambda one: not (waiting and waiting.turn and waiting.key == one[0].key))
        arrival = _arrival(self._plan, *free[0]) if free else None
        checked = not (free and free[0][1] in unchecked)
        self.ready = idle and checked
        same_work = waiting and arrival and waiting.key == arrival.key
        if waiting and arrival and same_work and (waiting.turn or waiting.text == arrival.text):
            return
        if waiting:
            tx.inbox.end(waiting, Reason.WITHDRAWN)
        if arrival and checked:
            tx.inbox.add([(arrival, Triage(Queue.PLAN, Reason.PLAN))])


def _arrival(plan: Plan, effort: TaskState, task: Task | None) -> Arrival:
    lines = [f"Task: {effort.title}"]
    if task:
        lines += [f"Under: {' > '.join(task.headings)}" * bool(task.headings), task.notes]
        if task.every and (projects := _projects(plan)):
            lines.append(f"The plan's active projects: {'; '.join(projects)}")
        if task.check:
            output = f'; events(id="{effort.finding}") shows why' * bool(effort.finding)
            lines.append(f"It is done when its check {task.check} passes. That fails now{output}.")
    if effort.rest and not effort.outside:
        lines.append(f"You have begun. Your note on what is left: {effort.rest}")
    return Arrival(
        channel=RUNTIME,
        type="plan.task",
        key=effort.key,
        text="\n".join(filter(None, lines)),
        quoted=effort.rest if effort.outside else "",
        data=TaskData(key=effort.key, title=effort.title, check=task.check if task else None),
        outside=False,
    )


def _projects(plan: Plan) -> list[str]:
    open_tasks = (task for task in plan.tasks if task.checkbox is Checkbox.OPEN and not task.every)
    names = {one_line(" > ".join([*task.headings[-1:], task.title]), 80): 0 for task in open_tasks}
    return list(names)[:_PROJECTS]


async def _run_check(agent: Agent, tasks: Sequence[Task]) -> None:
    """One run judges all the due tasks that name the check."""
    name = tasks[0].check or ""
    reading = await agent.prober.read(agent.settings.checks[name])
    with agent.store.write() as tx:
        routines.note_gate_run(tx, name, reading)
        ok = passes(reading)
        kind = "check.passed" if ok else "check.failed"
        finding = Arrival(channel=RUNTIME, type=kind, text=f"{name}: {reading.text}")
        tx.inbox.record(finding, Reason.PLAN, Reason.RAN)
        unaided = []
        for task in tasks:
            effort = tx.task_states.get(task.key) or TaskState(key=task.key, title=task.title)
            if turn := tx.turns.get(effort.verifying) if effort.verifying else None:
                trouble = None if ok else f"its check {name} still fails"
                task_state.conclude(tx, agent, effort, turn, trouble)
            elif ok:
                tx.task_states.put(TaskState(key=task.key, title=task.title, done_at=tx.now))
                unaided.append(task.title)
            else:
                tx.task_states.put(replace(effort, checked_at=tx.now, finding=finding.id))
        if unaided:
            plan_log.record(tx, agent, unaided, f"its check {name} passed")


def _write_pending(
    tx: Tx,
    agent: Agent,
    plan: Plan,
    work: Sequence[tuple[TaskState, Task | None]],
    waiting: Event | None,
) -> None:
    lines = []
    for effort, task in work[:_LISTED]:
        notes = [] if task else [effort.key]
        notes += ["interrupted"] * bool(waiting and waiting.turn and waiting.key == effort.key)
        if effort.failures and effort.retry_at > tx.now:
            notes.append(f"failed; next try {moment(effort.retry_at, agent.settings.zone)}")
        if effort.rest:
            notes.append(f"left: {plan_log.inert(effort.rest, outside=effort.outside, room=1000)}")
        lines.append(
            f"- [ ] {one_line(effort.title, 200)}" + f" ({'; '.join(notes)})" * bool(notes)
        )
    lines += [f"- and {len(work) - _LISTED:,} more"] * (len(work) > _LISTED)
    sections = {"Due": lines, "Cannot be read": [f"- {one}" for one in plan.problems[:_LISTED]]}
    plan_log.write_pending(tx, agent, sections, outside=any(effort.outside for effort, _ in work))


def _report_problems(tx: Tx, plan: Plan) -> None:
    """Once for as long as they stand, however their lines move."""
    texts = sorted(problem.text for problem in plan.problems[:_LISTED])
    if Counter(texts) - Counter(tx.state.get(_REPORTED) or []):
        head = "I cannot read these lines of the plan, and skip them:"
        text = "\n".join([head, *map(str, plan.problems[:10])])
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text))
    tx.state.set(_REPORTED, texts or None)
