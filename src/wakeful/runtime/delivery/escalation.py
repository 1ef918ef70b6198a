"""Repeats what the owner must not miss, until they write or the ladder ends."""

from collections import defaultdict

from wakeful.config.settings import Settings
from wakeful.domain.events import RUNTIME, Arrival, Event
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import count, one_line, span
from wakeful.policy.escalation import gathered_until, next_escalation
from wakeful.policy.triage import MISSED, for_digest
from wakeful.runtime.state import routes
from wakeful.store.transaction import Tx

_MOST_SHOWN = 10


def escalate(tx: Tx, settings: Settings) -> bool:
    """Queues the repeats that are due, whatever the sleep state. Says whether any were."""
    ladder, due_at = settings.escalation.ladder, tx.glance().escalate_at
    if due_at is None or due_at > tx.now:
        return False
    by_route = defaultdict(list)
    for event in tx.alerts.escalations_due(gathered_until(ladder, tx.now)):
        escalation = next_escalation(ladder, event.rung, tx.now)
        tx.alerts.escalated(event, escalation.again_at)
        if escalation.repeats:
            route = escalation.channel and routes.resolve(tx, settings, escalation.channel)
            by_route[route].append(event)
        if escalation.again_at is None:
            _miss(tx, event)
    for route, events in by_route.items():
        _repeat(tx, route, events)
    return True


def _repeat(tx: Tx, route: str | None, events: list[Event]) -> None:
    lines = [
        f"Reminder of {count(len(events), 'item')}; send me any message to stop these repeats."
    ]
    lines += [f"- {span(tx.now - e.at)} ago, {_line(e)}" for e in events[:_MOST_SHOWN]]
    if len(events) > _MOST_SHOWN:
        lines.append(f"and {len(events) - _MOST_SHOWN:,} more")
    tx.outbox.add(
        Draft(
            kind=Kind.FOLLOW_UP,
            text="\n".join(lines),
            conversation=route,
            bypasses_hold=True,
            outside=True,
            event=events[0].seq,
        )
    )


def _line(event: Event) -> str:
    return one_line(f"{event.type}: {event.text}", 300)


def _miss(tx: Tx, event: Event) -> None:
    text = f"Missed despite reminders: {_line(event)}"
    item = Arrival(channel=RUNTIME, type="wakeful.missed", id=f"missed-{event.seq}", text=text)
    tx.inbox.add([(item, for_digest(Reason.MISSED, MISSED))])


def missed_event(tx: Tx, item: Event) -> Event | None:
    """Returns the event that a digest's item says was missed."""
    return tx.inbox.by_seq(int(item.id.removeprefix("missed-")))
