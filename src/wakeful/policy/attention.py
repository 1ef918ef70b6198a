"""Sleep, quiet hours, and when a digest is due."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from wakeful.config.settings import Settings
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.spans import Span, covering, joined

_MEETING = "a meeting"


@dataclass(frozen=True)
class Sleep:
    since: float
    until: float | None
    reason: str = ""
    meeting: bool = False
    woken: bool = False
    """Whether the owner ended it, and so asked for its digest."""

    def lasts(self, now: float) -> bool:
        return self.until is None or now < self.until


@dataclass(frozen=True)
class Occasion:
    """What a digest covers. With neither, it is a routine one."""

    sleep: Sleep | None = None
    night: Span | None = None


@dataclass(frozen=True)
class Attention:
    sleep: Sleep | None = None
    quiet: Span | None = None
    due: Occasion | None = None
    worth_a_model: bool = False
    next_digest: float | None = None

    @property
    def holds_messages(self) -> bool:
        return bool(self.sleep or self.quiet)


def local(now: float, zone: tzinfo, days: int, minutes: int) -> float:
    """Returns the instant that is `minutes` past the owner's midnight, `days` from today."""
    midnight = datetime.fromtimestamp(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    return (midnight + timedelta(days=days, minutes=minutes)).timestamp()


def next_at(minutes: int, zone: tzinfo, now: float) -> float:
    return next(at for days in (0, 1) if (at := local(now, zone, days, minutes)) > now)


def quiet_spans(settings: Settings, now: float) -> list[Span]:
    """Returns the quiet hours of the week before and the week to come."""
    week = tuple(map(settings.quiet.starting_on, range(7)))
    return _spans(week, settings.zone, local(now, settings.zone, 0, 12 * 60))


@lru_cache(maxsize=64)
def _spans(week: tuple[tuple[int, int] | None, ...], zone: tzinfo, noon: float) -> list[Span]:
    today = datetime.fromtimestamp(noon, zone).weekday()
    return joined(
        [local(noon, zone, days, minutes) for minutes in hours]
        for days in range(-7, 8)
        if (hours := week[(today + days) % 7])
    )


@lru_cache(maxsize=64)
def _slots(times: tuple[int, ...], zone: tzinfo, noon: float) -> list[float]:
    return [local(noon, zone, days, minutes) for days in (-1, 0, 1) for minutes in times]


def next_sleep(
    sleep: Sleep | None, meetings: Sequence[Span], woken_at: float, now: float
) -> Sleep | None:
    """Returns the sleep as the calendar has it.

    A meeting that the owner woke from stays ignored.
    """
    meeting = covering(meetings, now)
    if meeting and meeting.start <= woken_at:
        meeting = None
    if sleep and (sleep.woken or (sleep.lasts(now) and not sleep.meeting)):
        return sleep
    if meeting:
        return Sleep(sleep.since if sleep else meeting.start, meeting.end, _MEETING, meeting=True)
    return replace(sleep, until=now) if sleep and sleep.lasts(now) else sleep


@dataclass(frozen=True)
class Backlog:
    """What a digest would have to tell."""

    oldest: float | None
    slept: Sleep | None
    """A sleep that has ended and has had no digest yet."""
    night_work: bool
    digested_at: float


def last_night(quiet: Sequence[Span], now: float) -> Span | None:
    return next((span for span in reversed(quiet) if span.end <= now), None)


def attention(
    sleep: Sleep | None, backlog: Backlog, quiet: Sequence[Span], settings: Settings, now: float
) -> Attention:
    around = _slots(settings.digest.times, settings.zone, local(now, settings.zone, 0, 12 * 60))
    slots = [at for at in around if not covering(quiet, at)]
    ahead = min((at for at in [*slots, *(span.end for span in quiet)] if at > now), default=None)
    state = Attention(quiet=covering(quiet, now), next_digest=ahead)
    if sleep and sleep.lasts(now):
        ends_quietly = sleep.until and covering(quiet, sleep.until)
        return replace(
            state, sleep=sleep, next_digest=ends_quietly[1] if ends_quietly else sleep.until
        )
    slept = backlog.slept
    if state.quiet:
        return replace(state, due=Occasion(slept) if slept and slept.woken else None)

    def owed(at: float, otherwise: bool = False) -> bool:
        waited = backlog.oldest is not None and backlog.oldest < at
        return backlog.digested_at < at <= now and (waited or otherwise)

    night = last_night(quiet, now)
    morning = night if night and owed(night.end, backlog.night_work) else None
    if slept or morning or any(map(owed, slots)):
        return replace(state, due=Occasion(slept, morning))
    return state


def fate_of_held(kind: Kind, state: Attention, *, addressed: bool = False) -> Delivery:
    """Decides on a message that nobody asked for: it goes out, goes in a digest, or stays held."""
    if not state.holds_messages:
        return Delivery.WAITING
    # An approval must show its exact actions and its buttons, so it follows the digest.
    # A digest goes to the first owner, so what is for another conversation follows it too.
    return Delivery.HELD if kind is Kind.APPROVAL or addressed else Delivery.DIGESTED
