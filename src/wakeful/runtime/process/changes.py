"""Wakes the daemon's loops when the store has changed."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from wakeful.store.transaction import Clock


class ChangeSignal:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._next = asyncio.Event()

    def fire(self, *_: object) -> None:
        self._next.set()
        self._next = asyncio.Event()

    def subscribe(self) -> Callable[[float | None], Awaitable[None]]:
        """Call this before looking at the store, so that no ring is missed in between."""
        rung = self._next

        async def wait(deadline: float | None) -> None:
            with suppress(TimeoutError):
                # The floor keeps a clock that lags its timer from spinning the loop.
                seconds = None if deadline is None else max(0.001, deadline - self._clock())
                async with asyncio.timeout(seconds):
                    await rung.wait()

        return wait
