"""A worker's round: it reports on itself, and makes up for any news or signal that was lost."""

import asyncio
import logging
from collections.abc import Collection
from itertools import islice

from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError, StoreLocked
from wakeful.runtime.fleet.host import FleetHost
from wakeful.runtime.fleet.leases import Leases
from wakeful.runtime.fleet.temporal import Temporal
from wakeful.runtime.process import worker_reports
from wakeful.runtime.process.worker_reports import WorkerReport
from wakeful.store.fleet import news
from wakeful.store.fleet.clock import DatabaseClock
from wakeful.store.fleet.duties import all_duties

log = logging.getLogger(__name__)

_ROUND_SECONDS = 1.5
# Temporal has this long to start a duty that is due, before it gets another signal.
_LATE_SECONDS = 5
_MOST_A_ROUND = 200


class Rounds:
    def __init__(
        self, host: FleetHost, leases: Leases, temporal: Temporal, worker: str, port: int
    ) -> None:
        self._host = host
        self._leases = leases
        self._temporal = temporal
        self._worker = worker
        self._port = port
        self._store = host.main.store
        self._store_trouble: str | None = None

    async def run(self) -> None:
        while True:
            try:
                self._look()
                self._store_trouble = None
            except StoreLocked:
                pass
            except StoreError as error:
                self._store_trouble = str(error)
            self._host.trouble = self._temporal.trouble
            self.report()
            await asyncio.sleep(_ROUND_SECONDS)

    def report(self) -> None:
        host, troubles = self._host, (self._store_trouble, self._temporal.trouble)
        counts = (len(host.agents), len(host.listeners))
        report = WorkerReport(self._worker, self._port, self._store.clock(), *counts, *troubles)
        try:
            worker_reports.write(host.main.home, report)
        except OSError as error:
            log.error("This worker cannot write to the home: %s", error)

    def _look(self) -> None:
        clock = self._store.clock
        assert isinstance(clock, DatabaseClock)
        clock.set_by(self._store)
        living = {one.name for one in worker_reports.living(self._host.main.home, clock())}
        self._announce_settings()
        self._compare_with_store(living | {self._worker})

    def _announce_settings(self) -> None:
        if some := sorted(islice(self._host.changed_duties, _MOST_A_ROUND)):
            with self._store.write(locking=()) as tx:
                news.make_due(tx, some, self._worker)
                all_duties(tx).forget_files(some)
            self._host.changed_duties.difference_update(some)

    def _compare_with_store(self, living: Collection[str]) -> None:
        with self._store.write(locking=()) as tx:
            duties = all_duties(tx)
            epochs = duties.epochs_of(self._worker)
            changed = duties.note_looked(self._worker)
            to_signal = []
            # These were its own before a restart, or it could not give them up.
            if left_over := epochs.keys() - self._leases.tasks.keys():
                to_signal += duties.hand_back(self._worker, left_over)
            if not self._temporal.trouble:
                to_signal += duties.overdue(tx.now - _LATE_SECONDS, living, _MOST_A_ROUND)
            # If the commit's answer is lost, the marks are gone all the same.
            for duty in changed:
                self._host.signal(duty, Change.ANYTHING)
        for duty, lease in self._leases.held.items():
            if epochs.get(duty) != lease.epoch:
                lease.lose()
        for duty in to_signal:
            self._temporal.ring(duty)
