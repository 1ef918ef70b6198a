"""Defines the `run` command."""

import gc
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from wakeful.cli import logs
from wakeful.cli.common import show, the_agent, the_home, the_name
from wakeful.cli.in_daemon import serve_commands
from wakeful.cli.main import where
from wakeful.cli.talk.terminal import as_shown
from wakeful.config.agents import MAIN
from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError
from wakeful.domain.text import one_line
from wakeful.minds.loader import unready
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.diagnostics import missing_secrets
from wakeful.runtime.daemon.run import Face, run_forever, run_once
from wakeful.runtime.daemon.systemd import Supervisor
from wakeful.runtime.delivery import terminal
from wakeful.runtime.state import owners

log = logging.getLogger(__name__)

_GREETED = 20
COLLECT_EVERY = 20_000


json_logs_option = click.option("--json-logs", is_flag=True, help="Log one JSON object to a line.")
log_file_option = click.option(
    "--log-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Send all output to this file, and keep the last 5 to 10 MB.",
)


@click.command()
@click.option("--once", is_flag=True, help="Do what is due and exit, as from cron.")
@json_logs_option
@log_file_option
@where
@click.pass_context
def run(context: click.Context, once: bool, json_logs: bool, log_file: Path | None) -> None:
    """This process is the daemon: it listens to your chats, takes events and runs jobs, for every
    agent. On a terminal, the first run asks the questions of `wakeful init`. `wakeful service
    install` runs it in the background instead.

    \b
    Examples:
      wakeful run
      wakeful run --once
    """
    supervisor = Supervisor.take()
    if not once and sys.stdin.isatty() and not the_home().settings_file.exists():
        # Imported here, so that the daemon does not hold it in memory for months.
        from wakeful.cli.setup.init import init

        context.invoke(init, starting=True)
    with logs.of_daemon(the_home(), as_json=json_logs, file=log_file):
        _run(once, supervisor)


def _run(once: bool, supervisor: Supervisor) -> None:
    agent = the_agent(MAIN, thorough=True, as_saved=True)
    if the_name() != MAIN:
        raise click.UsageError("one daemon runs every agent; leave out --agent")
    if once:
        greet(agent)
        run_once(agent, tuple(Queue), everyone=True)
    else:
        # A daemon collects more often than a short command, to keep its pauses and its size small.
        gc.set_threshold(COLLECT_EVERY)
        run_forever(agent, partial(_faces, agent), [_announce], supervisor)
        log.info("Stopped")


def _faces(agent: Agent) -> Sequence[Face]:
    # Imported here, since `run --once` serves nothing.
    from wakeful.web.server import bind, serve

    listening = bind(agent.settings.server)
    host, port = listening.getsockname()[:2]
    report(f"Wakeful is running in {agent.home.root}, and takes events at http://{host}:{port}")
    greet(agent)
    show("Talk to it with `wakeful chat` in another terminal. Ctrl-C stops it.")
    return [partial(serve, listening), serve_commands]


def report(text: str) -> None:
    show(text)
    logs.keep(text)


def greet(main: Agent) -> None:
    for name in list(main.roster)[:_GREETED]:
        agent = main.sibling(name)
        who = "" if name == MAIN else f"{name}: "
        if problem := unready(agent.settings.mind, agent.secrets):
            report(f"{who}{problem} Until then, messages wait.")
        for problem in missing_secrets(agent):
            report(who + problem)
        with agent.store.write() as tx:
            codes = owners.pairing_codes(tx, agent.settings)
        for chat, code in codes.items():
            show(f"{who}To pair, send the code {code} to your {chat.capitalize()} bot.")


async def _announce(agent: Agent) -> None:
    """Logs the unasked messages that wait for the terminal, where nobody may be looking."""
    told: set[int] = set()
    changes = agent.subscribe(Change.OUTBOX)
    while True:
        with suppress(StoreError), agent.store.read() as tx:
            waiting = {m.id: m for m in terminal.waiting(tx, agent) if not m.conversation}
            for number in waiting.keys() - told:
                text = one_line(as_shown(waiting[number]), 200)
                which = "" if agent.name == MAIN else f" --agent {agent.name}"
                log.info("For you, in `wakeful chat%s`: %s", which, text, extra=logs.NOT_KEPT)
            # A message stops waiting for the terminal whenever a failing route tries it again.
            told = told | waiting.keys() if tx.outbox.undelivered(None, 1) else set()
        await changes.wait()
