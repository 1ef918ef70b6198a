"""Reads from the store what policy decides on."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from wakeful.config.minds import DEFAULT
from wakeful.config.settings import Settings, TotalSettings
from wakeful.domain.events import TERMINAL, Event, Queue
from wakeful.domain.turns import Lane
from wakeful.minds.loader import unready
from wakeful.policy.admission import BACKGROUND, HOUR, Pause, Situation
from wakeful.policy.autonomy import allowed_at
from wakeful.policy.batching import Waiting, sender_window
from wakeful.policy.budget import Money, day_of
from wakeful.policy.sharing import Pot
from wakeful.policy.triage import RULE_PART
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import lock
from wakeful.runtime.state import minds
from wakeful.runtime.state.sleep import attention
from wakeful.store.transaction import Tx
from wakeful.workspace.cause import MOST_MESSAGES

# Names in the store's state.
PAUSE = "pause"
PACING = "pacing"
TOP_UP = "top_up"
OWNER_AT = "owner_at"
HEARD_AT = "heard_at"
BUSY = "busy"
CROWDED = "crowded"
DISPLACED = "displaced"

_HABIT_MESSAGES = 100
_MOST_WAITING = 1000


def observe(
    tx: Tx, settings: Settings, problems: Mapping[str, str | None] | None = None
) -> Situation:
    """`problems` says what keeps each mind from being used, in place of the daemon's word."""
    waiting = {}
    for queue in tx.inbox.with_waiting([*BACKGROUND, Queue.DIGEST]):
        head = tx.inbox.head(queue)
        assert head
        awake = head.during_sleep and (queue is Queue.JOB or tx.inbox.all_during_sleep(queue))
        last = tx.inbox.last_arrival(queue)
        # Events that are only kept apart by their rule are batched and paced as any others.
        closed = bool(head.part) and not str(head.part).startswith(RULE_PART)
        waiting[queue] = Waiting(head.since, last, closed, during_sleep=awake)
    today = money(tx, settings)
    states = minds.states(tx, settings, today, problems or tx.state.get(minds.UNREADY) or {})
    logins = [mind.label for mind in settings.all_minds.values() if mind.unmetered]
    return Situation(
        money=today,
        messages=[_batch(tx, events, settings) for events in waiting_messages(tx).values()],
        waiting=waiting,
        running=tx.turns.running(),
        mind=states[DEFAULT],
        minds=states,
        assigned=minds.assigned(tx, settings),
        login_turns=tx.turns.causes_with(logins, today.day.start) if logins else (),
        login_cap=settings.budget.background_turns_per_day,
        pause=pause(tx),
        attention=attention(
            tx, settings, pile.first if (pile := waiting.get(Queue.DIGEST)) else None
        ),
        paced_until=(tx.state.get(PACING) or {}).get("until", 0),
        background_starts=tx.turns.background_starts(tx.now - HOUR),
        away_at=away_at(tx, settings),
        silent_at=silent_at(tx, settings),
        wake_at=wake_at(tx, settings) if Queue.AUTONOMY in waiting else 0,
        autonomy=settings.autonomy.enabled,
        busy=busy(tx),
        displaced=bool(tx.state.get(DISPLACED)),
        crowded=frozenset(map(Lane, tx.state.get(CROWDED) or [])),
    )


def away_at(tx: Tx, settings: Settings) -> float:
    return float(tx.state.get(OWNER_AT) or 0) + settings.idle.after


def silent_at(tx: Tx, settings: Settings) -> float:
    return float(tx.state.get(OWNER_AT) or 0) + settings.autonomy.silence


def wake_at(tx: Tx, settings: Settings) -> float:
    wakes = tx.turns.wakes(settings.autonomy.max_per_hour)
    return allowed_at([(t.started_at, t.ended_at or tx.now) for t in wakes], settings.autonomy)


def busy(tx: Tx) -> bool:
    return bool(tx.state.get(BUSY))


def observe_from_outside(tx: Tx, agent: Agent) -> Situation:
    """A daemon's word on its model counts, since its environment may hold a key that ours lacks."""
    if lock.running(agent.home):
        return observe(tx, agent.settings)
    return replace(observe(tx, agent.settings, unready_minds(agent)), crowded=frozenset())


def unready_minds(agent: Agent) -> dict[str, str | None]:
    return {name: unready(mind, agent.secrets) for name, mind in agent.settings.all_minds.items()}


def waiting_messages(tx: Tx) -> dict[str | None, list[Event]]:
    """For each conversation, the messages that its next turn would take."""
    batches: dict[str | None, list[Event]] = defaultdict(list)
    for event in tx.inbox.waiting(Queue.MESSAGE, _MOST_WAITING):
        batch = batches[event.conversation]
        if not batch or (event.part == batch[0].part and len(batch) < MOST_MESSAGES):
            batch.append(event)
    return batches


def _batch(tx: Tx, events: list[Event], settings: Settings) -> Waiting:
    first, last = events[0], max(events, key=lambda event: event.seq)
    window = 0.0
    # The terminal waits for each reply, so no follow-up can come from it.
    if last.conversation and last.conversation != TERMINAL:
        times = tx.inbox.message_times(last.conversation, last.sender, _HABIT_MESSAGES)
        window = sender_window(times, last.text, settings.batching)
    closed = bool(first.part) or len(events) == MOST_MESSAGES
    return Waiting(first.since, last.at, closed, first.conversation, window)


def money(tx: Tx, settings: Settings) -> Money:
    day = day_of(tx.now, settings.zone)
    spending = tx.ledger.since(day.start)
    today = Money(
        day,
        limit=settings.budget.daily_usd + (tx.state.get(TOP_UP) or {}).get(day.name, 0),
        spent=spending.usd - spending.reserved_usd,
        reserved=spending.reserved_usd,
        free=settings.mind.free,
        idle_share=settings.budget.idle_share,
        idle_used=spending.idle_usd,
        pot=_pot(tx, settings.total),
    )
    return replace(today, short=minds.short(tx, settings.mind, today))


def _pot(tx: Tx, total: TotalSettings) -> Pot | None:
    if total.daily_usd is None:
        return None
    day = day_of(tx.now, total.zone)
    own, others = tx.ledger.since(day.start), tx.ledger.of_others(day.start)
    reserved = sum(other.reserved_usd for other in others)
    return Pot(total.daily_usd, day.end, total.agents, own.usd, [o.usd for o in others], reserved)


def pause(tx: Tx) -> Pause | None:
    stored = tx.state.get(PAUSE)
    return Pause(**stored) if stored and tx.now < (stored["until"] or float("inf")) else None
