"""Runs one worker of a fleet, until a signal ends it."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from wakeful.domain import duties
from wakeful.runtime.agent import Agent, put_saved_in_force
from wakeful.runtime.daemon import search_index
from wakeful.runtime.daemon.downtime import Downtime
from wakeful.runtime.daemon.run import LOCK_SECONDS, Face, until_signal
from wakeful.runtime.daemon.systemd import Supervisor
from wakeful.runtime.daemon.watch import saved_settings, watch
from wakeful.runtime.fleet import lasting
from wakeful.runtime.fleet.host import FleetHost
from wakeful.runtime.fleet.leases import Lease, Leases
from wakeful.runtime.fleet.relay import Relay
from wakeful.runtime.fleet.rounds import Rounds
from wakeful.runtime.fleet.serving import serve
from wakeful.runtime.fleet.temporal import Temporal
from wakeful.runtime.process import worker_reports
from wakeful.runtime.process.http_client import http_client
from wakeful.store.fleet import news


def run_worker(main: Agent, port: int, faces: Sequence[Face], supervisor: Supervisor) -> None:
    with main.store.database.claim(shared=True):
        until_signal(_Worker(main, port).run(faces, supervisor))


class _Worker:
    def __init__(self, main: Agent, port: int) -> None:
        assert main.settings.fleet
        self._main = main
        self._port = port
        self._name = worker_reports.name_for(port)
        self._temporal = Temporal(main.settings.fleet, main.secrets, main.home.root, self._name)
        self._leases = Leases(main, self._name, self._do)
        main.store = replace(main.store, before_commit=partial(news.announce, origin=self._name))

    async def run(self, faces: Sequence[Face], supervisor: Supervisor) -> None:
        main, saved = self._main, saved_settings(self._main.home)
        others = worker_reports.living(main.home, main.store.clock())
        downtime = Downtime(main)
        put_saved_in_force(main)
        main.store.database.awaited_patience = math.inf
        async with http_client() as client, asyncio.TaskGroup() as tasks:
            host = self._host = FleetHost(main, client, tasks.create_task)
            self._relay = Relay(host, self._name, self._leases.held, self._temporal.ring)
            if all(other.name == self._name for other in others):
                # Anything may have been edited while no worker ran.
                host.changed_duties |= host.all_duties()
                downtime.look()
            # A model's library takes so long to load that Temporal would miss a heartbeat.
            for mind in {one.mind: None for one in main.roster.values()}:
                await host.mind_for(mind, main)
            main.store.database.patience = LOCK_SECONDS
            rounds = Rounds(host, self._leases, self._temporal, self._name, self._port)
            for work in (
                *(face(host) for face in faces),
                self._relay.listen(),
                rounds.run(),
                host.store_watch.run(),
                search_index.keep_indexing(host),
                supervisor.attend(host),
            ):
                tasks.create_task(work)
            # It is outside the group, since it must report the last activities' ends.
            polling = asyncio.create_task(self._temporal.run(self._leases.do))
            try:
                await watch(host, saved, downtime.touch)
            finally:
                supervisor.tell("STOPPING=1")
                await asyncio.gather(self._temporal.close(), self._leases.close())
                polling.cancel()
                with suppress(OSError):
                    worker_reports.remove(main.home, self._name)

    async def _do(self, lease: Lease) -> float | None:
        host, duty = self._host, lease.duty
        while True:
            if duty in host.main.roster:
                return await serve(host, self._relay, lease)
            if duty == duties.HOUSEKEEPING:
                await lasting.keep_house(host, self._name)
            elif duty.startswith(duties.CALENDARS):
                await lasting.follow_calendars(host, lease)
            else:
                await lasting.listen(host, lease)
            # The settings lack it. If they are only out of date, their reload makes it due again.
            async with lease.store.write() as tx:
                if lease.come_to_rest(tx, None):
                    return None
