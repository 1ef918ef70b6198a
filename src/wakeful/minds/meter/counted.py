"""Bounds a request's input by what the provider counted for the request that it continues."""

import json
import re
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from wakeful.domain.turns import Usage
from wakeful.minds.meter.requests import Json, sized

_CONTENT = ("system", "instructions", "tools", "messages", "input")
# These decide how much of the same content is counted.
_COUNTING = ("model", "thinking", "reasoning", "context_management", "tool_choice")
# With these, the provider may have counted only a part of what it was sent.
_PARTLY_COUNTED = re.compile(
    rb'"defer_loading"\s*:\s*true|"clear_tool_uses|"truncation"\s*:\s*"auto"|"middle-out"'
)
# An agent can have several conversations going, with its helpers.
_REMEMBERED = 8


@dataclass(frozen=True)
class _Answered:
    counting: list[object]
    pieces: Counter[tuple[str, str]]
    usage: Usage


class Counted:
    """Remembers an agent's latest requests, and their usage."""

    def __init__(self) -> None:
        self._answered: deque[_Answered] = deque(maxlen=_REMEMBERED)

    def note(self, body: Json, raw: bytes, usage: Usage) -> None:
        if usage.input_tokens and not _PARTLY_COUNTED.search(raw):
            self._answered.append(_Answered(_counting(body), _pieces(body), usage))

    def most_tokens(self, api: str, body: Json, by_bytes: int) -> int:
        """Lowers a bound by bytes: the pieces that were sent before count as they were reported."""
        pieces = _pieces(body)
        alike = [one for one in self._answered if one.counting == _counting(body)]
        if not alike:
            return by_bytes
        before = max(alike, key=lambda one: sum(len(text) for _, text in one.pieces & pieces))
        new = {name: value for name, value in body.items() if name not in _CONTENT}
        for name, text in (pieces - before.pieces).elements():
            new.setdefault(name, []).append(json.loads(text))
        added = sized(api, new, _compact(new).encode(errors="backslashreplace")).tokens
        # Reasoning comes back as input in full, even where its text is summarised or left out.
        reported = before.usage.input_tokens + before.usage.output_tokens
        return min(by_bytes, reported + added)


def _counting(body: Json) -> list[object]:
    return [body.get(name) for name in _COUNTING]


def _pieces(body: Json) -> Counter[tuple[str, str]]:
    """Returns each message, tool and block of instructions as JSON, with its field's name."""
    found: Counter[tuple[str, str]] = Counter()
    for name in _CONTENT:
        value = body.get(name) or []
        for piece in value if isinstance(value, list) else [value]:
            found[name, _compact(_unmarked(piece))] += 1
    return found


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _unmarked(piece: Any) -> Any:
    """Removes the cache's marks, which move from one request to the next."""
    if not isinstance(piece, dict):
        return piece
    plain = {name: value for name, value in piece.items() if name != "cache_control"}
    if isinstance(plain.get("content"), list):
        plain["content"] = [_unmarked(block) for block in plain["content"]]
    return plain
