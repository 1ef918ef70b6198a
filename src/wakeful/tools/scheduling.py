"""The tools that set and cancel reminders, jobs and watches."""

import math
import re
from dataclasses import replace
from operator import itemgetter
from typing import Any, Literal

from pydantic import BaseModel

from wakeful.config.routines import CheckSettings, JobSettings
from wakeful.config.when import parse_when
from wakeful.domain.approvals import OtherAction
from wakeful.domain.causes import Lane
from wakeful.domain.errors import BadInput
from wakeful.domain.events import MOST_MESSAGES, TERMINAL
from wakeful.domain.routines import Routine, RoutineKind
from wakeful.domain.text import clip, iso, quote, span
from wakeful.policy.checks import remembered
from wakeful.policy.permissions import FEW_ROUTINES, Act, Ruling
from wakeful.policy.schedule import shortest_gap, stated_interval
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.tools.approvals import ask
from wakeful.tools.tool import ChangeStore, Result, Scope, Tool, TurnScope
from wakeful.workspace import checklist


class Timing(BaseModel):
    at: str = ""
    every: str = ""
    cron: str = ""
    line: str = ""


class Remind(Timing):
    text: str


class Schedule(Timing):
    prompt: str = ""
    run: str = ""
    check: str = ""
    silent: bool | None = None


class Watch(BaseModel):
    kind: Literal["url", "file", "process", "disk", "memory", "run"]
    target: str = ""
    select: str = ""
    json_path: str = ""
    above: float | None = None
    below: float | None = None
    changed: bool = False
    max_age: str = ""
    every: str = "5m"
    note: str = ""
    line: str = ""


class Routines(BaseModel):
    cancel: str = ""


def _draft(scope: Scope, kind: RoutineKind, fields: dict[str, Any]) -> Routine:
    spec = {name: value for name, value in fields.items() if value not in ("", None)}
    now, stated = scope.store.clock(), None
    if line := _line(scope, spec.pop("line", "")):
        spec["line"], stated = line, stated_interval(line)
    if stated and "cron" not in spec:
        if "at" in spec:
            raise BadInput(f"the line says every {span(stated)}; use `every` or `cron`, not `at`")
        spec["every"] = f"{stated:.0f}s"
    if "at" in spec:
        spec["at"] = iso(math.ceil(parse_when(spec["at"], scope.zone, now)), scope.zone)
    routine = routine_book.drafted(kind, spec, scope.zone, now)
    if stated and "cron" in spec:
        gap = shortest_gap(JobSettings.model_validate(spec), scope.zone, now)
        if not math.isclose(gap, stated, rel_tol=0.05):
            raise BadInput(
                f"the line says every {span(stated)}; use `every`, or a cron that agrees"
            )
    return routine


def _line(scope: Scope, typed: str) -> str | None:
    """Returns the checklist's line that was meant. A turn for the checklist must name one."""
    if not typed and scope.turn.cause.traits.follows != "checklist":
        return None
    lines, wanted = checklist.open_lines(scope.workspace) or [], checklist.bare(typed).casefold()
    found = [line for line in lines if line.casefold() == wanted]
    if not found and not wanted.isdigit():
        found = [line for line in lines if wanted in line.casefold()]
    if len(found) != 1:
        raise BadInput("`line` needs the text of one unticked line of HEARTBEAT.md")
    return found[0]


def _set(tx: Tx, scope: Scope, routine: Routine) -> Result:
    # Another call may have exposed the turn while this one was waiting for a reading.
    scope = replace(scope, turn=tx.turns.current(scope.turn.id))
    if len(routine_book.receipts(tx, scope.turn)) >= FEW_ROUTINES:
        scope.require(Act.SET_MANY_ROUTINES)
    routine = routine_book.add(tx, routine)
    receipt = routine_book.receipt(routine, scope.zone, tx.now)
    routine_book.note(tx, scope.turn, receipt)
    # A watch's value is outside text, so only the owner sees it.
    shown = routine_book.receipt(replace(routine, memo={}), scope.zone, tx.now)
    return Result(f"{shown}\nThe runtime gives the owner this receipt; do not repeat it.")


def _set_job(scope: Scope, ruling: Ruling, routine: Routine) -> Result:
    if ruling.asks:
        return ask(scope, ruling, OtherAction(tool="schedule", arguments=routine.spec))
    with scope.store.write() as tx:
        return _set(tx, scope, routine)


async def _remind(scope: Scope, wanted: Remind) -> Result:
    turn = scope.turn
    fields = wanted.model_dump(exclude={"text"}) | {"message": wanted.text}
    routine = replace(
        _draft(scope, RoutineKind.JOB, fields),
        outside=turn.exposed,
        asked=turn.lane is Lane.CONVERSATION or turn.cause.traits.follows == "checklist",
        conversation=None if turn.conversation == TERMINAL else turn.conversation,
    )
    act = Act.SET_REMINDER if "at" in routine.spec else Act.SET_REPEATING_REMINDER
    return _set_job(scope, scope.allow_or_ask(act), routine)


async def _schedule(scope: Scope, wanted: Schedule) -> Result:
    ruling = scope.allow_or_ask(Act.SET_SCRIPT_JOB if wanted.run else Act.SET_PROMPT_JOB)
    if wanted.check and wanted.check not in scope.settings.checks:
        raise BadInput("`check` needs the name of a check in wakeful.toml")
    return _set_job(scope, ruling, _draft(scope, RoutineKind.JOB, wanted.model_dump()))


async def _watch(scope: Scope, wanted: Watch) -> Result:
    typed = wanted.kind == "url" and _owner_typed(scope, wanted.target)
    if wanted.kind == "run":
        ruling = scope.allow_or_ask(Act.WATCH_COMMAND)
    else:
        ruling = scope.allow_or_ask(Act.WATCH_OWNERS_URL if typed else Act.SET_WATCH)
    routine = _draft(scope, RoutineKind.CHECK, _watch_fields(scope, wanted))
    if ruling.asks:
        return ask(scope, ruling, OtherAction(tool="watch", arguments=routine.spec))
    check = CheckSettings.model_validate(routine.spec)
    reading = await scope.prober.read(check, private=typed)
    if reading.broken:
        raise BadInput(f"not set: {reading.text}")
    with scope.store.write() as tx:
        memo, next_at = remembered({}, reading, tx.now), tx.now + (check.every or 0)
        outside = scope.turn.exposed
        routine = replace(routine, memo=memo, next_at=next_at, private=typed, outside=outside)
        return _set(tx, scope, routine)


def _watch_fields(scope: Scope, wanted: Watch) -> dict[str, Any]:
    """Turns the tool's arguments into the fields of a check, as wakeful.toml would have them."""
    kind = wanted.kind
    subject: str | bool = wanted.target
    if kind == "file":
        subject = str(scope.workspace.locate(wanted.target))
    elif kind == "disk":
        subject = wanted.target or "/"
    elif kind == "memory":
        subject = True
    fields = {kind: subject} | wanted.model_dump(exclude={"kind", "target"}, exclude_defaults=True)
    if not scope.may(Act.ADD_NOTE_TO_WATCH).allows:
        fields.pop("note", None)
    # Many models fill the fields that they do not need with zero.
    if {"above", "below"} <= fields.keys() or wanted.changed or kind not in ("url", "run"):
        fields |= {name: None for name in ("above", "below") if fields.get(name) == 0}
    return fields | {"every": wanted.every or "5m"}


def _owner_typed(scope: Scope, url: str) -> bool:
    """Says whether the owner wrote this URL, in the conversation or in the checklist."""

    def plain(word: str) -> str:
        return re.sub(r"^https?://", "", word).rstrip("/.,;:!?")

    texts = list(checklist.open_lines(scope.workspace) or [])
    if conversation := scope.turn.conversation:
        with scope.store.read() as tx:
            events = tx.inbox.conversation(conversation, MOST_MESSAGES, math.inf)
        texts += [event.text for event in events if not event.outside]
    words = re.findall(r"""[^\s<>"'`()]+""", " ".join(texts))
    return any(plain(url) == plain(word) and re.search("[.:]", plain(word)) for word in words)


async def _routines(scope: Scope, wanted: Routines) -> Result:
    if wanted.cancel:
        return _cancel(scope, wanted.cancel)
    with scope.store.read() as tx:
        found = routine_book.listing(tx, scope.zone)
    text = "\n".join(quote(line) if outside else line for line, outside in found)
    exposes = any(outside for _, outside in found)
    return Result(clip(text, scope.room) or "Nothing is set.", exposes=exposes)


def _cancel(scope: Scope, name: str) -> Result:
    with scope.store.read() as tx:
        routine = routine_book.find(tx, name)
    ruling = scope.allow_or_ask(Act.CANCEL)
    if ruling.asks:
        shown = {"name": name, "what": routine_book.what(routine) if routine else ""}
        return ask(scope, ruling, OtherAction(tool="cancel", arguments=shown))
    with scope.store.write() as tx:
        routine_book.note(tx, scope.turn, routine_book.cancel(tx, name))
    return Result("Cancelled; the runtime tells the owner.")


def _subject(spec: dict[str, Any]) -> str:
    """Returns what a job runs or says, or what a watch looks at."""
    fields = ("run", "prompt", "message", "url", "file", "process", "disk")
    return next((spec[name] for name in fields if name in spec), "memory")


def _add_approved(tx: Tx, scope: TurnScope, kind: RoutineKind, spec: dict[str, Any]) -> Routine:
    with_command = Act.SET_SCRIPT_JOB if kind is RoutineKind.JOB else Act.WATCH_COMMAND
    if "run" in spec and scope.may(with_command).refuses:
        raise BadInput("this agent may no longer set commands")
    return routine_book.add(tx, routine_book.drafted(kind, spec, scope.zone, tx.now))


def _schedule_approved(tx: Tx, scope: TurnScope, spec: dict[str, Any]) -> str:
    return routine_book.receipt(_add_approved(tx, scope, RoutineKind.JOB, spec), scope.zone, tx.now)


def _watch_approved(tx: Tx, scope: TurnScope, spec: dict[str, Any]) -> str:
    routine = _add_approved(tx, scope, RoutineKind.CHECK, spec)
    # A new watch gives its receipt later, with its first value.
    return routine_book.receipt(routine, scope.zone, tx.now) if routine.memo else ""


def _cancel_approved(tx: Tx, _: TurnScope, shown: dict[str, Any]) -> str:
    return routine_book.cancel(tx, shown["name"])


# A reminder that needs approval is stored as an action of `schedule`.
REMIND = Tool(
    "remind",
    "Send the owner fixed text later. Give one of `at` (in 20m, 17:00, 2030-01-31 09:00), "
    "`every` (2h) or `cron`. `line` is the line of HEARTBEAT.md that this covers, if any.",
    Remind,
    _remind,
    effects=True,
)
SCHEDULE = Tool(
    "schedule",
    "Run a `prompt` or shell command later; timed as remind. Prompts cost money: prefer watch.",
    Schedule,
    _schedule,
    effects=True,
    describe=_subject,
    run_approved=ChangeStore(_schedule_approved),
)
WATCH = Tool(
    "watch",
    "Tell the owner, at no cost, when `target` fails, changes or passes a limit. "
    "`select` (CSS) or `json_path` picks part of a URL.",
    Watch,
    _watch,
    effects=True,
    describe=_subject,
    run_approved=ChangeStore(_watch_approved),
)
ROUTINES = Tool(
    "routines",
    "List reminders, jobs, watches and pending work, or cancel one by name.",
    Routines,
    _routines,
    effects=True,
    describe=itemgetter("name"),
    run_approved=ChangeStore(_cancel_approved),
    action_name="cancel",
)
