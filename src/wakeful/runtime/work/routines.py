"""Keeps the stored checks and jobs in step with wakeful.toml."""

from contextlib import suppress
from dataclasses import replace

from wakeful.config.routines import CheckSettings
from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.events import RUNTIME, EventState
from wakeful.domain.routines import Reading, Routine, RoutineKind
from wakeful.domain.text import one_line
from wakeful.policy.schedule import check_interval, first_due
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import lock
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.workspace import checklist
from wakeful.workspace.plan.outline import Plan

_TIMING = ("cron", "every", "at")


def sync(tx: Tx, agent: Agent, plan: Plan) -> None:
    """A job whose timing is unchanged keeps its next time, so a restart moves nothing."""
    settings = agent.settings
    gates = {job.gate for job in settings.jobs.values()}
    wanted = []
    for name, check in settings.checks.items():
        # A command or a file can say that a task is done. Any other check is also a monitor.
        is_gate = name in gates or (name in plan.checks and check.subject in ("run", "file"))
        every = check_interval(check, is_gate=is_gate)
        spec = check.model_copy(update={"every": every}).as_spec()
        next_at = tx.now if every else None
        wanted.append(Routine(kind=RoutineKind.CHECK, name=name, spec=spec, next_at=next_at))
    for name, job in settings.jobs.items():
        next_at = first_due(job, settings.zone, tx.now)
        wanted.append(Routine(kind=RoutineKind.JOB, name=name, spec=job.as_spec(), next_at=next_at))
    stored = {routine.key: routine for routine in tx.routines.all()}
    for routine in wanted:
        if not (old := stored.pop(routine.key, None)):
            tx.routines.put(replace(routine, configured=True))
        elif not old.configured:
            # A tool took this name first; what it made must not be lost.
            tx.routines.change(old, name=f"{old.name}.old")
            tx.routines.put(replace(routine, configured=True))
        elif old.spec != routine.spec:
            same = all(old.spec.get(name) == routine.spec.get(name) for name in _TIMING)
            next_at = old.next_at if same and old.kind is RoutineKind.JOB else routine.next_at
            memo = {
                name: value
                for name, value in old.memo.items()
                if name not in ("value", "gate", "sort")
            }
            tx.routines.change(old, spec=routine.spec, next_at=next_at, memo=memo)
    for routine in stored.values():
        if routine.configured:
            tx.routines.remove(routine)
            tx.inbox.withdraw(routine.key)
    if tx.state.get(keys.ROUTINE_ZONE) != settings.timezone:
        tx.state.set(keys.ROUTINE_ZONE, settings.timezone)
        _move_to_zone(tx, agent)


def current_plan(agent: Agent) -> Plan:
    """Reads the plan. Beside its engine, a long one is given as that last read it."""
    if agent.plan is None:
        return agent.plan_files.read(agent.store.clock())
    return agent.plan_files.read_if_short(agent.store.clock()) or agent.plan


def sync_from_outside(agent: Agent) -> Plan:
    """Reads the plan and, with no daemon to do it, syncs the routines with the saved settings."""
    plan = current_plan(agent)
    if not lock.running(agent.home):
        # A store that cannot be written can still be reported on.
        with suppress(StoreError), agent.store.write() as tx:
            sync(tx, agent, plan)
    return plan


def _move_to_zone(tx: Tx, agent: Agent) -> None:
    for routine in tx.routines.all():
        job = routine_book.settings_of(routine)
        ahead = (routine.next_at or 0) > tx.now
        if ahead and not isinstance(job, CheckSettings) and (job.at or job.cron):
            tx.routines.change(routine, next_at=first_due(job, agent.settings.zone, tx.now))


def note_gate_run(tx: Tx, name: str, reading: Reading) -> None:
    """Only for `checks` to show: the memo of a check with a schedule decides on its events."""
    if (routine := tx.routines.get(RoutineKind.CHECK, name)) and not routine.next_at:
        last = {"ok": reading.ok, "text": reading.text, "at": tx.now}
        tx.routines.change(routine, memo=routine.memo | {"as_gate": last})


def run_now(tx: Tx, name: str) -> None:
    """Makes a job due at the owner's wish, which no sleep holds."""
    if routine := tx.routines.get(RoutineKind.JOB, name):
        tx.routines.change(routine, next_at=tx.now, memo=routine.memo | {"by_hand": tx.now})
        return
    # A job that runs once has left the routines when it fell due, and may wait for a sleep's end.
    key = Routine(kind=RoutineKind.JOB, name=name, spec={}, next_at=None).key
    event = tx.inbox.latest_with_key(RUNTIME, key)
    if not event or event.state is not EventState.WAITING:
        raise BadInput(f"there is no job {one_line(name)!r}; `wakeful jobs` lists them")
    tx.inbox.reword(event, during_sleep=True, data=event.data | {"by_hand": True})


def is_run_by_hand(routine: Routine) -> bool:
    """Says whether the run that is due is the one that `run_now` asked for."""
    return "by_hand" in routine.memo and routine.memo["by_hand"] == routine.next_at


def covering(routines: list[Routine], line: str) -> list[Routine]:
    return [one for one in routines if one.line and checklist.bare(one.line) == line]


def uncovered(tx: Tx) -> list[str]:
    lines = tx.state.get(keys.CHECKLIST_LINES)
    found = tx.routines.all() if lines else []
    return [line for line in lines if not covering(found, line)]
