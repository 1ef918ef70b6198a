"""When to try again after a failure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wakeful.domain.causes import Lane
from wakeful.domain.messages import Delivery, Message
from wakeful.domain.turns import Turn
from wakeful.policy.budget import Money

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
# The wait doubles for each such share of the day's budget that failed turns have cost.
_DOUBLING_SHARE = 0.01
_LONGEST_AFTER_FIRST_LOSS = 60.0
_MOST_LOST_SHARE = 0.25
_WAITS_WITHIN_TURN = (2.0, 5.0, 15.0)
_LONGEST_WITHIN_TURN = 60.0
# A turn that has read fewer tokens is cheap to start again.
_WORTH_KEEPING = 10_000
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
    lost_usd: float = 0
    """What its failed turns have cost today."""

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
    usd: float,
    money: Money,
) -> Outage:
    """Returns the outage after a turn has failed that cost `usd`."""
    if before and now - before.until >= _FORGOTTEN_AFTER:
        before = None
    since = before.since if before else now
    wait = max(stated_wait(retry_after), backoff(since, now, _MODEL_LONGEST))
    wait = max(wait, _AFTER_SPENDING) if costly else wait
    lost_before = before.lost_usd if before and before.failed_at >= money.day.start else 0
    if usd:
        wait = max(wait, _wait_after_loss(lost_before, usd, money, now))
    lasting = needs_owner or now + wait - since >= _NOTICE_AFTER
    lanes = sorted({turn.lane, *before.lanes}) if before else [turn.lane]
    stated, lost = bool(retry_after), lost_before + usd
    return Outage(turn.model, since, now, now + wait, stated, lasting, error, lanes, lost)


def _wait_after_loss(lost_before: float, usd: float, money: Money, now: float) -> float:
    """Returns a wait that grows with the money lost, since the next try may lose as much again."""
    limit = min(money.limit, money.pot.limit) if money.pot else money.limit
    share = (lost_before + usd) / max(limit, lost_before + usd)
    if lost_before and share >= _MOST_LOST_SHARE:
        return max(_AFTER_SPENDING, money.renews_at - now)
    longest = _AFTER_SPENDING if lost_before else _LONGEST_AFTER_FIRST_LOSS
    return min(longest, _SHORTEST * math.pow(2, share / _DOUBLING_SHARE))


def wait_within_turn(failures: int, retry_after: float | None, tokens: int) -> float | None:
    """Returns when to send a later step again that has failed for free, or None to end the turn.

    Another turn would pay again for the `tokens` that this one has read.
    """
    if failures > len(_WAITS_WITHIN_TURN) or (tokens < _WORTH_KEEPING and not retry_after):
        return None
    wait = max(stated_wait(retry_after), _WAITS_WITHIN_TURN[failures - 1])
    return wait if wait <= _LONGEST_WITHIN_TURN else None


def after_success(before: Outage, lane: Lane) -> Outage | None:
    """Returns what is left of an outage after a turn in this lane has succeeded.

    Only a whole turn ends an outage: a provider can pass every first step and fail the next.
    """
    lanes = [other for other in before.lanes if other != lane]
    # The provider works again, so the other lane need not wait for tomorrow's budget.
    until = before.until if before.stated else min(before.until, before.failed_at + _AFTER_SPENDING)
    return replace(before, lanes=lanes, until=until) if lanes else None


def next_send(message: Message, now: float, *, unknown: bool, stated: float | None) -> float | None:
    """Returns when to try a part again after a passing failure, or None to give it up as sent.

    `unknown` says that it may have arrived, and `stated` is the wait that the service asked for.
    """
    doubts = message.doubts + 1 if unknown else message.doubts
    most = _MOST_CRASHES if message.state is Delivery.SENDING else _MOST_DOUBTS
    if doubts > most:
        return None
    return now + (stated_wait(stated) or backoff(message.at, now, CHANNEL_LONGEST))
