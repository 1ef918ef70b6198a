"""Reports the drives and the next autonomous turn, for `status` and `why`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

from wakeful.policy import drives
from wakeful.policy.admission import Situation
from wakeful.policy.budget import LOW
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import situation
from wakeful.runtime.work import autonomy
from wakeful.store.transaction import Tx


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
        fruitless=state.fruitless,
        drives=[
            DriveLevel(name, round(drives.level(state.drives[name], one, tx.now), 3), one.threshold)
            for name, one in settings.drives.items()
        ],
    )


def as_lines(report: AutonomyReport, zone: tzinfo) -> list[str]:
    if not report.enabled:
        return ["Autonomy is off."]
    levels = [f"{one.name} {one.level:.2f} of {one.threshold:.2f}" for one in report.drives]
    lines = [f"Drives: {', '.join(levels)}"] if levels else []
    if report.dormant:
        lines.append("It has stopped waking by itself, after 14 days without a word from you.")
    elif report.next_at is not None:
        at, why = datetime.fromtimestamp(report.next_at, zone), f"{report.cause}"
        if report.fruitless:
            why += f"; {report.fruitless} fruitless in a row"
        lines.append(f"Next possible wake: {at:%Y-%m-%d %H:%M} ({why})")
    elif report.cause:
        lines.append("No wake is in sight: a pause, a sleep or a limit holds it, or it is far off.")
    return lines
