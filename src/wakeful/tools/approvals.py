"""Parks an action until the owner has approved it."""

from collections.abc import Callable

from wakeful.domain.approvals import Action, ApprovalState
from wakeful.domain.errors import BadInput
from wakeful.store.transaction import Tx
from wakeful.tools import allowance
from wakeful.tools.tool import Result, Scope

_MOST_ACTIONS = 10


def ask(
    tx: Tx, scope: Scope, action: Action, vet: Callable[[list[Action]], object] | None = None
) -> Result:
    """`vet` raises if the actions could never be done, so that the owner is not asked in vain."""
    turn = scope.turn
    asked = tx.approvals.in_state(ApprovalState.DRAFT, ApprovalState.PENDING)
    draft = next((approval for approval in asked if approval.turn == turn.id), None)
    if same := next((approval for approval in asked if action in approval.actions), None):
        number = same.id
    else:
        actions = [*(draft.actions if draft else []), action]
        if len(actions) > _MOST_ACTIONS:
            raise BadInput(f"one turn can ask for at most {_MOST_ACTIONS} actions")
        if turn.cause.traits.autonomous and not draft:
            allowance.check(tx, turn, scope.most_messages)
        if vet:
            vet(actions)
        if draft:
            tx.approvals.change(draft, actions=actions)
        number = draft.id if draft else tx.approvals.draft(turn, action)
    why = "this turn has seen outside text" if turn.exposed else "only the owner can allow that"
    return Result(
        f"Not done yet: {why}, so it needs approval {number}. The owner "
        "is asked when the turn ends, and the runtime then does it. Do not repeat it."
    )
