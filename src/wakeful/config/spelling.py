"""Suggestions for a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(typed: str, names: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in names}
    close = get_close_matches(typed.lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None
