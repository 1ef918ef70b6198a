"""What the runtime tells the owner by itself about work that waits."""

from wakeful.config.minds import DEFAULT
from wakeful.config.settings import Settings
from wakeful.domain.causes import Lane, Queue
from wakeful.domain.events import TERMINAL
from wakeful.domain.messages import Delivery, Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import moment, usd
from wakeful.policy.admission import TURNS_PER_HOUR, Hold, Situation
from wakeful.runtime.state import routes
from wakeful.store.transaction import Tx

NO_TOOLS = (
    "It can converse, but cannot read or write files, save progress or notify you. So background "
    "turns do not run: urgent events are relayed to you, and normal ones go in digests."
)


def explain(hold: Hold, situation: Situation, settings: Settings, now: float) -> str:
    """Explains a hold in the owner's terms, with what ends it."""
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
        case Reason.BUDGET_SPENT if money.total_binds(hold.queue.share):
            return (
                f"For today, this agent's part of the budget that all agents share is spent. "
                f"It renews at {until}; total.daily_usd in wakeful.toml sets it."
            )
        case Reason.BUDGET_SPENT:
            whose = (
                ""
                if hold.queue.lane is Lane.CONVERSATION or money.past(1)
                else " for background work"
            )
            rest = "" if money.past(1) else ", and one more request could cost more than is left"
            return (
                f"Today's budget{whose} is spent: {spent} is used{rest}. "
                f"It renews at midnight; {top_up}."
            )
        case Reason.BUDGET_LOW:
            return f"With {spent} used, the rest of today's budget is kept for replies; {top_up}."
        case Reason.NO_TOOLS:
            return f"The model cannot call tools. {NO_TOOLS} `wakeful doctor` tests it again."
        case Reason.ASLEEP if hold.queue.traits.waits_in_sleep:
            return f"That waits until {until or '`wakeful wake`'}, when the sleep ends."
        case Reason.DIGEST | Reason.ASLEEP:
            return f"The next digest comes {f'at {until}' if until else 'with `wakeful wake`'}."
        case Reason.LOGIN_CAP:
            return (
                f"This work has used its share of today's {situation.login_cap} background turns. "
                "budget.background_turns_per_day in wakeful.toml sets that number."
            )
        case Reason.OWNER_ACTIVE:
            when = f": at {until}, unless you write again" if until else ""
            return f"It starts once you are away{when}."
        case Reason.BUSY:
            return "It waits for `wakeful busy`, or for whatever else holds the busy lock."
        case Reason.TURN_CAP:
            return f"Background turns have reached their cap of {TURNS_PER_HOUR} an hour."
        case Reason.OUTAGE if situation.mind.outage:
            return (
                f"The model is failing ({situation.mind.outage.error}). The next try is at {until}."
            )
    sentence = hold.reason.sentence
    return sentence[0].upper() + sentence[1:] + (f", until {until}." if until else ".")


def kept(hold: Hold, situation: Situation, settings: Settings, now: float) -> str:
    what = "Your message is" if hold.queue.lane is Lane.CONVERSATION else "Waiting events are"
    return f"{explain(hold, situation, settings, now)} {what} kept for later."


def tell(tx: Tx, hold: Hold, situation: Situation, settings: Settings) -> bool:
    """Tells the owner of a hold, once for each episode and conversation.

    It returns whether it queued a notice. Whoever waits in the terminal is told there.
    """
    if not hold.episode or hold.conversation == TERMINAL:
        return False
    spent = hold.reason is Reason.BUDGET_SPENT
    # That background work has stopped does not yet tell the owner that replies have.
    scope = hold.queue.lane is Lane.CONVERSATION or situation.money.past(1) if spent else ""
    top_up = spent and not situation.money.total_binds(hold.queue.share)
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


def tell_of_fallback(tx: Tx, situation: Situation, cause: Queue) -> None:
    """Tells the owner that a mind is failing, which a working fallback would otherwise hide."""
    outage = situation.minds[situation.assigned.get(cause, DEFAULT)].outage
    if outage and outage.lasting:
        text = f"{outage.model} is failing ({outage.error}), so the fallback takes its turns."
        tx.outbox.add(
            Draft(kind=Kind.NOTICE, text=text, outside=True, once=f"fallback:{outage.since}")
        )
