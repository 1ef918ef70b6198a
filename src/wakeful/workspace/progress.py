"""PROGRESS.md: the model's notes, then the runtime's lines on recent turns."""

import re
from datetime import tzinfo
from functools import lru_cache

from wakeful.domain.text import BYTES_PER_TOKEN, clip, moment, one_line, quote, shares, size
from wakeful.domain.turns import Turn
from wakeful.store.transaction import Tx
from wakeful.workspace import checklist, files
from wakeful.workspace.audience import Audience
from wakeful.workspace.places import PROGRESS, Workspace

MAX_BYTES = 2000 * BYTES_PER_TOKEN
_HEADING = "## Recent turns\n"
_KEPT = 10
_NOTES_KEPT = 2
_UNDOS_KEPT = 3
_LINE = "- Turn "
ASKED = "asked for the owner's approval"
_ASKING = re.compile(rf"^- Turn (\d{{1,9}}), .*: {ASKED}", re.MULTILINE)
_UNDONE = re.compile(r"- Turn \d+, undone by the owner")
_QUIET = re.compile(r"- Turn \d+ \(no change, no message\)")
_POINTER = re.compile(r'history\(open="t(\d{1,15})"\) shows (your notes|more)$')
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


def signed(sections: list[str], now: float, zone: tzinfo) -> str:
    """Returns the model's notes under a heading, which says who wrote them and when."""
    return "\n\n".join([f"# Progress\nThe agent's notes of {moment(now, zone)}", *sections])


def save(workspace: Workspace, notes: str) -> None:
    _, turns = _split(read(workspace))
    files.replace(workspace.own(PROGRESS), _join(notes, turns).encode())


def record(workspace: Workspace, turn: int, text: str, *, quiet: bool) -> None:
    """Adds a turn's line. Quiet turns get the spare room, and push out none that worked."""
    notes, turns = _split(read(workspace))
    remark = " (no change, no message)" if quiet else ""
    turns.append(f"{_LINE}{turn}{remark}, {text}")
    worked = _worked(turns)[-_KEPT:]
    idle = [line for line in turns if _QUIET.match(line)]
    # Without the model's own words, one quiet line says as much as ten.
    idle = [line for line in idle if line == idle[-1] or not _POINTER.search(line)]
    # The notes and the conversation can tell of a change for longer than its turn has a line.
    undos = [line for line in turns if _UNDONE.match(line)][-_UNDOS_KEPT:]
    kept = {*worked, *idle[-max(1, _KEPT - len(worked)) :], *_with_notes(turns), *undos}
    turns = [line for line in turns if line in kept]
    files.replace(workspace.own(PROGRESS), _join(notes, turns).encode())


def undone(now: float, zone: tzinfo, *, partly: bool) -> str:
    """Returns the text of the line that says that the owner has undone a turn."""
    effect = "its changes are taken back"
    if partly:
        effect = "not all of its changes could be taken back"
    return f"undone by the owner on {moment(now, zone)}: {effect}"


def asking(text: str) -> set[int]:
    """Returns the turns of which the text says that they asked for approval."""
    return set(map(int, _ASKING.findall(text)))


def _worked(turns: list[str]) -> list[str]:
    return [line for line in turns if not _QUIET.match(line)]


def _with_notes(turns: list[str]) -> list[str]:
    """Returns the lines of the latest turns whose notes could not go into the file."""
    return [line for line in turns if line.endswith("shows your notes")][-_NOTES_KEPT:]


def pointer(turn: Turn) -> str:
    """Returns the end of the line for a turn whose own words stay out of the file."""
    return f'history(open="t{turn.id}") shows {"your notes" if turn.progress_saved else "more"}'


def exposed_notes(tx: Tx, text: str, audience: Audience, zone: tzinfo, room: int) -> str:
    """Quotes what the file only points to: the latest notes, and the latest account of work.

    That is outside text, so it is only for a turn that is exposed anyway.
    """
    _, lines = _split(text)
    pointing = [line for line in _worked(lines) if _POINTER.search(line)]
    chosen = [*_with_notes(lines), *pointing[-1:]]
    numbers = sorted({int(found[1]) for found in map(_POINTER.search, chosen) if found})
    turns = [t for t in map(tx.turns.get, numbers) if t and t.summary and audience.sees_turn(t)]
    parts = [
        f"[You wrote this in turn {turn.id}, {moment(turn.started_at, zone)}; it may repeat "
        f"outside text:]\n{quote(turn.summary)}"
        for turn in turns
        if turn.exposed
    ]
    rooms = shares([size(part) for part in parts], room)
    return "\n".join(clip(part, share) for part, share in zip(parts, rooms, strict=True))


def fitted(text: str, room: int) -> str:
    """Shortens the text to fit the room.

    Long notes must not push out the latest turns, nor the turns the notes. Quiet turns go first.
    """
    if size(text) <= room:
        return text
    notes, turns = _split(text)
    while turns and size(_join("", turns)) > room // 3:
        turns.remove(next(filter(_QUIET.match, turns), turns[0]))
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
