"""Faults that fail any test in virtual time, whatever the test is about."""

import logging
import sys
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

import wakeful
from wakeful.store.databases.base import Database

_FILE_EVENTS = {"open", "os.listdir", "os.scandir", "os.rename", "os.remove", "os.mkdir"}
_FILE_EVENTS |= {"os.truncate", "fcntl.flock"}
_SOURCE = str(Path(wakeful.__file__).parent)
# Python reads these by itself, the first time that a module or a time zone is used.
_LIBRARIES = (sys.prefix, sys.base_prefix, _SOURCE, "/usr/share/zoneinfo")

_writer = threading.local()


class _LogWatch(logging.Handler):
    def __init__(self, faults):
        super().__init__()
        self._faults = faults

    def emit(self, record):
        if record.exc_info:
            self._faults.append(self.format(record))


@contextmanager
def logged_exceptions(faults):
    """Collects every exception that is logged, whichever part caught it to keep the rest going."""
    watch = _LogWatch(faults)
    logging.getLogger().addHandler(watch)
    yield
    logging.getLogger().removeHandler(watch)


def watch_files_under_the_write_lock(monkeypatch, faults):
    """Collects each use of a file that Wakeful's code makes while it holds the write lock."""
    begin = Database.transaction

    @contextmanager
    def transaction(self, *, writes, **options):
        before = getattr(_writer, "faults", None)
        with begin(self, writes=writes, **options) as connection:
            _writer.faults = faults if writes else before
            try:
                yield connection
            finally:
                _writer.faults = before

    monkeypatch.setattr(Database, "transaction", transaction)


def _audit(event, arguments):
    if event not in _FILE_EVENTS or (faults := getattr(_writer, "faults", None)) is None:
        return
    if str(arguments[0]).startswith(_LIBRARIES):
        return
    frames = (frame.f_code for frame, _ in traceback.walk_stack(None))
    ours = [code.co_qualname for code in frames if code.co_filename.startswith(_SOURCE)]
    if ours:
        faults.append(f"{event} under the write lock, in {' < '.join(ours)}")


sys.addaudithook(_audit)
