"""Finds the turn that the owner means, and what is recorded of its changes."""

from dataclasses import dataclass

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line
from wakeful.domain.turns import Turn
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions.question import reaches_further, sentence
from wakeful.snapshots.restoring import Changed, changes_of
from wakeful.snapshots.scan import CannotKeep
from wakeful.store.transaction import Tx
from wakeful.store.undoable import Undoable
from wakeful.workspace.audience import Audience


class NoChanges(BadInput):
    pass


@dataclass(frozen=True)
class Record:
    turn: int
    rows: list[Undoable]
    running: bool
    lasting: list[str]
    """Its approved actions that can have effects beyond the files, such as a push."""

    @property
    def routines(self) -> list[Undoable]:
        return [row for row in self.rows if row.kind == "routine"]

    @property
    def mutings(self) -> list[Undoable]:
        """Its changes to what reaches the owner."""
        return [row for row in self.rows if row.kind in ("rule", "snooze", "sleep")]

    @property
    def folders(self) -> list[Undoable]:
        return [row for row in self.rows if row.kind == "folder"]

    def files(self, agent: Agent) -> list[Changed]:
        """Returns the changed paths. It blocks, so the daemon calls it in a thread."""
        try:
            return changes_of(agent.workspace, self.folders)
        except CannotKeep as error:
            raise BadInput(str(error)) from None


def find(agent: Agent, typed: str, conversation: str | None = None) -> Record:
    """Takes `12` or `t12`. With nothing, it finds the last turn whose changes still stand.

    That is never a turn of another owner than the one who typed in the conversation.
    """
    digits = typed.strip().lower().removeprefix("t")
    if typed.strip() and not (digits.isascii() and digits.isdigit() and len(digits) < 18):
        raise BadInput(f"{one_line(typed)!r} is not a turn's number, such as 12")
    with agent.store.read() as tx:
        turn = tx.turns.get(int(digits)) if digits else _last_turn(tx, agent, conversation)
        if not turn:
            raise BadInput(f"there is no turn {int(digits)}")
        if not Audience(tx, agent.settings, conversation).may_act_on(turn.conversation):
            raise BadInput(f"turn {turn.id} is another owner's")
        rows = [row for attempt in turn.attempts for row in tx.undoables.of_turn(attempt)]
        approvals = tx.approvals.of_turn(turn.id)
    acting = any(one.state is ApprovalState.RUNNING for one in approvals)
    done = [
        action for one in approvals if one.state is ApprovalState.DONE for action in one.actions
    ]
    lasting = [sentence(action) for action in done if reaches_further(action)]
    return Record(turn.id, rows, running=acting or turn.ended_at is None, lasting=lasting)


def _last_turn(tx: Tx, agent: Agent, conversation: str | None) -> Turn:
    audience = Audience(tx, agent.settings, conversation)
    for turn in map(tx.turns.get, tx.undoables.standing_turns()):
        if turn and not audience.is_another_owners(turn.conversation):
            return turn
    raise NoChanges("no turn has made changes, or all are undone")
