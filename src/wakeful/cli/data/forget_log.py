"""The part of `forget` that reaches the daemon's log."""

from contextlib import suppress
from pathlib import Path

from wakeful.cli.logs import older
from wakeful.config.home import Home
from wakeful.store.erasing.forget import FORGOTTEN, Phrase


def lines_in(home: Home, phrase: Phrase) -> list[str]:
    lines = []
    for path in _files(home):
        with suppress(FileNotFoundError):
            text = path.read_bytes().decode(errors="replace")
            lines += [f"{path.name}: {match[0]}" for match in phrase.lines.finditer(text)]
    return lines


def erase(home: Home, phrase: Phrase) -> None:
    """Overwrites each line where it stands, since a daemon holds the file open and adds to it."""
    for path in _files(home):
        with suppress(FileNotFoundError), path.open("r+b") as file:
            text, passed = file.read().decode(errors="surrogateescape"), 0
            file.seek(0)
            for match in phrase.lines.finditer(text):
                file.seek(file.tell() + _size(text[passed : match.start()]))
                size = _size(match[0])
                file.write(FORGOTTEN.ljust(size)[:size].encode())
                passed = match.end()


def _files(home: Home) -> tuple[Path, Path]:
    """The newer comes first, so that no line is missed if it becomes the older meanwhile."""
    return home.log_file, older(home.log_file)


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
