"""Reads how often something is to repeat, as people and models word it."""

import re
from contextlib import suppress

from wakeful.config.values import parse_clock, parse_duration
from wakeful.domain.errors import BadInput

_WEEK = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
# The field for the day of the week in cron.
_DAYS = {name: str(number) for number, name in enumerate(_WEEK)} | {
    **dict.fromkeys(("day", "1 day", "1d", "24h"), "*"),
    "weekday": "1-5",
    "weekend": "0,6",
}
_DAY = rf"\b({'|'.join(_DAYS)})s?\b"
_IN_ONE_WORD = {"hourly": "hour", "daily": "day", "everyday": "day", "weekly": "week"}
_REPEATS = re.compile(r"\b(every(day)?|each|hourly|daily|weekly|[a-z]+days|weekends)\b", re.I)


def repeats(typed: str) -> bool:
    return bool(_REPEATS.search(typed))


def parse_repeat(typed: str) -> dict[str, str]:
    """Returns a job's `every` or `cron` for `every 2 hours` or `Mondays and Fridays at 9am`.

    Every word must be understood, so that no part of a time is used alone.
    """
    words = [_IN_ONE_WORD.get(word, word) for word in typed.lower().replace(",", " ").split()]
    text = " ".join(word for word in words if word not in ("every", "each", "on", "at", "and"))
    with suppress(BadInput):
        interval = text if text[:1].isdigit() else f"1 {text}"
        return {"every": f"{parse_duration(interval):.0f}s"}
    with suppress(BadInput):
        if days := sorted({_DAYS[day] for day in re.findall(_DAY, text)}):
            hour, minute = divmod(parse_clock(re.sub(_DAY, "", text)) % (24 * 60), 60)
            return {"cron": f"{minute} {hour} * * {'*' if '*' in days else ','.join(days)}"}
    raise BadInput(
        f'{typed!r} cannot be read as a repeat; write "every 2 hours", "every day at 08:00" or '
        '"every Monday at 6pm"'
    )
