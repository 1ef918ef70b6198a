"""Counts what waits for the owner, for any number of agents in one statement each."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.messages import Delivery
from wakeful.store.rows import Rows
from wakeful.store.schema import approvals, outbox

a, m = approvals.c, outbox.c
# Naming the agents lets the indexes by agent and state serve, so no history is read.
_APPROVALS = (
    select(a.agent, func.count())
    .where(a.agent.in_(bindparam("agents")), a.state == ApprovalState.PENDING)
    .group_by(a.agent)
)
_ALIKE = (m.agent, m.state, m.conversation, m.route)
_UNDELIVERED = (
    select(*_ALIKE, func.count(), func.min(m.id))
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


class Waiting(Rows):
    def approvals(self, agents: Collection[str]) -> dict[str, int]:
        found = self._db.execute(_APPROVALS, {"agents": list(agents)})
        return {row[0]: row[1] for row in found}

    def undelivered(self, agents: Collection[str]) -> list[Undelivered]:
        found = self._db.execute(_UNDELIVERED, {"agents": list(agents)})
        return [Undelivered(*row) for row in found]
