"""When news about a key is only a repeat."""

from wakeful.domain.events import Incident

LAPSE = 6 * 3600.0
"""Many senders never say that trouble is over. After this long without a repeat, it is news."""


def repeats(incident: Incident | None, at: float, *, urgent: bool) -> bool:
    """Something that has become urgent is news too."""
    return bool(incident and at - incident.last_at < LAPSE and (incident.urgent or not urgent))
