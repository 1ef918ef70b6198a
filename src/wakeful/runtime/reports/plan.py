"""Reports on the plan, for `plan`, `status` and the dashboard."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import tzinfo
from typing import Any

from wakeful.domain.plan import Checkbox, Task, TaskState
from wakeful.domain.text import iso, one_line
from wakeful.policy.plan import due_at, in_order, is_due
from wakeful.runtime.work.plan.task_state import account
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace.plan.outline import Plan

_MOST_PROBLEMS = 1000


@dataclass(frozen=True)
class TaskReport:
    key: str
    title: str
    due: bool
    state: str
    next_at: float | None
    failures: int
    left: str
    task: Task | None
    """Pending work, which a turn left unfinished, has no task in the plan."""
    trouble: keys.Trouble | None = None

    def as_json(self, zone: tzinfo) -> dict[str, Any]:
        task, next_run = self.task, iso(self.next_at, zone)
        shared = {
            "title": self.title,
            "due": self.due,
            "recurring": bool(task and task.every),
            "state": self.state,
        }
        if not task:
            return shared | {"name": self.key, "next_run": next_run, "left": self.left}
        return shared | {
            "headings": list(task.headings),
            "file": task.file,
            "line": task.line,
            "last": iso(task.last, zone),
            "next_run": next_run,
            "every_seconds": task.every,
            "check": task.check,
            "failures": self.failures,
            "trouble": asdict(self.trouble) if self.trouble else None,
            "left": self.left,
        }


@dataclass(frozen=True)
class PlanSummary:
    """Counts the plan's tasks. The names of its fields are keys of `status --json`."""

    tasks: int
    due: int
    failing: int
    blocked: int
    pending: Sequence[str]
    problems: Sequence[str]


def tasks(tx: Tx, plan: Plan) -> list[TaskReport]:
    """Returns the pending work, then the tasks in the order in which they would run."""
    states = tx.task_states.all()
    pending = [_pending(state, tx.now) for state in states.values() if not state.planned]
    setbacks = {**tx.state.get(keys.LACKING), **_setbacks(tx)}
    planned = [
        _planned(task, states.get(task.key), setbacks.get(task.key), tx.now)
        for task in in_order(plan.tasks)
    ]
    return pending + [_with_trouble(tx, task) if task.failures else task for task in planned]


def _with_trouble(tx: Tx, task: TaskReport) -> TaskReport:
    """Adds why the last try did not finish the task, with what its turn said."""
    if not task.due or not (trouble := tx.state.get(keys.TROUBLES).get(task.key)):
        return task
    turn = tx.turns.get(trouble.turn)
    said = (account(tx, turn).removeprefix("Blocked: ") or turn.detail) if turn else ""
    if said and said != trouble.reason:
        trouble = replace(trouble, reason=f"{trouble.reason}: {one_line(said, 300)}")
    return replace(task, trouble=trouble)


def _setbacks(tx: Tx) -> dict[str, str]:
    """Returns, for each task whose last try did not finish it: failing, blocked or stopped."""
    words = tx.state.get(keys.SETBACKS)
    states = tx.task_states.all().values()
    return {state.key: words.get(state.key, "failing") for state in states if state.failures}


def _pending(state: TaskState, now: float) -> TaskReport:
    return TaskReport(
        key=state.key,
        title=state.title,
        due=True,
        state="pending",
        next_at=max(state.retry_at, now),
        failures=state.failures,
        left=state.rest,
        task=None,
    )


def _planned(task: Task, state: TaskState | None, setback: str | None, now: float) -> TaskReport:
    due, at = is_due(task, now), due_at(task)
    return TaskReport(
        key=task.key,
        title=task.title,
        due=due,
        state=_state_word(task, setback, due),
        next_at=None if at is None else max(at, now, state.retry_at if state else 0),
        failures=state.failures if state else 0,
        left=state.rest if state else "",
        task=task,
    )


def _state_word(task: Task, setback: str | None, due: bool) -> str:
    if due:
        return setback or "due"
    if task.checkbox is Checkbox.PAUSED:
        return "paused"
    if task.checkbox is Checkbox.OPEN:
        return "scheduled"
    return "fresh" if task.every else "finished"


def foremost(plan: Plan, most: int, now: float) -> Plan:
    """Cuts a long plan down to its first tasks, the first to run, and the next to fall due."""
    if not plan.is_long:
        return plan
    chosen = [*plan.agenda[:most], *plan.tasks[:most]]
    if (coming := bisect_right(plan.due_times, now)) < len(plan.due_times):
        chosen.append(plan.agenda[plan.agenda_times.index(plan.due_times[coming])])
    return Plan(tasks=list(dict.fromkeys(chosen)))


def summary(tx: Tx, plan: Plan) -> PlanSummary:
    states = tx.task_states.all().values()
    setbacks = list(_setbacks(tx).values())
    return PlanSummary(
        tasks=len(plan.tasks),
        due=max(0, bisect_right(plan.due_times, tx.now) - len(tx.state.get(keys.LACKING))),
        failing=setbacks.count("failing"),
        blocked=setbacks.count("blocked"),
        pending=[state.key for state in states if not state.planned],
        problems=[str(problem) for problem in plan.problems[:_MOST_PROBLEMS]],
    )
