"""The one outbox."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, func, select

from wakeful.domain.changes import Change
from wakeful.domain.events import TERMINAL, Event
from wakeful.domain.messages import Delivery, Draft, Kind, Message
from wakeful.store.inbox import Inbox
from wakeful.store.rows import ALL, Records, prepared
from wakeful.store.schema import outbox

c = outbox.c
_UNDELIVERED = (c.state == Delivery.WAITING) | (c.state == Delivery.SENDING)
_NOT_SENT = c.state != Delivery.SENT
_HELD = prepared(outbox, Message).where(c.state == Delivery.HELD)
# Grouped by an expression, or SQLite would walk every conversation's whole history.
# The unasked messages that every route has refused wait in a line of their own.
_FIRSTS = (
    prepared(outbox, func.min(c.id))
    .where(_UNDELIVERED)
    .group_by(c.conversation + "", c.route.is_not_distinct_from(TERMINAL))
)
_ANYONES = select(*prepared(outbox, Message).selected_columns)
_HEADS = _ANYONES.where(c.id.in_(_FIRSTS.correlate(None)))
_OF_TURN = prepared(outbox, Message).where(c.turn == bindparam("turn"))
_OLDEST_TO = (
    prepared(outbox, c.id)
    .where(c.conversation.is_not_distinct_from(bindparam("where")))
    .order_by(c.id)
    .limit(bindparam("most"))
    .correlate(None)
)
# One state at a time, or SQLite would walk the conversation's whole history to save a sort.
_UNDELIVERED_TO = (
    _ANYONES.where(
        c.id.in_(_OLDEST_TO.where(c.state == Delivery.WAITING))
        | c.id.in_(_OLDEST_TO.where(c.state == Delivery.SENDING))
    )
    .order_by(c.id)
    .limit(bindparam("most"))
)
_OF_KIND = (
    prepared(outbox, Message)
    .where(c.kind == bindparam("kind"), c.at >= bindparam("since"))
    .order_by(c.at)
)
_STATE_OF_ONCE = prepared(outbox, c.state).where(c.once == bindparam("once"))
_SAID = (
    prepared(outbox, Message)
    .where(c.conversation.is_not_distinct_from(bindparam("where")))
    .where(c.at < bindparam("before"))
    .order_by(c.id.desc())
    .limit(bindparam("most"))
)
_WORDS = _SAID.where(c.kind != Kind.NOTICE)
_NOTICES = _SAID.where(c.kind == Kind.NOTICE)
_LOOKED_BACK = 10
_SENT_IN_PRIVATE = "I will answer that in our private chat."


class Outbox(Records[Message]):
    table = outbox
    signals = Change.OUTBOX
    value = Message

    def add(self, draft: Draft, *, public: bool = False) -> bool:
        """Queues a message.

        The runtime's notices and questions are private, unless `public` says otherwise. One for a
        shared chat goes to the private chat of the owner who wrote there.

        Returns False, and queues nothing, if its `once` key was used before.
        """
        if draft.once and self.has(draft.once):
            return False
        if not public and (asking := self._in_shared_chat(draft)):
            self.point_to_private(asking)
            draft = replace(draft, conversation=asking.private_conversation)
        answers = draft.conversation and not draft.kind.can_be_unasked
        state = Delivery.WAITING if answers or draft.bypasses_hold else Delivery.HELD
        self._add(**vars(draft), at=self._now, state=state)
        if state is Delivery.HELD:
            # The engine decides whether it goes out or waits for a digest.
            self._signal(Change.WORK)
        return True

    def add_shown(self, draft: Draft) -> None:
        """Records a message that the owner has been shown already, in its conversation."""
        self._add(**vars(draft), at=self._now, state=Delivery.SENT, route=draft.conversation)

    def point_to_private(self, asking: Event) -> None:
        """Says in a shared chat, once, that the answer to this message comes in private."""
        line = Draft(
            kind=Kind.NOTICE,
            text=_SENT_IN_PRIVATE,
            conversation=asking.conversation,
            once=f"private:{asking.seq}",
            event=asking.seq,
        )
        self.add(line, public=True)

    def _in_shared_chat(self, draft: Draft) -> Event | None:
        """Returns the message that a notice or a question answers, if its chat is shared."""
        if not draft.conversation or draft.kind not in (Kind.NOTICE, Kind.APPROVAL):
            return None
        inbox = self._transaction.rows(Inbox, self._agent)
        written = [e for e in inbox.from_owners(draft.conversation, _LOOKED_BACK) if e.shared]
        its_own = (e for e in written if e.seq == draft.event or (e.turn and e.turn == draft.turn))
        return next(its_own, written[0] if written else None)

    def get(self, message_id: int) -> Message | None:
        return self._first(c.id == message_id)

    def with_ids(self, ids: Collection[int]) -> list[Message]:
        if not ids:
            return []
        # As an expression, so that SQLite goes by the ids and not through all of the agent's rows.
        found = _ANYONES.where(c.id.in_(ids), c.agent + "" == self._agent).order_by(c.id)
        return self._as_values(self._db.execute(found).all())

    def has(self, once: str, *states: Delivery) -> bool:
        found = self._values_of(_STATE_OF_ONCE, once=once)
        return any(state in states for state in found) if states else bool(found)

    def change(self, message: Message, **values: Any) -> bool:
        """Changes a message, unless it has been sent since it was read. Says whether it did."""
        return self._update_one(message.id, _NOT_SENT, **values)

    def heads(self) -> list[Message]:
        """Returns the oldest undelivered message for each conversation, oldest first."""
        return sorted(self._read(_HEADS), key=lambda message: message.id)

    def undelivered(self, conversation: str | None, limit: int | None = None) -> list[Message]:
        return self._read(_UNDELIVERED_TO, where=conversation, most=limit or ALL)

    def has_urgent(self) -> bool:
        """Says whether an unasked message that passes sleep is on its way."""
        return self._count(_UNDELIVERED & c.conversation.is_(None) & c.bypasses_hold) > 0

    def held(self) -> list[Message]:
        return sorted(self._read(_HELD), key=lambda message: message.id)

    def count_undelivered(self) -> int:
        return self._count(_UNDELIVERED)

    def in_doubt(self, since: float, limit: int) -> list[Message]:
        """Returns the latest messages that may not have arrived and are not sent again."""
        # Naming every kind lets the index by kind serve the range of time.
        lately = (c.kind.in_(list(Kind)), c.at > since)
        doubtful = c.unconfirmed | (c.state == Delivery.FAILED)
        return self._find(*lately, doubtful, order=c.id.desc(), limit=limit)

    def of_turns(self, turns: Collection[int]) -> list[Message]:
        found = (message for turn in set(turns) for message in self._read(_OF_TURN, turn=turn))
        return sorted(found, key=lambda message: message.id)

    def of_event(self, seq: int) -> list[Message]:
        return self._find(c.event == seq, order=c.id)

    def of_kind(self, kind: Kind, since: float) -> list[Message]:
        return self._read(_OF_KIND, kind=kind, since=since)

    def conversation(self, conversation: str | None, limit: int, before: float) -> list[Message]:
        """Returns what the agent said in a conversation, newest first, without notices."""
        return self._read(_WORDS, where=conversation, before=before, most=limit)

    def notices(self, conversation: str | None, limit: int, before: float) -> list[Message]:
        """Returns the runtime's notices in a conversation, newest first."""
        return self._read(_NOTICES, where=conversation, before=before, most=limit)
