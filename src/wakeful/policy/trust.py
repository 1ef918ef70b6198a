"""What a turn may change, and how long outside text stays in a conversation."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase

from wakeful.domain.causes import Lane

SILENCE = 1800.0
_REMEMBER = re.compile(r"^(please,? )?(remember|note)( that|:|,)? ")


class Zone(Enum):
    """The kinds of place that a file can be in."""

    RUNTIME = auto()
    STANDING = auto()
    WIKI = auto()
    WORKSPACE = auto()
    DIRS = auto()


class Verdict(Enum):
    ALLOW = auto()
    ASK = auto()
    REFUSE = auto()


def may_write(zone: Zone, lane: Lane, *, exposed: bool, granted: bool) -> Verdict:
    if zone is Zone.RUNTIME:
        return Verdict.REFUSE
    if not exposed or zone is Zone.WIKI:
        return Verdict.ALLOW
    # No grant covers a standing file: what gets in there steers every later turn.
    if zone is Zone.STANDING:
        return Verdict.ASK
    if granted or (zone is Zone.WORKSPACE and lane is Lane.CONVERSATION):
        return Verdict.ALLOW
    return Verdict.ASK


def own_words(note: str, messages: Sequence[str]) -> bool:
    """Whether a note is whole sentences of the owner's. Half of one could mean the opposite."""
    said = {sentence for message in messages for sentence in _sentences(message)}
    return bool(noted := _sentences(note)) and noted <= said


def _sentences(text: str) -> set[str]:
    found = (part.strip(" \t\r.!-*").casefold() for part in re.split(r"(?<=[.!?])\s|\n", text))
    return {_REMEMBER.sub("", sentence) for sentence in found if sentence}


def live_since(times: Sequence[float], now: float) -> float:
    """When the last long silence ended. Outside text from before then is shown only as a stub."""
    start = now
    for at in sorted(times, reverse=True):
        if start - at >= SILENCE:
            break
        start = min(start, at)
    return start


def granted_command(command: str, patterns: Sequence[str]) -> bool:
    """Whether every part of a command line matches. One that hides a part in another does not."""
    if "*" in patterns:
        return True
    if re.search(r"`|\$\(|[<>]\(|\$'", command):
        return False
    # A quote keeps its contents together; outside one, these characters begin another command.
    pieces = re.findall(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\d?>&\d|.""", command, re.DOTALL)
    parts = "".join("\0" if p in tuple(";&|()\n") else p for p in pieces).split("\0")
    hiding = {"#", "'", '"'} & set(pieces) or "<<" in command
    words = [" ".join(part.split()) for part in parts if part.strip()]
    return not hiding and all(_matches(one, patterns) for one in words)


def _matches(command: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(command, p) or command == p.removesuffix(" *") for p in patterns)
