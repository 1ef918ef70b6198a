"""The tools of the owner's MCP servers. What they return is outside text."""

import asyncio
import logging
import os
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from wakeful.config.grants import McpSettings
from wakeful.config.secrets import Secrets
from wakeful.domain.approvals import OtherAction
from wakeful.domain.errors import BadInput
from wakeful.domain.text import clip, one_line, quote
from wakeful.tools.approvals import ask
from wakeful.tools.tool import Result, Scope, Tool

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 30
_CALL_SECONDS = 300
_RETRY_SECONDS = 300
Listings = dict[McpSettings, tuple[float, list[Any] | None]]


class _Anything(BaseModel):
    model_config = ConfigDict(extra="allow")


class Servers:
    """One turn's connections. Each is made when it is first needed."""

    def __init__(self, settings: Mapping[str, McpSettings], secrets: Secrets, home: Path) -> None:
        self._settings = settings
        self._secrets = secrets
        self._home = home
        self._held: dict[str, tuple[asyncio.Task[None], asyncio.Future[Any]]] = {}

    async def _hold(self, server: McpSettings, ready: asyncio.Future[Any]) -> None:
        """In a task of its own, which the SDK cancels if the server dies."""
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        async with AsyncExitStack() as stack:
            if server.url:
                token = self._secrets.get(server.token_env or "")
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                http = httpx2.AsyncClient(headers=headers, timeout=_CALL_SECONDS)
                await stack.enter_async_context(http)
                transport = streamable_http_client(server.url, http_client=http)
            else:
                program, *words = map(os.path.expanduser, server.command)
                env = self._secrets.for_command({}, server.secrets)
                started = StdioServerParameters(
                    command=program, args=words, env=env, cwd=self._home
                )
                transport = stdio_client(started, stack.enter_context(open(os.devnull, "w")))  # noqa: SIM115
            ready.set_result(await stack.enter_async_context(Client(transport)))
            await asyncio.Event().wait()

    async def _client(self, name: str) -> Any:
        if name not in self._settings:
            raise BadInput(f"there is no [mcp.{name}] in wakeful.toml")
        if name not in self._held:
            ready = asyncio.get_running_loop().create_future()
            self._held[name] = (asyncio.create_task(self._hold(self._settings[name], ready)), ready)
        task, ready = self._held[name]
        await asyncio.wait([task, ready], timeout=_CONNECT_SECONDS, return_when="FIRST_COMPLETED")
        if task.done() and isinstance(task.exception(), ImportError):
            raise BadInput("MCP servers need the mcp package; install wakeful[mcp]")
        if task.done() or not ready.done():
            raise BadInput(f"the MCP server {name} does not answer; check [mcp.{name}]")
        return ready.result()

    async def _use(self, name: str, method: str, *arguments: Any) -> Any:
        client = await self._client(name)
        try:
            return await asyncio.wait_for(getattr(client, method)(*arguments), _CALL_SECONDS)
        except Exception as error:  # noqa: BLE001 - its message would be outside text
            raise BadInput(f"the MCP server {name} failed ({type(error).__name__})") from None

    async def listing(self, name: str) -> list[Any]:
        return list((await self._use(name, "list_tools")).tools)

    async def call(self, name: str, tool: str, arguments: dict[str, Any]) -> tuple[bool, str]:
        result = await self._use(name, "call_tool", tool, arguments)
        parts = [getattr(part, "text", f"[{part.type}]") for part in result.content]
        return not result.is_error, self._secrets.redact("\n".join(parts))

    async def tools(self, known: Listings, now: float) -> dict[str, Tool]:
        """`known` outlasts the turn, so that a server is started only when it is called."""
        found = {}
        for name, server in self._settings.items():
            at, listed = known.get(server, (0, None))
            if listed is None and now - at >= _RETRY_SECONDS:
                try:
                    listed = await self.listing(name)
                except BadInput as error:
                    log.warning("Its tools are left out: %s", error)
                known[server] = (now, listed)
            for tool in listed or []:
                full = re.sub(r"[^A-Za-z0-9_-]", "_", f"{name}_{tool.name}")[:48]
                run, about = (
                    partial(self._run, name, tool.name, full),
                    one_line(tool.description or "", 1000),
                )
                found[full] = Tool(
                    full, about, _Anything, run, effects=True, schema=tool.input_schema
                )
        return found

    async def _run(self, name: str, tool: str, full: str, scope: Scope, given: _Anything) -> Result:
        arguments = given.model_dump()
        safe = any(fnmatchcase(tool, pattern) for pattern in self._settings[name].safe)
        if (
            scope.turn.exposed
            and not safe
            and not any(fnmatchcase(full, p) for p in scope.grant.tools)
        ):
            action = OtherAction(
                tool="mcp", arguments={"server": name, "name": tool, "with": arguments}
            )
            with scope.store.write() as tx:
                return ask(tx, scope, action)
        worked, text = await self.call(name, tool, arguments)
        head = "" if worked else "Error:\n"
        return Result(
            head + quote(clip(text, scope.room)), exposes=True, original=not scope.turn.exposed
        )

    async def close(self) -> None:
        for task, _ in self._held.values():
            task.cancel()
        await asyncio.gather(*(task for task, _ in self._held.values()), return_exceptions=True)
