"""Pages back through both sides of a conversation. Each query is bounded, however long it is."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Text, bindparam, select, type_coerce

from wakeful.domain.events import RUNTIME
from wakeful.domain.messages import Delivery
from wakeful.domain.turns import Outcome
from wakeful.store.rows import Rows, prepared
from wakeful.store.schema import events, outbox, turns

e, m = events.c, outbox.c
_BEYOND_ALL = 10**15
# No index has a message's route, so one page searches only so many unasked messages for it.
_UNASKED_SEARCHED = 1000
# As an expression, so that SQLite keeps to the index by conversation, which is in order of id.
_state = type_coerce(m.state, Text) + ""
_WAS_SENT = _state == Delivery.SENT.value
_ON_ITS_WAY = (_state == Delivery.WAITING.value) | (_state == Delivery.SENDING.value)
_EVENTS = (
    prepared(events, e.seq, e.at)
    .where(e.conversation == bindparam("where"), e.channel != RUNTIME, e.seq < bindparam("before"))
    .order_by(e.seq.desc())
    .limit(bindparam("most"))
)
_MESSAGES = prepared(outbox, m.id, m.at).where(m.id < bindparam("before")).order_by(m.id.desc())
_ANSWERS = _MESSAGES.where(m.conversation == bindparam("where"), _WAS_SENT | _ON_ITS_WAY).limit(
    bindparam("most")
)
_UNASKED = _MESSAGES.where(m.conversation.is_(None))
_LAST_SEARCHED = _UNASKED.limit(bindparam("most")).offset(bindparam("skipped"))
_UNASKED_THERE = _UNASKED.where(
    m.id >= bindparam("first"), (_WAS_SENT & (m.route == bindparam("where"))) | _ON_ITS_WAY
).limit(bindparam("most"))


class Cursor(NamedTuple):
    """A page has what comes before this event and this message."""

    event: int = _BEYOND_ALL
    message: int = _BEYOND_ALL


class Page(NamedTuple):
    events: list[int]
    messages: list[int]
    """One that is on its way may yet go to another route."""
    older: Cursor | None


@dataclass(frozen=True)
class Written:
    """Holds a message or a command of the owner's."""

    seq: int
    id: str
    at: float
    text: str
    outcome: Outcome | None
    """How the turn that took it has ended."""


class _Line(NamedTuple):
    at: float
    is_message: bool
    number: int


class Lines(Rows):
    def page(self, conversation: str, most: int, before: Cursor) -> Page:
        """Returns up to `most` of the latest lines. A page can be empty and still have older."""
        wanted: dict[str, Any] = {"where": conversation, "most": most + 1}
        edge = self._run(
            _LAST_SEARCHED, before=before.message, most=1, skipped=_UNASKED_SEARCHED - 1
        )
        first, since = edge[0] if edge else (0, 0)
        said = [
            *self._run(_ANSWERS, before=before.message, **wanted),
            *self._run(_UNASKED_THERE, before=before.message, first=first, **wanted),
        ]
        messages = [_Line(at, True, id) for id, at in sorted(map(tuple, said)) if id >= first]
        found = self._run(_EVENTS, before=before.event, **wanted)
        written = [_Line(at, False, seq) for seq, at in reversed(found)]
        taken = _latest(written, messages, most, since)
        seqs = [line.number for line in taken if not line.is_message]
        ids = [line.number for line in taken if line.is_message]
        # If no message is left over, the next page starts where the search has ended.
        next_message = min(ids, default=before.message) if messages else first
        older = Cursor(min(seqs, default=before.event), next_message)
        return Page(seqs, ids, older if edge or written or messages else None)

    def written(self, conversation: str, seqs: Collection[int]) -> list[Written]:
        if not seqs:
            return []
        found = (
            select(e.seq, e.id, e.at, e.text, turns.c.outcome)
            .outerjoin(turns, turns.c.id == e.turn)
            # As expressions, so that SQLite goes by the numbers.
            .where(e.seq.in_(seqs), e.agent + "" == self._agent)
            .where(e.conversation + "" == conversation, e.channel != RUNTIME)
        )
        redact = self._transaction.redact
        return [
            Written(seq, id, at, redact(text), outcome)
            for seq, id, at, text, outcome in self._db.execute(found)
        ]


def _latest(written: list[_Line], messages: list[_Line], most: int, since: float) -> list[_Line]:
    """Takes the latest lines off the ends of the two lists, but no event from before `since`."""
    taken: list[_Line] = []
    while len(taken) < most:
        if messages and (not written or messages[-1] > written[-1]):
            taken.append(messages.pop())
        elif written and (messages or written[-1].at >= since):
            taken.append(written.pop())
        else:
            break
    return taken
