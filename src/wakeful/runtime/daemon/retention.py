"""Removes old history from the store and the home, a little at a time and without a model."""

import asyncio
import logging
import math
import os
import re
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from wakeful.config.settings import RetentionSettings
from wakeful.domain.errors import StoreError
from wakeful.domain.spans import DAY
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.intake import attachments
from wakeful.runtime.state.channel_health import of_calendar
from wakeful.store import keys
from wakeful.store.databases.locks import COMMON, EVERYTHING
from wakeful.store.pruning import Pruning, Stale
from wakeful.store.restoring import journal
from wakeful.store.rows import Condition
from wakeful.store.transaction import Store
from wakeful.workspace.places import OUTGOING

log = logging.getLogger(__name__)

T = TypeVar("T")
_LOOK_SECONDS = 60
_EVERY = 6 * 3600
# The least that a flood's surplus has to wait, after which it is looked for again.
_AFTER_A_FLOOD = 1000
# A clock that has leapt ahead looks like a machine that was off. Removal cannot be taken back, so
# the leap ages nothing until there has been time to correct the clock.
_LEAP, _DOUBTED_FOR = 2 * DAY, 7 * DAY
_FOUND_AT_ONCE = 10_000
_STEP_ROWS, _STEP_BYTES = 100, 1_000_000
# Of `max_mb`: how much is left by a pass that makes room, so that the next is not due at once, and
# how much conversations keep even when what waits has taken all the rest.
_LEFT, _FOR_CONVERSATIONS = 0.9, 0.1
_GROWTH = 1.1
# To measure the store may be to read it, so that is done each time this part of it has gone.
_MEASURED_EVERY = 0.02
# Room is made in rounds. Each removes what is older than this part of the age before.
_AGE_A_ROUND = 0.75
# A name that starts with a date is the owner's.
_RECEIVED = r"(?!(19|20)\d{6})[0-9a-f]{8}-.*"


class _File(NamedTuple):
    at: float
    size: int
    path: Path
    in_use: bool


async def keep_pruning(host: Host) -> None:
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        await prune_if_due(host)


async def prune_if_due(host: Host) -> None:
    store, keep = host.main.store, host.main.settings.retention
    try:
        with store.read() as tx:
            now, last, last_run = tx.now, tx.pruning.last_event(), tx.common.get(keys.PRUNED)
        # A new store has nothing old, so its first look only starts the wait.
        run = last_run or keys.Pruned(now, 0, _EVERY)
        if now > run.at + _LEAP:
            days = math.ceil((now - run.at) / DAY)
            log.info("The last pass was %d days ago; those days age no history for a week", days)
            run = run._replace(leap_days=days, doubted_until=now + _DOUBTED_FOR)
        flood = last - run.last_event > keep.rows // 10
        most = keep.max_mb * 10**6
        excess = _used_bytes(store) - run.free_bytes + run.file_bytes - most
        # While what must stay is over the limit, a pass follows only on further growth.
        too_large = excess > run.excess_bytes * _GROWTH
        shrunk = run.excess_bytes and excess <= 0
        due = flood or too_large or shrunk or not run.at <= now < run.at + run.wait
        if due:
            file_bytes = run.file_bytes
            try:
                file_bytes = await prune(host, run.leap_days if now < run.doubted_until else 0)
            except (StoreError, OSError):
                raise
            except Exception:
                # A fault here must not end the agents, nor fill the log each minute.
                log.exception("Old history was not removed")
            live, used = await _live_bytes(store), _used_bytes(store)
            # New rows fill the free room unseen, so a store whose files are too large is watched.
            wait = _AFTER_A_FLOOD if flood or used + file_bytes > most else _EVERY
            excess, free = max(0, live + file_bytes - most), max(0, used - live)
            leap = (run.leap_days, run.doubted_until)
            run = keys.Pruned(now, last, wait, file_bytes, excess, free, *leap)
        if due or not last_run:
            async with store.write(locking=[COMMON]) as tx:
                tx.common.set(keys.PRUNED, run._replace(last_event=last))
    except (StoreError, OSError) as error:
        log.warning("Old history stays for now: %s", error)


async def prune(host: Host, spared_days: int = 0) -> int:
    """Makes one pass, which keeps everything `spared_days` longer than the settings say.

    Returns the size of the received files that it leaves.
    """
    store, stated = host.main.store, host.main.settings.retention
    ages = ("days", "conversation_days", "file_days")
    keep = stated.model_copy(update={age: getattr(stated, age) + spared_days for age in ages})
    # Files first, since their removal needs no room on a full disk.
    received = await _search(store, partial(_prune_files, host, keep, list(host.main.roster)))
    await asyncio.to_thread(journal.prune, host.main.home.root, store.clock() - spared_days * DAY)
    await asyncio.to_thread(_prune_snapshots, host.main.home.root, stated.days, spared_days)
    for stale in await _search(store, lambda pruning: pruning.survey(keep)):
        expired = await _search(store, partial(Pruning.expired, stale=stale, most=keep.rows))
        await _prune_rows(store, stale, expired)
    room = _Room(host, received)
    await room.make()
    await _prune_state(host, keep)
    more = True
    while more:
        began = time.monotonic()
        more = store.database.shrink()
        await _rest(began)
    return room.file_bytes


def _used_bytes(store: Store) -> int:
    with store.read() as tx:
        return store.database.used_bytes(tx.transaction.connection)


async def _live_bytes(store: Store) -> int:
    def measure() -> int:
        with store.read() as tx:
            return store.database.live_bytes(tx.transaction.connection)

    return await asyncio.to_thread(measure)


class _Room:
    """Keeps the store and the received files within `max_mb`, by removing the oldest first.

    Conversations go last, or a flood of large events would cost the owner all of theirs. It goes
    by the size of the rows, since PostgreSQL's files do not shrink when rows go.
    """

    def __init__(self, host: Host, received: Sequence[_File]) -> None:
        self._store, self._keep = host.main.store, host.main.settings.retention
        self._files = sorted((one for one in received if not one.in_use), reverse=True)
        self.file_bytes = sum(one.size for one in received)
        self._goal = 0.0
        self._store_bytes = 0
        self._removed_bytes = 0
        """About how much has gone since the store was measured."""

    @property
    def _size(self) -> int:
        return self._store_bytes + self.file_bytes

    def _is_enough(self) -> bool:
        return self._size <= self._goal

    async def _measure(self) -> None:
        self._store_bytes, self._removed_bytes = await _live_bytes(self._store), 0

    async def _is_enough_without(self, removed_bytes: int) -> bool:
        self._removed_bytes += removed_bytes
        if self._removed_bytes >= _MEASURED_EVERY * self._store_bytes:
            await self._measure()
        return self._is_enough()

    async def make(self) -> None:
        most = self._keep.max_mb * 10**6
        if _used_bytes(self._store) + self.file_bytes <= most:
            return
        await self._measure()
        if self._size <= most:
            return
        groups = await _search(self._store, lambda pruning: pruning.survey(self._keep))
        self._goal = _LEFT * most
        await self._remove_oldest([one for one in groups if not one.is_conversation])
        await self._measure()
        if self._size > most:
            talk = [one for one in groups if one.is_conversation]
            size = await _search(self._store, lambda pruning: sum(map(pruning.bytes_of, talk)))
            self._goal = max(self._goal, self._size - size + _FOR_CONVERSATIONS * most)
            await self._remove_oldest(talk)

    async def _remove_oldest(self, groups: Sequence[Stale]) -> None:
        now = self._store.clock()
        starts = await _search(self._store, lambda pruning: list(map(pruning.oldest, groups)))
        oldest = min([now, *filter(None, starts), *(one.at for one in self._files)])
        for cutoff in _cutoffs(oldest, now):
            while self._files and self._files[-1].at < cutoff and not self._is_enough():
                await asyncio.to_thread(_remove, (one := self._files.pop()).path)
                self.file_bytes -= one.size
            for stale in groups:
                if self._is_enough():
                    return
                old = stale.at < min(cutoff, stale.needed_after, now + DAY)
                await _prune_rows(self._store, stale, old & stale.over, self._is_enough_without)


def _cutoffs(oldest: float, now: float) -> Iterator[float]:
    age = now - oldest
    while (age := age * _AGE_A_ROUND) > _LOOK_SECONDS:
        yield now - age
    yield math.inf


async def _search(store: Store, question: Callable[[Pruning], T]) -> T:
    """Runs a query in a thread and with no lock, since it may read a whole table."""

    def ask() -> T:
        with store.read() as tx:
            return question(tx.pruning)

    return await asyncio.to_thread(ask)


async def _rest(began: float) -> None:
    """Leaves the loop and the write lock to others for most of the time."""
    await asyncio.sleep(min(1, 2 * (time.monotonic() - began)))


async def _prune_rows(
    store: Store,
    stale: Stale,
    which: Condition,
    is_enough: Callable[[int], Awaitable[bool]] | None = None,
) -> None:
    """Removes rows in short steps. After each, `is_enough` is told about how many bytes went."""
    after = 0

    def find(pruning: Pruning) -> list[tuple[int, int]]:
        return pruning.find(stale, which, after, _FOUND_AT_ONCE)

    while found := await _search(store, find):
        for ids, size in _steps(found):
            began = time.monotonic()
            async with store.write(locking=[EVERYTHING]) as tx:
                tx.pruning.remove(stale.table, ids)
            await _rest(began)
            if is_enough and await is_enough(size):
                return
        after = found[-1][0]


def _steps(found: Sequence[tuple[int, int]]) -> Iterator[tuple[list[int], int]]:
    ids, total = [], 0
    for id, size in found:
        ids.append(id)
        total += size
        if len(ids) == _STEP_ROWS or total >= _STEP_BYTES or id == found[-1][0]:
            yield ids, total
            ids, total = [], 0


async def _prune_state(host: Host, keep: RetentionSettings) -> None:
    """Removes old state of conversations, and the cursors of channels that are long gone."""
    store = host.main.store
    old = store.clock() - keep.days * DAY
    forgotten = min(old, store.clock() - keep.conversation_days * DAY)
    for agent, key, at in await _search(store, lambda pruning: pruning.values(keys.LOOPED_AT)):
        if at < forgotten:
            async with store.of(agent).write() as tx:
                if tx.state.get(key) < forgotten:
                    tx.state.clear(key)
            await asyncio.sleep(0)
    for agent, _, times in await _search(store, lambda pruning: pruning.values(keys.SUMMARISED)):
        if min(times.values()) < forgotten:
            async with store.of(agent).write() as tx:
                recent = {
                    conversation: at
                    for conversation, at in tx.state.get(keys.SUMMARISED).items()
                    if at >= forgotten
                }
                tx.state.set(keys.SUMMARISED, recent)
            await asyncio.sleep(0)
    healths = await _search(store, lambda pruning: pruning.values(keys.HEALTH))
    silent = {
        whose.removeprefix("*")
        for whose, _, last in healths
        if max(last.polled_at or 0, last.failing_since or 0) < old
    }
    if silent:
        silent -= await asyncio.to_thread(_accounts_in_settings, host.main)
    for account in sorted(silent):
        async with store.write(locking=[EVERYTHING]) as tx:
            tx.pruning.remove_channel(account)
        await asyncio.sleep(0)


def _accounts_in_settings(main: Agent) -> set[str]:
    """Goes by the settings, since a worker of a fleet has loaded only some of the agents."""
    found: set[str] = set()
    for agent in map(main.sibling, list(main.roster)):
        found.update(account.id for account in agent.accounts())
        found.update(of_calendar(agent, name) for name in agent.settings.meeting_calendars)
    return found


def _prune_snapshots(home: Path, days: float, spared_days: int) -> None:
    from wakeful.snapshots import archive

    archive.prune(home, min(days, archive.KEPT_DAYS) + spared_days)


def _prune_files(
    host: Host, keep: RetentionSettings, agents: Sequence[str], pruning: Pruning
) -> list[_File]:
    """Removes the old files that nothing uses, and returns the received files that are left."""
    home, now = host.main.home, host.main.store.clock()
    # A received file is named by two parts, and an outgoing copy's folder by its first two.
    used = {"/".join(path.split("/")[:2]) for path in pruning.files_in_use()}
    _sweep(home.root / OUTGOING, r"\d+", now - DAY, used)
    _sweep(home.root / "spool", r".+\.unreadable", now - keep.days * DAY, used)
    folders = (home.workspace(name) / attachments.FOLDER for name in agents)
    before = now - keep.file_days * DAY
    return [one for folder in folders for one in _sweep(folder, _RECEIVED, before, used)]


def _sweep(folder: Path, ours: str, before: float, used: set[str]) -> list[_File]:
    """Removes a folder's old, unused entries that Wakeful put there, and returns its others."""
    left = []
    with suppress(OSError), _opened(folder) as handle:
        for name in filter(partial(re.fullmatch, ours), os.listdir(handle)):
            with suppress(OSError):
                found, in_use = os.lstat(name, dir_fd=handle), f"{folder.name}/{name}" in used
                if found.st_mtime < before and not in_use:
                    _remove(folder / name)
                    continue
                # A file is saved before the message that it came with is committed.
                in_use |= abs(time.time() - found.st_mtime) < _LOOK_SECONDS
                left.append(_File(found.st_mtime, found.st_size, folder / name, in_use))
    return left


def _remove(path: Path) -> None:
    with suppress(OSError), _opened(path.parent) as handle:
        remove = shutil.rmtree if path.parent.name == OUTGOING else os.unlink
        remove(path.name, dir_fd=handle)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """Opens a folder, but never through a link, which an agent's shell can make."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield handle
    finally:
        os.close(handle)
