"""Ends turns and drops waiting work, for `/stop`, `/new`, Ctrl-C and the Stop buttons.

What is dropped is set aside. It is counted and never quoted, as the model is shown the answers to
commands, and a quotation could fail its later turns.
"""

from dataclasses import replace

from wakeful.domain.causes import CAUSES, Lane, Share
from wakeful.domain.events import Event, EventState
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import count
from wakeful.domain.turns import Outcome, Turn
from wakeful.policy.retry import SLOW_FAILURE, standing
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import minds
from wakeful.runtime.turns.end import RETRY, end_turn
from wakeful.store import keys
from wakeful.store.transaction import Tx

# Idle work would only be offered again, and a digest's items wait for no turn of their own.
_DROPPED = [q for q in CAUSES if q.share is not Share.IDLE and q.traits.has_tools]


def end(tx: Tx, agent: Agent, turn: Turn) -> None:
    """Stops a turn. Messages that may be why it was stuck leave the conversation."""
    if turn.lane is Lane.CONVERSATION and _is_stuck(tx, turn):
        tx.inbox.end_taken(turn, EventState.SET_ASIDE, Reason.STOPPED)
    end_turn(tx, agent, turn.id, Outcome.STOPPED)


def stop_turn(tx: Tx, agent: Agent, turn: Turn) -> str:
    """Stops this turn and nothing else, and says so."""
    end(tx, agent, turn)
    if any(event.state is EventState.SET_ASIDE for event in tx.inbox.of_turn(turn.id, 2)):
        return f"Stopped turn {turn.id}. Its events are set aside; {RETRY}"
    return f"Stopped turn {turn.id}."


def _is_stuck(tx: Tx, turn: Turn) -> bool:
    silent = tx.now - turn.started_at >= SLOW_FAILURE
    doubtful = silent or minds.is_failing(tx, turn) or any(tx.failing.worst(turn.id))
    # A model that has called a tool has read the messages.
    return doubtful and not tx.calls.of_turns([turn.id])


def drop_waiting(tx: Tx, command: Event | None) -> str:
    """Drops all that waits for a turn, and says what that was."""
    before = command.seq if command else None
    for conversation, events in tx.inbox.waiting_messages().items():
        elsewhere = not command or command.conversation != conversation
        if elsewhere and (not before or events[0].seq < before):
            text = f"I was told to stop, so I dropped what you wrote last. {RETRY}"
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=conversation))
    dropped = {queue: tx.failing.drop(queue, before) for queue in _DROPPED}
    if any(dropped.values()):
        _end_waits(tx)
    return ", ".join(count(number, queue.noun) for queue, number in dropped.items() if number)


def _end_waits(tx: Tx) -> None:
    """Spares new work the wait that the dropped work has earned. A time that was stated stands."""
    for label, outage in tx.state.get(keys.OUTAGES).items():
        if not outage.stated:
            minds.set_outage(tx, label, replace(outage, until=min(tx.now, outage.until)))


def drop_failing(tx: Tx, agent: Agent, command: Event) -> int:
    """Drops a conversation's earlier messages if their turns fail, and returns how many."""
    where, stopped = command.conversation, 0
    turn = tx.turns.running().get(Lane.CONVERSATION)
    if turn and turn.conversation == where and _is_stuck(tx, turn):
        stopped = len(tx.inbox.messages_of(turn))
        end(tx, agent, turn)
    waiting = tx.inbox.waiting_messages().get(where, [])
    outages = tx.state.get(keys.OUTAGES).values()
    down = any(standing(outage, Lane.CONVERSATION, tx.now) for outage in outages)
    failing = any(event.failures or event.crashes or (down and event.turn) for event in waiting)
    if waiting and (stopped or failing):
        return stopped + tx.failing.drop(waiting[0].queue, command.seq, where)
    return stopped
