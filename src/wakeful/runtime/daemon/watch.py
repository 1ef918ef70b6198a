"""Notices what no commit signals: `.wake-now`, an edit, and a suspend, which stops timers."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

from wakeful.config.home import Home
from wakeful.domain.errors import StoreError
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.daemon.reload import reload
from wakeful.store import keys
from wakeful.workspace import files
from wakeful.workspace.watched import Watched

log = logging.getLogger(__name__)

_SLICE_SECONDS = 2
_AGENTS_A_SLICE = 25


def saved_settings(home: Home) -> Watched:
    return Watched(home.root, [home.settings_file.name, home.env_file.name])


async def watch(host: Host, saved: Watched, each_round: Callable[[], None]) -> None:
    main = host.main
    wake_file, offset, first = str(main.home.wake_file), time.time() - time.monotonic(), 0
    scripts: dict[Path, float] = {}
    while True:
        await asyncio.sleep(_SLICE_SECONDS)
        each_round()
        if scripts != (scripts := main.home.scripts()):
            host.connect()
        before, offset = offset, time.time() - time.monotonic()
        agents = list(host.agents.values())
        # Looking at every agent's files each time would make idle agents cost work.
        first = first + _AGENTS_A_SLICE if first + _AGENTS_A_SLICE < len(agents) else 0
        some = agents[first : first + _AGENTS_A_SLICE]
        if first and main.name in host.agents:
            some.append(host.agents[main.name])
        suspended = abs(offset - before) > 1
        if suspended:
            some = agents
        for running in some:
            if suspended or running.engine.scheduler.files_moved():
                running.agent.changes.fire()
        try:
            if os.access(wake_file, os.F_OK):
                take_poke(main)
            if (saved.unread or saved.moved()) and not saved.settles_at(time.time()):
                await reload(host)
                saved.unread = False
        except (StoreError, OSError) as error:
            log.error("Cannot take .wake-now or the saved settings: %s", error)


def take_poke(agent: Agent) -> None:
    if not (signature := files.signature(agent.home.wake_file)):
        return
    with agent.store.write() as tx:
        # A file that cannot be removed must not poke again and again.
        if tx.state.get(keys.POKED_BY) != str(signature):
            tx.state.set(keys.POKED_BY, str(signature))
            controls.poke(tx, agent)
    agent.home.wake_file.unlink(missing_ok=True)
