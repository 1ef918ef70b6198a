"""When the agent slept, was paused or kept quiet hours, as it was at the time."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from wakeful.config.settings import Settings
from wakeful.domain.spans import Span, joined
from wakeful.policy.attention import local
from wakeful.runtime.state import sleep
from wakeful.store.periods import Period
from wakeful.store.transaction import Tx

# Downtime belongs to no one agent, like `tx.common`.
_DAEMON = "*"


def note_quiet_hours(tx: Tx, settings: Settings) -> None:
    """Records the setting for quiet hours, if it has changed.

    The setting is kept, and not each night, as an idle agent does not wake for a night's start.
    """
    week = [list(settings.quiet.starting_on(day) or ()) for day in range(7)]
    rule, last = {"zone": settings.timezone, "week": week}, tx.periods.latest("quiet")
    if last and last.rule == rule:
        return
    if last:
        tx.periods.keep("quiet", last.since, tx.now, rule=last.rule)
    tx.periods.keep("quiet", tx.now, None, rule=rule)


def note_down(tx: Tx, span: Span) -> None:
    tx.of(_DAEMON).periods.keep("down", *span)


def down(tx: Tx, span: Span) -> list[Period]:
    """Returns, uncut, the times that touch a span and in which the daemon did not run."""
    return tx.of(_DAEMON).periods.overlapping(*span)


def within(tx: Tx, span: Span) -> list[Period]:
    """Returns, uncut, the periods that touch a span of up to a day.

    One with no end lasts until the owner ends it.
    """
    found: list[Period] = []
    for period in tx.periods.overlapping(*span):
        found += _nights(period, span) if period.kind == "quiet" else [period]
    if now := sleep.present(tx):
        found.append(Period("sleep", now.since, now.until, now.reason))
    touching = (p for p in found if p.since < span.end and (p.until or tx.now) >= span.start)
    return sorted((p for p in touching if p.until != span.start), key=lambda p: p.since)


def _nights(setting: Period, span: Span) -> Iterator[Period]:
    zone = ZoneInfo(setting.rule["zone"])
    weekday = datetime.fromtimestamp(span.start, zone).weekday()
    for start, end in joined(
        [local(span.start, zone, days, minutes) for minutes in hours]
        for days in range(-2, 3)
        if (hours := setting.rule["week"][(weekday + days) % 7])
    ):
        start, end = max(start, setting.since), min(end, setting.until or end)
        if start < end:
            yield Period("quiet", start, end)
