"""The one way in: `async with keeping(...)` around whatever may change files."""

import asyncio
import hashlib
import logging
import re
import stat
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import one_line, visible
from wakeful.domain.turns import Turn
from wakeful.store.transaction import Store, Tx
from wakeful.store.undoable import After, Before, Undoable
from wakeful.workspace.files import printed
from wakeful.workspace.places import PROGRESS, RUNTIME_FILES, Workspace, as_typed

if TYPE_CHECKING:
    from wakeful.snapshots.archive import Archive, Difference, Snapshot

log = logging.getLogger(__name__)

_NAMED = 20
_COMMIT = re.compile(r"^\w+ (\w{7})\w+ .*\t(?:commit|cherry-pick|revert|merge)[^:]*: (.*)$", re.M)


@asynccontextmanager
async def keeping(
    store: Store,
    workspace: Workspace,
    turn: Turn,
    paths: Iterable[Path],
    locked: Sequence[Path] = (),
) -> AsyncIterator[None]:
    """Takes a snapshot of each path before and after the block, and records what has changed.

    A path is a folder that a program may write in, or a single file. Enter this before marking
    anything, so that undo can put the marks back too. It never stops the work: what cannot be
    kept is said to the owner. `locked` is what the program cannot write within those folders.
    """
    begun: list[_Step] = []
    try:
        for folder, only in _targets(workspace, paths):
            if any(step.covers(folder) for step in begun):
                continue
            if step := await _begin(store, workspace, turn, folder, only, locked):
                begun.append(step)
        yield
    finally:
        for step in begun:
            await _end(store, step)


def _targets(workspace: Workspace, paths: Iterable[Path]) -> list[tuple[Path, list[str] | None]]:
    """Returns the folders to keep, outermost first, each with the only names to keep, if any."""
    whole: set[Path] = set()
    partly: dict[Path, set[str]] = {}
    for path in paths:
        if path.is_dir():
            whole.add(path)
            continue
        in_workspace = path.is_relative_to(workspace.root)
        folder = workspace.root if in_workspace else workspace.project_of(path) or path.parent
        name = path.relative_to(folder)
        if str(name) not in skipped_in(workspace, folder):
            # The folders above it are kept too, since writing it may make them.
            partly.setdefault(folder, set()).update(map(str, [name, *name.parents[:-1]]))
    files = [(folder, sorted(names)) for folder, names in partly.items()]
    return [*((folder, None) for folder in sorted(whole)), *files]


def skipped_in(workspace: Workspace, folder: Path) -> set[str]:
    """Returns what is never a turn's change: the home, and the runtime's own bookkeeping."""
    own = [workspace.home, *(workspace.root / name for name in (PROGRESS, *RUNTIME_FILES))]
    own += [(workspace.home / name).resolve() for name in (".env", "wakeful.toml")]
    return {str(path.relative_to(folder)) for path in own if path.is_relative_to(folder)}


def take(workspace: Workspace, archive: "Archive", only: Sequence[str] | None) -> "Snapshot":
    if only is None:
        return archive.keep_all(skipped_in(workspace, archive.folder))
    return archive.keep_only(only)


@dataclass(frozen=True)
class _Step:
    workspace: Workspace
    archive: "Archive"
    only: Sequence[str] | None
    row: Undoable

    def covers(self, folder: Path) -> bool:
        mine, home = self.archive.folder, self.workspace.home
        same_side = mine.is_relative_to(home) == folder.is_relative_to(home)
        return self.only is None and same_side and folder.is_relative_to(mine)


async def _begin(
    store: Store,
    workspace: Workspace,
    turn: Turn,
    folder: Path,
    only: Sequence[str] | None,
    locked: Sequence[Path],
) -> _Step | None:
    # Imported here, so that starting up and turns that change nothing do not pay for it.
    from wakeful.snapshots.archive import Archive, escaped, subject_of
    from wakeful.snapshots.scan import CannotKeep

    archive = Archive(workspace.home, subject_of(workspace.home, folder))
    where = printed(as_typed(folder))
    try:
        snapshot = await asyncio.to_thread(take, workspace, archive, only)
    except (CannotKeep, OSError) as error:
        text = (
            f"I cannot keep a snapshot of {where}: {error}. /undo cannot take back changes there."
        )
        async with store.write() as tx:
            _say_once(tx, turn, text)
        return None
    async with store.write() as tx:
        if snapshot.left_out:
            names = ", ".join(shown(name) for name in snapshot.left_out[:5])
            more = " and more" if len(snapshot.left_out) > 5 else ""
            text = (
                f"My snapshots of {where} leave out {names}{more}, so /undo cannot bring that "
                "back. They keep no installed packages, and no file that is huge or unreadable."
            )
            _say_once(tx, turn, text)
        marked, trees = _marks(tx, folder, only)
        before = Before(
            tree=snapshot.tree,
            at_ns=time.time_ns(),
            only=None if only is None else list(map(escaped, only)),
            marked=[escaped(str(path.relative_to(folder))) for path in marked],
            marked_whole=[escaped(str(path.relative_to(folder))) for path in trees],
            locked=[escaped(str(p.relative_to(folder))) for p in locked if folder in p.parents],
        )
        # The row commits before the change, so that the snapshot is found after a crash.
        row = tx.undoables.add(turn.id, "folder", archive.subject, before, None)
    return _Step(workspace, archive, only, row)


def _marks(tx: Tx, folder: Path, only: Sequence[str] | None) -> tuple[list[Path], list[Path]]:
    """Returns the marked paths in a folder, and those of them that are marked with all in them."""
    if only is not None:
        return sorted(tx.marks.among(folder / name for name in only)), []
    marked = tx.marks.under(folder)
    # Only a mark on a whole folder covers a name that nothing has.
    return marked, sorted(path.parent for path in tx.marks.among(p / "\x01" for p in marked))


def _say_once(tx: Tx, turn: Turn, text: str) -> None:
    once = f"snapshot:{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    # The names of the owner's files are not for a chat that others can read.
    shared = any(event.shared for event in tx.inbox.of_turn(turn.id, 1))
    where = None if shared else turn.conversation
    tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=where, outside=True, once=once))


async def _end(store: Store, step: _Step) -> None:
    from wakeful.snapshots.scan import CannotKeep

    try:
        after = await asyncio.to_thread(_outcome, step)
    except (CannotKeep, OSError) as error:
        # The row stays open, as after a crash, so what was deleted can still come back.
        log.warning("What changed in %s is not known: %s", step.archive.folder, error)
        return
    async with store.write() as tx:
        if after:
            tx.undoables.change(step.row, after=after, undone=False)
        else:
            tx.undoables.remove(step.row)


def _outcome(step: _Step) -> After | None:
    tree = take(step.workspace, step.archive, step.only).tree
    at_ns = time.time_ns()
    changes = changes_in(step.archive, step.row.before, tree)
    # Even `git status` rewrites the index.
    if all(is_git_index(name) for name in changes):
        return None
    folder = step.archive.folder
    names = [label(step.workspace, folder / name) for name in files_among(changes)]
    commits = commits_in(step.archive, changes)
    return After(
        tree=tree, at_ns=at_ns, files=names[:_NAMED], count=len(names), commits=commits[-_NAMED:]
    )


def changes_in(archive: "Archive", before: Before, tree: str) -> dict[str, "Difference"]:
    """Returns what has changed up to a later snapshot, except where the step could not write."""
    from wakeful.snapshots.archive import unescaped

    locked = tuple(f"{unescaped(name)}/" for name in before.get("locked", ()))
    changes = archive.compare(before["tree"], tree)
    return {name: sides for name, sides in changes.items() if not f"{name}/".startswith(locked)}


def repository_of(name: str) -> str | None:
    """Returns the `.git` folder that a path is in, if it is in one."""
    above, git, _ = f"/{name}".partition("/.git/")
    return f"{above}/.git"[1:] if git else None


def is_git_index(name: str) -> bool:
    return f"/{name}".endswith("/.git/index")


def files_among(changes: Mapping[str, "Difference"]) -> list[str]:
    """Returns the changed paths that a person would list: no folders, and nothing of git's."""
    return [
        name
        for name, sides in changes.items()
        if not repository_of(name) and any(one and not stat.S_ISDIR(one.mode) for one in sides)
    ]


def commits_in(archive: "Archive", changes: Mapping[str, "Difference"]) -> list[str]:
    """Reads the new commits from the copies of git's own log, so git never runs in a project."""
    commits = []
    for name, (before, after) in changes.items():
        if after and f"/{name}".endswith("/.git/logs/HEAD"):
            new, *old = archive.contents([after, before] if before else [after])
            added = new.removeprefix(b"".join(old)).decode(errors="replace")
            commits += [f"{commit} {subject}" for commit, subject in _COMMIT.findall(added)]
    return commits


def shown(name: str) -> str:
    """Returns a file's name on one line, whatever is in it."""
    return one_line(visible(printed(name).replace("\n", "\\n")), 300)


def label(workspace: Workspace, path: Path) -> str:
    in_workspace = path.is_relative_to(workspace.root)
    return shown(workspace.name(path) if in_workspace else as_typed(path))
