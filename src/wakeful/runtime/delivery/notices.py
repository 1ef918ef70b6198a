"""What the runtime tells the owner by itself: why work waits, and urgent events as they came."""

from wakeful.config.minds import DEFAULT
from wakeful.config.settings import Settings
from wakeful.domain.events import TERMINAL, Event, Queue
from wakeful.domain.messages import Delivery, Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import clip, count, moment, one_line, usd
from wakeful.domain.turns import share_of
from wakeful.policy.admission import TURNS_PER_HOUR, Hold, Situation
from wakeful.policy.relay import PERIOD, plan_relays
from wakeful.runtime.state import routes
from wakeful.store.transaction import Tx
from wakeful.tools.incidents import announced
from wakeful.workspace.wording import event_body

NO_TOOLS = (
    "It can converse, but cannot read or write files, save progress or notify you. So background "
    "turns do not run: urgent events are relayed as they come, and normal ones go in digests."
)
_RELAY_BYTES = 3000
_MERGED_SHOWN = 15


def explain(hold: Hold, situation: Situation, settings: Settings, now: float) -> str:
    """A hold in the owner's terms, with what ends it."""
    situation = situation.for_cause(hold.queue, now)
    money = situation.money
    until = moment(hold.until, settings.zone, now) if hold.until else ""
    spent = f"{usd(money.spent)} of {usd(money.limit)}"
    top_up = "`wakeful budget 2` or /budget 2 adds $2 for today"
    match hold.reason:
        case Reason.NO_MODEL:
            return str(situation.mind.unready)
        case Reason.PAUSED:
            return f"Paused{until and f' until {until}'}. `wakeful resume` or /resume ends that."
        case Reason.BUDGET_SPENT if money.total_binds(share_of(hold.queue)):
            return (
                f"For today, this agent's part of the budget that all agents share is spent. "
                f"It renews at {until}; total.daily_usd in wakeful.toml sets it."
            )
        case Reason.BUDGET_SPENT:
            whose = "" if hold.queue is Queue.MESSAGE or money.past(1) else " for background work"
            rest = "" if money.past(1) else ", and one more request could cost more than is left"
            return (
                f"Today's budget{whose} is spent: {spent} is used{rest}. "
                f"It renews at midnight; {top_up}."
            )
        case Reason.BUDGET_LOW:
            return f"With {spent} used, the rest of today's budget is kept for you; {top_up}."
        case Reason.NO_TOOLS:
            return f"The model cannot call tools. {NO_TOOLS} `wakeful doctor` tests it again."
        case Reason.ASLEEP if hold.queue is not Queue.DIGEST:
            return f"That waits until {until or '`wakeful wake`'}, when the sleep ends."
        case Reason.DIGEST | Reason.ASLEEP:
            return f"The next digest comes {f'at {until}' if until else 'with `wakeful wake`'}."
        case Reason.LOGIN_CAP:
            return (
                f"Background turns have had their part of today's {situation.login_cap}; "
                "budget.background_turns_per_day sets it."
            )
        case Reason.TURN_CAP:
            return f"Background turns have reached their cap of {TURNS_PER_HOUR} an hour."
        case Reason.OUTAGE if situation.mind.outage:
            return (
                f"The model is failing ({situation.mind.outage.error}). The next try is at {until}."
            )
    sentence = hold.reason.sentence
    return sentence[0].upper() + sentence[1:] + (f", until {until}." if until else ".")


def kept(hold: Hold, situation: Situation, settings: Settings, now: float) -> str:
    what = "Your message is" if hold.queue is Queue.MESSAGE else "Waiting events are"
    return f"{explain(hold, situation, settings, now)} {what} kept for later."


def tell(tx: Tx, hold: Hold, situation: Situation, settings: Settings) -> bool:
    """Once for each episode and conversation. Whoever waits in the terminal is told there."""
    if not hold.episode or hold.conversation == TERMINAL:
        return False
    spent = hold.reason is Reason.BUDGET_SPENT
    # That background work has stopped does not yet tell the owner that replies have.
    scope = hold.queue is Queue.MESSAGE or situation.money.past(1) if spent else ""
    top_up = spent and not situation.money.total_binds(share_of(hold.queue))
    where = hold.conversation or routes.first(tx, settings)
    once = f"{hold.reason}:{hold.episode}:{scope}:{where}"
    # A notice that waits for a digest has told the owner nothing yet.
    if hold.conversation and tx.outbox.has(once, Delivery.HELD, Delivery.DIGESTED):
        once += ":asked"
    return tx.outbox.add(
        Draft(
            kind=Kind.NOTICE,
            text=kept(hold, situation, settings, tx.now),
            conversation=hold.conversation,
            outside=hold.reason is Reason.OUTAGE,
            buttons=[("Add $1", "/budget 1"), ("Add $5", "/budget 5")] if top_up else [],
            once=once,
        )
    )


def relay(tx: Tx) -> tuple[bool, float | None]:
    """Queues the relays that are due. Returns whether there were any, and the next deadline."""
    due_at = tx.alerts.next_relay()
    if due_at is None or due_at > tx.now:
        return False, due_at
    since = tx.now - PERIOD
    singles, merged = (tx.outbox.of_kind(kind, since) for kind in (Kind.RELAY, Kind.MERGED_RELAY))
    plan = plan_relays([message.at for message in singles], [message.at for message in merged])
    if plan.singles:
        for event in tx.alerts.relays_due(plan.singles):
            tx.outbox.add(
                Draft(
                    kind=Kind.RELAY,
                    text=_whole(event),
                    bypasses_hold=True,
                    outside=True,
                    event=event.seq,
                )
            )
            tx.alerts.relayed(event)
            announced(tx, [event])
        return True, None
    if plan.merge_at > tx.now:
        return False, plan.merge_at
    shown = tx.alerts.relays_due(_MERGED_SHOWN)
    total = tx.alerts.relayed()
    announced(tx, shown)
    lines = [f"{count(total, 'more urgent event')}:"]
    lines += [f"- {one_line(f'{event.type}: {event_body(event)}', 160)}" for event in shown]
    if total > len(shown):
        lines.append(f"and {total - len(shown):,} others; `wakeful events` lists them.")
    tx.outbox.add(
        Draft(kind=Kind.MERGED_RELAY, text="\n".join(lines), bypasses_hold=True, outside=True)
    )
    return True, None


def _whole(event: Event) -> str:
    return clip(f"Urgent event {event.type}\n{event_body(event)}".strip(), _RELAY_BYTES)


def tell_of_fallback(tx: Tx, situation: Situation, cause: Queue) -> None:
    """Or a refused key would go unnoticed for as long as the fallback works."""
    outage = situation.minds[situation.assigned.get(cause, DEFAULT)].outage
    if outage and outage.lasting:
        text = f"{outage.model} is failing ({outage.error}), so the fallback takes its turns."
        tx.outbox.add(
            Draft(kind=Kind.NOTICE, text=text, outside=True, once=f"fallback:{outage.since}")
        )
