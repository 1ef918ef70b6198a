"""Finds which of the agents on one channel a message is for. Thousands can share a bot."""

from collections.abc import Sequence
from typing import TypeVar

from wakeful.domain.events import Arrival
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import owners
from wakeful.store import keys
from wakeful.store.keys import Key
from wakeful.store.transaction import Tx

T = TypeVar("T")


class Addressees:
    """Holds who owns each agent in the settings, so new settings need a new one."""

    def __init__(self, agents: Sequence[Agent], channel: str) -> None:
        self.agents = agents
        self._channel = channel
        self._listed: dict[str, int] = {}
        """By owner, the place of the first agent that lists them."""
        self._pairing: dict[str, int] = {}
        """By name, the place of each agent that lists no owner, and so gets one by pairing."""
        for place, agent in enumerate(agents):
            listed = agent.settings.channels.owners.get(channel)
            for owner in listed or ():
                self._listed.setdefault(owner, place)
            if listed == []:
                self._pairing[agent.name] = place

    def find(self, tx: Tx, arrival: Arrival) -> Agent:
        """Returns the agent that the sender owns, or else the one whose pairing code this is.

        A stranger's message is for the first agent.
        """
        if len(self.agents) == 1:
            return self.agents[0]
        paired = self._stored(tx, keys.PAIRED)
        places = [place for place, theirs in paired.items() if arrival.sender in theirs]
        if arrival.sender in self._listed:
            places.append(self._listed[arrival.sender])
        if not places:
            codes = self._stored(tx, keys.PAIRING_CODE)
            places = [place for place, code in codes.items() if owners.is_code(arrival, code)]
        return self.agents[min(places, default=0)]

    def all_owners(self, tx: Tx) -> set[str]:
        return set(self._listed).union(*self._stored(tx, keys.PAIRED).values())

    def _stored(self, tx: Tx, key: Key[T]) -> dict[int, T]:
        """Returns, by place, the values of the agents that pair. It takes one statement at most."""
        key = key.of(self._channel)
        if len(self._pairing) > 1:
            values = tx.common.of_every_agent(key)
        else:
            # A message needs the rest of this agent's state anyway, which comes with it.
            values = {name: tx.peek(name).state.get(key) for name in self._pairing}
        return {self._pairing[name]: one for name, one in values.items() if name in self._pairing}
