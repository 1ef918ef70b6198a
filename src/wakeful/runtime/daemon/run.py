"""Runs the agents, their channels and the faces: for good, or for as long as something is due."""

import asyncio
import math
import os
import signal
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from wakeful.config.agents import MAIN
from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import WakefulError
from wakeful.runtime.agent import Agent, put_saved_in_force
from wakeful.runtime.daemon import daily_backup, liveness, retention, search_index
from wakeful.runtime.daemon.downtime import Downtime
from wakeful.runtime.daemon.host import Host, Work
from wakeful.runtime.daemon.systemd import Supervisor
from wakeful.runtime.daemon.watch import saved_settings, take_poke, watch
from wakeful.runtime.intake import meetings
from wakeful.runtime.process import lock
from wakeful.runtime.process.changes import ChangeSignal
from wakeful.runtime.process.http_client import http_client
from wakeful.runtime.process.previews import Previews
from wakeful.workspace.watched import Watched

Face = Callable[[Host], Work]
Observer = Callable[[Agent], Work]
# Longer than another command's transaction takes, and too short for anyone to miss the loop.
LOCK_SECONDS = 0.25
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
    _refuse_a_fleet(main)
    with lock.sole_engine(main.home, patient=True), main.store.database.claim():
        saved = saved_settings(main.home)
        put_saved_in_force(main)
        until_signal(_serve(main, faces(), observers, saved, supervisor))


def run_once(
    agent: Agent, causes: Collection[Queue], *, everyone: bool, observer: Observer | None = None
) -> bool:
    """Does what is due, with turns only for these causes. Returns False if a signal ended it.

    Unless it is for `everyone`, it runs this agent alone, without its channels. The `observer`
    runs beside the engine, and ends with it.
    """
    _refuse_a_fleet(agent)
    # Nothing more would be fetched while a batch stayed open, so each is closed at once.
    roster = {
        name: one.model_copy(update={"batching": one.batching.model_copy(update={"max_wait": 0})})
        for name, one in agent.roster.items()
    }
    # Signals belong to one event loop, and each run has its own.
    previews = Previews()
    previews.opens_in_reasoning = agent.previews.opens_in_reasoning
    agent = replace(agent, roster=roster, changes=ChangeSignal(), previews=previews)
    with lock.sole_engine(agent.home, patient=False), agent.store.database.claim():
        return until_signal(_catch_up(agent, causes, everyone, observer))


def _refuse_a_fleet(agent: Agent) -> None:
    if agent.roster[MAIN].fleet:
        raise WakefulError(
            "this home is a fleet's, so only `wakeful worker` runs its agents. What you have sent "
            "is kept for that."
        )


def until_signal(work: Work) -> bool:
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

            def leave_signs() -> None:
                flag(host.failing)
                downtime.look()

            try:
                await host.make_ready()
                main.store.database.patience = LOCK_SECONDS
                tasks.create_task(supervisor.attend(host))
                tasks.create_task(retention.keep_pruning(host))
                tasks.create_task(search_index.keep_indexing(host))
                tasks.create_task(daily_backup.keep_backing_up(main))
                await watch(host, saved, leave_signs)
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
        host.signal(name, Change.ANYTHING)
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
    take_poke(host.main)
