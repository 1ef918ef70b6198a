"""Tells a model what has become of the questions that turns have put to the owner.

The answer may have come by a button, from a shell or in another chat, so no conversation is sure
to have it. It is told apart from the question, whose words a provider has cached.
"""

from collections.abc import Collection

from wakeful.domain.approvals import ApprovalState
from wakeful.store.transaction import Tx

_UNDER_WAY = "Approved, with no result yet"
_STATES = {
    ApprovalState.PENDING: "Still unanswered",
    ApprovalState.APPROVED: _UNDER_WAY,
    ApprovalState.RUNNING: _UNDER_WAY,
    ApprovalState.DONE: "Approved, and the owner has the result",
    ApprovalState.DENIED: "Denied, so nothing of it was done",
}


def as_they_stand(tx: Tx, turns: Collection[int]) -> str:
    """Returns a note on the questions of these turns, or nothing if they asked none."""
    by_state: dict[str, list[str]] = {}
    for approval in tx.approvals.of_turns(turns):
        if state := _STATES.get(approval.state):
            by_state.setdefault(state, []).append(f"approval {approval.id} (turn {approval.turn})")
    sentences = [f"{state}: {', '.join(names)}." for state, names in by_state.items()]
    return f"[The questions to the owner, as of now. {' '.join(sentences)}]" if sentences else ""
