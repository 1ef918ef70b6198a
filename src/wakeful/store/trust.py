"""Approvals, and the marks on what exposed turns wrote."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

from sqlalchemy import bindparam, select

from wakeful.domain.approvals import Action, Approval, ApprovalState
from wakeful.domain.changes import Change
from wakeful.domain.turns import Turn
from wakeful.policy.trust import STANDING
from wakeful.store.databases.locks import MARKS
from wakeful.store.restoring import journal
from wakeful.store.rows import Records, Rows, Transaction, prepared
from wakeful.store.schema import approvals, marks

c = approvals.c
# A file that had this in its name would only mark more than itself.
_TREE = "/\x7f*"
_STANDING = re.compile(rf"agents/[^/]+/({'|'.join(map(re.escape, STANDING))})(/|$)", re.IGNORECASE)
_MARKED = select(marks.c.path)
_IN_STATE = prepared(approvals, Approval).where(c.state == bindparam("state"))


class Approvals(Records[Approval]):
    table = approvals
    signals = Change.WORK
    value = Approval

    def draft(self, turn: Turn, actions: list[Action]) -> int:
        number = self._insert(
            turn=turn.id,
            at=self._now,
            conversation=turn.conversation,
            actions=actions,
            state=ApprovalState.DRAFT,
        )
        journal.note(self._transaction, approvals, id=number, agent=self._agent)
        return number

    def get(self, approval_id: int) -> Approval | None:
        return self._first(c.id == approval_id)

    def of_turn(self, turn: int) -> list[Approval]:
        return self._find(c.turn == turn, order=c.id)

    def of_turns(self, turns: Collection[int]) -> list[Approval]:
        return self._find(c.turn.in_(turns), order=c.id) if turns else []

    def in_state(self, *states: ApprovalState) -> list[Approval]:
        found = (one for state in states for one in self._read(_IN_STATE, state=state))
        return sorted(found, key=lambda approval: approval.id)

    def change(self, approval: Approval, **values: Any) -> None:
        self._update(c.id == approval.id, **values)


class Marks(Rows):
    """Paths within the home are kept relative to it, so that a moved home keeps its marks.

    A mark holds for every agent: two can have a folder in common.
    """

    table = marks

    def __init__(self, transaction: Transaction, agent: str) -> None:
        super().__init__(transaction, agent)
        self._home = transaction.home
        self._workspace = transaction.home / "agents" / agent
        self._marked: set[str] | None = None

    def read_anew(self, locked: Collection[str]) -> None:
        self._marked = None

    def _name(self, path: Path) -> str:
        name = path.relative_to(self._home) if path.is_relative_to(self._home) else path
        return os.fsencode(name).decode(errors="replace")

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.clear(path)
            self._insert(path=self._name(path))
            journal.note(self._transaction, marks, agent=self._agent, path=self._name(path))

    def clear(self, path: Path) -> None:
        self._transaction.lock(MARKS)
        self._marked = None
        removal = marks.delete().where(marks.c.path == self._name(path))
        self._changed(self._db.execute(removal).rowcount)

    def among(self, paths: Iterable[Path]) -> set[Path]:
        """Returns the marked paths, under any spelling that macOS takes for the same file.

        A folder's mark never covers a standing file.
        """
        if self._marked is None:
            self._marked = {_normalised(name) for name in self._values_of(_MARKED)}
        if not self._marked:
            return set()
        trees = tuple(name.partition(_TREE)[0] + "/" for name in self._marked if _TREE in name)
        names = ((path, _normalised(self._name(path))) for path in paths)
        return {
            path
            for path, name in names
            if name in self._marked or (f"{name}/".startswith(trees) and not self._stands(name))
        }

    def _stands(self, name: str) -> bool:
        return bool(_STANDING.match(name)) or f"{name}/".startswith(self._linked_standing)

    @cached_property
    def _linked_standing(self) -> tuple[str, ...]:
        """Returns where this agent's standing files are, once links are followed."""
        real = (Path(os.path.realpath(self._workspace / name)) for name in STANDING)
        return tuple(f"{_normalised(self._name(path))}/" for path in real)

    def names(self) -> set[str]:
        return set(self._values_of(_MARKED))

    def exist(self) -> bool:
        return bool(self._values_of(_MARKED))

    def trees(self) -> list[tuple[Path, str]]:
        """Returns each folder that is marked whole, with the mark's tag."""
        parts = (name.partition(_TREE) for name in self._values_of(_MARKED))
        return [(self._home / folder, tag) for folder, is_tree, tag in parts if is_tree]

    def tree(self, folder: Path, tag: str) -> Path:
        """Returns the name to add or clear for a mark on all that is in a folder, now or later."""
        return Path(f"{folder}{_TREE}{tag}")

    def under(self, folder: Path) -> list[Path]:
        """Returns what is marked in a folder, and the folder itself if it is marked whole."""
        found = (self._home / n.partition(_TREE)[0] for n in self._values_of(_MARKED))
        inside = {path for path in found if path.is_relative_to(folder)}
        return sorted(inside | self.among([folder]))

    def clear_under(self, folder: Path) -> int:
        self._transaction.lock(MARKS)
        names = self._values_of(_MARKED)
        found = [n for n in names if (self._home / n.partition(_TREE)[0]).is_relative_to(folder)]
        for name in found:
            self.clear(self._home / name)
        return len(found)


def _normalised(name: str) -> str:
    return normalize("NFC", name).casefold()
