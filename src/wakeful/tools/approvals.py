"""Stores an action until the owner has approved it."""

from collections.abc import Callable
from pathlib import Path

from wakeful.domain.approvals import Action, Approval, ApprovalState, opened_by, opening
from wakeful.domain.errors import BadInput
from wakeful.domain.turns import Turn
from wakeful.policy.permissions import Ruling
from wakeful.store.transaction import Tx
from wakeful.tools import allowance
from wakeful.tools.tool import Result, Scope

_MOST_ACTIONS = 10


def ask(
    scope: Scope,
    ruling: Ruling,
    action: Action,
    vet: Callable[[list[Action]], object] | None = None,
    *,
    within: Path | None = None,
) -> Result:
    """Adds an action to the turn's approval, unless the owner is being asked about it already.

    `vet` raises if the actions could never be done, so that the owner is not asked in vain. It
    may read files: the write lock is not held yet.

    `within` is a path in `dirs` that the action changes. Work that the owner asked for then asks
    for that whole project, so that it needs no second question.
    """
    turn = scope.turn
    project = scope.workspace.project_of(within) if within and turn.asked else None
    with scope.store.read() as tx:
        for pending in tx.approvals.in_state(ApprovalState.PENDING):
            if action in pending.actions and pending.conversation == turn.conversation:
                return _not_done(ruling, pending.id)
        draft = draft_of(tx, turn)
        if turn.cause.traits.autonomous and not draft:
            allowance.check(tx, turn, scope.most_messages)
    actions = list(draft.actions) if draft else []
    # The same command may well follow an edit, but not itself.
    repeated = action in (actions if "path" in action else actions[-1:])
    if draft and repeated:
        return _not_done(ruling, draft.id)
    if project and project not in opened_by(actions):
        actions.append(opening(project))
    actions.append(action)
    if len(actions) - len(opened_by(actions)) > _MOST_ACTIONS:
        raise BadInput(f"one turn can ask for at most {_MOST_ACTIONS} actions")
    if vet:
        vet(actions)
    with scope.store.write() as tx:
        # Only its own turn changes a draft, so the one read above holds while the turn runs.
        tx.turns.current(turn.id)
        return _not_done(ruling, keep_draft(tx, turn, actions))


def draft_of(tx: Tx, turn: Turn) -> Approval | None:
    drafts = tx.approvals.in_state(ApprovalState.DRAFT)
    return next((draft for draft in drafts if draft.turn == turn.id), None)


def keep_draft(tx: Tx, turn: Turn, actions: list[Action]) -> int:
    """Makes these the actions that the turn asks for, and returns the approval's number."""
    if draft := draft_of(tx, turn):
        tx.approvals.change(draft, actions=actions)
        return draft.id
    return tx.approvals.draft(turn, actions)


def is_asking_for(scope: Scope, path: Path) -> bool:
    """Says whether the turn has changes waiting in this path's project.

    A command there has to wait behind them, or it would run on the files as they were.
    """
    with scope.store.read() as tx:
        draft = draft_of(tx, scope.turn)
    return draft is not None and any(map(path.is_relative_to, opened_by(draft.actions)))


def _not_done(ruling: Ruling, number: int) -> Result:
    reason = ruling.reason if ruling.asks else "it has to follow the changes that wait"
    return Result(
        f"Not done yet: {reason}, so it needs approval {number}. The owner is asked when "
        "this turn ends. The runtime then does it, and you go on with the result. Do not repeat it."
    )
