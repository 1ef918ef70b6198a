"""Brings a channel's input into the inbox, and keeps the channel's health."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from wakeful.channels.channel import Channel, ChannelError, Incoming
from wakeful.domain.errors import StoreError
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import moment, span
from wakeful.policy.retry import CHANNEL_LONGEST, backoff, stated_wait
from wakeful.runtime.agent import Agent
from wakeful.runtime.bell import Bell
from wakeful.runtime.commands import MENU
from wakeful.runtime.health import Health, health, save_health
from wakeful.runtime.intake import accept_message
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)

# Keeps a server that does not hold polls open from spinning the loop.
_LEAST_POLL_SECONDS = 0.25


class Listener:
    def __init__(self, agent: Agent, channel: Channel, bell: Bell) -> None:
        self._agent = agent
        self._channel = channel
        self._bell = bell
        self._address: str | None = None
        self._failing_since: float | None = None

    async def run(self) -> None:
        clock = self._agent.store.clock
        # After a start or a failure, a poll that returns at once shows the channel's health.
        wait = False
        while True:
            began = clock()
            try:
                came = await self._poll(wait=wait)
            except (ChannelError, StoreError) as error:
                wait = False
                await asyncio.sleep(self._failed(error))
                continue
            if wait and not came:
                await asyncio.sleep(min(_LEAST_POLL_SECONDS, began + _LEAST_POLL_SECONDS - clock()))
            wait = True

    async def drain(self) -> None:
        """Fetches what is there now. The last, empty poll confirms the batch before it."""
        try:
            while await self._poll(wait=False):
                pass
        except ChannelError as error:
            self._failed(error)

    async def _poll(self, *, wait: bool) -> bool:
        if not self._address:
            self._address = await self._channel.connect(MENU)
        batch = await self._channel.receive(wait=wait)
        self._commit(batch or ())
        if batch is not None:
            await self._channel.confirm()
        if self._failing_since:
            log.info("%s works again", self._channel.name)
        self._failing_since = None
        return batch is not None

    def _commit(self, batch: Sequence[Incoming]) -> None:
        with self._agent.store.write() as tx:
            for incoming in batch:
                accept_message(tx, self._agent, incoming.arrival, incoming.group)
            last = health(tx, self._channel.name).polled_at
            missed = last is not None and tx.now - last > self._channel.keeps
            if last and missed:
                self._report_gap(tx, last)
            save_health(tx, self._channel.name, Health(self._address, tx.now))
        if batch or missed:
            self._bell.ring()

    def _report_gap(self, tx: Tx, last: float) -> None:
        zone, keeps = self._agent.settings.zone, self._channel.keeps
        text = (
            f"I was away for {span(tx.now - last)}, and {self._channel.name.capitalize()} keeps "
            f"messages for only {keeps / 3600:.0f} hours. Please resend anything that you wrote "
            f"between {moment(last, zone)} and {moment(tx.now - keeps, zone)}."
        )
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text))

    def _failed(self, error: ChannelError | StoreError) -> float:
        """Records the failure and returns how long to wait."""
        now = self._agent.store.clock()
        if not self._failing_since:
            log.warning("%s is failing: %s", self._channel.name, error)
        since = self._failing_since = self._failing_since or now
        with suppress(StoreError), self._agent.store.write() as tx:
            before = health(tx, self._channel.name)
            save_health(tx, self._channel.name, replace(before, error=str(error)))
        stated = error.retry_after if isinstance(error, ChannelError) else None
        return stated_wait(stated) or backoff(since, now, CHANNEL_LONGEST)
