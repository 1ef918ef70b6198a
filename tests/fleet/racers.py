"""Processes that write to one store as fast as they can: python -m tests.fleet.racers JOB ..."""

import asyncio
import random
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from wakeful.config.home import Home
from wakeful.domain.causes import Queue
from wakeful.domain.errors import StoreLocked
from wakeful.domain.events import Arrival, Triage
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Usage
from wakeful.minds.mind import SpendingRefused
from wakeful.runtime.agent import open_agent
from wakeful.runtime.turns.spending import OpenRequests, Spender
from wakeful.store import keys

ROUNDS = 15


def event(id, **fields):
    return Arrival(channel="emit", type="thing", id=id, **fields), Triage(Queue.NORMAL, Reason.RULE)


async def spend(agent):
    """Makes requests that cost one cent each, until one is refused."""

    async def send(_):
        return "", Usage(input_tokens=1)

    mind = SimpleNamespace(settings=agent.settings.mind, pricing=lambda _: 0.01)
    with suppress(SpendingRefused):
        while True:
            await Spender(agent, mind, OpenRequests()).request(None, 1, send)


async def emit(agent):
    """Gives two agents the same events as the other racers do, and one of its own, and counts."""
    for number in range(ROUNDS):
        while True:
            first, second = random.sample(["main", "a"], 2)
            with suppress(StoreLocked):
                async with agent.store.of(first).write() as tx:
                    count = tx.common.get(keys.PORT) or 0
                    for name in (first, second):
                        tx.of(name).inbox.add([event(f"{number}"), event(f"{agent.name}{number}")])
                    tx.common.set(keys.PORT, count + 1)
                break


if __name__ == "__main__":
    job, home, name = sys.argv[1:]
    print("loaded", flush=True)
    input()
    racer = open_agent(Home(Path(home)), name)
    print("open", flush=True)
    input()
    asyncio.run(globals()[job](racer))
