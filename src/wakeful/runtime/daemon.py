"""Runs the engine, the channels and the faces: for good, or for as long as something is due."""

import asyncio
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Collection, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wakeful.channels.choice import open_channels
from wakeful.config.settings import ChannelSettings
from wakeful.domain.errors import StoreError
from wakeful.domain.events import Queue
from wakeful.minds.choice import open_mind, unready
from wakeful.runtime import controls, jobs, meetings, presence, situation
from wakeful.runtime.agent import Agent, put_in_force
from wakeful.runtime.bell import Bell
from wakeful.runtime.engine import Engine
from wakeful.runtime.listener import Listener
from wakeful.runtime.sender import Sender
from wakeful.runtime.sleep import MEETINGS

log = logging.getLogger(__name__)

Face = Callable[[Agent, Bell], Coroutine[Any, Any, None]]
_SLICE_SECONDS = 1.5
_GRACE_SECONDS = 2


def take_over(agent: Agent, problem: str | None, *, fresh_try: bool) -> None:
    """Puts the store in order after whatever ran the engine last."""
    with agent.store.write() as tx:
        tx.ledger.estimate()
        jobs.report_cut_off(tx)
        tx.state.set(situation.UNREADY, problem)
        put_in_force(tx, agent.home)
        if not agent.settings.calendar:
            tx.state.set(MEETINGS, None)
        # Whoever restarts after fixing a key expects a try now. A time that was stated stands.
        stored = tx.state.get(situation.OUTAGE)
        if fresh_try and stored and not stored["stated"]:
            tx.state.set(situation.OUTAGE, stored | {"until": min(tx.now, stored["until"])})


def run_forever(agent: Agent, faces: Callable[[], Sequence[Face]]) -> None:
    """`faces` is called once this process is known to be the only daemon."""
    with presence.sole_engine(agent.home, patient=True):
        take_over(agent, unready(agent.settings.mind, agent.secrets), fresh_try=True)
        served = faces()
        with presence.listening(agent.home) as pipe:
            _until_signal(_serve(agent, served, pipe))


def run_once(agent: Agent, causes: Collection[Queue], *, channels: bool) -> bool:
    """Does what is due, with turns only for these causes. Returns False if a signal ended it."""
    # Nothing more would be fetched while a batch stayed open, so each is closed at once.
    batching = agent.settings.batching.model_copy(update={"max_wait": 0})
    agent = replace(agent, settings=agent.settings.model_copy(update={"batching": batching}))
    with presence.sole_engine(agent.home, patient=False):
        take_over(agent, unready(agent.settings.mind, agent.secrets), fresh_try=False)
        return _until_signal(_catch_up(agent, causes, channels))


def _until_signal(work: Coroutine[Any, Any, None]) -> bool:
    async def main() -> bool:
        task = asyncio.create_task(work)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        return not task.cancelled() and task.result() is None

    return asyncio.run(main())


async def _serve(agent: Agent, faces: Sequence[Face], pipe: int) -> None:
    bell = Bell(agent.store.clock)
    asyncio.get_running_loop().add_reader(pipe, lambda: bell.ring(os.read(pipe, 4096)))
    async with (
        open_channels(agent.settings.channels, agent.secrets) as channels,
        asyncio.TaskGroup() as tasks,
    ):
        sender = Sender(agent, channels, bell)
        for face in faces:
            tasks.create_task(face(agent, bell))
        for channel in channels:
            tasks.create_task(Listener(agent, channel, bell).run())
        if channels:
            tasks.create_task(sender.run())
            tasks.create_task(sender.show_typing())
        async with open_mind(agent.settings.mind, agent.secrets) as mind:
            if calendar := meetings.open_calendar(agent):
                # A meeting may be on now, but a slow server must not keep the owner waiting.
                first = tasks.create_task(meetings.refresh(agent, calendar, bell))
                tasks.create_task(meetings.follow(agent, calendar, bell))
                await asyncio.wait([first], timeout=_GRACE_SECONDS)
            engine = Engine(agent, mind, bell)
            tasks.create_task(_watch(agent, engine, bell))
            try:
                await engine.run()
            finally:
                await _wind_down(engine, sender)


async def _wind_down(engine: Engine, sender: Sender) -> None:
    with suppress(StoreError):
        await engine.close(_GRACE_SECONDS)
    # A send that is cut off would have to be repeated.
    with suppress(TimeoutError):
        await asyncio.wait_for(sender.sending.acquire(), _GRACE_SECONDS)


async def _catch_up(agent: Agent, causes: Collection[Queue], with_channels: bool) -> None:
    bell = Bell(agent.store.clock)
    wanted = agent.settings.channels if with_channels else ChannelSettings()
    async with (
        open_channels(wanted, agent.secrets) as channels,
        open_mind(agent.settings.mind, agent.secrets) as mind,
    ):
        for channel in channels:
            await Listener(agent, channel, bell).drain()
        if with_channels and (calendar := meetings.open_calendar(agent)):
            await meetings.refresh(agent, calendar, bell)
        _take_poke(agent)
        engine, sender = Engine(agent, mind, bell, causes), Sender(agent, channels, bell)
        try:
            while True:
                wait = bell.listen()
                engine.step()
                busy = engine.busy
                await sender.flush()
                if not busy:
                    break
                # No nudge reaches this process, so it looks for a `stop` by itself.
                await wait(agent.store.clock() + _SLICE_SECONDS / 3)
        finally:
            await _wind_down(engine, sender)


async def _watch(agent: Agent, engine: Engine, bell: Bell) -> None:
    """Notices what cannot ring: `.wake-now`, an edit, and a suspend, which stops timers."""
    wake_file = str(agent.home.wake_file)
    offset = time.time() - time.monotonic()
    while True:
        await asyncio.sleep(_SLICE_SECONDS)
        before, offset = offset, time.time() - time.monotonic()
        if abs(offset - before) > 1 or engine.upkeep.files_moved():
            bell.ring()
        try:
            if os.access(wake_file, os.F_OK) and _take_poke(agent):
                bell.ring()
        except (StoreError, OSError) as error:
            log.error("Cannot take .wake-now: %s", error)


def _take_poke(agent: Agent) -> bool:
    if not agent.home.wake_file.exists():
        return False
    with agent.store.write() as tx:
        controls.poke(tx, agent)
        # A file that cannot be removed must not poke every second.
        agent.home.wake_file.unlink(missing_ok=True)
    return True
