"""When to try again after a failure."""

from dataclasses import dataclass

_SHORTEST = 2.0
_MODEL_LONGEST = 300.0
CHANNEL_LONGEST = 60.0
# A blip shorter than this is not worth a message.
_NOTICE_AFTER = 15.0
_FORGOTTEN_AFTER = 3600.0


def backoff(since: float, now: float, longest: float) -> float:
    """Half as long as the trouble has lasted: exponential, with no count to keep."""
    return min(longest, max(_SHORTEST, (now - since) / 2))


@dataclass(frozen=True)
class Outage:
    model: str
    since: float
    failed_at: float
    until: float
    stated: bool
    """Whether the provider named the time itself."""
    lasting: bool
    error: str


def after_failure(
    before: Outage | None,
    model: str,
    error: str,
    now: float,
    *,
    retry_after: float | None,
    needs_owner: bool,
) -> Outage:
    since = before.since if before and now - before.until < _FORGOTTEN_AFTER else now
    wait = max(retry_after or 0, backoff(since, now, _MODEL_LONGEST))
    lasting = needs_owner or now + wait - since >= _NOTICE_AFTER
    return Outage(model, since, now, now + wait, bool(retry_after), lasting, error)
