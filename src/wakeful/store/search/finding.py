"""The one search, behind the dashboard's lists, `events --search` and `/events`."""

import heapq
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from sqlalchemy import Text, and_, cast, func, or_, select

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.events import Event, EventState
from wakeful.domain.spans import Span
from wakeful.domain.turns import (
    AFTER_THE_BACKUP,
    NOT_RESTORED,
    RUNNING,
    Finish,
    Outcome,
    Turn,
    Unfinished,
)
from wakeful.store.databases.base import Word
from wakeful.store.inbox import Inbox
from wakeful.store.rows import ALL, Condition, Statement
from wakeful.store.search import terms
from wakeful.store.search.index import EVENTS, TURNS, Searched, SearchIndex, e, t
from wakeful.store.timeline import PageCursor
from wakeful.store.turns import Turns

ALWAYS = Span(-math.inf, math.inf)
TURN_STATES = (RUNNING, *Outcome, *Unfinished, NOT_RESTORED)
# Up to so many rows that pass the filters are quicker to look through than a common word's.
_FEW = 5000
_FIRST_BATCH, _LARGEST_BATCH = 32, 4096
_MOST_KEYS = 32_768


@dataclass(frozen=True)
class Wanted:
    """What a row must have to be found. A field that is left empty lets every row pass."""

    words: str = ""
    span: Span = ALWAYS
    type: str = ""
    """An event's type, or with `ci.*` all that start with `ci.`. No turn has one."""
    cause: Queue | None = None
    states: Sequence[str] = ()
    """States of events, or `TURN_STATES`."""
    turn: int | None = None
    """The turn that had the events."""


def _batches(keys: Iterable[int]) -> Iterator[list[int]]:
    """Splits the keys. The first batch is small, since it often fills the page."""
    left, sizes = iter(keys), _sizes()
    while batch := list(islice(left, next(sizes))):
        yield batch


def _sizes(largest: int = _LARGEST_BATCH) -> Iterator[int]:
    size = _FIRST_BATCH
    while True:
        yield size
        size = min(2 * size, largest)


def _in_state(state: str) -> Condition:
    """Picks the turns whose `Turn.state` it is."""
    ran = t.outcome == Outcome.DONE
    failed = (t.detail != "") | t.finish.is_not_distinct_from(Finish.BLOCKED)
    goes_on = t.finish.is_not_distinct_from(Finish.MORE)
    if state == NOT_RESTORED:
        return t.detail == AFTER_THE_BACKUP
    return (t.detail != AFTER_THE_BACKUP) & {
        RUNNING: t.outcome.is_(None),
        Unfinished.NOT_DONE: ran & failed,
        Unfinished.GOES_ON: ran & ~failed & goes_on,
        Outcome.DONE: ran & ~failed & ~goes_on,
    }.get(state, t.outcome == state)


class Search(SearchIndex):
    """Each search returns up to `most` rows, newest first. It can take long, so use a thread."""

    def events(
        self,
        wanted: Wanted,
        most: int | None,
        before: PageCursor | None = None,
        visible: Callable[[Event], bool] = lambda _: True,
    ) -> list[Event]:
        inbox = self._transaction.rows(Inbox, self._agent)
        # Naming every state and queue lets the index by arrival serve a range of time.
        states = [state for state in EventState if not wanted.states or state in wanted.states]
        queues = [wanted.cause] if wanted.cause else list(Queue)
        where: list[Condition] = [e.state.in_(states), e.queue.in_(queues)]
        among = None if wanted.turn is None else inbox.seqs_of_turn(wanted.turn)
        found = filter(None, map(inbox.by_seq, self._keys(EVENTS, wanted, where, before, among)))
        return list(islice(filter(visible, found), most))

    def turns(
        self, wanted: Wanted, most: int | None, before: PageCursor | None = None
    ) -> list[Turn]:
        states = [state for state in TURN_STATES if state in wanted.states]
        if wanted.type or wanted.turn or (wanted.states and not states):
            return []
        where: list[Condition] = [t.lane.in_(list(Lane))]
        if wanted.cause:
            where.append(t.cause == wanted.cause)
        if states:
            where.append(or_(*map(_in_state, states)))
        keys = islice(self._keys(TURNS, wanted, where, before), most)
        return list(filter(None, map(self._transaction.rows(Turns, self._agent).get, keys)))

    def _keys(
        self,
        kind: Searched,
        wanted: Wanted,
        where: Sequence[Condition],
        before: PageCursor | None,
        among: Sequence[int] | None = None,
    ) -> Iterator[int]:
        """Yields the keys of the rows that are wanted. It reads only as far as it is asked to."""
        passing = select(kind.key).where(kind.table.c.agent == self._agent, *where)
        words = terms.of_search(wanted.words)
        if not (words or wanted.type) and among is None:
            yield from self._by_time(kind, passing, wanted.span, before)
            return
        words.append([terms.tag(self._agent, wanted.type)])
        passing = passing.where(kind.at >= wanted.span.start, kind.at < wanted.span.end)
        below = before.number if before else ALL
        if among is None:
            candidates = self._candidates(kind, wanted, passing, words, below)
        else:
            candidates = (key for key in among if key < below)
        for batch in _batches(candidates):
            for some in _batches(self._sifted(kind, batch, wanted, passing, words)):
                # The rows have the last word: a secret may have been named since they were indexed.
                spelt = self._terms_of(kind, some)
                yield from reversed([key for key, one in spelt if terms.has_all(one, words)])

    def _by_time(
        self, kind: Searched, passing: Statement, span: Span, before: PageCursor | None
    ) -> Iterator[int]:
        newest = passing.add_columns(kind.at).order_by(kind.at.desc(), kind.key.desc())
        newest = newest.where(kind.at >= span.start)
        for size in _sizes():
            if before and before.at < span.end:
                older = (kind.at < before.at) | (kind.key < before.number)
                page = newest.where(kind.at <= before.at, older)
            else:
                page = newest.where(kind.at < span.end)
            rows = self._db.execute(page.limit(size)).all()
            yield from (key for key, _ in rows)
            if len(rows) < size:
                return
            before = PageCursor(rows[-1][1], rows[-1][0])

    def _candidates(
        self, kind: Searched, wanted: Wanted, passing: Statement, words: Sequence[Word], below: int
    ) -> Iterator[int]:
        """Yields, highest first, keys among which are those of all the rows that are wanted."""
        if wanted.span == ALWAYS and not (wanted.cause or wanted.states):
            yield from self._with_words(kind, words, 0, below)
            return
        if len(few := self._all_of(passing.limit(_FEW))) < _FEW:
            yield from sorted((key for key in few if key < below), reverse=True)
            return
        above = 0
        if wanted.span != ALWAYS:
            ends = passing.with_only_columns(func.min(kind.key), func.max(kind.key))
            first, last = self._db.execute(ends).one()
            above, below = first - 1, min(below, last + 1)
        with_words = self._with_words(kind, words, above, below)
        yield from islice(with_words, _FEW)
        # The page is still not full, so the words and the filters are common but seldom meet.
        if further := next(with_words, None):
            passes = self._all_of(passing)
            yield from filter(passes.__contains__, chain([further], with_words))

    def _all_of(self, keys: Statement) -> set[int]:
        """Fetches keys as one value, since a row costs more to fetch than to find."""
        [key] = keys.subquery().c
        listed = self._db.scalar(select(func.aggregate_strings(cast(key, Text), ",")))
        return set(json.loads(f"[{listed or ''}]"))

    def _with_words(
        self, kind: Searched, words: Sequence[Word], above: int, below: int
    ) -> Iterator[int]:
        """Returns, highest first, the keys that the index gives and those that it lacks."""

        def newer(start: int, end: int, most: int) -> list[int]:
            own = select(kind.key).where(kind.table.c.agent == self._agent)
            within = own.where(kind.key > start, kind.key < end).order_by(kind.key.desc())
            return list(self._db.scalars(within.limit(most)))

        def indexed(start: int, end: int, most: int) -> list[int]:
            database = self._transaction.database
            return database.matching_rows(self._db, kind.terms, words, start, end, most)

        changed = [key for key in self._changed_since_indexed(kind) if above < key < below]
        last_indexed = self._last_indexed(kind)
        older = _downwards(indexed, above, below)
        if changed:
            older = iter(heapq.merge(older, sorted(changed, reverse=True), reverse=True))
        return chain(_downwards(newer, max(above, last_indexed), below), older)

    def _sifted(
        self,
        kind: Searched,
        keys: Sequence[int],
        wanted: Wanted,
        passing: Statement,
        words: Sequence[Word],
    ) -> list[int]:
        """Returns those of the keys whose rows pass the filters, and may have the words."""
        c = kind.terms.c
        has_words = (or_(*(c.terms.contains(one, autoescape=True) for one in w)) for w in words)
        lacking = select(c.id).where(c.id.in_(keys), ~and_(*has_words))
        if not (left := set(keys).difference(self._db.scalars(lacking))):
            return []
        # As a column, so that the rows are looked up by their keys and by no other index.
        passes: list[Any] = [passing.whereclause]
        if wanted.type.endswith(".*"):
            passes.append(e.type.startswith(wanted.type[:-1], autoescape=True))
        elif wanted.type:
            passes.append(e.type == wanted.type)
        rows = self._db.execute(select(kind.key, and_(*passes)).where(kind.key.in_(left)))
        return sorted((key for key, passed in rows if passed), reverse=True)


def _downwards(read: Callable[[int, int, int], list[int]], above: int, below: int) -> Iterator[int]:
    """Yields the keys between two others, highest first. `read` gives so many at a time."""
    for size in _sizes(_MOST_KEYS):
        yield from (keys := read(above, below, size))
        if len(keys) < size:
            return
        below = keys[-1]
