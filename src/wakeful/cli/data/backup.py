"""Defines the `backup` and `restore` commands."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from wakeful.cli.common import show, the_agent, the_home, the_name
from wakeful.cli.main import where
from wakeful.config.agents import MAIN
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count
from wakeful.runtime.daemon import backup as snapshots
from wakeful.runtime.daemon import restore as restoring
from wakeful.runtime.process.lock import AlreadyRunning

_LOWEST_PRIORITY = 19


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
# The daemon gives this, with its `retention.max_mb`.
@click.option("--daily", type=int, hidden=True)
@where
def backup(path: Path | None, daily: int | None) -> None:
    """It verifies the backup, and prints its path. PATH is a file or a folder. With none, it goes
    to backups/ in the home folder, which keeps the latest seven.

    \b
    Example:
      wakeful backup /mnt/usb
    """
    if daily is None:
        show(str(snapshots.make(the_agent().home, path)))
        return
    os.nice(_LOWEST_PRIORITY)
    made, left_out = snapshots.make_daily(the_home(), daily * 10**6)
    show(f"{made}, without {', '.join(left_out)}" if left_out else str(made))


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Only verify the backup.")
@click.option("--yes", is_flag=True, help="With no FILE, do not ask.")
@where
def restore(file: Path | None, check: bool, yes: bool) -> None:
    """Wakeful must be stopped first. What the backup replaces is kept under backups/.

    With no FILE, it lists the backups in the home folder and takes the newest.

    \b
    Examples:
      wakeful restore
      wakeful restore backup.zip --check
    """
    if the_name() != MAIN:
        raise BadInput("a restore takes every agent back; leave out --agent")
    file = _find(file) if file else _newest(ask=not (yes or check))
    if check:
        contents = snapshots.verify(file)
        show(f"{file} is whole: {count(contents.files, 'file')}.")
        if contents.left_out:
            show(f"It had no room for {', '.join(contents.left_out)}.")
        return
    try:
        restored = restoring.restore(the_home(), file)
    except AlreadyRunning as error:
        raise BadInput(f"{error}; stop it first") from None
    replaced = f" What it replaced is in {restored.aside}" if restored.aside else ""
    show(f"Restored {file}.{replaced}")
    for line in _remarks(restored):
        show(line)
    held = {path.name for path in (the_home().root / "agents").iterdir()}
    for name in sorted(held ^ the_home().roster().keys()):
        where = (
            "the backup, but not in wakeful.toml" if name in held else "wakeful.toml, but is new"
        )
        show(f"The agent {name} is in {where}.")
    if not the_home().env_file.exists():
        show("A backup holds no secrets; `wakeful init` asks for them.")


def _find(file: Path) -> Path:
    for path in (file, the_home().backups / file):
        if path.is_file():
            return path
    raise BadInput(f"{file} does not exist; `wakeful restore` lists the backups")


def _newest(*, ask: bool) -> Path:
    if not (found := snapshots.in_home(the_home())):
        raise BadInput(f"there is no backup in {the_home().backups}; give a file")
    for path in found:
        show(f"{path.name}  {path.stat().st_size / 10**6:,.1f} MB")
    if ask:
        if not sys.stdin.isatty():
            raise BadInput("nothing was restored; name one of those, or add --yes for the newest")
        click.confirm(f"Restore {found[-1].name}?", abort=True)
    return found[-1]


def _remarks(restored: restoring.Restored) -> Iterator[str]:
    doubts = restored.doubts
    if restored.left_out:
        yield f"The backup had no room for these, so they stay: {', '.join(restored.left_out)}"
    if not restored.witnessed:
        yield "Nothing here tells what was spent, paused or revoked after the backup."
    for number in doubts.approvals:
        yield f"Approval {number} is closed, as it may have run. Ask again if it has not."
    for text in doubts.messages:
        yield f"Not sent, as it may have been: {text}"
    for job in doubts.jobs:
        yield f"Skipped, as it may have run: the job {job.name} {job.text}".strip()
    for job in doubts.newer:
        yield f"Gone, as it was set after the backup: {job.name} {job.text}".strip()
    if doubts.set_aside:
        yield (
            f"Set aside, as they may have been handled: {count(doubts.set_aside, 'event')}. "
            "`wakeful events --state set_aside` lists them."
        )
