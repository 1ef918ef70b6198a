"""Shows the state now: `status`, with what the page shows beside it."""

from wakeful.domain.spans import Span
from wakeful.domain.text import iso
from wakeful.policy.budget import day_of
from wakeful.runtime.agent import Agent
from wakeful.runtime.reports import plan as plan_report
from wakeful.runtime.reports.plan import TaskReport
from wakeful.runtime.reports.status import gather
from wakeful.runtime.reports.status.facts import Status
from wakeful.runtime.reports.status.json_form import as_json
from wakeful.store.transaction import Tx
from wakeful.web.dashboard import cards, chat
from wakeful.web.dashboard.query import Json
from wakeful.workspace.plan.outline import Plan

_DAYS = 14
_TASKS = 50


def now(agent: Agent, plan: Plan) -> Json:
    """Returns all that the page shows of the present. A long plan is too slow to read each time."""
    trouble = gather.prepare(agent)
    zone = agent.settings.zone
    with agent.store.read() as tx:
        status = gather.gather(tx, agent, plan, trouble)
        tasks = plan_report.tasks(tx, plan_report.foremost(plan, _TASKS, tx.now))
        wake = _next_wake(status, tasks)
        listed = sorted(tasks, key=lambda task: task.state == "finished")[:_TASKS]
        return as_json(status) | {
            "now": iso(tx.now, zone),
            "timezone": agent.settings.timezone,
            "agents": list(agent.roster),
            "wake": {"at": iso(wake[0], zone), "cause": wake[1]} if wake else None,
            "tasks": [task.as_json(zone) for task in listed],
            "pending": cards.pending(tx, agent),
            "spending": _spending(tx, agent),
            **chat.present(tx, agent),
        }


def _next_wake(status: Status, tasks: list[TaskReport]) -> tuple[float, str] | None:
    """Returns the first of the times that `status` knows, with what it is for."""
    if pause := status.pause:
        return (pause.until, "The pause ends") if pause.until else None
    unless = ", unless the sleep holds it" if status.attention.sleep else ""
    cause = "For what is waiting"
    if status.next_wake == status.attention.next_digest:
        cause = "A digest of what has gathered"
    for job in status.jobs:
        if job.next_at == status.next_wake:
            cause = f"The job {job.name}{unless}"
    wakes = [(status.next_wake, cause)]
    wakes += [(task.next_at, f"Plan: {task.title}{unless}") for task in tasks if not task.due]
    wakes.append((status.autonomy.next_at, f"By itself: {status.autonomy.cause}"))
    return min(((at, why) for at, why in wakes if at), key=lambda wake: wake[0], default=None)


def _spending(tx: Tx, agent: Agent) -> list[Json]:
    days = [day_of(tx.now, agent.settings.zone)]
    while len(days) < _DAYS:
        days.insert(0, day_of(days[0].start - 1, agent.settings.zone))
    return [
        {"day": day.name, "causes": tx.timeline.spent(Span(day.start, day.end))} for day in days
    ]
