"""One folder's snapshots, as trees in a bare git repository in the home. Everything here blocks.

Git only stores, compresses and compares. It is handed the bytes and never sees the folder, so no
ignore file, attribute, filter or hook of the owner's applies, and a `.git` is a folder like any
other. Git keeps neither modes nor empty folders, so each entry's name carries its mode:
`src/a.py` is stored as `src/a%2Epy,100644`, beside an empty `src,40755`.
"""

import fcntl
import hashlib
import marshal
import os
import shutil
import stat
import subprocess
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from wakeful.domain.spans import DAY
from wakeful.snapshots import scan
from wakeful.snapshots.scan import CannotKeep, Stamp, TooLarge, Version

FOLDER = "snapshots"
KEPT_DAYS = 14
MOST_FOLDER_BYTES = 1_000_000_000
PRUNED_TO_BYTES = 2_000_000_000
_MOST_BYTES = 2 * PRUNED_TO_BYTES
_SPARE_BYTES = 200_000_000
_SMALL_BYTES = 1_000_000
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "LC_ALL": "C",
}
_OPTIONS = ("-c", "core.compression=1", "-c", "core.ignoreCase=false")
_UNKEPT = ",unkept"


class Difference(NamedTuple):
    before: Version | None
    after: Version | None


@dataclass(frozen=True)
class Snapshot:
    tree: str
    left_out: Sequence[str]


class _Index(NamedTuple):
    """The last snapshot of the whole folder, so that the next reads only what has changed."""

    ref: str
    tree: str
    stamps: dict[str, Stamp]
    unkept: set[str]


def escaped(name: str) -> str:
    """Spells any path in plain ASCII, with no part that git would take for its own."""
    return quote(os.fsencode(name)).replace(".", "%2E").replace("~", "%7E")


def unescaped(name: str) -> str:
    return os.fsdecode(unquote_to_bytes(name))


def _entry(name: str, mode: int, *, kept: bool) -> bytes:
    return f"{escaped(name)},{mode:o}{'' if kept else _UNKEPT}".encode()


def subject_of(home: Path, folder: Path) -> str:
    """Names a folder. One within the home is named from there, so that the home can move."""
    return str(folder.relative_to(home) if folder.is_relative_to(home) else folder)


class Archive:
    def __init__(self, home: Path, subject: str) -> None:
        self.folder = home / subject
        self.subject = subject
        self.path = home / FOLDER / hashlib.sha256(os.fsencode(subject)).hexdigest()[:16]
        self._refs = self.path / "refs" / "kept"

    # Taking snapshots

    def keep_all(self, skipped: Collection[str] = ()) -> Snapshot:
        """Takes a snapshot of the folder. If nothing has changed, git is not even started."""
        with self._locked():
            # Finding out again would cost every command a walk through a huge folder.
            verdict = self.path / "too-large"
            if verdict.exists() and time.time() - verdict.stat().st_mtime < 3600:
                raise TooLarge(verdict.read_text())
            began = time.time_ns()
            try:
                listing = scan.everything(self.folder, skipped)
                index = self._last()
                if index.tree and index.stamps == listing.stamps:
                    os.utime(self._refs / index.ref)
                else:
                    index = self._store(listing.stamps, index)
                    self._remember(index, began)
            except TooLarge as error:
                verdict.write_text(str(error))
                raise
        return Snapshot(index.tree, sorted([*listing.left_out, *index.unkept]))

    def keep_only(self, names: Iterable[str]) -> Snapshot:
        """Takes a snapshot of a few paths, which costs the same however large the folder is."""
        with self._locked():
            index = self._store(scan.some(self.folder, names).stamps, _Index("", "", {}, set()))
        return Snapshot(index.tree, sorted(index.unkept))

    def _last(self) -> _Index:
        with suppress(OSError, EOFError, ValueError, TypeError):
            index = _Index(*marshal.loads((self.path / "stamps").read_bytes()))
            if (self._refs / index.ref).exists():
                return index
        return _Index("", "", {}, set())

    def _remember(self, index: _Index, began: int) -> None:
        # A file that was written just now could be written again within the same tick of the
        # file system's clock, which can take two seconds. Its stamp is spoilt, to have it reread.
        for name, (mode, size, inode, ctime) in index.stamps.items():
            if began - ctime < (50_000_000 if ctime % 10**9 else 2 * 10**9):
                index.stamps[name] = (mode, size, inode, -1)
        (draft := self.path / "stamps.new").write_bytes(marshal.dumps(tuple(index)))
        draft.replace(self.path / "stamps")

    def _store(self, stamps: dict[str, Stamp], last: _Index) -> _Index:
        new = {name: stamp for name, stamp in stamps.items() if last.stamps.get(name) != stamp}
        stale = [name for name in last.stamps if name in new or name not in stamps]
        if _bytes_in(stamps) > MOST_FOLDER_BYTES:
            raise TooLarge(f"it holds over {MOST_FOLDER_BYTES // 10**6:,} MB")
        self._check_room(_bytes_in(new))
        ref, unkept = token_hex(8), last.unkept.difference(stale)

        def commands() -> Iterator[bytes]:
            yield f"commit refs/kept/{ref}\ncommitter Wakeful <> 0 +0000\ndata 0\n".encode()
            # It starts from the last tree and has no parent, so each can be pruned by itself.
            # The empty file keeps a tree with nothing else in it from vanishing.
            if last.tree:
                yield f'M 040000 {last.tree} ""\n'.encode()
            else:
                yield b"M 100644 inline snapshot\ndata 0\n"
            for name in stale:
                yield b"D %b\n" % _entry(name, last.stamps[name][0], kept=name not in last.unkept)
            for name, stamp in new.items():
                data, kept = scan.read(self.folder / name, stamp)
                if not kept:
                    unkept.add(name)
                entry = _entry(name, stamp[0], kept=kept)
                yield b"M 100644 inline %b\ndata %d\n%b\n" % (entry, len(data), data)
            yield b'ls ""\n\ndone\n'

        answer = self._git("fast-import", "--quiet", "--done", "--depth=0", given=commands())
        return _Index(ref, answer.split()[2].decode(), stamps, unkept)

    def _check_room(self, needed: int) -> None:
        if needed < _SMALL_BYTES:
            return
        if shutil.disk_usage(self.path).free < needed + _SPARE_BYTES:
            raise CannotKeep("the disk is nearly full")
        if _size(self.path.parent) + needed > _MOST_BYTES:
            raise CannotKeep("the room for snapshots is used up until old ones are pruned")

    # Reading them

    def compare(self, before: str, after: str) -> dict[str, Difference]:
        if before == after:
            return {}
        sides: tuple[dict[str, Version], dict[str, Version]] = ({}, {})
        for line in self._git("diff-tree", "-r", "--no-renames", before, after).splitlines():
            _, _, old, new, _, entry = line.decode().split()
            name, mode, *unkept = entry.split(",")
            for side, blob in zip(sides, (old, new), strict=True):
                if blob.strip("0"):
                    side[unescaped(name)] = Version(int(mode, 8), blob, not unkept)
        names = sorted({*sides[0], *sides[1]})
        return {name: Difference(sides[0].get(name), sides[1].get(name)) for name in names}

    def contents(self, versions: Sequence[Version]) -> Iterator[bytes]:
        """Yields the bytes of each version, with only one of them in memory at a time."""
        with self._started("cat-file", "--batch") as git:
            assert git.stdin and git.stdout
            for version in versions:
                git.stdin.write(f"{version.blob}\n".encode())
                git.stdin.flush()
                if len(header := git.stdout.readline().split()) != 3:
                    raise CannotKeep("its snapshot is no longer kept")
                yield git.stdout.read(int(header[2]) + 1)[:-1]

    def has(self, *trees: str) -> bool:
        if not (self.path / "HEAD").exists():
            return False
        asked = "".join(f"{tree}\n" for tree in trees).encode()
        return b"missing" not in self._git("cat-file", "--batch-check", given=[asked])

    # Removing them

    def times(self) -> list[float]:
        """Returns when each snapshot was last taken."""
        return [ref.stat().st_mtime for ref in self._refs.glob("*")]

    def drop_until(self, time: float) -> None:
        with self._locked():
            old = [ref for ref in self._refs.glob("*") if ref.stat().st_mtime <= time]
            for ref in old:
                ref.unlink()
            if not self.times():
                shutil.rmtree(self.path)
            elif old:
                self._git("repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index")
                self._git("prune", "--expire=now")

    # Git

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keeps other threads and processes out, and makes the repository if there is none."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.path / "subject").exists():
                self._git("init", "--quiet", "--bare", "--template=")
                (self.path / "subject").write_bytes(os.fsencode(self.subject))
            yield

    def _started(self, *arguments: str) -> "subprocess.Popen[bytes]":
        if not (git := shutil.which("git")):
            raise CannotKeep("git is not installed")
        return subprocess.Popen(
            [git, f"--git-dir={self.path}", *_OPTIONS, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.path.parent,
            env=_ENVIRONMENT,
        )

    def _git(self, *arguments: str, given: Iterable[bytes] = ()) -> bytes:
        with self._started(*arguments) as git:
            assert git.stdin
            with suppress(BrokenPipeError):
                git.stdin.writelines(given)
            output, errors = git.communicate()
        if git.returncode:
            reason = errors.decode(errors="replace").strip().partition("\n")[0]
            raise CannotKeep(f"git {arguments[0]} failed ({reason})")
        return output


def _bytes_in(stamps: dict[str, Stamp]) -> int:
    return sum(stamp[1] for stamp in stamps.values() if stamp[1] <= scan.MOST_FILE_BYTES)


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            found = path.lstat()
            total += found.st_size if stat.S_ISREG(found.st_mode) else 0
    return total


def _archives(home: Path) -> list[Archive]:
    subjects = (home / FOLDER).glob("*/subject")
    return [Archive(home, os.fsdecode(path.read_bytes())) for path in subjects]


def prune(home: Path, days: float = KEPT_DAYS, most_bytes: int = PRUNED_TO_BYTES) -> None:
    """Removes old snapshots, and then the older half of the rest until they fit."""
    # These ages are those of files, so they go by the system's clock and not by the store's.
    until = time.time() - days * DAY
    while True:
        for archive in _archives(home):
            try:
                archive.drop_until(until)
            except CannotKeep:
                # What git cannot tidy would otherwise stay for ever.
                shutil.rmtree(archive.path, ignore_errors=True)
        times = sorted(at for archive in _archives(home) for at in archive.times())
        if not times or _size(home / FOLDER) <= most_bytes:
            return
        until = times[(len(times) - 1) // 2]


def discard(home: Path, folder: Path) -> None:
    """Removes every snapshot of a folder, and of the folders in it."""
    for archive in _archives(home):
        if archive.folder.is_relative_to(folder):
            archive.drop_until(float("inf"))
