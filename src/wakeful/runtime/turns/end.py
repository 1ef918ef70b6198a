"""Ends a turn. Its events, messages and approvals change in the same commit."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from wakeful.domain.causes import Lane
from wakeful.domain.events import EventState
from wakeful.domain.messages import SET_ASIDE, Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import links_in, one_line, usd
from wakeful.domain.turns import Outcome, Turn
from wakeful.policy.retry import after_success
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.cause import Cause, Ending
from wakeful.runtime.causes.registry import cause_of
from wakeful.runtime.permissions import approvals
from wakeful.runtime.state import minds
from wakeful.runtime.turns import progress_line
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book

log = logging.getLogger(__name__)

MOST_FAILURES = 3
RETRY = "`wakeful events --retry` tries again."
# After any other outcome, the turn's events usually get another turn.
_RAN_ITS_COURSE = (Outcome.DONE, Outcome.STEP_CAP, Outcome.STOPPED)


def end_turn(
    tx: Tx,
    agent: Agent,
    turn_id: int,
    outcome: Outcome,
    detail: str = "",
    *,
    text: str = "",
    links: Sequence[str] = (),
) -> None:
    """Ends a turn, and raises `TurnOver` if it is not running. `text` is the mind's final text."""
    turn = tx.turns.current(turn_id)
    turn = replace(turn, summary=turn.summary or text, outcome=outcome, detail=detail)
    tx.turns.end(turn)
    log.info("Turn %d (%s): %s%s", turn.id, turn.cause, outcome, detail and f", {detail}")
    if outcome is Outcome.DONE and (outage := minds.outage(tx, turn.model)):
        minds.set_outage(tx, turn.model, after_success(outage, turn.lane))
    if turn.lane is Lane.CONVERSATION:
        tx.state.set(keys.OWNER_AT, tx.now)

    cause = cause_of(agent, turn.cause)
    sent = [m.text for m in tx.outbox.of_turns(turn.attempts) if m.kind is Kind.NOTIFY]
    ending = Ending(turn, text, links, sent)
    _settle_events(tx, cause, ending)
    if outcome is Outcome.DONE:
        _send_final_text(tx, cause, ending)
    if outcome in _RAN_ITS_COURSE or outcome in cause.final_outcomes:
        cause.after_turn(tx, ending)
    if turn.cause.traits.has_tools:
        _report_actions(tx, agent, ending)


def _send_final_text(tx: Tx, cause: Cause, ending: Ending) -> None:
    """Sends the mind's final text, if the cause has that trait.

    Any other turn reaches the owner only by calling `notify`.
    """
    if cause.queue.traits.sends_final_text:
        cause.send_final_text(tx, ending)


def _settle_events(tx: Tx, cause: Cause, ending: Ending) -> None:
    """Ends the turn's events, sets them aside, or puts them back to wait."""
    turn = ending.turn
    if turn.outcome in cause.final_outcomes:
        tx.inbox.end_taken(turn, EventState.HANDLED, Reason.TURN_DONE)
    elif turn.outcome is Outcome.STEP_CAP:
        _capped(tx, turn, spoke=bool(ending.sent))
    elif turn.outcome is Outcome.STOPPED:
        state = EventState.HANDLED if turn.lane is Lane.CONVERSATION else EventState.SET_ASIDE
        tx.inbox.end_taken(turn, state, Reason.STOPPED)
    elif turn.outcome is Outcome.FAILED:
        _failed(tx, turn)
    else:
        # What a background turn has begun is finished before new events are mixed in.
        begun = turn.lane is Lane.BACKGROUND and tx.calls.of_turns([turn.id])
        tx.inbox.release(turn.id, str(turn.id) if begun else None)


def _capped(tx: Tx, turn: Turn, *, spoke: bool) -> None:
    if turn.lane is Lane.CONVERSATION:
        tx.inbox.end_taken(turn, EventState.HANDLED, Reason.STEP_CAP)
        _notice(tx, turn, f"I ended that turn, because {turn.detail}. Write again to go on.")
    elif spoke:
        tx.inbox.end_taken(turn, EventState.HANDLED, Reason.STEP_CAP)
    else:
        tx.inbox.end_taken(turn, EventState.SET_ASIDE, Reason.STEP_CAP)
        text = f"I set aside the events of turn {turn.id}, because {turn.detail}. {RETRY}"
        _notice(tx, turn, text)


def _failed(tx: Tx, turn: Turn) -> None:
    event = tx.inbox.blame(turn.id)
    if event is None or event.failures < MOST_FAILURES:
        tx.inbox.release(turn.id)
        return
    tx.inbox.end_taken(turn, EventState.SET_ASIDE, Reason.FAILED)
    what = "your message" if event.conversation else f"the event {one_line(event.type)}"
    text = f'I set aside {what} "{one_line(event.text)}" after three failed turns: {turn.detail}'
    notice = Draft(
        kind=Kind.NOTICE,
        text=f"{text}\n{RETRY}",
        conversation=turn.conversation,
        outside=True,
        once=f"{SET_ASIDE}{turn.id}",
        turn=turn.id,
    )
    tx.outbox.add(notice)


def _report_actions(tx: Tx, agent: Agent, ending: Ending) -> None:
    """Tells the owner what the turn has set or asks for, and notes the turn in PROGRESS.md."""
    turn = ending.turn
    if receipts := routine_book.receipts(tx, turn, take=True):
        _send_receipts(tx, turn, receipts)
    tools = {call.tool for call in tx.calls.of_turns(turn.attempts)}
    if turn.outcome in _RAN_ITS_COURSE:
        progress_line.record(tx, agent, ending)
        if turn.lane is Lane.BACKGROUND and tx.state.get(keys.ANNOUNCE_TURNS):
            cost = usd(tx.ledger.of_turn(turn.id).usd)
            text = f"Turn {turn.id} ran because {turn.reason.sentence}: {turn.outcome}, {cost}."
            _notice(tx, turn, text)
    # The question comes last, so that a plain "yes" can answer it.
    if tools:
        approvals.ask(tx, turn)


def _send_receipts(tx: Tx, turn: Turn, receipts: Sequence[str]) -> None:
    changes = [one for one in tx.undoables.of_turn(turn.id) if one.kind == "routine"]
    routines = [change.after or change.before for change in changes]
    text, buttons = "\n".join(receipts), []
    if changes and turn.exposed:
        # A stranger may have put the model up to it.
        text, buttons = f"{text}\n/undo {turn.id} takes that back.", [("Undo", f"/undo {turn.id}")]
    own = " ".join(e.text for e in tx.inbox.of_turn(turn.id, 10) if not e.outside)
    # A watch's receipt has its first value.
    quotes = any(one["outside"] for one in routines) or any(" Now: " in one for one in receipts)
    receipt = Draft(
        kind=Kind.NOTICE,
        text=text,
        conversation=turn.conversation,
        outside=turn.exposed or quotes,
        links=sorted(links_in(own)),
        buttons=buttons,
        turn=turn.id,
    )
    tx.outbox.add(receipt)


def _notice(tx: Tx, turn: Turn, text: str) -> None:
    tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=turn.conversation, turn=turn.id))
