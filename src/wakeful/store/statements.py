"""Statements that every step runs. They are compiled once, and go straight to the driver."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Dialect, Select
from sqlalchemy.exc import DatabaseError

Statement = Select[*tuple[Any, ...]]


class _Compiled:
    """SQLAlchemy takes several times as long to run one as SQLite does."""

    def __init__(self, statement: Statement, dialect: Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect)
        self.sql = str(compiled)
        assert "POSTCOMPILE" not in self.sql, "a list for IN needs Connection.execute"
        binds = [compiled.binds[name] for name in compiled.positiontup]
        self.fixed = {bind.key: bind.value for bind in binds if not bind.required}
        self.binds = [
            (bind.key, bind.type.dialect_impl(dialect).bind_processor(dialect)) for bind in binds
        ]
        kinds = (column.type.dialect_impl(dialect) for column in statement.selected_columns)
        readers = (kind.result_processor(dialect, None) for kind in kinds)
        self.readers: list[tuple[int, Callable[[Any], Any]]] = [
            (number, read) for number, read in enumerate(readers) if read
        ]


_compiled = lru_cache(maxsize=512)(_Compiled)


def run(connection: Connection, statement: Statement, values: Mapping[str, Any]) -> Sequence[Any]:
    it = _compiled(statement, connection.dialect)
    given = {**it.fixed, **values}
    parameters = [write(given[key]) if write else given[key] for key, write in it.binds]
    try:
        cursor = connection.connection.cursor()
        cursor.execute(it.sql, parameters)
        rows = [list(row) for row in cursor.fetchall()]
    except connection.dialect.loaded_dbapi.DatabaseError as error:
        raise DatabaseError(it.sql, None, error) from None
    for row in rows:
        for number, read in it.readers:
            row[number] = read(row[number])
    return rows
