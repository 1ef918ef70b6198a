"""The note beside a SQLite file whose store has moved, which keeps everyone from using the file.

The note is written while `migrate` holds the write lock, and each writer looks for it once it has
that lock. So not even a command that was already waiting can write where nobody will read.
"""

import os
from pathlib import Path

from wakeful.domain.errors import StoreError


def note_of(file: Path) -> Path:
    """Returns the note's path. It holds the line that belongs under `[store]` in the settings."""
    return file.with_name(f"{file.name}-moved")


def refuse_if_moved(note: Path) -> None:
    if os.access(note, os.F_OK):
        raise StoreError(
            "the store has moved to PostgreSQL, and state.db is out of date. If `wakeful migrate` "
            "was cut off, or this command began before it ended, run that again. Otherwise "
            f"wakeful.toml needs this under [store]: {note.read_text().strip()}"
        )
