"""Defines the `import` command."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import click

from wakeful.cli.common import show, the_home, the_name
from wakeful.cli.main import where
from wakeful.config.agents import MAIN
from wakeful.domain.errors import BadInput
from wakeful.importers import writer
from wakeful.importers.found import Report


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show what it would do, and write nothing.")
@where
def import_(path: Path, dry_run: bool) -> None:
    """PATH is the other program's folder, which is only read. What you have in Wakeful already
    stays.

    \b
    Example:
      wakeful import ~/.nanobot --dry-run
    """
    home, name = the_home(), the_name()
    if name not in home.roster():
        raise BadInput(f"there is no agent {name!r}; `wakeful agents add {name}` makes it")
    found = writer.read(path)
    choose = _ask_for_owners if sys.stdin.isatty() and not dry_run else _nobody
    pending = writer.Import(found, home, name, datetime.now(UTC), choose)
    if not dry_run:
        home.create()
        pending.write()
    lines = [f"From {found.peer} in {found.root} to {home.workspace(name)}"]
    lines += _lines(pending.report, dry_run)
    if dry_run:
        lines.append("\nNothing was written.")
    elif pending.report.brought:
        which = "" if name == MAIN else f" --agent {name}"
        lines.append(f"\nNext: wakeful doctor{which}")
    else:
        lines.append("\nNothing changed.")
    show(pending.redact("\n".join(lines)))


def _ask_for_owners(allowed: list[int]) -> list[int]:
    show("The Telegram bot answered several users. An owner can give any order and read any file.")
    choices = click.Choice([*map(str, allowed), "none"])
    own = click.prompt("Which id is yours? With none, you pair by a code", "none", type=choices)
    if own == "none":
        return []
    others = [user for user in allowed if user != int(own)]
    return [int(own), *(user for user in others if click.confirm(f"Make {user} an owner too?"))]


def _nobody(_: list[int]) -> list[int]:
    """The list does not say who runs the bot, so pairing has to."""
    return []


def _lines(report: Report, dry_run: bool) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for what, why in dict.fromkeys(report.left):
        by_reason.setdefault(why, []).append(what)
    parts = {
        "Would carry over" if dry_run else "Carried over": _counted(report.brought),
        "Here already": _counted(report.same),
        "Not carried over": [f"{', '.join(whats)}: {why}" for why, whats in by_reason.items()],
        "To know": report.notes,
    }
    return ["\n  ".join([f"\n{title}:", *lines]) for title, lines in parts.items() if lines]


def _counted(names: list[str]) -> list[str]:
    notes = [name for name in names if name.startswith("memory/")]
    if len(notes) < 4:
        return names
    return [f"{len(notes)} files in memory/", *(n for n in names if not n.startswith("memory/"))]
