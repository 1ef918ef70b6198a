"""Turns, and what they leave behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, Literal

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.reasons import Reason
from wakeful.domain.text import size

ROUND = "(round)"
"""In a transcript, the call that stands for a further round. No tool can have this name."""


class Finish(StrEnum):
    """What a model says of its work."""

    DONE = "done"
    MORE = "more"
    BLOCKED = "blocked"


class AnswerIs(Enum):
    """What hangs on a turn's final text."""

    OWED = auto()
    """The owner waits for it, and has heard nothing from the turn."""
    OPTIONAL = auto()
    UNREAD = auto()
    """Only a tool call can reach the owner, and none has yet."""


class Outcome(StrEnum):
    DONE = "done"
    STEP_CAP = "step_cap"
    STOPPED = "stopped"
    FAILED = "failed"
    """The request was rejected for what it held. Only this counts against an event."""
    NO_ANSWER = "no_answer"
    """The model gave nothing usable, though it was asked again."""
    REFUSED = "refused"
    RESTARTED = "restarted"
    YIELDED = "yielded"
    HELD = "held"
    OUTAGE = "outage"
    INTERRUPTED = "interrupted"


class Unfinished(StrEnum):
    """What is shown instead of "done" for a turn that ended well, while its work did not."""

    NOT_DONE = "not_done"
    GOES_ON = "goes_on"


RUNNING = "running"
NOT_RESTORED = "not_restored"
AFTER_THE_BACKUP = "It came after the backup that was restored."
"""The detail of a turn that a restore has kept only so that the caps count it."""
UNANSWERED = (Outcome.NO_ANSWER, Outcome.REFUSED)


@dataclass(frozen=True, kw_only=True)
class Turn:
    id: int
    lane: Lane
    cause: Queue
    reason: Reason
    conversation: str | None
    model: str = ""
    started_at: float
    open_until: float | None = None
    """Until then a follow-up restarts the turn. Cleared by its first outward act."""
    earlier: Sequence[int] = ()
    """Turns for the same events that called tools and were cut off."""
    asked: bool = False
    """Whether it serves an owner's message, job or task, or the continuation of one."""
    exposed: bool = False
    changed: bool = False
    """Whether it changed a file other than PROGRESS.md."""
    progress_saved: bool = False
    fetches: int = 0
    """How many links it has fetched on the allowance of a turn that nobody asked for."""
    summary: str = ""
    """The model's own account; outside text if the turn was exposed."""
    finish: Finish | None = None
    grant: dict[str, Any] | None = None
    """What the owner has granted it, as in wakeful.toml."""
    task: str = ""
    """What the owner's rule or job says to do."""
    ended_at: float | None = None
    outcome: Outcome | None = None
    detail: str = ""
    """Why it ended as it did. With the outcome `done`, why its task is not done all the same."""

    @property
    def is_lost(self) -> bool:
        """Says whether a restore has taken away the record of what it did, cost and sent."""
        return self.detail == AFTER_THE_BACKUP

    @property
    def state(self) -> str:
        """Returns the one word that lists show for it."""
        if self.is_lost:
            return NOT_RESTORED
        if self.outcome is not Outcome.DONE:
            return self.outcome or RUNNING
        if self.detail or self.finish is Finish.BLOCKED:
            return Unfinished.NOT_DONE
        return Unfinished.GOES_ON if self.finish is Finish.MORE else Outcome.DONE

    @property
    def attempts(self) -> list[int]:
        return [*self.earlier, self.id]


@dataclass(frozen=True, kw_only=True)
class Call:
    """A tool call in a turn's transcript."""

    id: int
    turn: int
    at: float
    tool: str
    arguments: str
    result: str | None
    """None where the turn was cut off before the outcome was recorded."""
    replaced: str | None

    @property
    def failed(self) -> bool:
        return (self.result or "").startswith("Error:")


@dataclass(frozen=True)
class Usage:
    """Tokens as the provider reported them. `input_tokens` includes the cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_hour_tokens: int = 0
    """These are among `cache_write_tokens`. They are kept for an hour, which costs more."""
    reported_usd: float | None = None
    """This is what the host says that it charged, if it does say."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class ShownCall:
    """A tool call as the history shows it, for a model that learns from examples."""

    tool: str
    arguments: dict[str, Any]
    result: str


@dataclass(frozen=True)
class Said:
    role: Literal["user", "assistant"]
    text: str
    from_runtime: bool = False
    """Whether it is the runtime's note, which has the user's role without being their words."""
    calls: Sequence[ShownCall] = ()
    """The calls that came before the assistant's words."""

    @property
    def size(self) -> int:
        """Returns about how many bytes it adds to a request."""
        return size(self.text) + sum(size(repr(call)) for call in self.calls)

    @property
    def speaker(self) -> str:
        if self.from_runtime:
            return "Runtime"
        return "You" if self.role == "assistant" else "Owner"


@dataclass(frozen=True)
class Picture:
    type: str
    data: bytes


Lifetime = Literal["5m", "1h"]


@dataclass(frozen=True)
class Lifetimes:
    """How long it pays to have a provider keep each stable part of a briefing in its cache."""

    system: Lifetime = "5m"
    history: Lifetime = "5m"


@dataclass(frozen=True)
class Briefing:
    """What a turn is shown, from the most stable part to the least."""

    system: str
    history: tuple[Said, ...]
    prompt: str
    exposed: bool = False
    links: frozenset[str] = frozenset()
    """URLs that stood in it and that no exposed turn wrote."""
    parts: tuple[tuple[str, int], ...] = ()
    """Estimated tokens by part."""
    left_out: tuple[str, ...] = ()
    pictures: tuple[Picture, ...] = ()
    lifetimes: Lifetimes = Lifetimes()
    simple_tools: bool = False
    """Whether it goes with the simple tools, of which its history then begins with examples."""
