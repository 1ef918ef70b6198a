"""Defines the `simulate` command. It only reads the home."""

import math
import re
import time
import tomllib
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
import tomlkit

from wakeful.cli.common import json_option, show, show_json, show_table, the_home, the_name
from wakeful.cli.main import where
from wakeful.config.agents import OF_THE_DAEMON, merged
from wakeful.config.home import Home
from wakeful.config.load import parse_agents, parse_toml, read_text
from wakeful.config.settings import Settings
from wakeful.config.values import parse_duration
from wakeful.domain.errors import BadInput
from wakeful.domain.spans import DAY
from wakeful.domain.text import count, span, usd
from wakeful.runtime.agent import check_known, workspace_of
from wakeful.sim import simulation, trace
from wakeful.store.databases import opening
from wakeful.store.transaction import Store
from wakeful.workspace import files, skills
from wakeful.workspace.places import STANDING

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MOST_FILES = 500


def _roster(path: Path, changes: tuple[str, ...], name: str) -> dict[str, Settings]:
    check_known(name, roster := parse_agents(text := read_text(path), str(path)))
    document = tomllib.loads(text)
    for change in changes:
        key, equals, value = (part.strip() for part in change.partition("="))
        own = name in document.get("agents", {}) and key.partition(".")[0] not in OF_THE_DAEMON
        try:
            table = f"agents.{name}." if own else ""
            line = f"{table}{key} {equals} {_as_toml(value)}"
            document = merged(document, _parsed(line))
            roster = parse_agents(tomlkit.dumps(document))
        except BadInput as error:
            raise BadInput(f"--set {change}: {str(error).partition(': ')[2]}") from None
    return roster


def _parsed(line: str) -> dict[str, Any]:
    try:
        return parse_toml(line, "--set")
    except BadInput:
        raise BadInput(
            """--set: write KEY=VALUE, and a list as in 'digest.times=["08:00"]'"""
        ) from None


def _as_toml(value: str) -> str:
    """Spells a value as TOML. The shell has taken the quotes off a text."""
    if re.fullmatch(r"-?\d{0,99}\.?\d{1,99}", value):
        return str(float(value) if "." in value else int(value))
    if value.lower() in ("true", "false"):
        return value.lower()
    return value if value.startswith(tuple("\"'[{")) else tomlkit.string(value).as_string()


def _files(home: Home, name: str, settings: Settings) -> dict[str, bytes]:
    workspace, found = workspace_of(home, name, settings), {}
    inner = [f"memory/{path.name}" for path in workspace.root.glob("memory/*")]
    inner += [f"skills/{skill}/SKILL.md" for skill in skills.find(workspace)]
    for file in [*STANDING, *inner[:_MOST_FILES]]:
        with suppress(BadInput, OSError):
            found[file] = files.read_bytes(workspace.own(file))
    return found


@click.command()
@click.argument("path", metavar="[TRACE]", required=False, type=_FILE)
@click.option("--history", metavar="7d", help="Replay what the agent got in that time.")
@click.option("--days", type=click.IntRange(1, 366), help="How many days to make up.  [default: 7]")
@click.option(
    "--seed", type=int, default=1, show_default=True, help="Another number makes up other input."
)
@click.option(
    "--model-seconds",
    type=click.FloatRange(0, 600),
    default=6,
    show_default=True,
    help="How long the model takes to answer.",
)
@click.option("--settings", "other", type=_FILE, help="Use this file in place of wakeful.toml.")
@click.option("--set", "changes", metavar="KEY=VALUE", multiple=True, help="Change one setting.")
@json_option
@where
def simulate(
    path: Path | None,
    history: str | None,
    days: int | None,
    seed: int,
    model_seconds: float,
    other: Path | None,
    changes: tuple[str, ...],
    as_json: bool,
) -> None:
    """It plays messages and events through your settings, and compares the result with agents that
    wake on a timer. TRACE is a file of such input; with none, it makes up a week. It runs no
    command and changes nothing.

    \b
    Examples:
      wakeful simulate --history 7d
      wakeful simulate --set budget.daily_usd=1
    """
    if sum(one is not None for one in (path, history, days)) > 1:
        raise click.UsageError("give only one of TRACE, --history and --days")
    if math.isnan(model_seconds):
        raise click.UsageError("--model-seconds needs a number")
    home, name = the_home(), the_name()
    roster = _roster(other or home.settings_file, changes, name)
    settings, routines, played = roster[name], [], None
    # Other settings are only tried out, and the history stays that of this home.
    where = opening.in_use(home) if other else settings.store
    if database := opening.open_to_read(home, where):
        with (
            closing(Store(database, name, time.time, home.root)) as store,
            store.read() as tx,
        ):
            routines = [
                r
                for r in tx.routines.all()
                if not r.configured and {"every", "cron"} & r.spec.keys()
            ]
            played = trace.from_history(tx, parse_duration(history)) if history else None
    if history and not played:
        raise BadInput(f"{home.root} has no history yet")
    if path:
        played = trace.from_file(path, settings.zone, name, roster)
    played = played or trace.synthetic(seed, days or 7, settings.zone)
    belongings = simulation.Belongings(_files(home, name, settings), routines, time.time())
    report = simulation.simulate(played, settings, belongings, model_seconds, seed)
    if path and any(e.body.get("type") == "message" and e.sender is None for e in played.entries):
        click.echo('A "message" with no "sender" is played as an outside event.', err=True)
    if as_json:
        show_json(report)
    else:
        _show(report, made_up=not (path or history))


def _show(report: dict[str, Any], *, made_up: bool) -> None:
    columns = [report, *report["baselines"].values()]
    given = f"{count(report['messages'], 'message')} and {count(report['events'], 'event')}"
    what = "made-up input" if made_up else "input"
    show(f"{span(round(report['days'] * DAY))} of {what}: {given}.\n")

    def row(title: str, name: str) -> list[str]:
        return [title, *(f"{column[name]:,}" for column in columns)]

    def times(title: str, name: str, which: str) -> list[str]:
        found = (column[name][which] for column in columns)
        return [title, *("-" if value is None else span(value) for value in found)]

    rows = [
        row("Turns", "turns"),
        row("Model requests", "model_requests"),
        [
            "Cost, estimated",
            *(usd(c["estimated_usd"]) if report["metered"] else "-" for c in columns),
        ],
        ["Input read from the cache", *(f"{c['cached_share']:.0%}" for c in columns)],
        times("Reply time, median", "reply_seconds", "median"),
        times("Reply time, 95th percentile", "reply_seconds", "p95"),
        row("Answered after over 10 minutes", "late"),
        row("Unanswered messages", "unanswered"),
        row("Interruptions", "interruptions"),
        times("Urgent news, median delay", "urgent_seconds", "median"),
        row("Missed urgent events", "missed_urgent"),
    ]
    show_table(["", "WAKEFUL", "FIXED LOOP", "ADAPTIVE LOOP"], rows, "")
    causes = (f"{cause} {part['model_requests']:,}" for cause, part in report["by_cause"].items())
    price = report["assumed_price"]
    priced = (
        f"an assumed ${price['input']:g} in and ${price['output']:g} out per million tokens"
        if price
        else f"the price of {report['priced_as']}"
    )
    show(f"\nWakeful's requests by cause: {', '.join(causes) or 'none'}.")
    if (worth := report["worth"])["events"]:
        usual = worth["seconds"]["median"]
        show(
            f"Of {count(worth['events'], 'event')} worth telling, {worth['told']:,} reached you, "
            f"{worth['within_35m']:,} of them within 35 minutes."
            + ("" if usual is None else f" The median wait was {span(usual)}.")
        )
    unmetered = f"{report['priced_as']} is not metered, so it is capped in turns and has no cost."
    show(f"Costs are estimates, at {priced}." if report["metered"] else unmetered)
    show("A script stood in for the model, with one request a turn. A real model makes more.")
