"""Defines the `migrate` command."""

import os
import sys

import click

from wakeful.cli.common import show, text_or_stdin, the_home, the_name
from wakeful.cli.main import where
from wakeful.config.agents import MAIN
from wakeful.config.secrets import Secrets
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count
from wakeful.runtime.daemon import migrate as moving
from wakeful.runtime.process.lock import AlreadyRunning


@click.command()
@click.option("--to", "url", metavar="URL", help="An empty database. With -, it is read as input.")
@click.option("--to-env", "variable", metavar="NAME", help="A variable that holds the URL.")
@where
def migrate(url: str | None, variable: str | None) -> None:
    """The daemon must be stopped. It compares every row, sets [store], and leaves state.db.

    A URL with a password goes to .env. Give such a one with `--to -` or `--to-env`, since other
    users of this machine can see a command's arguments.
    """
    if the_name() != MAIN:
        raise BadInput("the store of every agent moves; leave out --agent")
    try:
        migrated = moving.migrate(the_home(), _the_url(url, variable), variable)
    except AlreadyRunning as error:
        raise BadInput(f"{error}; stop it first") from None
    if migrated.rows is None:
        show(f"The store is on {migrated.database} already.")
        return
    show(f"Moved {count(migrated.rows, 'row')} to {migrated.database}, and compared each.")
    show(f"wakeful.toml now has {migrated.setting} under [store].")
    show(f"{the_home().store_file} is no longer used. Delete it when you no longer want it.")


def _the_url(url: str | None, variable: str | None) -> str:
    if url and not variable:
        if url == "-" and sys.stdin.isatty():
            return str(click.prompt("The database's URL", hide_input=True)).strip()
        return text_or_stdin(url).strip()
    if variable and not url:
        if found := Secrets(the_home().env_file, os.environ).get(variable):
            return found
        # It is not repeated, since a URL may have been given here by mistake.
        raise BadInput("--to-env needs the name of a variable that is set, here or in .env")
    raise click.UsageError("give either --to URL or --to-env NAME")
