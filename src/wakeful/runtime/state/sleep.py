"""The owner's do-not-disturb, as the store holds it, and the messages that it holds back."""

from dataclasses import asdict, replace

from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival, Queue, Triage
from wakeful.domain.messages import Delivery, Kind, Message
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import Span
from wakeful.domain.text import moment, one_line, span
from wakeful.policy import attention as policy
from wakeful.policy.attention import Attention, Backlog, Sleep
from wakeful.policy.triage import OWN
from wakeful.store.transaction import Tx

# Names in the store's state.
MEETINGS = "meetings"
SLEPT = "slept"
DIGESTED_AT = "digested_at"
DIGESTING = "digesting"
_SLEEP = "sleep"
_WOKEN_AT = "woken_at"


def _stored(tx: Tx, name: str) -> Sleep | None:
    return Sleep(**stored) if (stored := tx.state.get(name)) else None


def _meetings(tx: Tx) -> list[Span]:
    return [Span(*meeting) for meeting in tx.state.get(MEETINGS) or []]


def present(tx: Tx) -> Sleep | None:
    woken_at = tx.state.get(_WOKEN_AT) or 0
    return policy.next_sleep(_stored(tx, _SLEEP), _meetings(tx), woken_at, tx.now)


def asleep(tx: Tx) -> bool:
    return bool((sleep := present(tx)) and sleep.lasts(tx.now))


def fall_asleep(tx: Tx, settings: Settings, until: float | None, reason: str) -> str:
    if until is not None and until <= tx.now:
        raise BadInput("a sleep needs to be longer than nothing")
    advance(tx)
    before = _stored(tx, _SLEEP)
    sleep = Sleep(before.since if before else tx.now, until, one_line(reason, 100))
    tx.state.set(_SLEEP, asdict(sleep))
    end = "you wake me"
    if until:
        end = f"{moment(until, settings.zone, tx.now)}, in {span(until - tx.now)}"
    return f"Asleep until {end}. Your messages and urgent events pass; the rest goes in a digest."


def wake(tx: Tx) -> bool:
    """False if there was no sleep to end. The engine makes the digest."""
    advance(tx)
    tx.digest_items.end_cleared(None)
    if sleep := _stored(tx, _SLEEP):
        tx.state.set(_SLEEP, asdict(replace(sleep, until=tx.now, woken=True)))
        tx.state.set(_WOKEN_AT, tx.now)
        advance(tx)
    elif sleep := _stored(tx, SLEPT):
        # It ended in quiet hours, and its digest was waiting for the morning.
        tx.state.set(SLEPT, asdict(replace(sleep, woken=True)))
    elif tx.inbox.waiting(Queue.DIGEST, 1) and not tx.state.get(DIGESTING):
        # With no sleep to end, it asks for the digest of what waits.
        sleep = Sleep(tx.now, tx.now, woken=True)
        tx.state.set(SLEPT, asdict(sleep))
    return sleep is not None


def digest_coming(tx: Tx) -> bool:
    slept = _stored(tx, SLEPT)
    return bool(tx.state.get(DIGESTING) or (slept and slept.woken and not present(tx)))


def advance(tx: Tx) -> float | None:
    """Begins and ends sleeps as the clock and the calendar say. Returns when to look again."""
    sleep = present(tx)
    if sleep and not sleep.lasts(tx.now):
        # What came while no engine ran belongs in the digest too.
        tx.digest_items.divert(Reason.ASLEEP)
        tx.periods.keep("sleep", sleep.since, sleep.until, sleep.reason)
        earlier = _stored(tx, SLEPT)
        tx.state.set(SLEPT, asdict(replace(sleep, since=(earlier or sleep).since)))
        sleep = None
    tx.state.set(_SLEEP, sleep and asdict(sleep))
    starts = [meeting.start for meeting in _meetings(tx) if meeting.start > tx.now]
    return min(filter(None, [sleep.until if sleep else None, *starts]), default=None)


def attention(tx: Tx, settings: Settings, oldest: float | None) -> Attention:
    quiet = policy.quiet_spans(settings, tx.now)
    night = policy.last_night(quiet, tx.now)
    digested_at = tx.state.get(DIGESTED_AT) or 0
    work = bool(night and night.end > digested_at and tx.turns.worked(*night))
    backlog = Backlog(oldest, _stored(tx, SLEPT), work, digested_at)
    found = policy.attention(present(tx), backlog, quiet, settings, tx.now)
    if not found.due or tx.state.get(DIGESTING):
        return replace(found, due=None)
    return replace(found, worth_a_model=tx.digest_items.has_others())


def admit_messages(tx: Tx, state: Attention) -> bool:
    """Lets unasked messages through, or makes them items of the next digest."""
    changed = False
    for message in tx.outbox.held():
        if not state.holds_messages:
            tx.outbox.change(message, state=Delivery.WAITING)
        elif message.kind is Kind.APPROVAL:
            # It must show its exact actions and its buttons, so it follows the digest.
            continue
        else:
            tx.outbox.change(message, state=Delivery.DIGESTED)
            tx.inbox.add([_as_item(tx, message)])
        changed = True
    return changed


def _as_item(tx: Tx, message: Message) -> tuple[Arrival, Triage]:
    """An incident's end replaces its announcement. No other message replaces one."""
    key = message.key and f"message:{message.key}"
    earlier = tx.inbox.latest_with_key(RUNTIME, key) if key else None
    if earlier and not earlier.state.ended and tx.incidents.get(message.key):
        key = None
    item = Arrival(
        channel=RUNTIME,
        type=f"wakeful.{message.kind}",
        id=f"message-{message.id}",
        key=key,
        text=message.text,
    )
    weight = OWN - (message.kind is Kind.NOTICE)
    return item, Triage(Queue.DIGEST, Reason.HELD_MESSAGE, weight=weight)
