"""The part of `forget` that reaches reminders, jobs, watches and approvals.

Work with a line missing would do something that nobody asked for, so it is called off instead.
"""

from typing import Any

from wakeful.domain.approvals import Approval, ApprovalState
from wakeful.domain.routines import Routine
from wakeful.runtime.work.plan import task_state
from wakeful.store.erasing.forget import Phrase
from wakeful.store.transaction import Store, Tx
from wakeful.tools import routine_book

_TIMES = ("at", "every", "cron")
_NOT_BEGUN = (ApprovalState.DRAFT, ApprovalState.PENDING, ApprovalState.APPROVED)


def lines_in(tx: Tx, phrase: Phrase) -> list[str]:
    lines = []
    for routine in routine_book.all_set(tx):
        lines += [f"{routine.name}, to be cancelled: {one}" for one in _of_routine(routine, phrase)]
    for approval in tx.approvals.in_state(*ApprovalState):
        fate = ", to be denied" if approval.state in _NOT_BEGUN else ""
        lines += [f"approval {approval.id}{fate}: {one}" for one in _cleaned(approval, phrase)[1]]
    return lines


def erase(store: Store, phrase: Phrase) -> None:
    with store.read() as tx:
        routines = [one for one in routine_book.all_set(tx) if _of_routine(one, phrase)]
        approvals = tx.approvals.in_state(*ApprovalState)
    for routine in routines:
        with store.write() as tx:
            tx.routines.remove(routine)
            tx.inbox.withdraw(routine.key)
    for number in (one.id for one in approvals if _cleaned(one, phrase)[1]):
        with store.write() as tx:
            # It is read again, since it may have been answered meanwhile.
            if approval := tx.approvals.get(number):
                _erase_approval(tx, approval, phrase)


def _of_routine(routine: Routine, phrase: Phrase) -> list[str]:
    """Returns its lines that have the phrase. One of wakeful.toml is the owner's to edit."""
    found: list[str] = []
    if not routine.configured:
        phrase.removed_from([v for name, v in routine.spec.items() if name not in _TIMES], found)
    return found


def _cleaned(approval: Approval, phrase: Phrase) -> tuple[list[Any], list[str]]:
    """Returns its actions without the lines that have the phrase, and those lines."""
    found: list[str] = []
    actions = [
        # The tool's name stays, since the action cannot be described without it.
        phrase.removed_from({**action, "tool": None}, found) | {"tool": action["tool"]}
        for action in approval.actions
    ]
    return actions, found


def _erase_approval(tx: Tx, approval: Approval, phrase: Phrase) -> None:
    tx.approvals.change(approval, actions=_cleaned(approval, phrase)[0])
    if approval.state not in _NOT_BEGUN:
        return
    tx.approvals.change(approval, state=ApprovalState.DENIED)
    if approval.state is not ApprovalState.DRAFT and (turn := tx.turns.get(approval.turn)):
        task_state.answered(tx, turn, None)
