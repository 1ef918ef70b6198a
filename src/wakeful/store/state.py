"""Small named values, and the record of why work was held."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import bindparam, select

from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreLocked
from wakeful.domain.reasons import Reason
from wakeful.store.databases.locks import EVERYTHING
from wakeful.store.keys import Key
from wakeful.store.restoring import journal
from wakeful.store.rows import Records, Rows, Transaction, prepared
from wakeful.store.schema import holds, state

T = TypeVar("T")

_VALUES = prepared(state, state.c.name, state.c.value)
_NAMED = state.c.name == bindparam("named")
_OF_EVERY_AGENT = select(state.c.agent, state.c.value).where(_NAMED)


class State(Rows):
    """The values that `store/keys.py` declares. They are read all at once, at the first use.

    To get a shared value takes no lock. To set one takes its owner's lock, and raises `StoreLocked`
    if a value that the transaction has got was changed meanwhile.
    """

    table = state
    signals = Change.WORK

    def __init__(self, transaction: Transaction, agent: str) -> None:
        super().__init__(transaction, agent)
        self._got: set[str] = set()

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return dict(self._run(_VALUES))

    def read_anew(self, locked: Collection[str]) -> None:
        if self._agent not in locked and EVERYTHING not in locked:
            return
        before = vars(self).pop("_stored", {})
        if any(before.get(name) != self._stored.get(name) for name in self._got):
            raise StoreLocked("another process changed the store at the same moment.")

    def get(self, key: Key[T]) -> T:
        if self._transaction.lacks(self._agent):
            self._got.add(key.name)
        return key.load(self._stored.get(key.name))

    def of_every_agent(self, key: Key[T]) -> dict[str, T]:
        """Returns the value of each agent that has stored one. It takes no lock."""
        rows = self._run(_OF_EVERY_AGENT, named=key.name)
        return {agent: key.load(value) for agent, value in rows}

    def set(self, key: Key[T], value: T) -> None:
        if self._transaction.lacks(self._agent):
            self._transaction.lock(self._agent)
        before, stored = self._stored.get(key.name), key.dump(value)
        if stored == before:
            return
        if stored is None:
            self._delete(state.c.name == key.name)
        elif before is None:
            self._add(name=key.name, value=stored)
        else:
            self._update_prepared((_NAMED,), {"named": key.name}, value=stored)
        self._stored[key.name] = stored
        if journal.follows(key.name):
            journal.note(self._transaction, state, agent=self._agent, name=key.name, value=stored)

    def clear(self, key: Key[T]) -> None:
        self.set(key, key.default)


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
        """Records a hold, once for as long as the same events wait for the same reason."""
        if not self.stands(queue, reason, last_arrival):
            self._add(at=self._now, queue=queue, reason=reason)

    def stands(self, queue: Queue, reason: Reason, last_arrival: float) -> bool:
        """Says whether the last hold had this reason, and no event has come since."""
        last = next(iter(self._read(_LAST_HOLD, queue=queue)), None)
        return last is not None and last.reason is reason and last.at >= last_arrival

    def between(self, queue: Queue, start: float, end: float, limit: int) -> list[Held]:
        """Returns a queue's latest holds in that time, oldest first."""
        where = (holds.c.queue == queue, holds.c.at.between(start, end))
        return self._find(*where, order=holds.c.at.desc(), limit=limit)[::-1]
