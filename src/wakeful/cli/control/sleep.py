"""Defines the commands that protect the owner's attention."""

import click

from wakeful.cli.common import changing, show, the_agent
from wakeful.cli.control.times import call_with, typed_time
from wakeful.cli.main import where
from wakeful.cli.talk.terminal import Terminal
from wakeful.config.times.lengths import read_length
from wakeful.config.times.sentences import parse_end
from wakeful.domain.errors import BadInput
from wakeful.domain.events import TERMINAL
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.controls import arguments as parse
from wakeful.runtime.reports import digest_rest
from wakeful.runtime.state.sleep import wake as end_sleep
from wakeful.tools.incidents import snoozes
from wakeful.workspace.audience import Audience


@click.command()
@click.argument("words", metavar="[TIME] [REASON]", nargs=-1)
@click.option("--for", "duration", metavar="DURATION", help="Such as 90m, 1h30m or '2 hours'.")
@click.option("--until", metavar="TIME", help="Such as 17:00, 5pm or 'tomorrow 9am'.")
@click.option("--reason", default="", help="Shown in status and in the digest.")
@where
def sleep(words: tuple[str, ...], duration: str | None, until: str | None, reason: str) -> None:
    """Your messages are still answered, and reminders still come. With no time, the sleep lasts
    until `wakeful wake`. `wakeful hush` compares this with the other ways to quiet the agent.

    \b
    Examples:
      wakeful sleep 2h deep work
      wakeful sleep until 17:00
    """
    call = call_with(agent := the_agent(), typed_time(words, duration, until))
    if words or not call.text:
        end, said = parse.end_and_reason(call)
    else:
        end, said = parse_end(call.text, call.zone, call.now), ""
    with changing(agent) as tx:
        answer = controls.fall_asleep(tx, agent, end, reason or said)
    show(answer)


@click.command()
@where
def wake() -> None:
    """With no sleep to end, it sends the digest of whatever waits for one."""
    terminal = Terminal(agent := the_agent())
    with changing(agent) as tx:
        slept = end_sleep(tx)
    if slept:
        terminal.await_digest(tx.now)
    else:
        show(controls.NOT_ASLEEP)


@click.command()
@click.argument("line", default="")
@where
def digest(line: str) -> None:
    """A digest sums up the events that were held for you. This lists those that it only counted,
    with links. If the list is long, give the number of the LINE to go on from.

    \b
    Example:
      wakeful digest 25
    """
    with (agent := the_agent()).store.read() as tx:
        text, _ = digest_rest.listing(tx, line, Audience(tx, agent.settings, TERMINAL))
    show(text)


@click.command()
@click.argument("name", required=False)
@click.argument("words", metavar="[TIME|off]", nargs=-1)
@click.option("--for", "duration", metavar="DURATION", help="Such as 90m or 2h.  [default: 1h]")
@click.option("--until", metavar="TIME", help="Such as 17:00, 5pm or 'tomorrow 9am'.")
@click.option("--off", is_flag=True, help="End the snooze.")
@where
def snooze(
    name: str | None, words: tuple[str, ...], duration: str | None, until: str | None, off: bool
) -> None:
    """NAME is an event's type, the first word of a type (ci for ci.failed), its source or its key.
    Those events go in the digest instead. With no NAME, it lists the snoozes and the open
    incidents. `wakeful hush` compares this with the other ways to quiet the agent.

    \b
    Examples:
      wakeful snooze ci 2h
      wakeful snooze db until 5pm
      wakeful snooze ci off
    """
    agent, time = the_agent(), typed_time(words, duration, until)
    seconds: float | None = 0
    if words and not off:
        name, seconds = parse.name_and_seconds(call_with(agent, f"{name} {time}"))
    elif name and not off:
        if not time:
            _refuse_time_as_name(agent, name)
        # A name that stands alone is taken as it is, even if it ends like a time.
        [seconds] = parse.seconds(call_with(agent, time or "1h"))
    with changing(agent) as tx:
        answer = controls.snooze(tx, agent, name, seconds or 0)
    show(answer)


def _refuse_time_as_name(agent: Agent, name: str) -> None:
    """Keeps `snooze 1h` from muting events called "1h", unless there are such events."""
    if name.lower() != "off" and not read_length(name.lower()):
        return
    with agent.store.read() as tx:
        if tx.inbox.knows(name) or name in snoozes(tx):
            return
    raise BadInput(
        f"name the events first, as in `wakeful snooze ci {name}`; "
        "`wakeful sleep` holds all that are not urgent"
    )


@click.command()
@click.argument("setting", metavar="[on|off]", default="")
@where
def wakequiet(setting: str) -> None:
    """A background turn is one that does not answer a message of yours. With on, the default, it
    writes to you only if it has something to say. With off, you also get one line after each, with
    why it ran and what it cost.

    \b
    Example:
      wakeful wakequiet off
    """
    with changing(agent := the_agent()) as tx:
        answer = controls.wakequiet(tx, agent, setting)
    show(answer)
