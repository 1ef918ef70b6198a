"""Lets an exposed command write in the workspace, but under no name that is reserved.

A mount can lock only a file that exists, and the lock is lost when that file is saved anew. So the
command gets a stand-in for the workspace's top folder. The real folders are mounted in it, and
small files are copied. What the command made or changed there is moved over when it has ended.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wakeful.sandbox.scratch import scratch_folder
from wakeful.sandbox.view import View
from wakeful.workspace.secret_files import is_secret

_MOST_COPIED_BYTES = 1_000_000


@dataclass
class Stage:
    folder: Path
    mounted: list[Path] = field(default_factory=list)
    """The workspace's entries that show as they are."""
    copies: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)
    """Once the command has ended: the reserved names that it wrote under in vain."""


@contextmanager
def staged(view: View) -> Iterator[Stage | None]:
    """Gives a stage if the view needs one. Seatbelt does not: it can refuse a name by itself."""
    if not view.reserved or sys.platform == "darwin":
        yield None
        return
    with scratch_folder(view.home) as folder:
        stage = Stage(folder)
        for path in view.workspace.iterdir():
            with suppress(FileNotFoundError):
                _add(stage, view, path)
        try:
            yield stage
        finally:
            _move_over(stage, view)


def _signature(path: Path) -> tuple[int, int, int]:
    stat = path.lstat()
    return stat.st_ino, stat.st_ctime_ns, stat.st_size


def _add(stage: Stage, view: View, path: Path) -> None:
    copy = stage.folder / path.name
    guarded = view.reserves(path) or path in (*view.locked, *view.hidden) or is_secret(path)
    readable = not guarded and os.access(path, os.R_OK)
    if path.is_symlink():
        copy.symlink_to(os.readlink(path))
    elif readable and path.is_file() and path.stat().st_size <= _MOST_COPIED_BYTES:
        shutil.copy2(path, copy)
    elif readable and path.is_dir() and path not in view.writable and not os.listdir(path):
        copy.mkdir()
    else:
        stage.mounted.append(path)
        return
    stage.copies[path.name] = _signature(copy)


def _move_over(stage: Stage, view: View) -> None:
    stage.folder.chmod(0o700)
    present = set(os.listdir(stage.folder)) - {path.name for path in stage.mounted}
    for name in sorted(present | stage.copies.keys()):
        copy, real = stage.folder / name, view.workspace / name
        if name in present and _signature(copy) == stage.copies.get(name):
            continue
        if view.reserves(real):
            stage.refused.append(name)
            continue
        try:
            if real.is_dir() and not real.is_symlink():
                real.rmdir()
            elif name not in present or copy.is_dir() or real.is_symlink():
                real.unlink(missing_ok=True)
            if name in present:
                shutil.move(copy, real)
        except OSError:
            stage.refused.append(name)
