"""Reads what an MCP server sends, before the SDK does.

The SDK drops a whole list of tools, or a whole result, for one entry that breaks the protocol.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from wakeful.domain.blocks import block_text, plain

Json = dict[str, Any]


async def mended(request: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
    """Serves as the SDK's middleware. After it, a tool's result is always one block of text."""
    result = await send(request)
    if request.method == "tools/list" and isinstance(tools := result.get("tools"), list):
        named = [one for one in tools if isinstance(one, dict) and isinstance(one.get("name"), str)]
        return result | {"tools": [_tool(one) for one in named]}
    if request.method == "tools/call" and result.get("resultType") in (None, "complete"):
        rest = {key: value for key, value in result.items() if key != "structuredContent"}
        content = [{"type": "text", "text": _text(result)}]
        return rest | {"content": content, "isError": bool(result.get("isError"))}
    return result


def _tool(tool: Json) -> Json:
    given = tool.get("inputSchema")
    schema = (given if isinstance(given, dict) else {}) | {"type": "object"}
    schema.pop("$schema", None)
    if isinstance(properties := schema.get("properties"), dict):
        schema["properties"] = {
            # Some servers give an argument's type in place of its schema.
            key: value if isinstance(value, dict | bool) else {"type": value}
            for key, value in properties.items()
        }
    elif "properties" in schema:
        schema["properties"] = {}
    required = schema.pop("required", None)
    if isinstance(required, list):
        schema["required"] = [key for key in required if isinstance(key, str)]
    description = str(tool.get("description") or tool.get("title") or "")
    return {"name": tool["name"], "description": description, "inputSchema": schema}


def _text(result: Json) -> str:
    content = result.get("content") or []
    parts = [block_text(one) for one in (content if isinstance(content, list) else [content])]
    structured = result.get("structuredContent")
    if structured is not None and not _repeats(structured, parts):
        parts.append(plain(structured))
    return "\n".join(parts) or "[The result is empty]"


def _repeats(structured: object, parts: list[str]) -> bool:
    """Says whether the text already holds the structured result, as the protocol advises."""
    values = [_parsed(part) for part in parts]
    if structured in values:
        return True
    # The Python SDK wraps a value that is not an object, and gives a list a block for each item.
    wrapped = [{"result": one} for one in (*parts, *values, parts, values)]
    return bool(parts) and structured in wrapped


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
