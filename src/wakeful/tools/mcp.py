"""Connects to the owner's MCP servers, lists their tools and calls them."""

import asyncio
import logging
import os
from collections.abc import Mapping
from contextlib import AsyncExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from wakeful.config.grants import McpSettings
from wakeful.config.secrets import Secrets
from wakeful.domain.errors import BadInput

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 30
_CALL_SECONDS = 300
_RETRY_SECONDS = 300
Listings = dict[McpSettings, tuple[float, list[Any] | None]]
"""For each server, when it was asked for its tools, and the tools if it answered."""


class Servers:
    """One turn's connections. Each is made when it is first needed."""

    def __init__(self, settings: Mapping[str, McpSettings], secrets: Secrets, home: Path) -> None:
        self._settings = settings
        self._secrets = secrets
        self._home = home
        self._held: dict[str, tuple[asyncio.Task[None], asyncio.Future[Any]]] = {}

    async def _hold(self, server: McpSettings, ready: asyncio.Future[Any]) -> None:
        """Keeps a connection open, in a task of its own that the SDK cancels if the server dies."""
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

    def is_safe(self, name: str, tool: str) -> bool:
        """Says whether the owner has listed a server's tool under `safe`."""
        return any(fnmatchcase(tool, pattern) for pattern in self._settings[name].safe)

    async def listing(self, name: str) -> list[Any]:
        return list((await self._use(name, "list_tools")).tools)

    async def call(self, name: str, tool: str, arguments: dict[str, Any]) -> tuple[bool, str]:
        result = await self._use(name, "call_tool", tool, arguments)
        parts = [getattr(part, "text", f"[{part.type}]") for part in result.content]
        return not result.is_error, self._secrets.redact("\n".join(parts))

    async def list_missing(self, known: Listings, now: float) -> None:
        """Adds to `known` the tools of each server that it lacks.

        `known` outlasts the turn, so later turns start a server only when they call it.
        """
        for name, server in self._settings.items():
            at, listed = known.get(server, (0, None))
            if listed is None and now - at >= _RETRY_SECONDS:
                try:
                    listed = await self.listing(name)
                except BadInput as error:
                    log.warning("Its tools are left out: %s", error)
                known[server] = (now, listed)

    async def close(self) -> None:
        for task, _ in self._held.values():
            task.cancel()
        await asyncio.gather(*(task for task, _ in self._held.values()), return_exceptions=True)
