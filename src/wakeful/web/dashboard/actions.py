"""What the page's buttons and its chat do: the same controls and intake as the command line."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wakeful.config.values import parse_duration
from wakeful.domain.errors import BadInput
from wakeful.domain.events import TERMINAL
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.intake.accept import check_size
from wakeful.runtime.intake.terminal import accept_typed
from wakeful.runtime.permissions import approvals
from wakeful.runtime.state import sleep
from wakeful.store.transaction import Tx
from wakeful.web.dashboard import chat


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    do: Literal[
        "say",
        "seen",
        "sleep",
        "wake",
        "pause",
        "resume",
        "stop",
        "poke",
        "approve",
        "deny",
        "retry",
    ]
    text: str = ""
    """A message, or how long a sleep or a pause lasts."""
    id: str = Field("", max_length=500)


def read(body: object) -> Action:
    try:
        return Action.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}") from None


def take(tx: Tx, agent: Agent, action: Action) -> str:
    """Returns the answer to show."""
    check_size(action.text, action.id)
    match action.do:
        case "say":
            accept_typed(tx, agent, action.text, action.id)
            return ""
        case "seen":
            chat.mark_seen(tx, agent, action.text)
            return ""
        case "sleep":
            until = tx.now + parse_duration(action.text) if action.text else None
            return sleep.fall_asleep(tx, agent.settings, until, "")
        case "wake":
            return "Awake." if sleep.wake(tx) else controls.NOT_ASLEEP
        case "pause":
            return controls.pause(tx, agent, parse_duration(action.text) if action.text else None)
        case "resume":
            return controls.resume(tx)
        case "stop":
            return controls.stop(tx, agent)
        case "poke":
            return controls.poke(tx, agent)
        case "approve":
            approvals.approve(tx, agent, action.id, TERMINAL, always=False)
            return f"Approval {action.id} is given. Its result comes in the chat."
        case "deny":
            return approvals.deny(tx, action.id)
        case "retry":
            return controls.retry(tx, action.id or None)
