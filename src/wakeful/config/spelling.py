"""Suggests what a misspelt name was meant to be."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(typed: str, names: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in names}
    close = get_close_matches(typed.lower(), by_lower, n=1)
    return by_lower[close[0]] if close else None


def did_you_mean(typed: str, names: Iterable[str], shown_as: str = "{}") -> str | None:
    """Returns "did you mean NAME?" if a name is close. `shown_as` formats that name."""
    if guess := nearest(typed, names):
        return f"did you mean {shown_as.format(guess)}?"
    return None
