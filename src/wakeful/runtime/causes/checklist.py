"""HEARTBEAT.md has new lines. They get one turn to become checks or jobs."""

from dataclasses import replace
from functools import cached_property

from wakeful.config.minds import MindSettings
from wakeful.domain.events import RUNTIME, Arrival, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Turn
from wakeful.runtime.causes.cause import Cause
from wakeful.runtime.process.workers import Workers
from wakeful.runtime.work import autonomy
from wakeful.runtime.work.routines import covering
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.workspace import checklist
from wakeful.workspace.cause import Part, own_event
from wakeful.workspace.places import CHECKLIST
from wakeful.workspace.watched import Watched

_KEY = "checklist"
_OPENING = (
    "These lines of HEARTBEAT.md are new. For each that wants repeating, set up one thing, with "
    "`line` set to its text: watch if that can do it, remind for fixed text, else schedule. Do not "
    "do the work itself now. If a line cannot be set up, notify the owner why. Then finish."
)


class Checklist(Cause):
    _settles_at: float | None = None
    _lines: list[str] | None = None
    """The file's open lines, from when they are read until they have been followed."""

    @cached_property
    def _file(self) -> Watched:
        return Watched(self.agent.workspace.root, [CHECKLIST])

    def read_files(self, now: float) -> None:
        self._settles_at = self._file.settles_at(now)
        if self._file.unread and not self._settles_at:
            self._lines, self._file.unread = checklist.open_lines(self.agent.workspace), False

    def files_moved(self) -> bool:
        return self._file.moved()

    @property
    def settling(self) -> bool:
        return self._settles_at is not None

    def advance(self, tx: Tx, workers: Workers) -> float | None:
        # A running turn has earlier lines, which could yet come back to wait.
        if self._lines is not None and not self.settling and not tx.turns.running_for(self.queue):
            self._follow(tx, self._lines)
            self._lines = None
        return self._settles_at

    def _follow(self, tx: Tx, lines: list[str]) -> None:
        known = list(tx.state.get(keys.CHECKLIST_LINES))
        if lines == known:
            return
        tx.state.set(keys.CHECKLIST_LINES, lines)
        autonomy.checklist_edited(tx, self.agent)
        # No turn that starts by itself can add a line, so that was the owner.
        if set(lines) - set(known):
            tx.state.set(keys.HEARD_AT, tx.now)
        routines = tx.routines.all()
        gone = [r for r in routines if r.line and not r.configured and r.line not in lines]
        if gone:
            cancelled = [routine_book.cancel(tx, routine.name) for routine in gone]
            text = "\n".join(["HEARTBEAT.md no longer asks for these.", *cancelled])
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, outside=True))

        waiting = {line for event in tx.inbox.waiting(self.queue, 1) for line in event.data}
        new = [line for line in lines if line in waiting or line not in known]
        new = [line for line in new if not covering(routines, line)]
        tx.inbox.withdraw(_KEY)
        if new:
            text = "\n".join(f"- {line}" for line in new)
            arrival = Arrival(
                channel=RUNTIME, type="checklist", key=_KEY, text=text, data=new, outside=False
            )
            tx.inbox.add([(arrival, Triage(self.queue, Reason.CHECKLIST))])

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        part = own_event(self.event_of(tx, turn), room // 3, _OPENING)
        # A command outside the sandbox may have written the lines.
        marked = self.follows_marked_file(tx)
        return replace(part, exposed=True, links=frozenset()) if marked else part


CAUSE = Checklist
