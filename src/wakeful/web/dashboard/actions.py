"""Does what the page's buttons and its chat ask for, the same way as the commands."""

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.domain.text import one_line, visible
from wakeful.domain.turns import Turn
from wakeful.policy.rules.receipt import described
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import rules
from wakeful.runtime.controls.table import BUTTONS
from wakeful.runtime.intake.accept import check_size
from wakeful.runtime.intake.terminal import accept_typed
from wakeful.store.transaction import Tx
from wakeful.web.dashboard import chat
from wakeful.web.dashboard.query import Json


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    do: str
    written_at: float | None = Field(None, gt=0, lt=1e11)
    """A message that is sent again says when it was written, in seconds since 1970."""
    text: str = ""
    """This is a message, the ids of those seen, or how long a sleep or a pause lasts."""
    id: str = Field("", max_length=500)
    """This names what a button is about, or a message that is sent again after a lost answer."""
    shown: str = Field("", max_length=100)
    """This says what the page showed: the fingerprint of a question, or today's budget."""


def read(body: object) -> Action:
    try:
        return Action.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}") from None


async def take(agent: Agent, action: Action) -> str:
    """Takes the action, and returns the answer to show."""
    check_size(action.text, action.id)
    if command := BUTTONS.get(action.do):
        return await command.press(agent, action.text, action.id, action.shown)
    async with agent.store.write() as tx:
        if action.do == "say":
            accept_typed(tx, agent, action.text, action.id, action.written_at)
        elif action.do == "seen":
            chat.mark_seen(tx, agent, action.text)
        else:
            raise BadInput(f"do: it should be one of say, seen, {', '.join(BUTTONS)}")
    return ""


def for_turn(tx: Tx, turn: Turn) -> Json | None:
    """Returns what a turn's buttons need, or None if it has changed nothing."""
    rows = [row for attempt in turn.attempts for row in tx.undoables.of_turn(attempt)]
    if not rows:
        return None
    return {"id": turn.id, "steps": len(rows), "undone": all(row.undone for row in rows)}


def for_event(agent: Agent, event: Event) -> Json | None:
    """Returns what an event's buttons need, or None if neither rules nor the learner apply."""
    if not (shared := rules.shared_by(event)):
        return None
    return {
        "id": event.seq,
        "learning": agent.settings.triage.learn,
        "rules": [
            {"described": visible(described(rule)), "text": typed}
            for rule, typed in rules.made_for(agent, event)
        ],
        "shared": {name: one_line(visible(value[:200]), 80) for name, value in shared.items()},
    }
