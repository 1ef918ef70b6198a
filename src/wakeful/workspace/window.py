"""Chooses how much of a growing list is shown, so that its start seldom moves.

A provider's cache serves a request only as far as it begins like an earlier one. A window that
drops its oldest entry for each new one would begin differently every time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile

# Shares that make a whole can add up to a little more.
FULL = 1 + 1e-9


@dataclass(frozen=True)
class Item:
    at: float
    share: float
    """How much of the window it takes, which holds 1."""
    can_begin: bool = True


def fitting(items: Sequence[Item]) -> int:
    """Returns how many of the items fit. They are given newest first."""
    filled = accumulate(item.share for item in items)
    return len(list(takewhile(lambda share: share <= FULL, filled)))


def stepped(items: Sequence[Item]) -> int:
    """Returns how many to show: all if they fit, and else enough to fill at least half.

    Of the places where the window could begin, it takes the one at the roundest time. That place
    stays the roundest while items are added, until it no longer fits or a rounder one has half a
    window after it. So nothing needs to be stored, and a long silence is a likely place.
    """
    most = fitting(items)
    if most == len(items):
        return most
    filled = list(accumulate(item.share for item in items))
    beginnings = [index for index, item in enumerate(items) if item.can_begin]
    places = [
        (_roundness(items[before].at, items[first].at), first + 1)
        for first, before in pairwise(beginnings)
        if first < most and filled[first] >= 0.5
    ]
    return max(places)[1] if places else most


def _roundness(start: float, end: float) -> int:
    """Returns how round, in binary, the roundest millisecond between two times is."""
    return (int(start * 1000) ^ int(end * 1000)).bit_length()
