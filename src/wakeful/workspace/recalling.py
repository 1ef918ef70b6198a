"""Words the passages that a search has found, each with who wrote it and when."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo

from wakeful.policy.recall import CREDIT, Passage
from wakeful.store.passages import FILE
from wakeful.store.transaction import Tx
from wakeful.workspace import files
from wakeful.workspace.places import Workspace

_MOST_STUBS = 2
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def is_outside(tx: Tx, workspace: Workspace, passage: Passage) -> bool:
    """Says whether a passage is outside text.

    A file's mark is looked up now, since it can come and go while the file stays.
    """
    return passage.outside or (
        passage.kind == FILE and bool(tx.marks.among([workspace.own(passage.place)]))
    )


def day(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%a %Y-%m-%d}"


def source(passage: Passage, zone: tzinfo) -> str:
    """Says where a passage is from, and when.

    A file's time is only that of its last change, so a date in the line or the name goes first.
    """
    when = day(passage.at, zone)
    if passage.kind == FILE:
        dated = CREDIT.search(passage.text) or _DAY.search(passage.place)
        return passage.place if dated else f"last changed {when}, {passage.place}"
    if passage.kind == "agent":
        return f"{when}, you"
    return f"{when}, passed on by the owner" if passage.outside else f"{when}, the owner"


def with_date(name: str, text: str, at: float, zone: tzinfo) -> str:
    """Ends a file of notes with its last change, unless its name or each of its lines is dated."""
    lines = (line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    if _DAY.search(name) or all(map(CREDIT.search, lines)):
        return text
    return f"{text.rstrip()}\n\n[Last changed {day(at, zone)}]"


def not_shown(found: Sequence[Passage], texts: Iterable[str]) -> list[Passage]:
    """Returns the passages that none of these texts has, whether quoted or not."""
    if not found:
        return []
    shown = _bare("\n".join(texts))
    return [one for one in found if not _is_in(shown, _bare(one.text))]


def _bare(text: str) -> str:
    return " ".join(word for word in text.split() if word != ">")


def _is_in(shown: str, passage: str) -> bool:
    """A passage can begin with its heading and a colon, though the two stood far apart."""
    return passage in shown or any(
        f"# {passage[: colon.start()]}" in shown and passage[colon.end() :] in shown
        for colon in re.finditer(": ", passage)
    )


def _is_current(workspace: Workspace, passage: Passage) -> bool:
    """A file may have been changed or removed since the last sweep."""
    if passage.kind != FILE:
        return True
    signature = files.signature(f"{workspace.root}/{passage.place}")
    return signature is not None and signature[0] == passage.at


def lines(tx: Tx, workspace: Workspace, found: Sequence[Passage], zone: tzinfo) -> list[str]:
    """Returns a briefing's lines for the passages that were found.

    Outside text is only pointed to, so that a match exposes no turn. Its file's name is left out
    too.
    """
    found = [one for one in found if _is_current(workspace, one)]
    stubs = [one for one in found if is_outside(tx, workspace, one)]
    shown = [f"- {source(one, zone)}: {one.text}" for one in found if one not in stubs]
    return shown + [
        f'- {day(one.at, zone)}: a match with outside text; history(open="p{one.id}") shows it'
        for one in stubs[:_MOST_STUBS]
    ]
