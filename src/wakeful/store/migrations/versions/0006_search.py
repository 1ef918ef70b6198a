"""The terms by which events and turns are found, and the events that a turn had to give back."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_CLEARING = (
    ("event_changed", "UPDATE OF type, text, quoted, data, link ON events", "event", "new.seq"),
    ("turn_changed", "UPDATE OF summary, detail, task, model ON turns", "turn", "new.id"),
    ("call_added", "INSERT ON calls", "turn", "new.turn"),
    ("call_changed", "UPDATE OF arguments ON calls", "turn", "new.turn"),
)
_QUESTIONS = (
    "CREATE TRIGGER question_changed AFTER UPDATE OF text, turn ON events "
    "WHEN new.queue = 'message' BEGIN UPDATE turn_terms SET terms = NULL "
    "WHERE id IN (old.turn, new.turn) AND terms IS NOT NULL; END",
    "CREATE TRIGGER question_removed AFTER DELETE ON events "
    "WHEN old.queue = 'message' BEGIN UPDATE turn_terms SET terms = NULL "
    "WHERE id = old.turn AND terms IS NOT NULL; END",
)


def upgrade() -> None:
    op.add_column("turns", sa.Column("given_back", sa.JSON(none_as_null=True)))
    for table in ("event_terms", "turn_terms"):
        op.create_table(
            table,
            sa.Column("id", sa.Integer(), nullable=False),
            sa.Column("agent", sa.Text(), nullable=False),
            sa.Column("terms", sa.Text()),
            sa.PrimaryKeyConstraint("id"),
        )
        op.create_index(f"{table}_in_order", table, ["agent", "id"])
        cleared = sa.text("terms IS NULL")
        only_cleared: dict[str, Any] = {"sqlite_where": cleared, "postgresql_where": cleared}
        op.create_index(f"{table}_cleared", table, ["agent", "terms"], **only_cleared)
    if op.get_bind().dialect.name == "sqlite":
        _index_on_sqlite()
    else:
        from wakeful.store.databases.postgres import trigrams

        for statement in trigrams.definition():
            op.execute(statement)


def _index_on_sqlite() -> None:
    for kind, key in (("event", "seq"), ("turn", "id")):
        table, index = f"{kind}_terms", f"{kind}_terms_index"
        remove = f"INSERT INTO {index}({index}, rowid, terms) VALUES ('delete', old.id, old.terms)"
        for statement in (
            f"CREATE VIRTUAL TABLE {index} USING fts5(terms, content={table}, content_rowid=id, "
            "detail=none, columnsize=0, tokenize='trigram case_sensitive 1')",
            f"CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN "
            f"INSERT INTO {index}(rowid, terms) VALUES (new.id, new.terms); END",
            f"CREATE TRIGGER {table}_changed AFTER UPDATE ON {table} BEGIN {remove}; END",
            f"CREATE TRIGGER {table}_removed AFTER DELETE ON {table} "
            f"WHEN old.terms IS NOT NULL BEGIN {remove}; END",
            f"CREATE TRIGGER {kind}_removed AFTER DELETE ON {kind}s BEGIN "
            f"DELETE FROM {table} WHERE id = old.{key}; END",
        ):
            op.execute(statement)
    for name, change, kind, key in _CLEARING:
        op.execute(
            f"CREATE TRIGGER {name} AFTER {change} BEGIN "
            f"UPDATE {kind}_terms SET terms = NULL WHERE id = {key} AND terms IS NOT NULL; END"
        )
    for statement in _QUESTIONS:
        op.execute(statement)
