"""Does what the page's buttons and its chat ask for, the same way as the commands."""

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wakeful.domain.errors import BadInput
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.table import BUTTONS
from wakeful.runtime.intake.accept import check_size
from wakeful.runtime.intake.terminal import accept_typed
from wakeful.web.dashboard import chat


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    do: str
    written_at: float | None = Field(None, gt=0, lt=1e11)
    """A message that is sent again says when it was written, in seconds since 1970."""
    text: str = ""
    """This is a message, the ids of those seen, or how long a sleep or a pause lasts."""
    id: str = Field("", max_length=500)
    """This names an approval, an event, or a message that may be sent again after a lost answer."""


def read(body: object) -> Action:
    try:
        return Action.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}") from None


def take(agent: Agent, action: Action) -> str:
    """Takes the action, and returns the answer to show."""
    check_size(action.text, action.id)
    if command := BUTTONS.get(action.do):
        return command.press(agent, action.text, action.id)
    with agent.store.write() as tx:
        if action.do == "say":
            accept_typed(tx, agent, action.text, action.id, action.written_at)
        elif action.do == "seen":
            chat.mark_seen(tx, agent, action.text)
        else:
            raise BadInput(f"do: it should be one of say, seen, {', '.join(BUTTONS)}")
    return ""
