"""Does what the owner asks for. The CLI, the chat commands and the dashboard all call these.

What needs the tools is imported where it is used, since `pause` and `emit` should not load them.
"""

from math import isclose

from wakeful.domain.causes import CAUSES, Share
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival, Event, Triage
from wakeful.domain.reasons import Reason
from wakeful.domain.text import count, moment, usd
from wakeful.policy.admission import Pause
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.command import answer_of
from wakeful.runtime.delivery import incidents
from wakeful.runtime.reports import forecast
from wakeful.runtime.state import minds, routes, situation, sleep
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.workspace.audience import Audience

NOT_ASLEEP = "There is no sleep to end."
_POKES = next(queue for queue in CAUSES if queue.traits.reason is Reason.POKED)


def pause(tx: Tx, agent: Agent, seconds: float | None) -> str:
    if seconds == 0:
        raise BadInput("give a pause a length above zero, such as 2h")
    until = tx.now + seconds if seconds else None
    before = situation.pause(tx)
    since = before.since if before else tx.now
    tx.state.set(keys.PAUSE, Pause(since, until))
    tx.periods.keep("pause", since, until)
    end = moment(until, agent.settings.zone, tx.now) if until else "you resume"
    return (
        f"Paused until {end}. No model request is made; messages and events are kept. "
        "`wakeful resume` or /resume ends the pause."
    )


def resume(tx: Tx, _: Agent) -> str:
    if paused := situation.pause(tx):
        tx.periods.keep("pause", paused.since, tx.now)
    held = paused or tx.state.get(keys.OUTAGES) or tx.state.get(keys.REFUSED_FILES)
    tx.state.clear(keys.PAUSE)
    tx.state.clear(keys.OUTAGES)
    tx.state.clear(keys.CONTEXTS)
    tx.state.clear(keys.REFUSED_FILES)
    return "Resumed." if held else "It was not paused."


def stop(tx: Tx, agent: Agent, command: Event | None = None, only: int | None = None) -> str:
    """Ends the running turns, and drops what waits for one. Later messages than `command` stay.

    A button names the turn that it shows in `only`, so a press that comes late stops no other.
    """
    from wakeful.runtime.controls import stopping
    from wakeful.runtime.turns.end import RETRY

    turns = [turn for turn in tx.turns.running().values() if only in (None, turn.id)]
    lines = [stopping.stop_turn(tx, agent, turn) for turn in turns]
    if only is not None:
        return " ".join(lines) or f"Turn {only} is not running, so nothing was stopped."
    if dropped := stopping.drop_waiting(tx, command):
        lines.append(f"Dropped what waited: {dropped}.")
        if not any(RETRY in line for line in lines):
            lines.append(RETRY)
    return " ".join(lines) or "No turn is running."


def poke(tx: Tx, _: Agent) -> None:
    """Asks for a background turn now. Pokes that wait together become one."""
    arrival = Arrival(channel=RUNTIME, type="poke", key="poke", outside=False)
    tx.inbox.add([(arrival, Triage(_POKES, Reason.OWNER))])


def after_poke(tx: Tx, agent: Agent) -> str:
    """Says what comes of the poke that has just been committed. It needs a read transaction."""
    poked = tx.inbox.latest_with_key(RUNTIME, "poke")
    assert poked
    answer = f"Poked. {forecast.of_new_event(tx, agent, poked)}"
    if sleep.attention(tx, agent.settings).holds_messages:
        answer += " What it says waits for a digest."
    # The forecast quotes the error of a model that is failing.
    return answer_of(answer, outside=bool(tx.state.get(keys.OUTAGES)))


def fall_asleep(tx: Tx, agent: Agent, until: float | None, reason: str) -> str:
    return sleep.fall_asleep(tx, agent.settings, until, reason)


def wake(tx: Tx, agent: Agent, asked_in: str | None) -> str:
    """Ends the sleep. Where the digest is about to arrive, that is answer enough."""
    if not sleep.wake(tx):
        return NOT_ASLEEP
    if asked_in and asked_in != routes.first(tx, agent.settings):
        return "Awake. The digest goes to the chat where you get my notices, not to this one."
    return ""


def snooze(tx: Tx, agent: Agent, name: str | None, seconds: float) -> str:
    lists_keys = not name and bool(tx.state.get(keys.SNOOZES) or tx.incidents.latest(1))
    return answer_of(incidents.snooze(tx, agent.settings, name, seconds), outside=lists_keys)


def switch_mind(tx: Tx, agent: Agent, name: str) -> str:
    return minds.switch(tx, agent.settings, name)


def wakequiet(tx: Tx, _: Agent, typed: str) -> str:
    if (setting := typed.lower()) in ("on", "off"):
        tx.state.set(keys.ANNOUNCE_TURNS, setting == "off")
    elif typed:
        raise BadInput("give wakequiet either on or off")
    if tx.state.get(keys.ANNOUNCE_TURNS):
        return "wakequiet is off: after each background turn, you get a line on why it ran."
    return "wakequiet is on: a background turn writes to you only if it has something to say."


def new_conversation(tx: Tx, agent: Agent, command: Event, rest: str) -> str:
    from wakeful.runtime.controls import stopping
    from wakeful.runtime.turns.end import RETRY

    tx.state.set(keys.NEW_CONVERSATION.of(command.conversation), keys.Fresh(command.seq, tx.now))
    answer = "New conversation. My files and notes stay."
    if dropped := stopping.drop_failing(tx, agent, command):
        answer += f" Dropped {count(dropped, 'message')} that could not be answered; {RETRY}"
    if rest:
        answer += " The rest of that line was not sent; send it by itself."
    return answer


def budget(tx: Tx, agent: Agent, top_up: float | None, shown: float | None = None) -> str:
    """`shown` is the limit that a page showed, so a press that is sent again adds nothing more."""
    money = situation.money(tx, agent.settings)
    if top_up and shown is not None and not isclose(shown, money.limit, abs_tol=0.001):
        raise BadInput(f"today's budget has changed to {usd(money.limit)}, so nothing was added")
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


def retry(tx: Tx, _: Agent, event_id: str | None) -> str:
    event = tx.inbox.get(event_id) if event_id else None
    if event_id and not event:
        raise BadInput(f"there is no event {event_id!r}")
    return f"Put {count(tx.failing.retry(event), 'event')} back in the inbox."


def cancel(tx: Tx, agent: Agent, name: str, conversation: str | None) -> str:
    if not name:
        raise BadInput("give a name from /jobs, as in /cancel r1; /stop ends the running turn")
    routine_book.check_may_cancel(tx, Audience(tx, agent.settings, conversation), name)
    named = [one for one in routine_book.all_set(tx) if one.name.lower() == name.lower()]
    outside = any(one.outside for one in named)
    return answer_of(routine_book.cancel(tx, name), outside=outside)


def show_approvals(tx: Tx, agent: Agent, number: str, conversation: str | None) -> str:
    from wakeful.runtime.permissions import approvals

    audience = Audience(tx, agent.settings, conversation)
    if number:
        shown = [approvals.find(tx, number, audience)]
        text = approvals.describe(tx, shown[0])
    else:
        shown = approvals.waiting_for(tx, audience)
        text = approvals.listing(tx, shown)
    asking = [tx.turns.get(approval.turn) for approval in shown]
    return answer_of(text, outside=any(not turn or turn.exposed for turn in asking))


def approve(
    tx: Tx,
    agent: Agent,
    number: str,
    conversation: str | None,
    always: bool,
    shown: str | None = None,
) -> None:
    """Gives the approval. The engine runs its actions next, and reports the result."""
    from wakeful.runtime.permissions import approvals

    approvals.approve(tx, agent, number, conversation, always=always, shown=shown)


def revoke(tx: Tx, _: Agent, name: str, holder: str) -> str:
    from wakeful.runtime.permissions import approvals

    return approvals.revoke(tx, name, holder)


def deny(tx: Tx, agent: Agent, number: str, conversation: str | None) -> str:
    from wakeful.runtime.permissions import approvals

    return approvals.deny(tx, agent, number, conversation)
