"""Defines the commands that change something."""

from importlib import import_module

import click

from wakeful.cli.common import changing, for_this_agent, show, text_or_stdin, the_agent
from wakeful.cli.console import the_console
from wakeful.cli.control.times import call_with, typed_time
from wakeful.cli.main import where
from wakeful.config.values import parse_usd
from wakeful.domain.events import EMIT, Level
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.controls import arguments as parse
from wakeful.runtime.delivery import incidents
from wakeful.runtime.intake.accept import check_events
from wakeful.runtime.reports import forecast


@click.command()
@click.argument("type")
@click.argument("text", default="")
@click.option("--id", help="A second event with this id is dropped as a duplicate.")
@click.option("--key", help="What the event is about; waiting events with one key merge.")
@click.option(
    "--level",
    type=click.Choice([level.value for level in Level], case_sensitive=False),
    help="How soon it is handled, unless a rule decides. `wakeful rules --help` explains each.",
)
@click.option("--resolved", is_flag=True, help="Say that the trouble named by --key is over.")
@where
def emit(text: str, resolved: bool, **fields: str | None) -> None:
    """TYPE is a name of your choice for this kind of event, which rules can match. TEXT is what the
    agent reads; - takes it from standard input. It prints the event's id. If Wakeful is not
    running, the event waits for it.

    \b
    Examples:
      wakeful emit ci.failed "Build 412 is red"
      wakeful emit db.down "No connection" --key db --level urgent
      wakeful emit db.up "Back again" --key db --resolved
    """
    if resolved and not fields["key"]:
        raise click.UsageError("--resolved needs the incident's --key")
    agent = the_agent()
    if fields["id"] is None:
        fields["id"] = the_console().event_id or None
    data = {"resolved": True} if resolved else None
    events = check_events(agent, [{**fields, "text": text_or_stdin(text), "data": data}])
    with changing(agent) as tx:
        added = tx.accept_events(events)
        incidents.sift(tx, agent.settings)
        event = tx.inbox.get(events[0][0].id, EMIT)
    assert event
    if added:
        with agent.store.read() as tx:
            outlook = forecast.of_new_event(tx, agent, event)
    else:
        outlook = "A duplicate: an event with this id was accepted before."
    show(event.id)
    show(for_this_agent(outlook, agent), aside=True)


@click.command()
@click.argument("words", metavar="[TIME]", nargs=-1)
@click.option("--for", "duration", metavar="DURATION", help="Such as 90m, 1h30m or '2 hours'.")
@click.option("--until", metavar="TIME", help="Such as 17:00, 5pm or 'tomorrow 9am'.")
@where
def pause(words: tuple[str, ...], duration: str | None, until: str | None) -> None:
    """Messages and events are kept until the pause ends. With no time, it lasts until `wakeful
    resume`. `wakeful hush` compares this with the other ways to quiet the agent.

    \b
    Examples:
      wakeful pause 2h
      wakeful pause until 5pm
    """
    [seconds] = parse.seconds(call_with(agent := the_agent(), typed_time(words, duration, until)))
    with changing(agent) as tx:
        answer = controls.pause(tx, agent, seconds)
    show(for_this_agent(answer, agent))


@click.command()
@where
def resume() -> None:
    """It also has a failing model tried again at once."""
    with changing(agent := the_agent()) as tx:
        answer = controls.resume(tx, agent)
    show(answer)


@click.command()
@where
def stop() -> None:
    """`wakeful events --retry` brings back what was dropped. Wakeful itself keeps running: to end
    it, press Ctrl-C where it runs, or use `wakeful service uninstall`.
    """
    # It is loaded now, so that the store's write lock is not held meanwhile.
    import_module("wakeful.runtime.controls.stopping")
    with changing(agent := the_agent()) as tx:
        answer = controls.stop(tx, agent)
    show(answer)


@click.command()
@where
def poke() -> None:
    """This starts one background turn, in which the agent writes to you only if it has something to
    say.
    """
    with changing(agent := the_agent()) as tx:
        controls.poke(tx, agent)
    with agent.store.read() as tx:
        answer = controls.after_poke(tx, agent)
    show(answer)


@click.command()
@click.argument("usd", required=False)
@where
def budget(usd: str | None) -> None:
    """USD is added for today only. To change the budget of every day, use `wakeful init --budget
    USD`.

    \b
    Example:
      wakeful budget 2
    """
    top_up = None if usd is None else parse_usd(usd)
    if top_up:
        # If the daemon died meanwhile, nobody would know whether to add it again.
        the_console().leave_daemon()
    with changing(agent := the_agent()) as tx:
        answer = controls.budget(tx, agent, top_up)
    show(answer)
