"""Folders that last as long as one program, and the removal of those that a crash has left."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A socket's path can have about a hundred characters, which rules out TMPDIR on macOS.
_TMP = Path("/tmp")
_PREFIX = ".wakeful-run-"


@contextmanager
def scratch_folder(within: Path = _TMP) -> Iterator[Path]:
    """Makes a private folder. It is locked while in use, and a process that dies holds no lock."""
    top = Path(tempfile.mkdtemp(dir=within, prefix=_PREFIX)).resolve()
    handle = os.open(top, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        (scratch := top / "own").mkdir()
        yield scratch
    finally:
        _remove(top)
        os.close(handle)


def remove_stale(home: Path) -> None:
    """Removes this user's scratch folders that no running program has."""
    for top in [*_TMP.glob(f"{_PREFIX}*"), *home.glob(f"{_PREFIX}*")]:
        with suppress(OSError):
            handle = os.open(top, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                # An empty one may be about to be locked.
                if os.fstat(handle).st_uid == os.getuid() and os.listdir(handle):
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(top)
            finally:
                os.close(handle)


def _remove(top: Path) -> None:
    # Some programs, such as Go, leave folders that are read-only.
    for above, folders, _ in os.walk(top):
        for name in folders:
            if not os.path.islink(folder := os.path.join(above, name)):
                with suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(top, ignore_errors=True)
