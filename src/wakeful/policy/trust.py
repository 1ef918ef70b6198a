"""What a turn may change, and how long outside text stays in a conversation."""

from collections.abc import Sequence
from enum import Enum, auto

from wakeful.domain.turns import Lane

SILENCE = 1800.0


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


def live_since(times: Sequence[float], now: float) -> float:
    """When the last long silence ended. Outside text from before then is shown only as a stub."""
    start = now
    for at in sorted(times, reverse=True):
        if start - at >= SILENCE:
            break
        start = min(start, at)
    return start
