"""What a check's reading means, beside the one before it."""

from collections.abc import Mapping
from typing import Any

from wakeful.domain.routines import ABSENT, Reading, Sort

Memo = Mapping[str, Any]
# A limit has no unit. One that was meant for 512M says nothing of 1.2G.
_KEPT_TO = (Sort.PRICE, Sort.RATE, Sort.EXTRA, Sort.K, Sort.M, Sort.G, Sort.T)


def _differs(memo: Memo, reading: Reading) -> bool:
    """Says whether the watched value has changed. The first value is only the baseline."""
    return None not in (memo.get("value"), reading.value) and memo["value"] != reading.value


def comparable(memo: Memo, reading: Reading) -> Reading:
    """Returns the reading, or a broken one if money or a size has become another sort of number."""
    if reading.sort is None or (before := memo.get("sort")) is None:
        return reading
    if Sort[before] is reading.sort:
        return reading
    shown = reading.text.rpartition(", which is ")[0] if reading.past else reading.text
    text = f'"{shown}" (it shows {reading.sort}, where it had {Sort[before]})'
    return Reading(False, text, broken=True)


def has_changed(memo: Memo, reading: Reading) -> bool:
    """Says whether a reading differs from the last good one, if only by noise."""
    if reading.wake is not None:
        return reading.wake and (_differs(memo, reading) or not memo.get("wake"))
    return reading.ok and _differs(memo, reading)


def remembered(memo: Memo, reading: Reading, now: float) -> dict[str, Any]:
    """Returns the memo that a reading leaves for the next run.

    A value outlasts a failure, so that a site which comes back does not count as changed.
    """
    seen: dict[str, Any] = {}
    if reading.ok:
        seen |= {"value": reading.value, "wake": reading.wake}
    if reading.sort and reading.sort in _KEPT_TO:
        seen["sort"] = reading.sort.name
    since = memo.get("since", now) if memo.get("ok") == reading.ok else now
    return {**memo, **seen, "ok": reading.ok, "text": reading.text, "at": now, "since": since}


def opens(memo: Memo, reading: Reading) -> bool:
    """Says whether a job that names the check runs."""
    if reading.wake is not None:
        return reading.wake
    return reading.ok and (reading.value is None or _differs(memo, reading))


def passes(reading: Reading) -> bool:
    """Says whether a task that names the check needs no work."""
    return reading.ok and not reading.wake and reading.value != ABSENT
