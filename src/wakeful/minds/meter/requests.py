"""Works out what a request to each API can cost, and the least change that bounds it."""

import json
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
# Only these fields are known to cost no more than the request's own tokens and its output limit.
# Any other may bring in stored context, work on the server, or a higher price.
_EVERYWHERE = {
    *("model", "stream", "tools", "tool_choice", "temperature", "top_p", "top_k", "metadata"),
    *("cache_control", "thinking"),
    # OpenRouter's. Whatever route they choose is held to the price.
    *("provider", "usage", "transforms", "session_id"),
}
_OPENAI = {
    *("stream_options", "parallel_tool_calls", "store", "user", "safety_identifier", "reasoning"),
    *("top_logprobs", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
    *("frequency_penalty", "presence_penalty"),
}
_FIELDS = {
    MESSAGES: _EVERYWHERE
    | {"messages", "system", "stop_sequences", "output_config", "output_format"}
    | {"context_management", "diagnostics"},
    CHAT: _EVERYWHERE
    | _OPENAI
    | {"messages", "functions", "function_call", "response_format", "stop", "seed", "verbosity"}
    | {"logit_bias", "logprobs", "reasoning_effort", "include_reasoning", "enable_thinking"}
    | {"min_p", "repetition_penalty", "chat_template_kwargs"},
    RESPONSES: _EVERYWHERE
    | _OPENAI
    | {"input", "instructions", "include", "text", "truncation", "max_tool_calls"}
    | {"client_metadata"},
}
# These are allowed with these values only. A dot leads into a table.
_USUAL: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "service_tier": ("auto", "default", "flex", "standard_only"),
    "speed": ("standard",),
    "inference_geo": ("global",),
    "modalities": (["text"],),
    "reasoning.mode": ("standard",),
    "prompt_cache_options.ttl": ("30m",),
}
_CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_CLIENT_PREFIXES = ("bash_", "text_editor_", "memory_", "computer_")
_PICTURES = ("image", "image_url", "input_image", "computer_screenshot")
# These blocks hold all of their own text. So does a tool's call or result.
_TEXTS = {
    *("message", "text", "input_text", "output_text", "refusal", "content", "search_result"),
    *("thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text", "compaction"),
    *("additional_tools", "tool_addition", "tool_removal", "tool_reference"),
    *("configuration_update", "current_time_reminder"),
}
_OF_TOOLS = ("tool_use", "tool_result", "_call", "_call_output", "tool_search_output")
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
    hourly: bool
    """This is set if it may be asking for the one-hour cache."""


def _parts(value: Any) -> Iterator[Json]:
    """Yields every block of content. A tool's schema and a tool call's arguments are only text."""
    if isinstance(value, list):
        for inner in value:
            yield from _parts(inner)
    elif isinstance(value, dict):
        yield value
        yield from _parts([value.get("content"), value.get("output")])
        if isinstance(source := value.get("source"), dict):
            yield from _parts(source.get("content"))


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


def _unknown_fields(api: str, body: Json) -> Iterator[str]:
    known = {*_FIELDS[api], *_LIMITS[api], *_USUAL}
    for name, value in body.items():
        # An empty table is not among these, since it turns a feature on with its defaults.
        if name not in known and value not in (None, False, []):
            yield f"the field {name[:40]!r}"
    for name, usual in _USUAL.items():
        value = body
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value not in (None, *usual):
            yield f"{name} = {str(value)[:40]}"
    management = body.get("context_management")
    for edit in _parts(management.get("edits") if isinstance(management, dict) else None):
        if not str(edit.get("type")).startswith("clear_"):
            yield "compaction on the server"


def sized(api: str, body: Json, raw: bytes) -> Sized:
    found = [*_unknown_fields(api, body), *_server_tools(body.get("tools"))]
    tokens = len(raw) + _PROVIDER_TOKENS
    for part in _parts([body.get("system"), body.get("messages"), body.get("input")]):
        kind, source = str(part.get("type") or "message"), part.get("source")
        found += _server_tools(part.get("tools"))
        if kind in _PICTURES:
            data = source.get("data") if isinstance(source, dict) else part.get("image_url")
            data = data.get("url") if isinstance(data, dict) else data
            tokens += PICTURE_TOKENS[api] - (len(data) if isinstance(data, str) else 0)
        elif kind == "document" and isinstance(source, dict):
            if source.get("type") not in ("text", "content"):
                found.append("a document")
        elif part.keys() - {"type"} == {"id"} or part.get("audio"):
            found.append("an item passed by reference")
        elif kind not in _TEXTS and not kind.endswith(_OF_TOOLS):
            found.append(f"content of the type {kind[:40]!r}")
    limits = [body[name] for name in _LIMITS[api] if body.get(name) is not None]
    if any(type(limit) is not int or not 0 < limit < 10**9 for limit in limits):
        raise BadInput("its output limit is not a whole number above zero")
    hourly = '"ttl"' in json.dumps(body)
    return Sized(tokens, max(limits, default=None), next(iter(found), None), hourly)


def bounded(api: str, body: Json, limit: int, *, newer_name: bool) -> Json:
    """Returns the body with that output limit, and asking for its usage.

    It equals `body` if that had both.
    """
    names = [name for name in _LIMITS[api] if body.get(name) is not None]
    changed = body | {name: min(body[name], limit) for name in names}
    if api == CHAT and not newer_name and names == ["max_completion_tokens"]:
        # A server that ignores the newer name would have no limit.
        changed["max_tokens"] = changed.pop("max_completion_tokens")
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


def on_terms(body: Json, terms: Json) -> Json:
    """Returns the body with the fields of `prices.terms`. What it has that is cheaper stays."""
    changed = body | terms
    if "service_tier" in terms and body.get("service_tier") not in (None, "auto"):
        changed["service_tier"] = body["service_tier"]
    if "provider" in terms and isinstance(own := body.get("provider"), dict):
        asked = own["max_price"] if isinstance(own.get("max_price"), dict) else {}
        most = asked | terms["provider"]["max_price"]
        lower = {k: usd for k, usd in asked.items() if type(usd) in (int, float) and usd < most[k]}
        changed["provider"] = own | {"max_price": most | lower}
    return changed
