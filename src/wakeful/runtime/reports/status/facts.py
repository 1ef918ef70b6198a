"""Declares what a status holds. Every time is in seconds since the epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from wakeful.domain.causes import Queue
from wakeful.domain.reasons import Reason
from wakeful.domain.text import one_line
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


_WAITS = {
    Reason.OWNER_ACTIVE: "if you stay silent until then",
    Reason.BATCHING: "if nothing more arrives",
    Reason.PACING: "after the gap between turns",
    Reason.PAUSED: "when the pause ends",
    Reason.ASLEEP: "when the sleep ends",
    Reason.OUTAGE: "when the failing model is tried again",
    Reason.LANE_BUSY: "after the running turn",
    Reason.CROWDED: "when another agent's turn ends",
    Reason.BUDGET_SPENT: "when the budget renews",
    Reason.BUDGET_LOW: "when the budget renews",
    Reason.IDLE_SHARE: "when the budget renews",
}


@dataclass(frozen=True)
class Wake:
    """A time at which the engine will act, if nothing new arrives."""

    at: float
    what: str
    name: str = ""
    """Its job, check or task. An exposed turn may have chosen that."""
    turn: bool = False
    """Whether it calls a model."""
    condition: str = ""
    held_by: Reason | None = None
    """The last thing that it has to wait for."""
    due_at: float = 0
    """From when it would run if nothing held it."""

    def purpose(self, *, named: bool) -> str:
        what = f"{self.what} ({one_line(self.name, 80)})" if named and self.name else self.what
        wait = _WAITS.get(self.held_by, "when its limit allows") if self.held_by else ""
        return ", ".join(filter(None, [what, wait, self.condition]))


@dataclass(frozen=True)
class Wakes:
    first: Wake | None
    """Checks are left out, since a frequent one would hide everything else."""
    turn: Wake | None
    check: Wake | None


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
    estimated_usd: float
    """This much of what is spent is a guess, for requests whose usage never came back."""
    budget_spent: bool
    attention: Attention
    held: int
    """This many events and messages would go in a digest now."""
    snoozed: Mapping[str, float]

    turns: Sequence[Turn]
    background: Sequence[WorkReport]
    waiting: Mapping[Queue, int]
    waiting_reasons: Sequence[str]
    wakes: Wakes
    set_aside: int
    approvals: int

    checks: Sequence[RoutineReport]
    jobs: Sequence[RoutineReport]
    checklist: Sequence[ChecklistLine]
    autonomy: AutonomyReport
    plan: PlanSummary
    tasks_lacking_work: int
    """This many of the plan's tasks would be due if they had something to work on."""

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
    def awaiting_silence(self) -> Wake | None:
        """Returns the turn whose work is due, and waits only until the owner is silent."""
        turn = self.wakes.turn
        if turn and turn.held_by is Reason.OWNER_ACTIVE and turn.due_at <= self.now:
            return turn
        return None

    @property
    def used_usd(self) -> float:
        return round(self.money.spent + self.money.reserved, 9)
