"""Who runs the engine for a home, and how other processes reach it.

Both rest on open files, which die with their process, so a reused process id means nothing.
"""

import fcntl
import os
import select
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakeful.config.home import Home
from wakeful.domain.errors import WakefulError
from wakeful.runtime.process import worker_reports

FROZEN = "The daemon does not respond. If that lasts, restart it."

# A daemon that has just started loads its model's library meanwhile.
_ANSWER_SECONDS = 5
_RETRY_SECONDS = 0.1
_LOOK_SECONDS = 0.001
_FLAG = ".failing"


class AlreadyRunning(WakefulError):
    pass


def _pipe(home: Home) -> Path:
    return home.root / ".nudge"


def _socket(home: Home) -> Path:
    return home.root / ".commands"


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    handle = os.open(path, flags, 0o600)
    try:
        yield handle
    finally:
        os.close(handle)


@contextmanager
def setting_up(home: Home, *, patient: bool = True) -> Iterator[None]:
    """Keeps two first runs from each writing tokens of their own, and edits of the settings apart.

    Unless it is `patient`, it raises `BlockingIOError` while another has the lock.
    """
    with _opened(home.root, os.O_RDONLY) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX if patient else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def editing_plan(workspace: Path, *, patient: bool) -> Iterator[None]:
    """Keeps the daemon's stamping and a command's folding apart.

    Unless it is `patient`, it raises `BlockingIOError` while the other has the plan.
    """
    with _opened(workspace, os.O_RDONLY) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX if patient else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def sole_engine(home: Home, *, patient: bool) -> Iterator[None]:
    """Holds the lock that lets only one process run a home's engines.

    If `patient`, it waits for a command that runs the engine briefly, but never for a daemon.
    """
    with _opened(home.root / ".lock", os.O_RDWR | os.O_CREAT) as handle:
        while True:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not patient or running(home):
                    raise AlreadyRunning(f"Wakeful is already running in {home.root}") from None
                time.sleep(_RETRY_SECONDS)
        yield


@contextmanager
def listening(home: Home) -> Iterator[int]:
    """Opens the daemon's end of the pipe that `nudge` writes to."""
    _pipe(home).unlink(missing_ok=True)
    os.mkfifo(_pipe(home), 0o600)
    try:
        # Open for writing too, or the pipe would read as ended after each nudge.
        with _opened(_pipe(home), os.O_RDWR | os.O_NONBLOCK) as handle:
            yield handle
    finally:
        _pipe(home).unlink(missing_ok=True)


def running(home: Home) -> bool:
    """Says whether a daemon or a worker of a fleet is running."""
    # A pipe with no reader cannot be opened this way.
    with suppress(OSError), _opened(_pipe(home), os.O_WRONLY | os.O_NONBLOCK):
        return True
    return bool(worker_reports.living(home, time.time()))


def has_engine(home: Home) -> bool:
    """Says whether any process runs the engines: a daemon, `run --once` or `say`."""
    return running(home) or _is_locked(home.root / ".lock")


def nudge(home: Home, agent: str) -> None:
    """Tells the daemon, if there is one, that this agent's part of the store has changed."""
    with suppress(OSError), _opened(_pipe(home), os.O_WRONLY | os.O_NONBLOCK) as handle:
        os.write(handle, f"{agent}\n".encode())


@contextmanager
def taking_calls(home: Home) -> Iterator[socket.socket | None]:
    """Opens the socket for `call_daemon`. Where a home can have none, commands do without."""
    with socket.socket(socket.AF_UNIX) as listening:
        try:
            _socket(home).unlink(missing_ok=True)
            # This fails for a path of more than about 100 bytes.
            listening.bind(str(_socket(home)))
            _socket(home).chmod(0o600)
            listening.listen()
        except OSError:
            yield None
            return
        listening.setblocking(False)
        try:
            yield listening
        finally:
            _socket(home).unlink(missing_ok=True)


def call_daemon(home: Home, connection: socket.socket) -> bool:
    """Connects to the daemon, and sends what `may_change_home` asks for. Says whether it could."""
    with suppress(OSError), _opened(_pipe(home), os.O_WRONLY | os.O_NONBLOCK) as handle:
        connection.connect(str(_socket(home)))
        socket.send_fds(connection, [b"\n"], [handle])
        return True
    return False


def may_change_home(home: Home, connection: socket.socket) -> bool:
    """Says whether the caller has sent the home's pipe, open for writing.

    A sandbox that keeps a program from the home's files may still let it connect to a socket.
    """
    _, handles, _, _ = socket.recv_fds(connection, 1, 1)
    try:
        return any(
            os.path.samestat(os.fstat(handle), _pipe(home).stat())
            and fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
            for handle in handles
        )
    finally:
        for handle in handles:
            os.close(handle)


def is_frozen(home: Home) -> bool:
    """Says whether a daemon is running whose loop does not take a nudge."""
    nudge(home, "")
    deadline = time.monotonic() + _ANSWER_SECONDS
    while running(home) and _has_unread(home):
        if time.monotonic() > deadline:
            return True
        time.sleep(_LOOK_SECONDS)
    return False


def _has_unread(home: Home) -> bool:
    with suppress(OSError), _opened(_pipe(home), os.O_RDONLY | os.O_NONBLOCK) as handle:
        return bool(select.select([handle], [], [], 0)[0])
    return False


@contextmanager
def distress_flag(home: Home) -> Iterator[Callable[[bool], None]]:
    """Gives the daemon a way to show other processes that it is failing.

    The flag is a lock on a file, since that can be raised on a full disk.
    """
    with _opened(home.root / _FLAG, os.O_RDWR | os.O_CREAT) as handle:

        def show(failing: bool) -> None:
            # If a command is looking at this moment, the next call raises it.
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if failing else fcntl.LOCK_UN)

        yield show


def in_distress(home: Home) -> bool:
    return _is_locked(home.root / _FLAG)


def _is_locked(path: Path) -> bool:
    with suppress(FileNotFoundError), _opened(path, os.O_RDONLY) as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
