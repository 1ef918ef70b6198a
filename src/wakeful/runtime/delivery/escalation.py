"""Repeats what the owner must not miss, until they write or the ladder ends."""

from collections import defaultdict

from wakeful.config.settings import Settings
from wakeful.domain.events import RUNTIME, Arrival, Event, Queue, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import count, one_line, span
from wakeful.policy.triage import MISSED
from wakeful.runtime.state import routes
from wakeful.store.transaction import Tx

_MOST_SHOWN = 10
_GATHER_SECONDS = 60


def escalate(tx: Tx, settings: Settings) -> bool:
    """Queues the reminders that are due, whatever the sleep state."""
    ladder = settings.escalation.ladder
    if (due_at := tx.alerts.next_escalation()) is None or due_at > tx.now:
        return False
    by_route = defaultdict(list)
    # Items that came close together are repeated together.
    soon = tx.now + min(_GATHER_SECONDS, ladder[0].after / 10 if ladder else 0)
    for event in tx.alerts.escalations_due(soon):
        # A ladder that was shortened since may have no rung left.
        rungs = ladder[event.rung :]
        for rung in rungs[:1]:
            by_route[rung.channel and routes.resolve(tx, settings, rung.channel)].append(event)
        if len(rungs) > 1:
            # Counted from now, so that after downtime the reminders keep their spacing.
            tx.alerts.escalated(event, tx.now + rungs[1].after - rungs[0].after)
        else:
            tx.alerts.escalated(event, None)
            _miss(tx, event)
    for route, events in by_route.items():
        lines = [f"- {span(tx.now - e.at)} ago, {_line(e)}" for e in events[:_MOST_SHOWN]]
        lines += [f"and {len(events) - len(lines):,} more"] if len(events) > len(lines) else []
        head = f"Reminder of {count(len(events), 'item')}; any message from you ends these."
        text = "\n".join([head, *lines])
        tx.outbox.add(
            Draft(
                kind=Kind.FOLLOW_UP,
                text=text,
                conversation=route,
                bypasses_hold=True,
                outside=True,
                event=events[0].seq,
            )
        )
    return True


def _line(event: Event) -> str:
    return one_line(f"{event.type}: {event.text}", 300)


def _miss(tx: Tx, event: Event) -> None:
    text = f"Missed despite reminders: {_line(event)}"
    item = Arrival(channel=RUNTIME, type="wakeful.missed", id=f"missed-{event.seq}", text=text)
    tx.inbox.add([(item, Triage(Queue.DIGEST, Reason.MISSED, weight=MISSED))])
