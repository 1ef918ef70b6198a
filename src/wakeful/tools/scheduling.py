"""The tools that set reminders, jobs and watches, and what trust lets each turn set."""

import math
import re
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel

from wakeful.config.routines import CheckSettings, JobSettings
from wakeful.config.when import parse_when
from wakeful.domain.approvals import OtherAction
from wakeful.domain.causes import Lane, Queue, Share
from wakeful.domain.errors import BadInput
from wakeful.domain.events import MOST_MESSAGES, TERMINAL
from wakeful.domain.routines import Routine, RoutineKind
from wakeful.domain.text import clip, iso, quote, span
from wakeful.policy.checks import remembered
from wakeful.policy.schedule import shortest_gap, stated_interval
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.tools.approvals import ask
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import checklist

_MOST_UNASKED = 2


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
    """The checklist's line that was meant."""
    if not typed and scope.turn.cause is not Queue.CHECKLIST:
        return None
    lines, wanted = checklist.open_lines(scope.workspace) or [], checklist.bare(typed).casefold()
    found = [line for line in lines if line.casefold() == wanted]
    if not found and not wanted.isdigit():
        found = [line for line in lines if wanted in line.casefold()]
    if len(found) != 1:
        raise BadInput("`line` needs the text of one unticked line of HEARTBEAT.md")
    return found[0]


def _is_autonomous(scope: Scope) -> bool:
    """What an autonomous wake set would go on speaking past its limits, so it has to ask."""
    return scope.turn.cause.traits.autonomous


def _may_run_commands(scope: Scope) -> None:
    if not scope.settings.commands:
        raise BadInput("this agent may not set commands; `commands = true` allows it")


def _set(tx: Tx, scope: Scope, routine: Routine) -> Result:
    turn = tx.turns.current(scope.turn.id)
    # Or an event could use these to get round the limit on its turn's messages.
    unasked = turn.exposed and turn.lane is Lane.BACKGROUND
    if unasked and len(routine_book.receipts(tx, turn)) >= _MOST_UNASKED:
        raise BadInput(f"after outside text, a background turn sets at most {_MOST_UNASKED}")
    routine = routine_book.add(tx, routine)
    receipt = routine_book.receipt(routine, scope.zone, tx.now)
    routine_book.note(tx, scope.turn, receipt)
    # A watch's value is outside text, so only the owner sees it.
    shown = routine_book.receipt(replace(routine, memo={}), scope.zone, tx.now)
    return Result(f"{shown}\nThe runtime gives the owner this receipt; do not repeat it.")


async def _remind(scope: Scope, wanted: Remind) -> Result:
    turn = scope.turn
    fields = wanted.model_dump(exclude={"text"}) | {"message": wanted.text}
    routine = replace(
        _draft(scope, RoutineKind.JOB, fields),
        outside=turn.exposed,
        asked=turn.lane is Lane.CONVERSATION or turn.cause is Queue.CHECKLIST,
        conversation=None if turn.conversation == TERMINAL else turn.conversation,
    )
    with scope.store.write() as tx:
        if _is_autonomous(scope):
            return ask(tx, scope, OtherAction(tool="schedule", arguments=routine.spec))
        if turn.exposed and not routine.asked and "at" not in routine.spec:
            raise BadInput("after outside text, a background turn sets only one-off reminders")
        return _set(tx, scope, routine)


async def _schedule(scope: Scope, wanted: Schedule) -> Result:
    if scope.turn.cause is Queue.JOB:
        raise BadInput("a job cannot schedule another; do the work now")
    if wanted.run:
        _may_run_commands(scope)
    if wanted.check and wanted.check not in scope.settings.checks:
        raise BadInput("`check` needs the name of a check in wakeful.toml")
    routine = _draft(scope, RoutineKind.JOB, wanted.model_dump())
    with scope.store.write() as tx:
        # A job's cost is not held to `idle_share`, so idle work cannot make one by itself.
        if wanted.run or scope.turn.exposed or scope.turn.cause.share is Share.IDLE:
            return ask(tx, scope, OtherAction(tool="schedule", arguments=routine.spec))
        return _set(tx, scope, routine)


async def _watch(scope: Scope, wanted: Watch) -> Result:
    kind, target = wanted.kind, wanted.target
    if kind == "run":
        _may_run_commands(scope)
    if kind == "file":
        target = str(scope.workspace.locate(target))
    subject = {kind: True if kind == "memory" else target or ("/" if kind == "disk" else "")}
    fields = subject | wanted.model_dump(exclude={"kind", "target"}, exclude_defaults=True)
    fields |= {"note": ""} if scope.turn.exposed else {}
    # Many models fill the fields that they do not need with zero.
    if {"above", "below"} <= fields.keys() or wanted.changed or kind not in ("url", "run"):
        fields |= {name: None for name in ("above", "below") if fields.get(name) == 0}
    routine = _draft(scope, RoutineKind.CHECK, fields | {"every": wanted.every or "5m"})
    with scope.store.write() as tx:
        typed = kind == "url" and _owner_typed(tx, scope, target)
        if kind == "run" or _is_autonomous(scope) or (scope.turn.exposed and not typed):
            return ask(tx, scope, OtherAction(tool="watch", arguments=routine.spec))
    check = CheckSettings.model_validate(routine.spec)
    reading = await scope.prober.read(check, private=typed)
    if reading.broken:
        raise BadInput(f"not set: {reading.text}")
    with scope.store.write() as tx:
        memo, next_at = remembered({}, reading, tx.now), tx.now + (check.every or 0)
        outside = scope.turn.exposed
        routine = replace(routine, memo=memo, next_at=next_at, private=typed, outside=outside)
        return _set(tx, scope, routine)


def _owner_typed(tx: Tx, scope: Scope, url: str) -> bool:
    def plain(word: str) -> str:
        return re.sub(r"^https?://", "", word).rstrip("/.,;:!?")

    conversation = scope.turn.conversation
    events = tx.inbox.conversation(conversation, MOST_MESSAGES, math.inf) if conversation else []
    texts = [event.text for event in events if not event.outside]
    texts += checklist.open_lines(scope.workspace) or []
    words = re.findall(r"""[^\s<>"'`()]+""", " ".join(texts))
    return any(plain(url) == plain(word) and re.search("[.:]", plain(word)) for word in words)


async def _routines(scope: Scope, wanted: Routines) -> Result:
    with scope.store.write() as tx:
        if not wanted.cancel:
            found = routine_book.listing(tx, scope.zone)
            text = "\n".join(quote(line) if outside else line for line, outside in found)
            exposes = any(outside for _, outside in found)
            return Result(clip(text, scope.room) or "Nothing is set.", exposes=exposes)
        routine = routine_book.find(tx, wanted.cancel)
        if scope.turn.exposed or _is_autonomous(scope):
            shown = {"name": wanted.cancel, "what": routine_book.what(routine) if routine else ""}
            return ask(tx, scope, OtherAction(tool="cancel", arguments=shown))
        routine_book.note(tx, scope.turn, routine_book.cancel(tx, wanted.cancel))
    return Result("Cancelled; the runtime tells the owner.")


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
)
WATCH = Tool(
    "watch",
    "Tell the owner, at no cost, when `target` fails, changes or passes a limit. "
    "`select` (CSS) or `json_path` picks part of a URL.",
    Watch,
    _watch,
    effects=True,
)
ROUTINES = Tool(
    "routines",
    "List reminders, jobs, watches and pending work, or cancel one by name.",
    Routines,
    _routines,
    effects=True,
)
