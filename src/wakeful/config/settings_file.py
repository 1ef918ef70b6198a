"""Edits wakeful.toml, and keeps its comments, its byte order mark and its line endings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from wakeful.config.load import MAX_BYTES, parse_agents, read_text
from wakeful.domain.decoding import editable, encoded
from wakeful.domain.errors import BadInput


class SettingsFile:
    """Holds the file's text while it is edited. An edit that would make it invalid is refused.

    It writes nothing. The caller saves it with `files.replace(file.path, file.as_bytes())`.
    """

    def __init__(self, path: Path, *, may_be_invalid: bool = False) -> None:
        """With `may_be_invalid`, only an edit is checked, so that it can be one which mends."""
        # If the file is a link, its target is replaced and the link stays.
        self.path = path.resolve()
        self.saved = path.read_bytes() if path.is_file() else None
        """Its bytes when it was read, by which a caller can notice another's edit."""
        self.original = self.text = read_text(path)
        self.roster = {} if may_be_invalid else parse_agents(self.text, str(path))

    @property
    def changed(self) -> bool:
        return self.text != self.original

    def document(self) -> Any:
        """Returns a parsed copy of the text, with its comments."""
        return tomlkit.parse(self.text)

    def has(self, place: Sequence[str]) -> bool:
        table = self.document()
        for name in place:
            if name not in table:
                return False
            table = table[name]
        return True

    def set(self, place: Sequence[str], value: object) -> None:
        """Sets the key at that place, and adds the tables above it that are missing."""
        table = document = self.document()
        for name in place[:-1]:
            if isinstance(table, InlineTable):
                table = table.setdefault(name, tomlkit.inline_table())
            else:
                table = table.setdefault(name, tomlkit.table(is_super_table=True))
        table[place[-1]] = value
        self.set_text(document.as_string())

    def remove(self, place: Sequence[str]) -> None:
        """Removes the key or the table at that place, if it is there."""
        if not self.has(place):
            return
        table = document = self.document()
        for name in place[:-1]:
            table = table[name]
        del table[place[-1]]
        self.set_text(document.as_string())

    def set_text(self, text: str) -> None:
        if len(text.encode()) > MAX_BYTES:
            raise BadInput("wakeful.toml would be over its limit of 1 MB")
        try:
            self.roster = parse_agents(text)
        except BadInput as error:
            # The line number is that of a file which has not been written.
            raise BadInput(re.sub(r"^wakeful.toml, line \d+: ", "", str(error))) from None
        self.text = text

    def as_bytes(self) -> bytes:
        """Returns the text in the encoding and with the line endings of the saved file."""
        saved = self.path.read_bytes() if self.path.exists() else b""
        old, text = editable(saved), self.text
        if "\r\n" in old:
            text = text.replace("\n", "\r\n")
        if old.startswith("\ufeff"):
            text = f"\ufeff{text}"
        return encoded(text, saved)
