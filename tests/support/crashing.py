"""Runs the engine in a process that gets SIGKILL just before one of its commits."""

import multiprocessing
import os
import signal

from sqlalchemy import Engine, event

from wakeful.config.home import Home
from wakeful.domain.causes import Queue
from wakeful.runtime.agent import open_agent
from wakeful.runtime.daemon.run import run_once

_PRELOADED = [
    __name__,
    "wakeful.minds.api.mind",
    "pydantic_ai.models.openai",
    "openai.resources.chat",
]


def _run(home, fatal):
    os.environ.clear()
    changes, commits = [0], []

    @event.listens_for(Engine, "commit")
    def count(connection):
        total = connection.connection.total_changes
        if total != changes[0]:
            changes[0] = total
            commits.append(total)
            if len(commits) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

    run_once(open_agent(Home(home)), tuple(Queue), everyone=True)


def run_engine(home, fatal_commit=None):
    """Returns the exit code. The imports are shared, or each run would take seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    process = context.Process(target=_run, args=(home, fatal_commit))
    process.start()
    process.join()
    return process.exitcode
