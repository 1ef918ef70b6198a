"""Defines the `agents` command. It edits wakeful.toml, which a running daemon then reads again."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import ndiff
from typing import Any

import click
import tomlkit
from tomlkit.items import InlineTable

from wakeful.cli.common import json_option, show, show_json, show_table, the_agent, the_home
from wakeful.cli.main import where
from wakeful.config.agents import MAIN, check_name
from wakeful.config.settings_file import SettingsFile
from wakeful.domain.errors import BadInput
from wakeful.domain.events import EventState
from wakeful.domain.text import usd
from wakeful.runtime.agent import check_known
from wakeful.runtime.process import lock
from wakeful.runtime.state import owners, situation
from wakeful.workspace import files


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def agents(context: click.Context, as_json: bool) -> None:
    if not context.invoked_subcommand:
        context.invoke(list_all, as_json=as_json)


@agents.command("list")
@json_option
@where
def list_all(as_json: bool) -> None:
    """List each agent with its model, its owners and today's spending."""
    main = the_agent(MAIN)
    records: list[dict[str, Any]] = []
    with main.store.read() as everyone:
        for name, settings in main.roster.items():
            money = situation.money(tx := everyone.of(name), settings)
            records.append(
                {
                    "name": name,
                    "model": settings.mind.label or None,
                    "owners": [
                        one
                        for chat in settings.channels.owners
                        for one in owners.owners(tx, settings, chat)
                    ],
                    "today_usd": round(money.spent + money.reserved, 9),
                    "budget_usd": money.limit,
                    "waiting": sum(tx.inbox.counts(EventState.WAITING).values()),
                    "paused": situation.pause(tx) is not None,
                    "workspace": str(main.home.workspace(name)),
                }
            )
    if as_json:
        show_json(records)
        return
    rows = [
        [
            f"{record['name']} (paused)" if record["paused"] else record["name"],
            record["model"] or "-",
            " ".join(record["owners"]) or "-",
            f"{usd(record['today_usd'])} of {usd(record['budget_usd'])}",
            record["waiting"],
        ]
        for record in records
    ]
    show_table(["AGENT", "MODEL", "OWNERS", "TODAY", "WAITING"], rows, "")
    if money.pot:
        show(f"All together: {usd(money.pot.used)} of {usd(money.pot.limit)}")


@contextmanager
def _editing() -> Iterator[SettingsFile]:
    """Yields the settings file under the setup lock, and then saves it."""
    (home := the_home()).create()
    with lock.setting_up(home):
        file = SettingsFile(home.settings_file)
        yield file
        # An empty file would be taken for an accident.
        file.set_text(file.text.lstrip("\n") or "# Wakeful's settings\n")
        files.replace(file.path, file.as_bytes())


@agents.command()
@click.argument("name")
@where
def add(name: str) -> None:
    """Add an agent.

    It starts with the model and limits of the agent main, but has its own chats and files.

    \b
    Example:
      wakeful agents add scout
    """
    try:
        check_name(name)
    except ValueError as error:
        raise BadInput(str(error)) from None

    known = the_home().workspace(name).exists()
    with _editing() as file:
        if name in file.roster:
            raise BadInput(f"there is an agent {name} already")
        if isinstance(file.document().get("agents"), InlineTable):
            file.set(["agents", name], tomlkit.inline_table())
        else:
            file.set_text(f"{file.text.rstrip()}\n\n[agents.{name}]\n")
    agent = the_agent(name, as_saved=True)
    added = f"Added {name}, with a daily budget of {usd(agent.settings.budget.daily_usd)}."
    if known:
        added += " It has its earlier files and history again."
    if agent.settings.drives:
        added += f" It inherits the drives {', '.join(agent.settings.drives)}."
    show(added)
    show(f"Its files: {agent.workspace.root}\nNext: wakeful init --agent {name}")


@agents.command()
@click.argument("name")
@where
def remove(name: str) -> None:
    """Take an agent out of wakeful.toml. Its files and history stay."""
    if name == MAIN:
        raise BadInput("main cannot be removed; `wakeful pause` stops its model requests")
    check_known(name, the_home().roster())
    with _editing() as file:
        file.remove(["agents", name])
    before, after = file.original.splitlines(), file.text.splitlines()
    the_agent(MAIN)
    gone = [line[2:] for line in ndiff(before, after) if line.startswith("- ") and line[2:].strip()]
    show(f"Removed {name}. Its files stay in {the_home().workspace(name)}")
    show("\n".join(["These lines were taken out of wakeful.toml:", *gone]))
