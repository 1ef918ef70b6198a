"""Lists and delivers the terminal's messages, for `say`, `chat` and the dashboard's chat alike.

No channel carries these. They wait in the outbox until one of the three has shown them.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from wakeful.config.settings import Settings
from wakeful.domain.approvals import Approval, ApprovalState
from wakeful.domain.causes import Lane
from wakeful.domain.events import TERMINAL
from wakeful.domain.messages import Delivery, Draft, Kind, Message
from wakeful.domain.turns import Turn
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import routes
from wakeful.store.conversation.waiting import Undelivered
from wakeful.store.transaction import Tx

_QUESTIONS_LOOKED_AT = 100
_UNASKED = Message.unstored(Draft(kind=Kind.NOTIFY, text=""), 0, 0)


class Unread(NamedTuple):
    messages: int = 0
    first: int = 0
    """The id of the oldest."""
    urgent: int = 0
    questions: int = 0
    """How many of the messages ask for an approval."""


def running_turn(tx: Tx) -> Turn | None:
    """Returns the turn that is answering the terminal's conversation."""
    turn = tx.turns.running().get(Lane.CONVERSATION)
    return turn if turn and turn.conversation == TERMINAL else None


def takes(tx: Tx, agent: Agent, message: Message) -> bool:
    """Says whether showing the message in the terminal now would deliver it."""
    return _takes(tx, agent.settings, message)


def _takes(tx: Tx, settings: Settings, message: Message) -> bool:
    found = routes.of_message(tx, settings, message)
    if message.state is Delivery.SENDING:
        # Where the terminal is only the failover, the channel that is trying has the last word.
        return found == [TERMINAL]
    return message.state in (Delivery.HELD, Delivery.WAITING) and TERMINAL in found


def shows(tx: Tx, agent: Agent, message: Message) -> bool:
    """Says whether the message is a line of the terminal's conversation, seen or not."""
    if message.state is Delivery.SENT:
        return (message.conversation or message.route) == TERMINAL
    return message.state is not Delivery.HELD and takes(tx, agent, message)


def unread(tx: Tx, roster: Mapping[str, Settings]) -> dict[str, Unread]:
    """Counts the messages that wait to be shown, for each agent that has any."""
    counts: dict[str, Unread] = {}
    for group in tx.waiting.undelivered(roster):
        if _takes_group(tx, roster[group.agent], group):
            before = counts.get(group.agent, Unread(first=group.first))
            counts[group.agent] = Unread(
                messages=before.messages + group.messages,
                first=min(before.first, group.first),
                urgent=before.urgent + group.urgent,
                questions=before.questions + group.questions,
            )
    return counts


def _takes_group(tx: Tx, settings: Settings, group: Undelivered) -> bool:
    if group.conversation:
        return group.conversation == TERMINAL
    # This spares reading the routes' state for each of many agents that have no other route.
    if not (group.route or settings.delivery.routes or settings.channels.owners):
        return True
    sample = replace(_UNASKED, state=group.state, route=group.route)
    return _takes(tx.of(group.agent), settings, sample)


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


def asked_by(tx: Tx, question: Message) -> Approval | None:
    """Returns the approval that a question is about. A turn asks one question, as it ends."""
    found = tx.approvals.of_turn(question.turn) if question.turn else []
    return found[-1] if found else None


def leave_trace(tx: Tx, agent: Agent, answer: str, *, outside: bool) -> None:
    """Keeps a button's answer in the conversation. The page has shown it, so it is delivered.

    So is a question that was answered on its card: nothing in it is news any more.
    """
    tx.outbox.add_shown(
        Draft(kind=Kind.NOTICE, text=answer, conversation=TERMINAL, outside=outside)
    )
    for message in waiting(tx, agent, _QUESTIONS_LOOKED_AT):
        approval = asked_by(tx, message) if message.kind is Kind.APPROVAL else None
        if approval and approval.state is not ApprovalState.PENDING:
            deliver(tx, agent, [message.id])
