"""What a sandboxed program may see and change."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wakeful.policy.permissions import Act, Intent, TurnFacts, may
from wakeful.store.transaction import Tx
from wakeful.workspace.places import (
    BUSY,
    CHECKLIST,
    PLANS,
    RUNTIME_FILES,
    STANDING,
    Workspace,
)

MOST_MARKS = 300
"""Past this many files, whole folders are marked or hidden in their place."""
# What agent programs load by themselves from the folder that they start in.
_AGENT_SETTINGS = (
    *(".claude", "CLAUDE.md", "CLAUDE.local.md", ".mcp.json", ".codex", ".agents"),
    *(".gemini", "GEMINI.md", ".qwen", ".opencode", "opencode.json", ".goosehints", ".github"),
)
# Git runs what these name, the next time that the owner uses the repository.
_GIT_RUNS = ("hooks", "config")


@dataclass(frozen=True)
class View:
    home: Path
    """Wakeful's home, of which only the workspace shows."""
    workspace: Path
    readable: Sequence[Path]
    writable: Sequence[Path]
    locked: Sequence[Path] = ()
    """Read-only, within what is writable."""
    hidden: Sequence[Path] = ()
    exposed: bool = False


def view_for(tx: Tx, workspace: Workspace, turn: TurnFacts, granted: Sequence[str]) -> View:
    """Builds a turn's view from the table of permissions. `granted` are its granted folders.

    This looks at files, so `tx` must not hold the write lock.
    """
    root = workspace.root
    dirs = [d for d in workspace.dirs if d.is_dir() and workspace.allows(d) and d != root]
    writable = _writable(workspace, dirs, turn, granted)
    locked = [*_locked_files(workspace, turn), *_locked_in_repositories(writable)]
    hidden = [workspace.own(name) for name in _AGENT_SETTINGS]
    if not _allows(Act.SANDBOX_READ_MARKED, turn):
        hidden += _marked(tx, root, dirs)
    if any(path in root.parents for path in hidden):
        # A folder around the workspace cannot be covered, so it is not shown at all.
        dirs = [folder for folder in dirs if folder not in root.parents]
        writable = [folder for folder in writable if folder not in root.parents]
    return View(
        workspace.home,
        root,
        [root, *dirs],
        [folder for folder in writable if folder.is_dir()],
        [path for path in locked if path.exists() and path == path.resolve()],
        [p for p in hidden if p.exists() and p == p.resolve() and p not in root.parents],
        turn.exposed,
    )


def _allows(act: Act, turn: TurnFacts, *, granted: bool = False) -> bool:
    return may(Intent(act, granted), turn).allows


def _writable(
    workspace: Workspace, dirs: list[Path], turn: TurnFacts, granted: Sequence[str]
) -> list[Path]:
    root, wiki = workspace.root, workspace.own("wiki")
    folders = [root, *dirs]
    if _allows(Act.SANDBOX_WRITE_FOLDER, turn):
        return folders
    opened = Workspace(root, workspace.home, granted).dirs
    writable = [f for f in folders if _allows(Act.SANDBOX_WRITE_FOLDER, turn, granted=f in opened)]
    # A wiki that is a link could lead to any folder.
    if wiki.parent == root and _allows(Act.SANDBOX_WRITE_WIKI, turn):
        writable.append(wiki)
    return writable


def _locked_files(workspace: Workspace, turn: TurnFacts) -> list[Path]:
    names: list[str] = []
    if not _allows(Act.WRITE_RUNTIME_FILE, turn):
        names += [name for name in RUNTIME_FILES if name != BUSY]
        names += [f"wiki/{path.name}" for path in workspace.own("wiki").glob("plan-*")]
    if not _allows(Act.SANDBOX_WRITE_TASKS, turn):
        names += [*PLANS, CHECKLIST]
    if not _allows(Act.SANDBOX_WRITE_STANDING, turn):
        names += STANDING
    return [workspace.own(name) for name in names]


def _locked_in_repositories(writable: list[Path]) -> list[Path]:
    """Returns what git would run from. It makes `hooks`, since only what exists can be locked."""
    locked = []
    for folder in writable:
        for git in _repositories(folder):
            with suppress(OSError):
                (git / "hooks").mkdir(exist_ok=True)
            locked += [git / name for name in _GIT_RUNS] if git.is_dir() else [git]
    return locked


def _marked(tx: Tx, root: Path, dirs: list[Path]) -> list[Path]:
    """Returns what must be hidden so that no marked file shows."""
    hidden = tx.marks.under(root)
    if len(hidden) > MOST_MARKS:
        hidden = list({root / path.relative_to(root).parts[0] for path in hidden})
    for folder in dirs:
        if others := [path for path in tx.marks.under(folder) if not path.is_relative_to(root)]:
            # A project with files missing would mislead, so it is left out whole.
            hidden += others if folder in root.parents else [folder]
    return hidden


def _repositories(folder: Path) -> list[Path]:
    """Returns each `.git` down to two folders below, and those of their submodules."""
    found = [git for above in ("", "*/", "*/*/") for git in folder.glob(f"{above}.git")]
    found += [head.parent for git in found for head in git.glob("modules/*/HEAD")]
    return [git for git in found if git == git.resolve()]


def closed_view(workspace: Workspace) -> View:
    """Returns a view of nothing, for a chat that others can read or a test of the connection."""
    root = workspace.root
    return View(workspace.home, root, [root], [], hidden=[root], exposed=True)
