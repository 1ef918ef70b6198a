"""What turns have changed that the owner can take back."""

from dataclasses import dataclass
from typing import Any, Literal

from wakeful.store.rows import Records
from wakeful.store.schema import changes

c = changes.c


@dataclass(frozen=True)
class Undoable:
    id: int
    turn: int
    at: float
    kind: Literal["folder", "routine"]
    subject: str
    """The folder's path, or the routine's name."""
    before: Any
    after: Any
    """For a routine, these two are its fields, or None where it did not exist."""
    undone: bool


class Undoables(Records[Undoable]):
    table = changes
    value = Undoable

    def add(self, turn: int, kind: str, subject: str, before: Any, after: Any) -> Undoable:
        return self._create(
            turn=turn, at=self._now, kind=kind, subject=subject, before=before, after=after
        )

    def change(self, undoable: Undoable, **values: Any) -> None:
        self._update_one(undoable.id, **values)

    def of_turn(self, turn: int) -> list[Undoable]:
        return self._find(c.turn == turn, order=c.id)
