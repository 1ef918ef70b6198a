"""How often a source that cannot push is asked."""

TALKING, WORKING, IDLE = 60.0, 300.0, 900.0
_LINGERS = 900.0


def interval(owner_at: float, worked_at: float, now: float) -> float:
    """By when the owner last wrote, and when there was last a turn or something waiting for one."""
    if now - owner_at < _LINGERS:
        return TALKING
    return WORKING if now - worked_at < _LINGERS else IDLE
