"""The state now: `status`, with what the page shows beside it."""

from datetime import datetime

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.spans import Span
from wakeful.domain.text import iso
from wakeful.policy.budget import day_of
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import approvals
from wakeful.runtime.reports import plan as plan_report
from wakeful.runtime.reports.status import Report, status
from wakeful.store.transaction import Tx
from wakeful.web.dashboard import chat
from wakeful.workspace.plan.outline import Plan

_DAYS = 14
_TASKS = 50


def now(tx: Tx, agent: Agent, plan: Plan) -> Report:
    """Needs a write transaction, as `status` does. A long plan is too slow to read each time."""
    zone, report = agent.settings.zone, status(tx, agent, plan)
    tasks = plan_report.records(tx, agent, plan)
    return report | {
        "now": iso(tx.now, zone),
        "timezone": agent.settings.timezone,
        "agents": list(agent.roster),
        "wake": _next_wake(report, tasks),
        "tasks": sorted(tasks, key=lambda task: task["state"] == "finished")[:_TASKS],
        "pending": [
            {
                "id": approval.id,
                "turn": approval.turn,
                "at": iso(approval.at, zone),
                "actions": approvals.describe(approval),
            }
            for approval in tx.approvals.in_state(ApprovalState.PENDING)
        ],
        "spending": _spending(tx, agent),
        "chat": chat.lines(tx, agent),
    }


def _next_wake(report: Report, tasks: list[Report]) -> Report | None:
    """The first of the times that `status` knows, with what it is for."""
    if report["paused"]:
        end = report["paused_until"]
        return end and {"at": end, "cause": "The pause ends"}
    inner = report["autonomy"]
    causes = {report["next_wake"]: "For what is waiting"}
    if report["next_wake"] == report["next_digest"]:
        causes[report["next_wake"]] = "A digest of what has gathered"
    unless = ", unless the sleep holds it" * bool(report["sleep"])
    for job in report["jobs"]:
        if job["next_run"] == report["next_wake"]:
            causes[job["next_run"]] = f"The job {job['name']}{unless}"
    for task in (task for task in tasks if not task["due"]):
        causes.setdefault(task["next_run"], f"Plan: {task['title']}{unless}")
    causes.setdefault(inner["next_wake"], f"By itself: {inner['cause']}")
    at = min(filter(None, causes), key=datetime.fromisoformat, default=None)
    return {"at": at, "cause": causes[at]} if at else None


def _spending(tx: Tx, agent: Agent) -> list[Report]:
    days = [day_of(tx.now, agent.settings.zone)]
    while len(days) < _DAYS:
        days.insert(0, day_of(days[0].start - 1, agent.settings.zone))
    return [
        {"day": day.name, "causes": tx.timeline.spent(Span(day.start, day.end))} for day in days
    ]
