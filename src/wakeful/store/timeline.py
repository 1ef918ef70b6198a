"""Finds what happened between two times. Each query is bounded, however long the history."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Row, Table, Text, bindparam, func, select, type_coerce

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.events import RUNTIME, EventState
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.spans import Span
from wakeful.store.rows import Condition, Rows, Statement, prepared
from wakeful.store.schema import events, outbox, turns

e, t, m = events.c, turns.c, outbox.c
Found = Sequence[Row[*tuple[Any, ...]]]
_SHOWN_LETTERS = 600
_UNASKED_SEARCHED = 1000
# Naming every value of the columns before the time lets the indexes that exist serve a range.
_ANY_STATE = e.state.in_(list(EventState))
_ANY_LANE = t.lane.in_(list(Lane))
UNCONFIRMED = "unconfirmed"
MESSAGE_STATES = (*Delivery, UNCONFIRMED)
_ANY_KIND = m.kind.in_(list(Kind))
# As an expression, so that SQLite keeps to the index by conversation, which is in order of id.
_WAS_SENT = type_coerce(m.state, Text) + "" == Delivery.SENT.value
_ARRIVALS = (
    prepared(events, e.at)
    .where(_ANY_STATE, e.queue.in_(bindparam("queues")))
    .where(e.at >= bindparam("start"), e.at < bindparam("end"))
    .limit(bindparam("most"))
)


class PageCursor(NamedTuple):
    """Names a row's place in a list that is in order of time."""

    at: float
    number: int


def _start_of(column: Any) -> Any:
    return func.substr(column, 1, _SHOWN_LETTERS).label(column.name)


class Timeline(Rows):
    def _own(self, table: Table, *columns: Any) -> Statement:
        return select(*columns).where(table.c.agent == self._agent)

    def _page(
        self,
        statement: Statement,
        at: Any,
        key: Any,
        span: Span,
        most: int,
        before: PageCursor | None,
    ) -> Found:
        """Returns one page, newest first."""
        where: list[Condition] = [at >= span.start, at < span.end]
        if before:
            where[1:] = [at <= before.at, (at < before.at) | (key < before.number)]
        ordered = statement.where(*where).order_by(at.desc(), key.desc())
        return self._db.execute(ordered.limit(most)).all()

    def events(
        self,
        span: Span,
        most: int,
        before: PageCursor | None = None,
        *,
        queues: Sequence[Queue] = tuple(Queue),
    ) -> Found:
        # The index alone finds them, so that no row is read only to be sorted away.
        places = self._own(events, e.seq).where(_ANY_STATE, e.queue.in_(queues))
        seqs = [row.seq for row in self._page(places, e.at, e.seq, span, most, before)]
        columns = (e.seq.label("id"), e.at, e.type, e.level, e.queue, e.state, e.ended_at)
        rows = select(*columns, _start_of(e.text), _start_of(e.quoted)).where(e.seq.in_(seqs))
        return self._db.execute(rows.order_by(e.at.desc(), e.seq.desc())).all() if seqs else []

    def arrivals(self, span: Span, queues: Sequence[Queue], most: int) -> list[float]:
        """Returns when events came, in no order."""
        values = {"agent": self._agent, "queues": queues, "most": most} | span._asdict()
        return list(self._db.scalars(_ARRIVALS, values))

    def turns(self, span: Span, most: int, before: PageCursor | None = None) -> Found:
        columns = (t.id, t.started_at.label("at"), t.ended_at, t.cause, t.reason, t.outcome)
        statement = self._own(turns, *columns, _start_of(t.summary)).where(_ANY_LANE)
        return self._page(statement, t.started_at, t.id, span, most, before)

    def messages(
        self, span: Span, most: int, before: PageCursor | None = None, state: str = ""
    ) -> Found:
        """With one of `MESSAGE_STATES`, it returns only the messages that are shown so."""
        columns = (m.id, m.at, m.kind, m.state, m.unconfirmed, _start_of(m.text))
        statement = self._own(outbox, *columns).where(_ANY_KIND)
        if state == UNCONFIRMED:
            statement = statement.where(m.unconfirmed)
        elif state:
            statement = statement.where(m.state == Delivery(state), ~m.unconfirmed)
        return self._page(statement, m.at, m.id, span, most, before)

    def written_in(self, conversation: str, most: int) -> Found:
        """Returns the owner's messages and commands there, newest first."""
        found = self._own(events, e.seq, e.at, e.text).where(
            e.conversation == conversation, e.channel != RUNTIME
        )
        return self._db.execute(found.order_by(e.seq.desc()).limit(most)).all()

    def commands(self, seqs: Sequence[int]) -> dict[int, str]:
        """Returns the text of those events that are commands, by their `seq`."""
        if not seqs:
            return {}
        found = self._db.execute(select(e.seq, e.queue, _start_of(e.text)).where(e.seq.in_(seqs)))
        return {row.seq: row.text for row in found if row.queue is Queue.COMMAND}

    def sent_to(self, route: str, most: int) -> list[int]:
        """Returns the ids of the latest answers and of the latest unasked messages sent there."""
        answers = self._own(outbox, m.id).where(m.conversation == route, _WAS_SENT)
        # No index has the route, so only so many unasked messages are searched for it.
        latest = self._own(outbox, m.id).where(m.conversation.is_(None))
        latest = latest.order_by(m.id.desc()).limit(_UNASKED_SEARCHED).correlate(None)
        unasked = select(m.id).where(m.id.in_(latest), m.route == route, _WAS_SENT)
        return [
            number
            for statement in (answers, unasked)
            for number in self._db.scalars(statement.order_by(m.id.desc()).limit(most))
        ]

    def began_at(self) -> float:
        """Returns when the agent's first event came."""
        first = self._db.scalar(self._own(events, e.at).order_by(e.seq).limit(1))
        return float(first or self._now)
