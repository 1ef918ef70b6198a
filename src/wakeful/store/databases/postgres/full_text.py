"""The full-text index on PostgreSQL. It finds what SQLite's does, by the same Porter stems."""

from collections.abc import Iterable
from typing import Any

from wakeful.store.databases.base import Word

# The agent is part of each entry, so that no search reads another agent's matches. SQLite too
# leaves very short and very long terms as they are. An entry of the index has a limit of size.
DEFINITION = """
CREATE TEXT SEARCH DICTIONARY porter (TEMPLATE = snowball, LANGUAGE = porter);
CREATE FUNCTION stems_of(agent text, terms text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ARRAY(
    SELECT DISTINCT agent || ' ' || CASE
        WHEN octet_length(term) > 64 THEN encode(sha256(convert_to(term, 'UTF8')), 'base64')
        WHEN octet_length(term) < 3 THEN term
        ELSE (ts_lexize('porter', term))[1]
    END
    FROM string_to_table(terms, ' ') AS term
);
ALTER TABLE passages
    ADD COLUMN stems text[] COLLATE "C" GENERATED ALWAYS AS (stems_of(agent, terms)) STORED;
CREATE INDEX passage_index ON passages USING gin (stems) WITH (fastupdate = off)
"""


def matches(agent: str, queries: Iterable[Iterable[Word]], most: int) -> tuple[str, list[Any]]:
    """Returns a statement and its parameters. Its one row has the ids for each query."""
    parameters: list[Any] = [agent, most]
    columns = []
    for words in queries:
        conditions = []
        for word in words:
            parameters.append(" ".join(word))
            conditions.append(f"stems && stems_of($1, ${len(parameters)})")
        where = " AND ".join(conditions)
        columns.append(f"ARRAY(SELECT id FROM passages WHERE {where} ORDER BY id DESC LIMIT $2)")
    return f"SELECT {', '.join(columns)}", parameters
