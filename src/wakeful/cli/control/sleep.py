"""Defines the commands that protect the owner's attention."""

import click

from wakeful.cli.common import changing, show, the_agent
from wakeful.cli.main import where
from wakeful.cli.talk.terminal import Terminal
from wakeful.config.values import parse_clock, parse_duration
from wakeful.policy.attention import next_at
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.state.sleep import wake as end_sleep


@click.command()
@click.option("--for", "duration", metavar="DURATION", help="Such as 90m, 1h30m or '2 hours'.")
@click.option("--until", metavar="TIME", help="Such as 17:00 or 5pm, on your clock.")
@click.option("--reason", default="", help="Shown in status and in the digest.")
@where
def sleep(duration: str | None, until: str | None, reason: str) -> None:
    """Your messages and urgent events pass; the rest waits for one digest."""
    if duration is not None and until is not None:
        raise click.UsageError("give --for or --until, not both")
    seconds = None if duration is None else parse_duration(duration)
    minutes = None if until is None else parse_clock(until)
    with changing(agent := the_agent()) as tx:
        end = None if seconds is None else tx.now + seconds
        end = end if minutes is None else next_at(minutes, agent.settings.zone, tx.now)
        answer = controls.fall_asleep(tx, agent, end, reason)
    show(answer)


@click.command()
@where
def wake() -> None:
    terminal = Terminal(agent := the_agent())
    with changing(agent) as tx:
        slept = end_sleep(tx)
    if slept:
        terminal.await_digest(tx.now)
    else:
        show(controls.NOT_ASLEEP)


@click.command()
@click.argument("name", required=False)
@click.option("--for", "duration", metavar="DURATION", default="1h", show_default=True)
@click.option("--off", is_flag=True, help="End the snooze.")
@where
def snooze(name: str | None, duration: str, off: bool) -> None:
    """NAME is a key or a source. Without one, lists snoozes and open incidents."""
    seconds = 0 if off else parse_duration(duration)
    with changing(agent := the_agent()) as tx:
        answer = controls.snooze(tx, agent, name, seconds)
    show(answer)


@click.command()
@click.argument("setting", default="")
@where
def wakequiet(setting: str) -> None:
    """SETTING is on or off."""
    with changing(agent := the_agent()) as tx:
        answer = controls.wakequiet(tx, agent, setting)
    show(answer)
