"""The plan as `plan` and `status` show it."""

from typing import Any

from wakeful.domain.plan import Checkbox, Task, TaskState
from wakeful.domain.text import iso
from wakeful.policy.plan import due_at, in_order, is_due
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx
from wakeful.workspace.plan.outline import Plan


def records(tx: Tx, agent: Agent, plan: Plan) -> list[dict[str, Any]]:
    """Pending work, then the tasks in the order in which they would run."""
    efforts, zone = tx.task_states.all(), agent.settings.zone
    found: list[dict[str, Any]] = [
        {
            "title": state.title,
            "due": True,
            "recurring": False,
            "state": "pending",
            "name": state.key,
            "next_run": iso(max(state.retry_at, tx.now), zone),
            "left": state.rest,
        }
        for state in efforts.values()
        if not state.planned
    ]
    for task in in_order(plan.tasks):
        state = efforts.get(task.key)
        due, at = is_due(task, tx.now), due_at(task)
        found.append(
            {
                "title": task.title,
                "due": due,
                "recurring": bool(task.every),
                "state": _state(task, state, due),
                "headings": list(task.headings),
                "file": task.file,
                "line": task.line,
                "last": iso(task.last, zone),
                "next_run": None
                if at is None
                else iso(max(at, tx.now, state.retry_at if state else 0), zone),
                "every_seconds": task.every,
                "check": task.check,
                "failures": state.failures if state else 0,
                "left": state.rest if state else "",
            }
        )
    return found


def _state(task: Task, state: TaskState | None, due: bool) -> str:
    if due:
        return "failing" if state and state.failures else "due"
    return "paused" if task.checkbox is Checkbox.PAUSED else "fresh" if task.every else "finished"


def overview(tx: Tx, plan: Plan) -> dict[str, Any]:
    efforts = tx.task_states.all().values()
    return {
        "tasks": len(plan.tasks),
        "due": sum(is_due(task, tx.now) for task in plan.tasks),
        "failing": sum(state.failures > 0 for state in efforts),
        "pending": [state.key for state in efforts if not state.planned],
        "problems": [str(problem) for problem in plan.problems],
    }
