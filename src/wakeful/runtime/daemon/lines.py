"""Works out which connections to channels the agents need. Agents with one bot share a line."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from wakeful.channels.registry import Account
from wakeful.runtime.agent import Agent


@dataclass
class Line:
    account: Account
    """The first agent's account, from which the channel is built."""
    ids: set[str] = field(default_factory=set)
    agents: list[Agent] = field(default_factory=list)


def lines_of(agents: Iterable[Agent]) -> dict[Hashable, Line]:
    lines: dict[Hashable, Line] = {}
    for agent in agents:
        for account in agent.accounts():
            line = lines.setdefault(account.line or account.id, Line(account))
            line.ids.add(account.id)
            line.agents.append(agent)
    return lines
