"""Defines the `hush` command."""

import click

from wakeful.cli.main import where
from wakeful.runtime.controls.hushing import comparison


@click.command()
@where
def hush() -> None:
    """For each way, it says what stops, what still gets through, how long it lasts and how to undo
    it. This command changes nothing itself.
    """
    click.echo(comparison("wakeful "))
