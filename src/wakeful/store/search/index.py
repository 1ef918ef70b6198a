"""Keeps the terms of each event and turn, some time after it was stored.

Intake and replies write nothing here. A row that has no terms yet, or has lost them to a change,
is read whole by each search, so a result never depends on how far the index has got.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, Table, bindparam, func, select

from wakeful.domain.causes import Lane
from wakeful.store.inbox import IS_MESSAGE
from wakeful.store.rows import Rows, prepared
from wakeful.store.schema import calls, event_terms, events, turn_terms, turns
from wakeful.store.search import terms

_ROWS_A_STEP = 200
_CHARACTERS_A_STEP = 60_000
e, t = events.c, turns.c
_CALLS = prepared(calls, calls.c.tool, calls.c.arguments).where(calls.c.turn == bindparam("turn"))
_ASKED = prepared(events, e.text).where(e.turn == bindparam("turn"), IS_MESSAGE)


@dataclass(frozen=True, eq=False)
class Searched:
    """A table that can be searched, and the columns that the filters go by."""

    key: Column[int]
    at: Column[float]
    cause: Column[Any]
    terms: Table

    @property
    def table(self) -> Table:
        return self.key.table


EVENTS = Searched(e.seq, e.at, e.queue, event_terms)
TURNS = Searched(t.id, t.started_at, t.cause, turn_terms)


class SearchIndex(Rows):
    def _last_indexed(self, kind: Searched) -> int:
        own = select(func.max(kind.terms.c.id)).where(kind.terms.c.agent == self._agent)
        return self._db.scalar(own) or 0

    def _changed_since_indexed(self, kind: Searched, most: int | None = None) -> list[int]:
        c = kind.terms.c
        changed = select(c.id).where(c.agent == self._agent, c.terms.is_(None))
        return list(self._db.scalars(changed.limit(most)))

    def _not_indexed(self, kind: Searched, most: int) -> list[int]:
        newer = select(kind.key).where(
            kind.table.c.agent == self._agent, kind.key > self._last_indexed(kind)
        )
        changed = self._changed_since_indexed(kind, most)
        return changed or list(self._db.scalars(newer.order_by(kind.key).limit(most)))

    def is_behind(self, rows: int = 1) -> bool:
        """Says whether at least so many events, or turns, have no terms."""
        return any(len(self._not_indexed(kind, rows)) == rows for kind in (EVENTS, TURNS))

    def catch_up(self) -> bool:
        """Indexes a few rows, and says whether it found any."""
        for kind in (EVENTS, TURNS):
            if keys := self._not_indexed(kind, _ROWS_A_STEP):
                self._index(kind, keys)
                return True
        return False

    def _index(self, kind: Searched, keys: Sequence[int]) -> None:
        rows, room = [], _CHARACTERS_A_STEP
        for key, spelt in self._terms_of(kind, keys):
            rows.append({"id": key, "agent": self._agent, "terms": spelt})
            if (room := room - len(spelt)) <= 0:
                break
        done = kind.terms.c.id.in_([row["id"] for row in rows])
        self._db.execute(kind.terms.delete().where(done))
        # As one statement, since the full-text index writes itself out after each.
        self._changed(self._db.execute(kind.terms.insert().values(rows)).rowcount)

    def _terms_of(self, kind: Searched, keys: Sequence[int]) -> Iterator[tuple[int, str]]:
        """Yields the rows' keys and terms, lowest key first. It reads each row only then."""
        redact = self._transaction.redact
        read = self._event_texts if kind is EVENTS else self._turn_texts
        for key, type, texts in read(keys):
            names = terms.names_of(type) if type else []
            tags = [terms.tag(self._agent, name) for name in ("", *names)]
            yield key, terms.of_texts(map(redact, filter(None, texts)), tags)

    # A change to these columns must clear the row's terms: see `FULL_TEXT` in store/databases/.

    def _event_texts(self, seqs: Sequence[int]) -> Iterator[tuple[int, str, list[str]]]:
        names = (e.id, e.key, e.source, e.sender, e.link)
        found = select(e.seq, e.type, e.data, e.text, e.quoted, *names).where(e.seq.in_(seqs))
        with closing(self._db.execute(found.order_by(e.seq))) as rows:
            for seq, type, data, *texts in rows:
                yield seq, type, [type, *texts, "\n".join(terms.lines_in(data))]

    def _turn_texts(self, ids: Sequence[int]) -> Iterator[tuple[int, str, list[str]]]:
        found = select(t.id, t.cause, t.summary, t.detail, t.task, t.model).where(t.id.in_(ids))
        with closing(self._db.execute(found.order_by(t.id))) as rows:
            for number, cause, *texts in rows:
                if cause.lane is Lane.CONVERSATION:
                    asked = self._execute(_ASKED, {"agent": self._agent, "turn": number})[0]
                    texts += [text for (text,) in asked]
                yield number, "", [f"t{number}", *texts, "\n".join(self._calls_of(number))]

    def _calls_of(self, turn: int) -> Iterator[str]:
        for tool, arguments in self._execute(_CALLS, {"agent": self._agent, "turn": turn})[0]:
            yield tool
            try:
                yield from terms.lines_in(json.loads(arguments))
            except (ValueError, RecursionError):
                yield arguments
