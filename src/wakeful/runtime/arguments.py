"""The arguments of chat commands, which are typed as plain words."""

import re
from datetime import tzinfo

from wakeful.config.values import parse_clock, parse_duration
from wakeful.domain.errors import BadInput
from wakeful.policy.attention import next_at

_SNOOZE_SECONDS = 3600


def end_and_reason(typed: str, zone: tzinfo, now: float) -> tuple[float | None, str]:
    """`2 hours deep work`, `until 5pm`, or a reason alone. An unclear time is never a reason."""
    typed = re.sub(r"(?<=\w), ", " ", typed, count=1) if typed[:1].isdigit() else typed
    words = [word for word in typed.split() if word not in ("--reason", "\u2014reason")]
    marker = words[0].lower().lstrip("-\u2014") if words else ""
    if marker in ("off", "stop", "end"):
        raise BadInput("to end a sleep, send /wake")
    if ":" in marker and marker[0].isdigit():
        raise BadInput(f"{marker!r} is not a duration; write 1h30m, or until {marker}")
    if marker in ("for", "until", "till"):
        words = words[1:] or [""]
    elif not re.match(r"[-+.]?\d|(an?|half)$", marker):
        return None, " ".join(words)
    for length in range(min(len(words), 6), 0, -1):
        time, reason = " ".join(words[:length]), " ".join(words[length:])
        try:
            if marker in ("until", "till"):
                return next_at(parse_clock(time), zone, now), reason
            if not reason[:1].isdigit():
                return now + parse_duration(time), reason
        except BadInput:
            if length == 1:
                raise
    raise BadInput(f"{typed!r} is not a duration; give each number a unit, as in 1h30m")


def name_and_seconds(typed: str) -> tuple[str, float]:
    """A key can hold spaces, so the time is read from the end."""
    parts = re.fullmatch(
        r"(.+?)\s+(?:-*for\s+)?(off|(?:[\d.]+ ?[a-z]+ ?){0,3}\d[\d.]* ?[a-z]*)", typed, re.I
    )
    if not parts and re.fullmatch(r"off|\d+ ?[a-z]{1,7}", typed):
        raise BadInput(f"name a key or a source first, as in /snooze ci {typed}")
    if not parts:
        return typed, _SNOOZE_SECONDS
    return parts[1], 0 if parts[2].lower() == "off" else parse_duration(parts[2])
