"""Checks and jobs with their next times, and the states of plan work."""

from typing import Any

from sqlalchemy import bindparam

from wakeful.domain.changes import Change
from wakeful.domain.plan import TaskState
from wakeful.domain.routines import Routine, RoutineKind
from wakeful.store.rows import Condition, Records, prepared
from wakeful.store.schema import routines, task_states

c = routines.c
_SCHEDULED = prepared(routines, Routine).where(c.next_at.is_not(None))
_SOONEST = _SCHEDULED.order_by(c.next_at, c.id).limit(bindparam("most"))
_TASK_STATES = prepared(task_states, TaskState).order_by(task_states.c.id)


def _same(routine: Routine) -> Condition:
    return (c.kind == routine.kind) & (c.name == routine.name)


class Routines(Records[Routine]):
    table = routines
    signals = Change.WORK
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
        return self._read(_SOONEST, most=limit)


class TaskStates(Records[TaskState]):
    table = task_states
    signals = Change.WORK
    value = TaskState

    def all(self) -> dict[str, TaskState]:
        return {state.key: state for state in self._read(_TASK_STATES)}

    def get(self, key: str) -> TaskState | None:
        return self._first(task_states.c.key == key)

    def put(self, state: TaskState) -> None:
        self.remove(state.key)
        self._insert(**vars(state))

    def remove(self, key: str) -> None:
        self._delete(task_states.c.key == key)
