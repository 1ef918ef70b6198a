"""Why and when an agent would wake by itself, and the limits on that."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from wakeful.config.autonomy import AutonomySettings, DriveSettings
from wakeful.config.settings import Settings
from wakeful.domain.spans import DAY
from wakeful.policy import drives
from wakeful.policy.drives import Drive

DORMANT_AFTER = 14 * 86400.0
_HOUR = 3600.0
_NOISE_SECONDS = (2 * _HOUR, 6 * _HOUR)
# How urgent each kind of desire is. A drive's is its level.
_IMPULSE_URGENCY = 0.9
_CONFLICT_BONUS = 0.15
_THREAD_URGENCY = 0.8
_THREAD_RIPENS = 3 * DAY


class WakeKind(StrEnum):
    """What causes an autonomous turn, in order of precedence. The values name the switches."""

    IMPULSE = "impulses"
    DRIVE = "drives"
    CONFLICT = "conflicts"
    DESIRE = "desires"
    NOISE = "noise"
    ELAPSED = "elapsed"

    @property
    def word(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class AutonomyState:
    """All that autonomy remembers."""

    born: float
    since: float
    """The end of the last wake, or the last edit of the checklist."""
    luck: float
    """From 0 to 1; drawn anew after each wake."""
    fruitless: int = 0
    drives: Mapping[str, Drive] = field(default_factory=dict)
    threads: Mapping[str, float | None] = field(default_factory=dict)
    """Since when each has been open; None once it has had its wake."""
    seen: int | None = None
    """The last event that the drives have felt."""


@dataclass(frozen=True)
class WakeCause:
    kind: WakeKind
    at: float
    drives: tuple[str, ...] = ()
    thread: str | None = None
    urgency: float = 0


def _pairs(declared: Mapping[str, DriveSettings]) -> list[tuple[str, ...]]:
    return sorted({tuple(sorted((n, d.opposes))) for n, d in declared.items() if d.opposes})


def _reach(state: AutonomyState, settings: Settings, names: Sequence[str], level: float) -> float:
    return max(drives.reaches(state.drives[name], settings.drives[name], level) for name in names)


def desires(state: AutonomyState, settings: Settings, now: float) -> list[WakeCause]:
    """Returns the desires, most urgent first, each with the time at which it passes `urgency`."""
    needed, conflict = settings.autonomy.urgency, settings.autonomy.conflict
    levels = {n: drives.level(state.drives[n], d, now) for n, d in settings.drives.items()}
    found = []
    for name, level in levels.items():
        at, impulse = (
            _reach(state, settings, [name], needed),
            drives.impulse_at(state.drives[name], now),
        )
        if impulse <= now:
            level = max(level, _IMPULSE_URGENCY)
            at = min(at, impulse) if needed <= _IMPULSE_URGENCY else at
        found.append(WakeCause(WakeKind.DESIRE, at, (name,), urgency=level))
    for pair in _pairs(settings.drives):
        lower = min(levels[name] for name in pair)
        at = _reach(state, settings, pair, max(conflict, needed - _CONFLICT_BONUS))
        urgency = min(1, lower + _CONFLICT_BONUS) if lower >= conflict - 1e-9 else 0
        found.append(WakeCause(WakeKind.DESIRE, at, pair, urgency=urgency))
    for thread, since in state.threads.items():
        if since is not None:
            ripe = since + _THREAD_RIPENS * needed / _THREAD_URGENCY
            at = ripe if needed <= _THREAD_URGENCY else math.inf
            urgency = _THREAD_URGENCY * min(1, (now - since) / _THREAD_RIPENS)
            found.append(WakeCause(WakeKind.DESIRE, at, thread=thread, urgency=urgency))
    return sorted(found, key=lambda desire: -desire.urgency)


def _all(state: AutonomyState, settings: Settings, now: float) -> Iterator[WakeCause]:
    limits = settings.autonomy

    def after(low: float, high: float) -> float:
        return state.since + _doubled(low + state.luck * (high - low), state.fruitless)

    for name in settings.drives:
        yield WakeCause(WakeKind.IMPULSE, drives.impulse_at(state.drives[name], now), (name,))
    for name, drive in settings.drives.items():
        yield WakeCause(WakeKind.DRIVE, _reach(state, settings, [name], drive.threshold), (name,))
    for pair in _pairs(settings.drives):
        yield WakeCause(WakeKind.CONFLICT, _reach(state, settings, pair, limits.conflict), pair)
    yield from desires(state, settings, now)
    yield WakeCause(WakeKind.NOISE, after(*_NOISE_SECONDS))
    yield WakeCause(WakeKind.ELAPSED, after(limits.elapsed_min, limits.elapsed_max))


def _doubled(wait: float, times: int) -> float:
    return min(wait * 2.0 ** min(times, 30), max(wait, DAY))


def causes(
    state: AutonomyState, settings: Settings, now: float, *, uncovered: bool, fragments: bool
) -> list[WakeCause]:
    """Returns the causes that are switched on and will come, in the order they are served in."""
    limits = settings.autonomy
    lacking = {WakeKind.ELAPSED: not uncovered, WakeKind.NOISE: not fragments}
    calm = (
        state.since + _doubled(max(limits.min_gap, 60), state.fruitless) if state.fruitless else 0
    )
    found = [
        replace(cause, at=max(cause.at, calm))
        for cause in _all(state, settings, now)
        if limits.enabled and getattr(limits.causes, cause.kind) and not lacking.get(cause.kind)
    ]
    # A drive that has waited longer goes first, or one that is quick to rise would starve it.
    order = {kind: place for place, kind in enumerate(WakeKind)}

    def rank(cause: WakeCause) -> tuple[float, int, float]:
        rested = 0.0
        if cause.kind is not WakeKind.DESIRE:
            rested = max((state.drives[name].at for name in cause.drives), default=0)
        return max(cause.at, now), order[cause.kind], rested

    return sorted((cause for cause in found if cause.at < math.inf), key=rank)


def after_wake(
    state: AutonomyState,
    cause: WakeCause,
    settings: Settings,
    now: float,
    *,
    productive: bool,
    luck: float,
) -> AutonomyState:
    served = {
        name: drives.relieved(state.drives[name], settings.drives[name], now)
        for name in cause.drives
        if name in state.drives and name in settings.drives
    }
    return replace(
        state,
        since=now,
        luck=luck,
        fruitless=0 if productive else state.fruitless + 1,
        drives={**state.drives, **served},
        threads={t: None if t == cause.thread else since for t, since in state.threads.items()},
    )


def allowed_at(wakes: Sequence[tuple[float, float]], limits: AutonomySettings) -> float:
    """Returns when the limits allow the next autonomous turn.

    `wakes` has the start and end of the latest ones, newest first.
    """
    if not limits.max_per_hour:
        return math.inf
    full = len(wakes) >= limits.max_per_hour
    hourly = wakes[limits.max_per_hour - 1][0] + _HOUR if full else 0
    return max(hourly, wakes[0][1] + limits.min_gap if wakes else 0)
