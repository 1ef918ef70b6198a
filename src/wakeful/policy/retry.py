"""When to try again after a failure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wakeful.domain.causes import Lane
from wakeful.domain.messages import Delivery, Message
from wakeful.domain.turns import Turn

_SHORTEST = 2.0
_MODEL_LONGEST = 300.0
_LONGEST_STATED = 86400.0
CHANNEL_LONGEST = 60.0
STORE_RETRY_SECONDS = 5
# A blip shorter than this is not worth a message.
_NOTICE_AFTER = 15.0
_FORGOTTEN_AFTER = 3600.0
# An agent that spends and then fails must not be run again every few minutes.
_AFTER_SPENDING = 3600.0
# A message that may have arrived is sent once more, and not again and again.
_MOST_DOUBTS = 1
# A crash can come before the request is written, so two in a row must not cost the message.
_MOST_CRASHES = 4


def backoff(since: float, now: float, longest: float) -> float:
    """Returns a wait half as long as the trouble has lasted.

    That grows exponentially, with no count to keep.
    """
    return min(longest, max(_SHORTEST, (now - since) / 2))


def stated_wait(retry_after: float | None) -> float:
    """Returns the wait that a server asked for, up to a day.

    Some servers send a timestamp where seconds belong.
    """
    return min(max(0, retry_after or 0), _LONGEST_STATED)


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
    lanes: Sequence[str]
    """Those that have failed and not finished a turn since."""

    def holds(self, lane: Lane) -> bool:
        return self.stated or lane in self.lanes


def after_failure(
    before: Outage | None,
    turn: Turn,
    error: str,
    now: float,
    *,
    retry_after: float | None,
    needs_owner: bool,
    costly: bool,
) -> Outage:
    if before and now - before.until >= _FORGOTTEN_AFTER:
        before = None
    since = before.since if before else now
    wait = max(stated_wait(retry_after), backoff(since, now, _MODEL_LONGEST))
    wait = max(wait, _AFTER_SPENDING) if costly else wait
    lasting = needs_owner or now + wait - since >= _NOTICE_AFTER
    lanes = sorted({turn.lane, *before.lanes}) if before else [turn.lane]
    return Outage(turn.model, since, now, now + wait, bool(retry_after), lasting, error, lanes)


def after_success(before: Outage, lane: Lane) -> Outage | None:
    """Returns what is left of an outage after a turn in this lane has succeeded.

    Only a whole turn ends an outage: a provider can pass every first step and fail the next.
    """
    lanes = [other for other in before.lanes if other != lane]
    return replace(before, lanes=lanes) if lanes else None


def next_send(message: Message, now: float, *, unknown: bool, stated: float | None) -> float | None:
    """Returns when to try a part again after a passing failure, or None to give it up as sent.

    `unknown` says that it may have arrived, and `stated` is the wait that the service asked for.
    """
    doubts = message.doubts + 1 if unknown else message.doubts
    most = _MOST_CRASHES if message.state is Delivery.SENDING else _MOST_DOUBTS
    if doubts > most:
        return None
    return now + (stated_wait(stated) or backoff(message.at, now, CHANNEL_LONGEST))
