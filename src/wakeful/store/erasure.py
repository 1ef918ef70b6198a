"""Takes lines out of everything that the store has of an agent's past."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import select

from wakeful.store import schema
from wakeful.store.rows import Rows

FORGOTTEN = "[forgotten]"
_TEXTS = {
    schema.events: ("text", "quoted", "data"),
    schema.outbox: ("text",),
    schema.calls: ("arguments", "result", "replaced"),
    schema.turns: ("summary",),
}


class Erasure(Rows):
    def erase(self, holds: Callable[[str], bool], *, really: bool) -> list[str]:
        """Returns the lines that hold it."""
        found: list[str] = []

        def without(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: without(inner) for key, inner in value.items()}
            if isinstance(value, list):
                return list(map(without, value))
            if not isinstance(value, str):
                return value
            # A call's arguments are JSON, in which letters and line breaks can be escaped.
            with suppress(ValueError, RecursionError):
                if value.startswith("{") and (new := without(old := json.loads(value))) != old:
                    return json.dumps(new)
            if not holds(value):
                return value
            lines = re.split(r"(\n)", value)
            hit = [line for line in lines if holds(line)]
            found.extend(hit or [value])
            return (
                "".join(FORGOTTEN if line in hit else line for line in lines) if hit else FORGOTTEN
            )

        for table, names in _TEXTS.items():
            [key] = table.primary_key
            rows = self._db.execute(
                select(key, *table.c[names]).where(table.c.agent == self._agent)
            )
            changed = [(row[0], new) for row in rows if (new := without([*row[1:]])) != [*row[1:]]]
            for number, values in changed if really else ():
                self._db.execute(
                    table.update().where(key == number), dict(zip(names, values, strict=True))
                )
        if really:
            c = schema.passages.c
            rows = self._db.execute(select(c.id, c.text).where(c.agent == self._agent))
            for number in [number for number, text in rows if holds(text)]:
                self._db.execute(schema.passages.delete().where(c.id == number))
            self._db.exec_driver_sql("INSERT INTO passage_index(passage_index) VALUES ('optimize')")
        return found
