"""The `forget` command."""

import sys
from contextlib import suppress

import click

from wakeful.cli.common import show, the_agent
from wakeful.cli.main import where
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count, one_line
from wakeful.runtime.agent import Agent
from wakeful.workspace import files, recalling
from wakeful.workspace.places import IDLE_LOG, PENDING, PROGRESS

_SHOWN = 20


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _erase(agent: Agent, wanted: str, *, really: bool) -> list[str]:
    def holds(text: str) -> bool:
        return wanted in _plain(text)

    found, workspace = [], agent.workspace
    for name in (
        "MEMORY.md",
        "USER.md",
        PROGRESS,
        PENDING,
        IDLE_LOG,
        *recalling.note_files(workspace),
    ):
        data = b""
        with suppress(BadInput):
            data = files.read_bytes(workspace.own(name))
        lines = data.splitlines(keepends=True)
        hit = [line for line in lines if holds(files.as_text(line))]
        found += [f"{name}: {files.as_text(line).strip()}" for line in hit]
        rest = b"".join(line for line in lines if line not in hit)
        if hit and really:
            files.replace(workspace.own(name), rest, unless_not=data)
        elif really and holds(files.as_text(rest)):
            show(f"{name} has it across two lines; edit that yourself.")
    with agent.store.write() if really else agent.store.read() as tx:
        found += [f"history: {line}" for line in tx.erasure.erase(holds, really=really)]
    return found


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--yes", is_flag=True, help="Do not ask.")
@where
def forget(words: tuple[str, ...], yes: bool) -> None:
    """Removes every line that has these words in this order, in any case. It shows them first."""
    wanted = _plain(" ".join(words))
    if len(wanted) < (3 if wanted.isascii() else 2):
        raise BadInput("give more of the fact; so little would match nearly every line")
    agent = the_agent()
    if not (found := list(dict.fromkeys(_erase(agent, wanted, really=False)))):
        show("Nothing has those words.")
        return
    for line in found[:_SHOWN]:
        show(one_line(line, 200))
    if len(found) > _SHOWN:
        show(f"and {len(found) - _SHOWN:,} more")
    if not yes:
        if not sys.stdin.isatty():
            raise BadInput("nothing was removed; add --yes to remove those lines")
        click.confirm(f"Remove {count(len(found), 'line')} for good?", abort=True)
    _erase(agent, wanted, really=True)
    agent.store.compact()
    show(
        "Forgotten. Backups, other files, jobs and the chat's own service still have what they had."
    )
