"""Carries news between processes: of commits, of duties that have moved, and previews."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError
from wakeful.domain.messages import Preview
from wakeful.domain.text import clip_start
from wakeful.policy.retry import backoff
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery.terminal_previews import terminal_previews
from wakeful.runtime.fleet.host import FleetHost
from wakeful.runtime.fleet.leases import Lease
from wakeful.store.fleet import listening, news
from wakeful.store.fleet.news import News

log = logging.getLogger(__name__)

_LONGEST_WAIT = 5
_CHANGE_GAP = 0.25
_PREVIEW_GAP = 0.1


class Relay:
    def __init__(
        self, host: FleetHost, worker: str, held: dict[str, Lease], ring: Callable[[str], None]
    ) -> None:
        self._host = host
        self._worker = worker
        self._held = held
        self._ring = ring

    # From other processes

    async def listen(self) -> None:
        """Runs for good. What it misses is marked in the store, where the next round finds it."""
        failing_since = None
        while True:
            try:
                async for one in listening.news_from(self._host.main.store.database):
                    failing_since = None
                    self._hear(one)
            except StoreError as error:
                log.debug("No news comes from the store: %s", error)
            failing_since = failing_since or time.monotonic()
            await asyncio.sleep(backoff(failing_since, time.monotonic(), _LONGEST_WAIT))

    def _hear(self, one: News) -> None:
        # A command does not talk to Temporal, so every worker signals for it.
        if one.needs_signal and one.origin in ("", self._worker):
            self._ring(one.duty)
        if one.origin == self._worker:
            return
        if one.change:
            self._host.signal(one.duty, Change(one.change))
        lease = self._held.get(one.duty)
        if lease and one.epoch > lease.epoch:
            lease.lose()
        if not lease and (agent := self._host.in_use(one.duty)):
            if one.preview:
                agent.previews.show(Preview(**one.preview))
            elif one.epoch or one.preview is not None:
                self.clear_preview(agent)

    def clear_preview(self, agent: Agent) -> None:
        """Removes a preview that another worker sent."""
        if agent.previews.current:
            agent.previews.clear(agent.previews.current.turn)

    # To the dashboards that other workers serve

    async def publish(self, agent: Agent) -> None:
        """Tells of an agent's own work. In each commit, that would make all commits take turns."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._publish_changes(agent))
            tasks.create_task(self._publish_previews(agent))

    async def _publish_changes(self, agent: Agent) -> None:
        changes = agent.subscribe(Change.ANYTHING)
        while True:
            await changes.wait()
            await asyncio.sleep(_CHANGE_GAP)
            changes.caught_up()
            self._send(News(agent.name, self._worker, Change.ANYTHING.value))

    async def _publish_previews(self, agent: Agent) -> None:
        async for preview in terminal_previews(agent):
            self._send(self._fitted(agent, preview))
            await asyncio.sleep(_PREVIEW_GAP)

    def _fitted(self, agent: Agent, preview: Preview | None) -> News:
        one = News(agent.name, self._worker, preview=asdict(preview) if preview else {})
        if preview and len(one.as_payload().encode()) > news.MOST_BYTES:
            shorter = clip_start(preview.text, len(preview.text.encode()) * 3 // 4)
            return self._fitted(agent, replace(preview, text=shorter))
        return one

    def _send(self, one: News) -> None:
        with suppress(StoreError), self._host.main.store.read() as tx:
            news.send(tx, one)
