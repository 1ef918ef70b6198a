"""The SQL of SQLite's full-text indexes: one for recall, and two for the search."""


def _search_index(kind: str, key: str) -> tuple[str, ...]:
    """Returns what indexes each three characters in a row of the terms of events, or of turns."""
    table, index = f"{kind}_terms", f"{kind}_terms_index"
    remove = f"INSERT INTO {index}({index}, rowid, terms) VALUES ('delete', old.id, old.terms)"
    return (
        f"CREATE VIRTUAL TABLE {index} USING fts5(terms, content={table}, content_rowid=id, "
        "detail=none, columnsize=0, tokenize='trigram case_sensitive 1')",
        f"CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN "
        f"INSERT INTO {index}(rowid, terms) VALUES (new.id, new.terms); END",
        f"CREATE TRIGGER {table}_changed AFTER UPDATE ON {table} BEGIN {remove}; END",
        f"CREATE TRIGGER {table}_removed AFTER DELETE ON {table} "
        f"WHEN old.terms IS NOT NULL BEGIN {remove}; END",
        f"CREATE TRIGGER {kind}_removed AFTER DELETE ON {kind}s BEGIN "
        f"DELETE FROM {table} WHERE id = old.{key}; END",
    )


def _clearing_terms(name: str, change: str, kind: str, key: str) -> str:
    return (
        f"CREATE TRIGGER {name} AFTER {change} BEGIN "
        f"UPDATE {kind}_terms SET terms = NULL WHERE id = {key} AND terms IS NOT NULL; END"
    )


FULL_TEXT = (
    # The terms come split already, so the tokenizer has only English endings to remove.
    "CREATE VIRTUAL TABLE passage_index USING fts5(terms, content=passages, content_rowid=id, "
    "detail=none, columnsize=0, tokenize='porter ascii')",
    "CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN "
    "INSERT INTO passage_index(rowid, terms) VALUES (new.id, new.terms); END",
    "CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN INSERT INTO "
    "passage_index(passage_index, rowid, terms) VALUES ('delete', old.id, old.terms); END",
    *_search_index("event", "seq"),
    *_search_index("turn", "id"),
    _clearing_terms(
        "event_changed", "UPDATE OF type, text, quoted, data, link ON events", "event", "new.seq"
    ),
    _clearing_terms(
        "turn_changed", "UPDATE OF summary, detail, task, model ON turns", "turn", "new.id"
    ),
    _clearing_terms("call_added", "INSERT ON calls", "turn", "new.turn"),
    _clearing_terms("call_changed", "UPDATE OF arguments ON calls", "turn", "new.turn"),
    # A turn is found by the messages that it answers, too.
    "CREATE TRIGGER question_changed AFTER UPDATE OF text, turn ON events "
    "WHEN new.queue = 'message' BEGIN UPDATE turn_terms SET terms = NULL "
    "WHERE id IN (old.turn, new.turn) AND terms IS NOT NULL; END",
    "CREATE TRIGGER question_removed AFTER DELETE ON events "
    "WHEN old.queue = 'message' BEGIN UPDATE turn_terms SET terms = NULL "
    "WHERE id = old.turn AND terms IS NOT NULL; END",
)
INDEXES = ("passage_index", "event_terms_index", "turn_terms_index")
MERGE = "INSERT INTO {0}({0}, rank) VALUES ('merge', ?)"
ROW_MATCHES = (
    "SELECT json_group_array(id) FROM (SELECT rowid AS id FROM {0} "
    "WHERE {0} MATCH ? AND rowid > ? AND rowid < ? ORDER BY rowid DESC LIMIT ?)"
)
# Each query's ids come as one value, since a row costs more to fetch than to find.
PASSAGE_MATCHES = (
    "SELECT (SELECT json_group_array(id) FROM ("
    "SELECT id FROM passage_index CROSS JOIN passages ON id = passage_index.rowid "
    "WHERE passage_index MATCH queries.value AND agent = ? "
    "ORDER BY passage_index.rowid DESC LIMIT ?"
    ")) FROM json_each(?) AS queries ORDER BY queries.key"
)
