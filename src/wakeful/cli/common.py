"""Does what the commands share: opening the agent, committing and printing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from typing import Any

import click

from wakeful.cli import logs
from wakeful.cli.console import the_console
from wakeful.config.agents import MAIN
from wakeful.config.home import Home
from wakeful.domain.decoding import file_text
from wakeful.domain.events import MAX_EVENT_BYTES
from wakeful.domain.strict_json import strict_json
from wakeful.domain.text import printable
from wakeful.runtime.agent import Agent, await_reload, open_agent, refusal, signatures
from wakeful.runtime.process import lock
from wakeful.store import keys
from wakeful.store.transaction import Tx

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def the_home() -> Home:
    return Home.find(click.get_current_context().meta.get("wakeful.home"))


def the_name() -> str:
    return str(click.get_current_context().meta.get("wakeful.agent", MAIN))


def the_agent(name: str | None = None, *, thorough: bool = False, as_saved: bool = False) -> Agent:
    context = click.get_current_context()
    if agent := the_console().daemons_agent(context.meta, name or the_name()):
        return agent
    agent = open_agent(the_home(), name or the_name(), thorough=thorough, as_saved=as_saved)
    context.call_on_close(agent.store.close)
    logs.begin(agent)
    return agent


@contextmanager
def changing(agent: Agent) -> Iterator[Tx]:
    """Begins a write transaction that the daemon hears of once it has committed."""
    with agent.store.write() as tx:
        yield tx
        # The daemon waits for this lock, so it looks even if we die right after the commit.
        lock.nudge(agent.home, agent.name)
    lock.nudge(agent.home, agent.name)


def await_daemon(agent: Agent) -> None:
    """Returns once a running daemon has the saved settings in force, or says that it has not."""
    if not lock.running(agent.home):
        return
    await_reload(agent.home, agent.store)
    with agent.store.read() as tx:
        looked_at, refused = tx.common.get(keys.SETTINGS_SIGNATURES), refusal(tx)
    if looked_at != signatures(agent.home):
        show("It is saved, but the daemon has not read it yet.", aside=True)
    elif refused:
        show(refused, aside=True)


def text_or_stdin(text: str) -> str:
    """Returns the text, or for `-` standard input, which it reads no further than the limit."""
    if text != "-":
        return text
    data = the_console().read(MAX_EVENT_BYTES + 1)
    if len(data) > MAX_EVENT_BYTES:
        raise click.UsageError("the text is over the limit of 1 MB")
    return file_text(data).rstrip("\n")


def for_this_agent(text: str, agent: Agent) -> str:
    """Rewrites the commands that the text suggests, so that they act on this agent."""
    hint = r"`wakeful (resume|wake|chat|init|doctor|status|plan|budget 2|events[^`]*)`"
    return text if agent.name == MAIN else re.sub(hint, rf"`wakeful \1 --agent {agent.name}`", text)


def show(text: str, *, aside: bool = False) -> None:
    if logs.as_json():
        logs.log.info("%s", text, extra=logs.NOT_KEPT)
    else:
        the_console().write(printable(text), aside)


def show_json(value: object) -> None:
    the_console().write(strict_json(value, indent=2), False)


def time_cell(at: float | None, zone: tzinfo) -> str:
    return "-" if at is None else f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M}"


def show_table(heads: list[str], rows: list[list[Any]], empty: str) -> None:
    if not rows:
        show(empty)
        return
    cells = [heads, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
