"""Writes the log: plain or as JSON, without secrets, and bounded if it goes to a file."""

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

from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.text import printable
from wakeful.runtime.agent import Agent

log = logging.getLogger("wakeful")

MOST_BYTES = 5_000_000
_PLAIN = "%(levelname)s %(message)s"
_HANDLER = "wakeful.log"


class _Handler(logging.Handler):
    def __init__(self, *, as_json: bool = False, file: Path | None = None) -> None:
        super().__init__()
        self.as_json = as_json
        self.agent: Agent | None = None
        self._file = file

    def format(self, record: logging.LogRecord) -> str:
        redact = self.agent.secrets.redact if self.agent else str
        if not self.as_json:
            zone = self.agent.settings.zone if self.agent else None
            at = datetime.fromtimestamp(record.created, zone)
            return printable(redact(f"{at:%Y-%m-%d %H:%M:%S} {super().format(record)}"))
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # Before the encoding, which would spell a secret with a quote in it differently.
            "message": redact(record.getMessage()),
        }
        if record.exc_info:
            entry["traceback"] = redact(logging.Formatter().formatException(record.exc_info))
        return json.dumps(entry)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
        except Exception:  # noqa: BLE001 - logging's own report would show the arguments as they are
            bare = vars(record) | {"msg": f"Unprintable: {record.msg!r}", "args": ()}
            line = self.format(logging.makeLogRecord(bare))
        with suppress(OSError, ValueError):
            if self._file and os.fstat(2).st_size > MOST_BYTES:
                _divert(self._file)
            print(line, file=sys.stderr, flush=True)


def _divert(file: Path) -> None:
    """Sends all output to the file from now on. A full file becomes the one older file."""
    if file.is_file() and file.stat().st_size > MOST_BYTES:
        file.replace(f"{file}.1")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    for stream in (1, 2):
        os.dup2(handle, stream)
    os.close(handle)


def _chosen() -> _Handler | None:
    context = click.get_current_context(silent=True)
    return context.meta.get(_HANDLER) if context else None


def as_json() -> bool:
    return bool((handler := _chosen()) and handler.as_json)


def begin(agent: Agent | None) -> None:
    handler = _chosen() or _Handler()
    handler.agent = agent
    logging.basicConfig(handlers=[handler], format=_PLAIN, level=logging.WARNING, force=True)
    # A library's warning, such as that a model is being retired, is for the owner to read.
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"


@contextmanager
def of_daemon(*, as_json: bool, file: Path | None) -> Iterator[None]:
    """Sets up the daemon's log. Whatever ends the daemon is logged there too, with no secret."""
    if file:
        _divert(file)
    click.get_current_context().meta[_HANDLER] = _Handler(as_json=as_json, file=file)
    begin(None)
    log.setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield
    except (WakefulError, OSError, click.UsageError) as error:
        if not as_json:
            raise
        log.error("%s", error)
        sys.exit(2 if isinstance(error, BadInput | click.UsageError) else 1)
    except Exception:
        log.exception("Wakeful has failed")
        sys.exit(1)
