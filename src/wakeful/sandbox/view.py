"""What a sandboxed program may see and change, and the record of what it did change."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from wakeful.domain.causes import Queue
from wakeful.store.transaction import Store, Tx
from wakeful.store.turns import TurnOver
from wakeful.workspace.places import (
    BUSY,
    CHECKLIST,
    PLANS,
    PROGRESS,
    RUNTIME_FILES,
    STANDING,
    Workspace,
)

_MOST_MARKS = 300
# What agent programs load by themselves from the folder that they start in.
_AGENT_SETTINGS = (
    *(".claude", "CLAUDE.md", "CLAUDE.local.md", ".mcp.json", ".codex", ".agents"),
    *(".gemini", "GEMINI.md", ".qwen", ".opencode", "opencode.json", ".goosehints", ".github"),
)
# Git runs what these name, the next time that the owner uses the repository.
_GIT_RUNS = ("hooks", "config")
Snapshot = dict[str, tuple[int, int, int]]


@dataclass(frozen=True)
class View:
    home: Path
    """Wakeful's, of which only the workspace shows."""
    workspace: Path
    readable: Sequence[Path]
    writable: Sequence[Path]
    locked: Sequence[Path] = ()
    """Read-only, within what is writable."""
    hidden: Sequence[Path] = ()
    exposed: bool = False


def view_for(
    tx: Tx, workspace: Workspace, cause: Queue | None, *, exposed: bool, granted: Sequence[str]
) -> View:
    """A turn that is not exposed sees nothing marked, or it would read outside text unnoticed."""
    root, wiki = workspace.root, workspace.own("wiki")
    dirs = [d for d in workspace.dirs if d.is_dir() and workspace.allows(d) and d != root]
    hidden = [workspace.own(name) for name in _AGENT_SETTINGS]
    if exposed:
        opened = Workspace(root, workspace.home, granted).dirs
        writable = [f for f in (root, *dirs) if f in opened] + [wiki] * (wiki.parent == root)
    else:
        marked = tx.marks.under(root)
        hidden += (
            marked
            if len(marked) <= _MOST_MARKS
            else {root / m.relative_to(root).parts[0] for m in marked}
        )
        for folder in dirs:
            if others := [m for m in tx.marks.under(folder) if not m.is_relative_to(root)]:
                # A project with files missing would mislead, so it is left out whole.
                hidden += others if folder in root.parents else [folder]
        writable = [root, *dirs]
    names = [*RUNTIME_FILES, *(f"wiki/{path.name}" for path in wiki.glob("plan-*"))]
    names += [*PLANS, CHECKLIST] if cause and cause.traits.scheduled else []
    names += STANDING if exposed else []
    locked = [workspace.own(name) for name in names if name != BUSY]
    for git in (git for folder in writable for git in _repositories(folder)):
        with suppress(OSError):
            (git / "hooks").mkdir(exist_ok=True)
        locked += [git / name for name in _GIT_RUNS] if git.is_dir() else [git]
    if any(path in root.parents for path in hidden):
        # A folder around the workspace cannot be covered, so it is not shown at all.
        dirs, writable = ([f for f in fs if f not in root.parents] for fs in (dirs, writable))
    return View(
        workspace.home,
        root,
        [root, *dirs],
        [folder for folder in writable if folder.is_dir()],
        [path for path in locked if path.exists() and path == path.resolve()],
        [p for p in hidden if p.exists() and p == p.resolve() and p not in root.parents],
        exposed,
    )


def _repositories(folder: Path) -> list[Path]:
    """Each `.git` down to two folders below, and those of their submodules."""
    found = [git for above in ("", "*/", "*/*/") for git in folder.glob(f"{above}.git")]
    found += [head.parent for git in found for head in git.glob("modules/*/HEAD")]
    return [git for git in found if git == git.resolve()]


def _snapshot(folder: Path) -> Snapshot:
    found = {}
    for above, folders, names in os.walk(folder):
        for name in [*folders, *names]:
            with suppress(OSError):
                stat = os.lstat(path := os.path.join(above, name))
                # A file's ctime cannot be set back. A folder's moves with what is in it.
                found[path] = (
                    stat.st_ino,
                    *((0, 0) if name in folders else (stat.st_ctime_ns, stat.st_size)),
                )
    return found


@asynccontextmanager
async def watching(store: Store, view: View, turn: int | None) -> AsyncIterator[None]:
    """Notes whether the turn changed a file, and if it is exposed, marks those that it changed.

    Until they are known each writable folder is marked whole, and after a crash it stays so.
    """
    tag = token_hex(4)
    before = {folder: await asyncio.to_thread(_snapshot, folder) for folder in view.writable}
    if view.exposed:
        with store.write() as tx:
            tx.marks.add(tx.marks.tree(folder, tag) for folder in view.writable)
    try:
        yield
    finally:
        for folder, old in before.items():
            new = await asyncio.to_thread(_snapshot, folder)
            _record(store, view, turn, (folder, tag), old, new)


def _record(
    store: Store, view: View, turn: int | None, tree: tuple[Path, str], old: Snapshot, new: Snapshot
) -> None:
    changed = [Path(path) for path in new if new[path] != old.get(path)]
    # It would point git at another folder's hooks and config.
    for path in changed:
        if path.parts[-2:] == (".git", "commondir") and str(path) not in old:
            path.unlink(missing_ok=True)
    bookkeeping = {view.workspace / name for name in (PROGRESS, *RUNTIME_FILES)}
    with store.write() as tx:
        if view.exposed and len(changed) <= _MOST_MARKS:
            tx.marks.add(changed)
            tx.marks.clear(tx.marks.tree(*tree))
        if turn and {*changed, *map(Path, old.keys() - new.keys())} - bookkeeping:
            with suppress(TurnOver):
                tx.turns.change(turn, changed=True)


def closed_view(workspace: Workspace) -> View:
    """Nothing at all: for a chat that others can read, and for a test of the connection."""
    root = workspace.root
    return View(workspace.home, root, [root], [], hidden=[root], exposed=True)
