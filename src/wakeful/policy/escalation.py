"""When and where an alert that the owner has not answered is repeated."""

from collections.abc import Sequence
from dataclasses import dataclass

from wakeful.config.settings import Rung

_GATHER_SECONDS = 60


@dataclass(frozen=True)
class Escalation:
    repeats: bool
    """False if the ladder has been shortened since, and has no entry left for the event."""
    channel: str | None = None
    """With none, it goes where unasked messages go."""
    again_at: float | None = None
    """With none, this was the last time, and the event counts as missed."""


def gathered_until(ladder: Sequence[Rung], now: float) -> float:
    """Returns the time up to which escalations count as due now.

    Gathering them lets neighbours make one message.
    """
    return now + min(_GATHER_SECONDS, ladder[0].after / 10) if ladder else now


def next_escalation(ladder: Sequence[Rung], done: int, now: float) -> Escalation:
    """Decides on an event that is due, and has been repeated `done` times."""
    left = ladder[done:]
    if not left:
        return Escalation(repeats=False)
    # It counts from now, so that after downtime the repeats keep their spacing.
    again_at = now + left[1].after - left[0].after if len(left) > 1 else None
    return Escalation(True, left[0].channel, again_at)
