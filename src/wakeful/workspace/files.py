"""Reading and replacing one file."""

import hashlib
import os
from pathlib import Path
from secrets import token_hex

from wakeful.domain.errors import BadInput

MAX_BYTES = 5_000_000


def read_bytes(path: Path, head: int | None = None) -> bytes:
    """A text file's bytes: all of them, or only its head."""
    if not path.is_file():
        raise BadInput("it is not a file" if path.exists() else "there is no such file")
    if head is None and path.stat().st_size > MAX_BYTES:
        raise BadInput("it is over the limit of 5 MB")
    with path.open("rb") as file:
        data = file.read(head)
    if b"\0" in data:
        raise BadInput("it is not UTF-8 text: it has NUL bytes, as UTF-16 does; save it as UTF-8")
    return data


def as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, head: int | None = None) -> str:
    return as_text(read_bytes(path, head))


def digest(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest() if path.exists() else ""


class Changed(BadInput):
    """Someone else has written the file since it was read."""


def replace(
    path: Path, data: bytes, *, unless_not: bytes | None = None, like: Path | None = None
) -> None:
    """Whoever reads the file, before or after a crash, gets the old bytes or the new.

    With `unless_not`, the file must still hold those bytes. It keeps its mode, or takes `like`'s.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".wakeful-{token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if (like or path).exists():
                os.fchmod(file.fileno(), (like or path).stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if unless_not is not None:
            before = signature(path)
            if not before or path.read_bytes() != unless_not or signature(path) != before:
                raise Changed(f"{path.name} is being edited; try again")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


Signature = tuple[float, int, int]


def signature(path: Path | str) -> Signature | None:
    """Differs after any write. It starts with the time of the last one."""
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_mtime, stat.st_size, stat.st_ino


def printed(name: str) -> str:
    """A file's name as text, whatever its bytes are."""
    return os.fsencode(name).decode(errors="replace")
