"""Urgent events that reach the owner as they came."""

from collections.abc import Sequence
from dataclasses import dataclass

RELAY_AFTER = 60.0
PERIOD = 600.0
_SINGLES = 5
_MERGED_GAP = 60.0


@dataclass(frozen=True)
class Relays:
    singles: int
    """How many of the events that are due may go out one by one."""
    merge_at: float
    """When the rest may go out as one message."""


def plan_relays(singles: Sequence[float], merged: Sequence[float]) -> Relays:
    """Decides how the next relays go out, given the times of those of the last `PERIOD`."""
    return Relays(max(0, _SINGLES - len(singles)), max(merged) + _MERGED_GAP if merged else 0)
