"""The protocol between a channel and the runtime, which owns storing, retries and health."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from wakeful.domain.events import Arrival
from wakeful.domain.messages import Message


class Failure(Enum):
    TRANSIENT = auto()
    UNKNOWN = auto()
    """The request was written and no response came."""
    PERMANENT = auto()


class ChannelError(Exception):
    """Its text holds no secret."""

    def __init__(self, failure: Failure, text: str, retry_after: float | None = None) -> None:
        super().__init__(text)
        self.failure = failure
        self.retry_after = retry_after


@dataclass(frozen=True)
class Incoming:
    """A message from an authenticated sender, who may or may not be an owner."""

    arrival: Arrival
    group: str | None = None
    """Shared by messages that were sent as one, such as an album."""


class Channel(Protocol):
    """Its conversations are named `<name>:...`."""

    name: str
    keeps: float
    """For how many seconds the service keeps what has not been fetched."""

    async def connect(self, commands: Mapping[str, str]) -> str:
        """Checks the credentials, offers the commands, and returns the name to write to."""

    async def receive(self, *, wait: bool) -> Sequence[Incoming] | None:
        """The next batch, or None if nothing came. It comes again until it is confirmed."""

    async def confirm(self) -> None:
        """Called once the last batch is committed."""

    def split(self, message: Message) -> Sequence[Any]:
        """The same parts for the same message, each of which can be sent alone."""

    async def send(self, conversation: str, part: Any) -> None: ...

    async def typing(self, conversation: str) -> None: ...
