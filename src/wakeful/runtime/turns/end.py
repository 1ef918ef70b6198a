"""Ends a turn. Its events, messages and approvals change in the same commit."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from wakeful.config.agents import MAIN
from wakeful.domain.causes import Lane
from wakeful.domain.events import EventState
from wakeful.domain.messages import SET_ASIDE, WITH_EXAMPLES, Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import clip, links_in, one_line, usd
from wakeful.domain.turns import UNANSWERED, Call, Outcome, Turn
from wakeful.policy.retry import MOST_FAILURES
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.cause import Cause, Ending
from wakeful.runtime.causes.registry import cause_of
from wakeful.runtime.permissions import approvals
from wakeful.runtime.permissions.toolbox import tools_for
from wakeful.runtime.state import minds
from wakeful.runtime.turns import failed_calls, progress_line
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import allowance, routine_book

log = logging.getLogger(__name__)

_SAID_BYTES = 1500
RETRY = "/retry or `wakeful events --retry` tries again."
# After any other outcome, the turn's events usually get another turn.
_RAN_ITS_COURSE = (Outcome.DONE, Outcome.STEP_CAP, Outcome.STOPPED, *UNANSWERED)


def end_turn(
    tx: Tx,
    agent: Agent,
    turn_id: int,
    outcome: Outcome,
    detail: str = "",
    *,
    text: str = "",
    links: Sequence[str] = (),
    hopeless: bool = False,
) -> None:
    """Ends a turn, and raises `TurnOver` if it is not running.

    `text` is the mind's final text, or else what it said instead of an answer. `hopeless` says
    that a failed turn's one event is known to fail any other.
    """
    turn = tx.turns.current(turn_id)
    if outcome is Outcome.REFUSED and _has_several_events(tx, turn):
        # A failed batch is halved, so that the one event that is refused holds up no other.
        outcome = Outcome.FAILED
    turn = replace(turn, summary=turn.summary or text, outcome=outcome, detail=detail)
    tx.turns.end(turn)
    whose = "" if agent.name == MAIN else f" of {agent.name}"
    log.info("Turn %d%s (%s): %s%s", turn.id, whose, turn.cause, outcome, detail and f", {detail}")
    if outcome is Outcome.DONE:
        minds.note_working(tx, turn)
    if turn.lane is Lane.CONVERSATION:
        tx.state.set(keys.OWNER_AT, tx.now)

    cause = cause_of(agent, turn.cause)
    sent = [m.text for m in tx.outbox.of_turns(turn.attempts) if m.kind is Kind.NOTIFY]
    ending = Ending(turn, text if outcome is Outcome.DONE else "", links, sent)
    if hopeless:
        _give_up(tx, cause, turn, f", because {detail}.")
    else:
        _settle_events(tx, cause, ending, text)
    if outcome is Outcome.DONE:
        _send_final_text(tx, cause, ending)
    if outcome in _RAN_ITS_COURSE or outcome in cause.final_outcomes:
        cause.after_turn(tx, ending)
    if turn.cause.traits.has_tools:
        _report_actions(tx, cause, ending)


def _send_final_text(tx: Tx, cause: Cause, ending: Ending) -> None:
    """Any other turn reaches the owner only by calling `notify`."""
    if cause.sends_final_text(tx, ending.turn):
        cause.send_final_text(tx, ending)


def _has_several_events(tx: Tx, turn: Turn) -> bool:
    return turn.lane is Lane.BACKGROUND and len(tx.inbox.of_turn(turn.id, 2)) > 1


def _settle_events(tx: Tx, cause: Cause, ending: Ending, said: str) -> None:
    """Ends the turn's events, sets them aside, or puts them back to wait."""
    turn = ending.turn
    if turn.outcome in cause.final_outcomes:
        reason = Reason.NO_ANSWER if turn.outcome in UNANSWERED else Reason.TURN_DONE
        tx.inbox.end_taken(turn, EventState.HANDLED, reason)
    elif turn.outcome in UNANSWERED:
        _unanswered(tx, turn, said)
    elif turn.outcome is Outcome.STEP_CAP:
        _capped(tx, turn, spoke=bool(ending.sent))
    elif turn.outcome is Outcome.STOPPED:
        state = EventState.HANDLED if turn.lane is Lane.CONVERSATION else EventState.SET_ASIDE
        tx.inbox.end_taken(turn, state, Reason.STOPPED)
    elif turn.outcome is Outcome.FAILED:
        _failed(tx, cause, turn)
    else:
        # What a background turn has begun is finished before new events are mixed in.
        begun = turn.lane is Lane.BACKGROUND and tx.calls.of_turns([turn.id])
        # Those that are suspected of failing it have their parts already.
        keep_together = begun and not tx.failing.worst(turn.id)[0]
        tx.inbox.release(turn.id, str(turn.id) if keep_together else None)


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


def _unanswered(tx: Tx, turn: Turn, said: str) -> None:
    """Tells the owner that the model gave nothing usable. Another turn would fare no better."""
    talking, refused = turn.lane is Lane.CONVERSATION, turn.outcome is Outcome.REFUSED
    if talking:
        text = f"{turn.detail[0].upper()}{turn.detail[1:]}."
    else:
        newest, *others = tx.inbox.of_turn(turn.id, 2)
        what = f'the event {one_line(newest.type)} "{one_line(newest.text)}"'
        text = f"I set aside {what}{' and others' if others else ''}, because {turn.detail}."
    if said:
        text += f' It said: "{clip(said, _SAID_BYTES)}"'
    # A refused message must leave the conversation, or every later one would be refused too.
    set_aside = refused or not talking
    state = EventState.SET_ASIDE if set_aside else EventState.HANDLED
    tx.inbox.end_taken(turn, state, Reason.NO_ANSWER)
    notice = Draft(
        kind=Kind.NOTICE,
        text=text if talking else f"{text}\n{RETRY}",
        conversation=turn.conversation,
        outside=turn.exposed or not talking,
        once=f"{SET_ASIDE}{turn.id}" if set_aside else None,
        turn=turn.id,
    )
    tx.outbox.add(notice, public=talking)


def _failed(tx: Tx, cause: Cause, turn: Turn) -> None:
    """Halves the turn's events until one is left, whose failures are then counted."""
    events = tx.inbox.of_turn(turn.id, 2)
    if len(events) == 1:
        tx.failing.blame(turn.id, failures=events[0].failures + 1)
        if events[0].failures + 1 >= MOST_FAILURES:
            _give_up(tx, cause, turn, f" after three failed turns: {turn.detail}")
            return
    tx.failing.split(turn.id, 2)
    tx.inbox.release(turn.id)


def _give_up(tx: Tx, cause: Cause, turn: Turn, why: str) -> None:
    """Sets the turn's one event aside, and tells the owner. `why` completes that sentence."""
    [event] = tx.inbox.of_turn(turn.id, 1)
    what = "your message" if event.conversation else f"the event {one_line(event.type)}"
    what = f'{what} "{one_line(event.text)}"'
    if Outcome.FAILED in cause.final_outcomes:
        tx.inbox.end_taken(turn, EventState.HANDLED, Reason.FAILED)
        text = f"I gave up {what} for now{why}"
    else:
        tx.inbox.end_taken(turn, EventState.SET_ASIDE, Reason.FAILED)
        text = f"I set aside {what}{why}\n{RETRY}"
    notice = Draft(
        kind=Kind.NOTICE,
        text=text,
        conversation=turn.conversation,
        bypasses_hold=turn.cause.traits.awaited,
        outside=True,
        once=f"{SET_ASIDE}{turn.id}",
        turn=turn.id,
    )
    tx.outbox.add(notice)


def _report_actions(tx: Tx, cause: Cause, ending: Ending) -> None:
    """Tells the owner what the turn has set or asks for, and notes the turn in PROGRESS.md."""
    turn, agent = ending.turn, cause.agent
    # An autonomous turn's cap is on all that it makes the owner read.
    most = cause.limits.messages
    at_its_cap = most is not None and allowance.used(tx, turn) >= most
    if receipts := routine_book.receipts(tx, turn, take=True):
        _send_receipts(tx, turn, receipts)
    calls = tx.calls.of_turns(turn.attempts)
    if turn.outcome is Outcome.DONE and not at_its_cap and any(call.failed for call in calls):
        _report_failures(tx, cause, ending, calls)
    tools = {call.tool for call in calls}
    if turn.outcome in _RAN_ITS_COURSE:
        progress_line.record(tx, agent, ending)
        if turn.lane is Lane.BACKGROUND and tx.state.get(keys.ANNOUNCE_TURNS):
            cost = usd(tx.ledger.of_turn(turn.id).usd)
            # Its cause may since have found its task not done.
            state = (tx.turns.get(turn.id) or turn).state
            text = f"Turn {turn.id} ran because {turn.reason.sentence}: {state}, {cost}."
            _notice(tx, turn, text)
    # The question comes last, so that a plain "yes" can answer it.
    if tools:
        approvals.ask(tx, turn)


def _report_failures(tx: Tx, cause: Cause, ending: Ending, calls: Sequence[Call]) -> None:
    """Says what was not done, wherever the owner could otherwise believe that it was."""
    turn, agent = ending.turn, cause.agent
    tools = tools_for(agent.settings, agent.listings, agent.settings.mind).values()
    failed = failed_calls.never_done(calls, {tool.name for tool in tools if tool.effects})
    traits = turn.cause.traits
    if not cause.sends_final_text(tx, turn) and traits.follows != "checklist":
        # Nobody awaits this work. What it told the owner could be untrue, or a message be lost.
        # One beyond its allowance is meant to stay unsent, though.
        if ending.sent:
            failed = [call for call in failed if call.tool != "notify"]
        else:
            failed = [call for call in failed if call.tool == "notify" and not traits.autonomous]
    if failed:
        notice = Draft(
            kind=Kind.NOTICE,
            text=failed_calls.told(failed),
            conversation=turn.conversation,
            bypasses_hold=cause.bypasses_hold(tx, turn),
            outside=turn.exposed,
            turn=turn.id,
        )
        tx.outbox.add(notice)


def _send_receipts(tx: Tx, turn: Turn, receipts: Sequence[str]) -> None:
    changes = [one for one in tx.undoables.of_turn(turn.id) if one.kind != "folder"]
    routines = [one.after or one.before for one in changes if one.kind == "routine"]
    text, buttons = "\n".join(receipts), []
    # A stranger may have put the model up to it, and nobody would notice a wrong rule later.
    if changes and (turn.exposed or len(routines) < len(changes)):
        text, buttons = f"{text}\n/undo {turn.id} takes that back.", [("Undo", f"/undo {turn.id}")]
    own = " ".join(e.text for e in tx.inbox.of_turn(turn.id, 10) if not e.outside)
    # A watch's receipt has its first value.
    quotes = any(one["outside"] for one in routines) or any(" Now: " in one for one in receipts)
    # A rule's receipt quotes events.
    has_examples = "\n> " in text
    only_examples = has_examples and not (turn.exposed or quotes)
    receipt = Draft(
        kind=Kind.NOTICE,
        text=text,
        conversation=turn.conversation,
        outside=turn.exposed or quotes or has_examples,
        once=f"{WITH_EXAMPLES}{turn.id}" if only_examples else None,
        links=sorted(links_in(own)),
        buttons=buttons,
        turn=turn.id,
    )
    tx.outbox.add(receipt)


def _notice(tx: Tx, turn: Turn, text: str) -> None:
    tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=turn.conversation, turn=turn.id))
