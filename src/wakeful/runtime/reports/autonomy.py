"""Reports the drives and the next autonomous turn, for `status` and `why`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

from wakeful.domain.text import count
from wakeful.policy import drives
from wakeful.policy.admission import Situation
from wakeful.policy.autonomy import WakeKind
from wakeful.policy.budget import LOW
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import situation
from wakeful.runtime.work import autonomy
from wakeful.store.transaction import Tx

_PURPOSES = {
    WakeKind.IMPULSE: "out of {}, after recent events",
    WakeKind.DRIVE: "out of {}",
    WakeKind.CONFLICT: "to choose between {}",
    WakeKind.DESIRE: "to attend to {}",
    WakeKind.NOISE: "to look again at one of its notes",
    WakeKind.ELAPSED: "to go through HEARTBEAT.md",
}


class DriveLevel(NamedTuple):
    name: str
    level: float
    threshold: float


@dataclass(frozen=True)
class AutonomyReport:
    enabled: bool
    dormant: bool
    next_at: float | None
    due_at: float | None
    """When its cause is due, whatever holds it then."""
    cause: str | None
    purpose: str
    """The cause in the owner's words."""
    fruitless: int
    """This many autonomous turns in a row have achieved nothing."""
    drives: Sequence[DriveLevel]


def overview(tx: Tx, agent: Agent, now: Situation) -> AutonomyReport:
    settings, notes = agent.settings, autonomy.read_notes(agent)
    state = autonomy.with_threads(tx, autonomy.current(tx, agent), notes)
    first = next(iter(autonomy.coming(tx, agent, state, notes)), None)
    dormant_at = autonomy.dormant_at(tx, state)
    limits = [situation.wake_at(tx, settings), now.silent_at]
    limits += [hold.until or math.inf for hold in (now.pause, now.attention.sleep) if hold]
    if now.money.idle_spent or now.money.past(LOW):
        limits.append(now.money.renews_at if now.money.idle_share else math.inf)
    at = max(first.at, tx.now, *limits) if first else dormant_at
    return AutonomyReport(
        enabled=settings.autonomy.enabled,
        dormant=bool(first) and tx.now >= dormant_at,
        next_at=at if at < dormant_at else None,
        due_at=first.at if first else None,
        cause=" ".join([first.kind.word, *first.drives]) if first else None,
        purpose=_PURPOSES[first.kind].format(" and ".join(first.drives) or "a loose end")
        if first
        else "",
        fruitless=state.fruitless,
        drives=[
            DriveLevel(name, round(drives.level(state.drives[name], one, tx.now), 3), one.threshold)
            for name, one in settings.drives.items()
        ],
    )


def as_lines(report: AutonomyReport, zone: tzinfo) -> list[str]:
    """Says when the agent may next start a turn by itself."""
    if not report.enabled:
        return ["It never acts by itself: autonomy is off in wakeful.toml."]
    if report.dormant:
        return ["It has stopped acting by itself, after 14 days without a message from you."]
    if report.next_at is not None:
        at = datetime.fromtimestamp(report.next_at, zone)
        line = f"It may next act by itself at {at:%Y-%m-%d %H:%M}, {report.purpose}."
        if report.fruitless:
            line += f" It waits longer after {count(report.fruitless, 'turn')} with no result."
        return [line]
    if report.cause:
        return ["It will not act by itself soon: it is paused, asleep, at a limit or not yet due."]
    return []


def drive_lines(report: AutonomyReport) -> list[str]:
    """Says how near each drive is to starting a turn."""
    if not (report.enabled and report.drives):
        return []
    levels = []
    for drive in report.drives:
        share = drive.level / drive.threshold if drive.level < drive.threshold else 1
        levels.append(f"{drive.name} {share:.0%}")
    return [f"Its drives, each of which starts a turn at 100%: {', '.join(levels)}."]
