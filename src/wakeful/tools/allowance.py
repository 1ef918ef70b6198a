"""How many messages a turn may send, by whichever tool."""

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Lane
from wakeful.domain.errors import BadInput
from wakeful.domain.messages import Kind
from wakeful.domain.turns import Turn
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book

MOST_MESSAGES = {Lane.BACKGROUND: 2, Lane.CONVERSATION: 10}


def used(tx: Tx, turn: Turn) -> int:
    """Counts the messages of a turn and its earlier attempts.

    For an autonomous turn, a request for approval counts as one too, and so does each reminder.
    """
    kinds = [message.kind for message in tx.outbox.of_turns(turn.attempts)]
    if not turn.cause.traits.autonomous:
        return kinds.count(Kind.NOTIFY)
    asking = any(draft.turn == turn.id for draft in tx.approvals.in_state(ApprovalState.DRAFT))
    return (
        kinds.count(Kind.NOTIFY)
        + kinds.count(Kind.APPROVAL)
        + asking
        + len(routine_book.receipts(tx, turn))
    )


def check(tx: Tx, turn: Turn, most: int) -> None:
    if (sent := used(tx, turn)) >= most:
        raise BadInput(f"this turn has sent its {sent} messages for now")
