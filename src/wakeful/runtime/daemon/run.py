"""Runs the agents, their channels and the faces: for good, or for as long as something is due."""

import asyncio
import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wakeful.config.agents import MAIN
from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError
from wakeful.runtime.agent import Agent, put_saved_in_force
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.daemon import daily_backup, liveness, retention, search_index
from wakeful.runtime.daemon.downtime import Downtime
from wakeful.runtime.daemon.host import Host, Work
from wakeful.runtime.daemon.reload import reload
from wakeful.runtime.daemon.systemd import Supervisor
from wakeful.runtime.intake import meetings
from wakeful.runtime.process import lock
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.process.http_client import http_client
from wakeful.runtime.process.previews import Previews
from wakeful.store import keys
from wakeful.workspace import files
from wakeful.workspace.watched import Watched

log = logging.getLogger(__name__)

Face = Callable[[Host], Work]
Observer = Callable[[Agent], Work]
_SLICE_SECONDS = 2
_AGENTS_A_SLICE = 25
# Longer than another command's transaction takes, and too short for anyone to miss the loop.
_LOCK_SECONDS = 0.25
_PIPE_BYTES = 65536
_PRUNE_SECONDS = 20
_STOP_LOOK_SECONDS = 0.5
_NOBODY = Supervisor()


def run_forever(
    main: Agent,
    faces: Callable[[], Sequence[Face]],
    observers: Sequence[Observer],
    supervisor: Supervisor = _NOBODY,
) -> None:
    """Runs the daemon until a signal ends it.

    `faces` is called once this process is known to be the only daemon.
    """
    with lock.sole_engine(main.home, patient=True):
        saved = Watched(main.home.root, [main.home.settings_file.name, main.home.env_file.name])
        put_saved_in_force(main)
        _until_signal(_serve(main, faces(), observers, saved, supervisor))


def run_once(
    agent: Agent, causes: Collection[Queue], *, everyone: bool, observer: Observer | None = None
) -> bool:
    """Does what is due, with turns only for these causes. Returns False if a signal ended it.

    Unless it is for `everyone`, it runs this agent alone, without its channels. The `observer`
    runs beside the engine, and ends with it.
    """
    # Nothing more would be fetched while a batch stayed open, so each is closed at once.
    roster = {
        name: one.model_copy(update={"batching": one.batching.model_copy(update={"max_wait": 0})})
        for name, one in agent.roster.items()
    }
    # Signals belong to one event loop, and each run has its own.
    previews = Previews()
    previews.opens_in_reasoning = agent.previews.opens_in_reasoning
    agent = replace(agent, roster=roster, changes=ChangeSignal(), previews=previews)
    with lock.sole_engine(agent.home, patient=False):
        return _until_signal(_catch_up(agent, causes, everyone, observer))


def _until_signal(work: Work) -> bool:
    async def main() -> bool:
        task = asyncio.create_task(work)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        if not task.cancelled() and isinstance(group := task.exception(), ExceptionGroup):
            raise group.exceptions[0]
        return not task.cancelled() and task.result() is None

    return asyncio.run(main())


async def _serve(
    main: Agent,
    faces: Sequence[Face],
    observers: Sequence[Observer],
    saved: Watched,
    supervisor: Supervisor,
) -> None:
    with lock.listening(main.home) as pipe, lock.distress_flag(main.home) as flag:
        async with http_client() as client, asyncio.TaskGroup() as tasks:
            host = Host(main, client, tasks.create_task, observers=observers)
            main.store.database.awaited_patience = math.inf
            host.enrol(main.roster)
            host.connect()
            asyncio.get_running_loop().add_reader(pipe, _nudged, host, pipe)
            tasks.create_task(liveness.ping_monitor(host, client))
            for face in faces:
                tasks.create_task(face(host))
            downtime = Downtime(main)
            downtime.look()
            try:
                await host.make_ready()
                main.store.database.patience = _LOCK_SECONDS
                tasks.create_task(supervisor.attend(host))
                tasks.create_task(retention.keep_pruning(host))
                tasks.create_task(search_index.keep_indexing(host))
                tasks.create_task(daily_backup.keep_backing_up(main))
                await _watch(host, saved, flag, downtime)
            finally:
                supervisor.tell("STOPPING=1")
                asyncio.get_running_loop().remove_reader(pipe)
                await host.close()
                downtime.touch()


def _nudged(host: Host, pipe: int) -> None:
    data = os.read(pipe, _PIPE_BYTES)
    # A pipe that was nearly full may have turned some away.
    names = host.agents if len(data) > _PIPE_BYTES // 8 else data.decode(errors="ignore").split()
    for name in (named := host.agents.keys() & names):
        host.agents[name].agent.changes.fire()
    # A command names one agent, and its owner waits for the answer.
    if len(named) == 1:
        host.slots.turnstile.hurry(*named)


async def _catch_up(
    agent: Agent, causes: Collection[Queue], everyone: bool, observer: Observer | None
) -> None:
    changes = agent.subscribe(Change.ANYTHING)
    async with http_client() as client:
        host = Host(agent, client, None, causes=causes)
        host.enrol(agent.roster if everyone else [agent.name])
        agents = host.agents.values()
        observing = asyncio.create_task(observer(agent)) if observer else None
        try:
            await host.make_ready()
            if everyone:
                await _fetch(host)
            while True:
                deadlines = [running.engine.catch_up() for running in agents]
                busy = host.slots.wanted or any(running.engine.busy for running in agents)
                for running in agents:
                    await running.sender.flush()
                if not busy:
                    break
                # No nudge reaches this process, so it looks for a `stop` by itself.
                look_at = agent.store.clock() + _STOP_LOOK_SECONDS
                await changes.wait(min([look_at, *filter(None, deadlines)]))
            if everyone:
                # What is left goes in the next run, which this one must not keep out.
                with suppress(TimeoutError):
                    await asyncio.wait_for(retention.prune_if_due(host), _PRUNE_SECONDS)
                await daily_backup.back_up_if_due(agent)
        finally:
            if observing:
                observing.cancel()
            await host.close()


async def _fetch(host: Host) -> None:
    host.connect()
    await asyncio.gather(*(listener.drain() for listener in host.listeners.values()))
    for running in host.agents.values():
        await meetings.refresh(running.agent, meetings.followed(running.agent))
    _take_poke(host.agents[MAIN].agent)


async def _watch(
    host: Host, saved: Watched, flag: Callable[[bool], None], downtime: Downtime
) -> None:
    """Notices what no commit signals: `.wake-now`, an edit, and a suspend, which stops timers."""
    main = host.agents[MAIN]
    wake_file, offset, first = str(main.agent.home.wake_file), time.time() - time.monotonic(), 0
    scripts: dict[Path, float] = {}
    while True:
        await asyncio.sleep(_SLICE_SECONDS)
        flag(host.failing)
        downtime.look()
        if scripts != (scripts := main.agent.home.scripts()):
            host.connect()
        before, offset = offset, time.time() - time.monotonic()
        agents = list(host.agents.values())
        # Looking at every agent's files each time would make idle agents cost work.
        first = first + _AGENTS_A_SLICE if first + _AGENTS_A_SLICE < len(agents) else 0
        some = agents[first : first + _AGENTS_A_SLICE]
        if first:
            some.append(main)
        suspended = abs(offset - before) > 1
        if suspended:
            some = agents
        for running in some:
            if suspended or running.engine.scheduler.files_moved():
                running.agent.changes.fire()
        try:
            if os.access(wake_file, os.F_OK):
                _take_poke(main.agent)
            if (saved.unread or saved.moved()) and not saved.settles_at(time.time()):
                await reload(host)
                saved.unread = False
        except (StoreError, OSError) as error:
            log.error("Cannot take .wake-now or the saved settings: %s", error)


def _take_poke(agent: Agent) -> None:
    if not (signature := files.signature(agent.home.wake_file)):
        return
    with agent.store.write() as tx:
        # A file that cannot be removed must not poke again and again.
        if tx.state.get(keys.POKED_BY) != str(signature):
            tx.state.set(keys.POKED_BY, str(signature))
            controls.poke(tx, agent)
    agent.home.wake_file.unlink(missing_ok=True)
