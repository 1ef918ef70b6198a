"""Stray lines from the agent's memory, for wakes by noise."""

from contextlib import suppress

from wakeful.domain.errors import BadInput
from wakeful.store.transaction import Tx
from wakeful.workspace import checklist, files
from wakeful.workspace.places import Workspace

_MOST_FILES = 50
_HEAD_BYTES = 20_000


def fragments(tx: Tx, workspace: Workspace) -> list[str]:
    notes = sorted((workspace.root / "memory").glob("*.md"))[-_MOST_FILES:]
    paths = [workspace.own(name) for name in ("MEMORY.md", *(f"memory/{n.name}" for n in notes))]
    marked, found = tx.marks.among(paths), []
    for path in (path for path in paths if path not in marked):
        with suppress(BadInput, OSError):
            found += checklist.open_in(files.read_text(path, _HEAD_BYTES))
    return found
