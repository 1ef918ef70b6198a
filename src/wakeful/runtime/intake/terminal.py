"""Accepts what the owner writes in `say`, `chat` and the dashboard's chat."""

from wakeful.channels.channel import Incoming
from wakeful.domain.errors import BadInput
from wakeful.domain.events import TERMINAL, Arrival, Event, new_id
from wakeful.runtime.agent import Agent
from wakeful.runtime.intake.accept import accept_message, check_size
from wakeful.store.transaction import Tx


def accept_typed(tx: Tx, agent: Agent, text: str, id: str = "") -> Event:
    """Stores a message or a command. One that is sent again under the same `id` adds nothing."""
    check_size(text)
    if not text.strip():
        raise BadInput("the message is empty")
    arrival = Arrival(
        channel=TERMINAL, type="message", id=id or new_id(), text=text, conversation=TERMINAL
    )
    return accept_message(tx, agent, Incoming(arrival))
