"""Adds, names and cancels checks and jobs, for the tools and the owner's commands alike."""

import re
from dataclasses import asdict, replace
from datetime import UTC, datetime, tzinfo
from typing import Any

from cronsim import CronSim
from pydantic import ValidationError

from wakeful.config.load import explain
from wakeful.config.routines import CheckSettings, JobSettings
from wakeful.config.settings import Settings
from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.events import JobData
from wakeful.domain.reasons import Reason
from wakeful.domain.routines import Routine, RoutineKind
from wakeful.domain.text import iso, moment, one_line, soon, span
from wakeful.domain.turns import Turn
from wakeful.policy.schedule import LATE, first_due, is_silent, shortest_gap
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.store.undoable import Undoable
from wakeful.tools.background import book as background
from wakeful.workspace.audience import Audience

_MOST_PENDING_WORK = 10
_MOST_WAITING = 1000
_NAME = re.compile(r"[a-z]{1,2}\d+", re.I)
_FILLERS = {"the", "a", "my", "about", "for", "to", "of", "one", "reminder", "job", "watch"}
# For each kind: the first letter of its names, how many there may be, and how often each may run.
_LIMITS = {
    "reminder": ("r", 200, 300),
    "prompt job": ("j", 20, 900),
    "script job": ("s", 20, 60),
    "watch": ("w", 50, 60),
}


def settings_of(routine: Routine) -> CheckSettings | JobSettings:
    table = CheckSettings if routine.kind is RoutineKind.CHECK else JobSettings
    try:
        return table.model_validate(routine.spec)
    except ValidationError as error:
        raise BadInput(explain(error.errors()[0]).removeprefix(": ")) from None


def _sort(routine: Routine) -> str:
    if routine.kind is RoutineKind.CHECK:
        return "watch"
    spec = routine.spec
    if "message" in spec:
        return "reminder"
    return "prompt job" if "prompt" in spec else "script job"


def drafted(
    kind: RoutineKind, spec: dict[str, Any], zone: tzinfo, now: float, *, timer: bool = False
) -> Routine:
    """Returns a routine with no name yet, if it is valid and not too frequent.

    A `timer` was set for a duration, so it follows a clock that is corrected.
    """
    routine = Routine(
        kind=kind, name="", spec=spec, next_at=now, memo={"timer": True} if timer else {}
    )
    settings, sort = settings_of(routine), _sort(routine)
    gap = settings.every or 0
    if isinstance(settings, JobSettings):
        gap = shortest_gap(settings, zone, now)
        routine = replace(routine, next_at=first_due(settings, zone, now))
        if (routine.next_at or 0) < now - LATE:
            raise BadInput(f"its time has passed; it is {moment(now, zone)} now")
    if gap < (least := _LIMITS[sort][2]):
        raise BadInput(
            f"a {sort} runs at most every {span(least)}; the owner can set a more frequent one "
            "in wakeful.toml"
        )
    return routine


def add(tx: Tx, routine: Routine, by: Turn | None = None) -> Routine:
    """Names and stores a routine, unless the same one is there already."""
    sort = _sort(routine)
    letter, most, _ = _LIMITS[sort]
    alike = [other for other in tx.routines.all() if not other.configured and _sort(other) == sort]
    if same := next((other for other in alike if _is_same(other, routine)), None):
        return same
    if len(alike) >= most:
        raise BadInput(f"the limit of {most} is reached for this kind ({sort}); cancel one first")
    serial = tx.state.get(keys.ROUTINE_SERIAL)
    while tx.routines.get(routine.kind, f"{letter}{(serial := serial + 1)}"):
        pass
    tx.state.set(keys.ROUTINE_SERIAL, serial)
    tx.routines.put(routine := replace(routine, name=f"{letter}{serial}"))
    if by:
        tx.undoables.add(by.id, "routine", routine.name, None, asdict(routine))
    return routine


def _is_same(one: Routine, other: Routine) -> bool:
    # Two owners who want the same thing each get their own.
    return one.spec == other.spec and (
        one.conversation == other.conversation or not (one.conversation and other.conversation)
    )


def what(routine: Routine, room: int = 120) -> str:
    spec = routine.spec
    if routine.kind is RoutineKind.JOB:
        return one_line(spec.get("message") or spec.get("prompt") or spec["run"], room)
    check = CheckSettings.model_validate(spec)
    subject = "memory" if check.memory else spec[check.subject]
    details = [f"{name} {spec[name]:,.10g}" for name in ("above", "below") if name in spec]
    if check.max_age:
        details.append(f"older than {span(check.max_age)}")
    if check.for_change:
        details.append("for a change")
    part = check.select or check.json_path
    words = [one_line(subject, room), part, *details]
    return " ".join(filter(None, words))


def how_often(routine: Routine) -> str:
    settings = settings_of(routine)
    if isinstance(settings, JobSettings) and settings.cron:
        words = CronSim(settings.cron, datetime(2001, 1, 1)).explain()
        return words[0].lower() + words[1:]
    if settings.every:
        return f"every {span(settings.every)}"
    return "once" if routine.kind is RoutineKind.JOB else "when a job or task needs it"


def receipt(routine: Routine, zone: tzinfo, now: float) -> str:
    settings = settings_of(routine)
    if isinstance(settings, CheckSettings):
        value = f" Now: {one_line(routine.memo['text'], 200) or '(empty)'}" if routine.memo else ""
        return f"Watching {what(routine)}, {how_often(routine)} ({routine.name}).{value}"
    when = soon(routine.next_at or now, zone, now)
    if not settings.once:
        when += f", then {how_often(routine)}"
    if not settings.message and is_silent(settings, zone, now):
        when += ", silent"
    return f"Set: {when}: {what(routine)} ({routine.name})"


def note(tx: Tx, turn: Turn, line: str) -> None:
    """Keeps a receipt for the one message that goes out when the turn ends."""
    if line not in (lines := tx.state.get(keys.RECEIPTS.of(turn.id))):
        tx.state.set(keys.RECEIPTS.of(turn.id), [*lines, line])


def receipts(tx: Tx, turn: Turn, *, take: bool = False) -> list[str]:
    lines = list(tx.state.get(keys.RECEIPTS.of(turn.id)))
    if take:
        tx.state.clear(keys.RECEIPTS.of(turn.id))
    return lines


def listing(tx: Tx, settings: Settings, conversation: str | None) -> list[tuple[str, bool]]:
    """Returns a line for each routine and piece of pending work, and if it is outside text.

    What another owner has set in private is left out.
    """
    found, zone, audience = [], settings.zone, Audience(tx, settings, conversation)
    for routine in _seen_by(tx, audience):
        next_run = f", next {moment(routine.next_at, zone)}" if routine.next_at else ""
        sort = f"{routine.kind} in wakeful.toml" if routine.configured else _sort(routine)
        # A URL or command in wakeful.toml can hold a password.
        subject = "" if routine.configured else f"{what(routine)}; "
        text = f"{routine.name} ({sort}): {subject}{how_often(routine)}{next_run}"
        found.append((text, routine.outside))
    for task in tx.task_states.all().values():
        if not task.planned and not audience.is_another_owners(task.conversation):
            found.append((f"{task.key} (pending work): {one_line(task.title)}", False))
    for work in (event.data for event in background.under_way(tx)):
        if not audience.is_another_owners(work["origin"]["conversation"]):
            line = f"{work['name']} (in the background): {work['title']}"
            found.append((line, work["title_is_outside"]))
    return found


def all_set(tx: Tx) -> list[Routine]:
    """Returns the stored routines, and the one-off jobs that are due but still wait for a turn.

    Such a job has left the stored ones, so it is made again from its event.
    """
    found = tx.routines.all()
    stored = {routine.key for routine in found}
    for event in tx.inbox.waiting(Queue.JOB, _MOST_WAITING):
        job: JobData = event.data
        if event.key not in stored and (origin := job.get("origin")):
            waiting = Routine(
                kind=RoutineKind.JOB,
                name=job["name"],
                spec={"at": iso(job["due"], UTC), "prompt": event.text, "silent": job["silent"]},
                next_at=job["due"],
                outside=origin["exposed"],
                asked=origin["asked"],
                conversation=origin["conversation"],
                memo={"links": origin["links"]},
            )
            found.append(waiting)
    return found


def _seen_by(tx: Tx, audience: Audience) -> list[Routine]:
    return [
        routine
        for routine in all_set(tx)
        if routine.configured or not audience.is_another_owners(routine.conversation)
    ]


def name_for(tx: Tx, settings: Settings, conversation: str | None, typed: str) -> str:
    """Returns the name of the one routine that has all of the words, or else what was typed."""
    routines = _seen_by(tx, Audience(tx, settings, conversation))
    if _NAME.fullmatch(typed) or any(routine.name == typed for routine in routines):
        return typed
    words = set(re.findall(r"\w+", typed.casefold())) - _FILLERS
    found = [
        routine.name
        for routine in routines
        if words and not routine.configured and all(_has_word(routine, word) for word in words)
    ]
    if len(found) > 1:
        raise BadInput(f"that fits {', '.join(found)}; list them, and give one name")
    return found[0] if found else typed


def _has_word(routine: Routine, word: str) -> bool:
    text = f"{routine.name} {what(routine, 1000)}".casefold()
    return bool(re.search(rf"\b{re.escape(word)}s?\b", text))


def find(tx: Tx, name: str) -> Routine | None:
    """Returns the routine that `cancel` would remove, or None for pending work."""
    if (task := tx.task_states.get(name)) and not task.planned:
        return None
    if background.named(tx, name):
        return None
    found = [routine for routine in all_set(tx) if routine.name == name]
    if not found and _NAME.fullmatch(name):
        raise BadInput(
            f"nothing is called {name!r} now; it may have run or been cancelled already. "
            "The lists of jobs and checks show what is still set"
        )
    if not found:
        raise BadInput(
            f"nothing is called {one_line(name)!r}; the list of jobs has names such as r1"
        )
    if not (own := [routine for routine in found if not routine.configured]):
        raise BadInput(f"{name} comes from wakeful.toml; take it out there")
    return own[0]


def check_may_cancel(tx: Tx, audience: Audience, name: str) -> None:
    """Refuses a routine or a piece of work that another owner has set in private."""
    name = _as_stored(name)
    if routine := find(tx, name):
        conversation = routine.conversation
    elif work := background.named(tx, name):
        conversation = work.data["origin"]["conversation"]
    else:
        conversation = tx.task_states.all()[name].conversation
    if not audience.may_act_on(conversation):
        raise BadInput(f"only the owner who set {name} can cancel it")


def _as_stored(name: str) -> str:
    return name.lower() if re.fullmatch(r"[A-Z]\d+", name) else name


def cancel(tx: Tx, name: str, by: Turn | None = None) -> str:
    name = _as_stored(name)
    if routine := find(tx, name):
        tx.routines.remove(routine)
        tx.inbox.withdraw(routine.key)
        if by:
            tx.undoables.add(by.id, "routine", name, asdict(routine), None)
        return f"Cancelled {name}: {what(routine)}"
    if work := background.named(tx, name):
        # A turn that is running for it ends at its next step.
        tx.inbox.end(work, Reason.WITHDRAWN)
        return f"Cancelled the background work {name}."
    tx.task_states.remove(name)
    return f"Cancelled the pending work {name}."


def check_room_for_work(tx: Tx) -> None:
    if sum(not task.planned for task in tx.task_states.all().values()) >= _MOST_PENDING_WORK:
        raise BadInput(f"{_MOST_PENDING_WORK} pieces of work are pending already; cancel one")


def take_back(tx: Tx, change: Undoable) -> str:
    """Undoes a turn's setting or cancelling of a routine, and returns a line for the owner."""
    tx.undoables.change(change, undone=True)
    fields = change.after or change.before
    routine = Routine(**fields | {"kind": RoutineKind(fields["kind"]), "running": False})
    present = any(one.key == routine.key for one in all_set(tx))
    if change.after:
        return cancel(tx, routine.name) if present else f"{routine.name} is gone already."
    if not present:
        tx.routines.put(routine)
    return f"Put back {routine.name}: {what(routine)}"
