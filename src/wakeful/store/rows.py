"""One agent's rows of one table, within one transaction."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache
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

from wakeful.store import statements
from wakeful.store.statements import Prepared
from wakeful.store.statements import Statement as Statement

T = TypeVar("T")
Condition = ColumnElement[bool]


@cache
def _names(value: Any) -> list[str]:
    return [field.name for field in fields(value)]


@cache
def _all_of(table: Table, value: Any) -> Statement:
    return select(*(table.c[field.name] for field in fields(value)))


@cache
def _insertion(table: Table, *names: str) -> Insert:
    return table.insert().values({n: bindparam(n) for n in names})


@cache
def _change(table: Table, where: tuple[Condition, ...], *names: str) -> Update:
    [key] = table.primary_key
    which = (table.c.agent == bindparam("whose"), key == bindparam("which"), *where)
    return table.update().where(*which).values({n: bindparam(n) for n in names}).returning(key)


def prepared(table: Table, *columns: Any) -> Statement:
    """For what every step asks: building a statement takes four times as long as running it.

    `columns` are columns, or one domain value whose fields name them.
    """
    chosen = _all_of(table, columns[0]) if isinstance(columns[0], type) else select(*columns)
    return chosen.where(table.c.agent == bindparam("agent"))


class Rows:
    table: ClassVar[Table]

    def __init__(self, connection: Connection, agent: str, now: float) -> None:
        self._db = connection
        self._agent = agent
        self._now = now

    @property
    def _mine(self) -> Condition:
        return self.table.c.agent == self._agent

    def _select(self, *columns: Any) -> Statement:
        return select(*columns).where(self._mine)

    def _run(self, statement: Prepared, /, **values: Any) -> Sequence[Any]:
        return statements.run(self._db, statement, {"agent": self._agent, **values})

    def _values_of(self, statement: Statement, **values: Any) -> list[Any]:
        return [row[0] for row in self._run(statement, **values)]

    def _pairs(self, statement: Statement) -> dict[Any, Any]:
        return {row[0]: row[1] for row in self._db.execute(statement)}

    def _count(self, *where: Condition) -> int:
        return int(self._db.scalar(self._select(func.count()).where(*where)) or 0)

    def _insert(self, **values: Any) -> int:
        self._add(values)
        return int(statements.run_sql(self._db, "SELECT last_insert_rowid()")[0][0])

    def _add(self, values: dict[str, Any]) -> None:
        values["agent"] = self._agent
        statements.run(self._db, _insertion(self.table, *values), values)

    def _update(self, *where: Condition, **values: Any) -> int:
        statement = self.table.update().where(self._mine, *where).values(**values)
        return self._db.execute(statement).rowcount

    def _update_one(self, key: int, /, *where: Condition, **values: Any) -> bool:
        """Prepared, so `where` takes only a module's constants, and `values` no expressions."""
        statement = _change(self.table, where, *values)
        return bool(self._run(statement, whose=self._agent, which=key, **values))

    def _delete(self, *where: Condition) -> None:
        self._db.execute(self.table.delete().where(self._mine, *where))


class Records(Rows, Generic[T]):
    """Rows that are read as a domain value with the same fields."""

    value: Any

    def _find(self, *where: Condition, order: Any = None, limit: int | None = None) -> list[T]:
        statement = _all_of(self.table, self.value).where(self._mine, *where)
        statement = statement.order_by(*(order if isinstance(order, tuple) else [order])).limit(
            limit
        )
        return self._as_values(self._db.execute(statement).all())

    def _read(self, statement: Statement, **values: Any) -> list[T]:
        return self._as_values(self._run(statement, **values))

    def _as_values(self, rows: Sequence[Sequence[Any]]) -> list[T]:
        """As unpickling does: a frozen dataclass's own __init__ takes longer than the query."""
        found, names = [object.__new__(self.value) for _ in rows], _names(self.value)
        for value, row in zip(found, rows, strict=True):
            vars(value).update(zip(names, row, strict=True))
        return found

    def _first(self, *where: Condition, order: Any = None) -> T | None:
        return next(iter(self._find(*where, order=order, limit=1)), None)
