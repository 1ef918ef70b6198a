"""The record of each duty: its epoch, who holds it, and when it must next be done.

Temporal decides who does a duty, but it cannot stop a worker that was frozen. The epoch does that.
`due_at` is committed with the change that calls for it, so a signal that is lost only delays.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Insert, Update, bindparam, func, select

from wakeful.store.rows import Condition, Records, Rows, prepared
from wakeful.store.schema import duties
from wakeful.store.transaction import Tx

c = duties.c

Signatures = Mapping[str, str]
"""By the name of each file that an agent follows, how it was when the agent was last served."""


@dataclass(frozen=True)
class Duty:
    epoch: int
    """It rises whenever a worker takes the duty or gives it up."""
    worker: str | None
    files: Signatures | None
    """An agent has these only if it came to rest, and its settings have not changed since."""


_OWN = prepared(duties, Duty)
_EPOCH = prepared(duties, c.epoch)
_GIVEN_UP = {"epoch": c.epoch + 1, "worker": None}


@cache
def _making_due() -> Insert:
    # Only a fleet runs this, and a store in a file starts faster without PostgreSQL's dialect.
    from sqlalchemy.dialects.postgresql import insert

    new = insert(duties).values(agent=bindparam("duty"), epoch=0, due_at=bindparam("now"))
    # While a worker holds a duty, `due_at` says that it has changed since the worker last looked.
    return new.on_conflict_do_update(
        index_elements=[c.agent], set_={"due_at": func.least(c.due_at, new.excluded.due_at)}
    ).returning(c.worker, c.due_at)


class OneDuty(Records[Duty]):
    """One duty's row. The duty's name stands where other tables have the agent's."""

    table = duties
    value = Duty

    def get(self) -> Duty:
        return next(iter(self._read(_OWN)), Duty(0, None, None))

    def epoch(self) -> int:
        return int(next(iter(self._values_of(_EPOCH)), 0))

    def make_due(self) -> bool:
        """Says whether Temporal needs a signal: nobody holds the duty, and it was not yet due."""
        [(worker, due_at)], _ = self._execute(
            _making_due(), {"duty": self._agent, "now": self._now}
        )
        self._changed()
        return worker is None and bool(due_at == self._now)

    def take(self, worker: str) -> int:
        """Gives the duty to a worker, and returns the new epoch."""
        # A restore empties this table, and an epoch from before it must not come again.
        epoch = max(self.get().epoch + 1, int(self._now * 1000))
        values = {"epoch": epoch, "worker": worker, "due_at": None, "files": None}
        if not self._update_prepared((), {}, **values):
            self._add(**values)
        return epoch

    def come_to_rest(self, deadline: float | None, files: Signatures | None) -> bool:
        """Gives the duty up until its deadline, unless it has changed. Says whether it did."""
        if self._update(c.due_at.is_(None), due_at=deadline, files=files, **_GIVEN_UP):
            return True
        self._update(due_at=None)
        return False

    def hand_back(self) -> None:
        """Gives the duty up for another worker to go on with."""
        self._update(due_at=self._now, **_GIVEN_UP)


class AllDuties(Rows):
    """Every duty's row. A change passes over those that are locked, so that it never waits."""

    table = duties

    def _change(self, update: Update, *where: Condition, most: int | None = None) -> list[str]:
        found = select(c.id).where(*where).limit(most).with_for_update(skip_locked=True)
        return list(self._db.scalars(update.where(c.id.in_(found)).returning(c.agent)))

    def epochs_of(self, worker: str) -> dict[str, int]:
        return self._pairs(select(c.agent, c.epoch).where(c.worker == worker))

    def note_looked(self, worker: str) -> list[str]:
        """Returns the worker's duties that have changed, for it to look at."""
        looked = duties.update().values(due_at=None)
        return self._change(looked, c.worker == worker, c.due_at.is_not(None))

    def hand_back(self, worker: str, names: Collection[str]) -> list[str]:
        given_up = duties.update().values(due_at=self._now, **_GIVEN_UP)
        return self._change(given_up, c.worker == worker, c.agent.in_(names))

    def overdue(self, before: float, living: Collection[str], most: int) -> list[str]:
        """Returns duties that nobody is doing, and keeps others from finding them for a while."""
        late = c.due_at < before
        abandoned = c.worker.not_in(living) & (late | c.due_at.is_(None))
        found = duties.update().values(due_at=self._now)
        return self._change(found, (c.worker.is_(None) & late) | abandoned, most=most)

    def forget_files(self, names: Collection[str]) -> None:
        self._db.execute(duties.update().where(c.agent.in_(names)).values(files=None))

    def files_of(self, names: Collection[str]) -> dict[str, Signatures]:
        """Returns the signatures of those of the agents that are at rest."""
        found = self._pairs(select(c.agent, c.files).where(c.agent.in_(names)))
        return {name: files for name, files in found.items() if files}


def duty_of(tx: Tx, name: str) -> OneDuty:
    return tx.transaction.rows(OneDuty, name)


def all_duties(tx: Tx) -> AllDuties:
    return tx.transaction.rows(AllDuties, "")
