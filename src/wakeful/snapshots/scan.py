"""Lists and reads a folder's files for a snapshot. It never follows a link."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from wakeful.workspace.files import folder_of

MOST_FILE_BYTES = 50_000_000
MOST_FILES = 200_000
_DEEPEST = 100
# Programs make these again without being asked, so nobody needs to hear that they are left out.
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_INSTALLED = {"node_modules", ".venv"}
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

Stamp = tuple[int, int, int, int]
"""A file's mode, size, inode and ctime. No program can set a ctime back."""


class CannotKeep(Exception):
    """No snapshot can be made or read. The text says why, for the owner."""


class TooLarge(CannotKeep):
    pass


class Version(NamedTuple):
    """A file, link or folder as it was at one moment."""

    mode: int
    blob: str
    """Git's name for its bytes."""
    kept: bool = True
    """If not, the bytes are a stand-in that only shows when the file has changed."""


@dataclass
class Listing:
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """By the path within the folder. The folder itself is ""."""
    left_out: list[str] = field(default_factory=list)


def _stamp(found: os.stat_result) -> Stamp | None:
    mode = found.st_mode
    if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
        return mode, found.st_size, found.st_ino, found.st_ctime_ns
    return (mode, 0, 0, 0) if stat.S_ISDIR(mode) else None


def everything(folder: Path, skipped: Collection[str]) -> Listing:
    """Lists all that is in a folder, except the `skipped` paths within it."""
    listing = Listing()

    def visit(handle: int, prefix: str) -> None:
        with os.scandir(handle) as found:
            entries = list(found)
        if len(listing.stamps) + len(entries) > MOST_FILES:
            raise TooLarge(f"it has over {MOST_FILES:,} files")
        for entry in entries:
            name = prefix + entry.name
            if name in skipped or entry.name in _CACHES:
                continue
            try:
                if not (stamp := _stamp(entry.stat(follow_symlinks=False))):
                    continue
                if not stat.S_ISDIR(stamp[0]):
                    listing.stamps[name] = stamp
                elif entry.name in _INSTALLED or prefix.count("/") >= _DEEPEST:
                    listing.left_out.append(f"{name}/")
                else:
                    listing.stamps[name] = stamp
                    enter(os.open(entry.name, _FOLDER, dir_fd=handle), f"{name}/")
            except FileNotFoundError:
                listing.stamps.pop(name, None)
            except PermissionError:
                listing.left_out.append(name)

    def enter(handle: int, prefix: str) -> None:
        try:
            visit(handle, prefix)
        finally:
            os.close(handle)

    listing.stamps.update(some(folder, [""]).stamps)
    with suppress(FileNotFoundError, NotADirectoryError), folder_of(folder) as above:
        enter(os.open(folder.name, _FOLDER, dir_fd=above), "")
    return listing


def some(folder: Path, names: Iterable[str]) -> Listing:
    """Lists those of these paths that exist."""
    listing = Listing()
    for name in names:
        path = folder / name
        with suppress(FileNotFoundError, NotADirectoryError), folder_of(path) as above:
            if stamp := _stamp(os.lstat(path.name, dir_fd=above)):
                listing.stamps[name] = stamp
    return listing


def read(path: Path, stamp: Stamp) -> tuple[bytes, bool]:
    """Returns the bytes to store for a path, and whether they are its own or a stand-in."""
    mode, size, _, _ = stamp
    if stat.S_ISDIR(mode):
        return b"", True
    if size <= MOST_FILE_BYTES:
        with suppress(OSError), folder_of(path) as above:
            if stat.S_ISLNK(mode):
                return os.fsencode(os.readlink(path.name, dir_fd=above)), True
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with open(os.open(path.name, flags, dir_fd=above), "rb") as file:
                return file.read(size) or b"", True
    return repr(stamp).encode(), False


def present(folder: Path, name: str) -> Version | None:
    """Returns the version that a snapshot would have of a path now."""
    if not (stamp := some(folder, [name]).stamps.get(name)):
        return None
    data, kept = read(folder / name, stamp)
    blob = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False)
    return Version(stamp[0], blob.hexdigest(), kept)
