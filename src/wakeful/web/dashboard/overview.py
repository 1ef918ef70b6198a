"""Shows the state now: `status`, with what the page shows beside it."""

import asyncio
from functools import partial

from wakeful.domain.text import iso
from wakeful.runtime.agent import Agent
from wakeful.runtime.reports import plan as plan_report
from wakeful.runtime.reports.status import gather
from wakeful.runtime.reports.status.json_form import as_json
from wakeful.runtime.work import routines
from wakeful.web.dashboard import cards, chat, spending
from wakeful.web.dashboard.query import Json
from wakeful.workspace.plan.outline import Plan
from wakeful.workspace.plan.slices import Slices

_TASKS = 50


async def current_plan(agent: Agent) -> Plan:
    """Reads the plan. A long one that no engine in this process has read is read in a thread."""
    if agent.plan is not None:
        return routines.current_plan(agent)
    files, at = agent.plan_files, agent.store.clock()
    if short := files.read_if_short(at):
        return short
    return await asyncio.to_thread(Slices().run, partial(files.read, at))


def now(agent: Agent, plan: Plan) -> Json:
    """Returns all that the page shows of the present."""
    trouble = gather.prepare(agent)
    zone = agent.settings.zone
    with agent.store.read() as tx:
        status = gather.gather(tx, agent, plan, trouble)
        tasks = plan_report.tasks(tx, plan_report.foremost(plan, _TASKS, tx.now))
        listed = sorted(tasks, key=lambda task: task.state == "finished")[:_TASKS]
        return as_json(status) | {
            "now": iso(tx.now, zone),
            "timezone": agent.settings.timezone,
            "agents": list(agent.roster),
            "tasks": [task.as_json(zone) for task in listed],
            "pending": cards.pending(tx, agent),
            "grants": cards.open_grants(tx, agent, plan),
            "spending": spending.recent_days(tx, agent),
            **chat.present(tx, agent),
        }
