"""What a sandboxed program may see and change."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from wakeful.policy.permissions import Act, Intent, TurnFacts, may
from wakeful.store.transaction import Tx
from wakeful.workspace.places import (
    BUSY,
    CHECKLIST,
    PLANS,
    REFUSED,
    RUNTIME_FILES,
    STANDING,
    Workspace,
)

MOST_MARKS = 300
"""Past this many files, whole folders are marked or hidden in their place."""
# Bubblewrap takes 9,000 arguments, and a mount needs three.
_MOST_HIDDEN = 2000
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
    reserved: Sequence[str] = ()
    """Names in the workspace that cannot be written, whether or not they exist."""
    named_files: Sequence[Path] = ()
    """The files that `dirs` or a grant names. They show even if they are secret."""

    @property
    def unwritable(self) -> list[Path]:
        """What the sandbox keeps a program from changing, within what is writable."""
        return [*self.locked, *self.hidden, *(self.workspace / name for name in self.reserved)]

    def reserves(self, path: Path) -> bool:
        if not self.reserved or self.workspace not in path.parents:
            return False
        top = normalize("NFKC", path.relative_to(self.workspace).parts[0]).casefold()
        return top in map(str.casefold, self.reserved)


def view_for(
    tx: Tx, workspace: Workspace, turn: TurnFacts, granted: Sequence[str], *, shell: bool = False
) -> View:
    """Builds a turn's view from the table of permissions. `granted` are its granted folders.

    It is for an external agent, or with `shell` for one command. This looks at files, so `tx` must
    not hold the write lock.
    """
    root = workspace.root
    listed = [d for d in workspace.dirs if d.exists() and workspace.allows(d) and d != root]
    dirs = [path for path in listed if path.is_dir()]
    writable = _writable(workspace, dirs, turn, granted, shell=shell)
    locked = [*_locked_files(workspace, turn), *_locked_in_repositories(writable)]
    hidden = [workspace.own(name) for name in _AGENT_SETTINGS] + workspace.others_summaries()
    if not _allows(Act.SANDBOX_READ_MARKED, turn):
        hidden += _covering(workspace, marked_in(tx, workspace))
    if any(path in root.parents for path in hidden):
        # A folder around the workspace cannot be covered, so it is not shown at all.
        dirs = [folder for folder in dirs if folder not in root.parents]
        writable = [folder for folder in writable if folder not in root.parents]
    guarded = root in writable and not _allows(Act.SANDBOX_WRITE_STANDING, turn)
    return View(
        workspace.home,
        root,
        [root, *dirs],
        [folder for folder in writable if folder.is_dir()],
        [path for path in locked if path.exists() and path == path.resolve()],
        [p for p in hidden if p.exists() and p == p.resolve() and p not in root.parents],
        turn.exposed,
        reserved=(*STANDING, *RUNTIME_FILES, REFUSED) if guarded else (),
        named_files=[path for path in listed if path.is_file()],
    )


def _allows(act: Act, turn: TurnFacts, *, granted: bool = False) -> bool:
    return may(Intent(act, granted), turn).allows


def _writable(
    workspace: Workspace, dirs: list[Path], turn: TurnFacts, granted: Sequence[str], *, shell: bool
) -> list[Path]:
    root, wiki = workspace.root, workspace.own("wiki")
    if _allows(Act.SANDBOX_WRITE_FOLDER, turn):
        return [root, *dirs]
    opened = Workspace(root, workspace.home, granted).dirs

    def allows(act: Act, folder: Path) -> bool:
        return _allows(act, turn, granted=any(map(folder.is_relative_to, opened)))

    writable = [folder for folder in dirs if allows(Act.SANDBOX_WRITE_FOLDER, folder)]
    # An exposed external agent changes the workspace through Wakeful's tools.
    if shell and allows(Act.WRITE_WORKSPACE, root):
        writable.append(root)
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
    return [_lockable(workspace, workspace.own(name)) for name in names]


def _lockable(workspace: Workspace, path: Path) -> Path:
    """Returns the path, or for a link that leads to nothing yet, the folder where that would be."""
    is_own = path.parent == workspace.root and path.name in (*STANDING, *RUNTIME_FILES)
    if is_own or REFUSED in path.parts:
        return path
    return next(one for one in (path, *path.parents) if one.exists())


def _locked_in_repositories(writable: list[Path]) -> list[Path]:
    """Returns what git would run from. It makes `hooks`, since only what exists can be locked."""
    locked = []
    for folder in writable:
        for git in _repositories(folder):
            with suppress(OSError):
                (git / "hooks").mkdir(exist_ok=True)
            locked += [git / name for name in _GIT_RUNS] if git.is_dir() else [git]
    return locked


def marked_in(tx: Tx, workspace: Workspace) -> list[Path]:
    """Returns the marked files and folders that exist in the workspace and `dirs`."""
    root = workspace.root
    found = {path for folder in (root, *workspace.dirs) for path in tx.marks.under(folder)}
    if root in found:
        # Its standing files are not marked with it.
        found = (found - {root}) | tx.marks.among(root.iterdir())
    return sorted(path for path in found if os.path.lexists(path) and workspace.allows(path))


def _covering(workspace: Workspace, marked: list[Path]) -> list[Path]:
    """Returns what must be covered so that no marked file shows."""
    root = workspace.root
    inside = {path for path in marked if path.is_relative_to(root)}
    others: set[Path] = set()
    for path in set(marked) - inside:
        if others.isdisjoint(path.parents):
            # A project with files missing would mislead, so it is left out whole.
            project = workspace.project_of(path) or path
            others.add(path if project in root.parents or _holds_projects(project) else project)
    if len(inside) > MOST_MARKS:
        inside = {root / path.relative_to(root).parts[0] for path in inside}
    if len(inside) > _MOST_HIDDEN:
        inside = {root}
    if len(others) > _MOST_HIDDEN:
        others = set(workspace.dirs)
    found = inside | others
    return [path for path in found if path in inside or others.isdisjoint(path.parents)]


def _holds_projects(folder: Path) -> bool:
    return not (folder / ".git").exists() and any(folder.glob("*/.git"))


def _repositories(folder: Path) -> list[Path]:
    """Returns each `.git` down to two folders below, and those of their submodules."""
    found = [git for above in ("", "*/", "*/*/") for git in folder.glob(f"{above}.git")]
    found += [head.parent for git in found for head in git.glob("modules/*/HEAD")]
    return [git for git in found if git == git.resolve()]


def closed_view(workspace: Workspace) -> View:
    """Returns a view of nothing, for a chat that others can read or a test of the connection."""
    root = workspace.root
    return View(workspace.home, root, [root], [], hidden=[root], exposed=True)
