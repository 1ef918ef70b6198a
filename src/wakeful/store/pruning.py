"""Which rows are past keeping, and their removal. It spans all agents, so idle ones cost nothing.

A row that is over stays over. So the search can read at leisure, and only the removal writes.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    Integer,
    Table,
    Text,
    bindparam,
    case,
    cast,
    exists,
    false,
    func,
    literal,
    select,
)

from wakeful.config.settings import RetentionSettings
from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Queue
from wakeful.domain.events import EventState
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.spans import DAY
from wakeful.store.inbox import IS_MESSAGE, fingerprint
from wakeful.store.keys import Key
from wakeful.store.passages import FILE
from wakeful.store.rows import Condition, Statement
from wakeful.store.schema import (
    approvals,
    briefings,
    calls,
    changes,
    events,
    holds,
    incidents,
    ledger,
    outbox,
    passages,
    periods,
    pruned,
    state,
    subjects,
    task_states,
    turns,
)

T = TypeVar("T")

# Every column that refers to a turn needs a place in one of these three, and an index that starts
# with it: without one, SQLite reads that whole table for each turn that goes.
GO_WITH_THEIR_TURN = (calls.c.turn, approvals.c.turn, briefings.c.turn, changes.c.turn)
OUTLIVE_THEIR_TURN = (events.c.turn, outbox.c.turn, ledger.c.turn)
KEEP_THEIR_TURN = (task_states.c.verifying,)

MOST_IDS = 1_000_000
# Limits count by the owner's day, which can have 25 hours; `cost` looks back 30 of those.
_LIMITS, _COST, _JUST_NOW = 2 * DAY, 32 * DAY, 900
_EPISODES = 20
# With the rows that go with it.
_TURN_BYTES = 100_000
# A row's numbers, and its entries in the indexes.
_ROW_BYTES = 300

_e, _m, _t = events.c, outbox.c, turns.c
_OPEN = _e.state.in_([EventState.WAITING, EventState.TAKEN])
_UNFINISHED = (
    _OPEN
    | (_e.state == EventState.SET_ASIDE)
    | _e.relay_at.is_not(None)
    | _e.escalate_at.is_not(None)
)
_TO_SEND = _m.state.in_([Delivery.HELD, Delivery.WAITING, Delivery.SENDING])
_AUTONOMOUS = [cause for cause in Queue if cause.traits.autonomous]
_ANSWERS = _m.conversation.is_not(None) & (_m.kind != Kind.NOTICE)


@dataclass(frozen=True)
class Stale:
    """Rows of one table that nothing needs any more, and that are kept alike."""

    table: Table
    over: Condition
    at: Column[float]
    before: float
    """Those older than this go."""
    recent: float
    """Those newer than this stay, however many they are."""
    ageless: Condition
    needed_after: float
    """Those newer than this stay, however large they are, since a limit counts them."""
    is_conversation: bool

    @property
    def key(self) -> Column[int]:
        return _key(self.table)


def _key(table: Table) -> Column[int]:
    [key] = table.primary_key
    return key


def _among(column: Column[int], ids: Collection[int]) -> Condition:
    """Returns the condition that the column holds one of the ids.

    They are spelled out, since a statement takes only so many parameters.
    """
    listed = bindparam(None, sorted(ids), Integer, expanding=True, literal_execute=True)
    return func.coalesce(column, 0).in_(listed) if ids else false()


def _text_bytes(table: Table) -> ColumnElement[int]:
    texts = (c for c in table.c if isinstance(c.type, Text | JSON))
    return sum((func.coalesce(func.length(cast(c, Text)), 0) for c in texts), literal(0))


def _in_incident(table: Table) -> Condition:
    return exists().where(incidents.c.agent == table.c.agent, incidents.c.key == table.c.key)


class Pruning:
    def __init__(self, connection: Connection, now: float) -> None:
        self._db = connection
        self._now = now

    def last_event(self) -> int:
        return self._db.scalar(select(func.max(_e.seq))) or 0

    def _ids(self, *statements: Statement) -> set[int]:
        return {id for one in statements for id in self._db.scalars(one) if id}

    def _open_turns(self) -> set[int]:
        """Returns the turns whose work goes on, with the attempts before them."""
        closed = (ApprovalState.DONE, ApprovalState.DENIED)
        found = self._ids(
            select(_t.id).where(_t.ended_at.is_(None)),
            select(_e.turn).where(_e.turn > 0, _OPEN).distinct(),
            select(_m.turn).where(_TO_SEND),
            select(approvals.c.turn).where(approvals.c.state.not_in(closed)),
            *map(select, KEEP_THEIR_TURN),
        )
        return found.union(*self._db.scalars(select(_t.earlier).where(_among(_t.id, found))))

    def _episodes(self) -> Iterator[int]:
        """Yields the ids of the latest notices of each sort that is given once.

        They are kept because a pause may last for years.
        """
        notices = select(_m.id, _m.agent, _m.once).where(_m.kind == Kind.NOTICE, _m.once > "")
        seen: Counter[tuple[str, str]] = Counter()
        for id, agent, once in self._db.execute(notices.order_by(_m.id.desc())):
            seen[sort := (agent, once.partition(":")[0])] += 1
            if seen[sort] <= _EPISODES:
                yield id

    def survey(self, keep: RetentionSettings) -> list[Stale]:
        """Returns the groups of stale rows in the order of removal.

        What refers to a turn comes before it.
        """
        busy = self._open_turns()
        last_event = select(func.max(_e.seq))
        kept_events = self._ids(
            select(_m.event).where(_TO_SEND),
            last_event.where(_in_incident(events)).group_by(_e.agent, _e.key),
            # It says where the owner is reached.
            last_event.where(IS_MESSAGE, ~_e.shared).group_by(_e.agent),
        )
        kept_turns = busy | self._ids(
            # The gap between wakes counts from it.
            select(func.max(_t.id)).where(_t.cause.in_(_AUTONOMOUS)).group_by(_t.agent),
            # The last of each stays, lest an old button approve a new action with its number.
            *(select(c).order_by(_key(c.table).desc()).limit(1) for c in GO_WITH_THEIR_TURN),
        )
        last_holds = self._ids(select(func.max(holds.c.id)).group_by(holds.c.agent, holds.c.queue))
        ended = ~_UNFINISHED & ~_among(_e.turn, busy) & ~_among(_e.seq, kept_events)
        sent: Condition = _m.state.in_([Delivery.SENT, Delivery.DIGESTED])
        sent &= ~_among(_m.turn, busy) & ~_among(_m.id, set(self._episodes()))
        # A turn can have had a flood of events, too many to change in one transaction.
        unused = ~exists().where(_e.turn == _t.id, ~IS_MESSAGE | _UNFINISHED)

        def stale(
            at: Column[float],
            over: Condition,
            days: int,
            least: float = _LIMITS,
            *,
            talk: bool = False,
        ) -> Stale:
            table, key, recent = at.table, _key(at.table), self._now - least
            # SQLite would give the number of a table's last row to the next one.
            over &= key < (self._db.scalar(select(func.max(key))) or 0)
            ageless = _in_incident(table) if table in (events, outbox) else false()
            before = min(self._now - days * DAY, recent)
            needed_after = math.inf if least == _JUST_NOW else recent
            return Stale(table, over, at, before, recent, ageless, needed_after, talk)

        return [
            stale(_m.at, sent & ~_ANSWERS, keep.days),
            stale(_m.at, sent & _ANSWERS, keep.conversation_days, talk=True),
            stale(_e.ended_at, ended & ~IS_MESSAGE, keep.days, _JUST_NOW),
            stale(_e.ended_at, ended & IS_MESSAGE, keep.conversation_days, talk=True),
            stale(passages.c.at, passages.c.kind != FILE, keep.conversation_days, talk=True),
            stale(holds.c.at, ~_among(holds.c.id, last_holds), keep.days, _JUST_NOW),
            stale(periods.c.until, periods.c.until.is_not(None), keep.days),
            stale(ledger.c.at, ~_among(ledger.c.turn, busy), keep.days, _COST),
            stale(_t.ended_at, unused & ~_among(_t.id, kept_turns), keep.days),
        ]

    def expired(self, stale: Stale, most: int) -> Condition:
        """Returns the condition that a row is too old, or not in its agent's latest `most`."""
        agent, edges = stale.table.c.agent, {}
        crowded = select(agent).group_by(agent).having(func.count() > most)
        for name in self._db.scalars(crowded).all():
            own = select(stale.key).where(stale.over, agent == name).order_by(stale.key.desc())
            edges[name] = self._db.scalar(own.offset(most).limit(1)) or 0
        surplus = stale.key <= case(edges, value=agent, else_=0) if edges else false()
        old = (stale.at < stale.before) & ~stale.ageless
        return (old | (surplus & (stale.at < stale.recent))) & stale.over

    def find(self, stale: Stale, which: Condition, after: int, limit: int) -> list[tuple[int, int]]:
        """Returns the matching rows' ids in order, each with about how many bytes go with it."""
        size = _text_bytes(stale.table) + (_TURN_BYTES if stale.table is turns else _ROW_BYTES)
        found = select(stale.key, size).where(stale.key > after, which).order_by(stale.key)
        return [(id, size) for id, size in self._db.execute(found.limit(limit))]

    def oldest(self, stale: Stale) -> float | None:
        return self._db.scalar(select(func.min(stale.at)).where(stale.over))

    def bytes_of(self, stale: Stale) -> int:
        """Returns about how much room a group's rows take."""
        total = func.sum(_text_bytes(stale.table) + _ROW_BYTES)
        return self._db.scalar(select(total).select_from(stale.table).where(stale.over)) or 0

    def remove(self, table: Table, ids: Sequence[int]) -> None:
        if table is turns:
            for column in GO_WITH_THEIR_TURN:
                self._db.execute(column.table.delete().where(column.in_(ids)))
        if table is events:
            self._remember(ids)
        for column in {turns: OUTLIVE_THEIR_TURN, events: (_m.event,)}.get(table, ()):
            self._db.execute(column.table.update().where(column.in_(ids)).values({column: None}))
        self._db.execute(table.delete().where(_key(table).in_(ids)))

    def _remember(self, seqs: Sequence[int]) -> None:
        """Keeps the events' fingerprints, so that a repeat of one is not handled again."""
        found = self._db.execute(select(_e.agent, _e.channel, _e.id).where(_e.seq.in_(seqs)))
        if rows := [{"fingerprint": fingerprint(*row)} for row in found]:
            self._db.execute(pruned.insert(), rows)
            for table in (pruned, subjects):
                last = self._db.scalar(select(func.max(table.c.id))) or 0
                self._db.execute(table.delete().where(table.c.id <= last - MOST_IDS))

    def values(self, key: Key[T]) -> list[tuple[str, Key[T], T]]:
        """Returns whose it is, its key and its value, for every agent and subject of a key."""
        named = (state.c.name == key.name) | state.c.name.startswith(f"{key.name}:")
        found = self._db.execute(select(state.c.agent, state.c.name, state.c.value).where(named))
        return [
            (whose, key.of(name.partition(":")[2]) if ":" in name else key, key.load(value))
            for whose, name, value in found
        ]

    def remove_channel(self, account: str) -> None:
        self._db.execute(state.delete().where(state.c.agent == f"*{account}"))

    def files_in_use(self) -> set[str]:
        """Returns the files of owners' messages that are not dealt with, and of unsent messages."""
        needed = _UNFINISHED | _among(_e.turn, self._open_turns())
        carried = self._db.scalars(select(_e.data).where(IS_MESSAGE, needed))
        received = {one["path"] for data in carried for one in (data or {}).get("files", [])}
        return received | set(self._db.scalars(select(_m.file).where(_TO_SEND, _m.file > "")))
