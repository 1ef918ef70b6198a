"""What the engines of one process share: the places for running turns, and the requests."""

import asyncio
from collections.abc import Collection
from typing import Any

from wakeful.domain.turns import Lane, Usage
from wakeful.policy.sharing import Claim, next_up
from wakeful.runtime.bell import Bell

Flight = asyncio.Future[tuple[Any, Usage]]


class Pool:
    def __init__(self) -> None:
        self.flights: dict[Flight, tuple[str, int | None]] = {}
        """Requests under way, with their agents and turns. They can outlive the turns."""
        self.queue: dict[Claim, Bell] = {}
        self._running: set[Claim] = set()

    def flights_of(self, agent: str) -> dict[Flight, int | None]:
        return {flight: turn for flight, (name, turn) in self.flights.items() if name == agent}

    def _note(self, agent: str, running: Collection[Lane]) -> None:
        self._running -= {(agent, lane) for lane in Lane}
        self._running |= {(agent, lane) for lane in running}

    def crowded(
        self, agent: str, running: Collection[Lane], cap: int, *, talking: bool
    ) -> frozenset[Lane]:
        """The lanes in which this agent may not start now. A new claim goes to the back."""
        self._note(agent, running)
        wanted = [lane for lane in Lane if talking or lane is Lane.BACKGROUND]
        claims = [(agent, lane) for lane in wanted if lane not in running]
        allowed = next_up(self._running, list(dict.fromkeys([*self.queue, *claims])), cap)
        return frozenset(lane for _, lane in set(claims) - set(allowed))

    def settle(
        self, agent: str, running: Collection[Lane], held: Collection[Lane], bell: Bell, cap: int
    ) -> None:
        """Notes what an agent's step came to, and wakes those whose place has come free."""
        self._note(agent, running)
        for lane in Lane:
            if lane in held:
                self.queue.setdefault((agent, lane), bell)
            else:
                self.queue.pop((agent, lane), None)
        for claim in next_up(self._running, list(self.queue), cap) if self.queue else ():
            self.queue[claim].ring()
