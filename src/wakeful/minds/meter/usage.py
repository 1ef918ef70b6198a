"""Finds the usage in a response as it passes, streamed or not."""

import json
import re
from contextlib import suppress
from typing import Any

from wakeful.domain.turns import Usage
from wakeful.minds.meter.requests import CHAT, MESSAGES

_ONLY_USAGE = re.compile(rb'data:(?=.*"usage"\s*:\s*\{).*"choices"\s*:\s*\[\s*\]')


class Tally:
    def __init__(self, api: str, *, streamed: bool) -> None:
        self._api = api
        self.streamed = streamed
        self._pending = bytearray()
        self._found: dict[str, Any] = {}
        self._final = not streamed or api != MESSAGES

    def feed(self, chunk: bytes) -> bytes:
        """Returns the lines of a stream that this completes, except one with nothing but usage."""
        self._pending += chunk
        if not self.streamed or b"\n" not in chunk:
            return b""
        *lines, self._pending = self._pending.split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and b'"usage"' in line:
                self._read(line[5:])
        return b"".join(line + b"\n" for line in lines if not _ONLY_USAGE.match(line))

    def _read(self, data: bytearray) -> None:
        with suppress(ValueError, AttributeError):
            event = json.loads(data)
            used = (event.get("message") or event.get("response") or event).get("usage") or {}
            self._found |= {name: value for name, value in used.items() if value is not None}
            # Until then, Anthropic's count of the output is that of the stream's start.
            self._final |= event.get("type") == "message_delta"

    def usage(self) -> Usage:
        """Returns the usage. It is empty if not all of it came, so that the reservation stands."""
        if self.streamed:
            self.feed(b"\n")
        else:
            self._read(self._pending)
        try:
            return usage_from(self._api, self._found) if self._final else Usage()
        except (TypeError, ValueError, AttributeError):
            return Usage()


def usage_from(api: str, found: dict[str, Any]) -> Usage:
    def number(table: Any, name: str) -> int:
        return max(0, int((table or {}).get(name) or 0))

    if api == MESSAGES:
        read, written = (
            number(found, f"cache_{kind}_input_tokens") for kind in ("read", "creation")
        )
        hour = min(written, number(found.get("cache_creation"), "ephemeral_1h_input_tokens"))
        inputs = number(found, "input_tokens") + read + written
        return Usage(inputs, number(found, "output_tokens"), read, written, hour)
    given, made = ("prompt", "completion") if api == CHAT else ("input", "output")
    details = found.get(f"{given}_tokens_details")
    cached = (number(details, "cached_tokens"), number(details, "cache_write_tokens"))
    return Usage(number(found, f"{given}_tokens"), number(found, f"{made}_tokens"), *cached)
