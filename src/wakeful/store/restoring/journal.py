"""A second copy, beside the store, of the few facts that limits depend on.

Only `restore` reads it, since a damaged or missing store cannot say what was spent or revoked after
its backup. It holds numbers, names and paths, and no message. Each line is a time, a table and some
of a row's values. Named values go to one file that stays, and the rest to a file for each day.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Table

from wakeful.domain.spans import DAY
from wakeful.store import keys, schema
from wakeful.store.rows import Transaction

FOLDER = "journal"
KEPT_DAYS = 32
OF_A_TURN = ("id", "lane", "cause", "reason", "model", "started_at")
_VALUES = "values"
_DECISIONS = {
    key.name
    for key in (
        keys.PAUSE,
        keys.TOP_UP,
        keys.GRANTS,
        keys.ALWAYS_OPEN,
        keys.TASK_GRANTS,
        keys.PAIRED,
        keys.ROUTINE_SERIAL,
    )
}

Row = dict[str, Any]


def follows(name: str) -> bool:
    """Says whether the journal has each change to a named value."""
    return name.partition(":")[0] in _DECISIONS


@dataclass
class _Lines:
    """One transaction's lines for one file, which are written together after its commit."""

    path: str
    entries: list[tuple[float, str, Row]] = field(default_factory=list)

    def __call__(self) -> None:
        # The newline comes first, so that a line which a full disk cut short spoils no other.
        data = "".join(f"\n{json.dumps(entry)}" for entry in self.entries).encode()
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        # The store has the fact, so a failure to copy it must not fail the work.
        with suppress(OSError):
            try:
                file = os.open(self.path, flags, 0o600)
            except FileNotFoundError:
                os.mkdir(os.path.dirname(self.path), 0o700)
                file = os.open(self.path, flags, 0o600)
            try:
                os.write(file, data)
            finally:
                os.close(file)


def note(transaction: Transaction, table: Table, **values: Any) -> None:
    """Copies some of a row's values. With an `id` and no `agent`, they change an earlier row."""
    name = _VALUES if table is schema.state else int(transaction.now // DAY)
    path = f"{transaction.home}/{FOLDER}/{name}"
    effects = transaction.effects
    lines = next((one for one in effects if isinstance(one, _Lines) and one.path == path), None)
    if not lines:
        effects.insert(0, lines := _Lines(path))
    lines.entries.append((transaction.now, table.name, values))


@dataclass
class Journal:
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    """By the table's name, oldest first."""
    since: float | None = None
    """It has every turn and event from this time on."""
    until: float | None = None


def _days(home: Path) -> list[Path]:
    found = (path for path in (home / FOLDER).glob("*") if path.name.isdigit())
    return sorted(found, key=lambda path: int(path.name))


def _entries(path: Path) -> Iterator[tuple[float, str, Row]]:
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):
                at, table, values = json.loads(line)
                yield float(at), table, values


def read(home: Path) -> Journal:
    journal = Journal()
    latest: dict[tuple[str, int | None], Row] = {}
    for path in _days(home):
        for at, table, values in _entries(path):
            journal.since, journal.until = journal.since or at, max(at, journal.until or at)
            if "id" in values and "agent" not in values:
                latest.get((table, values["id"]), {}).update(values)
            else:
                latest[table, values.get("id")] = values
                journal.rows[table].append(values)
    journal.rows[schema.state.name] = [row for _, _, row in _entries(home / FOLDER / _VALUES)]
    return journal


def last_ids(home: Path) -> dict[str, int]:
    """Returns the highest id that it knows of each table, also of rows that are gone."""
    last: dict[str, int] = {}
    for path in _days(home):
        for _, table, values in _entries(path):
            if "id" in values:
                last[table] = max(values["id"], last.get(table, 0))
    return last


def prune(home: Path, now: float) -> None:
    for path in _days(home):
        if int(path.name) < now // DAY - KEPT_DAYS:
            path.unlink(missing_ok=True)
