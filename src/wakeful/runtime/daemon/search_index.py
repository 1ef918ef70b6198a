"""Indexes new events and turns for the search, when intake leaves time for it."""

import asyncio
import logging
import math
import time

from wakeful.domain.errors import StoreError
from wakeful.runtime.daemon.host import Host
from wakeful.store.transaction import Store

log = logging.getLogger(__name__)

_LOOK_SECONDS = 5
# A search reads so many events whole in a few milliseconds.
_WORTH_INDEXING = 100
# If so many arrive during one step, they are a flood, which gets all of the daemon's time.
_FLOOD, _FLOOD_SECONDS = 50, 0.5
_AFTER_TROUBLE_SECONDS = 600


async def keep_indexing(host: Host) -> None:
    indexed, looked_after = -math.inf, -1
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        if host.signals == looked_after:
            continue
        try:
            signals = host.signals
            if (last := _last_event(host.main.store)) >= indexed + _WORTH_INDEXING:
                for running in list(host.agents.values()):
                    await index_if_worth_it(host, running.agent.store)
                    await asyncio.sleep(0)
                indexed = last
            looked_after = signals
        except StoreError as error:
            log.warning("Searches are slower for now, as their index is behind: %s", error)
            await asyncio.sleep(_AFTER_TROUBLE_SECONDS)
        except Exception:
            # A fault here must not end the agents.
            log.exception("The search index was not brought up to date")
            await asyncio.sleep(_AFTER_TROUBLE_SECONDS)


def _last_event(store: Store) -> int:
    with store.read() as tx:
        return tx.pruning.last_event()


async def index_if_worth_it(host: Host, store: Store) -> None:
    """Indexes one agent's rows if enough of them wait. A fleet's agent does it before it rests."""
    with store.read() as tx:
        worth_it = tx.search.is_behind(_WORTH_INDEXING)
    if worth_it:
        await _catch_up(host, store.agent)


async def _catch_up(host: Host, name: str) -> None:
    while running := host.agents.get(name):
        store, began = running.agent.store, time.monotonic()
        with store.read() as tx:
            last, behind = tx.pruning.last_event(), tx.search.is_behind()
        if behind:
            async with store.write() as tx:
                tx.search.catch_up()
        await asyncio.sleep(min(1, time.monotonic() - began))
        if not behind:
            return
        while (latest := _last_event(store)) >= last + _FLOOD:
            last = latest
            await asyncio.sleep(_FLOOD_SECONDS)
