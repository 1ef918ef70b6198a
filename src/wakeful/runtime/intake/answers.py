"""Tells what an owner's message answers: a question, or a message that the agent wrote itself."""

import math
import re

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.events import Arrival
from wakeful.domain.messages import Delivery, Kind, Message
from wakeful.store.transaction import Tx

_QUOTABLE = 50
_COMPARED = 20_000
_ANSWERS = {
    "approve": r"(yes|y|yep|yeah|ok|okay|sure|approved?|this task|go ahead|do it|👍)"
    r"(,? (please|do it|do that|go ahead|thanks))*",
    "deny": r"(no|n|nope|deny|don'?t)(,? (thanks|thank you|don'?t))*",
}


def as_answer(tx: Tx, arrival: Arrival) -> str | None:
    """Returns the command that a plain "yes" or "no" stands for, if it answers a question.

    That question must be the last message in the conversation, and have been shown whole.
    """
    said = arrival.text.strip(" \n.!").casefold()
    verb = next((verb for verb, words in _ANSWERS.items() if re.fullmatch(words, said)), None)
    data = arrival.data or {}
    if not (verb or said == "always") or arrival.shared or data.get("edited") or "files" in data:
        return None
    question = _last_message(tx, arrival)
    if not question or not (number := whole_question(question)):
        return None
    # A reply to some other message, or one that was typed before the question, is about that.
    elsewhere = _letters(arrival.quoted) not in _letters(question.text)
    # Chats give the time in whole seconds.
    if elsewhere or data.get("written_at", math.inf) < math.floor(question.at):
        return None
    approval = tx.approvals.get(number)
    if not approval or approval.state is not ApprovalState.PENDING:
        return None
    return f"/{verb} {number}" if verb else f"/approve {number} always"


def whole_question(message: Message) -> int | None:
    """Returns the number of the approval that a message shows whole."""
    asked = re.fullmatch(r"question:(\d+)", message.once or "")
    return int(asked[1]) if asked and message.kind is Kind.APPROVAL else None


def _last_message(tx: Tx, arrival: Arrival) -> Message | None:
    """Returns the last message that the owner was sent there, unless they have written since."""
    where = arrival.conversation or ""
    found = tx.outbox.with_ids(tx.timeline.sent_to(where, 1))
    if not found or found[-1].state is not Delivery.SENT or found[-1].unconfirmed:
        return None
    written = tx.timeline.written_in(where, 1)
    return None if written and written[0].at > found[-1].at else found[-1]


def own_quotation(tx: Tx, arrival: Arrival) -> str | None:
    """Returns our own copy of the message that a reply quotes, if that was no outside text."""
    if not arrival.conversation or not (wanted := _letters(arrival.quoted)):
        return None
    sent = tx.outbox.with_ids(tx.timeline.sent_to(arrival.conversation, _QUOTABLE))
    texts = [message.text for message in sent[::-1] if not message.outside]
    texts += [e.text for e in tx.inbox.conversation(arrival.conversation, _QUOTABLE, math.inf)]
    return next((text for text in texts if wanted in _letters(text)), None)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text[:_COMPARED]))
