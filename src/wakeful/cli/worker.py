"""Defines the `worker` command."""

import gc
import logging
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from wakeful.cli import logs
from wakeful.cli.common import show, the_agent, the_home, the_name
from wakeful.cli.main import where
from wakeful.cli.run import COLLECT_EVERY, greet, json_logs_option, log_file_option, report
from wakeful.config.agents import MAIN
from wakeful.domain.errors import BadInput, StoreUnreachable
from wakeful.policy.retry import backoff
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.systemd import Supervisor
from wakeful.runtime.process import worker_reports

log = logging.getLogger(__name__)

_LONGEST_WAIT = 10


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="Serve the API and the dashboard on this port, in place of server.port.",
)
@json_logs_option
@log_file_option
@where
def worker(port: int | None, json_logs: bool, log_file: Path | None) -> None:
    """It needs [store] and [fleet] in the settings. Start as many as you like on one home.

    \b
    Example:
      wakeful worker --port 7718
    """
    supervisor = Supervisor.take()
    if the_name() != MAIN:
        raise click.UsageError("a worker serves any agent; leave out --agent")
    with logs.of_daemon(the_home(), as_json=json_logs, file=log_file):
        _work(_open_patiently(), port, supervisor)


def _open_patiently() -> Agent:
    began = time.monotonic()
    while True:
        try:
            return the_agent(MAIN, as_saved=True)
        except StoreUnreachable as error:
            wait = backoff(began, time.monotonic(), _LONGEST_WAIT)
            log.error("%s This worker tries again in %.0f s.", error, wait)
            time.sleep(wait)


def _work(main: Agent, port: int | None, supervisor: Supervisor) -> None:
    if not main.settings.fleet:
        raise BadInput(
            'a worker needs [fleet] in wakeful.toml, as in temporal = "127.0.0.1:7233". '
            "For one machine, use `wakeful run`."
        )
    if not find_spec("temporalio"):
        raise BadInput(
            "a worker needs the extra `fleet`: in Wakeful's folder, pip install '.[fleet]'"
        )
    from wakeful.runtime.fleet.worker import run_worker
    from wakeful.web.server import bind, serve

    server = main.settings.server
    if port is not None:
        server = server.model_copy(update={"port": port})
    listening = bind(server, fix="give this worker another port with --port")
    host, port = listening.getsockname()[:2]
    logs.sign_as(worker_reports.name_for(port))
    report(
        f"The worker {worker_reports.name_for(port)} serves {main.home.root} at http://{host}:{port}"
    )
    greet(main)
    show("`wakeful status` lists the workers. Ctrl-C stops this one.")
    gc.set_threshold(COLLECT_EVERY)
    run_worker(main, port, [partial(serve, listening)], supervisor)
    log.info("Stopped")
