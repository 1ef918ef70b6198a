"""The inbox's events that wait for a digest."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import func, or_

from wakeful.domain.causes import Queue
from wakeful.domain.events import RUNTIME, Event, EventState, Level
from wakeful.domain.reasons import DEMOTIONS, Reason
from wakeful.policy.digest.items import Contents, Tally
from wakeful.store import keys
from wakeful.store.glance import Glances
from wakeful.store.inbox import (
    IS_DIGEST_ITEM,
    IS_NORMAL,
    IS_URGENT,
    SILENT,
    EventRows,
    Inbox,
    is_named,
)
from wakeful.store.rows import Condition
from wakeful.store.schema import events
from wakeful.store.state import State

c = events.c
_WAITING = c.state == EventState.WAITING
_ITEMS = (_WAITING, IS_DIGEST_ITEM)
# As a sum, so that SQLite does not walk all of history by `seq` instead of only the items.
_SEQ = c.seq + 0
_NEWEST = 200
_MOVED = 800
_DEMOTED_FIRST = c.moved != Reason.UNLIKELY
_ENDED_AT_ONCE = 2000
_HEAVIEST = 60
_TALLY_SAMPLES = 40
_CLOSES = ("issues.closed", "pull_request.closed", "%alert.%dismiss%", "%alert.closed_by_user")
_ENDS = or_(c.resolved, *(c.type.like(f"github.{pattern}") for pattern in _CLOSES))
# The key of a request for a review begins with that of its pull request.
_SUBJECT = re.compile(r"(?<=\d)/(review_requested|assigned)/.*")


def _marked(found: Sequence[Event], over: Collection[int]) -> list[Event]:
    return [replace(event, resolved=True) if event.seq in over else event for event in found]


class DigestItems(EventRows):
    @property
    def _state(self) -> State:
        return self._transaction.rows(State, self._agent)

    def _move(self, reason: Reason, *where: Condition, **values: object) -> int:
        # An older event that came in now would be taken for cleared.
        if self._state.get(keys.CLEARED) and self._count(_WAITING, *where):
            self.end_cleared(None)
        return self._update(_WAITING, *where, queue=Queue.DIGEST, moved=reason, part=None, **values)

    def divert(self, reason: Reason) -> int:
        """Moves the normal events to the digest. Their escalations go on."""
        staying = [~c.during_sleep] if reason is Reason.ASLEEP else []
        return self._move(reason, IS_NORMAL, *staying)

    def mute(self, event: Event, reason: Reason) -> None:
        """Moves an event to the digest, and cancels its relay.

        Its escalations go on: a VIP's second message may say something quite new.
        """
        self._move(reason, c.seq == event.seq, relay_at=None)

    def mute_named(self, names: Collection[str]) -> int:
        """Moves the events that snoozes of these names cover here, and silences them."""
        named = is_named(names) & c.outside
        for due in (c.relay_at, c.escalate_at):
            self._update(due <= self._now, named, **{due.name: None})
        return self._move(Reason.SNOOZED, IS_URGENT | IS_NORMAL, named, **SILENT)

    def oldest(self) -> float | None:
        """Returns since when the oldest item has waited."""
        if Queue.DIGEST not in self._transaction.rows(Glances, self._agent)().waiting:
            return None
        return self._transaction.rows(Inbox, self._agent).waiting(Queue.DIGEST, 1)[0].since

    def has_others(self) -> bool:
        """Says whether anything waits besides the agent's own messages."""
        return self._first(*_ITEMS, c.channel != RUNTIME) is not None

    def all_demoted(self, cursor: int) -> bool:
        """Says whether the learner has put every item up to the cursor here."""
        otherwise = c.moved.is_(None) | c.moved.not_in(DEMOTIONS)
        return self._first(*_ITEMS, cursor >= _SEQ, otherwise) is None

    def cursor(self) -> int:
        """Returns the present place in the inbox. What arrives later is for the next digest."""
        self.end_cleared(None)
        return self._db.scalar(self._select(func.max(c.seq))) or 0

    def contents(self, cursor: int) -> Contents:
        """Returns counts of all items, and the few events that a digest or its model could show."""
        covered = (*_ITEMS, cursor >= _SEQ)
        urgent = func.count().filter(c.level == Level.URGENT, ~c.resolved)
        grouped = self._select(c.source, c.type, func.count(), func.max(c.seq), urgent).where(
            *covered, c.channel != RUNTIME
        )
        rows = sorted(self._db.execute(grouped.group_by(c.source, c.type)), key=lambda r: r[2])
        # The rarest kinds, or a flood would hide them.
        seqs = {row[3] for row in rows[:_TALLY_SAMPLES]}
        some = self._select(c.seq).where(*covered)
        for chosen in (
            some.where(c.weight > 0, ~c.resolved).order_by(-c.weight, -c.seq).limit(_HEAVIEST),
            some.where(c.moved.is_not(None)).order_by(_DEMOTED_FIRST, -c.seq).limit(_MOVED),
            some.order_by(c.at.desc(), c.seq.desc()).limit(_NEWEST),
        ):
            seqs.update(self._db.scalars(chosen))
        tallies = [Tally(*row[:3]) for row in rows]
        own = self._count(*covered) - sum(tally.number for tally in tallies)
        found = self.with_seqs(seqs)
        over = self._over(found)
        open_urgent = sum(row[4] for row in rows) - sum(
            e.level is Level.URGENT and e.channel != RUNTIME for e in found if e.seq in over
        )
        return Contents(tallies, own, open_urgent, _marked(found, over))

    def with_seqs(self, seqs: Collection[int]) -> list[Event]:
        return self._find(c.seq.in_(seqs), order=c.seq.desc()) if seqs else []

    def _over(self, found: Sequence[Event]) -> set[int]:
        """Returns the `seq` of those whose trouble has ended, though they do not say so."""
        subjects = {e.seq: _SUBJECT.sub("", e.key) for e in found if e.key and not e.resolved}
        if not subjects:
            return set()
        ends = self._select(c.channel, c.key, func.max(c.seq)).group_by(c.channel, c.key)
        rows = self._db.execute(ends.where(c.key.in_({*subjects.values()}), _ENDS))
        ended = {(channel, key): seq for channel, key, seq in rows}
        return {e.seq for e in found if ended.get((e.channel, subjects.get(e.seq)), 0) >= e.seq}

    def shown(self) -> list[Sequence[Event]]:
        """Returns the items that the model of the digest under way is shown, in their order."""
        items = self._state.get(keys.DIGEST_SHOWN)
        stored = self.with_seqs([seq for item in items for seq in item])
        found = {event.seq: event for event in _marked(stored, self._over(stored))}
        # An item that has lost an event to `forget` would shift the numbers of the rest.
        if len(found) < sum(map(len, items)):
            return []
        return [[found[seq] for seq in item] for item in items]

    def clear(self, cursor: int, reason: Reason = Reason.DIGESTED) -> None:
        """Clears everything up to the cursor at once, however long its rows take to update."""
        self._state.set(keys.CLEARED, cursor)
        self.end_cleared(reason=reason)

    def end_cleared(
        self, most: int | None = _ENDED_AT_ONCE, reason: Reason = Reason.DIGESTED
    ) -> bool:
        """Writes the end of cleared events into their rows, and says whether some may be left."""
        if not (cursor := self._state.get(keys.CLEARED)):
            return False
        some = self._select(c.seq).where(*_ITEMS, cursor >= _SEQ).limit(most)
        left = self._end(EventState.DIGESTED, reason, c.seq.in_(some)) == most
        self._state.set(keys.CLEARED, cursor if left else 0)
        return left
