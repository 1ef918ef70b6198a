"""Defines the `logs` command. It opens no store, and works while the settings are broken."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import click

from wakeful.cli.common import show, the_home
from wakeful.cli.logs import older
from wakeful.cli.main import where
from wakeful.cli.setup.service_managers import Systemd
from wakeful.config.home import Home
from wakeful.config.secrets import Secrets
from wakeful.domain.decoding import decoded
from wakeful.domain.errors import BadInput
from wakeful.runtime.process import lock

_LOOK_SECONDS = 0.2


@click.command()
@click.option(
    "-n",
    "--lines",
    "most",
    type=click.IntRange(0),
    default=50,
    metavar="N",
    help="How many lines to show.  [default: 50]",
)
@click.option("-f", "--follow", is_flag=True, help="Go on printing new lines, until Ctrl-C.")
@where
def logs(most: int, follow: bool) -> None:
    """However Wakeful is started, it keeps the last 5 to 10 MB of its log in wakeful.log in its
    home folder. All agents share that log. Secrets are shown as [secret].

    \b
    Examples:
      wakeful logs -n 200
      wakeful logs -f
    """
    home = the_home()
    reader = _Reader(home.log_file)
    lines = reader.new_lines()
    if len(lines) < most:
        lines = _Reader(older(home.log_file)).new_lines() + lines
    _print(lines[max(0, len(lines) - most) :], home)
    for note in _notes(home, is_empty=bool(most) and not lines):
        show(note, aside=True)
    while follow:
        time.sleep(_LOOK_SECONDS)
        _print(reader.new_lines(), home)


class _Reader:
    """Reads whole lines from a log that may appear, grow, be emptied or be replaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._unfinished = b""

    def new_lines(self) -> list[bytes]:
        # This is asked first, so that no line is added to the old file after it has been read.
        replaced = self._is_replaced()
        data = self._unfinished
        if self._file:
            data += self._file.read()
        if replaced:
            if self._file:
                self._file.close()
            self._file = self._path.open("rb")
            data += self._file.read()
        *lines, self._unfinished = data.split(b"\n")
        return lines

    def _is_replaced(self) -> bool:
        try:
            present = self._path.stat()
        except FileNotFoundError:
            return False
        if not self._file or present.st_size < self._file.tell():
            return True
        return not os.path.samestat(present, os.fstat(self._file.fileno()))


def _print(lines: list[bytes], home: Home) -> None:
    # launchd adds what Python itself prints, which nothing has redacted.
    if lines:
        show(_secrets(home).redact("\n".join(map(decoded, lines))))


def _secrets(home: Home) -> Secrets:
    try:
        return home.secrets(home.roster())
    except BadInput:
        return home.secrets({})


def _notes(home: Home, *, is_empty: bool) -> Iterator[str]:
    if lock.running(home):
        if is_empty:
            yield f"Wakeful is running, but has written nothing to {home.log_file}."
        return
    if is_empty:
        yield f"There is no log yet in {home.root}. `wakeful run` starts Wakeful, and its log."
    else:
        yield "Wakeful is not running now."
    with suppress(BadInput):
        if (service := Systemd(home)).file.exists():
            yield f"If systemd could not start it, or ended it, this says why: {service.journal}"
