"""PROGRESS.md: the model's notes, then the runtime's lines on recent turns."""

import re
from functools import lru_cache

from wakeful.domain.text import BYTES_PER_TOKEN, clip, one_line, size
from wakeful.workspace import checklist, files
from wakeful.workspace.places import PROGRESS, Workspace

MAX_BYTES = 2000 * BYTES_PER_TOKEN
_HEADING = "## Recent turns\n"
_KEPT = 10
_LINE = "- Turn "
_NEXT = re.compile(r"^#+ next\b.*\n((?:(?!#).*\n?)*)", re.I | re.MULTILINE)
_NOTHING = re.compile(r"\W*(no|none|nothing|n/?a|a?wait(ing)?|stand(ing)? ?by|idle)\b", re.I)


def _split(text: str) -> tuple[str, list[str]]:
    """Returns the notes, which are not the runtime's to drop, and the runtime's own lines."""
    notes, _, below = text.partition(_HEADING)
    lines = below.splitlines()
    others = "\n".join(line for line in lines if not line.startswith(_LINE)).strip()
    turns = [line for line in lines if line.startswith(_LINE)]
    return f"{notes.rstrip()}\n\n{others}".strip(), turns


def _join(notes: str, turns: list[str]) -> str:
    return f"{notes}\n\n{_HEADING}" + "\n".join(turns) + "\n" if turns else f"{notes}\n"


def read(workspace: Workspace) -> str:
    path = workspace.own(PROGRESS)
    return files.read_text(path) if path.exists() else ""


def save(workspace: Workspace, notes: str) -> None:
    _, turns = _split(read(workspace))
    files.replace(workspace.own(PROGRESS), _join(notes, turns).encode())


def record(workspace: Workspace, line: str) -> None:
    notes, turns = _split(read(workspace))
    turns = [*turns, _LINE + line][-_KEPT:]
    files.replace(workspace.own(PROGRESS), _join(notes, turns).encode())


def fitted(text: str, room: int) -> str:
    """Shortens the text to fit the room.

    Long notes must not push out the latest turns, nor the turns the notes.
    """
    if size(text) <= room:
        return text
    notes, turns = _split(text)
    while turns and size(_join("", turns)) > room // 3:
        turns.pop(0)
    return _join(clip(notes, room - size(_join("", turns))), turns)


def open_threads(workspace: Workspace) -> list[str]:
    """Returns what the notes name as next, unless that is nothing, or to wait."""
    return _open_threads(workspace, files.signature(f"{workspace.root}/{PROGRESS}"))


@lru_cache(maxsize=64)
def _open_threads(workspace: Workspace, _: files.Signature | None) -> list[str]:
    """Reads the open threads once for each version of the file, since every pass asks."""
    section = _NEXT.search(read(workspace))
    lines = checklist.open_in(section[1]) if section else []
    return [one_line(line, 300) for line in lines if not _NOTHING.match(line)][:_KEPT]
