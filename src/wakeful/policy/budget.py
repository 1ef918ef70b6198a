"""The daily ceiling, and the steps on the way to it."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from wakeful.domain.causes import Share
from wakeful.policy.sharing import Pot

LOW = 0.8
"""From this share on, normal events cause no turn."""
BACKGROUND = 0.9
"""Background turns never spend past this share, so the owner can still be answered."""
# Of the total, another agent's background work, or its conversation, leaves this part of an
# equal share to each. The rest goes to whoever has work.
_SURE, _SURE_FOR_TALK = 0.5, 0.25
_LEAST_OUTPUT = 256
# Work stops while this many output tokens are still affordable, which leaves enough to sum it up.
_LEAST_OUTPUT_TO_GO_ON = 2048


@dataclass(frozen=True)
class Day:
    name: str
    start: float
    end: float


def day_of(now: float, zone: tzinfo) -> Day:
    midnight = datetime.fromtimestamp(now, zone).replace(
        hour=0, minute=0, second=0, microsecond=0, fold=0
    )
    following = midnight + timedelta(days=1)
    return Day(midnight.date().isoformat(), midnight.timestamp(), following.timestamp())


@dataclass(frozen=True)
class Money:
    day: Day
    limit: float
    spent: float = 0
    reserved: float = 0
    idle_share: float = 1
    idle_used: float = 0
    """What plan work and autonomy have spent or reserved."""
    short: frozenset[Share] = frozenset()
    """Shares that were refused a request under this limit today."""
    free: bool = False
    """A model that costs nothing is never held for money."""
    pot: Pot | None = None

    @property
    def episode(self) -> str:
        """Returns a value that changes whenever there is new money."""
        shared = f":{self.pot.limit}:{self.pot.renews_at}:{self.pot.agents}" if self.pot else ""
        return f"{self.day.name}:{self.limit}{shared}"

    @property
    def renews_at(self) -> float:
        return min(self.day.end, self.pot.renews_at) if self.pot else self.day.end

    def past(self, share: float) -> bool:
        return not self.free and self.spent >= self.limit * share

    def left(self, share: Share) -> float:
        return min(self.own_left(share), self.pot_left(share))

    def total_binds(self, share: Share) -> bool:
        return self.pot_left(share) < self.own_left(share)

    def pot_left(self, share: Share) -> float:
        if not (pot := self.pot):
            return math.inf
        if share is Share.CONVERSATION:
            return pot.limit - pot.used - pot.kept_for_others(_SURE_FOR_TALK)
        return pot.limit * BACKGROUND - pot.used - pot.kept_for_others(_SURE)

    def own_left(self, share: Share) -> float:
        most = 1 if share is Share.CONVERSATION else BACKGROUND
        left = self.limit * most - self.spent - self.reserved
        idle_left = self.limit * self.idle_share - self.idle_used
        return min(left, idle_left) if share is Share.IDLE else left

    @property
    def idle_spent(self) -> bool:
        used_up = not self.free and self.idle_used >= self.limit * self.idle_share
        return used_up or not self.idle_share or Share.IDLE in self.short


def affordable_output(
    left: float, input_usd: float, token_usd: float, wanted: int, *, going_on: bool = False
) -> int | None:
    """Returns the output limit whose worst case is affordable, or None if no useful one is.

    `going_on` is set for a turn's later steps, until it has been told to finish.
    """
    if input_usd + token_usd * wanted <= max(left, 0):
        return wanted
    limit = int((left - input_usd) / token_usd) if token_usd else 0
    least = _LEAST_OUTPUT_TO_GO_ON if going_on else _LEAST_OUTPUT
    return limit if limit >= least else None
