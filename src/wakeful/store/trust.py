"""Approvals, and the marks on what exposed turns wrote."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unicodedata import normalize

from sqlalchemy import Connection, bindparam, select

from wakeful.domain.approvals import Action, Approval, ApprovalState
from wakeful.domain.turns import Turn
from wakeful.store.rows import Records, Rows, prepared
from wakeful.store.schema import approvals, marks

c = approvals.c
_IN_STATE = prepared(approvals, Approval).where(c.state.in_(bindparam("states"))).order_by(c.id)


class Approvals(Records[Approval]):
    table = approvals
    value = Approval

    def draft(self, turn: Turn, action: Action) -> int:
        return self._insert(
            turn=turn.id,
            at=self._now,
            conversation=turn.conversation,
            actions=[action],
            state=ApprovalState.DRAFT,
        )

    def get(self, approval_id: int) -> Approval | None:
        return self._first(c.id == approval_id)

    def in_state(self, *states: ApprovalState) -> list[Approval]:
        return self._read(_IN_STATE, states=states)

    def change(self, approval: Approval, **values: Any) -> None:
        self._update(c.id == approval.id, **values)


class Marks(Rows):
    """Paths within the home are kept relative to it, so that a moved home keeps its marks.

    A mark holds for every agent: two can have a folder in common.
    """

    table = marks

    def __init__(self, connection: Connection, agent: str, now: float, home: Path) -> None:
        super().__init__(connection, agent, now)
        self._home = home
        self._marked: set[str] | None = None

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._home) if path.is_relative_to(self._home) else path)

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.clear(path)
            self._insert(path=self._name(path))

    def clear(self, path: Path) -> None:
        self._marked = None
        self._db.execute(marks.delete().where(marks.c.path == self._name(path)))

    def among(self, paths: Iterable[Path]) -> set[Path]:
        """Those that are marked under any spelling that macOS takes for the same file."""
        if self._marked is None:
            self._marked = {_fold(name) for name in self._db.scalars(select(marks.c.path))}
        return {path for path in paths if self._marked and _fold(self._name(path)) in self._marked}


def _fold(name: str) -> str:
    return normalize("NFC", name).casefold()
