"""Events: anything that arrives or falls due."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypedDict
from uuid import uuid4

from wakeful.domain.reasons import Reason

MAX_EVENT_BYTES = 1_000_000
TERMINAL = "terminal"
"""The source and the conversation of `say` and `chat`."""


class Level(StrEnum):
    URGENT = "urgent"
    NORMAL = "normal"
    DIGEST = "digest"
    LOG = "log"


class Queue(StrEnum):
    """Where triage puts an event, in order of precedence. A turn's cause is the queue it serves."""

    COMMAND = "command"
    MESSAGE = "message"
    URGENT = "urgent"
    POKE = "poke"
    NORMAL = "normal"
    DIGEST = "digest"
    LOG = "log"

    @property
    def level(self) -> Level:
        return Level(self.value) if self.name in Level.__members__ else Level.NORMAL


class EventState(StrEnum):
    WAITING = "waiting"
    TAKEN = "taken"
    HANDLED = "handled"
    MERGED = "merged"
    LOGGED = "logged"
    SET_ASIDE = "set_aside"

    @property
    def ended(self) -> bool:
        return self not in (EventState.WAITING, EventState.TAKEN)


class MessageData(TypedDict, total=False):
    """The `data` of an owner's message."""

    written_at: float
    edited: bool
    replying_to: str
    unreadable: str
    """What it carries that cannot be read yet, such as "photo"."""


def new_id() -> str:
    return f"e{uuid4().hex[:15]}"


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """An event as it comes in. `id` and `key` count within one source."""

    source: str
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


@dataclass(frozen=True)
class Triage:
    queue: Queue
    reason: Reason
    rule: int | None = None


@dataclass(frozen=True, kw_only=True)
class Event(Arrival):
    """An event in the inbox."""

    seq: int
    at: float
    since: float
    """When the oldest event merged into this one arrived, so that updates cannot starve it."""
    queue: Queue
    triage: Reason
    rule: int | None
    state: EventState
    reason: Reason | None
    ended_at: float | None
    turn: int | None
    """The last turn that took it."""
    part: str | None
    """Set on events that go into their next turn together, and with no others."""
    failures: int
    repeats: int
    relay_at: float | None
    """When an urgent event is relayed, unless the owner has been told of it by then."""
