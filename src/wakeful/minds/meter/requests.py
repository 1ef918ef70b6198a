"""Works out what a request to each API can cost, and the least change that bounds it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wakeful.domain.errors import BadInput

MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
Json = dict[str, Any]

_LIMITS = {
    MESSAGES: ("max_tokens",),
    CHAT: ("max_completion_tokens", "max_tokens"),
    RESPONSES: ("max_output_tokens",),
}
# Each brings in context that is not in the request, work on the server, or a higher price.
_UNBOUNDED = (
    *("previous_response_id", "conversation", "prompt", "background", "container", "mcp_servers"),
    *("web_search_options", "plugins", "models", "prediction", "audio", "inference_geo"),
)
_USUAL = {
    "n": (1,),
    "service_tier": ("auto", "default", "flex", "standard_only"),
    "speed": ("standard",),
}
_CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_CLIENT_PREFIXES = ("bash_", "text_editor_", "memory_", "computer_")
_PICTURES = ("image", "image_url", "input_image")
_REFERENCES = ("item_reference", "input_file", "file", "input_audio", "container_upload")
# The most tokens that one picture can take.
PICTURE_TOKENS = {MESSAGES: 5000, CHAT: 50_000, RESPONSES: 50_000}
# Providers add a prompt of their own when there are tools.
_PROVIDER_TOKENS = 2500
_LEAST_THINKING = 1024


@dataclass(frozen=True)
class Sized:
    tokens: int
    """It can be charged for at most this many input tokens."""
    limit: int | None
    unbounded: str | None
    """This names what makes its cost unknowable, if anything does."""


def _parts(value: Any) -> Iterator[Json]:
    """Yields every block of content. A tool's schema and a tool call's arguments are only text."""
    if isinstance(value, list):
        for inner in value:
            yield from _parts(inner)
    elif isinstance(value, dict):
        yield value
        for name in ("content", "output", "source"):
            yield from _parts(value.get(name))


def _server_tools(tools: Any) -> Iterator[str]:
    if not isinstance(tools, list):
        return
    for tool in tools:
        kind = str(tool.get("type") or "custom") if isinstance(tool, dict) else "custom"
        local = kind in _CLIENT_TOOLS or kind.startswith(_CLIENT_PREFIXES)
        if not local and tool.get("execution") != "client":
            yield f"the server-side tool {kind[:40]!r}"
        elif kind == "namespace":
            yield from _server_tools(tool.get("tools"))


def sized(api: str, body: Json, raw: bytes) -> Sized:
    found = [name for name in _UNBOUNDED if body.get(name)]
    found += [name for name, usual in _USUAL.items() if body.get(name) not in (None, *usual)]
    found += _server_tools(body.get("tools"))
    edits = body.get("context_management")
    if "compact" in str(edits):
        found.append("compaction on the server")
    tokens = len(raw) + _PROVIDER_TOKENS
    for part in _parts([body.get("system"), body.get("messages"), body.get("input")]):
        kind, source = part.get("type"), part.get("source")
        found += _server_tools(part.get("tools"))
        if kind in _PICTURES:
            data = source.get("data") if isinstance(source, dict) else part.get("image_url")
            data = data.get("url") if isinstance(data, dict) else data
            tokens += PICTURE_TOKENS[api] - (len(data) if isinstance(data, str) else 0)
        elif kind == "document" and isinstance(source, dict):
            if source.get("type") not in ("text", "content"):
                found.append("a document")
        elif kind in _REFERENCES or part.keys() - {"type"} == {"id"}:
            found.append("a file or item passed by reference")
    limits = [body[name] for name in _LIMITS[api] if body.get(name) is not None]
    if any(type(limit) is not int or not 0 < limit < 10**9 for limit in limits):
        raise BadInput("its output limit is not a whole number above zero")
    return Sized(tokens, max(limits, default=None), next(iter(found), None))


def bounded(api: str, body: Json, limit: int, *, newer_name: bool) -> Json:
    """Returns the body with that output limit, and asking for its usage.

    It equals `body` if that had both.
    """
    names = [name for name in _LIMITS[api] if body.get(name) is not None]
    changed = body | {name: min(body[name], limit) for name in names}
    if not names:
        changed[_LIMITS[api][0 if newer_name else -1]] = limit
    thinking = body.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    # The API refuses a budget for thinking that is not under the output limit.
    if (
        changed != body
        and isinstance(thinking, dict)
        and isinstance(budget, int)
        and budget >= limit
    ):
        fits = limit > _LEAST_THINKING
        changed["thinking"] = (
            thinking | {"budget_tokens": limit - 1} if fits else {"type": "disabled"}
        )
    if api == CHAT and body.get("stream"):
        options = body.get("stream_options")
        changed["stream_options"] = (options if isinstance(options, dict) else {}) | {
            "include_usage": True
        }
    return changed
