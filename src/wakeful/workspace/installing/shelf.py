"""Puts skills into the workspace's skills/ and takes them out, each with one rename."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from wakeful.config.routines import JobSettings
from wakeful.config.rules import Rule
from wakeful.config.settings import Settings
from wakeful.workspace.installing.packing import Skill
from wakeful.workspace.places import Workspace


def place_of(workspace: Workspace, name: str) -> Path | None:
    """Returns what has this name in skills/. Case is ignored, as it is on macOS."""
    present = sorted(workspace.own("skills").glob("*"), key=lambda path: path.name != name)
    return next((path for path in present if path.name.casefold() == name.casefold()), None)


def grants_for(settings: Settings, name: str) -> list[str]:
    """Says where wakeful.toml gives a grant to whichever skill has this name, or lies within it."""

    def covers(granted: str | None) -> bool:
        return f"{granted or ''}/".casefold().startswith(f"{name.casefold()}/")

    found = [f"[skills.{one}]" for one in settings.skills if covers(one)]
    users: dict[str, JobSettings | Rule] = {f"[jobs.{n}]": job for n, job in settings.jobs.items()}
    users |= {f"rule {number}": rule for number, rule in enumerate(settings.rules, 1)}
    for where, user in users.items():
        if user.grant and covers(user.skill):
            found.append(where)
    return found


def install(workspace: Workspace, found: Sequence[Skill], *, replacing: bool) -> list[Path]:
    """Installs the skills, and returns the paths of the files that are new."""
    folder = workspace.own("skills")
    folder.mkdir(exist_ok=True)
    # One level down, where a half-written skill is not taken for one.
    with tempfile.TemporaryDirectory(prefix=".wakeful-", dir=folder) as staging:
        for skill in found:
            for inner, file in skill.files.items():
                path = Path(staging, skill.name, inner)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o777 if file.executable else 0o666, exist_ok=False)
                path.write_bytes(file.data)
        for skill in found:
            if replacing and (earlier := place_of(workspace, skill.name)):
                put_away(workspace, earlier)
            os.rename(Path(staging, skill.name), folder / skill.name)
    return [folder / s.name / inner for s in found for inner in s.files if inner not in s.kept]


def put_away(workspace: Workspace, path: Path) -> Path:
    """Moves a skill out of the workspace, and returns where to. It may be the only copy."""
    kept = workspace.home / "backups" / "skills" / workspace.root.name
    kept /= path.relative_to(workspace.own("skills"))
    kept.parent.mkdir(parents=True, exist_ok=True)
    delete(kept)
    shutil.move(path, kept)
    return kept


def delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
