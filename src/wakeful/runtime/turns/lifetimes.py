"""Decides from an agent's own rhythm whether a provider's one-hour cache is worth its price."""

from collections.abc import Sequence
from itertools import pairwise

from wakeful.config.minds import MindSettings
from wakeful.domain.turns import Lifetime, Lifetimes, Turn
from wakeful.minds.caches import SECONDS, rules_for
from wakeful.store.transaction import Tx

_TURNS = 100
_PAUSES = 5
# As shares of the input price: reading costs 0.1, writing 1.25, and writing for an hour 2.
_SAVED_BY_A_HIT = 1.25 - 0.1
_LOST_BY_A_MISS = 2 - 1.25


def lifetimes(tx: Tx, turn: Turn, mind: MindSettings) -> Lifetimes:
    """All turns with tools share the system text, and those of one conversation its history."""
    rules = rules_for(mind.model or "")
    has_choice = rules is not None and rules.seconds is None
    if not has_choice or not turn.cause.traits.has_tools:
        return Lifetimes()
    every, alike = [tx.now], [tx.now]
    for at, cause, conversation in tx.turns.latest_starts(mind.label, _TURNS):
        if cause.traits.has_tools:
            every.append(at)
            if (cause.lane, conversation) == (turn.lane, turn.conversation):
                alike.append(at)
    history = cheaper(alike)
    # A provider refuses a longer lifetime that follows a shorter one.
    return Lifetimes("1h" if history == "1h" else cheaper(every), history)


def cheaper(starts: Sequence[float]) -> Lifetime:
    """Returns the lifetime that would have cost less over the last few pauses.

    The starts are given newest first. A new agent begins with the hour.
    """
    gaps = (later - earlier for later, earlier in pairwise(starts))
    pauses = [gap for gap in gaps if gap >= SECONDS["5m"]][:_PAUSES]
    misses = sum(pause >= SECONDS["1h"] for pause in pauses)
    return "1h" if (_PAUSES - misses) * _SAVED_BY_A_HIT > misses * _LOST_BY_A_MISS else "5m"
