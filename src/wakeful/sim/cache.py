"""A provider's prompt cache, by its documented rules."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from wakeful.domain.text import BYTES_PER_TOKEN, size
from wakeful.domain.turns import Lifetime, Usage
from wakeful.minds.caches import SECONDS, CacheRules, rules_for


class Cache:
    def __init__(self, model: str) -> None:
        self._rules = rules_for(model)
        self._entries: dict[int, tuple[float, int]] = {}
        """For the hash of a request's start: when it was last used, and how long it lasts."""

    def use(self, blocks: Sequence[str], marks: Mapping[int, Lifetime], now: float) -> Usage:
        """Returns what a request's input is billed as. `marks` are its breakpoints, by block."""
        ends = [length // BYTES_PER_TOKEN for length in accumulate(map(size, blocks))]
        if not (rules := self._rules):
            return Usage(ends[-1])
        starts = list(accumulate(map(hash, blocks), lambda start, block: hash((start, block))))
        points = {
            place: rules.seconds or SECONDS[marks[place]]
            for place in (marks if rules.breakpoints else range(len(blocks)))
            if ends[place] >= rules.least_tokens
        }
        hit = self._longest(rules, starts, list(points), now)
        for place, seconds in points.items():
            # Using an entry renews it for as long as it was first kept.
            kept = self._entries[starts[place]][1] if self._holds(starts[place], now) else seconds
            self._entries[starts[place]] = now, kept
        read = 0
        if hit is not None:
            self._entries[starts[hit]] = now, self._entries[starts[hit]][1]
            read = ends[hit] - ends[hit] % rules.step_tokens
        if not rules.breakpoints:
            return Usage(ends[-1], cache_read_tokens=read)
        written = max([read, *(ends[place] for place in points)])
        for_an_hour = max([read, *(ends[p] for p in points if points[p] == SECONDS["1h"])])
        return Usage(ends[-1], 0, read, written - read, for_an_hour - read)

    def _longest(
        self, rules: CacheRules, starts: list[int], points: list[int], now: float
    ) -> int | None:
        """Returns the last block of the longest start that the provider finds."""
        for place in range(max(points, default=-1), -1, -1):
            if self._holds(starts[place], now):
                reach = rules.look_back or len(starts)
                if any(0 <= point - place < reach for point in points):
                    return place
        return None

    def _holds(self, start: int, now: float) -> bool:
        used_at, seconds = self._entries.get(start, (now, 0))
        return now - used_at < seconds
