"""Snapshots of the store, the workspaces and the settings as of one moment. Never of .env.

In a backup the store is a SQLite file, whichever database it came from.
"""

import fcntl
import json
import os
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wakeful.config.agents import MAIN
from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, StoreError, WakefulError
from wakeful.store.databases import copying, opening
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.transaction import Clock, Store
from wakeful.workspace import files
from wakeful.workspace.files import Signature
from wakeful.workspace.places import BUSY

STORE, SETTINGS, AGENTS = "state.db", "wakeful.toml", "agents"
_LEFT_OUT = "left-out.json"
_KEPT, _KEPT_DAILY = 7, 3
_DAILY = "-daily.zip"
_TRIES = 5
_MOST_UNPACKED = 100_000_000_000
# Of the workspaces, a daily backup takes at most so much.
_DAILY_BYTES, _DAILY_FILES = 500_000_000, 200_000
_NOTES = ("memory", "wiki", "skills")
_SPARE_BYTES = 500_000_000

_Listing = dict[str, tuple[Path, Signature | None]]
"""Paths with their signatures, by their names in the archive."""


class Contents(NamedTuple):
    files: int
    left_out: Sequence[str]


def timestamp() -> str:
    return time.strftime("%Y%m%d-%H%M%SZ", time.gmtime())


def in_home(home: Home) -> list[Path]:
    """Returns the backups in the home, oldest first."""
    return sorted(home.backups.glob("wakeful-*.zip"), key=lambda p: (p.stat().st_mtime, p.name))


def is_daily(path: Path) -> bool:
    return path.name.endswith(_DAILY)


@contextmanager
def alone(home: Home) -> Iterator[None]:
    """Waits until no other process is making or changing a backup, and keeps them all out."""
    home.backups.mkdir(mode=0o700, exist_ok=True)
    handle = os.open(home.backups, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        # A process that was killed left these.
        for left in home.backups.glob(".wakeful-*"):
            shutil.rmtree(left, ignore_errors=True)
        yield
    finally:
        os.close(handle)


def opened(home: Home, clock: Clock = time.time) -> AbstractContextManager[Store]:
    """Opens a home's store by itself, without the settings or the workspace."""
    database = opening.open_database(home, opening.in_use(home))
    return closing(Store(database, MAIN, clock, home.root))


@contextmanager
def _snapshot(home: Home) -> Iterator[Callable[[Path], None]]:
    with opened(home) as store, copying.snapshot(store.database) as copy_store:
        yield copy_store


# Choosing the files


def _parts(root: Path) -> list[Path]:
    """Returns the files and folders at the top of each workspace."""
    workspaces = filter(Path.is_dir, (root / AGENTS).glob("*"))
    return [part for workspace in workspaces for part in workspace.iterdir()]


def _within(part: Path) -> Iterator[Path]:
    yield part
    if not part.is_symlink():
        for folder, folders, names in os.walk(part):
            yield from (Path(folder, name) for name in [*folders, *names])


def _listed(root: Path, paths: Iterable[Path]) -> _Listing:
    """Links are kept as links, except the settings and the workspaces themselves."""
    found: _Listing = {}
    for path in paths:
        if path.name == BUSY or path.name.startswith(".wakeful-"):
            continue
        if os.path.islink(path) or os.path.isdir(path):
            found[str(path.relative_to(root))] = (path, None)
        elif os.path.isfile(path):
            found[str(path.relative_to(root))] = (path, files.signature(path))
    return found


def _at_the_top(root: Path, *names: str) -> _Listing:
    paths = {name: (root / name).resolve() for name in names}
    return {name: (path, files.signature(path)) for name, path in paths.items() if path.exists()}


def _everything(root: Path) -> _Listing:
    paths = (path for part in _parts(root) for path in _within(part))
    return _at_the_top(root, SETTINGS) | _listed(root, paths)


def _bytes_in(listing: _Listing) -> int:
    return sum(signature[1] for _, signature in listing.values() if signature)


def _what_fits(root: Path, most_bytes: int) -> tuple[_Listing, list[str]]:
    """Returns what a daily backup takes, and the names of the parts that it has no room for.

    Each part goes in whole or not at all: the notes first, and then the smallest.
    """
    parts = {part: _listed(root, islice(_within(part), _DAILY_FILES + 1)) for part in _parts(root)}

    def order(part: Path) -> tuple[bool, int]:
        return part.suffix != ".md" and part.name not in _NOTES, _bytes_in(parts[part])

    taken, left_out = _at_the_top(root, SETTINGS), []
    for part in sorted(parts, key=order):
        size = _bytes_in(parts[part])
        if size > most_bytes or len(taken) + len(parts[part]) > _DAILY_FILES:
            left_out.append(str(part.relative_to(root)))
        else:
            taken |= parts[part]
            most_bytes -= size
    return taken, sorted(left_out)


# Making one


def _new_archive(path: Path) -> zipfile.ZipFile:
    return zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False)


def _add(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_symlink():
            link = zipfile.ZipInfo(files.printed(name))
            link.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(link, os.fsencode(os.readlink(path)))
        else:
            archive.write(path, files.printed(name))


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """Gives a path to write an archive to. It gets the target's name only once it is verified."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".wakeful-") as scratch:
        yield (draft := Path(scratch, "draft.zip"))
        draft.with_name(STORE).unlink(missing_ok=True)
        unpack(draft, Path(scratch, "trial"))
        draft.chmod(0o600)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def _pack(home: Home, draft: Path) -> str | None:
    """Writes the archive. Returns the name of a file that changed meanwhile, if one did."""
    before = _everything(home.root)
    with _snapshot(home) as copy_store, _new_archive(draft) as archive:
        # The files belong to the snapshot's moment only if none changes across it.
        for name, (path, _) in before.items():
            _add(archive, name, path)
        if changed := set(before.items()) ^ set(_everything(home.root).items()):
            return changed.pop()[0]
        copy_store(copy := draft.with_name(STORE))
        archive.write(copy, STORE)
    return None


def make(home: Home, wanted: Path | None) -> Path:
    """Makes a backup of everything and returns its path. In backups/, the last seven stay."""
    named = wanted and not wanted.is_dir() and wanted.suffix
    target = wanted if wanted and named else (wanted or home.backups) / f"wakeful-{timestamp()}.zip"
    if named and target.exists():
        raise BadInput(f"{target} exists already; give another name, or a folder")
    if target.resolve().is_relative_to((home.root / AGENTS).resolve()):
        raise BadInput("a backup cannot go into the workspace, where the agent could read it")
    with alone(home):
        target.parent.mkdir(parents=True, exist_ok=True)
        with _draft_of(target) as draft:
            for _ in range(_TRIES):
                if not (changing := _pack(home, draft)):
                    break
            else:
                raise WakefulError(f"no backup was made, because {changing} keeps changing")
        if not wanted:
            for old in sorted(home.backups.glob("wakeful-*Z.zip"))[:-_KEPT]:
                old.unlink()
    return target


def make_daily(home: Home, most_bytes: int) -> tuple[Path, list[str]]:
    """Makes a backup of bounded size, however busy the agents are. Returns what it left out too.

    The last three stay, as far as they fit into `most_bytes` together. The newest always does.
    """
    with alone(home):
        listing, left_out = _what_fits(home.root, min(_DAILY_BYTES, most_bytes))
        with opened(home) as store, store.read() as tx:
            store_bytes = store.database.live_bytes(tx.transaction.connection)
        _check_room(home, _bytes_in(listing) + store_bytes)
        target = home.backups / f"wakeful-{timestamp()}{_DAILY}"
        with _draft_of(target) as draft:
            _pack_beside_work(home, draft, listing, left_out)
        others = [path for path in reversed(in_home(home)) if is_daily(path) and path != target]
        total = target.stat().st_size
        for number, old in enumerate(others, 2):
            total += old.stat().st_size
            if number > _KEPT_DAILY or total > most_bytes:
                old.unlink()
    return target, left_out


def _check_room(home: Home, size: int) -> None:
    # The archive may be as large as its contents, and is unpacked once to verify it.
    needed, free = 2 * size + _SPARE_BYTES, shutil.disk_usage(home.backups).free
    if free < needed:
        raise WakefulError(
            f"the disk has {free // 10**6:,} MB free, and a backup needs {needed // 10**6:,} MB "
            "to leave room for work"
        )


def _pack_beside_work(home: Home, draft: Path, listing: _Listing, left_out: list[str]) -> None:
    """Writes the archive while files may be changing.

    A mark commits before its file is written, so the store is copied last. It is also given the
    marks from before, since one may have been cleared after its file was copied.
    """
    with opened(home) as store, store.read() as tx:
        marks = tx.marks.names()
    with _new_archive(draft) as archive:
        for name, (path, _) in listing.items():
            # One file that its program has closed to all must not cost the whole backup.
            with suppress(PermissionError):
                _add(archive, name, path)
        with _snapshot(home) as copy_store:
            copy_store(copy := draft.with_name(STORE))
        with opened(Home(draft.parent)) as store, store.write() as tx:
            tx.marks.add(map(Path, marks - tx.marks.names()))
        archive.write(copy, STORE)
        if left_out:
            archive.writestr(_LEFT_OUT, json.dumps(left_out))


# Reading and changing one


def unpack(source: Path, folder: Path) -> Contents:
    """Unpacks a backup.

    It raises unless every file and every page of the store is whole.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            entries = archive.infolist()
            paths = [PurePosixPath(entry.filename).parts or ("",) for entry in entries]
            tops = (STORE, SETTINGS, AGENTS, _LEFT_OUT)
            ours = all(p[0] in tops and ".." not in p for p in paths)
            if not ours or (STORE,) not in paths:
                raise BadInput(f"{source} is not a Wakeful backup")
            if sum(entry.file_size for entry in entries) > _MOST_UNPACKED:
                raise BadInput(f"{source} unpacks to over the limit of 100 GB")
            links = []
            for entry in entries:
                mode = entry.external_attr >> 16
                if stat.S_ISLNK(mode) and entry.filename.count("/") > 1:
                    links.append((folder / entry.filename, os.fsdecode(archive.read(entry))))
                    continue
                path = archive.extract(entry, folder)
                if not entry.is_dir():
                    os.chmod(path, stat.S_IMODE(mode) & 0o777 | 0o600)
                    os.utime(path, (at := time.mktime((*entry.date_time, 0, 0, -1)), at))
        # Last, and never through one another, so that nothing is written outside the folder.
        for link, target in links:
            if link.parent.resolve().is_relative_to(folder.resolve()):
                link.symlink_to(target)
        Sqlite.open(folder / STORE, thorough=True).close()
        left_out = _left_out(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadInput(f"{source} is damaged, or is no backup ({error})") from None
    except StoreError as error:
        newer = "is from a newer Wakeful" if "newer" in str(error) else "is damaged"
        raise BadInput(f"the store in {source} {newer}") from None
    return Contents(sum(not entry.is_dir() for entry in entries), left_out)


def _left_out(folder: Path) -> list[str]:
    names = json.loads((folder / _LEFT_OUT).read_text()) if (folder / _LEFT_OUT).exists() else []
    if not isinstance(names, list) or not all(
        isinstance(name, str) and name.startswith(f"{AGENTS}/") and ".." not in name.split("/")
        for name in names
    ):
        raise ValueError(f"{_LEFT_OUT} is not a list of files in workspaces")
    return names


def verify(source: Path) -> Contents:
    with tempfile.TemporaryDirectory() as scratch:
        return unpack(source, Path(scratch))


@contextmanager
def unpacked(source: Path) -> Iterator[Path]:
    """Unpacks a backup beside itself, where it is as private."""
    with tempfile.TemporaryDirectory(dir=source.parent, prefix=".wakeful-") as scratch:
        unpack(source, Path(scratch))
        yield Path(scratch)


def repack(folder: Path, target: Path) -> None:
    """Replaces a backup with its unpacked and changed contents. It keeps its age."""
    made = target.stat()
    with _draft_of(target) as draft, _new_archive(draft) as archive:
        for name, (path, _) in (
            _everything(folder) | _at_the_top(folder, STORE, _LEFT_OUT)
        ).items():
            _add(archive, name, path)
    os.utime(target, ns=(made.st_atime_ns, made.st_mtime_ns))
