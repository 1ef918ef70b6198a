"""Tells an auto-responder that does not say what it is from an owner who writes a lot."""

from collections.abc import Sequence

MOST_A_DAY = 60
_MOST_AN_HOUR = 20
_MOST_ALIKE = 3
_SHORT = 20


def is_loop(text: str, earlier: Sequence[tuple[float, str]], now: float) -> bool:
    """Says whether a mail looks like an auto-responder's.

    `earlier` has the time and text of the sender's mails of the last day, newest first.
    """
    alike = len(text) > _SHORT and [t for _, t in earlier[:_MOST_ALIKE]] == [text] * _MOST_ALIKE
    hourly = sum(now - at < 3600 for at, _ in earlier)
    return alike or hourly >= _MOST_AN_HOUR or len(earlier) >= MOST_A_DAY
