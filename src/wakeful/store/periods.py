"""The record of sleeps, pauses, downtime and the quiet hours that were set."""

from dataclasses import dataclass
from typing import Any, Literal

from wakeful.store.rows import Records
from wakeful.store.schema import periods

c = periods.c
PeriodKind = Literal["sleep", "pause", "quiet", "down"]
_MOST = 200


@dataclass(frozen=True)
class Period:
    kind: PeriodKind
    since: float
    until: float | None
    note: str = ""
    rule: Any = None


class Periods(Records[Period]):
    table = periods
    value = Period

    def keep(
        self, kind: PeriodKind, since: float, until: float | None, note: str = "", rule: Any = None
    ) -> None:
        """Records a period, in place of any of its kind that began at the same time."""
        self._delete(c.kind == kind, c.since == since)
        self._insert(kind=kind, since=since, until=until, note=note, rule=rule)

    def latest(self, kind: PeriodKind) -> Period | None:
        return self._first(c.kind == kind, order=c.since.desc())

    def overlapping(self, start: float, end: float) -> list[Period]:
        lasting = c.until.is_(None) | (c.until > start)
        return self._find(c.since < end, lasting, order=c.since, limit=_MOST)
