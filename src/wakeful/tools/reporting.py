"""The tools with which a turn speaks up, leaves notes and ends."""

from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, Field

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import one_line, size
from wakeful.domain.turns import Finish, Turn
from wakeful.policy.incidents import repeats
from wakeful.store.transaction import Tx
from wakeful.tools import allowance
from wakeful.tools.incidents import announced, snoozes
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import files, progress
from wakeful.workspace.places import OUTGOING

_MOST_WEIGHED = 500
# The least that any of the chats takes.
_MOST_FILE_BYTES = 10_000_000
_MOST_LONG_WORK = 10


class Notify(BaseModel):
    text: str
    key: str = Field("", max_length=600)
    resolved: bool = False
    file: str = ""


class SaveProgress(BaseModel):
    done: str = ""
    next: str = ""
    blockers: str = ""


class Ending(BaseModel):
    status: Literal["done", "more", "blocked"] = "done"
    summary: str = ""


async def _notify(scope: Scope, message: Notify) -> Result:
    """A turn and the cut-off ones before it share one allowance, and never repeat a message."""
    turn, text = scope.turn, message.text.strip()
    copy = _copy(scope, message.file) if message.file else None
    text = f"{text}\n\n(File: `{message.file}`)".strip() if copy else text
    if not text:
        raise BadInput("the message is empty")
    once = f"notify:{turn.attempts[0]}:{sha256(text.encode()).hexdigest()}"
    with scope.store.write() as tx:
        tx.turns.current(turn.id)
        if tx.outbox.has(once):
            return Result("That message was sent already.")
        allowance.check(tx, turn, scope.most_messages)
        # In conversation the owner is waiting, so nothing is held back as a repeat.
        key = message.key if turn.lane is Lane.BACKGROUND else ""
        events = tx.inbox.of_turn(turn.id, _MOST_WEIGHED)
        if key and (silence := _silenced(tx, turn, key, message.resolved, events)):
            return Result(f"Not sent: {silence}.")
        # Of several events a message could be about any, unless it names one's key.
        named = [event for event in events if key and event.key == key]
        about = events if len(events) == 1 else named
        tx.outbox.add(
            Draft(
                kind=Kind.NOTIFY,
                text=text,
                conversation=turn.conversation,
                bypasses_hold=scope.bypasses_hold,
                key=(about[0].key if about else None) or key or None,
                outside=turn.exposed,
                links=scope.live_links(text),
                file=copy,
                once=once,
                turn=turn.id,
            )
        )
        tx.alerts.told(turn.id, but=[e for e in events if named and e not in named])
        if not message.resolved:
            announced(tx, about)
            if key:
                kind = about[0].type if about else None
                tx.incidents.open(key, one_line(text, 160), kind, urgent=turn.cause.traits.urgent)
    return Result("Sent.")


def _copy(scope: Scope, typed: str) -> str:
    """What is sent is what the file held now, whatever a later step does to it."""
    path = scope.workspace.locate(typed)
    if not (data := files.read_raw(path, most=_MOST_FILE_BYTES)):
        raise BadInput("that file is empty")
    if scope.redact(text := data.decode("latin-1")) != text:
        raise BadInput("that file holds a secret, which no message may")
    name = f"{OUTGOING}/{scope.call}/{files.printed(path.name)}"
    files.replace(scope.workspace.home / name, data)
    return name


def _silenced(tx: Tx, turn: Turn, key: str, resolved: bool, events: list[Event]) -> str | None:
    """Why a message about this key stays unsent."""
    incident = tx.incidents.get(key)
    if resolved and not incident:
        return "no incident with that key is open"
    if resolved:
        tx.incidents.close(key)
    repeat = not resolved and repeats(incident, tx.now, urgent=turn.cause.traits.urgent)
    if not repeat and key not in snoozes(tx):
        return None
    tx.incidents.repeat(key)
    # The model's word alone must not hide an urgent event: what looks different is still relayed.
    kind = incident and incident.type
    others = [e for e in events if e.key != key and (e.key or e.type != kind)]
    tx.alerts.told(turn.id, but=others)
    return "the owner knows of this incident" if repeat else "the owner has snoozed that key"


async def _save_progress(scope: Scope, notes: SaveProgress) -> Result:
    sections = [f"## {name.capitalize()}\n{body.strip()}" for name, body in notes]
    text = "\n\n".join(["# Progress", *sections])
    if size(text) > progress.MAX_BYTES:
        raise BadInput("that is over 2,000 tokens; shorten it")
    with scope.store.write() as tx:
        if scope.turn.exposed:
            tx.turns.change(scope.turn.id, summary=text)
            return Result("Saved as a note, which PROGRESS.md will point to.")
        tx.calls.keep_replaced(scope.call, progress.read(scope.workspace))
        tx.turns.change(scope.turn.id, progress_saved=True)
    progress.save(scope.workspace, text)
    return Result("Saved.")


async def _finish(scope: Scope, ending: Ending) -> Result:
    status = Finish(ending.status)
    with scope.store.write() as tx:
        if status is Finish.MORE and scope.turn.cause.traits.autonomous:
            raise BadInput("a wake cannot leave plan work; put it under `next` with save_progress")
        if status is Finish.MORE and scope.turn.cause is not Queue.PLAN:
            if not ending.summary.strip():
                raise BadInput("say in `summary` what is left to do")
            if sum(not e.planned for e in tx.task_states.all().values()) >= _MOST_LONG_WORK:
                raise BadInput(f"{_MOST_LONG_WORK} pieces of work are pending already; cancel one")
        tx.turns.change(scope.turn.id, finish=status)
    return Result("Blocked: " * (status is Finish.BLOCKED) + ending.summary, finishes=True)


NOTIFY = Tool(
    "notify",
    "Message the owner, with a `file` if you like. With an incident's `key` it is sent once, and "
    "once more when `resolved`.",
    Notify,
    _notify,
    effects=True,
)
SAVE_PROGRESS = Tool(
    "save_progress",
    "Replace your notes for later turns.",
    SaveProgress,
    _save_progress,
    effects=True,
)
FINISH = Tool(
    "finish",
    "End this turn. With `more`, what `summary` says is left goes on while the owner is away.",
    Ending,
    _finish,
)
