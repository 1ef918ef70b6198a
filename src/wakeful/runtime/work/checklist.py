"""Follows the owner's edits of HEARTBEAT.md. New lines get one turn to become checks or jobs."""

from wakeful.domain.events import RUNTIME, Arrival, Queue, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.runtime.agent import Agent
from wakeful.runtime.state.situation import HEARD_AT
from wakeful.runtime.work import autonomy
from wakeful.runtime.work.routines import CHECKLIST_LINES, covering
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.workspace import checklist

_KEY = "checklist"


def follow(tx: Tx, agent: Agent) -> bool:
    """False while a turn has earlier lines, which could yet come back to wait."""
    if any(turn.cause is Queue.CHECKLIST for turn in tx.turns.running().values()):
        return False
    lines, known = checklist.open_lines(agent.workspace), tx.state.get(CHECKLIST_LINES) or []
    if lines is None or lines == known:
        return True
    tx.state.set(CHECKLIST_LINES, lines)
    autonomy.checklist_edited(tx, agent)
    # No turn that starts by itself can add a line, so that was the owner.
    if set(lines) - set(known):
        tx.state.set(HEARD_AT, tx.now)
    routines = tx.routines.all()
    gone = [one for one in routines if one.line and not one.configured and one.line not in lines]
    if gone:
        done = [routine_book.cancel(tx, routine.name) for routine in gone]
        text = "\n".join(["HEARTBEAT.md no longer asks for these.", *done])
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, outside=True))
    waiting = {line for event in tx.inbox.waiting(Queue.CHECKLIST, 1) for line in event.data}
    new = [line for line in lines if line in waiting or line not in known]
    new = [line for line in new if not covering(routines, line)]
    tx.inbox.withdraw(_KEY)
    if new:
        text = "\n".join(f"- {line}" for line in new)
        arrival = Arrival(
            channel=RUNTIME, type="checklist", key=_KEY, text=text, data=new, outside=False
        )
        tx.inbox.add([(arrival, Triage(Queue.CHECKLIST, Reason.CHECKLIST))])
    return True
