"""Anthropic's prompt cache, applied to the bodies of requests, directly or through OpenRouter.

It follows platform.claude.com/docs/en/build-with-claude/prompt-caching, with the minimum and the
prices of Claude Sonnet 4.6, and counts four bytes as a token. It uses none of Wakeful's code.
"""

import hashlib
import json
from dataclasses import dataclass, replace

from tests.support.model import Answer, error

LEAST_TOKENS = 1024
LOOK_BACK = 20
MOST_BREAKPOINTS = 4
LIFETIMES = {"5m": 300, "1h": 3600}
OUTPUT_TOKENS = 150


@dataclass(frozen=True)
class Bill:
    at: float
    read: int
    for_an_hour: int
    for_five_minutes: int
    plain: int

    @property
    def tokens(self):
        return self.read + self.for_an_hour + self.for_five_minutes + self.plain

    @property
    def share(self):
        return self.read / self.tokens

    @property
    def usd(self):
        written = self.for_an_hour * 6 + self.for_five_minutes * 3.75
        return (self.read * 0.3 + written + self.plain * 3 + OUTPUT_TOKENS * 15) / 1e6


def blocks_of(body):
    """Returns each block's role, its text, and the lifetime of its breakpoint if it has one."""
    found = [("tool", tool) for tool in body.get("tools", [])]
    for message in [{"role": "system", "content": body.get("system")}, *body["messages"]]:
        content = message.get("content") or []
        content = [{"text": content}] if isinstance(content, str) else content
        found += [(message["role"], one) for one in [*content, *message.get("tool_calls", [])]]
    if "cache_control" in body:
        role, last = found.pop()
        found.append((role, {"cache_control": body["cache_control"]} | last))
    blocks = []
    for role, block in found:
        rest = {name: value for name, value in block.items() if name != "cache_control"}
        lifetime = block["cache_control"].get("ttl", "5m") if "cache_control" in block else None
        blocks.append((role, block.get("text", json.dumps(rest)), LIFETIMES.get(lifetime)))
    return blocks


def refusal(request):
    blocks = blocks_of(request.body)
    lifetimes = [seconds for _, _, seconds in blocks if seconds]
    if len(lifetimes) > MOST_BREAKPOINTS:
        return error(400, "A maximum of 4 blocks with cache_control may be provided.")
    if lifetimes != sorted(lifetimes, reverse=True):
        return error(400, "a ttl='1h' cache_control block must not come after a ttl='5m' one")
    if not all(text for _, text, _ in blocks):
        return error(400, "text content blocks must be non-empty")
    return None


class Cache:
    """Has a stand-in model give what `answer` returns for a request, with the usage of a cache."""

    def __init__(self, model, answer):
        self.bills = []
        self._entries = {}
        self._answer = answer
        model.refusals.append(refusal)
        model.default = self._billed

    def _billed(self, request):
        answer = self._answer(request)
        answer = Answer(answer) if isinstance(answer, str) else answer
        bill = self._bill(request)
        self.bills.append(bill)
        return replace(answer, rewrite=lambda body, _: body | {"usage": _usage(bill, body)})

    def _bill(self, request):
        now, prefix, length, prefixes, marks = request.at, hashlib.sha256(), 0, [], {}
        for place, (role, text, seconds) in enumerate(blocks_of(request.body)):
            prefix.update(json.dumps([role, text]).encode())
            length += len(text.encode())
            prefixes.append((prefix.digest(), length // 4))
            if seconds and length // 4 >= LEAST_TOKENS:
                marks[place] = seconds
        self._entries = {k: (at, s) for k, (at, s) in self._entries.items() if now - at < s}

        searched = {place - back for place in marks for back in range(min(LOOK_BACK, place + 1))}
        hits = [place for place in searched if prefixes[place][0] in self._entries]
        for place in {*marks, *sorted(hits)[-1:]}:
            key = prefixes[place][0]
            self._entries[key] = now, self._entries[key][1] if place in hits else marks[place]

        # These are the positions A, B and C of "Mixing different TTLs".
        read = max((prefixes[place][1] for place in hits), default=0)
        hour = max([read, *(prefixes[place][1] for place in marks if marks[place] == 3600)])
        last = max([hour, *(prefixes[place][1] for place in marks)])
        return Bill(now, read, hour - read, last - hour, length // 4 - last)


def _usage(bill, body):
    written = bill.for_an_hour + bill.for_five_minutes
    if "choices" in body:
        return {
            "prompt_tokens": bill.tokens,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": bill.tokens + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": bill.read, "cache_write_tokens": written},
            "cost": bill.usd,
        }
    return {
        "input_tokens": bill.plain,
        "output_tokens": OUTPUT_TOKENS,
        "cache_read_input_tokens": bill.read,
        "cache_creation_input_tokens": written,
        "cache_creation": {
            "ephemeral_5m_input_tokens": bill.for_five_minutes,
            "ephemeral_1h_input_tokens": bill.for_an_hour,
        },
    }
