"""Offers the tools of the owner's MCP servers to a turn. What they return is outside text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict

from wakeful.config.grants import McpSettings
from wakeful.domain.approvals import OtherAction
from wakeful.domain.text import clip, one_line, quote
from wakeful.policy.permissions import Act
from wakeful.tools.approvals import ask
from wakeful.tools.mcp import Listings
from wakeful.tools.tool import Result, RunProgram, Scope, Tool, TurnScope


class _Anything(BaseModel):
    model_config = ConfigDict(extra="allow")


def listed(servers: Mapping[str, McpSettings], listings: Listings) -> Iterator[Tool]:
    """Yields a tool for each one that a server has listed."""
    for server, settings in servers.items():
        _, tools = listings.get(settings, (0, None))
        for tool in tools or []:
            yield replace(
                ANY_TOOL,
                name=_full_name(server, tool.name),
                description=one_line(tool.description or "", 1000),
                run=partial(_call, server=server, name=tool.name),
                schema=tool.input_schema,
            )


def _full_name(server: str, name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}_{name}")[:48]


async def _call(scope: Scope, given: _Anything, server: str = "", name: str = "") -> Result:
    arguments, full_name = given.model_dump(), _full_name(server, name)
    granted = any(fnmatchcase(full_name, pattern) for pattern in scope.grant.tools)
    act = Act.CALL_SAFE_MCP_TOOL if scope.servers.is_safe(server, name) else Act.CALL_MCP_TOOL
    ruling = scope.allow_or_ask(act, granted=granted)
    if ruling.asks:
        stored = {"server": server, "name": name, "with": arguments}
        return ask(scope, ruling, OtherAction(tool="mcp", arguments=stored))
    worked, text = await scope.servers.call(server, name, arguments)
    head = "" if worked else "Error:\n"
    return Result(
        head + quote(clip(text, scope.room)), exposes=True, original=not scope.turn.exposed
    )


async def _call_approved(scope: TurnScope, stored: dict[str, Any]) -> tuple[bool, str]:
    return await scope.servers.call(stored["server"], stored["name"], stored["with"])


ANY_TOOL = Tool(
    "mcp",
    "",
    _Anything,
    _call,
    effects=True,
    describe=lambda stored: f"call `{stored['name']}` on the MCP server `{stored['server']}`",
    run_approved=RunProgram(_call_approved),
    action_name="mcp",
)
"""What the servers' tools have in common. It runs their approvals, and is never offered itself."""
