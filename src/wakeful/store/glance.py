"""What is waiting for an agent, in one statement. Most passes find nothing, and read no more."""

from dataclasses import dataclass
from itertools import compress

from sqlalchemy import func, select

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Queue
from wakeful.domain.events import EventState
from wakeful.domain.messages import Delivery
from wakeful.store.alerts import ABOUT_INCIDENTS
from wakeful.store.rows import Rows, prepared
from wakeful.store.schema import approvals, events, outbox, routines, task_states

e = events.c


@dataclass(frozen=True)
class Glance:
    relay_at: float | None
    escalate_at: float | None
    routine_at: float | None
    """When the next check or job falls due."""
    incident_news: bool
    """Whether a waiting event repeats an incident or resolves it."""
    held_messages: bool
    approved_actions: bool
    task_states: bool
    waiting: frozenset[Queue]
    """The queues in which events wait."""


_TO_RUN = (approvals.c.state == ApprovalState.APPROVED) | (
    approvals.c.state == ApprovalState.RUNNING
)
_FACTS = (
    prepared(events, func.min(e.relay_at)).where(e.relay_at.is_not(None)).scalar_subquery(),
    prepared(events, func.min(e.escalate_at)).where(e.escalate_at.is_not(None)).scalar_subquery(),
    prepared(routines, func.min(routines.c.next_at)).scalar_subquery(),
    prepared(events, e.seq).where(*ABOUT_INCIDENTS).exists(),
    prepared(outbox, outbox.c.id).where(outbox.c.state == Delivery.HELD).exists(),
    prepared(approvals, approvals.c.id).where(_TO_RUN).exists(),
    prepared(task_states, task_states.c.id).exists(),
)
_WAITING = prepared(events, e.seq).where(e.state == EventState.WAITING)
_GLANCE = select(*_FACTS, *(_WAITING.where(e.queue == queue).exists() for queue in Queue))


class Glances(Rows):
    def __call__(self) -> Glance:
        [row] = self._run(_GLANCE)
        waiting = frozenset(compress(Queue, row[len(_FACTS) :]))
        return Glance(*row[: len(_FACTS)], waiting=waiting)  # type: ignore[misc]
