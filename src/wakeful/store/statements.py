"""Statements that every pass runs. They are compiled once, and go straight to the driver."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update

from wakeful.store.databases.base import Database

Statement = Select[*tuple[Any, ...]]
Prepared = Statement | Insert | Update | Delete
Values = Mapping[str, Any]


class _Compiled:
    """A statement as SQL. SQLAlchemy takes several times as long to run one as SQLite does."""

    def __init__(self, statement: Prepared, dialect: Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect, compile_kwargs={"is_prepared": True})
        self.sql = str(compiled)
        assert "POSTCOMPILE" not in self.sql, "a list for IN needs Connection.execute"
        binds = [compiled.binds[name] for name in compiled.positiontup]
        self._fixed = {bind.key: bind.value for bind in binds if not bind.required}
        self._fixed |= {column.key: column.default.arg for column in compiled.insert_prefetch}
        self._binds = [
            (bind.key, bind.type.dialect_impl(dialect).bind_processor(dialect)) for bind in binds
        ]
        kinds = (column.type.dialect_impl(dialect) for column in statement.exported_columns)
        readers = (kind.result_processor(dialect, None) for kind in kinds)
        self.readers: list[tuple[int, Callable[[Any], Any]]] = [
            (number, read) for number, read in enumerate(readers) if read
        ]

    def parameters(self, values: Values) -> list[Any]:
        given = {**self._fixed, **values}
        return [write(given[key]) if write else given[key] for key, write in self._binds]


_compiled = lru_cache(maxsize=512)(_Compiled)


def run(
    database: Database, connection: Connection, statement: Prepared, values: Values
) -> tuple[list[Any], int]:
    """Returns the statement's rows, and how many rows it changed."""
    compiled = _compiled(statement, connection.dialect)
    rows, changed = database.execute(connection, compiled.sql, compiled.parameters(values))
    if compiled.readers:
        rows = [list(row) for row in rows]
        for row in rows:
            for number, read in compiled.readers:
                row[number] = read(row[number])
    return rows, changed
