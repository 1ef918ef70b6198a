"""Reads secrets from the environment and .env, and keeps them out of text."""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from secrets import token_urlsafe

from dotenv import dotenv_values, set_key

from wakeful.config.load import read_text
from wakeful.config.store import passwords_in
from wakeful.domain.decoding import decoded, encoding_of

EVENT_TOKEN = "WAKEFUL_TOKEN"
CONTROL_TOKEN = "WAKEFUL_CONTROL_TOKEN"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW", re.IGNORECASE)
# Shorter values are placeholders such as "ollama"; hiding them would garble ordinary text.
_SHORTEST = 8


class Secrets:
    """Holds the secrets' values.

    The environment wins over the file. Neither is copied into the other.
    """

    def __init__(self, path: Path, environ: Mapping[str, str], named: Iterable[str] = ()) -> None:
        self._path = path
        found = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
        stored = {name: value.strip() for name, value in found.items() if value}
        self._values = stored | {name: v.strip() for name, v in environ.items() if v.strip()}
        self._own = {EVENT_TOKEN, CONTROL_TOKEN, *named}
        names = {*self._own, *filter(_SECRET_NAME.search, stored)}
        self._names = names
        self.has_stored = bool(stored)
        self._hidden = {s[name] for name in names for s in (stored, self._values) if name in s}
        self._hidden |= {password for url in self._hidden for password in passwords_in(url)}
        self._spellings = _spellings(self._hidden)

    def same_as(self, other: "Secrets") -> bool:
        return (self._values, self._hidden) == (other._values, other._hidden)

    def get(self, name: str) -> str | None:
        return self._values.get(name)

    def save(self, name: str, value: str) -> None:
        self._path.touch(mode=0o600)
        os.chmod(self._path, 0o600)
        # The library drops the byte order mark, and only the plain "utf-16" codec writes one again.
        encoding = encoding_of(self._path.read_bytes()).removesuffix("-le").removesuffix("-be")
        if encoding == "utf-8" and "\ufffd" in decoded(self._path.read_bytes()):
            # The library would fail on a stray byte. Latin-1 carries every byte through as it is.
            encoding = "latin-1"
        set_key(self._path, name, value, "never", encoding=encoding, follow_symlinks=True)
        self._values[name] = value
        self._hidden.add(value)
        self._spellings = _spellings(self._hidden)
        self.has_stored = True

    def add_missing_tokens(self) -> None:
        for name in (EVENT_TOKEN, CONTROL_TOKEN):
            if not self.get(name):
                # A preview holds back any end that could start a secret, and few words end in W.
                self.save(name, f"W{token_urlsafe(32)}")

    def for_command(self, environ: Mapping[str, str], granted: Iterable[str]) -> dict[str, str]:
        """Returns an environment without the secrets, except those granted."""
        hidden = self._names
        clean = {n: v for n, v in environ.items() if n not in hidden and not _SECRET_NAME.search(n)}
        return clean | {name: self._values[name] for name in granted if name in self._values}

    def for_adapter(self, granted: Iterable[str]) -> dict[str, str]:
        """Returns the environment for an adapter.

        A script in comms/ finds its own secrets in .env, but none that Wakeful uses.
        """
        withheld = self._own - set(granted)
        return {name: value for name, value in self._values.items() if name not in withheld}

    def redact(self, text: str) -> str:
        for secret in self._spellings:
            if secret in text:
                text = text.replace(secret, "[secret]")
        return text

    def redact_unfinished(self, text: str) -> str:
        """Redacts a text that is still being written, and drops an end that may become a secret."""
        # The first cut can fall inside a whole secret that ends as another one starts.
        return self._before_any_start(self.redact(self._before_any_start(text)))

    def _before_any_start(self, text: str) -> str:
        starts = (
            start
            for secret in self._spellings
            for start in range(max(0, len(text) - len(secret) + 1), len(text))
            if text[start] == secret[0] and secret.startswith(text[start:])
        )
        return text[: min(starts, default=len(text))]

    def redact_altered(self, text: str) -> str:
        """Redacts secrets, also where clipping has left only the start of one."""
        text = self.redact(text)
        for secret in self._spellings:
            if "…" in text and secret[:_SHORTEST] in text:
                for length in range(len(secret), _SHORTEST - 1, -1):
                    text = text.replace(f"{secret[:length]}…", "[secret]…")
        return text


def _spellings(secrets: Iterable[str]) -> list[str]:
    """Returns each secret as it is and as JSON escapes it. The longest come first."""
    plain = {secret for secret in secrets if len(secret) >= _SHORTEST}
    escaped = {json.dumps(secret, ensure_ascii=False)[1:-1] for secret in plain}
    return sorted(plain | escaped, key=len, reverse=True)
