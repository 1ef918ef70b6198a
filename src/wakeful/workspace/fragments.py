"""Stray lines from the agent's memory, for wakes by noise."""

from contextlib import suppress
from pathlib import Path

from wakeful.domain.errors import BadInput
from wakeful.workspace import checklist, files
from wakeful.workspace.places import Workspace

_MOST_FILES = 50
_HEAD_BYTES = 20_000


def fragments(workspace: Workspace) -> dict[Path, list[str]]:
    """Returns the lines by file, so that the caller can leave out the files that are marked."""
    notes = sorted((workspace.root / "memory").glob("*.md"))[-_MOST_FILES:]
    found = {}
    for name in ("MEMORY.md", *(f"memory/{note.name}" for note in notes)):
        path = workspace.own(name)
        with suppress(BadInput, OSError):
            lines = checklist.open_in(files.read_text(path, _HEAD_BYTES))
            found[path] = [f"{line} (in {files.printed(name)})" for line in lines]
    return found
