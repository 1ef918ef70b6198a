"""Indexes each conversation, and folds what outgrows the briefing into notes with one request."""

import logging
from datetime import datetime

from wakeful.config.minds import MindSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival, EventState, Queue, Triage
from wakeful.domain.messages import Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import clip, size
from wakeful.domain.turns import Briefing, Turn
from wakeful.policy.recall import Passage
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx
from wakeful.workspace import files, recalling
from wakeful.workspace.briefing import HISTORY_BYTES, room_for
from wakeful.workspace.cause import MOST_MESSAGES
from wakeful.workspace.history import MOST_ENTRIES

log = logging.getLogger(__name__)

FOLDED = "folded"
_MOST_PASSAGES = 400
_INDEXED_CHARACTERS = 20_000
_NOTE_BYTES = 2000
_INSTRUCTIONS = (
    "Below is part of a conversation between you and your owner that is about to leave your view. "
    "Write the notes that you will want later: facts about the owner, decisions, promises and open "
    "questions, with names, numbers and dates. At most 15 lines, each starting with a dash, in the "
    "owner's language. Leave out small talk, and write nothing else."
)


def after_conversation(tx: Tx, agent: Agent, turn: Turn) -> None:
    events = tx.inbox.of_turn(turn.id, MOST_MESSAGES)[::-1] if turn.conversation else []
    if not (where := turn.conversation) or any(event.shared for event in events):
        return
    for event in events:
        for text, outside in ((event.text, False), (event.quoted, True)):
            tx.passages.add(where, "owner", text[:_INDEXED_CHARACTERS], event.at, outside=outside)
    for said in tx.outbox.of_turns(turn.attempts):
        if said.kind in (Kind.REPLY, Kind.NOTIFY):
            text = said.text[:_INDEXED_CHARACTERS]
            tx.passages.add(where, "agent", text, said.at, outside=said.outside)
    unfolded = _unfolded(tx, where)
    room = min(HISTORY_BYTES, room_for(agent.settings.mind) // 2)
    entries = len({(one.at, one.kind) for one in unfolded})
    if entries > MOST_ENTRIES or sum(size(one.text) for one in unfolded) > room:
        due = Arrival(
            channel=RUNTIME, type="notes", key=f"notes:{where}", text=where, outside=False
        )
        tx.inbox.add([(due, Triage(Queue.NOTES, Reason.NOTES, part=where))])


def _unfolded(tx: Tx, conversation: str) -> list[Passage]:
    since = (tx.state.get(FOLDED) or {}).get(conversation, 0)
    return tx.passages.after(conversation, since, _MOST_PASSAGES)


def briefing(tx: Tx, agent: Agent, turn: Turn, mind: MindSettings) -> Briefing:
    """It has no outside text, since the notes go where briefings show them."""
    [event] = tx.inbox.of_turn(turn.id, 1)
    passages, zone = _unfolded(tx, event.text), agent.settings.zone
    each = room_for(mind) // max(1, len(passages))
    lines = [clip(f"{recalling.source(one, zone)}: {one.text}", each) for one in passages]
    return Briefing(_INSTRUCTIONS, (), "\n".join(lines))


def after_folding(tx: Tx, agent: Agent, turn: Turn, text: str) -> None:
    """One that failed is not tried again: the index still has every word."""
    [event] = tx.inbox.of_turn(turn.id, 1)
    tx.inbox.end_taken(turn.id, EventState.HANDLED, Reason.TURN_DONE)
    tx.state.set(FOLDED, (tx.state.get(FOLDED) or {}) | {event.text: turn.started_at})
    day = datetime.fromtimestamp(tx.now, agent.settings.zone)
    try:
        if notes := clip(text.strip(), _NOTE_BYTES):
            files.append(agent.workspace.locate(f"memory/{day:%Y-%m-%d}.md"), f"{notes}\n".encode())
    except (BadInput, OSError) as error:
        log.warning("The notes of a conversation were not saved: %s", error)
