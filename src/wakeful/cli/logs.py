"""Writes the log: plain or as JSON, without secrets, and bounded if it goes to a file.

Wherever the daemon's output goes, it also keeps a plain copy in the home, for `wakeful logs`.
"""

import json
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import click

from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.text import printable
from wakeful.runtime.agent import Agent

log = logging.getLogger("wakeful")

MOST_BYTES = 5_000_000
_PLAIN = "%(levelname)s %(message)s"
_HANDLER = "wakeful.log"
NOT_KEPT = {"not_kept": True}
"""As a record's `extra`, this leaves it out of the copy, which is no place for messages."""


class _Copy:
    """The log in the home. It stays open, since a line may be logged under the write lock."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._handle: int | None = None
        self._is_output = False

    def add(self, line: str) -> None:
        if self._handle is not None and os.fstat(self._handle).st_size > MOST_BYTES:
            self._close()
        if self._handle is None and not self._is_output:
            self._handle = _open(self._file)
            # Under launchd all output goes to this file already.
            with suppress(OSError):
                self._is_output = os.path.sameopenfile(self._handle, 2)
            if self._is_output:
                self._close()
        if self._handle is not None:
            os.write(self._handle, f"{line}\n".encode(errors="replace"))

    def _close(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            os.close(handle)


class _Handler(logging.Handler):
    def __init__(
        self, *, as_json: bool = False, file: Path | None = None, copy: _Copy | None = None
    ) -> None:
        super().__init__()
        self.as_json = as_json
        self.agent: Agent | None = None
        self._file = file
        self._copy = copy
        self.suffix = ""

    def _redact(self, text: str) -> str:
        return self.agent.secrets.redact(text) if self.agent else text

    def _plain(self, record: logging.LogRecord) -> str:
        zone = self.agent.settings.zone if self.agent else None
        at = datetime.fromtimestamp(record.created, zone)
        return printable(self._redact(f"{at:%Y-%m-%d %H:%M:%S} {super().format(record)}"))

    def format(self, record: logging.LogRecord) -> str:
        if not self.as_json:
            return self._plain(record)
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # Before the encoding, which would spell a secret with a quote in it differently.
            "message": self._redact(record.getMessage()),
        }
        if record.exc_info:
            entry["traceback"] = self._redact(logging.Formatter().formatException(record.exc_info))
        return json.dumps(entry)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
        except Exception:  # noqa: BLE001 - logging's own report would show the arguments as they are
            bare = vars(record) | {"msg": f"Unprintable: {record.msg!r}", "args": ()}
            line = self.format(record := logging.makeLogRecord(bare))
        with suppress(OSError, ValueError):
            if self._file and os.fstat(2).st_size > MOST_BYTES:
                _divert(self._file)
            print(line, file=sys.stderr, flush=True)
        if not getattr(record, "not_kept", False):
            self.keep(record)

    def keep(self, record: logging.LogRecord) -> None:
        # A full disk, or a home that is not there yet, must not stop the daemon.
        with suppress(OSError):
            if self._copy:
                self._copy.add(self._plain(record) + self.suffix)


def older(file: Path) -> Path:
    """Returns where the lines before those of this log are."""
    return Path(f"{file}.1")


def _open(file: Path) -> int:
    """Opens a log for more lines. A full file first becomes the one older file."""
    if file.is_file() and file.stat().st_size > MOST_BYTES:
        file.replace(older(file))
    return os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def _divert(file: Path) -> None:
    """Sends all output to the file from now on."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle = _open(file)
    for stream in (1, 2):
        os.dup2(handle, stream)
    os.close(handle)


def _chosen() -> _Handler | None:
    context = click.get_current_context(silent=True)
    return context.meta.get(_HANDLER) if context else None


def as_json() -> bool:
    return bool((handler := _chosen()) and handler.as_json)


def sign_as(worker: str) -> None:
    """Names the worker on its lines in the home's log, which all the workers of a fleet share."""
    if handler := _chosen():
        handler.suffix = f" [{worker}]"


def keep(text: str, level: str = "INFO") -> None:
    """Adds to the home's log a line that the daemon prints in another way."""
    if handler := _chosen():
        handler.keep(logging.makeLogRecord({"msg": text, "levelname": level}))


def begin(agent: Agent | None) -> None:
    handler = _chosen() or _Handler()
    handler.agent = agent
    logging.basicConfig(handlers=[handler], format=_PLAIN, level=logging.WARNING, force=True)
    # A library's warning, such as that a model is being retired, is for the owner to read.
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"


@contextmanager
def of_daemon(home: Home, *, as_json: bool, file: Path | None) -> Iterator[None]:
    """Sets up the daemon's log. Whatever ends the daemon is logged there too, with no secret."""
    if file:
        _divert(file)
    handler = _Handler(as_json=as_json, file=file, copy=_Copy(home.log_file))
    click.get_current_context().meta[_HANDLER] = handler
    begin(None)
    log.setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield
    except (WakefulError, OSError, click.UsageError) as error:
        if not as_json:
            keep(str(error), "ERROR")
            raise
        log.error("%s", error)
        sys.exit(2 if isinstance(error, BadInput | click.UsageError) else 1)
    except Exception:
        log.exception("Wakeful has failed")
        sys.exit(1)
