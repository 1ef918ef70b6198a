"""Small named values, and the record of why work was held."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import bindparam

from wakeful.domain.events import Queue
from wakeful.domain.reasons import Reason
from wakeful.store.rows import Records, Rows, prepared
from wakeful.store.schema import holds, state

_VALUES = prepared(state, state.c.name, state.c.value)
_UNSET = state.delete().where(
    state.c.agent == bindparam("agent"), state.c.name == bindparam("name")
)


class State(Rows):
    table = state

    @cached_property
    def _values(self) -> dict[str, Any]:
        return dict(self._run(_VALUES))

    def get(self, name: str) -> Any:
        return self._values.get(name)

    def set(self, name: str, value: Any) -> None:
        """None removes the value."""
        if value == self.get(name):
            return
        self._run(_UNSET, name=name)
        if value is not None:
            self._insert(name=name, value=value)
        self._values[name] = value


@dataclass(frozen=True)
class Held:
    id: int
    at: float
    queue: Queue
    reason: Reason


_LAST_HOLD = (
    prepared(holds, Held)
    .where(holds.c.queue == bindparam("queue"))
    .order_by(holds.c.at.desc())
    .limit(1)
)


class Holds(Records[Held]):
    table = holds
    value = Held

    def record(self, queue: Queue, reason: Reason, last_arrival: float) -> None:
        """Once for as long as the same events wait for the same reason."""
        last = next(iter(self._read(_LAST_HOLD, queue=queue)), None)
        if not last or last.reason is not reason or last.at < last_arrival:
            self._insert(at=self._now, queue=queue, reason=reason)

    def between(self, queue: Queue, start: float, end: float, limit: int) -> list[Held]:
        """The latest, oldest first."""
        where = (holds.c.queue == queue, holds.c.at.between(start, end))
        return self._find(*where, order=holds.c.at.desc(), limit=limit)[::-1]
