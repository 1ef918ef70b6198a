"""The folders that an agent may use, and what kind of place each path in them is."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from wakeful.domain.errors import BadInput
from wakeful.policy import trust
from wakeful.policy.trust import Zone
from wakeful.workspace import files
from wakeful.workspace.secret_files import is_secret

SOUL = "SOUL.md"
PROGRESS = "PROGRESS.md"
CHECKLIST = "HEARTBEAT.md"
SKILL_FILES = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
PENDING = "pending-tasks.md"
IDLE_LOG = "idle-log.md"
BUSY = "agent-busy.lock"
SUMMARIES = "memory/conversations"
OUTGOING = "outgoing"
"""In the home: copies of the files that are being sent."""
REFUSED = ".refused-links"
"""Stands in for where a link leads, if that is outside the workspace and `dirs`."""
BRIEFED = (SOUL, "USER.md", "AGENTS.md", "MEMORY.md", CHECKLIST)
PLANS = ("PLAN.md", "plan-tree.md")
STANDING = trust.STANDING
RUNTIME_FILES = (PENDING, IDLE_LOG, BUSY)
HOW_TO_OPEN = "the owner can open it by naming the file itself in `dirs` or in a grant's `dirs`"
EMPTY_CHECKLIST = (
    "# Checklist\n\n<!-- One thing to a line, such as: Check https://example.com every 30 "
    "minutes. A line that wants repeating becomes a check or a job. -->\n"
)
_TEMPLATES = {
    SOUL: "# Soul\n\nYou are a personal assistant who is always on. Be brief, honest and useful.\n",
    "MEMORY.md": "# Memory\n",
    CHECKLIST: EMPTY_CHECKLIST,
    PROGRESS: "# Progress\n",
    "PLAN.md": "# Plan\n",
}


def _as_spelt(path: Path) -> Path:
    """Lets SKILL.md name a skill's file however that is spelt, as it does on macOS."""
    if path.name != SKILL_FILES[0]:
        return path
    return next(filter(os.path.lexists, map(path.with_name, SKILL_FILES)), path)


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _within(path: Path, folder: Path) -> bool:
    """Says whether a path is in a folder, ignoring case as macOS does.

    Use it only for refusing: it errs towards yes.
    """
    return Path(str(path).casefold()).is_relative_to(str(folder).casefold())


def as_typed(path: Path) -> str:
    """Returns a path as the owner would write it, with ~ for their home folder."""
    home = Path(os.path.expanduser("~"))
    if home != home.parent and path.is_relative_to(home):
        return str("~" / path.relative_to(home))
    return str(path)


class Workspace:
    def __init__(
        self, root: Path, home: Path, dirs: Sequence[str], own_summaries: str | None = None
    ) -> None:
        """With `own_summaries`, the name of one owner's folder, those of the others are closed."""
        self.own_summaries = own_summaries
        self.root = _real(root)
        self.dirs = [_real(folder) for folder in dirs]
        self.unfolded = _real(home / "backups") / "unfolded" / root.name
        self.home = home

    def create_missing(self) -> None:
        for folder in ("memory", "wiki", "skills"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in _TEMPLATES.items():
            if not os.path.lexists(self.root / name):
                files.replace(self.root / name, text.encode())

    def is_untouched(self, name: str) -> bool:
        """Says whether a file is still the template that Wakeful wrote."""
        path = self.root / name
        return (
            name in _TEMPLATES
            and path.is_file()
            and (not path.is_symlink() and path.read_bytes() == _TEMPLATES[name].encode())
        )

    def own(self, name: str) -> Path:
        """Returns the path of a file that the runtime uses itself.

        A shell can make links, so they are checked here too.
        """
        path = _real(_as_spelt(self.root / name))
        return path if self.allows(path) else self.root / REFUSED / name

    def with_dirs(self, more: Sequence[str]) -> "Workspace":
        if not more:
            return self
        return Workspace(self.root, self.home, [*map(str, self.dirs), *more], self.own_summaries)

    def for_owner_of(self, summaries: str | None) -> "Workspace":
        if summaries == self.own_summaries:
            return self
        return Workspace(self.root, self.home, list(map(str, self.dirs)), summaries)

    def is_another_owners(self, path: Path) -> bool:
        """Says whether a path is among the summaries of someone else's conversations."""
        if not self.own_summaries or not _within(path, folder := self.own(SUMMARIES)):
            return False
        is_below = len(path.parts) > len(folder.parts)
        return is_below and not path.is_relative_to(self.own(self.own_summaries))

    def others_summaries(self) -> list[Path]:
        if not self.own_summaries:
            return []
        return list(filter(self.is_another_owners, self.own(SUMMARIES).glob("*")))

    def is_own(self, path: Path, name: str) -> bool:
        return _within(path, self.own(name))

    def locate(self, typed: str) -> Path:
        """Returns where a model's path leads once every link is followed.

        It raises unless the agent may go there.
        """
        if "\0" in typed:
            raise BadInput("a path cannot hold a NUL")
        path = _real(_as_spelt(self.root / os.path.expanduser(typed)))
        if not self.allows(path):
            raise BadInput(
                "that is outside the workspace; give a path that is relative to it. The owner can "
                "allow another folder with `dirs` in wakeful.toml, though never Wakeful's own files"
            )
        if self.is_another_owners(path):
            raise BadInput(f"that is another owner's; this one's are in {self.own_summaries}")
        if self.is_closed(path):
            raise BadInput(f"that is a secret file; {HOW_TO_OPEN}")
        return path

    def is_closed(self, path: Path) -> bool:
        """Says whether a file is secret, and not itself named in `dirs`. This may open it."""
        return path not in self.dirs and is_secret(path)

    def allows(self, path: Path) -> bool:
        if path.is_relative_to(self.root):
            return True
        # `dirs = ["~"]` must not hand over the secrets, the settings or the store.
        own = (self.home, _real(self.home / ".env"), _real(self.home / "wakeful.toml"))
        if any(_within(path, place) for place in own):
            return False
        return any(path.is_relative_to(folder) for folder in self.dirs)

    def zone(self, path: Path) -> Zone:
        wiki = self.root / "wiki"
        if any(self.is_own(path, name) for name in RUNTIME_FILES):
            return Zone.RUNTIME
        if str(path).casefold().startswith(str(wiki / "plan-").casefold()):
            return Zone.RUNTIME
        if any(self.is_own(path, name) for name in STANDING):
            return Zone.STANDING
        if path.is_relative_to(wiki):
            return Zone.WIKI
        return Zone.WORKSPACE if path.is_relative_to(self.root) else Zone.DIRS

    def project_of(self, path: Path) -> Path | None:
        """Returns the repository in `dirs` that holds a path, or else that folder of `dirs`."""
        listed = [one for one in self.dirs if path.is_relative_to(one) and not one.is_file()]
        if not listed or path.is_relative_to(self.root):
            return None
        below = [one for one in (path, *path.parents) if one.is_relative_to(max(listed))]
        return next((one for one in below[::-1] if (one / ".git").exists()), max(listed))

    def projects_named(self, is_named: Callable[[Path], bool], text: str) -> list[Path]:
        """Returns the projects whose paths stand in a text, or else the named folders of `dirs`."""
        paths = (_real(word.rstrip(".")) for word in re.findall(r"(?<![\w:/])~?/[\w./-]+", text))
        found = [self.project_of(path) for path in paths if self.allows(path)]
        return list(dict.fromkeys(filter(None, found))) or list(filter(is_named, self.dirs))

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)
