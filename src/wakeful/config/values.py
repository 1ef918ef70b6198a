"""Durations and amounts as people type them."""

import re

from wakeful.domain.errors import BadInput

_UNITS = {
    name: seconds
    for seconds, names in (
        (0.001, "ms"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    )
    for name in names.split()
}
_TERM = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) *([a-z]+) *")
_LONGEST = 366 * 86400
_MOST_USD = 10_000


def parse_duration(text: str) -> float:
    """Seconds in `90m`, `1h30m` or `2 hours`. A bare number could be any unit, so it is refused."""
    typed = text.strip().lower()
    if typed == "0":
        return 0
    terms = _TERM.findall(typed)
    if not terms or _TERM.sub("", typed) or any(unit not in _UNITS for _, unit in terms):
        raise BadInput(f'{text!r} is not a duration; give a unit, as in "15s", "90m" or "1h30m"')
    seconds = sum(float(number) * _UNITS[unit] for number, unit in terms)
    if seconds > _LONGEST:
        raise BadInput(f"{text!r} is longer than the limit of a year")
    return seconds


def parse_usd(text: str) -> float:
    match = re.fullmatch(r"\+?\$?(\d+(?:\.\d*)?|\.\d+)\$?", text.strip())
    if not match or float(match[1]) > _MOST_USD:
        raise BadInput(
            f"{text!r} is not an amount; give dollars up to {_MOST_USD}, as in 2 or 0.50"
        )
    return float(match[1])
