"""Wakes the daemon's loops when the store has changed."""

import asyncio
from contextlib import suppress
from weakref import WeakSet

from wakeful.domain.changes import Change
from wakeful.store.transaction import Clock

# A clock that lags its timer would otherwise spin the loop.
_SHORTEST_WAIT = 0.001


class Subscription:
    """Remembers a change until its holder has waited for it, so that none is missed."""

    def __init__(self, kinds: Change, clock: Clock) -> None:
        self.kinds = kinds
        self._clock = clock
        self._changed = asyncio.Event()
        self._in_wait = False
        self.deadline: float | None = None
        """That of the latest wait."""

    @property
    def is_waiting(self) -> bool:
        """Says whether its holder has nothing to do before `deadline`."""
        return self._in_wait and not self._changed.is_set()

    def notify(self) -> None:
        self._changed.set()

    def caught_up(self) -> None:
        """Forgets the changes so far, because the holder has seen them."""
        self._changed.clear()

    async def wait(self, deadline: float | None = None) -> None:
        """Returns after a change since the last wait, or at the deadline."""
        seconds = None if deadline is None else max(_SHORTEST_WAIT, deadline - self._clock())
        self._in_wait, self.deadline = True, deadline
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        self._in_wait = False
        self.caught_up()


class ChangeSignal:
    """Tells subscribers of one agent's changes.

    Each commit fires it. Only a change outside the store, such as an edited file or a task that
    has ended, needs a call of `fire`.
    """

    def __init__(self) -> None:
        self._subscriptions: WeakSet[Subscription] = WeakSet()

    def fire(self, change: Change = Change.ANYTHING) -> None:
        for subscription in self._subscriptions:
            if subscription.kinds & change:
                subscription.notify()

    def subscribe(self, kinds: Change, clock: Clock) -> Subscription:
        """Returns a subscription, which lasts for as long as it is referred to.

        Subscribe before looking at the store.
        """
        subscription = Subscription(kinds, clock)
        self._subscriptions.add(subscription)
        return subscription
