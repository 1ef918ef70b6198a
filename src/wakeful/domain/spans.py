"""Stretches of time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

DAY = 86400


class Span(NamedTuple):
    start: float
    end: float


def joined(spans: Iterable[Sequence[float]]) -> list[Span]:
    """Returns the spans in order, joining those that touch and dropping empty ones."""
    found: list[Span] = []
    for start, end in sorted(map(tuple, spans)):
        if found and start <= found[-1].end:
            found[-1] = Span(found[-1].start, max(end, found[-1].end))
        elif start < end:
            found.append(Span(start, end))
    return found


def covering(spans: Iterable[Span], now: float) -> Span | None:
    return next((span for span in spans if span.start <= now < span.end), None)
