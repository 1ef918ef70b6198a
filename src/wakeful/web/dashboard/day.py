"""Shows a day's timeline, and the reasons for what happened in one of its hours, or did not."""

import math
from collections import Counter

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import DAY, Span
from wakeful.domain.text import count, iso, moment
from wakeful.policy.budget import day_of
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import periods
from wakeful.store.periods import Period
from wakeful.store.transaction import Tx
from wakeful.web.dashboard import lists, spending
from wakeful.web.dashboard.query import Json, Query, number, the_day

_HOUR = 3600
_BAR_SECONDS = 900
_TALLEST_BAR = 99
_MOST_COUNTED = 5000
_MOST_MARKS = 1000
_LISTED = 30
_URGENT = [queue for queue in Queue if queue.traits.urgent]
_PERIODS = {
    "sleep": "Asleep {}: what was not urgent waited for a digest.",
    "pause": "Paused {}: no model request was made.",
    "quiet": "Quiet hours {}: messages that nobody asked for were held.",
    "down": "Wakeful was not running {}.",
}


def timeline(tx: Tx, agent: Agent, query: Query) -> Json:
    """Returns the day's marks. Positions are shares of the day, which can have 23 or 25 hours."""
    zone, day = agent.settings.zone, the_day(tx, agent, query)
    span = Span(day.start, day.end)

    def share(at: float) -> float:
        return round(min(1, max(0, (at - day.start) / (day.end - day.start))), 4)

    turns, messages = tx.timeline.turns(span, _MOST_MARKS), tx.timeline.messages(span, _MOST_MARKS)
    bars, capped = _bars(tx, span)
    return {
        "day": day.name,
        "earlier": day_of(day.start - 1, zone).name if tx.timeline.began_at() < day.start else None,
        "later": day_of(day.end, zone).name if day.end <= tx.now else None,
        "now": share(tx.now),
        "hours": [iso(at, zone) for at in range(int(day.start), int(day.end), _HOUR)],
        "bars": bars,
        "capped": {"events": capped, "marks": _MOST_MARKS in (len(turns), len(messages))},
        "urgent": sorted({*map(share, tx.timeline.arrivals(span, _URGENT, _MOST_MARKS))}),
        "turns": [
            {"id": t.id, "cause": t.cause, "from": share(t.at), "to": share(t.ended_at or tx.now)}
            for t in reversed(turns)
        ],
        "messages": [{"id": m.id, "at": share(m.at), "state": m.state} for m in messages],
        "periods": [
            {"kind": p.kind, "note": p.note, "from": share(p.since), "to": share(p.until or tx.now)}
            for p in periods.within(tx, span)
        ],
        "down": [
            {"start": share(p.since), "end": share(p.until or tx.now)}
            for p in periods.down(tx, span)
        ],
        "spent": spending.by_cause(tx, span),
        "spent_on_failures": spending.on_failures(tx, span),
    }


def _bars(tx: Tx, span: Span) -> tuple[list[int], bool]:
    """Counts the events in each quarter of an hour, and says whether some went uncounted."""
    starts = range(int(span.start), int(span.end), _BAR_SECONDS)
    times = tx.timeline.arrivals(span, list(Queue), _MOST_COUNTED)
    if len(times) < _MOST_COUNTED:
        counts = Counter((at - span.start) // _BAR_SECONDS for at in times)
        return [counts[index] for index in range(len(starts))], False
    quarters = (Span(at, at + _BAR_SECONDS) for at in starts)
    bars = [len(tx.timeline.arrivals(one, list(Queue), _TALLEST_BAR)) for one in quarters]
    return bars, _TALLEST_BAR in bars


def hour(tx: Tx, agent: Agent, query: Query) -> Json:
    zone, day = agent.settings.zone, the_day(tx, agent, query)
    if (start := day.start + number(query, "id") * _HOUR) >= day.end:
        raise BadInput("the day has no such hour")
    span = Span(start, min(start + _HOUR, day.end))
    found = {k: lists.rows(tx, agent, k, span, _LISTED + 1) for k in ("turns", "inbox", "outbox")}
    down = periods.down(tx, span)
    lines = [_period(tx, agent, period) for period in [*down, *periods.within(tx, span)]]
    if start > tx.now:
        lines = ["This hour is still to come."]
    elif start < tx.now - agent.settings.retention.days * DAY:
        lines.insert(0, "Turns this old are no longer kept.")
    else:
        waits, turns = _waits(tx, span), len(found["turns"])
        if not (turns or waits or down):
            lines.insert(0, "No turn started: nothing called for one, or Wakeful was not running.")
        elif turns <= _LISTED:
            lines.insert(0, f"{count(turns, 'turn')} started." if turns else "No turn started.")
        lines += waits
    return {
        "from": iso(span.start, zone),
        "to": iso(span.end, zone),
        "reasons": lines,
        "lists": {kind: rows[:_LISTED] for kind, rows in found.items()},
        "more": [kind for kind, rows in found.items() if rows[_LISTED:]],
    }


def _period(tx: Tx, agent: Agent, period: Period) -> str:
    since, until = (
        moment(at or 0, agent.settings.zone, tx.now) for at in (period.since, period.until)
    )
    when = f"from {since} to {until}" if period.until else f"since {since}"
    return _PERIODS[period.kind].format(f"{when} ({period.note})" if period.note else when)


def _waits(tx: Tx, span: Span) -> list[str]:
    lines = []
    for queue in Queue:
        held = tx.holds.between(queue, *span, _LISTED)
        # A hold is recorded once, so one from before counts while its events still waited.
        if earlier := tx.holds.between(queue, -math.inf, span.start, 1):
            last = tx.timeline.events(Span(-math.inf, span.start), 1, queues=[queue])
            if last and (last[0].ended_at or math.inf) > span.start:
                held += earlier
        lines += [
            f"{queue.noun.capitalize()}s waited: {reason.sentence}."
            for reason in dict.fromkeys(one.reason for one in held)
            if reason is not Reason.BATCHING or queue.lane is not Lane.CONVERSATION
        ]
    return lines
