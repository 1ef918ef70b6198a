"""One agent's rows of one table, within one transaction."""

import json
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Insert,
    Table,
    Update,
    bindparam,
    func,
    select,
)

from wakeful.domain.changes import Change
from wakeful.store import statements
from wakeful.store.databases.base import Database
from wakeful.store.databases.locks import EVERYTHING
from wakeful.store.statements import Prepared
from wakeful.store.statements import Statement as Statement

T = TypeVar("T")
R = TypeVar("R", bound="Rows")
Condition = ColumnElement[bool]
Redact = Callable[[str], str]
ALL = 2**62
"""The limit to give a prepared statement that is to have none."""

# The columns that hold free text, by table. Secrets are redacted there on the way in, and again on
# the way out, since a row can be older than the secret's place in the settings.
_FREE_TEXT = {
    "events": ("type", "text", "key", "quoted", "data", "link"),
    "incidents": ("key", "title", "type"),
    "turns": ("summary", "task", "detail"),
    "calls": ("arguments", "result", "replaced"),
    "briefings": ("text",),
    "outbox": ("text", "key", "links", "error"),
    "approvals": ("actions",),
    "passages": ("text",),
    "efforts": ("rest", "finding"),
    "wishes": ("title",),
}
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def _redacted(value: Any, redact: Redact) -> Any:
    """Redacts a text, or each text within a JSON value."""
    if isinstance(value, str):
        return redact(value)
    if not isinstance(value, dict | list | tuple) or redact(whole := _as_json(value)) == whole:
        return value
    if isinstance(value, dict):
        return {_redacted(name, redact): _redacted(one, redact) for name, one in value.items()}
    return [_redacted(one, redact) for one in value]


@cache
def _names(value: Any) -> list[str]:
    return [one.name for one in fields(value)]


@cache
def _all_of(table: Table, value: Any) -> Statement:
    return select(*(table.c[name] for name in _names(value)))


@cache
def _insertion(table: Table, *names: str) -> Insert:
    return table.insert().values({name: bindparam(name) for name in names})


@cache
def _returning(insertion: Insert, value: Any) -> Insert:
    """Has the insertion return a domain value's fields, or with None the new row's key."""
    table = insertion.table
    columns = [table.c[name] for name in _names(value)] if value else table.primary_key
    return insertion.returning(*columns)


@cache
def _change(table: Table, where: tuple[Condition, ...], *names: str) -> Update:
    update = table.update().where(table.c.agent == bindparam("whose"), *where)
    return update.values({name: bindparam(name) for name in names})


@cache
def _by_key(table: Table) -> Condition:
    [key] = table.primary_key
    return key == bindparam("which")


def prepared(table: Table, *columns: Any) -> Statement:
    """Starts a statement that is built once, since that takes four times as long as running it.

    `columns` are columns, or one domain value whose fields name them.
    """
    chosen = _all_of(table, columns[0]) if isinstance(columns[0], type) else select(*columns)
    return chosen.where(table.c.agent == bindparam("agent"))


@dataclass
class Transaction:
    """What all the agents' views of one transaction share."""

    database: Database
    connection: Connection
    now: float
    home: Path
    redact: Redact
    locks: set[str] | None = None
    """The locks that it holds, or None if it needs no more: it only reads, or is the one writer."""
    changes: dict[str, Change] = field(default_factory=dict)
    """What it has changed, by agent."""
    effects: list[Callable[[], object]] = field(default_factory=list)
    answers: dict[Hashable, list[Any]] = field(default_factory=dict)
    """The rows of the prepared queries since its last write, so that none is asked twice."""
    _parts: dict[tuple[Any, str], Any] = field(default_factory=dict)

    def lock(self, *names: str, waiting: bool = True) -> bool:
        """Takes those of the locks that it lacks, and says whether it has them all."""
        if not (missing := [name for name in names if self.lacks(name)]):
            return True
        if not self.database.lock(self.connection, missing, waiting=waiting):
            return False
        assert self.locks is not None
        self.locks.update(missing)
        self.answers.clear()
        for part in list(self._parts.values()):
            part.read_anew(missing)
        return True

    def lacks(self, lock: str) -> bool:
        return self.locks is not None and lock not in self.locks and EVERYTHING not in self.locks

    def rows(self, kind: type[R], agent: str) -> R:
        if (kind, agent) not in self._parts:
            self._parts[kind, agent] = kind(self, agent)
        part: R = self._parts[kind, agent]
        return part


class Rows:
    table: ClassVar[Table]
    signals: ClassVar[Change] = Change.NOTHING
    """What a commit that has changed these rows tells the daemon."""

    def __init__(self, transaction: Transaction, agent: str) -> None:
        self._transaction = transaction
        self._db = transaction.connection
        self._agent = agent
        self._now = transaction.now

    def read_anew(self, locked: Collection[str]) -> None:
        """Drops what it remembers from before its transaction took these locks."""

    @property
    def _mine(self) -> Condition:
        return self.table.c.agent == self._agent

    def _redact(self, row: dict[str, Any]) -> None:
        for name in _FREE_TEXT.get(self.table.name, ()):
            if value := row.get(name):
                row[name] = _redacted(value, self._transaction.redact)

    # Reading

    def _select(self, *columns: Any) -> Statement:
        return select(*columns).where(self._mine)

    def _run(self, query: Statement, /, **values: Any) -> Sequence[Any]:
        answers, asked = self._transaction.answers, (query, self._agent, *values.values())
        if asked not in answers:
            answers[asked], _ = self._execute(query, {"agent": self._agent, **values})
        return answers[asked]

    def _execute(self, statement: Prepared, values: dict[str, Any]) -> tuple[list[Any], int]:
        return statements.run(self._transaction.database, self._db, statement, values)

    def _values_of(self, query: Statement, **values: Any) -> list[Any]:
        return [row[0] for row in self._run(query, **values)]

    def _pairs(self, query: Statement) -> dict[Any, Any]:
        return {row[0]: row[1] for row in self._db.execute(query)}

    def _count(self, *where: Condition) -> int:
        return int(self._db.scalar(self._select(func.count()).where(*where)) or 0)

    # Writing

    def _changed(self, rows: int = 1) -> int:
        """Notes a write of so many rows. Every write must end here."""
        if rows:
            self._transaction.answers.clear()
            self._signal(self.signals)
        return rows

    def _signal(self, change: Change) -> None:
        if change:
            changes = self._transaction.changes
            changes[self._agent] = changes.get(self._agent, change) | change

    def _add(self, **values: Any) -> None:
        self._redact(values)
        values["agent"] = self._agent
        self._execute(_insertion(self.table, *values), values)
        self._changed()

    def _insert(self, **values: Any) -> int:
        """Adds a row, and returns its key."""
        return int(self._inserted(None, values)[0])

    def _inserted(self, value: Any, values: dict[str, Any]) -> Sequence[Any]:
        self._redact(values)
        values["agent"] = self._agent
        rows, _ = self._execute(_returning(_insertion(self.table, *values), value), values)
        self._changed()
        return list(rows[0])

    def _update(self, *where: Condition, **values: Any) -> int:
        self._redact(values)
        statement = self.table.update().where(self._mine, *where).values(**values)
        return self._changed(self._db.execute(statement).rowcount)

    def _update_prepared(
        self, where: tuple[Condition, ...], bound: dict[str, Any], /, **values: Any
    ) -> int:
        """Updates rows as `_update` does, with a statement that is built once.

        `where` takes only a module's constants, whose values are `bound`.
        """
        self._redact(values)
        statement = _change(self.table, where, *values)
        return self._changed(self._execute(statement, {"whose": self._agent, **bound, **values})[1])

    def _update_one(self, key: int, /, *where: Condition, **values: Any) -> bool:
        return bool(self._update_prepared((_by_key(self.table), *where), {"which": key}, **values))

    def _delete(self, *where: Condition) -> None:
        self._changed(self._db.execute(self.table.delete().where(self._mine, *where)).rowcount)


class Records(Rows, Generic[T]):
    """Rows that are read as a domain value with the same fields."""

    value: Any

    def _find(self, *where: Condition, order: Any = None, limit: int | None = None) -> list[T]:
        statement = _all_of(self.table, self.value).where(self._mine, *where)
        if not isinstance(order, tuple):
            order = (order,)
        statement = statement.order_by(*order).limit(limit)
        return self._as_values(self._db.execute(statement).all())

    def _read(self, statement: Statement, **values: Any) -> list[T]:
        return self._as_values(self._run(statement, **values))

    def _create(self, **values: Any) -> T:
        """Adds a row, and returns it with its key and its defaults."""
        return self._as_values([self._inserted(self.value, values)])[0]

    def _as_values(self, rows: Sequence[Sequence[Any]]) -> list[T]:
        """Fills in the values directly: a frozen dataclass's __init__ is slower than the query."""
        found, names = [object.__new__(self.value) for _ in rows], _names(self.value)
        for value, row in zip(found, rows, strict=True):
            vars(value).update(zip(names, row, strict=True))
            self._redact(vars(value))
        return found

    def _first(self, *where: Condition, order: Any = None) -> T | None:
        return next(iter(self._find(*where, order=order, limit=1)), None)
