"""Which mind takes a turn."""

from collections.abc import Mapping
from dataclasses import dataclass

from wakeful.config.minds import DEFAULT, FALLBACK
from wakeful.domain.causes import Queue, Share
from wakeful.policy.budget import LOW, Money
from wakeful.policy.retry import Outage


@dataclass(frozen=True)
class MindState:
    name: str = DEFAULT
    label: str = ""
    unready: str | None = None
    """What keeps it from being used, with its fix."""
    no_tools: bool = False
    outage: Outage | None = None
    free: bool = False
    short: frozenset[Share] = frozenset()
    external: bool = False
    unmetered: bool = False
    refuses_outside_text: bool = False

    def down(self, cause: Queue, now: float) -> bool:
        outage = self.outage
        return bool(self.unready or (outage and outage.holds(cause.lane) and now < outage.until))


def choose(
    minds: Mapping[str, MindState], name: str, cause: Queue, money: Money, now: float
) -> MindState:
    """Returns the cause's own mind, or the fallback.

    The fallback is chosen if it can run, and the cause's mind is down or money is low.
    """
    mind, fallback = minds[name], minds.get(FALLBACK)
    refused = mind.short & {Share.CONVERSATION, cause.share}
    expensive = not mind.free and (money.spent >= money.limit * LOW or refused)
    usable = fallback and not fallback.down(cause, now)
    return fallback if fallback and usable and (expensive or mind.down(cause, now)) else mind
