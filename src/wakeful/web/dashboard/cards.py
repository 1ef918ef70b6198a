"""Shows each waiting approval as the question that the chats ask, whole and in its parts."""

from dataclasses import asdict

from wakeful.domain.approvals import Approval, ApprovalState, opened_by
from wakeful.domain.text import iso
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import approvals, question
from wakeful.store.transaction import Tx
from wakeful.web.dashboard.query import Json
from wakeful.workspace.places import as_typed


def pending(tx: Tx, agent: Agent) -> list[Json]:
    return [_card(tx, agent, one) for one in tx.approvals.in_state(ApprovalState.PENDING)]


def _card(tx: Tx, agent: Agent, approval: Approval) -> Json:
    return asdict(question.parts(tx, approval)) | {
        "id": approval.id,
        "turn": approval.turn,
        "at": iso(approval.at, agent.settings.zone),
        "folders": [as_typed(folder) for folder in opened_by(approval.actions)],
        "shown": approvals.fingerprint(approval),
    }
