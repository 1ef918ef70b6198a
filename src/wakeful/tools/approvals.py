"""Stores an action until the owner has approved it."""

from collections.abc import Callable

from wakeful.domain.approvals import Action, ApprovalState
from wakeful.domain.errors import BadInput
from wakeful.policy.permissions import Ruling
from wakeful.tools import allowance
from wakeful.tools.tool import Result, Scope

_MOST_ACTIONS = 10


def ask(
    scope: Scope,
    ruling: Ruling,
    action: Action,
    vet: Callable[[list[Action]], object] | None = None,
) -> Result:
    """Adds an action to the turn's approval, unless the owner is being asked about it already.

    `vet` raises if the actions could never be done, so that the owner is not asked in vain. It
    may read files: the write lock is not held yet.
    """
    turn = scope.turn
    with scope.store.read() as tx:
        asked = tx.approvals.in_state(ApprovalState.DRAFT, ApprovalState.PENDING)
        if same := next((approval for approval in asked if action in approval.actions), None):
            return _not_done(ruling, same.id)
        draft = next((approval for approval in asked if approval.turn == turn.id), None)
        actions = [*draft.actions, action] if draft else [action]
        if len(actions) > _MOST_ACTIONS:
            raise BadInput(f"one turn can ask for at most {_MOST_ACTIONS} actions")
        if turn.cause.traits.autonomous and not draft:
            allowance.check(tx, turn, scope.most_messages)
    if vet:
        vet(actions)
    with scope.store.write() as tx:
        # Only its own turn changes a draft, so the one read above holds while the turn runs.
        tx.turns.current(turn.id)
        if draft:
            tx.approvals.change(draft, actions=actions)
        number = draft.id if draft else tx.approvals.draft(turn, action)
    return _not_done(ruling, number)


def _not_done(ruling: Ruling, number: int) -> Result:
    return Result(
        f"Not done yet: {ruling.reason}, so it needs approval {number}. The owner "
        "is asked when the turn ends, and the runtime then does it. Do not repeat it."
    )
