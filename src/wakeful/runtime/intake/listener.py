"""Brings a channel's input into the inbox, and keeps the channel's cursor and health."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from wakeful.channels.channel import Batch, Channel, ChannelError, Incoming, skipped
from wakeful.channels.registry import Account
from wakeful.channels.webhooks.payload import fingerprint, name
from wakeful.config.agents import MAIN
from wakeful.domain.errors import StoreError
from wakeful.domain.events import MAX_EVENT_BYTES, Arrival, Level, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.patterns.matching import Allowance
from wakeful.domain.text import clip, moment, span, without_surrogates
from wakeful.plumbing.pace import Pace, pieces
from wakeful.policy import polling
from wakeful.policy.retry import CHANNEL_LONGEST, backoff, stated_wait
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.chat import MENU
from wakeful.runtime.intake import attachments
from wakeful.runtime.intake.accept import accept_message, as_stranger
from wakeful.runtime.intake.addressees import Addressees
from wakeful.runtime.intake.pending import Pending, can_wait
from wakeful.runtime.state import hearing, owners, routes
from wakeful.runtime.state.channel_health import health, save_health
from wakeful.store import keys
from wakeful.store.databases import locks
from wakeful.store.keys import Health
from wakeful.store.transaction import Store, Tx

log = logging.getLogger(__name__)

# Keeps a server that does not hold polls open from spinning the loop.
_LEAST_POLL_SECONDS = 0.25
_LEAST_RETRY_SECONDS = 30
_LATE_SECONDS = 120
# A laptop that has just woken fails a poll or two; that is not worth a message.
_TELL_AFTER = 3600


class Listener:
    def __init__(self, store: Store, account: Account, channel: Channel) -> None:
        self.account = account
        self.channel = channel
        self.ids = {account.id}
        self._addressees = Addressees((), channel.name)
        self._store = store
        self._address: str | None = None
        self._cursor: object = None
        """As the store has it. Only this listener changes it."""
        self._failing_since: float | None = None
        self._pending = Pending(store, account.id, channel, self._addressee)
        self._finishing: dict[str, asyncio.Task[None]] = {}

    def serve(self, ids: set[str], agents: Sequence[Agent]) -> None:
        """Takes the accounts and the agents on this channel, as the settings have them now."""
        self.ids = ids
        self._addressees = Addressees(agents, self.channel.name)

    @property
    def agents(self) -> Sequence[Agent]:
        """Returns the agents on this channel. The first keeps the record of strangers."""
        return self._addressees.agents

    @property
    def _title(self) -> str:
        whose = self.agents[0].name
        return self.account.title if whose == MAIN else f"{whose}: {self.account.title}"

    async def run(self) -> None:
        clock = self._store.clock
        # After a start or a failure, a poll that returns at once shows the channel's health.
        wait = False
        try:
            while True:
                began = clock()
                try:
                    more = await self._poll(wait=wait)
                    self._finish_pending()
                    if not more and not self.channel.pushes:
                        await self._rest(began)
                except Exception as error:  # noqa: BLE001 - it is recorded, and tried again
                    wait = False
                    self._finish_pending()
                    await asyncio.sleep(self._failed(error))
                    continue
                if wait and not more:
                    await asyncio.sleep(
                        min(_LEAST_POLL_SECONDS, began + _LEAST_POLL_SECONDS - clock())
                    )
                wait = True
        finally:
            for task in self._finishing.values():
                task.cancel()
            await self.channel.close()

    def _finish_pending(self) -> None:
        """Keeps one task for each conversation that has a pending message."""
        for conversation, task in list(self._finishing.items()):
            if task.done() or conversation not in self._pending.conversations:
                self._finishing.pop(conversation).cancel()
        for conversation in self._pending.conversations - self._finishing.keys():
            self._finishing[conversation] = asyncio.create_task(self._finish(conversation))

    async def _finish(self, conversation: str) -> None:
        while True:
            try:
                await self._pending.finish(conversation)
                return
            except Exception as error:  # noqa: BLE001 - it is recorded, and tried again
                await asyncio.sleep(max(_LEAST_RETRY_SECONDS, self._failed(error)))

    async def drain(self) -> None:
        """Fetches what is there now. The last, empty poll confirms the batch before it."""
        with self._store.read() as tx:
            last = health(tx, self.account.id).polled_at or 0
        try:
            while tx.now - last >= (self.channel.every or 0) and await self._poll(wait=False):
                pass
            for conversation in list(self._pending.conversations):
                await self._pending.finish(conversation)
        except StoreError:
            raise
        except Exception as error:  # noqa: BLE001 - it is recorded, and the others go on
            self._failed(error)

    async def _rest(self, since: float) -> None:
        """Sleeps until the next poll is due.

        It sleeps in slices, since the owner may write meanwhile, and a suspend stops timers.
        """
        while (
            left := since + self._interval() - self._store.clock()
        ) > 0 and since <= self._store.clock():
            await asyncio.sleep(min(left, polling.TALKING))

    def _interval(self) -> float:
        if self.channel.every:
            return self.channel.every
        with self.agents[0].store.read() as tx:
            waiting = tx.glance().waiting & {Level.URGENT.queue, Level.NORMAL.queue}
            ends = [turn.ended_at or tx.now for turn in tx.turns.latest(1)]
            worked_at = tx.now if waiting else max(ends, default=0)
            return polling.interval(tx.state.get(keys.HEARD_AT), worked_at, tx.now)

    async def _poll(self, *, wait: bool) -> bool:
        if not self._address:
            address = await self.channel.connect(MENU)
            with self._store.read() as tx:
                self._cursor = tx.of_channel(self.account.id).get(keys.CURSOR)
                self._pending.load(tx)
            self._address = address
        # A copy, so that a channel which changes it cannot move it past what was committed.
        batch = await self.channel.receive(deepcopy(self._cursor), wait=wait)
        items = await Pace().collect(map(self._fit_or_skip, batch.items))
        if not all(map(can_wait, items)):
            items = await asyncio.gather(*map(self._whole, items))
        await self._commit_in_pieces(replace(batch, items=items))
        await self.channel.confirm()
        if batch.error:
            raise batch.error
        if self._failing_since:
            log.info("%s works again", self._title)
        self._failing_since = None
        return batch.more

    async def _whole(self, incoming: Incoming) -> Incoming:
        """Saves at once the files that could not be fetched later, such as those in a mail."""
        if can_wait(incoming):
            return incoming
        arrival = incoming.arrival
        async with self._store.write(locking=()) as tx:
            agent = self._addressee(tx, arrival)
            own = tx.peek(agent.name)
            wanted = arrival.conversation and owners.is_owner(own, agent.settings, arrival)
            wanted = wanted and not own.inbox.get(arrival.id, arrival.channel)
        return await attachments.keep(agent, incoming) if wanted else incoming

    async def _commit_in_pieces(self, batch: Batch) -> None:
        """Commits a large batch a piece at a time. Its cursor goes with the last."""
        pace, allowance, items = Pace(), Allowance(), batch.items
        triaged = await pace.collect(as_stranger(self.agents[0], one, allowance) for one in items)
        for piece in pieces(len(one.arrival.text) for one in items):
            cursor = batch.cursor if piece.stop == len(items) else None
            async with pace.slice():
                self._commit(replace(batch, items=items[piece], cursor=cursor), triaged[piece])

    def _commit(self, batch: Batch, triaged: Sequence[tuple[Arrival, Triage]]) -> None:
        with self._store.write(locking=()) as tx:
            # Many agents can share a bot, and only those that are written to need to wait.
            addressees = {self._addressee(tx, one.arrival).name for one in batch.items}
            tx.lock(*addressees, *map(locks.of_channel, self.ids))
            for incoming, otherwise in zip(batch.items, triaged, strict=True):
                agent = self._addressee(tx, incoming.arrival)
                own = tx.of(agent.name)
                if not (can_wait(incoming) and self._pending.takes(own, agent, incoming)):
                    accept_message(own, agent, incoming, otherwise)
            self._note_senders(tx, batch)
            state = tx.of_channel(self.account.id)
            if batch.cursor is not None:
                state.set(keys.CURSOR, batch.cursor)
            cursor = state.get(keys.CURSOR)
            if not batch.error:
                self._note_poll(tx, batch.warning)
        self._cursor = cursor

    def _note_senders(self, tx: Tx, batch: Batch) -> None:
        name = self.channel.name
        has_owners = name in self.agents[0].settings.channels.owners
        if not has_owners or not (batch.items or batch.overheard):
            return
        listed = self._addressees.all_owners(tx)
        for id in self.ids:
            hearing.note(tx.of_channel(id), batch.items, batch.overheard, listed, tx.now)

    def _note_poll(self, tx: Tx, warning: str | None) -> None:
        last = health(tx, self.account.id).polled_at
        rest = 0 if self.channel.pushes else self.channel.every or polling.IDLE
        well = Health(self._address, tx.now, due_at=tx.now + rest + _LATE_SECONDS)
        well = replace(well, caveat=self.channel.caveat)
        if warning:
            well = replace(well, warning=self.agents[0].secrets.redact(warning))
        for id in self.ids:
            save_health(tx, id, well)
        if last and tx.now - last > self.channel.keeps:
            for agent in self.agents:
                self._report_gap(tx.of(agent.name), agent, last)

    def _fit_or_skip(self, incoming: Incoming) -> Incoming:
        try:
            return self._fit(incoming)
        except (TypeError, AttributeError):
            id = fingerprint(ascii(incoming.arrival))
            return skipped(self.channel.name, id, "its shape is unknown")

    def _fit(self, incoming: Incoming) -> Incoming:
        """Cleans an arrival, so that the store takes it and no channel passes for another."""
        given = incoming.arrival
        text, quoted = (
            clip(without_surrogates(one), MAX_EVENT_BYTES) for one in (given.text, given.quoted)
        )
        id, type, source, key = (
            name(without_surrogates(one))
            for one in (given.id, given.type, given.source, given.key or "")
        )
        fitted = replace(
            given,
            channel=self.channel.name,
            text=text,
            quoted=quoted,
            id=id,
            type=type,
            source=source,
            key=key or None,
        )
        return replace(incoming, arrival=fitted, who=without_surrogates(incoming.who))

    def _addressee(self, tx: Tx, arrival: Arrival) -> Agent:
        return self._addressees.find(tx, arrival)

    def _report_gap(self, tx: Tx, agent: Agent, last: float) -> None:
        zone, keeps = agent.settings.zone, self.channel.keeps
        text = (
            f"I was away for {span(tx.now - last)}, and {self.account.title} keeps "
            f"messages for only {keeps / 3600:.0f} hours. Please resend anything that you wrote "
            f"between {moment(last, zone)} and {moment(tx.now - keeps, zone)}."
        )
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text))

    def _failed(self, error: Exception) -> float:
        """Records the failure and returns how long to wait."""
        now, known = self._store.clock(), isinstance(error, ChannelError | StoreError)
        text = self.agents[0].secrets.redact(str(error) if known else clip(repr(error), 300))
        if not self._failing_since:
            log.warning("%s is failing: %s", self._title, text)
        since = self._failing_since = self._failing_since or now
        with suppress(StoreError), self._store.write(locking=()) as tx:
            before = health(tx, self.account.id)
            state = replace(before, error=text, failing_since=before.failing_since or since)
            for id in self.ids:
                save_health(tx, id, state)
            self._tell(tx, state)
        stated = stated_wait(error.retry_after if isinstance(error, ChannelError) else None)
        if self.channel.pushes or isinstance(error, StoreError):
            return stated or backoff(since, now, CHANNEL_LONGEST)
        return stated or max(_LEAST_RETRY_SECONDS, backoff(since, now, polling.IDLE))

    def _tell(self, tx: Tx, state: Health) -> None:
        """Tells the owner once of a lasting failure, unless only this channel reaches them."""
        since = state.failing_since or tx.now
        if tx.now - since < _TELL_AFTER:
            return
        text = f"{self.account.title} has failed for {span(tx.now - since)}: {state.error}"
        once = f"failing:{self.account.name}:{since}"
        for agent in self.agents:
            own = tx.peek(agent.name)
            others = routes.unasked(own, agent.settings)
            reachable = any(not route.startswith(f"{self.channel.name}:") for route in others)
            if reachable and not own.outbox.has(once):
                notice = Draft(kind=Kind.NOTICE, text=text, outside=True, once=once)
                tx.of(agent.name).outbox.add(notice)
