"""The protocol between a channel and the runtime, which owns storing, retries and health."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Literal

from wakeful.domain.events import MAX_FILE_BYTES, Arrival, Event, Level
from wakeful.domain.messages import Message
from wakeful.domain.text import defanged, printable

if TYPE_CHECKING:
    import httpx2


class Failure(Enum):
    TRANSIENT = auto()
    UNKNOWN = auto()
    """The request was written and no response came."""
    PERMANENT = auto()


class ChannelError(Exception):
    """Its text names the fix, and holds no secret."""

    def __init__(
        self, text: str, failure: Failure = Failure.TRANSIENT, retry_after: float | None = None
    ) -> None:
        super().__init__(text)
        self.failure = failure
        self.retry_after = retry_after


def needed(secret: str | None, variable: str | None) -> str:
    if not secret:
        raise ChannelError(f"a secret is missing; add {variable}=... to .env in the Wakeful home")
    return secret


@dataclass(frozen=True)
class Attached:
    """It is fetched only if an owner sent it."""

    name: str
    size: int
    fetch: Callable[[], Awaitable[bytes]]
    speech: Literal["own", "other"] | None = None
    """Own is a voice note that the sender spoke; any other recording is outside text."""
    seconds: float = 0


def whose(sound: bool, own: bool) -> Literal["own", "other"] | None:
    return ("own" if own else "other") if sound else None


async def download(client: "httpx2.AsyncClient", url: str, token: str | None = None) -> bytes:
    """Stops once it is past the limit. Its errors never name the URL."""
    import httpx2

    data, headers = bytearray(), {"Authorization": f"Bearer {token}"} if token else {}
    try:
        async with client.stream("GET", url, headers=headers, timeout=20) as response:
            if not response.is_success:
                raise ChannelError(f"HTTP {response.status_code}")
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_FILE_BYTES:
                    break
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ChannelError(type(error).__name__) from None
    return bytes(data)


@dataclass(frozen=True)
class Incoming:
    """With a conversation and an authenticated sender who is an owner, it is their message."""

    arrival: Arrival
    level: Level | None = None
    """What it deserves otherwise, unless a rule says more. With none, it is only recorded."""
    group: str | None = None
    """Shared by messages that were sent as one, such as an album."""
    files: Sequence[Attached] = ()
    who: str = ""
    """The sender and the place by name, for a digest."""


def skipped(channel: str, id: str, why: str) -> Incoming:
    """The record of an item that cannot be read, so that it stops nothing."""
    text = f"An item was skipped, because {why}"
    arrival = Arrival(channel=channel, type=f"{channel}.skipped", id=f"skipped:{id}", text=text)
    return Incoming(arrival, Level.DIGEST)


@dataclass(frozen=True)
class Batch:
    items: Sequence[Incoming] = ()
    cursor: Any = None
    """JSON, committed with the items. None keeps the last."""
    more: bool = False
    """Whether to ask again at once."""
    error: ChannelError | None = None
    """What failed, although these came."""


class Channel:
    """Each overrides what it can do. Its conversations are named `<name>:...`."""

    name: str
    pushes = False
    """Whether `receive` can wait for input. If not, it is polled."""
    every: float | None = None
    """Its own interval between polls, in place of the adaptive one."""
    keeps = math.inf
    """For how many seconds the service keeps what has not been fetched."""

    async def connect(self, commands: Mapping[str, str]) -> str:
        """Checks the credentials, offers the commands, and says who it is there.

        `doctor` calls this beside a running daemon, so it takes no input.
        """
        return self.name

    async def receive(self, cursor: Any, *, wait: bool) -> Batch:
        """What came after the committed cursor. It waits at most 100 seconds."""
        return Batch()

    async def confirm(self) -> None:
        """The last batch is committed, so the service may be told."""

    def split(self, conversation: str, message: Message, asked: Event | None) -> Sequence[Any]:
        """The same parts for the same message, each of which can be sent alone."""
        return [plain(message)]

    def with_file(self, parts: Sequence[Any], name: str, data: bytes) -> Sequence[Any]:
        """The message's text names the file, for a channel that can carry none."""
        return parts

    async def send(self, conversation: str, part: Any) -> None:
        raise ChannelError(f"{self.name} cannot send", Failure.PERMANENT)

    async def typing(self, conversation: str) -> None:
        return

    async def close(self) -> None:
        return


def plain(message: Message) -> str:
    """For a channel without markup, where only spelling can keep a link from being live."""
    text = printable(message.text)
    return defanged(text, message.links) if message.outside else text
