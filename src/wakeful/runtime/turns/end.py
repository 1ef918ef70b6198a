"""Ends a turn. Its events, messages and approvals change in the same commit."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from wakeful.domain.errors import BadInput
from wakeful.domain.events import EventState, Queue, reports
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import links_in, moment, one_line, usd
from wakeful.domain.turns import Finish, Lane, Outcome, Share, Turn, share_of
from wakeful.policy.batching import next_gap
from wakeful.policy.retry import after_success
from wakeful.policy.schedule import late_mark
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery import digests
from wakeful.runtime.permissions import approvals
from wakeful.runtime.state import minds, situation, sleep
from wakeful.runtime.state.situation import PACING
from wakeful.runtime.work import autonomy, notes
from wakeful.runtime.work.plan import task_state
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.tools.allowance import MOST_MESSAGES
from wakeful.workspace import progress

log = logging.getLogger(__name__)

ANNOUNCE_TURNS = "announce_turns"
MOST_FAILURES = 3
# Idle work backs off after these. After any other outcome, its event gets another turn.
_IDLE_ENDINGS = (Outcome.DONE, Outcome.STEP_CAP, Outcome.STOPPED, Outcome.FAILED)
RETRY = "`wakeful events --retry` tries again."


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
    """Raises `TurnOver` unless the turn is still running. `text` is the mind's final text."""
    turn = tx.turns.current(turn_id)
    tx.turns.change(turn.id, summary=turn.summary or text)
    tx.turns.end(turn.id, outcome, detail)
    log.info("Turn %d (%s): %s%s", turn.id, turn.cause, outcome, detail and f", {detail}")
    if turn.cause is Queue.DIGEST:
        digests.finish(tx, agent, text, turn.id)
        return
    sent = [m.text for m in tx.outbox.of_turns(turn.attempts) if m.kind is Kind.NOTIFY]
    ended = replace(turn, summary=turn.summary or text, outcome=outcome)
    if outcome is Outcome.DONE and (outage := minds.outage(tx, turn.model)):
        minds.set_outage(tx, turn.model, after_success(outage, turn.lane))
    if turn.cause is Queue.NOTES and outcome in _IDLE_ENDINGS:
        notes.after_folding(tx, agent, turn, text)
        return
    if share_of(turn.cause) is Share.IDLE and outcome in _IDLE_ENDINGS:
        tx.inbox.end_taken(turn.id, EventState.HANDLED, Reason.TURN_DONE)
        if turn.cause is Queue.PLAN:
            task_state.after_turn(tx, agent, ended)
        else:
            autonomy.after_turn(tx, agent, turn, spoke=bool(sent))
    elif outcome is Outcome.DONE:
        tx.inbox.end_taken(turn.id, EventState.HANDLED, Reason.TURN_DONE)
        if turn.lane is Lane.CONVERSATION:
            _reply(tx, turn, text, links, sent)
        elif text and text not in sent and len(sent) < MOST_MESSAGES[turn.lane]:
            _result(tx, agent, turn, text, links)
        if turn.finish is Finish.MORE:
            task_state.leave_for_later(tx, agent, ended)
    elif outcome is Outcome.STEP_CAP:
        _capped(tx, turn, detail, bool(sent))
    elif outcome is Outcome.STOPPED:
        state = EventState.HANDLED if turn.conversation else EventState.SET_ASIDE
        tx.inbox.end_taken(turn.id, state, Reason.STOPPED)
    elif outcome is Outcome.FAILED:
        _failed(tx, turn, detail)
    else:
        # What a background turn has begun is finished before new events are mixed in.
        begun = turn.lane is Lane.BACKGROUND and tx.calls.of_turns([turn.id])
        tx.inbox.release(turn.id, str(turn.id) if begun else None)
    if receipts := routine_book.receipts(tx, turn, take=True):
        own = " ".join(e.text for e in tx.inbox.of_turn(turn.id, 10) if not e.outside)
        _notice(tx, turn, "\n".join(receipts), outside=True, links=sorted(links_in(own)))
    approvals.ask(tx, turn)
    if turn.lane is Lane.CONVERSATION:
        tx.state.set(situation.OWNER_AT, tx.now)
    if outcome in (Outcome.DONE, Outcome.STEP_CAP, Outcome.STOPPED):
        _pace(tx, agent, turn, fruitful=bool(sent) or turn.changed)
        _record(tx, agent, turn, outcome, text)
        notes.after_conversation(tx, agent, turn)
        if turn.lane is Lane.BACKGROUND and tx.state.get(ANNOUNCE_TURNS):
            cost = usd(tx.ledger.of_turn(turn.id).usd)
            _notice(
                tx, turn, f"Turn {turn.id} ran because {turn.reason.sentence}: {outcome}, {cost}."
            )


def speaks_freely(tx: Tx, turn: Turn) -> bool:
    """An urgent turn is never held. A job that reports is held by sleep, not by quiet hours."""
    if turn.cause is Queue.JOB:
        return any(map(reports, tx.inbox.of_turn(turn.id, 1))) and not sleep.asleep(tx)
    return turn.cause is Queue.URGENT


def _result(tx: Tx, agent: Agent, turn: Turn, text: str, links: Sequence[str]) -> None:
    for event in filter(reports, tx.inbox.of_turn(turn.id, 1)):
        late = late_mark(event.data["due"], agent.settings.zone, turn.started_at)
        tx.outbox.add(
            Draft(
                kind=Kind.RESULT,
                text=f"{late}\n\n{text}".strip(),
                bypasses_hold=speaks_freely(tx, turn),
                outside=turn.exposed,
                links=links,
                turn=turn.id,
            )
        )


def _notice(
    tx: Tx, turn: Turn, text: str, *, outside: bool = False, links: Sequence[str] = ()
) -> None:
    where = turn.conversation
    tx.outbox.add(
        Draft(
            kind=Kind.NOTICE,
            text=text,
            conversation=where,
            outside=outside,
            links=links,
            turn=turn.id,
        )
    )


def _reply(tx: Tx, turn: Turn, text: str, links: Sequence[str], sent: Sequence[str]) -> None:
    if text and text not in sent:
        tx.outbox.add(
            Draft(
                kind=Kind.REPLY,
                text=text,
                conversation=turn.conversation,
                outside=turn.exposed,
                links=links,
                turn=turn.id,
            )
        )
    elif not sent and any(e.text or e.quoted for e in tx.inbox.of_turn(turn.id, 100)):
        _notice(tx, turn, "The model ended its turn without an answer.")


def _capped(tx: Tx, turn: Turn, detail: str, spoke: bool) -> None:
    if turn.lane is Lane.CONVERSATION:
        tx.inbox.end_taken(turn.id, EventState.HANDLED, Reason.STEP_CAP)
        _notice(tx, turn, f"I ended that turn, because {detail}. Write again to go on.")
    elif spoke:
        tx.inbox.end_taken(turn.id, EventState.HANDLED, Reason.STEP_CAP)
    else:
        tx.inbox.end_taken(turn.id, EventState.SET_ASIDE, Reason.STEP_CAP)
        _notice(tx, turn, f"I set aside the events of turn {turn.id}, because {detail}. {RETRY}")


def _failed(tx: Tx, turn: Turn, detail: str) -> None:
    event = tx.inbox.blame(turn.id)
    if event is None or event.failures < MOST_FAILURES:
        tx.inbox.release(turn.id)
        return
    tx.inbox.end_taken(turn.id, EventState.SET_ASIDE, Reason.FAILED)
    what = "your message" if event.conversation else f"the event {one_line(event.type)}"
    text = f'I set aside {what} "{one_line(event.text)}" after three failed turns: {detail}'
    _notice(tx, turn, f"{text}\n{RETRY}", outside=True)


def _pace(tx: Tx, agent: Agent, turn: Turn, *, fruitful: bool) -> None:
    if turn.cause is Queue.NORMAL:
        gap = next_gap((tx.state.get(PACING) or {}).get("gap"), fruitful, agent.settings.batching)
        tx.state.set(PACING, {"gap": gap, "until": tx.now + gap})


def _record(tx: Tx, agent: Agent, turn: Turn, outcome: Outcome, text: str) -> None:
    """The runtime's line in PROGRESS.md. None of an exposed turn's words get in there."""
    used = {call.tool for call in tx.calls.of_turns(turn.attempts)} - {"finish"}
    if turn.progress_saved or (turn.lane is Lane.CONVERSATION and not used):
        return
    stub = f'history(open="t{turn.id}") shows its notes'
    account = stub if turn.exposed else one_line(text, 240) or stub
    when = moment(tx.now, agent.settings.zone)
    try:
        progress.record(agent.workspace, f"{turn.id}, {when}, {turn.cause}, {outcome}: {account}")
    except (BadInput, OSError) as error:
        log.warning("PROGRESS.md was not updated: %s", error)
