"""Defines the `backup` and `restore` commands."""

from pathlib import Path

import click

from wakeful.cli.common import show, the_agent, the_home, the_name
from wakeful.cli.main import where
from wakeful.config.agents import MAIN
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count
from wakeful.runtime.daemon import backup as snapshots
from wakeful.runtime.process.lock import AlreadyRunning


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@where
def backup(path: Path | None) -> None:
    """Prints its path. PATH is a file or a folder; by default backups/ in the home keeps seven."""
    show(str(snapshots.make(the_agent().home, path)))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Only verify the backup.")
@where
def restore(file: Path, check: bool) -> None:
    """The daemon must be stopped. What it replaces is kept under backups/."""
    if the_name() != MAIN:
        raise BadInput("a restore takes every agent back; leave out --agent")
    if check:
        show(f"{file} is whole: {count(snapshots.verify(file), 'file')}.")
        return
    try:
        aside = snapshots.restore(the_home(), file)
    except AlreadyRunning as error:
        raise BadInput(f"{error}; stop it first") from None
    replaced = f" What it replaced is in {aside}" if aside else ""
    show(f"Restored {file}.{replaced}")
    held = {path.name for path in (the_home().root / "agents").iterdir()}
    for name in sorted(held ^ the_home().roster().keys()):
        where = (
            "the backup, but not in wakeful.toml" if name in held else "wakeful.toml, but is new"
        )
        show(f"The agent {name} is in {where}.")
    if not the_home().env_file.exists():
        show("A backup holds no secrets; `wakeful init` asks for them.")
