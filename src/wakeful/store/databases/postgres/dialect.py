"""Makes the store's tables and statements mean on PostgreSQL what they mean on SQLite.

An integer has 64 bits, text is ordered by its bytes whatever the database's locale, JSON is text,
LIKE ignores the case of ASCII letters, and rows that tie come in the order of their keys.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BindParameter,
    Column,
    Grouping,
    Integer,
    ScalarSelect,
    Select,
    SelectBase,
    String,
    Table,
    UnaryExpression,
    literal_column,
)
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.base import PGDDLCompiler, PGTypeCompiler
from sqlalchemy.dialects.postgresql.psycopg import PGCompiler_psycopg, PGDialect_psycopg
from sqlalchemy.engine.interfaces import BindTyping
from sqlalchemy.sql import operators

from wakeful.store.schema import metadata

URL = "postgresql+wakeful://"
_SQLITES_COLLATION = ' COLLATE "C"'
# An entry of an index can have about 2,700 bytes, and nothing keeps these columns that short.
_LONG = {
    ("efforts", "key"),
    ("marks", "path"),
    ("outbox", "once"),
    ("passages", "place"),
    ("routines", "name"),
    ("state", "name"),
}


def _short(text: str) -> str:
    """Returns the SQL for a text as it is, or for its hash if it is long."""
    doubled = f"replace({text}, chr(92), repeat(chr(92), 2))"
    hashed = f"'#' || encode(sha256(decode({doubled}, 'escape')), 'hex')"
    return f"CASE WHEN octet_length({text}) <= 1000 THEN {text} ELSE {hashed} END"


class _Types(PGTypeCompiler):
    def visit_integer(self, type_: Any, **_: Any) -> str:
        return "BIGINT"

    def visit_JSON(self, type_: Any, **_: Any) -> str:
        # The server's own types for JSON refuse NaN, and cannot be compared or searched as text.
        return "TEXT"


class _Definitions(PGDDLCompiler):
    def get_column_specification(self, column: Column[Any], **options: Any) -> str:
        spelt: str = super().get_column_specification(column, **options)  # type: ignore[no-untyped-call]
        if isinstance(column.type, Integer):
            return spelt.replace(" SERIAL", " BIGSERIAL")
        if isinstance(column.type, String | JSON):
            return spelt + _SQLITES_COLLATION
        return spelt

    def visit_create_index(self, create: Any, *_: Any, **__: Any) -> str:
        index, quote = create.element, self.preparer.quote
        table, names = index.table.name, [column.name for column in index.columns]
        # Each of SQLite's indexes ends with the row's key, and statements rely on that order.
        if not index.unique:
            names += [
                key.name for key in metadata.tables[table].primary_key if key.name not in names
            ]
        parts = (f"({_short(quote(n))})" if (table, n) in _LONG else quote(n) for n in names)
        kind = "UNIQUE INDEX" if index.unique else "INDEX"
        spelt = f"CREATE {kind} {quote(index.name)} ON {quote(table)} ({', '.join(parts)})"
        # To name this dialect in the schema would load it for a store in a file too.
        only = index.dialect_options["sqlite"]["where"]
        return spelt if only is None else f"{spelt} WHERE {only}"


class _Statements(PGCompiler_psycopg):
    def visit_bindparam(self, bindparam: Any, **options: Any) -> str:  # type: ignore[override]
        """Spells out a prepared statement's constants, so that one plan suits every run of it."""
        is_constant = not bindparam.required and isinstance(bindparam.value, str | int)
        if options.get("is_prepared") and is_constant and not bindparam._is_crud:
            options["literal_binds"] = True
        return str(super().visit_bindparam(bindparam, **options))  # type: ignore[no-untyped-call]

    def visit_eq_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        """Compares long text in the form that its index has."""
        column = binary.left
        if not isinstance(column, Column) or (column.table.name, column.name) not in _LONG:
            return self._generate_generic_binary(binary, " = ", **options)
        left, right = self.process(column, **options), self.process(binary.right, **options)
        return f"{_short(left)} = {_short(right)}"

    def visit_like_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._like(binary, "ILIKE", options)

    def visit_not_like_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._like(binary, "NOT ILIKE", options)

    def _like(self, binary: Any, word: str, options: dict[str, Any]) -> str:
        text, pattern = self.process(binary.left, **options), self.process(binary.right, **options)
        # Unless told otherwise, PostgreSQL takes a backslash for an escape.
        escape = binary.modifiers.get("escape") or ""
        return f"{text} {word} {pattern} ESCAPE '{escape}'"

    def visit_is_not_distinct_from_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        """Says the same twice, since no index serves IS NOT DISTINCT FROM."""
        left, right = self.process(binary.left, **options), self.process(binary.right, **options)
        same = f"{left} IS NOT DISTINCT FROM {right}"
        if not isinstance(binary.right, BindParameter):
            return same
        return f"({same} AND ({left} = {right} OR ({left} IS NULL AND {right} IS NULL)))"

    def visit_in_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        """Has a subquery run once. As a join it can run for each row, if statistics are old."""
        if not isinstance(binary.right, ScalarSelect | Grouping) or not isinstance(
            binary.right.element, SelectBase
        ):
            return self._generate_generic_binary(binary, " IN ", **options)
        left, right = self.process(binary.left, **options), self.process(binary.right, **options)
        return f"{left} = ANY(ARRAY{right})"

    def visit_instr_func(self, function: Any, **options: Any) -> str:
        return f"strpos{self.function_argspec(function, **options)}"

    def translate_select_structure(self, select: Any, **_: Any) -> Any:
        return _fully_ordered(select, is_outermost=not self.stack)


def _fully_ordered(select: Select[Any], *, is_outermost: bool) -> Select[Any]:
    """Adds the order that SQLite's indexes and its grouping give without being asked.

    PostgreSQL would give rows as they lie, which every update changes.
    """
    order, is_limited = select._order_by_clauses, select._has_row_limiting_clause
    if select._distinct or not (is_outermost or order):
        return select
    if select._group_by_clauses:
        return select.order_by(*select._group_by_clauses)
    columns = [one for one in select.selected_columns if isinstance(one, Column)]
    if not columns or not isinstance(table := columns[0].table, Table):
        return select
    # Any few rows will do, and to ask for the first would have the server walk the whole table.
    if is_limited and not order:
        return select
    if not order:
        # As a sum, so that it sorts what it has found, and does not walk the table by its key.
        return select.order_by(*(key + literal_column("0") for key in table.primary_key))
    last = order[-1]
    if isinstance(last, UnaryExpression) and last.modifier is operators.desc_op:
        return select.order_by(*(key.desc() for key in table.primary_key))
    return select.order_by(*table.primary_key)


class Dialect(PGDialect_psycopg):
    supports_statement_cache = True
    type_compiler_cls = _Types
    ddl_compiler = _Definitions
    statement_compiler = _Statements
    default_paramstyle = "numeric_dollar"
    # A cast would refuse a number that is merely too large to match anything.
    bind_typing = BindTyping.NONE
    # The driver's values need no conversion, and JSON is converted here, as it is for SQLite.
    colspecs = {}  # noqa: RUF012
    supports_native_json_serialization = False
    supports_native_json_deserialization = False

    def __init__(self, **options: Any) -> None:
        options |= {"paramstyle": self.default_paramstyle, "use_native_hstore": False}
        super().__init__(**options)  # type: ignore[no-untyped-call]


registry.register("postgresql.wakeful", __name__, Dialect.__name__)
