"""The places for running turns, which the agents of one process share."""

import asyncio
from collections import OrderedDict
from collections.abc import Collection
from itertools import islice

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.changes import Change
from wakeful.policy.sharing import LAST_RANK, Claim, displaced, next_up, rank
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.process.turnstile import Turnstile


class TurnSlots:
    def __init__(self) -> None:
        self.turnstile = Turnstile()
        self._by_rank = [OrderedDict[Claim, Queue]() for _ in range(LAST_RANK + 1)]
        self._running: dict[Claim, Queue] = {}
        self._signals: dict[str, ChangeSignal] = {}
        self._asked_to_yield: list[Claim] = []
        self.trial = asyncio.Lock()
        """The one place for a turn that is suspected of killing the process."""

    @property
    def wanted(self) -> bool:
        """Says whether any agent waits for a place."""
        return any(self._by_rank)

    def is_wanted_by(self, agent: str) -> bool:
        return any((agent, lane) in line for line in self._by_rank for lane in Lane)

    def _front(self, cap: int) -> dict[Claim, Queue]:
        """Returns the waiting claims that could start or displace a turn. Thousands may follow."""
        return dict(claim for line in self._by_rank for claim in islice(line.items(), 2 * cap))

    def crowded(
        self, agent: str, running: Collection[Queue], waiting: Collection[Queue], cap: int
    ) -> frozenset[Lane]:
        """Returns the lanes in which this agent may not start now. A new claim goes to the back."""
        _note(self._running, agent, running)
        claims = {c: q for c, q in _claims(agent, waiting).items() if c not in self._running}
        if not claims:
            return frozenset()
        allowed = next_up(self._running, self._front(cap) | claims, cap)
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
        """Notes what an agent's pass came to, and wakes those who are to start or to give way."""
        self._signals[agent] = changes
        _note(self._running, agent, running)
        firsts = _claims(agent, held).values()
        for number, line in enumerate(self._by_rank):
            _note(line, agent, [cause for cause in firsts if rank(cause) == number])
        front, asked_before = self._front(cap), self._asked_to_yield
        self._asked_to_yield = displaced(self._running, front, cap)
        newly_asked = [claim for claim in self._asked_to_yield if claim not in asked_before]
        for name, _ in (*next_up(self._running, front, cap), *newly_asked):
            self._signals[name].fire(Change.WORK)


def _claims(agent: str, causes: Collection[Queue]) -> dict[Claim, Queue]:
    """Returns the agent's claim on each lane, for the cause that comes first in it."""
    if not causes:
        return {}
    return {(agent, cause.lane): cause for cause in reversed(Queue) if cause in causes}


def _note(claims: dict[Claim, Queue], agent: str, causes: Collection[Queue]) -> None:
    """Replaces an agent's claims. A claim that stands keeps its place."""
    present = _claims(agent, causes)
    for lane in Lane:
        if (agent, lane) not in present:
            claims.pop((agent, lane), None)
    claims.update(present)
