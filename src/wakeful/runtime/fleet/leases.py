"""Takes, keeps and gives up the duties that Temporal sends to this worker.

Temporal's activity only waits for a duty's work. The work goes on if the activity is lost, as when
Temporal restarts, until it is done or the duty's epoch has risen.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from wakeful.domain.duties import is_agent
from wakeful.domain.errors import StoreError, Superseded
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import worker_reports
from wakeful.store.fleet import news
from wakeful.store.fleet.duties import Signatures, duty_of
from wakeful.store.fleet.news import News
from wakeful.store.transaction import Store, Tx

log = logging.getLogger(__name__)

# No longer than Temporal takes to miss a worker, so that waiting for this delays no failover.
_LATELY_SECONDS = 4
_LOOK_SECONDS = 0.25


class Lease:
    """One worker's hold on one duty. Every write through its `store` checks the epoch."""

    def __init__(self, store: Store, worker: str, epoch: int, *, was_at_rest: bool) -> None:
        self.duty = store.agent
        self.epoch = epoch
        self.was_at_rest = was_at_rest
        self.is_over = False
        """Whether it has been given up or lost, so that nothing more can be committed."""
        self.store = replace(
            store,
            before_write=self._check,
            before_commit=partial(news.announce, origin=worker, held=self.duty),
        )
        self._task = asyncio.current_task()
        self._loop = asyncio.get_running_loop()

    def _check(self, tx: Tx) -> None:
        # Whoever raises the epoch takes this lock, so the epoch holds until the commit.
        tx.lock(self.duty)
        if duty_of(tx, self.duty).epoch() != self.epoch:
            self._loop.call_soon_threadsafe(self.lose)
            raise Superseded(f"another worker has taken over {self.duty}")

    def lose(self) -> None:
        if not self.is_over and self._task:
            log.warning("%s has moved to another worker", self.duty)
            self.is_over = True
            self._task.cancel()

    def come_to_rest(self, tx: Tx, deadline: float | None, files: Signatures | None = None) -> bool:
        """Gives the duty up until its deadline, unless it has changed. Says whether it did."""
        if at_rest := duty_of(tx, self.duty).come_to_rest(deadline, files):
            tx.after_commit(self._note_over)
        return at_rest

    def hand_back(self) -> None:
        if not self.is_over:
            self.is_over = True
            # If this fails, the next worker raises the epoch all the same.
            with suppress(StoreError), self.store.write() as tx:
                duty_of(tx, self.duty).hand_back()

    def _note_over(self) -> None:
        self.is_over = True


Work = Callable[[Lease], Awaitable[float | None]]
"""Does a duty until it has come to rest, and returns its next deadline."""


class Leases:
    def __init__(self, main: Agent, worker: str, work: Work) -> None:
        self._main = main
        self._worker = worker
        self._work = work
        self._closing = False
        self.tasks: dict[str, asyncio.Task[float | None]] = {}
        """By duty, from before it is taken until its work has stopped."""
        self.held: dict[str, Lease] = {}

    async def do(self, duty: str) -> float | None:
        """Does a duty, and returns when it must be done again."""
        while task := self.tasks.get(duty):
            await asyncio.wait([task])
        if not self._closing:
            task = self.tasks[duty] = asyncio.create_task(self._hold(duty))
            task.add_done_callback(partial(self._ended, duty))
            await asyncio.wait([task])
            if not task.cancelled():
                return task.result()
        return self._main.store.clock()

    def _ended(self, duty: str, task: asyncio.Task[float | None]) -> None:
        del self.tasks[duty]
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, StoreError):
            log.error("%s failed, and is tried again in a minute", duty, exc_info=error)

    async def _hold(self, duty: str) -> float | None:
        while not (lease := await self._take(duty)):
            await asyncio.sleep(_LOOK_SECONDS)
        self.held[duty] = lease
        try:
            return await self._work(lease)
        finally:
            del self.held[duty]
            lease.hand_back()

    async def _take(self, duty: str) -> Lease | None:
        """Raises the epoch. Returns None while that would cut off the turns of a sound worker."""
        store = self._main.store.of(duty)
        async with store.write() as tx:
            before = duty_of(tx, duty).get()
            is_another = before.worker not in (None, self._worker)
            if is_another and is_agent(duty) and before.worker in self._sound_workers():
                return None
            epoch = duty_of(tx, duty).take(self._worker)
            if is_another:
                news.send(tx, News(duty, self._worker, epoch=epoch))
        return Lease(store, self._worker, epoch, was_at_rest=before.files is not None)

    def _sound_workers(self) -> set[str]:
        since = self._main.store.clock() - _LATELY_SECONDS
        reports = worker_reports.read(self._main.home)
        return {one.name for one in reports if one.at > since and not one.store_trouble}

    async def close(self) -> None:
        self._closing = True
        for duty, task in self.tasks.items():
            if not (duty in self.held and self.held[duty].is_over):
                task.cancel()
        if self.tasks:
            await asyncio.wait(list(self.tasks.values()))
