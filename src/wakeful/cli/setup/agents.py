"""The `agents` command. It edits wakeful.toml, which a running daemon then reads again."""

from codecs import BOM_UTF8
from collections.abc import Callable
from difflib import ndiff
from typing import Any

import click
import tomlkit
from tomlkit.items import InlineTable

from wakeful.cli.common import json_option, show, show_json, show_table, the_agent, the_home
from wakeful.cli.main import where
from wakeful.config.agents import MAIN, check_name
from wakeful.config.load import parse_agents, read_text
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
    """Each agent with its model, its owners and today's spending."""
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
            *(
                r["name"] + " (paused)" * r["paused"],
                r["model"] or "-",
                " ".join(r["owners"]) or "-",
            ),
            *(f"{usd(r['today_usd'])} of {usd(r['budget_usd'])}", r["waiting"]),
        ]
        for r in records
    ]
    show_table(["AGENT", "MODEL", "OWNERS", "TODAY", "WAITING"], rows, "")
    if money.pot:
        show(f"All together: {usd(money.pot.used)} of {usd(money.pot.limit)}")


def _edit(change: Callable[[str], str]) -> tuple[str, str]:
    """Returns the text before and after. Its BOM and line endings stay."""
    (home := the_home()).create()
    path = home.settings_file.resolve()
    with lock.setting_up(home):
        parse_agents(before := read_text(path), str(path))
        # An empty file would be taken for an accident.
        after = change(before).lstrip("\n") or "# Wakeful's settings\n"
        parse_agents(after)
        data = path.read_bytes() if path.exists() else b""
        text = after.replace("\n", "\r\n") if b"\r\n" in data else after
        files.replace(path, BOM_UTF8 * data.startswith(BOM_UTF8) + text.encode())
    return before, after


@agents.command()
@click.argument("name")
@where
def add(name: str) -> None:
    """Add an agent, which inherits main's model and limits but none of its channels or files."""
    try:
        check_name(name)
    except ValueError as error:
        raise BadInput(str(error)) from None

    def change(text: str) -> str:
        document: Any = tomlkit.parse(text)
        if name == MAIN or name in document.get("agents", {}):
            raise BadInput(f"there is an agent {name} already")
        if not isinstance(document.get("agents"), InlineTable):
            return f"{text.rstrip()}\n\n[agents.{name}]\n"
        document["agents"][name] = tomlkit.inline_table()
        return str(document.as_string())

    known = the_home().workspace(name).exists()
    _edit(change)
    agent = the_agent(name, as_saved=True)
    again = " It has its earlier files and history again." * known
    again += f" It inherits the drives {', '.join(agent.settings.drives)}." * bool(
        agent.settings.drives
    )
    show(f"Added {name}, with a daily budget of {usd(agent.settings.budget.daily_usd)}.{again}")
    show(f"Its files: {agent.workspace.root}\nNext: wakeful init --agent {name}")


@agents.command()
@click.argument("name")
@where
def remove(name: str) -> None:
    """Take an agent out of wakeful.toml. Its files and history stay."""
    if name == MAIN:
        raise BadInput("main cannot be removed; `wakeful pause` stops its model requests")
    check_known(name, the_home().roster())

    def change(text: str) -> str:
        document: Any = tomlkit.parse(text)
        del document["agents"][name]
        return str(document.as_string())

    before, after = (text.splitlines() for text in _edit(change))
    the_agent(MAIN)
    gone = [line[2:] for line in ndiff(before, after) if line.startswith("- ") and line[2:].strip()]
    show(f"Removed {name}. Its files stay in {the_home().workspace(name)}")
    show("\n".join(["These lines were taken out of wakeful.toml:", *gone]))
