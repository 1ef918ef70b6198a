"""Lists and delivers the terminal's messages, for `say`, `chat` and the dashboard's chat alike.

No channel carries these. They wait in the outbox until one of the three has shown them.
"""

from collections.abc import Collection

from wakeful.domain.events import TERMINAL
from wakeful.domain.messages import Delivery, Message
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import routes
from wakeful.store.transaction import Tx


def takes(tx: Tx, agent: Agent, message: Message) -> bool:
    """Says whether showing the message in the terminal now would deliver it."""
    found = routes.of_message(tx, agent.settings, message)
    if message.state is Delivery.SENDING:
        # Where the terminal is only the failover, the channel that is trying has the last word.
        return found == [TERMINAL]
    return message.state in (Delivery.HELD, Delivery.WAITING) and TERMINAL in found


def waiting(tx: Tx, agent: Agent, most: int | None = None) -> list[Message]:
    """Returns the messages that wait to be shown, oldest first.

    `most` limits the answers and the unasked messages separately.
    """
    found = tx.outbox.undelivered(TERMINAL, most) + tx.outbox.undelivered(None, most)
    return sorted((one for one in found if takes(tx, agent, one)), key=lambda one: one.id)


def delivered(tx: Tx, most: int) -> list[Message]:
    """Returns the latest messages that have been shown, oldest first."""
    return tx.outbox.with_ids(tx.timeline.sent_to(TERMINAL, most))


def deliver(tx: Tx, agent: Agent, ids: Collection[int]) -> None:
    """Records that these messages have been shown. One that goes elsewhere is left to go there."""
    for message in tx.outbox.with_ids(ids):
        if takes(tx, agent, message):
            # The route is what keeps an unasked message in the terminal's conversation.
            tx.outbox.change(message, state=Delivery.SENT, route=TERMINAL)
