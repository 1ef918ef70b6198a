"""Accepts what the owner writes in `say`, `chat` and the dashboard's chat."""

from wakeful.channels.channel import Incoming
from wakeful.domain.errors import BadInput
from wakeful.domain.events import TERMINAL, Arrival, Event, MessageData, new_id
from wakeful.runtime.agent import Agent
from wakeful.runtime.intake.accept import accept_message, check_size
from wakeful.store.transaction import Tx


def accept_typed(
    tx: Tx, agent: Agent, text: str, id: str = "", written_at: float | None = None
) -> Event:
    """Stores a message or a command. One that is sent again under the same `id` adds nothing.

    `written_at` is for one that can arrive late, so that a "yes" answers no later question.
    """
    check_size(text)
    if not text.strip():
        raise BadInput("the message is empty")
    arrival = Arrival(
        channel=TERMINAL,
        type="message",
        id=id or new_id(),
        text=text,
        conversation=TERMINAL,
        data=MessageData(written_at=written_at) if written_at else None,
    )
    return accept_message(tx, agent, Incoming(arrival))
