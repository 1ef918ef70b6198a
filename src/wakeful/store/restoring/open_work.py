"""Settles the work that was open in a backup, so that nothing is done twice.

Each piece takes the fate that it had in the replaced store. One whose fate is unknown is closed,
and is named to whoever restores.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table

from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Queue
from wakeful.domain.events import RUNTIME, EventState
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.routines import RoutineKind
from wakeful.domain.text import one_line
from wakeful.domain.turns import Outcome
from wakeful.store import keys
from wakeful.store.inbox import SILENT
from wakeful.store.restoring.carrying import Since, last_id, rows
from wakeful.store.restoring.journal import Row
from wakeful.store.schema import approvals, events, outbox, routines, state, task_states, turns

_OPEN_EVENT = events.c.state.in_([EventState.WAITING, EventState.TAKEN])
_UNSENT = outbox.c.state.in_([Delivery.HELD, Delivery.WAITING, Delivery.SENDING])
_OF_AN_EVENT = (
    *("state", "queue", "moved", "reason", "ended_at"),
    *("relay_at", "escalate_at", "rung", "failures"),
)
_OF_A_MESSAGE = ("state", "route", "parts_sent", "doubts", "unconfirmed", "retry_at", "error")
_OF_A_TASK = ("rest", "outside", "retry_at", "failures", "stalls", "done_at")
_IN_DOUBT = "it waited in a backup that was restored, and may have been sent since"


class DueJob(NamedTuple):
    agent: str
    name: str
    text: str


@dataclass
class Doubts:
    """The work whose fate is unknown."""

    approvals: list[int] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    set_aside: int = 0
    jobs: list[DueJob] = field(default_factory=list)
    """The jobs that are due, and may have run."""
    newer: list[DueJob] = field(default_factory=list)
    """The reminders, jobs and watches that were set after the backup, and are gone now."""


class OpenWork:
    def __init__(self, since: Since) -> None:
        self._since = since
        self._backup, self._present = since.backup, since.present
        self._continues = since.continues
        self._doubts = Doubts()
        ending = rows(self._present, state, state.c.name == keys.ENDING_TURNS.name)
        self._finished_turns = {turn for row in ending for turn in row["value"]}

    def settle(self) -> Doubts:
        """It must run before anything is carried over, which would pass for the backup's own."""
        self._settle_events()
        self._settle_turns()
        self._settle_approvals()
        self._settle_messages()
        self._settle_jobs()
        self._name_newer_routines()
        self._settle_checklist()
        self._settle_tasks()
        self._add_what_waits()
        return self._doubts

    def _later(self, table: Table, row: Row, *names: str) -> Row | None:
        """Returns the same row as the present store has it."""
        same = (table.c[name] == row[name] for name in ("agent", *names))
        return next(iter(rows(self._present, table, *same)), None)

    def _change(self, table: Table, row: Row, **values: Any) -> None:
        [key] = table.primary_key
        self._backup.execute(table.update().where(key == row[key.name]), values)

    def _settle_events(self) -> None:
        c = events.c
        unfinished = _OPEN_EVENT | (c.state == EventState.SET_ASIDE)
        unfinished |= c.relay_at.is_not(None) | c.escalate_at.is_not(None)
        untouched = self._no_turn_since()
        ending = {"reason": Reason.RESTORED, "ended_at": self._since.now}
        for row in rows(self._backup, events, unfinished):
            if row["queue"] is Queue.CHECKLIST and not row["state"].ended:
                # What its turn has set up since is gone, so it needs that turn again.
                self._change(events, row, state=EventState.WAITING)
            elif later := self._later(events, row, "id", "channel"):
                later = self._untaken(later)
                self._change(events, row, **{n: later[n] for n in _OF_AN_EVENT})
            elif self._continues:
                # Retention has removed it, which it does only to an event that has ended.
                self._change(events, row, state=EventState.HANDLED, **ending, **SILENT)
            elif row["state"].ended or _can_wait_on(row, untouched):
                self._change(events, row, **SILENT)
            else:
                self._doubts.set_aside += 1
                self._change(events, row, state=EventState.SET_ASIDE, **ending, **SILENT)

    def _untaken(self, event: Row) -> Row:
        """A restore ends every turn, so the events of one that was not finished wait again."""
        if event["state"] is not EventState.TAKEN:
            return event
        if event["turn"] in self._finished_turns:
            ending = {"reason": Reason.TURN_DONE, "ended_at": self._since.now}
            return event | ending | {"state": EventState.HANDLED}
        return event | {"state": EventState.WAITING}

    def _no_turn_since(self) -> Callable[[Row], bool]:
        """Returns a test of whether the journal shows that no turn can have taken an event."""
        journal = self._since.journal
        last = {row["agent"]: row for row in journal.rows[turns.name]}
        worked = {
            agent
            for agent, row in last.items()
            if not rows(
                self._backup,
                turns,
                turns.c.id == row["id"],
                turns.c.started_at == row["started_at"],
            )
        }
        since = journal.since or float("inf")
        return lambda event: event["agent"] not in worked and event["at"] >= since

    def _settle_turns(self) -> None:
        for row in rows(self._backup, turns, turns.c.ended_at.is_(None)):
            later = self._later(turns, row, "id", "started_at") or {}
            self._change(
                turns,
                row,
                running_in=None,
                ended_at=later.get("ended_at") or row["started_at"],
                outcome=later.get("outcome") or Outcome.INTERRUPTED,
            )

    def _settle_approvals(self) -> None:
        closed = (ApprovalState.DONE, ApprovalState.DENIED)
        for row in rows(self._backup, approvals, approvals.c.state.not_in(closed)):
            later = self._later(approvals, row, "id", "at")
            if later and later["state"] is not ApprovalState.DRAFT:
                fate = {name: later[name] for name in ("state", "actions", "conversation")}
                self._change(approvals, row, **fate)
            else:
                self._doubts.approvals.append(row["id"])
                self._change(approvals, row, state=ApprovalState.DENIED)

    def _settle_messages(self) -> None:
        for row in rows(self._backup, outbox, _UNSENT):
            # After an earlier restore, it can have another number.
            later = self._later(outbox, row, "id", "at")
            if later := later or self._later(outbox, row, "at", "kind", "text"):
                self._change(outbox, row, **{name: later[name] for name in _OF_A_MESSAGE})
            else:
                self._doubts.messages.append(one_line(row["text"], 500))
                self._change(outbox, row, state=Delivery.SENT, unconfirmed=True, error=_IN_DOUBT)

    def _settle_jobs(self) -> None:
        c, journal = routines.c, self._since.journal
        # A backup with no event cannot show that the present store grew out of it.
        early = not last_id(self._backup, events)
        for row in rows(self._backup, routines):
            witnessed = self._continues or (early and row["kind"] is RoutineKind.CHECK)
            later = self._later(routines, row, "kind", "name") if witnessed else None
            if later and later["spec"] == row["spec"]:
                progress = ("next_at", "running", "memo", "snapshot")
                self._change(routines, row, **{name: later[name] for name in progress})
            elif row["kind"] is not RoutineKind.JOB or not (due := row["next_at"]):
                continue
            elif self._continues and _is_one_off(row["spec"]) and due > self._since.now:
                # It was cancelled since, unless the owner had it run early.
                ran = (events.c.agent == row["agent"], events.c.key == f"job:{row['name']}")
                if len(rows(self._present, events, *ran)) > len(rows(self._backup, events, *ran)):
                    self._backup.execute(routines.delete().where(c.id == row["id"]))
            # Running a job leaves a line in the journal, so it did not run after the last one.
            elif due <= min(self._since.now, journal.until or self._since.now):
                self._doubts.jobs.append(_named(row))

    def _name_newer_routines(self) -> None:
        c = routines.c
        for row in rows(self._present, routines, ~c.configured):
            same = rows(self._backup, routines, c.agent == row["agent"], c.name == row["name"])
            if all(one["spec"] != row["spec"] for one in same):
                self._doubts.newer.append(_named(row))

    def _settle_checklist(self) -> None:
        """Forgets the lines of HEARTBEAT.md that may have lost a routine, so they count as new."""
        for row in rows(self._backup, state, state.c.name == keys.CHECKLIST_LINES.name):
            settled = _covered_lines(self._backup, row["agent"])
            if self._continues and (later := self._later(state, row, "name")):
                # These have no routine now either, so the restore takes nothing from them.
                settled |= set(later["value"]) - _covered_lines(self._present, row["agent"])
            kept = [line for line in row["value"] if line in settled]
            same = (state.c.agent == row["agent"], state.c.name == row["name"])
            self._backup.execute(state.update().where(*same), {"value": kept})

    def _settle_tasks(self) -> None:
        """Lets long work go on from where it is now, and ends the work that has ended since."""
        if not self._continues:
            return
        for row in rows(self._backup, task_states, task_states.c.done_at.is_(None)):
            if later := self._later(task_states, row, "key"):
                self._change(task_states, row, **{name: later[name] for name in _OF_A_TASK})
            else:
                self._backup.execute(task_states.delete().where(task_states.c.id == row["id"]))

    def _add_what_waits(self) -> None:
        """Adds the input and the messages that came since and still wait: they were accepted."""
        c, m = events.c, outbox.c
        accepted = (c.channel != RUNTIME) | c.queue.in_([Queue.JOB, Queue.WORK])
        for row in rows(self._present, events, _OPEN_EVENT, accepted):
            same = (c.agent == row["agent"], c.id == row["id"], c.channel == row["channel"])
            if not rows(self._backup, events, *same):
                del row["seq"]
                self._backup.execute(events.insert(), self._untaken(row) | {"turn": None})
        # A question would be about an approval that is gone.
        for row in rows(self._present, outbox, _UNSENT, m.kind != Kind.APPROVAL):
            same = (m.agent == row["agent"], m.kind == row["kind"], m.at == row["at"])
            if not rows(self._backup, outbox, *same, m.text == row["text"]):
                values = {name: row[name] for name in row.keys() - {"id"}}
                self._backup.execute(
                    outbox.insert(), values | dict.fromkeys(("turn", "event", "once"))
                )


def _covered_lines(db: Connection | None, agent: str) -> set[str]:
    specs = (row["spec"] for row in rows(db, routines, routines.c.agent == agent))
    return {spec["line"] for spec in specs if spec.get("line")}


def _named(routine: Row) -> DueJob:
    spec = routine["spec"]
    text = spec.get("message") or spec.get("prompt") or spec.get("url") or ""
    return DueJob(routine["agent"], routine["name"], one_line(text, 200))


def _can_wait_on(event: Row, untouched: Callable[[Row], bool]) -> bool:
    """A digest may repeat a line, but a command needs no turn, and so may have run unseen."""
    if event["state"] is not EventState.WAITING or event["queue"] is Queue.COMMAND:
        return False
    return event["queue"] is Queue.DIGEST or untouched(event)


def _is_one_off(spec: dict[str, object]) -> bool:
    return "at" in spec and "every" not in spec
