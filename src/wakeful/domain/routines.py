"""Routines: the checks and jobs that fall due by the clock."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

ABSENT = "absent"
"""The value of a file that is not there."""


class RoutineKind(StrEnum):
    CHECK = "check"
    JOB = "job"


@dataclass(frozen=True, kw_only=True)
class Routine:
    kind: RoutineKind
    name: str
    spec: dict[str, Any]
    """Its settings, as they would stand in wakeful.toml."""
    next_at: float | None
    configured: bool = False
    """Whether it comes from wakeful.toml, rather than from a tool or `/remind`."""
    outside: bool = False
    """Whether an exposed turn chose its name and text."""
    asked: bool = True
    """False for a reminder that a background turn set: it is a message that nobody asked for."""
    private: bool = True
    """Whether its URL may lead to a private address."""
    conversation: str | None = None
    running: bool = False
    """Set while its script runs, so that one which is cut off is not run twice."""
    memo: dict[str, Any] = field(default_factory=dict)
    """What its last run left for the next."""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def once(self) -> bool:
        return "at" in self.spec and "every" not in self.spec

    @property
    def line(self) -> str | None:
        """Returns the line of HEARTBEAT.md that it covers."""
        return self.spec.get("line")


class Sort(StrEnum):
    """What a number is of. Each value fits after "it shows"."""

    PRICE = "an amount of money"
    RATE = "an instalment or a rate"
    EXTRA = "a saving or a charge for delivery"
    COUNT = "a count, a time or a percentage"
    UNKNOWN = "a number with no currency"
    K = "a size in K"
    M = "a size in M"
    G = "a size in G"
    T = "a size in T"


@dataclass(frozen=True)
class Reading:
    """What one run of a check found. Its text is outside text."""

    ok: bool
    text: str
    value: str | None = None
    """A hash of whatever is watched for a change."""
    wake: bool | None = None
    """What a command said with `wakeAgent`."""
    broken: bool = False
    """The command did not get as far as an answer."""
    past: str | None = None
    """This is "above" or "below" if it fails only because its figure is past that limit."""
    whole: str | None = None
    """All of the text that is watched for a change, of which `text` is the start."""
    sort: Sort | None = None
    """What sort of number a limit judged."""
    awaits_number: bool = False
    """Whether it is broken only in that a notice, such as "Sold out", stands for the number."""
