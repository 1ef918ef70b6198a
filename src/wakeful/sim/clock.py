"""An event loop whose clock jumps to the next timer."""

import asyncio
import selectors
import time
from collections.abc import Callable
from typing import Any


class _Jumping(selectors.DefaultSelector):
    def __init__(self, loop: "VirtualLoop") -> None:
        super().__init__()
        self._loop = loop

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        # The loop always watches one socket of its own.
        if len(self.get_map()) == 1 and not self._loop.waits_outside():
            self._loop.elapsed += timeout + 1e-6 if timeout else 0
            return []
        began = time.monotonic()
        ready = super().select(timeout)
        self._loop.elapsed += time.monotonic() - began
        return ready


class VirtualLoop(asyncio.SelectorEventLoop):
    """While a socket is open, as the demo's dashboard has, time passes as it really does."""

    def __init__(self) -> None:
        self.elapsed = 0.0
        super().__init__(_Jumping(self))

    def waits_outside(self) -> bool:
        return False

    def time(self) -> float:
        return self.elapsed

    def run_in_executor(  # type: ignore[override]
        self, executor: object, func: Callable[..., Any], *args: Any
    ) -> "asyncio.Future[Any]":
        """Runs the function at once, or the clock would run on while a thread worked."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:  # noqa: BLE001 - whoever awaits it gets it
            future.set_exception(error)
        return future

    def cancel_all(self) -> None:
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.run_until_complete(asyncio.wait(tasks))
