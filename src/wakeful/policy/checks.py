"""What a check's reading means, beside the one before it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from wakeful.domain.routines import ABSENT, Reading

Memo = Mapping[str, Any]


class CheckChange(StrEnum):
    FAILED = "failed"
    RECOVERED = "recovered"
    CHANGED = "changed"


def _differs(memo: Memo, reading: Reading) -> bool:
    """Says whether the watched value has changed. The first value is only the baseline."""
    return None not in (memo.get("value"), reading.value) and memo["value"] != reading.value


def changes(memo: Memo, reading: Reading) -> list[CheckChange]:
    was_ok = memo.get("ok", True)
    if not reading.ok:
        return [CheckChange.FAILED] if was_ok else []
    news = _differs(memo, reading)
    if reading.wake is not None:
        news = reading.wake and (news or not memo.get("wake"))
    found = [] if was_ok else [CheckChange.RECOVERED]
    if news:
        found.append(CheckChange.CHANGED)
    return found


def remembered(memo: Memo, reading: Reading, now: float) -> dict[str, Any]:
    """Returns the memo that a reading leaves for the next run.

    A value outlasts a failure, so that a site which comes back does not count as changed.
    """
    seen = {"value": reading.value, "wake": reading.wake} if reading.ok else {}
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
