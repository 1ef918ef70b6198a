"""Events: anything that arrives or falls due."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from secrets import token_hex
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from wakeful.domain.causes import Queue
from wakeful.domain.reasons import Reason

MAX_EVENT_BYTES = 1_000_000
MOST_EVENTS = 50_000
"""One request takes no more."""
MAX_FILE_BYTES = 20_000_000
MOST_MESSAGES = 50
"""More of the owner's messages than this go into the next turn."""
TERMINAL = "terminal"
"""The channel and the conversation of `say` and `chat`."""
EMIT = "emit"
RUNTIME = "runtime"
"""The channel of events that Wakeful makes itself."""


class Level(StrEnum):
    URGENT = "urgent"
    NORMAL = "normal"
    DIGEST = "digest"
    LOG = "log"

    @property
    def rank(self) -> int:
        """Returns a number that is higher for a more pressing level."""
        return -list(Level).index(self)

    @property
    def queue(self) -> Queue:
        return Queue(self.value)

    @classmethod
    def of(cls, queue: Queue) -> "Level":
        """Returns the level of a queue's events. All but the levels' own queues count as normal."""
        return cls.__members__.get(queue.name, cls.NORMAL)


class EventState(StrEnum):
    WAITING = "waiting"
    TAKEN = "taken"
    HANDLED = "handled"
    DIGESTED = "digested"
    MERGED = "merged"
    LOGGED = "logged"
    SET_ASIDE = "set_aside"

    @property
    def ended(self) -> bool:
        return self not in (EventState.WAITING, EventState.TAKEN)


class Received(TypedDict):
    """A file that came with an owner's message."""

    path: str
    picture: NotRequired[str]
    """Its media type, if a model can be shown it."""
    speech: NotRequired[Literal["own", "other"]]
    """Whose it is, while it is not transcribed yet."""
    seconds: NotRequired[float]
    words: NotRequired[str]
    """What a program heard in it before its turn began."""
    problem: NotRequired[str]
    """Why that program heard nothing."""


class MessageData(TypedDict, total=False):
    """The `data` of an owner's message."""

    written_at: float
    edited: bool
    unclear: str
    """Why it was not obeyed, if it is a command."""
    replying_to: str
    files: list[Received]
    unreadable: str
    """What it carries that cannot be read, such as "a video"."""
    thread: dict[str, str]
    """What its channel needs to put an answer in its thread."""


class Origin(TypedDict):
    """What stored work keeps of the turn that stored it, so that it gains no rights by that."""

    asked: bool
    exposed: bool
    conversation: str | None
    """Where its result goes, if that is not where unasked messages go."""
    links: list[str]
    """The links in it that stood in that turn's input."""


class JobData(TypedDict):
    """The `data` of a job's event."""

    name: str
    due: float
    skipped: int
    """How many later times had passed too when it was noticed."""
    silent: bool
    origin: NotRequired[Origin]
    by_hand: NotRequired[bool]
    """The owner asked for this run now, so no sleep holds it or what it says."""


def new_id() -> str:
    return f"e{token_hex(8)[:15]}"


def first_word(type: str) -> str:
    return re.split("[./:]", type)[0] or type


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """An event as it comes in. `id` and `key` count within one channel."""

    channel: str
    type: str
    text: str = ""
    id: str = field(default_factory=new_id)
    key: str | None = None
    data: Any = None
    outside: bool = True
    """Whether `type`, `text` and `data` are outside text. Only an owner's are not."""
    quoted: str = ""
    """Outside text that an owner's message carries, such as a forward."""
    sender: str | None = None
    conversation: str | None = None
    shared: bool = False
    """Whether people besides the owner can read the conversation."""
    source: str = ""
    """What digests group by and `snooze` mutes. By default, the first word of the type."""
    resolved: bool = False
    """Whether it says that the trouble which its key names is over."""
    link: str | None = None
    """Where the owner can open it, as its channel knows. It is never a link from its text."""

    def __post_init__(self) -> None:
        if not self.source:
            object.__setattr__(self, "source", first_word(self.type))

    @property
    def by_owner(self) -> bool:
        """Whether an owner wrote its text just so. A job's prompt or a task may be a model's."""
        return not self.outside and self.channel != RUNTIME

    @property
    def private_conversation(self) -> str | None:
        """Where its sender is told what others must not read."""
        return f"{self.channel}:{self.sender}" if self.shared else self.conversation


@dataclass(frozen=True)
class Triage:
    queue: Queue
    reason: Reason
    rule: int | None = None
    weight: int = 0
    """How near the top of a digest it belongs."""
    escalate_after: float | None = None
    during_sleep: bool = False
    part: str | None = None


class Triaged(NamedTuple):
    """What rules see of a stored event, and the level that it got."""

    type: str
    source: str
    key: str | None
    sender: str | None
    text: str
    level: Level


@dataclass(frozen=True, kw_only=True)
class Event(Arrival):
    """An event in the inbox."""

    seq: int
    at: float
    since: float
    """When the oldest event merged into this one arrived, so that updates cannot starve it."""
    level: Level
    queue: Queue
    moved: Reason | None
    """Why it went to the digest though its level did not send it there, or why it was promoted."""
    weight: int
    triage: Reason
    rule: int | None
    state: EventState
    reason: Reason | None
    ended_at: float | None
    turn: int | None
    """The last turn that took it."""
    part: str | None
    """Set on events that go into their next turn together, and with no others."""
    during_sleep: bool
    """Whether it gets its turn although the owner sleeps."""
    failures: int
    crashes: int
    """How often the daemon has died while at work on it."""
    repeats: int
    relay_at: float | None
    """When an urgent event is relayed, unless the owner has been told of it by then."""
    escalate_at: float | None
    """When it is next escalated, unless the owner writes first."""
    rung: int
    """How many escalations have gone out."""
    mattered: bool
    """Whether a turn told the owner of it or acted on it, or a digest's model picked it out."""


@dataclass(frozen=True, kw_only=True)
class Incident:
    """A key that the owner has been told of, and that is not resolved yet."""

    key: str
    title: str
    type: str | None
    """That of the event which it began with."""
    urgent: bool
    opened_at: float
    last_at: float
