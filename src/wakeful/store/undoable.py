"""What turns have changed that the owner can take back."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict

from wakeful.store.rows import Records
from wakeful.store.schema import changes

c = changes.c


class Before(TypedDict):
    """A folder before one step of a turn. Its paths are within the folder, and escaped."""

    tree: str
    at_ns: int
    """By the system's clock. It tells whether two steps overlapped."""
    only: list[str] | None
    """The paths that the snapshot covers, or None for the whole folder."""
    marked: list[str]
    marked_whole: list[str]
    locked: NotRequired[list[str]]
    """What the step's sandbox could not write. A change there is somebody else's."""


class After(TypedDict):
    """A folder after that step, with enough for a report that opens no file."""

    tree: str
    at_ns: int
    files: list[str]
    """The first few of the `count` changed files, as the owner is shown them."""
    count: int
    commits: list[str]


@dataclass(frozen=True)
class Undoable:
    id: int
    turn: int
    at: float
    kind: Literal["folder", "routine", "rule", "snooze", "sleep"]
    subject: str
    """The folder's path, from the home if it is in there, or what names any other kind."""
    before: Any
    after: Any
    """For all but a folder, these two are its fields, or None where it did not exist.

    For a folder they are a `Before` and an `After`, which is None until the step has ended.
    """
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

    def remove(self, undoable: Undoable) -> None:
        self._delete(c.id == undoable.id)

    def standing_turns(self) -> list[int]:
        """Returns the turns with changes that have not been undone, the latest change first."""
        turns = self._db.scalars(self._select(c.turn).where(~c.undone).order_by(c.id.desc()))
        return list(dict.fromkeys(turns))

    def of_turn(self, turn: int) -> list[Undoable]:
        return self._find(c.turn == turn, order=c.id)
