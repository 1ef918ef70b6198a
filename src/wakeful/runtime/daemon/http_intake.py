"""Takes the events of a request into the inbox, at a pace that leaves all else its time."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from hashlib import sha256
from secrets import token_hex

from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreUnreachable
from wakeful.plumbing.pace import Pace, Steps, pieces
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.intake.accept import Checked, checking
from wakeful.store import keys
from wakeful.store.transaction import Tx

# After this, a sender is told to come back, before its own time runs out.
_LOCK_SECONDS = 2
# A pass of the engine follows each commit, and is not in the time that the commit took.
_PASS_SECONDS = 0.005
_MOST_UNFINISHED = 50


class Inflow:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._pace = Pace()
        self._committing = asyncio.Lock()
        self._in_pieces = asyncio.Lock()
        self._rested_at = 0.0
        self._in_doubt: dict[str, list[str]] = {}
        """The ids of the events that may have been stored, by the hash of their request."""

    @asynccontextmanager
    async def _paced(self) -> AsyncIterator[None]:
        """Lets one commit run at a time. With several agents, each is followed by a longer rest."""
        async with self._committing:
            if len(self._host.main.roster) > 1:
                await asyncio.sleep(self._rested_at - time.monotonic())
            async with self._pace.slice():
                began = time.monotonic()
                yield
                self._rested_at = 3 * time.monotonic() - 2 * began + _PASS_SECONDS

    async def accept(
        self, agent: Agent, reading: Steps[Iterable[object]], hook: str | None
    ) -> tuple[list[str], int]:
        """Stores a request's events, and returns their ids and how many were new.

        If any is bad, none is stored.
        """
        find = None if hook else self._host.find
        bodies = await self._pace.run(reading)
        events = await self._pace.collect(checking(agent, bodies, hook, find))
        events = await self._pace.collect(_only_last_states(events))
        parts = [events[one] for one in pieces(len(e.arrival.text) + len(e.data) for e in events)]
        if len(parts) > 1:
            # Two equal requests at once would each take the other for one that was cut off.
            async with self._in_pieces:
                return await self._store_in_pieces(agent, parts)
        return await self._store_whole(agent, events)

    async def _store_whole(self, agent: Agent, events: Sequence[Checked]) -> tuple[list[str], int]:
        """Commits a request at once.

        If the database does not say whether it committed, the request is refused, and its events
        get the same ids when it is sent again.
        """
        content = await self._pace.run(_hash([events])) if self._in_doubt else ""
        if ids := self._in_doubt.get(content):
            pairs = zip(events, ids, strict=True)
            events = [replace(one, arrival=replace(one.arrival, id=id)) for one, id in pairs]
        writing = agent.store.write(patience=_LOCK_SECONDS, locking={one.agent for one in events})
        stored = None
        try:
            async with self._paced(), writing as tx:
                stored = _store(tx, events)
        except StoreUnreachable:
            if stored:
                content = await self._pace.run(_hash([events]))
                earlier = list(self._in_doubt.items())[-_MOST_UNFINISHED:]
                self._in_doubt = dict(earlier) | {content: [one.arrival.id for one in events]}
            raise
        self._in_doubt.pop(content, None)
        return stored

    async def _store_in_pieces(
        self, agent: Agent, parts: Sequence[Sequence[Checked]]
    ) -> tuple[list[str], int]:
        """Commits each piece by itself, so that the write lock is never held for long.

        A request that is cut off leaves some pieces stored. Until one with the same content is
        finished, events without an id get the same ids again, so that resending doubles nothing.
        """
        content = await self._pace.run(_hash(parts))
        with agent.store.read() as tx:
            seed = tx.common.get(keys.UNFINISHED_REQUESTS).get(content) or token_hex(8)
        ids: list[str] = []
        added = 0
        # An agent is woken once it has all of its events, or each piece could cost a turn.
        store = replace(agent.store, on_change=None)
        last_part = {one.agent: part for part in parts for one in part}
        try:
            for part in parts:
                async with self._paced():
                    named = [_named(one, f"{seed}:{n}") for n, one in enumerate(part, len(ids))]
                    whose = {one.agent for one in part}
                    async with store.write(patience=_LOCK_SECONDS, locking=whose) as tx:
                        stored, new = _store(tx, named)
                        if part is parts[0] or part is parts[-1]:
                            _note_unfinished(tx, content, seed if part is parts[0] else None)
                ids += stored
                added += new
                for name in {one.agent for one in part if last_part[one.agent] is part}:
                    del last_part[name]
                    self._wake(name)
        finally:
            for name in last_part:
                self._wake(name)
        return ids, added

    def _wake(self, name: str) -> None:
        self._host.signal(name, Change.WORK)


def _only_last_states(events: Sequence[Checked]) -> Iterator[Checked]:
    """Lets only a subject's last event change its state, or a resent request would be news."""
    last = {one.subject: one for one in events}
    for one in events:
        yield replace(one, subject=None) if one.subject and last[one.subject] is not one else one


def _hash(parts: Sequence[Sequence[Checked]]) -> Steps[str]:
    content = sha256()
    for part in parts:
        for one in part:
            event = one.arrival
            names = (one.agent, event.channel, event.type, event.key, one.has_id and event.id)
            content.update(f"{names}{event.text}\0{one.data}".encode())
        yield
    return content.hexdigest()[:32]


def _named(one: Checked, seed: str) -> Checked:
    if one.has_id:
        return one
    id = f"e{sha256(seed.encode()).hexdigest()[:15]}"
    return replace(one, arrival=replace(one.arrival, id=id))


def _note_unfinished(tx: Tx, content: str, seed: str | None) -> None:
    others = [
        pair for pair in tx.common.get(keys.UNFINISHED_REQUESTS).items() if pair[0] != content
    ]
    unfinished = dict(others[-_MOST_UNFINISHED:])
    if seed:
        unfinished[content] = seed
    tx.common.set(keys.UNFINISHED_REQUESTS, unfinished)


def _store(tx: Tx, events: Sequence[Checked]) -> tuple[list[str], int]:
    """Returns the events' ids, and how many were new."""
    ids, by_agent = [], defaultdict(list)
    for one in events:
        arrival, verdict = one.placed(tx.of(one.agent))
        ids.append(arrival.id)
        by_agent[one.agent].append((arrival, verdict))
    return ids, sum(tx.of(name).accept_events(own) for name, own in by_agent.items())
