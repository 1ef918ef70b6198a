"""How often a source that cannot push is asked."""

TALKING, WORKING, IDLE = 60.0, 300.0, 900.0
_LINGERS = 900.0


def interval(owner_at: float, worked_at: float, now: float) -> float:
    """Returns how many seconds to wait between polls.

    `owner_at` is when the owner last wrote, and `worked_at` is when there was last a turn or
    something waiting for one.
    """
    if now - owner_at < _LINGERS:
        return TALKING
    return WORKING if now - worked_at < _LINGERS else IDLE
