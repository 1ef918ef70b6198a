"""Keeps an owner's message back while its files are fetched or transcribed.

The message is stored with the channel's cursor, so the channel can acknowledge it and go on. Later
messages of its conversation wait behind it; commands and other conversations do not.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from wakeful.channels.channel import Attached, Channel, Incoming
from wakeful.domain.events import Arrival
from wakeful.domain.text import without_surrogates
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.chat import is_command
from wakeful.runtime.intake import attachments
from wakeful.runtime.intake.accept import accept_message
from wakeful.runtime.state import owners
from wakeful.runtime.turns import voice
from wakeful.store import keys
from wakeful.store.databases import locks
from wakeful.store.transaction import Store, Tx


def can_wait(incoming: Incoming) -> bool:
    """Says whether each of a message's files can be fetched after a restart."""
    return all(one.source is not None for one in incoming.files)


class Pending:
    def __init__(
        self,
        store: Store,
        account: str,
        channel: Channel,
        addressee: Callable[[Tx, Arrival], Agent],
    ) -> None:
        self.conversations: set[str] = set()
        """Those that may have a message here. Any other message costs no look at the store."""
        self._store = store
        self._account = account
        self._channel = channel
        self._addressee = addressee
        # A speech model takes much memory.
        self._transcribing = asyncio.Lock()

    def _all(self, tx: Tx) -> Sequence[keys.PendingMessage]:
        return tx.of_channel(self._account).get(keys.PENDING_MESSAGES)

    def _save(self, tx: Tx, messages: Sequence[keys.PendingMessage]) -> None:
        tx.of_channel(self._account).set(keys.PENDING_MESSAGES, messages)

    def load(self, tx: Tx) -> None:
        self.conversations |= {one.arrival.conversation or "" for one in self._all(tx)}

    def takes(self, tx: Tx, agent: Agent, incoming: Incoming) -> bool:
        """Stores the message here if it has to wait, and says whether it did."""
        arrival = incoming.arrival
        slow = incoming.files or voice.can_begin_early(agent, arrival.data)
        if not arrival.conversation or not (slow or arrival.conversation in self.conversations):
            return False
        if not owners.is_owner(tx, agent.settings, arrival) or tx.inbox.has_seen(arrival):
            return False
        waiting = self._all(tx)
        if not slow and is_command(arrival.text):
            if arrival.text.strip().lower() == "/stop":
                self._give_up(tx, arrival.conversation)
            return False
        if all(one.arrival.id != arrival.id for one in waiting):
            files = [
                keys.PendingFile(one.name, one.size, one.source, one.speech, one.seconds)
                for one in incoming.files
            ]
            self._save(tx, [*waiting, keys.PendingMessage(arrival, incoming.group, files)])
        self.conversations.add(arrival.conversation)
        return True

    def _give_up(self, tx: Tx, conversation: str) -> None:
        """Puts a conversation's messages into the inbox without their files, for /stop to drop."""
        everyone = self._all(tx)
        self._save(tx, [one for one in everyone if one.arrival.conversation != conversation])
        for one in everyone:
            if one.arrival.conversation == conversation:
                lines = [f"The file {file.name}, which was not fetched" for file in one.files]
                quoted = "\n".join([*lines, one.arrival.quoted]).strip()
                arrival = replace(one.arrival, quoted=without_surrogates(quoted))
                agent = self._addressee(tx, arrival)
                accept_message(tx.of(agent.name), agent, Incoming(arrival))
        tx.after_commit(partial(self.conversations.discard, conversation))

    async def finish(self, conversation: str) -> None:
        """Brings a conversation's messages into the inbox, in their order."""
        while True:
            with self._store.read() as tx:
                mine = [one for one in self._all(tx) if one.arrival.conversation == conversation]
                agents = [self._addressee(tx, one.arrival) for one in mine]
            if not mine:
                self.conversations.discard(conversation)
                return
            # Together, so that the pictures of an album get one turn.
            work = [*map(asyncio.ensure_future, map(self._prepare, agents, mine))]
            await asyncio.gather(*work, return_exceptions=True)
            ready = [task.result() for task in work]
            needed = [*(agent.name for agent in agents), locks.of_channel(self._account)]
            async with self._store.write(locking=needed) as tx:
                done = {one.arrival.id for one in mine}
                self._save(tx, [one for one in self._all(tx) if one.arrival.id not in done])
                for incoming in ready:
                    agent = self._addressee(tx, incoming.arrival)
                    accept_message(tx.of(agent.name), agent, incoming)

    async def _prepare(self, agent: Agent, message: keys.PendingMessage) -> Incoming:
        fetch = self._channel.fetch
        files = [
            Attached(one.name, one.size, partial(fetch, one.source), one.speech, one.seconds)
            for one in message.files
        ]
        incoming = Incoming(message.arrival, group=message.group, files=files)
        if files:
            incoming = await attachments.keep(agent, incoming)
        if voice.can_begin_early(agent, data := incoming.arrival.data):
            async with self._transcribing:
                data = await voice.begin_early(agent, data)
        return replace(incoming, arrival=replace(incoming.arrival, data=data))
