"""The one inbox."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from string import ascii_lowercase, ascii_uppercase
from typing import Any, TypeVar

from sqlalchemy import Text, bindparam, exists, func, or_, select

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.changes import Change
from wakeful.domain.events import (
    MAX_EVENT_BYTES,
    MOST_MESSAGES,
    RUNTIME,
    Arrival,
    Event,
    EventState,
    Level,
    Triage,
)
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Turn
from wakeful.policy.relay import RELAY_AFTER
from wakeful.store.keys import ENDING_TURNS
from wakeful.store.restoring import journal
from wakeful.store.rows import Condition, Records, prepared
from wakeful.store.schema import events, incidents, pruned, turns
from wakeful.store.state import State

T = TypeVar("T")
c = events.c
_WAITING = c.state == EventState.WAITING
_TAKEN = c.state == EventState.TAKEN
IS_MESSAGE = c.queue == Queue.MESSAGE
IS_URGENT = c.queue == Queue.URGENT
IS_NORMAL = c.queue == Queue.NORMAL
IS_DIGEST_ITEM = c.queue == Queue.DIGEST
_QUEUED = (_WAITING, c.queue == bindparam("queue"))
_TAKEN_BY = (c.turn == bindparam("taker"), _TAKEN)
_RELAYED_LATER = c.relay_at > bindparam("now")
_IN_PART = (
    _WAITING,
    c.queue == bindparam("of_queue"),
    c.part.is_not_distinct_from(bindparam("of_part")),
)
_TURNS_TRIED = prepared(events, c.turn).where(*_IN_PART, c.turn.is_not(None))
_TYPES_OF_TURN = (
    prepared(events, c.type, func.count())
    .where(c.turn == bindparam("turn"), c.state != EventState.MERGED)
    .group_by(c.type)
)
_PIECE_OF_PART = c.seq.in_(
    select(c.seq).where(c.agent == bindparam("whose"), *_IN_PART).limit(bindparam("most"))
)
_NUMBER_TAKEN = prepared(events, func.count()).where(*_TAKEN_BY)
_LONGEST_FIRST = (
    prepared(events, Event).where(*_QUEUED).order_by(c.since, c.seq).limit(bindparam("most"))
)
_LAST_ARRIVAL = prepared(events, func.max(c.at)).where(*_QUEUED)
_NEWS = (
    prepared(
        events, c.type, (c.at > bindparam("lately")).label("recent"), func.count(), func.max(c.seq)
    )
    .where(
        c.seq > bindparam("after"),
        c.channel != RUNTIME,
        c.queue != Queue.LOG,
        c.queue != Queue.COMMAND,
    )
    .group_by(c.type, "recent")
)
_NEWEST = prepared(events, Event).order_by(c.seq.desc()).limit(bindparam("most"))
_OF_TURN = _NEWEST.where(c.turn == bindparam("turn"), c.state != EventState.MERGED)
_OF_TURN_AND_TYPE = _OF_TURN.where(c.type == bindparam("type"))
_OF_CONVERSATION = _NEWEST.where(
    c.conversation == bindparam("where"), IS_MESSAGE, c.at < bindparam("before")
)
_FROM_OWNERS = _NEWEST.where(c.conversation == bindparam("where"), c.channel != RUNTIME, ~c.outside)
_LAST_PRIVATE = (
    prepared(events, c.conversation)
    .where(c.state == EventState.HANDLED, IS_MESSAGE, ~c.shared)
    .order_by(c.at.desc())
    .limit(1)
)
_LATEST_PRIVATE = _LAST_PRIVATE.limit(1000)
_TIMES = (
    prepared(events, c.at)
    .where(c.conversation == bindparam("where"), IS_MESSAGE)
    .where(c.sender.is_not_distinct_from(bindparam("who")))
    .order_by(c.seq.desc())
    .limit(bindparam("most"))
)
_BY_ID = prepared(events, Event).where(c.id == bindparam("id"))
_BY_SEQ = prepared(events, Event).where(c.seq == bindparam("seq"))
_WITH_KEY = prepared(events, Event).where(
    c.key == bindparam("key"), c.channel == bindparam("channel")
)
_KNOWN = select(
    _BY_ID.where(c.channel == bindparam("channel")).exists(),
    exists().where(pruned.c.fingerprint == bindparam("hashed")),
)
_SEEN_BEFORE = Triage(Queue.LOG, Reason.SEEN_BEFORE)
_MOST_WAITING = 1000
_PIECE = 2000
_LOWER_ASCII = str.maketrans(ascii_uppercase, ascii_lowercase)
# A message can join a turn that began before it came.
_JOINS_WITHIN = 3600
_PRECEDENCE = list(Queue)
_KEPT = ("queue", "level", "weight", "since", "relay_at", "escalate_at", "turn", "quoted")
_BLAME = ("failures", "crashes", "part")
_WITH_KEYS = prepared(
    events, c.seq, c.channel, c.key, c.resolved, *(c[name] for name in _KEPT + _BLAME)
).where(c.key.in_(bindparam("some")), _WAITING)
SILENT = {"relay_at": None, "escalate_at": None}
"""The values that keep an event from being relayed or repeated."""


def fingerprint(agent: str, channel: str, id: str) -> int:
    name = f"{agent}\0{channel}\0{id}".encode()
    return int.from_bytes(blake2b(name, digest_size=8).digest(), signed=True)


def _chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Splits the items into chunks, as a statement takes only so many parameters."""
    return (items[start : start + 500] for start in range(0, len(items), 500))


def _survivor(group: Sequence[Any]) -> dict[str, Any]:
    """Returns what the latest of the events with one key takes over from those that it replaces."""
    latest = group[-1]
    edit = latest.queue in (Queue.MESSAGE, Queue.COMMAND)
    # Trouble that is over before anyone heard of it is worth a line, but no alarm.
    pressing = [latest] if latest.resolved else group
    queues = [latest.queue] if edit else [row.queue for row in pressing]
    # One run of a job stands for all that gathered, so it is shown what each one's check found.
    job = latest.queue.traits.repeating
    quoting = group if job else [latest]
    found = dict.fromkeys(row.quoted for row in quoting if row.quoted)
    # An event that is updated faster than its turns fail would otherwise never be set aside.
    blamed = next((row for row in group if row.failures or row.crashes), latest)
    return {name: getattr(blamed, name) for name in _BLAME} | {
        "quoted": "\n\n".join(found)[-MAX_EVENT_BYTES:],
        "which": latest.seq,
        "queue": min(queues, key=_PRECEDENCE.index),
        "level": max((row.level for row in group), key=lambda level: level.rank),
        "weight": max(row.weight for row in group),
        "since": min(row.since for row in group),
        "relay_at": min(filter(None, (row.relay_at for row in pressing)), default=None),
        "escalate_at": min(filter(None, (row.escalate_at for row in pressing)), default=None),
        # An edit or a job goes on from what was done for it; an update is news.
        "turn": max((row.turn for row in group if row.turn and (edit or job)), default=None),
    }


def is_named(names: Collection[str]) -> Condition:
    """Picks the events that have one of these among their `policy.incidents.names_of`."""
    # The databases lower only ASCII letters, so the usual spellings of the others are listed.
    usual = (one for n in names for one in (n, n.lower(), n.upper(), n.capitalize(), n.title()))
    spellings = sorted({one.translate(_LOWER_ASCII) for one in usual})
    dotted = func.replace(func.replace(c.type, "/", "."), ":", ".", type_=Text)
    first_word = func.substr(c.type, 1, func.instr(dotted + ".", ".") - 1)
    parts = (c.key, c.source, c.type, first_word)
    return or_(*(func.lower(part).in_(spellings) for part in parts))


class EventRows(Records[Event]):
    table = events
    signals = Change.WORK
    value = Event

    def _end(self, state: EventState, reason: Reason, *where: Condition, **values: Any) -> int:
        return self._update(*where, state=state, reason=reason, ended_at=self._now, **values)

    def seqs_of_turn(self, turn: int) -> list[int]:
        """Returns the `seq` of each event that a turn has or had, newest first."""
        has = self._select(c.seq).where(c.turn == turn, c.state != EventState.MERGED)
        had = select(turns.c.given_back).where(turns.c.id == turn, turns.c.agent == self._agent)
        runs = (range(first, last + 1) for first, last in self._db.scalar(had) or ())
        return sorted(set(self._db.scalars(has)).union(*runs), reverse=True)

    def _keep_list(self, turn: int) -> None:
        """Notes a turn's events on the turn, since an event knows only the last one to take it."""
        runs: list[list[int]] = []
        for seq in reversed(self.seqs_of_turn(turn)):
            if runs and runs[-1][1] == seq - 1:
                runs[-1][1] = seq
            else:
                runs.append([seq, seq])
        self._db.execute(turns.update().where(turns.c.id == turn).values(given_back=runs))


class Inbox(EventRows):
    def add(self, arrivals: Sequence[tuple[Arrival, Triage]]) -> int:
        """Stores those not seen before, and returns how many that was."""
        new, keys, repeated = 0, set(), defaultdict(list)
        for arrival, triage in arrivals:
            here, gone = self._known(arrival)
            if here:
                repeated[arrival.channel].append(arrival.id)
            else:
                self._add(**self._row(arrival, _SEEN_BEFORE if gone else triage))
                keys.add(arrival.key)
                if triage.queue in (Queue.MESSAGE, Queue.COMMAND):
                    self._signal(Change.OWNER)
                new += not gone
        for channel, again in repeated.items():
            for ids in _chunks(again):
                self._update(c.channel == channel, c.id.in_(ids), repeats=c.repeats + 1)
        self._merge(keys)
        return new

    def _known(self, arrival: Arrival) -> Sequence[bool]:
        hashed = fingerprint(self._agent, arrival.channel, arrival.id)
        return tuple(self._run(_KNOWN, channel=arrival.channel, id=arrival.id, hashed=hashed)[0])

    def has_seen(self, arrival: Arrival) -> bool:
        """Says whether it is here, or was until retention removed it."""
        return any(self._known(arrival))

    def record(self, arrival: Arrival, cause: Reason, ending: Reason) -> Event:
        """Stores something that the runtime has dealt with in this commit."""
        return self._create(**self._row(arrival, Triage(Queue.LOG, cause)) | {"reason": ending})

    def _row(self, arrival: Arrival, triage: Triage) -> dict[str, Any]:
        """Returns a new event's row, and notes its arrival in the journal."""
        hashed = fingerprint(self._agent, arrival.channel, arrival.id)
        journal.note(self._transaction, pruned, fingerprint=hashed)
        logged = triage.queue is Queue.LOG
        return vars(arrival) | {
            "at": self._now,
            "since": self._now,
            "level": Level.of(triage.queue),
            "queue": triage.queue,
            "weight": triage.weight,
            "escalate_at": triage.escalate_after and self._now + triage.escalate_after,
            "triage": triage.reason,
            "rule": triage.rule,
            "part": triage.part,
            "during_sleep": triage.during_sleep,
            "state": EventState.LOGGED if logged else EventState.WAITING,
            "reason": Reason.LOGGED if logged else None,
            "ended_at": self._now if logged else None,
            "relay_at": self._now + RELAY_AFTER if triage.queue.traits.urgent else None,
        }

    def _merge(self, keys: Collection[str | None]) -> None:
        """Merges the waiting events that share a key.

        The latest stays, and becomes as pressing as any that it ends.
        """
        groups = defaultdict(list)
        for some in _chunks([key for key in keys if key is not None]):
            for row in self._db.execute(_WITH_KEYS, {"agent": self._agent, "some": some}):
                groups[row.channel, row.key].append(row)
        older, survivors = [], []
        for *rest, latest in (sorted(group) for group in groups.values() if len(group) > 1):
            older += [row.seq for row in rest]
            survivors.append(_survivor([*rest, latest]))
            # Trouble that was over and is back is news, though nobody heard of its end.
            if not latest.resolved and any(row.resolved for row in rest):
                mine = (incidents.c.agent == self._agent, incidents.c.key == latest.key)
                self._db.execute(incidents.delete().where(*mine))
        for seqs in _chunks(older):
            self._end(EventState.MERGED, Reason.MERGED, c.seq.in_(seqs), **SILENT)
        if survivors:
            self._db.execute(events.update().where(c.seq == bindparam("which")), survivors)
            self._changed()

    # Looking up

    def get(self, event_id: str, channel: str | None = None) -> Event | None:
        found = (e for e in self._read(_BY_ID, id=event_id) if channel in (None, e.channel))
        return max(found, key=lambda e: e.seq, default=None)

    def by_seq(self, seq: int) -> Event | None:
        return next(iter(self._read(_BY_SEQ, seq=seq)), None)

    def earlier_tries(self, event: Event) -> list[int]:
        """Returns the turns that had an event and gave it back, oldest first."""
        t = turns.c
        meanwhile = t.started_at.between(event.at - _JOINS_WITHIN, event.ended_at or self._now)
        found = select(t.id, t.given_back).where(
            t.agent == self._agent, t.lane.in_(list(Lane)), meanwhile, t.given_back.is_not(None)
        )
        return sorted(
            turn
            for turn, runs in self._db.execute(found)
            if turn != event.turn and any(first <= event.seq <= last for first, last in runs)
        )

    def latest_with_key(self, channel: str, key: str) -> Event | None:
        found = self._read(_WITH_KEY, key=key, channel=channel)
        return max(found, key=lambda event: event.seq, default=None)

    def successor(self, merged: Event) -> Event:
        """Returns the event that took a merged event's place."""
        same = self._find(
            c.key == merged.key, c.channel == merged.channel, c.state != EventState.MERGED
        )
        return min((event for event in same if event.seq > merged.seq), key=lambda e: e.seq)

    def knows(self, name: str) -> bool:
        """Says whether an event had this key, or a snooze of this name fits a recent one."""
        recent = self._select(is_named([name])).order_by(c.seq.desc()).limit(5000)
        return bool(self._first(c.key == name)) or any(row[0] for row in self._db.execute(recent))

    def page(
        self,
        limit: int | None,
        *,
        before: int | None = None,
        state: EventState | None = None,
        type: str | None = None,
        containing: str | None = None,
        chat: bool = True,
    ) -> list[Event]:
        """Returns the events that pass all the given filters, newest first."""
        where: list[Condition] = []
        if before:
            where.append(c.seq < before)
        if state:
            where.append(c.state == state)
        if type:
            where.append(c.type == type)
        if containing:
            where.append(c.text.icontains(containing, autoescape=True))
        if not chat:
            where.append(c.conversation.is_(None))
        return self._find(*where, order=c.seq.desc(), limit=limit)

    def between(self, start: float, end: float, limit: int) -> list[Event]:
        """Returns the events that arrived in that time, oldest first."""
        return self._find(c.at.between(start, end), order=c.seq, limit=limit)

    def counts(self, state: EventState) -> dict[Queue, int]:
        statement = self._select(c.queue, func.count()).where(c.state == state).group_by(c.queue)
        return self._pairs(statement)

    def news(self, after: int, lately: float) -> tuple[dict[str, int], dict[str, int], int]:
        """Counts by type what came from outside after the event `after`.

        It returns the counts up to `lately`, the counts since, and the last event's `seq`.
        """
        rows = self._run(_NEWS, after=after, lately=lately)
        old, recent = ({r[0]: r[2] for r in rows if bool(r[1]) == late} for late in (False, True))
        return old, recent, max((row[3] for row in rows), default=after)

    def set_aside_since(self, start: float) -> int:
        return self._count(c.state == EventState.SET_ASIDE, c.ended_at > start)

    def conversation(self, conversation: str, limit: int, before: float) -> list[Event]:
        """Returns the owner's messages in a conversation, newest first."""
        return self._read(_OF_CONVERSATION, where=conversation, before=before, most=limit)

    def from_owners(self, conversation: str, limit: int) -> list[Event]:
        """Returns the owners' messages and commands in a conversation, newest first."""
        return self._read(_FROM_OWNERS, where=conversation, most=limit)

    def written_under(self, prefix: str, since: float, limit: int) -> list[tuple[float, str]]:
        """Returns the time and text of the owner's messages, newest first.

        It looks in every conversation whose name starts with the prefix and a colon.
        """
        within = self._transaction.database.starts_with(c.conversation, f"{prefix}:")
        statement = self._select(c.at, c.text).where(within, c.at > since, IS_MESSAGE)
        return [
            (at, text)
            for at, text in self._db.execute(statement.order_by(c.seq.desc()).limit(limit))
        ]

    def last_private_conversation(self) -> str | None:
        return next(iter(self._values_of(_LAST_PRIVATE)), None)

    def private_conversations(self) -> list[str]:
        """Returns the private conversations of the latest answered messages, newest first."""
        return list(dict.fromkeys(self._values_of(_LATEST_PRIVATE)))

    def message_times(self, conversation: str, sender: str | None, limit: int) -> list[float]:
        """Returns when the sender's latest messages arrived, oldest first."""
        return sorted(self._values_of(_TIMES, where=conversation, who=sender, most=limit))

    # Waiting

    def waiting(self, queue: Queue, limit: int) -> list[Event]:
        """Returns the events that wait in a queue, the longest wait first."""
        return self._read(_LONGEST_FIRST, queue=queue, most=limit)

    def waiting_messages(self) -> dict[str | None, list[Event]]:
        """Returns, for each conversation, the messages that its next turn would take."""
        batches: dict[str | None, list[Event]] = defaultdict(list)
        for event in self.waiting(Queue.MESSAGE, _MOST_WAITING):
            batch = batches[event.conversation]
            if not batch or (event.part == batch[0].part and len(batch) < MOST_MESSAGES):
                batch.append(event)
        return batches

    def head(self, queue: Queue) -> Event | None:
        """Returns the event that decides a queue's next turn.

        Jobs that may run in sleep come first.
        """
        if not queue.traits.repeating:
            return next(iter(self.waiting(queue, 1)), None)
        order = (c.during_sleep.desc(), c.since, c.seq)
        return self._first(_WAITING, c.queue == queue, order=order)

    def all_during_sleep(self, queue: Queue) -> bool:
        return not self._first(_WAITING, c.queue == queue, ~c.during_sleep)

    def withdraw(self, key: str) -> None:
        self._end(
            EventState.HANDLED, Reason.WITHDRAWN, c.key == key, c.channel == RUNTIME, _WAITING
        )

    def last_arrival(self, queue: Queue) -> float:
        return float(self._values_of(_LAST_ARRIVAL, queue=queue)[0] or 0)

    def end(self, event: Event, reason: Reason) -> None:
        self._end(EventState.HANDLED, reason, c.seq == event.seq, **SILENT)

    def reword(self, event: Event, **values: Any) -> None:
        self._update(c.seq == event.seq, **values)

    def make_message(self, command: Event, unclear: str) -> None:
        """Passes a command's words on to the model, with what was unclear in them."""
        self.reword(command, queue=Queue.MESSAGE, data={**(command.data or {}), "unclear": unclear})

    # A turn's events

    def take_queue(self, turn: Turn, queue: Queue, part: str | None) -> None:
        """Gives a turn what waits. Of a flood of normal events, `take_more` gives it the rest."""
        which = {"of_queue": queue, "of_part": part}
        taken = {"state": EventState.TAKEN, "turn": turn.id}
        if turn.cause is Queue.NORMAL:
            self._update_prepared((_PIECE_OF_PART,), {**which, "most": _PIECE}, **taken)
        else:
            self._update_prepared(_IN_PART, which, **taken)

    def has_full_piece(self, turn: Turn) -> bool:
        return bool(self._values_of(_NUMBER_TAKEN, taker=turn.id)[0] >= _PIECE)

    def take_more(self, turn: Turn, part: str | None) -> bool:
        """Gives a turn a piece of what waited when it began, and says whether some may be left."""
        piece = self._piece(_WAITING, IS_NORMAL, c.part == part, c.at <= turn.started_at)
        return self._update(piece, state=EventState.TAKEN, turn=turn.id) == _PIECE

    def _piece(self, *where: Condition) -> Condition:
        return c.seq.in_(self._select(c.seq).where(*where).limit(_PIECE))

    def take(self, turn: int, taken: Sequence[Event]) -> None:
        for event in taken:
            self._update_one(event.seq, state=EventState.TAKEN, turn=turn)

    def turns_tried(self, queue: Queue, part: str | None) -> set[int]:
        return set(self._values_of(_TURNS_TRIED, of_queue=queue, of_part=part))

    def of_turn(self, turn: int, limit: int, type: str | None = None) -> list[Event]:
        """Returns a turn's events, newest first."""
        return self._read(_OF_TURN_AND_TYPE if type else _OF_TURN, turn=turn, most=limit, type=type)

    def messages_of(self, turn: Turn) -> list[Event]:
        """Returns the owner's messages that a turn answers, newest first."""
        return self.of_turn(turn.id, MOST_MESSAGES) if turn.lane is Lane.CONVERSATION else []

    def question_of(self, turn: Turn) -> str:
        """Returns what the owner wrote to cause a turn, also if it failed and gave that back."""
        if turn.lane is not Lane.CONVERSATION:
            return ""
        seqs = self.seqs_of_turn(turn.id)[:MOST_MESSAGES]
        texts = select(c.text).where(c.seq.in_(seqs)).order_by(c.seq)
        return "\n".join(self._db.scalars(texts))

    def types_of_turn(self, turn: int) -> list[tuple[str, int]]:
        return [(type, count) for type, count in self._run(_TYPES_OF_TURN, turn=turn)]

    def end_taken(self, turn: Turn, state: EventState, reason: Reason) -> None:
        if turn.cause.traits.urgent:
            # No message about its events can come after this, so their relays need not wait.
            which = {"taker": turn.id, "now": self._now}
            self._update_prepared((*_TAKEN_BY, _RELAYED_LATER), which, relay_at=self._now)
        if turn.cause is Queue.NORMAL and reason is Reason.TURN_DONE and self.has_full_piece(turn):
            self._state.set(ENDING_TURNS, [*self._state.get(ENDING_TURNS), turn.id])
            self.end_more_taken()
            return
        ended = {"state": state, "reason": reason, "ended_at": self._now}
        self._update_prepared(_TAKEN_BY, {"taker": turn.id}, **ended)

    def end_more_taken(self) -> bool:
        """Ends a piece of the events of finished turns, and says whether some may be left."""
        if not (turns := self._state.get(ENDING_TURNS)):
            return False
        piece = self._piece(c.turn.in_(turns), _TAKEN)
        if self._end(EventState.HANDLED, Reason.TURN_DONE, piece) == _PIECE:
            return True
        self._state.clear(ENDING_TURNS)
        return False

    @property
    def _state(self) -> State:
        return self._transaction.rows(State, self._agent)

    def release(self, turn: int, part: str | None = None) -> None:
        """Puts a turn's events back to wait."""
        self._keep_list(turn)
        mine = (c.turn == turn, _TAKEN)
        keys = set(self._db.scalars(self._select(c.key).where(*mine).distinct()))
        values: dict[str, Any] = {"state": EventState.WAITING}
        if part:
            values["part"] = part
        self._update(*mine, **values)
        self._merge(keys)
