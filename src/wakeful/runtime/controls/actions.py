"""What the owner can do. The CLI and chat commands are thin faces on these."""

from dataclasses import replace

from wakeful.domain.causes import Queue, Share
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, TERMINAL, Arrival, Event, Triage
from wakeful.domain.reasons import Reason
from wakeful.domain.routines import RoutineKind
from wakeful.domain.text import count, iso, moment, usd
from wakeful.domain.turns import Outcome
from wakeful.policy.admission import Pause
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.arguments import time_and_text
from wakeful.runtime.reports.why import forecast
from wakeful.runtime.state import situation
from wakeful.runtime.state.sleep import attention
from wakeful.runtime.turns.end import RETRY, end_turn
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book

NOT_ASLEEP = "There is no sleep to end."


def pause(tx: Tx, agent: Agent, seconds: float | None) -> str:
    if seconds == 0:
        raise BadInput("a pause needs to be longer than nothing")
    until = tx.now + seconds if seconds else None
    before = situation.pause(tx)
    since = before.since if before else tx.now
    tx.state.set(keys.PAUSE, Pause(since, until))
    tx.periods.keep("pause", since, until)
    end = moment(until, agent.settings.zone, tx.now) if until else "you resume"
    return f"Paused until {end}. No model request is made; messages and events are kept."


def resume(tx: Tx) -> str:
    if paused := situation.pause(tx):
        tx.periods.keep("pause", paused.since, tx.now)
    held = paused or tx.state.get(keys.OUTAGES)
    tx.state.clear(keys.PAUSE)
    tx.state.clear(keys.OUTAGES)
    return "Resumed." if held else "It was not paused."


def stop(tx: Tx, agent: Agent) -> str:
    lines = []
    for turn in tx.turns.running().values():
        end_turn(tx, agent, turn.id, Outcome.STOPPED)
        lines.append(f"Stopped turn {turn.id}.")
        if any(event.outside for event in tx.inbox.of_turn(turn.id, 2)):
            lines.append(f"Its events are set aside; {RETRY}")
    return " ".join(lines) or "No turn is running."


def poke(tx: Tx, agent: Agent) -> str:
    arrival = Arrival(channel=RUNTIME, type="poke", key="poke", outside=False)
    tx.inbox.add([(arrival, Triage(Queue.POKE, Reason.OWNER))])
    held = attention(tx, agent.settings).holds_messages
    return f"Poked. {forecast(tx, agent, Queue.POKE)}" + " What it says waits for a digest." * held


def wakequiet(tx: Tx, typed: str) -> str:
    if (setting := typed.lower()) in ("on", "off"):
        tx.state.set(keys.ANNOUNCE_TURNS, setting == "off")
    elif typed:
        raise BadInput("wakequiet is on or off")
    if tx.state.get(keys.ANNOUNCE_TURNS):
        return "wakequiet is off: each background turn posts its cause and outcome."
    return "wakequiet is on: background turns post only what they have to say."


def new_conversation(tx: Tx, command: Event) -> str:
    tx.state.set(keys.NEW_CONVERSATION.of(command.conversation), keys.Fresh(command.seq, tx.now))
    return "New conversation. My files and notes stay."


def budget(tx: Tx, agent: Agent, top_up: float | None) -> str:
    money = situation.money(tx, agent.settings)
    added = ""
    if top_up:
        earlier = money.limit - agent.settings.budget.daily_usd
        tx.state.set(keys.TOP_UP, {money.day.name: earlier + top_up})
        money = situation.money(tx, agent.settings)
        added = f"Added {usd(top_up)} for today. "
    used = money.spent + money.reserved
    left = usd(max(0, money.limit - used))
    if money.total_binds(Share.CONVERSATION):
        shared = usd(max(0, money.pot_left(Share.CONVERSATION)))
        left = f"of the budget that all agents share (total.daily_usd), only {shared}"
    return f"{added}{usd(used)} of {usd(money.limit)} is used today; {left} is left."


def retry(tx: Tx, event_id: str | None) -> str:
    event = tx.inbox.get(event_id) if event_id else None
    if event_id and not event:
        raise BadInput(f"there is no event {event_id!r}")
    return f"Put {count(tx.inbox.retry(event), 'event')} back in the inbox."


def remind(tx: Tx, agent: Agent, typed: str, conversation: str | None) -> str:
    zone = agent.settings.zone
    at, text = time_and_text(typed, zone, tx.now)
    routine = routine_book.drafted(
        RoutineKind.JOB, {"at": iso(at, zone), "message": text}, zone, tx.now
    )
    # Nobody may be looking at the terminal by then.
    routine = replace(routine, conversation=None if conversation == TERMINAL else conversation)
    return routine_book.receipt(routine_book.add(tx, routine), zone, tx.now)
