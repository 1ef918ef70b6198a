"""Defines the `demo` command."""

import asyncio
import signal
import socket
from contextlib import closing, suppress
from datetime import datetime
from textwrap import indent

import click

from wakeful.cli.common import show
from wakeful.cli.main import where
from wakeful.cli.show.dashboard import open_in_browser
from wakeful.config.fields import machine_zone
from wakeful.config.secrets import CONTROL_TOKEN
from wakeful.domain.text import count, usd
from wakeful.runtime.process import lock
from wakeful.sim.demo import play, staged
from wakeful.sim.stage import Stage
from wakeful.web.server import serve


@click.command()
@click.option("--no-dashboard", is_flag=True, help="Only print the day.")
@click.option("--no-open", is_flag=True, help="Only print the dashboard's link.")
@where
def demo(no_dashboard: bool, no_open: bool) -> None:
    """It prints the day, and then shows it in the dashboard. It uses no network, and does not touch
    your settings or data.
    """
    show("A sample day, sped up. Wakeful runs as usual, but a script stands in for the model.\n")
    stage, midnight = staged(machine_zone())
    with closing(stage):
        for at, who, text in play(stage, midnight):
            head = f"{datetime.fromtimestamp(at, stage.agent.settings.zone):%H:%M} {who:8}"
            show(head + indent(text, " " * len(head)).lstrip())
        with stage.agent.store.read() as tx:
            spent, events = tx.ledger.since(0), len(tx.inbox.page(None))
        requests = count(spent.requests, "model request")
        show(f"\n{count(events, 'event')} took {requests}, an estimated {usd(spent.usd)}.")
        show("`wakeful init` sets up your own; `wakeful simulate` estimates what it would cost.")
        if not no_dashboard:
            _serve(stage, browser=not no_open)


def _serve(stage: Stage, *, browser: bool) -> None:
    stage.agent.secrets.add_missing_tokens()
    listening = socket.create_server(("127.0.0.1", 0))
    # No command can make a second link here, so this one holds the demo's own throwaway token.
    token = stage.agent.secrets.get(CONTROL_TOKEN)
    url = f"http://127.0.0.1:{listening.getsockname()[1]}/#code={token}"

    with lock.listening(stage.agent.home), suppress(asyncio.CancelledError):
        serving = stage.loop.create_task(serve(listening, stage.host, demo=True))
        for number in (signal.SIGINT, signal.SIGTERM):
            stage.loop.add_signal_handler(number, serving.cancel)
        show(f"\nThe dashboard of this day, until Ctrl-C:\n{url}")
        if browser:
            open_in_browser(url)
        stage.loop.run_until_complete(serving)
