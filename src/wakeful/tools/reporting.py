"""The tools with which a turn speaks up, leaves notes and ends."""

from hashlib import sha256
from typing import Literal

from pydantic import BaseModel

from wakeful.domain.errors import BadInput
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import size
from wakeful.domain.turns import Lane
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import progress

_MOST_MESSAGES = {Lane.BACKGROUND: 2, Lane.CONVERSATION: 10}


class Notify(BaseModel):
    text: str


class SaveProgress(BaseModel):
    done: str = ""
    next: str = ""
    blockers: str = ""


class Finish(BaseModel):
    status: Literal["done", "blocked"] = "done"
    summary: str = ""


async def _notify(scope: Scope, message: Notify) -> Result:
    """A turn and the cut-off ones before it share one allowance, and never repeat a message."""
    turn, text = scope.turn, message.text.strip()
    if not text:
        raise BadInput("the message is empty")
    once = f"notify:{turn.attempts[0]}:{sha256(text.encode()).hexdigest()}"
    with scope.store.write() as tx:
        tx.turns.current(turn.id)
        if tx.outbox.has(once):
            return Result("That message was sent already.")
        sent = [m for m in tx.outbox.of_turns(turn.attempts) if m.kind is Kind.NOTIFY]
        if len(sent) >= _MOST_MESSAGES[turn.lane]:
            raise BadInput(f"this turn has sent its {len(sent)} messages")
        tx.outbox.add(
            Draft(
                kind=Kind.NOTIFY,
                text=text,
                conversation=turn.conversation,
                outside=turn.exposed,
                links=scope.live_links(text),
                once=once,
                turn=turn.id,
            )
        )
        tx.inbox.told(turn.id)
    return Result("Sent.")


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


async def _finish(_: Scope, ending: Finish) -> Result:
    blocked = "Blocked: " if ending.status == "blocked" else ""
    return Result(blocked + ending.summary, finishes=True)


NOTIFY = Tool("notify", "Send the owner a message now.", Notify, _notify, effects=True)
SAVE_PROGRESS = Tool(
    "save_progress",
    "Replace your notes for later turns.",
    SaveProgress,
    _save_progress,
    effects=True,
)
FINISH = Tool("finish", "End this turn.", Finish, _finish)
