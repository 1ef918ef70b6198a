"""Notices that the store cannot be written, and makes that known in ways that need no write."""

import asyncio
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from wakeful.channels.channel import Channel, ChannelError, Failure
from wakeful.domain.errors import StoreError, StoreLocked, StoreUnreachable
from wakeful.domain.messages import Draft, Kind, Message
from wakeful.store import keys
from wakeful.store.databases import locks
from wakeful.store.transaction import Store

log = logging.getLogger(__name__)

Routes = Sequence[tuple[str, Channel]]
"""The conversations that reach one owner, in the order in which to try them."""

_LOOK_SECONDS = 1
# A bulk change by hand can hold the lock for a while, or a server restart, and work only waits.
_PASSING = (StoreLocked, StoreUnreachable)
_PASSING_TOLD_AFTER = 30
_SEND_AGAIN_SECONDS = 30
_NEWS_AGAIN_AFTER = 3600
_NOTICE = (
    "I cannot work or answer, because {error} What you write waits, and I go on by myself once "
    "that is put right."
)


class StoreWatch:
    def __init__(self, store: Store, owners: Callable[[], Iterable[Routes]]) -> None:
        self._store = store
        self._owners = owners
        self._failed = asyncio.Event()
        self._latest: StoreError | None = None
        self._told: set[str] = set()
        self._well_at = -math.inf
        self.trouble: StoreError | None = None
        """Why the store cannot be written now."""

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def note(error: StoreError) -> None:
            self._latest = error
            if not self._failed.is_set():
                loop.call_soon_threadsafe(self._failed.set)

        self._store.database.on_failed_write = note
        try:
            while True:
                await self._failed.wait()
                await self._see_it_through(loop.time)
        finally:
            self._store.database.on_failed_write = None

    async def _see_it_through(self, clock: Callable[[], float]) -> None:
        """Lasts for as long as writes fail."""
        began = send_at = clock()
        # A disk that is nearly full fails now and then, which is all one piece of news.
        if began - self._well_at > _NEWS_AGAIN_AFTER:
            self._told.clear()
        if isinstance(self._latest, _PASSING):
            await self._look_again()
        while error := self._latest:
            if not self.trouble:
                log.error("Work waits: %s", error)
            self.trouble = error
            brief = isinstance(error, _PASSING) and clock() - began < _PASSING_TOLD_AFTER
            if not brief and clock() >= send_at:
                await self._tell(error)
                send_at = clock() + _SEND_AGAIN_SECONDS
            await self._look_again()
        self._failed.clear()
        if self.trouble:
            log.info("The store can be written again")
            self.trouble, self._well_at = None, clock()

    async def _look_again(self) -> None:
        await asyncio.sleep(_LOOK_SECONDS)
        self._latest = None
        # If this fails too, it is noted like any other write.
        with suppress(StoreError):
            async with self._store.write(patience=0, locking=[locks.COMMON]) as tx:
                tx.common.set(keys.ALIVE_AT, tx.now)

    async def _tell(self, error: StoreError) -> None:
        """Sends each owner one notice. The outbox is in the store, so this alone goes past it."""
        draft, now = Draft(kind=Kind.NOTICE, text=_NOTICE.format(error=error)), self._store.clock()
        notice = Message.unstored(draft, -int(now), now)
        for routes in self._owners():
            await self._send(notice, routes)

    async def _send(self, notice: Message, routes: Routes) -> None:
        if any(conversation in self._told for conversation, _ in routes):
            return
        for conversation, channel in routes:
            try:
                for part in channel.split(conversation, notice, None):
                    await channel.send(conversation, part)
            except Exception as error:  # noqa: BLE001 - a plugin can raise anything
                log.warning("The owner cannot be told of it (%s)", type(error).__name__)
                if not isinstance(error, ChannelError) or error.failure is not Failure.UNKNOWN:
                    continue
            self._told.add(conversation)
            return
