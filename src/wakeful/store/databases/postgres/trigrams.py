"""The search's index on PostgreSQL: each three characters in a row of a row's terms.

The extension pg_trgm would pass over signs, and over all that the locale takes for no letter.
"""

from collections.abc import Iterable
from typing import Any

from wakeful.store.databases.base import Word, threes_of

_FUNCTIONS = """
CREATE FUNCTION threes_of(terms text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE STRICT RETURN ARRAY(
    SELECT DISTINCT three FROM (
        SELECT letter || lead(letter, 1) OVER () || lead(letter, 2) OVER () AS three
        FROM string_to_table(terms, NULL) AS letter
    ) AS threes WHERE three IS NOT NULL
);
"""
# What clears a row's terms: the trigger's name, when it fires, whose terms, and the row's key.
_CLEARING = (
    ("event_changed", "UPDATE OF type, text, quoted, data, link ON events", "event", "seq"),
    ("turn_changed", "UPDATE OF summary, detail, task, model ON turns", "turn", "id"),
    ("call_changed", "INSERT OR UPDATE OF arguments ON calls", "turn", "turn"),
)
# A turn is found by the messages that it answers, too. Each has a name, a change and the turns.
_QUESTIONS = (
    ("question_changed", "UPDATE OF text, turn ON events", "OLD.turn, NEW.turn"),
    ("question_removed", "DELETE ON events", "OLD.turn"),
)


def _trigger(name: str, change: str, statement: str, when: str = "true") -> str:
    return (
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql "
        f"AS 'BEGIN {statement}; RETURN NULL; END';"
        f"CREATE TRIGGER {name} AFTER {change} FOR EACH ROW WHEN ({when}) "
        f"EXECUTE FUNCTION {name}()"
    )


def definition() -> list[str]:
    statements = [_FUNCTIONS]
    for kind, key in (("event", "seq"), ("turn", "id")):
        table = f"{kind}_terms"
        removal = f"DELETE FROM {table} WHERE id = OLD.{key}"
        statements += [
            f'ALTER TABLE {table} ADD COLUMN threes text[] COLLATE "C" '
            "GENERATED ALWAYS AS (threes_of(terms)) STORED",
            f"CREATE INDEX {table}_index ON {table} USING gin (threes)",
            _trigger(f"{kind}_removed", f"DELETE ON {kind}s", removal),
        ]
    for name, change, kind, key in _CLEARING:
        clearing = (
            f"UPDATE {kind}_terms SET terms = NULL WHERE id = NEW.{key} AND terms IS NOT NULL"
        )
        statements.append(_trigger(name, change, clearing))
    for name, change, turns in _QUESTIONS:
        clearing = f"UPDATE turn_terms SET terms = NULL WHERE id IN ({turns}) AND terms IS NOT NULL"
        statements.append(_trigger(name, change, clearing, "OLD.queue = 'message'"))
    return statements


def matches(
    table: str, words: Iterable[Word], above: int, below: int, most: int
) -> tuple[str, list[Any]]:
    """Returns a statement and its parameters. It gives the highest ids that may match."""
    parameters: list[Any] = [above, below, most]
    conditions = ["id > $1", "id < $2"]
    for word in words:
        ways = []
        for string in word:
            marks = []
            for three in threes_of(string):
                parameters.append(three)
                marks.append(f"${len(parameters)}")
            ways.append(f"threes @> ARRAY[{', '.join(marks)}]::text[]")
        conditions.append(f"({' OR '.join(ways)})")
    where = " AND ".join(conditions)
    return f"SELECT id FROM {table} WHERE {where} ORDER BY id DESC LIMIT $3", parameters
