"""Owns the tasks that run checks and scripts beside the engine."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)

_RETRY_SECONDS = 60


class Workers:
    def __init__(self, changes: ChangeSignal) -> None:
        self._changes = changes
        self.tasks: dict[str, asyncio.Task[None]] = {}

    def start_after(self, tx: Tx, key: str, work: Callable[[], Awaitable[None]]) -> None:
        """Starts the work once the transaction has committed, unless it is running already.

        The work commits its own outcome. Until it has, the store still shows it as due.
        """
        tx.after_commit(partial(self._start, key, work))

    def _start(self, key: str, work: Callable[[], Awaitable[None]]) -> None:
        if key not in self.tasks:
            self.tasks[key] = asyncio.create_task(self._run(key, work))

    async def _run(self, key: str, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exception as error:
            fault = not isinstance(error, StoreError)
            log.error("%s failed, and is tried again in a minute: %s", key, error, exc_info=fault)
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            del self.tasks[key]
            self._changes.fire(Change.WORK)
