"""The owner's do-not-disturb, as the store holds it."""

from dataclasses import replace

from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import Span
from wakeful.domain.text import moment, one_line, span
from wakeful.policy import attention as policy
from wakeful.policy.attention import Attention, Backlog, Sleep
from wakeful.store import keys
from wakeful.store.transaction import Tx


def present(tx: Tx) -> Sleep | None:
    woken_at = tx.state.get(keys.WOKEN_AT)
    return policy.next_sleep(
        tx.state.get(keys.SLEEP), tx.state.get(keys.MEETINGS), woken_at, tx.now
    )


def asleep(tx: Tx) -> bool:
    return bool((sleep := present(tx)) and sleep.lasts(tx.now))


def fall_asleep(tx: Tx, settings: Settings, until: float | None, reason: str) -> str:
    if until is not None and until <= tx.now:
        raise BadInput("a sleep needs to be longer than nothing")
    advance(tx)
    before = tx.state.get(keys.SLEEP)
    sleep = Sleep(before.since if before else tx.now, until, one_line(reason, 100))
    tx.state.set(keys.SLEEP, sleep)
    end = "you wake me"
    if until:
        end = f"{moment(until, settings.zone, tx.now)}, in {span(until - tx.now)}"
    return f"Asleep until {end}. Your messages and urgent events pass; the rest goes in a digest."


def wake(tx: Tx) -> bool:
    """Ends the sleep, or asks for the digest of what waits.

    It returns False if there is neither. The engine makes the digest.
    """
    advance(tx)
    tx.digest_items.end_cleared(None)
    if sleep := tx.state.get(keys.SLEEP):
        tx.state.set(keys.SLEEP, replace(sleep, until=tx.now, woken=True))
        tx.state.set(keys.WOKEN_AT, tx.now)
        advance(tx)
    elif sleep := tx.state.get(keys.SLEPT):
        # It ended in quiet hours, and its digest was waiting for the morning.
        tx.state.set(keys.SLEPT, replace(sleep, woken=True))
    elif tx.digest_items.oldest() is not None and not tx.state.get(keys.DIGESTING):
        # With no sleep to end, it asks for the digest of what waits.
        sleep = Sleep(tx.now, tx.now, woken=True)
        tx.state.set(keys.SLEPT, sleep)
    return sleep is not None


def digest_coming(tx: Tx) -> bool:
    slept = tx.state.get(keys.SLEPT)
    return bool(tx.state.get(keys.DIGESTING) or (slept and slept.woken and not present(tx)))


def advance(tx: Tx) -> float | None:
    """Begins and ends sleeps as the clock and the calendar say. Returns when to look again."""
    sleep = present(tx)
    if sleep and not sleep.lasts(tx.now):
        # What came while no engine ran belongs in the digest too.
        tx.digest_items.divert(Reason.ASLEEP)
        tx.periods.keep("sleep", sleep.since, sleep.until, sleep.reason)
        earlier = tx.state.get(keys.SLEPT)
        tx.state.set(keys.SLEPT, replace(sleep, since=(earlier or sleep).since))
        sleep = None
    tx.state.set(keys.SLEEP, sleep)
    starts = [meeting.start for meeting in tx.state.get(keys.MEETINGS) if meeting.start > tx.now]
    return min(filter(None, [sleep.until if sleep else None, *starts]), default=None)


def attention(tx: Tx, settings: Settings) -> Attention:
    quiet = policy.quiet_spans(settings, tx.now)
    night = policy.last_night(quiet, tx.now)
    digested_at = tx.state.get(keys.DIGESTED_AT)
    work = bool(night and night.end > digested_at and _has_night_work(tx, night))
    backlog = Backlog(tx.digest_items.oldest(), tx.state.get(keys.SLEPT), work, digested_at)
    found = policy.attention(present(tx), backlog, quiet, settings, tx.now)
    if not found.due or tx.state.get(keys.DIGESTING):
        return replace(found, due=None)
    return replace(found, worth_a_model=tx.digest_items.has_others())


def _has_night_work(tx: Tx, night: Span) -> bool:
    """Says whether the morning has work to report, also work from the evening before."""
    away = tx.state.get(keys.AWAY) or keys.Away()
    untold = (one.turns[-1] for one in away.tasks if one.turns and not one.told)
    if any(turn and turn.started_at < night.end for turn in map(tx.turns.get, untold)):
        return True
    return bool(tx.turns.worked(*night))
