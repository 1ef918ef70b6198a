"""Counts what waits for the owner, for any number of agents in one statement each."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, case, exists, func, or_, select

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Queue
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.reasons import Reason
from wakeful.store.rows import Rows
from wakeful.store.schema import approvals, events, outbox, turns

a, m = approvals.c, outbox.c
# Naming the agents lets the indexes by agent and state serve, so no history is read.
_APPROVALS = (
    select(a.agent, func.count())
    .where(a.agent.in_(bindparam("agents")), a.state == ApprovalState.PENDING)
    .group_by(a.agent)
)
_ALIKE = (m.agent, m.state, m.conversation, m.route)
_WITH_TURN = outbox.outerjoin(turns, turns.c.id == m.turn)
_TELLS_OF_AN_END = exists().where(events.c.seq == m.event, events.c.reason == Reason.RESOLVED)
# A relay or an escalation tells of an urgent event with no model, and `notify` does so in a turn.
_IS_URGENT = or_(
    m.kind.in_([Kind.RELAY, Kind.MERGED_RELAY]),
    (m.kind == Kind.FOLLOW_UP) & ~_TELLS_OF_AN_END,
    (m.kind == Kind.NOTIFY) & turns.c.cause.in_([one for one in Queue if one.traits.urgent]),
)
_UNDELIVERED = (
    select(
        *_ALIKE,
        func.count(),
        func.min(m.id),
        func.count(case((_IS_URGENT, m.id))),
        func.count(case((m.kind == Kind.APPROVAL, m.id))),
    )
    .select_from(_WITH_TURN)
    .where(m.agent.in_(bindparam("agents")), m.state.in_([Delivery.WAITING, Delivery.SENDING]))
    .group_by(*_ALIKE)
)


class Undelivered(NamedTuple):
    """Stands for the messages of one agent that will all take the same way."""

    agent: str
    state: Delivery
    conversation: str | None
    route: str | None
    messages: int
    first: int
    urgent: int
    questions: int


class Waiting(Rows):
    def approvals(self, agents: Collection[str]) -> dict[str, int]:
        found = self._db.execute(_APPROVALS, {"agents": list(agents)})
        return {row[0]: row[1] for row in found}

    def urgent_among(self, ids: Collection[int]) -> set[int]:
        """Returns those of the messages that tell of an urgent event."""
        found = select(m.id).select_from(_WITH_TURN).where(m.id.in_(ids), _IS_URGENT)
        return set(self._db.scalars(found)) if ids else set()

    def undelivered(self, agents: Collection[str]) -> list[Undelivered]:
        found = self._db.execute(_UNDELIVERED, {"agents": list(agents)})
        return [Undelivered(*row) for row in found]
