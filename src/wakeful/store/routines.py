"""Checks and jobs with their next times, and the efforts of plan work."""

from typing import Any

from wakeful.domain.plan import Effort
from wakeful.domain.routines import Routine, RoutineKind
from wakeful.store.rows import Condition, Records
from wakeful.store.schema import efforts, routines

c = routines.c


def _same(routine: Routine) -> Condition:
    return (c.kind == routine.kind) & (c.name == routine.name)


class Routines(Records[Routine]):
    table = routines
    value = Routine

    def all(self) -> list[Routine]:
        return self._find(order=c.id)

    def get(self, kind: RoutineKind, name: str) -> Routine | None:
        return self._first(c.kind == kind, c.name == name)

    def put(self, routine: Routine) -> None:
        self.remove(routine)
        self._insert(**vars(routine))

    def change(self, routine: Routine, **values: Any) -> None:
        self._update(_same(routine), **values)

    def remove(self, routine: Routine) -> None:
        self._delete(_same(routine))

    def soonest(self, limit: int) -> list[Routine]:
        return self._find(c.next_at.is_not(None), order=(c.next_at, c.id), limit=limit)


class Efforts(Records[Effort]):
    table = efforts
    value = Effort

    def all(self) -> dict[str, Effort]:
        return {effort.key: effort for effort in self._find(order=efforts.c.id)}

    def get(self, key: str) -> Effort | None:
        return self._first(efforts.c.key == key)

    def put(self, effort: Effort) -> None:
        self.remove(effort.key)
        self._insert(**vars(effort))

    def remove(self, key: str) -> None:
        self._delete(efforts.c.key == key)
