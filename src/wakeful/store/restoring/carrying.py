"""Carries into a backup's store what has been spent, used up, granted and revoked since.

Two witnesses tell of that: the store that is replaced, if it can be read, and the journal.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Table, func, select

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.spans import DAY
from wakeful.domain.turns import AFTER_THE_BACKUP, Outcome
from wakeful.store import keys
from wakeful.store.inbox import fingerprint
from wakeful.store.restoring import journal
from wakeful.store.restoring.journal import Journal, Row
from wakeful.store.rows import Condition
from wakeful.store.schema import approvals, events, ledger, marks, pruned, state, subjects, turns

# Caps count by the owner's day, which can have 25 hours.
_CAPS = 2 * DAY
# These refer to no row and no file, so they hold whichever rows and files there are.
_STILL_TRUE = {
    key.name
    for key in (
        keys.OWNER_AT,
        keys.HEARD_AT,
        keys.LOOPED_AT,
        keys.PACING,
        keys.OUTAGES,
        keys.SLEEP,
        keys.SLEPT,
        keys.WOKEN_AT,
        keys.DIGESTED_AT,
        keys.SNOOZES,
        keys.CURSOR,
    )
}
# One of these may have been used or signed out, so it stays only if the replaced store has it.
_KEYS = {key.name for key in (keys.PAIRING_CODE, keys.SIGN_IN_CODES, keys.SIGN_IN_KEYS)}


def rows(db: Connection | None, table: Table, *where: Condition) -> list[Row]:
    if db is None:
        return []
    found = db.execute(select(table).where(*where).order_by(*table.primary_key))
    return [dict(zip(table.c.keys(), row, strict=True)) for row in found]


def last_id(db: Connection | None, table: Table) -> int:
    [key] = table.primary_key
    return (db.scalar(select(func.max(key))) or 0) if db else 0


def _fingerprints(db: Connection) -> Iterable[int]:
    names = select(events.c.agent, events.c.channel, events.c.id).order_by(events.c.seq)
    yield from db.scalars(select(pruned.c.fingerprint).order_by(pruned.c.id))
    yield from (fingerprint(*row) for row in db.execute(names))


@dataclass(frozen=True)
class Since:
    """A backup's store, with the witnesses of what came after it."""

    backup: Connection
    present: Connection | None
    journal: Journal
    now: float

    @cached_property
    def continues(self) -> bool:
        """Says whether the present store grew out of the backup's, rather than began empty.

        It is first asked before any event is added to the backup.
        """
        if self.present is None:
            return False
        c = events.c
        for last in rows(self.backup, events, c.seq == last_id(self.backup, events)):
            names = (last["agent"], last["channel"], last["id"])
            same = (c.agent == names[0], c.channel == names[1], c.id == names[2])
            return bool(
                rows(self.present, events, *same)
                or rows(self.present, pruned, pruned.c.fingerprint == fingerprint(*names))
            )
        return False

    def carry(self, staying: Collection[str]) -> None:
        """`staying` names the folders in the home that keep their present files."""
        self._carry_values()
        self._carry_marks(staying)
        self._carry_spending()
        self._carry_turns()
        self._carry_approval_number()
        self._carry_seen_events()
        self._carry_subjects()

    def _noted(self, table: Table, time: str) -> list[Row]:
        """Returns the journal's rows, unless the present store has them all.

        The journal does not follow a clock that is corrected, so its times may lie ahead.
        """
        if self.continues:
            return []
        return [row | {time: min(row[time], self.now)} for row in self.journal.rows[table.name]]

    def _carry_spending(self) -> None:
        """Books each request once, at its latest cost, whichever of the three knows of it."""
        start, c = self.now - journal.KEPT_DAYS * DAY, ledger.c

        def by_request(found: Iterable[Row]) -> dict[tuple[Any, ...], list[Row]]:
            # Numbers are no help, as a store that began empty uses them again.
            grouped = defaultdict(list)
            for row in found:
                if row["at"] >= start and row["state"]:
                    grouped[row["agent"], row["at"], row["cause"], row["model"]].append(row)
            return grouped

        booked = by_request(rows(self.backup, ledger, c.at >= start))
        known = by_request(self._noted(ledger, "at"))
        known |= by_request(rows(self.present, ledger, c.at >= start))
        for request, later in known.items():
            for row in later:
                values = {name: row[name] for name in row.keys() - {"id", "turn"}}
                if not booked[request]:
                    self.backup.execute(ledger.insert(), values)
                elif (old := booked[request].pop(0))["state"] == "reserved":
                    self.backup.execute(ledger.update().where(c.id == old["id"]), values)

    def _carry_turns(self) -> None:
        """Adds a bare record of each recent turn, for the caps that count them.

        The last one is added however old, or an old Undo button would undo a new turn.
        """
        c, start = turns.c, self.now - _CAPS
        latest = (c.started_at >= start) | (c.id == last_id(self.present, turns))
        noted = self._noted(turns, "started_at")
        noted = [row for row in noted if row["started_at"] >= start] or noted[-1:]
        known = {
            (row["agent"], row["lane"], row["started_at"]): row
            for row in [*noted, *rows(self.present, turns, latest)]
        }
        number = last_id(self.backup, turns)
        for (agent, lane, at), row in sorted(known.items(), key=lambda one: one[1]["id"]):
            if not rows(self.backup, turns, c.agent == agent, c.lane == lane, c.started_at == at):
                number = max(number + 1, row["id"])
                ending = {
                    "id": number,
                    "agent": agent,
                    "earlier": [],
                    "ended_at": row.get("ended_at") or at,
                    "outcome": row.get("outcome") or Outcome.INTERRUPTED,
                    "detail": AFTER_THE_BACKUP,
                }
                self.backup.execute(turns.insert(), {n: row[n] for n in journal.OF_A_TURN} | ending)

    def _carry_approval_number(self) -> None:
        """Uses up the numbers given since, or an old button would approve a new action."""
        noted = (row["id"] for row in self.journal.rows[approvals.name])
        number = max([last_id(self.present, approvals), *noted])
        if number > last_id(self.backup, approvals):
            for turn in rows(self.backup, turns, turns.c.id == last_id(self.backup, turns)):
                closed = {"actions": [], "state": ApprovalState.DENIED, "at": self.now}
                whose = {"id": number, "agent": turn["agent"], "turn": turn["id"]}
                self.backup.execute(approvals.insert(), whose | closed)

    def _carry_seen_events(self) -> None:
        """Remembers the events that came since, so that none which comes again is handled."""
        later = dict.fromkeys(row["fingerprint"] for row in self.journal.rows[pruned.name])
        if self.present:
            later |= dict.fromkeys(_fingerprints(self.present))
        for known in _fingerprints(self.backup):
            later.pop(known, None)
        if later:
            self.backup.execute(pruned.insert(), [{"fingerprint": one} for one in later])

    def _carry_subjects(self) -> None:
        """Keeps each alert's last state, or its next change would get an id that has been seen."""
        c = subjects.c
        kept = {(row["agent"], row["fingerprint"]): row for row in rows(self.backup, subjects)}
        witnessed = [*self.journal.rows[subjects.name], *rows(self.present, subjects)]
        for row in witnessed:
            old = kept.get(which := (row["agent"], row["fingerprint"]))
            if not old or old["changes"] < row["changes"]:
                kept[which] = {name: row[name] for name in row.keys() - {"id"}}
                same = (c.agent == row["agent"], c.fingerprint == row["fingerprint"])
                self.backup.execute(subjects.delete().where(*same))
                self.backup.execute(subjects.insert(), kept[which])

    def _carry_values(self) -> None:
        """Keeps a pause, grants, owners and the like as they are now."""
        values: dict[tuple[str, str], Any] = {}
        continues = self.continues

        def is_current(name: str) -> bool:
            return name.partition(":")[0] in _STILL_TRUE | _KEYS or journal.follows(name)

        for row in rows(self.backup, state):
            if row["name"].partition(":")[0] in _KEYS or (continues and is_current(row["name"])):
                values[row["agent"], row["name"]] = None
        # A crash can keep a change from the journal, so the store is the better witness.
        latest = rows(self.present, state) if continues else self.journal.rows[state.name]
        for row in latest:
            if is_current(row["name"]):
                values[row["agent"], row["name"]] = row["value"]
        for (agent, name), value in values.items():
            self.backup.execute(state.delete().where(state.c.agent == agent, state.c.name == name))
            if value is not None:
                self.backup.execute(state.insert(), {"agent": agent, "name": name, "value": value})

    def _carry_marks(self, staying: Collection[str]) -> None:
        """Keeps the marks on files that do not go back: outside the home, and under `staying`."""
        witnessed = rows(self.present, marks)
        if not self.continues:
            witnessed += self.journal.rows[marks.name]
        have = {row["path"] for row in rows(self.backup, marks)}
        starts = ("/", *(f"{name}/" for name in staying))
        for path, agent in {row["path"]: row["agent"] for row in witnessed}.items():
            if path not in have and f"{path}/".startswith(starts):
                self.backup.execute(marks.insert(), {"agent": agent, "path": path})
