"""An agent's duty: runs its engine and its sender, as one machine does, until they are idle."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wakeful.domain.errors import StoreError
from wakeful.runtime.daemon import search_index
from wakeful.runtime.daemon.host import GRACE_SECONDS, RunningAgent
from wakeful.runtime.fleet.host import FleetHost
from wakeful.runtime.fleet.leases import Lease
from wakeful.runtime.fleet.relay import Relay
from wakeful.store import keys
from wakeful.store.fleet.duties import Signatures
from wakeful.workspace import files
from wakeful.workspace.places import BRIEFED, BUSY, PLANS

_LOOK_SECONDS = 1
# An owner who has just written will write again, and a loaded agent answers sooner.
_AFTER_THE_OWNER = 120
# Waiting for a near deadline costs less than being loaded again.
_NEAR_SECONDS = 20
# Whatever it lacks may be put right without a change to the settings, as by a worker's restart.
_TROUBLED_SECONDS = 300
_FOLLOWED = (*BRIEFED, *PLANS, BUSY, "memory", "wiki")


async def serve(host: FleetHost, relay: Relay, lease: Lease) -> float | None:
    shown = host.agent(lease.duty)
    relay.clear_preview(shown)
    publishing = asyncio.create_task(relay.publish(shown))
    try:
        running = await host.load(lease.store, was_at_rest=lease.was_at_rest)
        idle = _Idle(running, lease)
        # A reload removes an agent that is no longer in the settings.
        while host.agents.get(lease.duty) is running:
            await asyncio.sleep(_LOOK_SECONDS)
            with suppress(StoreError):
                if idle.is_idle():
                    await search_index.index_if_worth_it(host, lease.store)
                    if await idle.come_to_rest():
                        return idle.deadline
        return lease.store.clock()
    finally:
        publishing.cancel()
        await host.unload(lease.duty, 0 if lease.is_over else GRACE_SECONDS)


class _Idle:
    def __init__(self, running: RunningAgent, lease: Lease) -> None:
        self._running = running
        self._lease = lease
        self._stay_until = 0.0

    @property
    def deadline(self) -> float | None:
        running = self._running
        times = [running.engine.changes.deadline, running.sender.changes.deadline]
        if running.troubled:
            times.append(self._lease.store.clock() + _TROUBLED_SECONDS)
        return min(filter(None, times), default=None)

    def is_idle(self) -> bool:
        running, now = self._running, self._lease.store.clock()
        waiting = running.engine.changes.is_waiting and running.sender.changes.is_waiting
        if not waiting or running.engine.busy or running.previewer.showing.locked():
            return False
        if running.engine.wants_a_place:
            return False
        deadline = self.deadline
        return now >= self._stay_until and (deadline is None or deadline > now + _NEAR_SECONDS)

    async def come_to_rest(self) -> bool:
        """Gives the duty up if there is nothing to do, and says whether it did."""
        agent, scheduler = self._running.agent, self._running.engine.scheduler
        # The signatures come first, so that any edit which the engine has not seen differs.
        followed = signatures(agent.workspace.root, [*_FOLLOWED, *scheduler.plan.sources])
        if scheduler.files_moved():
            agent.changes.fire()
        async with agent.store.write() as tx:
            self._stay_until = tx.state.get(keys.OWNER_AT) + _AFTER_THE_OWNER
            if not self.is_idle():
                return False
            if self._lease.come_to_rest(tx, self.deadline, followed):
                return True
        agent.changes.fire()
        return False


def signatures(workspace: Path, names: Iterable[str]) -> Signatures:
    return {name: str(files.signature(f"{workspace}/{name}")) for name in names}
