"""Shows the terminal's conversation on the page, and takes what the page's chat sends.

The page lists the latest lines after every change, so a list has only the start of each text.
It asks for a whole text once, and again only if the line's `version` has changed.
"""

import re
import zlib
from dataclasses import dataclass, replace

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.errors import BadInput
from wakeful.domain.events import TERMINAL
from wakeful.domain.messages import Delivery, Draft, Kind, Message, Preview
from wakeful.domain.text import clip, iso
from wakeful.domain.turns import Outcome
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery import terminal
from wakeful.store.conversation.lines import Cursor, Written
from wakeful.store.transaction import Tx
from wakeful.web.dashboard import rendering
from wakeful.web.dashboard.query import Json, Query

PREVIEW_BYTES = 100_000
_LINES = 30
_START_BYTES = 500
_CHARACTERS_AT_ONCE = 200_000
_MOST_SEEN = 500
_KEY = re.compile(r"(event|message)-([0-9]{1,15})")


@dataclass(frozen=True)
class _Line:
    at: float
    facts: Json
    text: str
    message: Message | None = None


def present(tx: Tx, agent: Agent) -> Json:
    """Returns the chat's share of the present: the latest lines, and what waits with each agent."""
    latest = page(tx, agent, {})
    unread = terminal.unread(tx, agent.roster)
    approvals = tx.waiting.approvals(agent.roster)
    own = unread.get(agent.name, terminal.Unread())
    turn = terminal.running_turn(tx)
    return {
        "chat": latest["lines"],
        "chat_older": latest["older"],
        "chat_turn": turn and turn.id,
        "unread": own.messages,
        "urgent": own.urgent,
        "first_unread": own.first or None,
        "elsewhere": {
            name: _waiting(approvals.get(name, 0), unread.get(name, terminal.Unread()))
            for name in sorted({*unread, *approvals} - {agent.name})
        },
    }


def _waiting(approvals: int, unread: terminal.Unread) -> Json:
    # A question is counted once, as an approval.
    news = unread.messages - min(unread.questions, approvals)
    return {"approvals": approvals, "unread": news, "urgent": unread.urgent}


def page(tx: Tx, agent: Agent, query: Query) -> Json:
    """Lists the lines that come before the cursor `before`, or the latest ones, oldest first."""
    found = tx.lines.page(TERMINAL, _LINES, _cursor(query.get("before", "")))
    lines = _lines(tx, agent, found.events, found.messages)
    return {
        "lines": [_listed(line) for line in lines],
        "older": found.older and f"{found.older.event}-{found.older.message}",
    }


async def whole(agent: Agent, query: Query) -> Json:
    """Returns the lines that `keys` names, each with its whole text as a tree.

    Long texts come a few at a time: `later` names the lines to ask for again.
    """
    keys = [_KEY.fullmatch(key) for key in query.get("keys", "").split()]
    if not all(keys) or len(keys) > _LINES:
        raise BadInput(f"keys needs up to {_LINES} names such as event-1 and message-2")
    seqs = [int(key[2]) for key in keys if key and key[1] == "event"]
    ids = [int(key[2]) for key in keys if key and key[1] == "message"]
    with agent.store.read() as tx:
        lines = _lines(tx, agent, seqs, ids)
    rendered, room = [], _CHARACTERS_AT_ONCE
    while lines and room > 0:
        line = lines.pop()
        room -= len(line.text)
        tree = await rendering.tree(line.message) if line.message else rendering.plain(line.text)
        rendered.append(_listed(line) | {"tree": tree})
    return {"lines": rendered, "later": [line.facts["key"] for line in lines]}


async def preview(current: Preview | None) -> Json | None:
    if not current:
        return None
    draft = Draft(kind=Kind.REPLY, text=current.text, outside=current.exposed)
    tree = await rendering.tree(Message.unstored(draft, 0, 0)) if current.text.strip() else None
    return {"turn": current.turn, "tree": tree, "activity": current.activity}


def mark_seen(tx: Tx, agent: Agent, ids: str) -> None:
    """Delivers the messages that the page has shown. It sends their ids, separated by spaces."""
    shown = [int(id) for id in ids.split()[:_MOST_SEEN] if re.fullmatch("[0-9]{1,15}", id)]
    found = tx.outbox.with_ids(shown)
    # The page is never shown what a sleep holds.
    terminal.deliver(tx, agent, [one.id for one in found if one.state is not Delivery.HELD])


def _cursor(text: str) -> Cursor:
    if not text:
        return Cursor()
    if not (numbers := re.fullmatch("([0-9]{1,16})-([0-9]{1,16})", text)):
        raise BadInput("before needs the value of `older` from the page before")
    return Cursor(int(numbers[1]), int(numbers[2]))


def _lines(tx: Tx, agent: Agent, seqs: list[int], ids: list[int]) -> list[_Line]:
    lines = [_from_owner(agent, one) for one in tx.lines.written(TERMINAL, seqs)]
    urgent = tx.waiting.urgent_among(ids)
    lines += [
        _from_agent(tx, agent, message, urgent=message.id in urgent)
        for message in tx.outbox.with_ids(ids)
        if terminal.shows(tx, agent, message)
    ]
    return sorted(lines, key=lambda line: (line.at, line.facts["view"], line.facts["id"]))


def _facts(agent: Agent, view: str, id: int, at: float) -> Json:
    stamp = iso(at, agent.settings.zone)
    return {"key": f"{view}-{id}", "view": view, "id": id, "at": stamp, "order": at}


def _from_owner(agent: Agent, written: Written) -> _Line:
    facts = _facts(agent, "event", written.seq, written.at)
    facts |= {"sent_as": written.id, "stopped": written.outcome is Outcome.STOPPED}
    return _Line(written.at, facts, written.text)


def _from_agent(tx: Tx, agent: Agent, message: Message, *, urgent: bool) -> _Line:
    facts = _facts(agent, "message", message.id, message.at)
    facts |= {"kind": message.kind, "unseen": message.state is not Delivery.SENT, "urgent": urgent}
    if message.kind is Kind.APPROVAL:
        approval = terminal.asked_by(tx, message)
        # A restore empties the approvals that it cannot vouch for, and retention removes old ones.
        state = approval.state if approval and approval.actions else "lapsed"
        facts["question"] = {"id": approval and approval.id, "state": state}
        if state is not ApprovalState.PENDING:
            # The last paragraph says how to answer.
            message = replace(message, text=message.text.rsplit("\n\n", 1)[0])
    return _Line(message.at, facts, message.text, message)


def _listed(line: _Line) -> Json:
    version = zlib.crc32(line.text.encode(errors="replace"))
    return line.facts | {"text": clip(line.text, _START_BYTES), "version": version}
