"""Defines the `diff` and `undo` commands."""

import asyncio
import sys

import click

from wakeful.cli.common import await_daemon, changing, show, the_agent
from wakeful.cli.main import where
from wakeful.domain.errors import BadInput
from wakeful.runtime.undo import record, take_back
from wakeful.runtime.undo.diff import as_text


@click.command()
@click.argument("turn", default="")
@where
def diff(turn: str) -> None:
    """TURN is a number from `wakeful turns`. With none, it is the last turn that changed something
    and has not been undone.

    \b
    Example:
      wakeful diff 12
    """
    agent = the_agent()
    try:
        found = record.find(agent, turn)
    except record.NoChanges:
        show("There are no changes to show: no turn has made any, or all are undone.")
        return
    show(as_text(agent, found))


@click.command()
@click.argument("turn", default="")
@click.option("--yes", is_flag=True, help="Do not ask.")
@where
def undo(turn: str, yes: bool) -> None:
    """TURN is a number from `wakeful turns`. With none, it is the last turn that changed something
    and has not been undone.

    A file that has changed since is left alone, and the exit status is then 1.

    \b
    Example:
      wakeful undo 12
    """
    agent = the_agent()
    found = record.find(agent, turn)
    planned = take_back.prepare(agent, found)
    if not yes and (lines := take_back.preview(agent, found, planned)):
        show(agent.secrets.redact("\n".join(lines)))
        if not sys.stdin.isatty():
            raise BadInput("nothing was undone; add --yes to do that")
        click.confirm(f"Undo turn {found.turn}?", abort=True)
    finish = asyncio.run(take_back.undo(agent, found, planned))
    with changing(agent) as tx:
        answer = finish(tx)
    show(answer)
    rules = [row for row in record.find(agent, str(found.turn)).rows if row.kind == "rule"]
    if rules:
        await_daemon(agent)
    if not (planned.is_whole and all(row.undone for row in rules)):
        sys.exit(1)
