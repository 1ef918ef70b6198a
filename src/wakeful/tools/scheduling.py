"""The tools that set and cancel reminders, jobs and watches."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from wakeful.checks import comparison
from wakeful.config.routines import CheckSettings, JobSettings
from wakeful.config.times.when import parse_timing
from wakeful.domain.approvals import Action, OtherAction
from wakeful.domain.causes import Lane
from wakeful.domain.errors import BadInput
from wakeful.domain.events import MOST_MESSAGES, TERMINAL
from wakeful.domain.plan import TaskState
from wakeful.domain.routines import Routine, RoutineKind
from wakeful.domain.text import clip, moment, one_line, quote, span
from wakeful.domain.turns import Turn
from wakeful.policy.checks import remembered
from wakeful.policy.permissions import FEW_ROUTINES, Act, Ruling
from wakeful.policy.schedule import shortest_gap, stated_interval
from wakeful.policy.watching.alarms import first_standing
from wakeful.sandbox.outside import to_show
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import allowance, routine_book
from wakeful.tools.approvals import ask
from wakeful.tools.tool import ChangeStore, Result, Scope, Tool, TurnScope, every_argument
from wakeful.workspace import checklist
from wakeful.workspace.audience import Audience

FOLLOW_UP = "tf"
"""Starts the key of a follow-up. Like all pending work's, it starts with a t."""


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
    now, stated, timer = scope.store.clock(), None, False
    if kind is RoutineKind.JOB and "cron" not in spec and spec.keys() & {"at", "every"}:
        at, every = spec.pop("at", ""), spec.pop("every", "")
        settings, timer = parse_timing(at, every, scope.zone, now)
        spec |= settings
    if line := _line(scope, spec.pop("line", "")):
        spec["line"], stated = line, stated_interval(line)
    if stated and "cron" not in spec:
        if "at" in spec and "every" not in spec:
            raise BadInput(f"the line says every {span(stated)}; use `every` or `cron`, not `at`")
        spec["every"] = f"{stated:.0f}s"
    if "cron" in spec and "at" in spec:
        raise BadInput("give `cron` or `at`, not both")
    routine = routine_book.drafted(kind, spec, scope.zone, now, timer=timer)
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


def _inherited(turn: Turn, routine: Routine, links: Sequence[str] = ()) -> Routine:
    """Gives a routine no more rights than its turn has, and that turn's audience."""
    if "message" in routine.spec:
        # For a reminder this says whether it passes sleep and quiet hours.
        asked = turn.lane is Lane.CONVERSATION or turn.cause.traits.follows == "checklist"
    else:
        asked = turn.asked or not turn.exposed
    return replace(
        routine,
        outside=turn.exposed,
        asked=asked,
        conversation=None if turn.conversation == TERMINAL else turn.conversation,
        memo=routine.memo | {"links": list(links)} if links else routine.memo,
    )


def _ruling(scope: Scope, act: Act) -> Ruling:
    """Rules on one more routine, of which a turn that nobody is watching may set only a few."""
    ruling = scope.allow_or_ask(act)
    with scope.store.read() as tx:
        if ruling.allows and len(routine_book.receipts(tx, scope.turn)) >= FEW_ROUTINES:
            return scope.allow_or_ask(Act.SET_MANY_ROUTINES)
    return ruling


def _set(tx: Tx, scope: Scope, routine: Routine, snapshot: bytes | None = None) -> Result:
    # Another call may have exposed the turn while this one was waiting for a reading.
    turn = tx.turns.current(scope.turn.id)
    if turn.cause.traits.autonomous:
        allowance.check(tx, turn, scope.most_messages)
    links = scope.live_links(routine.spec.get("prompt", ""))
    wanted = _inherited(turn, routine, links)
    routine = routine_book.add(tx, wanted, turn)
    # A watch that was there already keeps its own snapshot.
    if snapshot and routine.memo is wanted.memo:
        tx.routines.change(routine, snapshot=snapshot)
    routine_book.note(tx, turn, routine_book.receipt(routine, scope.zone, tx.now))
    # A watch's value is outside text, so only the owner sees it.
    shown = routine_book.receipt(replace(routine, memo={}), scope.zone, tx.now)
    return Result(f"{shown}\nThe runtime gives the owner this receipt; do not repeat it.")


def _to_ask(scope: Scope, routine: Routine) -> dict[str, Any]:
    """Returns a routine's fields, with the marked files that its command would use."""
    workspace, command = scope.workspace, routine.spec.get("run")
    shown = command and to_show(scope.store, workspace, command, workspace.home, scope.redact)
    return routine.spec | {"marked": shown} if shown else routine.spec


def _details(action: Action) -> dict[str, str]:
    """Leaves out the timing, which the sentence has in words."""
    shown = every_argument(action).items()
    fields = {name: text for name, text in shown if name not in ("marked", "every", "cron")}
    return {**fields, **action["arguments"].get("marked", {}).get("details", {})}


def _set_job(scope: Scope, act: Act, routine: Routine) -> Result:
    if (ruling := _ruling(scope, act)).asks:
        return ask(scope, ruling, OtherAction(tool="schedule", arguments=_to_ask(scope, routine)))
    with scope.store.write() as tx:
        return _set(tx, scope, routine)


async def _remind(scope: Scope, wanted: Remind) -> Result:
    fields = wanted.model_dump(exclude={"text"}) | {"message": wanted.text}
    routine = _draft(scope, RoutineKind.JOB, fields)
    act = Act.SET_REMINDER if routine.once else Act.SET_REPEATING_REMINDER
    return _set_job(scope, act, routine)


async def _schedule(scope: Scope, wanted: Schedule) -> Result:
    act = Act.SET_SCRIPT_JOB if wanted.run else Act.SET_PROMPT_JOB
    scope.allow_or_ask(act)
    if wanted.check and wanted.check not in scope.settings.checks:
        raise BadInput("`check` needs the name of a check in wakeful.toml")
    routine = _draft(scope, RoutineKind.JOB, wanted.model_dump())
    once = routine.spec.keys() - {"silent"} == {"at", "prompt"}
    if once and scope.may(Act.SET_FOLLOW_UP).allows:
        return _follow_up(scope, routine)
    return _set_job(scope, act, routine)


def _follow_up(scope: Scope, routine: Routine) -> Result:
    """Keeps a one-off prompt as pending work, which runs within the caps of idle work."""
    turn, at = scope.turn, routine.next_at or 0
    with scope.store.write() as tx:
        tx.turns.current(turn.id)
        serving = [event.key or "" for event in tx.inbox.of_turn(turn.id, 1)]
        if any(key.startswith(FOLLOW_UP) for key in serving):
            raise BadInput("a follow-up cannot set another; do the work now, or finish with `more`")
        state = TaskState(
            key=f"{FOLLOW_UP}{turn.id}",
            title=f"The follow-up to turn {turn.id}",
            rest=routine.spec["prompt"],
            outside=turn.exposed,
            asked=turn.asked,
            conversation=turn.conversation,
            retry_at=at,
        )
        if tx.task_states.get(state.key):
            raise BadInput("a turn sets at most one follow-up")
        routine_book.check_room_for_work(tx)
        tx.task_states.put(state)
    return Result(
        f"Set for {moment(at, scope.zone)}, or later if the owner is there ({state.key})."
    )


async def _watch(scope: Scope, wanted: Watch) -> Result:
    typed = wanted.kind == "url" and _owner_typed(scope, wanted.target)
    act = Act.WATCH_OWNERS_URL if typed else Act.SET_WATCH
    if wanted.kind == "run":
        act = Act.WATCH_COMMAND
    elif wanted.kind == "url" and not typed and wanted.target not in scope.links:
        act = Act.WATCH_OTHER_URL
    ruling = _ruling(scope, act)
    routine = _draft(scope, RoutineKind.CHECK, _watch_fields(scope, wanted))
    if ruling.asks:
        return ask(scope, ruling, OtherAction(tool="watch", arguments=_to_ask(scope, routine)))
    check = CheckSettings.model_validate(routine.spec)
    reading = await scope.prober.read(check, private=typed)
    if reading.broken and not reading.awaits_number:
        raise BadInput(reading.text)
    snapshot = None if reading.whole is None else await comparison.baseline(reading.whole)
    async with scope.store.write() as tx:
        memo = remembered({}, reading, tx.now) | first_standing(reading, tx.now).stored()
        routine = replace(routine, memo=memo, next_at=tx.now + (check.every or 0), private=typed)
        result = _set(tx, scope, routine, snapshot)
    if reading.awaits_number:
        return Result(f"{result.text} It has no number to judge yet, as when sold out.")
    return Result(f"{result.text} It shows them the present value, which you are not shown.")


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
        texts += [event.text for event in events if event.by_owner]
    words = re.findall(r"""[^\s<>"'`()]+""", " ".join(texts))
    return any(plain(url) == plain(word) and re.search("[.:]", plain(word)) for word in words)


async def _routines(scope: Scope, wanted: Routines) -> Result:
    if wanted.cancel:
        return _cancel(scope, wanted.cancel)
    with scope.store.read() as tx:
        found = routine_book.listing(tx, scope.settings, scope.turn.conversation)
    text = "\n".join(quote(line) if outside else line for line, outside in found)
    exposes = any(outside for _, outside in found)
    return Result(clip(text, scope.room) or "Nothing is set.", exposes=exposes)


def _cancel(scope: Scope, words: str) -> Result:
    with scope.store.read() as tx:
        name = routine_book.name_for(tx, scope.settings, scope.turn.conversation, words)
        routine = routine_book.find(tx, name)
        audience = Audience(tx, scope.settings, scope.turn.conversation)
        routine_book.check_may_cancel(tx, audience, name)
    ruling = scope.allow_or_ask(Act.CANCEL)
    if ruling.asks:
        shown = {"name": name, "what": routine_book.what(routine) if routine else ""}
        return ask(scope, ruling, OtherAction(tool="cancel", arguments=shown))
    with scope.store.write() as tx:
        routine_book.note(tx, scope.turn, routine_book.cancel(tx, name, scope.turn))
    return Result("Cancelled; the runtime tells the owner.")


def _describe(kind: RoutineKind, spec: dict[str, Any]) -> str:
    spec = {name: value for name, value in spec.items() if name != "marked"}
    routine = Routine(kind=kind, name="", spec=spec, next_at=None)
    when = f"at `{spec['at']}`" if routine.once else routine_book.how_often(routine)
    if "at" in spec and not routine.once:
        when += f" from `{spec['at']}`"
    if "run" in spec:
        command = one_line(spec["run"], 200)
        # Where it runs comes first, so that no command can be made to read as the end of this.
        return f"run outside the sandbox, as you, in Wakeful's home folder, {when}: `{command}`"
    what = routine_book.what(routine, 200)
    if kind is RoutineKind.CHECK:
        return f"watch `{what}` {when}"
    return f"remind you of `{what}` {when}" if "message" in spec else f"set the job `{what}` {when}"


def _add_approved(tx: Tx, scope: TurnScope, kind: RoutineKind, spec: dict[str, Any]) -> Routine:
    with_command = Act.SET_SCRIPT_JOB if kind is RoutineKind.JOB else Act.WATCH_COMMAND
    if "run" in spec and scope.may(with_command).refuses:
        raise BadInput("this agent may no longer set commands")
    spec = dict(spec)
    shown = spec.pop("marked", {}).get("fingerprints", {})
    routine = _inherited(scope.turn, routine_book.drafted(kind, spec, scope.zone, tx.now))
    if "message" in spec:
        # The owner has read this reminder, and wants it.
        routine = replace(routine, asked=True)
    routine = routine_book.add(tx, routine, scope.turn)
    tx.state.set(keys.SHOWN_FILES.of(routine.key), shown)
    return routine


def _schedule_approved(tx: Tx, scope: TurnScope, spec: dict[str, Any]) -> str:
    return routine_book.receipt(_add_approved(tx, scope, RoutineKind.JOB, spec), scope.zone, tx.now)


def _watch_approved(tx: Tx, scope: TurnScope, spec: dict[str, Any]) -> str:
    routine = _add_approved(tx, scope, RoutineKind.CHECK, spec)
    # A new watch gives its receipt later, with its first value.
    return routine_book.receipt(routine, scope.zone, tx.now) if routine.memo else ""


def _cancel_approved(tx: Tx, scope: TurnScope, shown: dict[str, Any]) -> str:
    return routine_book.cancel(tx, shown["name"], scope.turn)


# A reminder that needs approval is stored as an action of `schedule`.
REMIND = Tool(
    "remind",
    "Send the owner fixed text later. Give `at` (in 20m, Friday 17:00), `every` (2h, day at "
    "08:00), both, or `cron`. `line`: the line of HEARTBEAT.md that it covers.",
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
    describe=partial(_describe, RoutineKind.JOB),
    details=_details,
    run_approved=ChangeStore(_schedule_approved),
)
WATCH = Tool(
    "watch",
    "Tell the owner, at no cost, when `target` fails, changes or passes a limit. "
    "`select` (CSS) or `json_path` picks part of a URL.",
    Watch,
    _watch,
    effects=True,
    describe=partial(_describe, RoutineKind.CHECK),
    details=_details,
    run_approved=ChangeStore(_watch_approved),
)
ROUTINES = Tool(
    "routines",
    "List reminders, jobs, watches and work, or `cancel` one by name or words.",
    Routines,
    _routines,
    effects=True,
    describe=lambda shown: f"cancel `{shown['name']}`",
    run_approved=ChangeStore(_cancel_approved),
    action_name="cancel",
)
