"""The duties that last for good: a channel's listener, an agent's calendars, and housekeeping."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from itertools import islice
from typing import Any

from wakeful.domain.changes import Change
from wakeful.domain.duties import CALENDARS
from wakeful.domain.errors import StoreError
from wakeful.runtime.daemon import daily_backup, liveness, retention
from wakeful.runtime.fleet.host import FleetHost
from wakeful.runtime.fleet.leases import Lease
from wakeful.runtime.fleet.serving import signatures
from wakeful.runtime.intake import meetings
from wakeful.runtime.intake.listener import Listener
from wakeful.runtime.process import worker_reports
from wakeful.store.fleet import news
from wakeful.store.fleet.duties import Signatures, all_duties

log = logging.getLogger(__name__)

_SLICE_SECONDS = 2
_AGENTS_A_SLICE = 100


async def listen(host: FleetHost, lease: Lease) -> None:
    """Runs a line's listener for as long as the settings have that line."""
    while line := host.lines.get(lease.duty):
        channel = line.account.build(line.agents[0].supplies(host.client))
        listener = host.listeners[lease.duty] = Listener(lease.store, line.account, channel)

        def follow_settings(listener: Listener = listener) -> bool:
            if not (now := host.lines.get(lease.duty)):
                return False
            listener.serve(now.ids, now.agents)
            return now.account.version == listener.account.version

        try:
            await _run_while(host, listener.run(), follow_settings)
        finally:
            del host.listeners[lease.duty]


async def follow_calendars(host: FleetHost, lease: Lease) -> None:
    name = lease.duty.removeprefix(CALENDARS)
    while name in host.main.roster and (calendars := meetings.followed(agent := host.agent(name))):

        async def follow() -> None:
            await meetings.refresh(agent, calendars)
            await meetings.follow(agent, calendars)

        def is_unchanged(was: object = (agent.settings, agent.secrets)) -> bool:
            return (host.main.roster.get(name), host.main.secrets) == was

        await _run_while(host, follow(), is_unchanged)


async def _run_while(
    host: FleetHost, work: Coroutine[Any, Any, None], holds: Callable[[], bool]
) -> None:
    """Runs the work until a change of the settings makes `holds` false."""
    changes = host.settings_changed.subscribe(Change.ANYTHING, host.main.store.clock)
    async with asyncio.TaskGroup() as tasks:
        working = tasks.create_task(work)
        while holds():
            await changes.wait()
        working.cancel()


async def keep_house(host: FleetHost, worker: str) -> None:
    """Does what one machine does for the whole home."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(retention.keep_pruning(host))
        tasks.create_task(daily_backup.keep_backing_up(host.main))
        tasks.create_task(liveness.ping_monitor(host, host.client))
        tasks.create_task(_notice_edits(host, worker))


async def _notice_edits(host: FleetHost, worker: str) -> None:
    """Wakes the agents at rest whose plan or other files have been edited."""
    main = host.main
    while True:
        names = iter(list(main.roster))
        while some := list(islice(names, _AGENTS_A_SLICE)):
            await asyncio.sleep(_SLICE_SECONDS)
            try:
                with main.store.read() as tx:
                    at_rest = all_duties(tx).files_of(some)
                if edited := await asyncio.to_thread(_edited, host, at_rest):
                    async with main.store.write(locking=()) as tx:
                        news.make_due(tx, edited, worker)
            except StoreError as error:
                log.debug("Edits wait for the store: %s", error)
        await asyncio.to_thread(worker_reports.remove_forgotten, main.home, main.store.clock())


def _edited(host: FleetHost, at_rest: dict[str, Signatures]) -> list[str]:
    home = host.main.home
    return [name for name, was in at_rest.items() if signatures(home.workspace(name), was) != was]
