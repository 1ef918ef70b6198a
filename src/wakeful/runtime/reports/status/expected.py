"""Lists what will fall due: work that will ask for a turn, and work that needs none."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.events import EventState, Level
from wakeful.domain.plan import Task, TaskState
from wakeful.domain.routines import Routine, RoutineKind
from wakeful.domain.text import count
from wakeful.policy.admission import Situation
from wakeful.policy.batching import Waiting
from wakeful.runtime.delivery import relays
from wakeful.runtime.reports.autonomy import AutonomyReport
from wakeful.runtime.reports.status.facts import Wake
from wakeful.runtime.work.plan import preset
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace.plan.outline import Plan


@dataclass(frozen=True)
class Expected:
    """Work that asks for a turn from `at` on. Admission may hold it for longer."""

    at: float
    queue: Queue
    batch: Waiting
    what: str
    name: str = ""
    condition: str = ""


def _new(at: float, queue: Queue, what: str, name: str = "", condition: str = "") -> Expected:
    return Expected(at, queue, Waiting(at, at), what, name, condition)


def wanting_turns(
    tx: Tx, seen: Situation, plan: Plan, autonomy: AutonomyReport
) -> Iterator[Expected]:
    """Yields the work that could have the next turn. Of each kind, the first is enough."""
    yield from _jobs(tx)
    yield from _plan_work(tx, seen, plan)
    if autonomy.next_at and autonomy.due_at and not tx.turns.running_for(Queue.AUTONOMY):
        yield _new(autonomy.due_at, Queue.AUTONOMY, "a turn of its own accord", f"{autonomy.cause}")
    counts = tx.inbox.counts(EventState.WAITING)
    for queue in counts:
        batches = [seen.waiting[queue]] if queue in seen.waiting else []
        if queue.lane is Lane.CONVERSATION:
            batches = list(seen.messages)
        if queue is not Level.DIGEST.queue:
            what = count(counts[queue], f"waiting {queue.noun}")
            yield from (Expected(tx.now, queue, batch, what) for batch in batches)


def _by_time(tx: Tx, kind: RoutineKind) -> list[tuple[float, Routine]]:
    found = [(one.next_at, one) for one in tx.routines.all() if one.kind is kind and one.next_at]
    return sorted(found, key=lambda pair: pair[0])


def _jobs(tx: Tx) -> Iterator[Expected]:
    firsts: dict[bool, Expected] = {}
    for at, job in _by_time(tx, RoutineKind.JOB):
        if job.spec.get("prompt"):
            awake = bool(job.spec.get("during_sleep"))
            gate = "if its check allows it" if job.spec.keys() & {"check", "unless"} else ""
            batch = Waiting(at, at, closed=True, during_sleep=awake)
            firsts.setdefault(awake, Expected(at, Queue.JOB, batch, "a job", job.name, gate))
    yield from firsts.values()


def _plan_work(tx: Tx, seen: Situation, plan: Plan) -> Iterator[Expected]:
    states, lacking = tx.task_states.all(), tx.state.get(keys.LACKING)
    passed_over = {key for key, state in states.items() if state.done_at or state.verifying}
    # What else a task lacks is looked for only once the owner is away.
    away = tx.now >= seen.away_at and not seen.busy
    passed_over |= {key for key, lack in lacking.items() if away or lack == preset.Lack.TOPIC}
    if (turn := seen.running.get(Queue.PLAN.lane)) and turn.cause is Queue.PLAN:
        passed_over |= {event.key for event in tx.inbox.of_turn(turn.id, 1) if event.key}

    work = [
        _new(state.retry_at, Queue.PLAN, "work that was left for later", state.title)
        for state in states.values()
        if not state.planned and state.key not in passed_over
    ]
    work += [
        _task(task, at, states.get(task.key))
        for task, at in _foremost(plan, len(states) + len(passed_over) + 1, tx.now)
        if task.key not in passed_over
    ]
    if work:
        yield min(work, key=lambda one: max(one.at, tx.now))


def _foremost(plan: Plan, most: int, now: float) -> Iterator[tuple[Task, float]]:
    """Yields the first due tasks and the next to fall due, without going through a long plan."""
    due = bisect_right(plan.due_times, now)
    agenda = zip(plan.agenda, plan.agenda_times, strict=True)
    yield from islice(((task, at) for task, at in agenda if at <= now), min(most, due))
    for at in plan.due_times[due : due + 1]:
        yield plan.agenda[plan.agenda_times.index(at)], at


def _task(task: Task, due_at: float, state: TaskState | None) -> Expected:
    what = "another try at a task of the plan" if state and state.failures else "a task of the plan"
    condition = "if its check fails" if task.check else ""
    if preset.may_lack(task) and not state:
        condition = "if it has something to work on"
    return _new(
        max(due_at, state.retry_at if state else 0), Queue.PLAN, what, task.title, condition
    )


def without_model(tx: Tx, seen: Situation) -> Iterator[Wake]:
    """Yields the deadlines at which the engine acts by itself, checks excepted."""
    pause, sleep, quiet = seen.pause, seen.attention.sleep, seen.attention.quiet
    for at, what in (
        (pause.until if pause else None, "the end of the pause"),
        (sleep.until if sleep else None, "the end of the sleep"),
        (quiet.end if quiet else None, "the end of quiet hours"),
        (relays.next_at(tx), "the relay of an urgent event"),
        (tx.glance().escalate_at, "a reminder of an urgent event"),
    ):
        if at:
            yield Wake(max(at, tx.now), what)
    for at, job in _by_time(tx, RoutineKind.JOB):
        if not job.spec.get("prompt"):
            yield Wake(
                max(at, tx.now), "a script" if job.spec.get("run") else "a reminder", job.name
            )
            return


def next_check(tx: Tx) -> Wake | None:
    for at, check in _by_time(tx, RoutineKind.CHECK):
        return Wake(max(at, tx.now), "a check", check.name)
    return None
