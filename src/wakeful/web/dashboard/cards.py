"""Shows each waiting approval as the question that the chats ask, and what answers have opened."""

from dataclasses import asdict
from pathlib import Path

from wakeful.domain.approvals import Approval, ApprovalState, opened_by
from wakeful.domain.events import TERMINAL
from wakeful.domain.text import iso
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import approvals, grants, question
from wakeful.store.transaction import Tx
from wakeful.web.dashboard.query import Json
from wakeful.workspace.places import as_typed
from wakeful.workspace.plan.outline import Plan


def pending(tx: Tx, agent: Agent) -> list[Json]:
    return [_card(tx, agent, one) for one in tx.approvals.in_state(ApprovalState.PENDING)]


def _card(tx: Tx, agent: Agent, approval: Approval) -> Json:
    return asdict(question.parts(tx, approval)) | {
        "id": approval.id,
        "turn": approval.turn,
        "at": iso(approval.at, agent.settings.zone),
        "folders": [as_typed(folder) for folder in opened_by(approval.actions)],
        "opens": question.what_this_task_opens(tx, approval),
        "shown": approvals.fingerprint(approval),
    }


def open_grants(tx: Tx, agent: Agent, plan: Plan) -> list[Json]:
    return [
        {
            "name": opened.name,
            "typed": as_typed(Path(opened.name)),
            "holder": opened.holder,
            "scope": _scope(tx, plan, opened.holder),
            "until": iso(opened.until, agent.settings.zone),
        }
        for opened in grants.all_open(tx)
    ]


def _scope(tx: Tx, plan: Plan, holder: str) -> str:
    if holder == grants.ALWAYS:
        return "For all that you ask for, until you close it."
    if holder.startswith(grants.CONVERSATION):
        where = holder.removeprefix(grants.CONVERSATION)
        work = "this chat" if where == TERMINAL else f"the chat {where}"
    else:
        titles = {grants.task_work(key): one.title for key, one in tx.task_states.all().items()}
        titles |= {grants.task_work(task.key): task.title for task in plan.tasks}
        work = f'"{titles[holder]}"' if titles.get(holder) else "work that was left for later"
    return f"For {work}, {grants.how_long(holder)}."
