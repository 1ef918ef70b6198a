"""Declares what a status holds. Every time is in seconds since the epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from wakeful.domain.causes import Queue
from wakeful.domain.turns import Turn
from wakeful.policy.admission import Pause
from wakeful.policy.attention import Attention
from wakeful.policy.budget import Money
from wakeful.runtime.process.worker_reports import WorkerReport
from wakeful.runtime.reports.autonomy import AutonomyReport
from wakeful.runtime.reports.background import WorkReport
from wakeful.runtime.reports.plan import PlanSummary
from wakeful.runtime.reports.routines import ChecklistLine, RoutineReport
from wakeful.runtime.reports.unheard import Unheard


@dataclass(frozen=True)
class MindStatus:
    name: str
    label: str
    causes: Sequence[Queue]
    metered: bool
    limit: str
    background_turns_today: int | None
    """They are counted only for a mind that is not metered."""
    external: bool
    unconfined: bool
    confinement: str


@dataclass(frozen=True)
class ChannelStatus:
    name: str
    title: str
    healthy: bool
    address: str | None
    polled_at: float | None
    error: str | None
    owners: Sequence[str]
    pairing_code: str | None


@dataclass(frozen=True)
class OutboxStatus:
    undelivered: int
    oldest_at: float | None
    for_terminal: bool
    unconfirmed: int


@dataclass(frozen=True)
class Status:
    agent: str
    now: float
    zone: tzinfo
    running: bool
    workers: Sequence[WorkerReport] | None
    """Only a fleet has them."""
    problems: Sequence[str]
    skipped_events: Sequence[str]
    """Anyone can send an odd invitation, so these do not make the agent unhealthy."""
    unheard: Sequence[Unheard]

    model: str | None
    model_problem: str | None
    has_tools: bool
    minds: Sequence[MindStatus]

    pause: Pause | None
    money: Money
    budget_spent: bool
    attention: Attention
    held: int
    """This many events and messages would go in a digest now."""
    snoozed: Mapping[str, float]

    turns: Sequence[Turn]
    background: Sequence[WorkReport]
    waiting: Mapping[Queue, int]
    waiting_reasons: Sequence[str]
    next_wake: float | None
    set_aside: int
    approvals: int

    checks: Sequence[RoutineReport]
    jobs: Sequence[RoutineReport]
    checklist: Sequence[ChecklistLine]
    autonomy: AutonomyReport
    plan: PlanSummary

    channels: Sequence[ChannelStatus]
    outbox: OutboxStatus

    @property
    def healthy(self) -> bool:
        return self.running and not self.problems

    @property
    def unanswered(self) -> list[str]:
        """Returns a line for each sender whom a channel has ignored."""
        return [one.text for one in self.unheard if one.happened]

    @property
    def deaf_on(self) -> list[str]:
        """Returns the channels that have ignored someone, and have never heard an owner."""
        return list(dict.fromkeys(one.deaf_on for one in self.unheard if one.deaf_on))

    @property
    def used_usd(self) -> float:
        return round(self.money.spent + self.money.reserved, 9)
