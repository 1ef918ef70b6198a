"""Snapshots of the store, the workspaces and the settings as of one moment. Never of .env."""

import os
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, StoreError, WakefulError
from wakeful.runtime.process import lock
from wakeful.store.sqlite import Sqlite, snapshot
from wakeful.workspace import files
from wakeful.workspace.files import Signature
from wakeful.workspace.places import BUSY

_KEPT = 7
_TRIES = 5
_STORE, _SETTINGS, _AGENTS = "state.db", "wakeful.toml", "agents"
_MOST_UNPACKED = 100_000_000_000


def _timestamp() -> str:
    return time.strftime("%Y%m%d-%H%M%SZ", time.gmtime())


def _listing(home: Home) -> dict[str, tuple[Path, Signature | None]]:
    """Returns each path to back up, with its signature, by its name in the archive.

    Links are kept as links, except the settings and the workspaces themselves.
    """
    found = {_SETTINGS: home.settings_file.resolve()} if home.settings_file.exists() else {}
    for workspace in filter(Path.is_dir, (home.root / _AGENTS).iterdir()):
        for folder, folders, names in os.walk(workspace):
            for path in (Path(folder, name) for name in [*folders, *names]):
                kept = path.is_symlink() or path.is_file() or path.is_dir()
                if kept and path.name != BUSY and not path.name.startswith(".wakeful-"):
                    found[str(path.relative_to(home.root))] = path
    return {
        name: (path, None if path.is_symlink() or path.is_dir() else files.signature(path))
        for name, path in found.items()
    }


def _pack(home: Home, target: Path) -> str | None:
    """Writes the archive. Returns the name of a file that changed meanwhile, if one did."""
    before = _listing(home)
    with (
        snapshot(home.store_file) as copy_store,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        # The files belong to the snapshot's moment only if none changes across it.
        for name, (path, _) in before.items():
            with suppress(FileNotFoundError):
                if path.is_symlink():
                    link = zipfile.ZipInfo(files.printed(name))
                    link.external_attr = (stat.S_IFLNK | 0o777) << 16
                    archive.writestr(link, os.fsencode(os.readlink(path)))
                else:
                    archive.write(path, files.printed(name))
        if changed := set(before.items()) ^ set(_listing(home).items()):
            return changed.pop()[0]
        copy_store(copy := target.with_name(_STORE))
        archive.write(copy, _STORE)
    copy.unlink()
    return None


def make(home: Home, wanted: Path | None) -> Path:
    """Makes a backup and returns its path.

    It gets its name only once it is verified. Of those in backups/, the last seven stay.
    """
    named = wanted and not wanted.is_dir() and wanted.suffix
    target = (
        wanted if wanted and named else (wanted or home.backups) / f"wakeful-{_timestamp()}.zip"
    )
    if named and target.exists():
        raise BadInput(f"{target} exists already; give another name, or a folder")
    if target.resolve().is_relative_to((home.root / _AGENTS).resolve()):
        raise BadInput("a backup cannot go into the workspace, where the agent could read it")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".wakeful-") as scratch:
        draft = Path(scratch, "draft.zip")
        for _ in range(_TRIES):
            if not (changing := _pack(home, draft)):
                break
        else:
            raise WakefulError(f"no backup was made, because {changing} keeps changing")
        _unpack(draft, Path(scratch, "trial"))
        draft.chmod(0o600)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    if not wanted:
        for old in sorted(home.backups.glob("wakeful-*Z.zip"))[:-_KEPT]:
            old.unlink()
        for left in home.backups.glob(".wakeful-*"):
            # A backup that was killed left it; a newer one may belong to a backup under way.
            if time.time() - left.stat().st_mtime > 3600:
                shutil.rmtree(left, ignore_errors=True)
    return target


def _unpack(source: Path, folder: Path) -> int:
    """Unpacks a backup, and returns how many files it has.

    It raises unless every file and every page of the store is whole.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            entries = archive.infolist()
            paths = [PurePosixPath(entry.filename).parts or ("",) for entry in entries]
            ours = all(p[0] in (_STORE, _SETTINGS, _AGENTS) and ".." not in p for p in paths)
            if not ours or (_STORE,) not in paths:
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
        Sqlite.open(folder / _STORE, thorough=True).close()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadInput(f"{source} is damaged, or is no backup ({error})") from None
    except StoreError as error:
        newer = "is from a newer Wakeful" if "newer" in str(error) else "is damaged"
        raise BadInput(f"the store in {source} {newer}") from None
    return sum(not entry.is_dir() for entry in entries)


def verify(source: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        return _unpack(source, Path(scratch))


def restore(home: Home, source: Path) -> Path | None:
    """Restores a backup, and returns where the present state was put. Present settings stay."""
    home.create()
    with (
        lock.sole_engine(home, patient=False),
        tempfile.TemporaryDirectory(dir=home.root, prefix=".wakeful-") as scratch,
    ):
        _unpack(source, fresh := Path(scratch))
        present = [p for p in [*home.root.glob(f"{_STORE}*"), home.root / _AGENTS] if p.exists()]
        aside = None
        if present:
            home.backups.mkdir(exist_ok=True)
            aside = Path(tempfile.mkdtemp(dir=home.backups, prefix=f"replaced-{_timestamp()}-"))
            for path in present:
                shutil.move(path, aside / path.name)
        # The store goes first: files without their marks would pass for the owner's.
        for name in (_STORE, _AGENTS, _SETTINGS):
            if (fresh / name).exists() and not (home.root / name).exists():
                (fresh / name).rename(home.root / name)
    return aside
