"""Defines the `forget` command."""

import asyncio
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import click

from wakeful.cli.common import show, the_agent
from wakeful.cli.data import forget_log, forget_work
from wakeful.cli.main import where
from wakeful.config.home import Home
from wakeful.domain.decoding import editable, encoded
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.text import count
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon import backup
from wakeful.snapshots import archive
from wakeful.store.databases.sqlite import Sqlite, rest_after
from wakeful.store.erasing.forget import Mention, Phrase
from wakeful.store.transaction import Store
from wakeful.workspace import files, indexing
from wakeful.workspace.places import IDLE_LOG, PENDING, PROGRESS, Workspace

_STEP_SECONDS = 0.01


class _Search:
    """What one store and one workspace have of a phrase."""

    def __init__(self, store: Store, workspace: Workspace, phrase: Phrase) -> None:
        self._store, self._workspace, self._phrase = store, workspace, phrase
        self._files: list[str] = []
        self.lines: list[str] = []
        runtimes = (PROGRESS, PENDING, IDLE_LOG)
        for name in ("MEMORY.md", "USER.md", *runtimes, *indexing.note_files(workspace)):
            if found := [match[0] for match in phrase.lines.finditer(self._read(name)[1])]:
                self._files.append(name)
                self.lines += [f"{name}: {files.printed(line)}" for line in found]
        with store.read() as tx:
            self._mentions: list[Mention] = list(tx.forgetting.find(phrase))
            self.lines += forget_work.lines_in(tx, phrase)
        self.lines += [f"history: {line}" for one in self._mentions for line in one.lines]
        self.lines += forget_log.lines_in(Home(store.home), phrase)

    def _read(self, name: str) -> tuple[bytes, str]:
        data = b""
        with suppress(BadInput):
            data = files.read_bytes(self._workspace.own(name))
        return data, editable(data)

    def erase(self) -> None:
        """Erases it in many short transactions, so that a daemon goes on meanwhile."""
        whole = re.compile(rf"{self._phrase.lines.pattern}\n?", self._phrase.lines.flags)
        for name in self._files:
            data, text = self._read(name)
            # The byte order mark must outlive the first line.
            mark = "\ufeff" if text.startswith("\ufeff") else ""
            rest = encoded(mark + whole.sub("", text.removeprefix(mark)), data)
            files.replace(self._workspace.own(name), rest, unless_not=data)
        forget_work.erase(self._store, self._phrase)
        forget_log.erase(Home(self._store.home), self._phrase)
        names, mentions = list(self._files), self._mentions[::-1]
        while names or mentions:
            with self._store.write() as tx:
                began = time.monotonic()
                while (names or mentions) and time.monotonic() < began + _STEP_SECONDS:
                    if names:
                        tx.passages.drop_files([names.pop()])
                    else:
                        tx.forgetting.erase(mentions.pop(), self._phrase)
            rest_after(began)


def _in_copy(
    folder: Path, agent: Agent, phrase: Phrase, *, really: bool, file: Path | None = None
) -> list[str]:
    """Searches an unpacked backup, or what a restore has replaced. Its store may be a `file`."""
    copy = Home(folder.resolve())
    # Without `dirs`, a link in the copy cannot lead to a file that is in use.
    workspace = Workspace(copy.workspace(agent.name), copy.root, ())
    file = file or copy.store_file
    if has_store := file.exists():
        database = Sqlite.open(file, thorough=False, even_if_moved=True)
    else:
        database = Sqlite.in_memory()
    with closing(database):
        search = _Search(replace(agent.store, database=database, home=copy.root), workspace, phrase)
        if really and search.lines:
            search.erase()
        if really and has_store:
            database.purge_index()
            database.compact()
    return search.lines


def _in_old_file(agent: Agent, phrase: Phrase, *, really: bool) -> list[str]:
    """Searches the file that a home keeps after its store has moved to PostgreSQL."""
    file = agent.home.store_file
    if isinstance(agent.store.database, Sqlite) or not file.exists():
        return []
    try:
        with tempfile.TemporaryDirectory() as no_workspace:
            lines = _in_copy(Path(no_workspace), agent, phrase, really=really, file=file)
    except (WakefulError, OSError) as error:
        show(f"{file} could not be searched, and may still have it: {error}")
        return []
    return [f"the old {file.name}'s {line}" for line in lines]


def _in_backups(agent: Agent, phrase: Phrase, *, really: bool) -> Iterator[str]:
    """Yields the lines in the home's backups. A daily one that cannot be cleaned is removed."""
    home = agent.home
    yield from _in_old_file(agent, phrase, really=really)
    for path in [*backup.in_home(home), *sorted(home.backups.glob("replaced-*"))]:
        try:
            if path.is_dir():
                lines = _in_copy(path, agent, phrase, really=really)
            else:
                with backup.unpacked(path) as folder:
                    lines = _in_copy(folder, agent, phrase, really=really)
                    if really and (lines or backup.is_daily(path)):
                        backup.repack(folder, path)
            yield from (f"a backup's {line}" for line in lines)
        except (WakefulError, OSError) as error:
            if really and backup.is_daily(path):
                path.unlink()
                show(f"{path} could not be rewritten, so it was removed: {error}")
            elif really:
                show(f"{path} could not be rewritten, and may still have it: {error}")
            elif backup.is_daily(path):
                yield f"all of {path.name}, which cannot be searched"


def _confirm(lines: list[str], *, yes: bool) -> None:
    for line in lines:
        show(" ".join(line.split()))
    if not yes:
        if not sys.stdin.isatty():
            raise BadInput("nothing was removed; add --yes to remove those lines")
        click.confirm(f"Remove {count(len(lines), 'line')} for good?", abort=True)


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--yes", is_flag=True, help="Do not ask.")
@where
def forget(words: tuple[str, ...], yes: bool) -> None:
    """It removes every line that has these words in this order, in upper or lower case. It shows
    the lines first, and asks.

    \b
    Example:
      wakeful forget "12 Elm Street"
    """
    wanted = " ".join(" ".join(words).split())
    if len(wanted) < (3 if wanted.isascii() else 2):
        raise BadInput("give more of the fact; so little would match nearly every line")
    agent, phrase = the_agent(), Phrase(wanted.split())
    search = _Search(agent.store, agent.workspace, phrase)
    if not (found := search.lines):
        with backup.alone(agent.home):
            found = list(_in_backups(agent, phrase, really=False))
    if found:
        _confirm(list(dict.fromkeys(found)), yes=yes)
        if not yes:
            # More may have been said while the question stood.
            search = _Search(agent.store, agent.workspace, phrase)
    # A backup that is under way would have the words, so it is waited for.
    with backup.alone(agent.home):
        if found:
            search.erase()
            # The snapshots hold earlier copies of the notes.
            archive.discard(agent.home.root, agent.workspace.root)
            # A running daemon would not notice which notes have left the index.
            asyncio.run(agent.notes.sweep(agent.store, agent.workspace))
        # Even with nothing found, since an earlier run may have been cut off here.
        agent.store.database.purge_index()
        remains = agent.store.database.compact()
        if found:
            list(_in_backups(agent, phrase, really=True))
    if not found:
        show("Nothing has those words.")
    else:
        show(
            "Forgotten, in the home's backups too. Backups elsewhere, other files, wakeful.toml, "
            "what watches have read, the system's log and the chat's own service keep what they "
            "had."
        )
    for sentence in remains:
        show(sentence)
