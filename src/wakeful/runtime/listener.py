"""Brings a channel's input into the inbox, and keeps the channel's health."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from wakeful.channels.channel import Channel, ChannelError, Incoming
from wakeful.domain.errors import StoreError
from wakeful.domain.events import Arrival
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import moment, span
from wakeful.policy.retry import CHANNEL_LONGEST, backoff, stated_wait
from wakeful.runtime import owners
from wakeful.runtime.agent import Agent
from wakeful.runtime.bell import Bell
from wakeful.runtime.commands import MENU
from wakeful.runtime.health import Health, health, of_bot, save_health
from wakeful.runtime.intake import accept_message
from wakeful.store.transaction import Store, Tx

log = logging.getLogger(__name__)

# Keeps a server that does not hold polls open from spinning the loop.
_LEAST_POLL_SECONDS = 0.25


class Listener:
    def __init__(self, store: Store, channel: Channel) -> None:
        self.channel = channel
        self.parties: Sequence[tuple[Agent, Bell]] = ()
        """The agents on this channel. The first keeps the record of strangers."""
        self._store = store
        self._address: str | None = None
        self._failing_since: float | None = None

    async def run(self) -> None:
        clock = self._store.clock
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
            self._address = await self.channel.connect(MENU)
        batch = await self.channel.receive(wait=wait)
        self._commit(batch or ())
        if batch is not None:
            await self.channel.confirm()
        if self._failing_since:
            log.info("%s works again", self.channel.name)
        self._failing_since = None
        return batch is not None

    def _commit(self, batch: Sequence[Incoming]) -> None:
        bells = set()
        with self._store.write() as tx:
            for incoming in batch:
                agent, bell = self._addressee(tx, incoming.arrival)
                accept_message(tx.of(agent.name), agent, incoming.arrival, incoming.group)
                bells.add(bell)
            for name, parties in self._by_health().items():
                last = health(tx, name).polled_at
                save_health(tx, name, Health(self._address, tx.now))
                for agent, bell in parties if last and tx.now - last > self.channel.keeps else ():
                    self._report_gap(tx.of(agent.name), agent, last or 0)
                    bells.add(bell)
        for bell in bells:
            bell.ring()

    def _addressee(self, tx: Tx, arrival: Arrival) -> tuple[Agent, Bell]:
        """The agent that the sender owns, or else the one whose pairing code this is."""
        if len(self.parties) > 1:
            for claims in (owners.is_owner, owners.holds_code):
                for agent, bell in self.parties:
                    if claims(tx.of(agent.name), agent.settings, arrival):
                        return agent, bell
        return self.parties[0]

    def _by_health(self) -> dict[str, list[tuple[Agent, Bell]]]:
        found = defaultdict(list)
        for party in self.parties:
            found[of_bot(party[0])].append(party)
        return found

    def _report_gap(self, tx: Tx, agent: Agent, last: float) -> None:
        zone, keeps = agent.settings.zone, self.channel.keeps
        text = (
            f"I was away for {span(tx.now - last)}, and {self.channel.name.capitalize()} keeps "
            f"messages for only {keeps / 3600:.0f} hours. Please resend anything that you wrote "
            f"between {moment(last, zone)} and {moment(tx.now - keeps, zone)}."
        )
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text))

    def _failed(self, error: ChannelError | StoreError) -> float:
        """Records the failure and returns how long to wait."""
        now = self._store.clock()
        if not self._failing_since:
            log.warning("%s is failing: %s", self.channel.name, error)
        since = self._failing_since = self._failing_since or now
        with suppress(StoreError), self._store.write() as tx:
            for name in self._by_health():
                save_health(tx, name, replace(health(tx, name), error=str(error)))
        stated = error.retry_after if isinstance(error, ChannelError) else None
        return stated_wait(stated) or backoff(since, now, CHANNEL_LONGEST)
