"""The inbox's events that fail their turns: finding them, setting them aside, and trying again."""

from sqlalchemy import func

from wakeful.domain.causes import CAUSES, Queue
from wakeful.domain.events import Event, EventState
from wakeful.domain.reasons import Reason
from wakeful.store.inbox import IS_DIGEST_ITEM, IS_MESSAGE, EventRows
from wakeful.store.schema import events

c = events.c
_WAITING = c.state == EventState.WAITING
_UNENDED = c.state.in_([EventState.WAITING, EventState.TAKEN])


class FailingEvents(EventRows):
    def split(self, turn: int, parts: int) -> None:
        """Divides a turn's events, in their order, among so many later turns at most."""
        mine = (c.turn == turn, _UNENDED)
        seqs = sorted(self._db.scalars(self._select(c.seq).where(*mine)))
        firsts = sorted({seqs[len(seqs) * number // parts] for number in range(parts) if seqs})
        for number, first in enumerate(firsts):
            self._update(*mine, c.seq >= first, part=f"{turn}.{number}")

    def worst(self, turn: int) -> tuple[int, int]:
        """Returns the most failures and the most crashes that any of a turn's events has had."""
        statement = self._select(func.max(c.failures), func.max(c.crashes)).where(c.turn == turn)
        failures, crashes = self._db.execute(statement.where(_UNENDED)).one()
        return failures or 0, crashes or 0

    def blame(self, turn: int, **counts: int) -> None:
        """Sets `failures` or `crashes` for those of a turn's events that have not ended."""
        self._update(c.turn == turn, _UNENDED, **counts)

    def postpone_suspects(self, crashes: int, until: float) -> int:
        """Puts the events that have had so many crashes behind all that arrives until then."""
        suspect = (_WAITING, c.queue.in_(CAUSES), ~IS_DIGEST_ITEM, c.crashes >= crashes)
        return self._update(*suspect, since=until)

    def set_aside(self, event: Event, reason: Reason) -> None:
        self._end(EventState.SET_ASIDE, reason, c.seq == event.seq)

    def drop_messages(self, conversation: str) -> int:
        there = (_WAITING, IS_MESSAGE, c.conversation == conversation)
        return self._end(EventState.SET_ASIDE, Reason.DROPPED, *there)

    def drop(self, queue: Queue, before: int | None, conversation: str | None = None) -> int:
        """Sets aside what waits in a queue, if it came before the event whose `seq` is given."""
        where = [_WAITING, c.queue == queue]
        if before:
            # As a sum, so that SQLite does not walk all of history by `seq`.
            where.append(c.seq + 0 < before)
        if conversation:
            where.append(c.conversation == conversation)
        return self._end(EventState.SET_ASIDE, Reason.DROPPED, *where)

    def retry(self, event: Event | None) -> int:
        """Puts back one event that was set aside, or all."""
        where = [c.state == EventState.SET_ASIDE]
        if event:
            where.append(c.seq == event.seq)
        tried_by = self._db.scalars(self._select(c.turn).where(*where).distinct()).all()
        for turn in filter(None, tried_by):
            self._keep_list(turn)
        return self._update(
            *where,
            state=EventState.WAITING,
            reason=None,
            ended_at=None,
            failures=0,
            crashes=0,
            turn=None,
            part=None,
        )
