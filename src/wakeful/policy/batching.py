"""How long to wait for more before thinking, speaking or waking again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from wakeful.config.settings import BatchingSettings

SHORT_WINDOW = 2.0
_USUAL_RATE = 0.1
_WEIGHT = 0.05
_FRAGMENT_RATE = 0.18
_LONG_MESSAGE = 120


@dataclass(frozen=True)
class Waiting:
    """Events that wait together."""

    first: float
    last: float
    closed: bool = False
    """They fill a turn, or have had one already, so batching and pacing do not hold them."""
    conversation: str | None = None
    window: float = 0
    """How long the sender must be silent before they are answered."""
    during_sleep: bool = False


def sender_window(times: Sequence[float], last_text: str, settings: BatchingSettings) -> float:
    """Returns the long window for a sender who often follows up, and otherwise the short one."""
    rate = _USUAL_RATE
    for earlier, later in pairwise(times):
        # A backlog is stored at one instant, which says nothing of how it was typed.
        if later > earlier:
            rate += _WEIGHT * ((later - earlier <= settings.window) - rate)
    if last_text.rstrip().endswith(("?", ".", "!")) or len(last_text) > _LONG_MESSAGE:
        rate /= 2
    return settings.window if rate > _FRAGMENT_RATE else min(SHORT_WINDOW, settings.window)


def quiet_at(batch: Waiting, silence: float, settings: BatchingSettings) -> float:
    """Returns when the batch closes, if nothing more arrives."""
    return min(batch.last + silence, batch.first + settings.max_wait)


def think_at(batch: Waiting, settings: BatchingSettings, low_budget: bool) -> float:
    """Returns when a turn for the owner's messages may start."""
    if batch.closed or not batch.window:
        return batch.first
    if not settings.eager:
        return quiet_at(batch, settings.window, settings)
    if low_budget:
        return quiet_at(batch, batch.window, settings)
    if batch.last > batch.first:
        return quiet_at(batch, min(SHORT_WINDOW, batch.window), settings)
    return batch.first


def next_gap(last_gap: float | None, productive: bool, settings: BatchingSettings) -> float:
    """Returns the gap after a turn for normal events. It doubles after an unproductive one."""
    if productive:
        return settings.gap
    return max(settings.gap, min(2 * (last_gap or settings.gap), settings.max_gap))
