"""What the engines of one process share: the places for running turns, and the requests."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any

from wakeful.domain.events import Queue
from wakeful.domain.turns import Lane, Usage, lane_of
from wakeful.policy.sharing import Claim, displaced, next_up
from wakeful.runtime.process.changes import ChangeSignal

OpenRequest = asyncio.Future[tuple[Any, Usage]]


class TurnSlots:
    def __init__(self) -> None:
        self.flights: dict[OpenRequest, tuple[str, int | None]] = {}
        """Requests under way, with their agents and turns. They can outlive the turns."""
        self.queue: dict[Claim, Queue] = {}
        self._running: dict[Claim, Queue] = {}
        self._signals: dict[str, ChangeSignal] = {}
        self._asked_to_yield: list[Claim] = []

    def flights_of(self, agent: str) -> dict[OpenRequest, int | None]:
        return {flight: turn for flight, (name, turn) in self.flights.items() if name == agent}

    def crowded(
        self, agent: str, running: Collection[Queue], waiting: Collection[Queue], cap: int
    ) -> frozenset[Lane]:
        """The lanes in which this agent may not start now. A new claim goes to the back."""
        _note(self._running, agent, running)
        claims = {c: q for c, q in _claims(agent, waiting).items() if c not in self._running}
        allowed = next_up(self._running, self.queue | claims, cap)
        return frozenset(lane for _, lane in claims.keys() - allowed)

    def must_yield(self, agent: str) -> bool:
        return (agent, Lane.BACKGROUND) in self._asked_to_yield

    def settle(
        self,
        agent: str,
        running: Collection[Queue],
        held: Collection[Queue],
        changes: ChangeSignal,
        cap: int,
    ) -> None:
        """Notes what an agent's step came to, and wakes those who are to start or to give way."""
        self._signals[agent] = changes
        _note(self._running, agent, running)
        _note(self.queue, agent, held)
        before, self._asked_to_yield = (
            self._asked_to_yield,
            displaced(self._running, self.queue, cap),
        )
        for name, _ in {
            *next_up(self._running, self.queue, cap),
            *{*self._asked_to_yield} - {*before},
        }:
            self._signals[name].fire()


def _claims(agent: str, causes: Collection[Queue]) -> dict[Claim, Queue]:
    """For each lane, the first of the causes."""
    return {(agent, lane_of(cause)): cause for cause in reversed(Queue) if cause in causes}


def _note(claims: dict[Claim, Queue], agent: str, causes: Collection[Queue]) -> None:
    """A claim that stands keeps its place."""
    present: Mapping[Claim, Queue] = _claims(agent, causes)
    for claim in {(agent, lane) for lane in Lane} - present.keys():
        claims.pop(claim, None)
    claims.update(present)
