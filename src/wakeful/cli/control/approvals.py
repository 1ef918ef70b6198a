"""Defines the `approvals` command."""

import os

import click

from wakeful.cli.common import changing, json_option, show, show_json, the_agent
from wakeful.cli.main import where
from wakeful.cli.talk.terminal import Terminal
from wakeful.domain.approvals import ApprovalState
from wakeful.domain.events import TERMINAL
from wakeful.domain.text import iso
from wakeful.runtime.permissions import approvals as waiting
from wakeful.workspace.audience import Audience


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def approvals(context: click.Context, as_json: bool) -> None:
    """The agent asks before it does something risky. With no command, this lists its open
    questions, each with its ID.

    \b
    Examples:
      wakeful approvals show 3
      wakeful approvals approve 3
    """
    if context.invoked_subcommand:
        return
    agent = the_agent()
    with agent.store.read() as tx:
        pending = tx.approvals.in_state(ApprovalState.PENDING)
        listing = waiting.listing(tx, pending)
    if as_json:
        zone = agent.settings.zone
        show_json(
            [
                {"id": a.id, "at": iso(a.at, zone), "turn": a.turn, "actions": a.actions}
                for a in pending
            ]
        )
    else:
        show(listing + ("\nNext: wakeful approvals show|approve|deny ID" if pending else ""))


@approvals.command("show")
@click.argument("id")
@where
def show_one(id: str) -> None:
    """Show exactly what an approval would allow."""
    with (agent := the_agent()).store.read() as tx:
        found = waiting.find(tx, id, Audience(tx, agent.settings, TERMINAL))
        show(waiting.describe(tx, found))


@approvals.command()
@click.argument("id")
@click.option(
    "--always", is_flag=True, help="Do not ask again about this folder, for work you ask for."
)
@where
def approve(id: str, always: bool) -> None:
    """Allow the actions, and let the work go on.

    \b
    Example:
      wakeful approvals approve 3 --always
    """
    terminal = Terminal(agent := the_agent())
    with changing(agent) as tx:
        waiting.approve(tx, agent, id, TERMINAL, always=always)
    terminal.await_approvals()


@approvals.command()
@click.argument("id")
@where
def deny(id: str) -> None:
    """Refuse the actions. None of them is done."""
    with changing(agent := the_agent()) as tx:
        answer = waiting.deny(tx, agent, id, TERMINAL)
    show(answer)


@approvals.command()
@click.argument("path")
@where
def revoke(path: str) -> None:
    """Have it ask again before it changes a folder.

    This closes a folder that an approval opened, for a task or with --always.

    \b
    Example:
      wakeful approvals revoke ~/code/site
    """
    with changing(the_agent()) as tx:
        answer = waiting.revoke(tx, path)
    show(answer)


@approvals.command()
@click.argument("path")
@where
def unmark(path: str) -> None:
    """Trust a file or folder that you have checked.

    What the agent writes after reading outside text, such as mail or a web page, is marked and
    treated as outside text too. This removes the mark.

    \b
    Example:
      wakeful approvals unmark ~/code/site/deploy.sh
    """
    with changing(agent := the_agent()) as tx:
        answer = waiting.unmark(tx, agent, os.path.abspath(path) if os.path.exists(path) else path)
    show(answer)
