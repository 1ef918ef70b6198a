"""Finds the turn that the owner means, and what is recorded of its changes."""

from dataclasses import dataclass

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line
from wakeful.runtime.agent import Agent
from wakeful.snapshots.restoring import Changed, changes_of
from wakeful.snapshots.scan import CannotKeep
from wakeful.store.undoable import Undoable


class NoChanges(BadInput):
    pass


@dataclass(frozen=True)
class Record:
    turn: int
    rows: list[Undoable]
    running: bool

    @property
    def routines(self) -> list[Undoable]:
        return [row for row in self.rows if row.kind == "routine"]

    @property
    def folders(self) -> list[Undoable]:
        return [row for row in self.rows if row.kind == "folder"]

    def files(self, agent: Agent) -> list[Changed]:
        """Returns the changed paths. It blocks, so the daemon calls it in a thread."""
        try:
            return changes_of(agent.workspace, self.folders)
        except CannotKeep as error:
            raise BadInput(str(error)) from None


def find(agent: Agent, typed: str) -> Record:
    """Takes `12` or `t12`. With nothing, it finds the last turn whose changes still stand."""
    digits = typed.strip().lower().removeprefix("t")
    if typed.strip() and not (digits.isascii() and digits.isdigit() and len(digits) < 18):
        raise BadInput(f"{one_line(typed)!r} is not a turn's number, such as 12")
    with agent.store.read() as tx:
        number = int(digits) if digits else tx.undoables.last_turn()
        if number is None:
            raise NoChanges("no turn has changes that still stand")
        if not (turn := tx.turns.get(number)):
            raise BadInput(f"there is no turn {number}")
        rows = [row for attempt in turn.attempts for row in tx.undoables.of_turn(attempt)]
        acting = any(one.turn == number for one in tx.approvals.in_state(ApprovalState.RUNNING))
    return Record(number, rows, running=acting or turn.ended_at is None)
