"""Defines the `say` command."""

import click

from wakeful.cli.common import text_or_stdin, the_agent
from wakeful.cli.console import the_console
from wakeful.cli.main import where
from wakeful.cli.talk.terminal import Terminal
from wakeful.domain.errors import StoreUnreachable


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@where
def say(text: tuple[str, ...]) -> None:
    """TEXT can be a chat command too, and - takes it from standard input. Earlier messages that
    were waiting for you are printed on standard error.

    \b
    Examples:
      wakeful say "What is on my plan?"
      wakeful say "/remind in 20m tea"
    """
    if text[0].startswith("--"):
        raise click.NoSuchOption(text[0])
    agent, console = the_agent(), the_console()
    console.show_previews(agent.home, agent.name)
    terminal = Terminal(agent)
    event_id = console.event_id
    # If the daemon ended while it had this command, what waits may be the answer.
    if not terminal.has_sent(event_id):
        terminal.show_new(aside=True)
    sent = terminal.send(text_or_stdin(" ".join(text)), event_id)
    try:
        terminal.await_answer(sent)
    except StoreUnreachable as error:
        kept = "Your message is kept, and `wakeful chat` will show its answer."
        raise StoreUnreachable(f"{error} {kept}") from None
