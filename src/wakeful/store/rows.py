"""One agent's rows of one table, within one transaction."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    func,
    select,
)

from wakeful.store import statements
from wakeful.store.statements import Statement as Statement

T = TypeVar("T")
Condition = ColumnElement[bool]


@cache
def _names(value: Any) -> list[str]:
    return [field.name for field in fields(value)]


@cache
def _all_of(table: Table, value: Any) -> Statement:
    return select(*(table.c[field.name] for field in fields(value)))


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

    def _run(self, statement: Statement, **values: Any) -> Sequence[Any]:
        return statements.run(self._db, statement, {"agent": self._agent, **values})

    def _values_of(self, statement: Statement, **values: Any) -> list[Any]:
        return [row[0] for row in self._run(statement, **values)]

    def _pairs(self, statement: Statement) -> dict[Any, Any]:
        return {row[0]: row[1] for row in self._db.execute(statement)}

    def _count(self, *where: Condition) -> int:
        return int(self._db.scalar(self._select(func.count()).where(*where)) or 0)

    def _insert(self, **values: Any) -> int:
        statement = self.table.insert().returning(*self.table.primary_key)
        return int(self._db.execute(statement, {"agent": self._agent, **values}).scalar_one())

    def _update(self, *where: Condition, **values: Any) -> int:
        statement = self.table.update().where(self._mine, *where).values(**values)
        return self._db.execute(statement).rowcount

    def _delete(self, *where: Condition) -> None:
        self._db.execute(self.table.delete().where(self._mine, *where))


class Records(Rows, Generic[T]):
    """Rows that are read as a domain value with the same fields."""

    value: Callable[..., T]

    def _find(self, *where: Condition, order: Any = None, limit: int | None = None) -> list[T]:
        statement = _all_of(self.table, self.value).where(self._mine, *where)
        statement = statement.order_by(*(order if isinstance(order, tuple) else [order])).limit(
            limit
        )
        rows, names = self._db.execute(statement).all(), _names(self.value)
        return [self.value(**dict(zip(names, row, strict=True))) for row in rows]

    def _read(self, statement: Statement, **values: Any) -> list[T]:
        rows, names = self._run(statement, **values), _names(self.value)
        return [self.value(**dict(zip(names, row, strict=True))) for row in rows]

    def _first(self, *where: Condition, order: Any = None) -> T | None:
        return next(iter(self._find(*where, order=order, limit=1)), None)
