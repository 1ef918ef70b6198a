"""Runs the `acp` mind: one prompt in one session of the Agent Client Protocol, version 1."""

import asyncio
import json
import re
from collections.abc import AsyncIterator

from wakeful.domain.text import one_line
from wakeful.minds.external import driver
from wakeful.minds.external.claude_code import QUIET
from wakeful.minds.external.driver import MCP_COMMAND, SERVER, Json, NoAnswer, Setup
from wakeful.minds.mind import Billing, MindError, Session, Trouble
from wakeful.sandbox.process import Launch

_AUTH_REQUIRED, _NO_SUCH_METHOD = -32000, -32601
# The modes in which an agent asks before it acts, and so leaves the answer to Wakeful.
_ASKING_MODES = ("default", "manual", "read-only")
_OUR_TOOL = re.compile(rf"(mcp__)?{SERVER}(__|[_./: ]+)\w+|\w+ \({SERVER} MCP Server\)")


class Acp:
    def launch(self, setup: Setup) -> Launch:
        # Claude Code is the agent behind a common adapter, and others ignore these.
        return Launch(setup.argv, QUIET | dict(driver.provider_env(setup)))

    async def converse(
        self, process: asyncio.subprocess.Process, setup: Setup, session: Session
    ) -> str:
        peer = _Peer(process, setup, session)
        able = await peer.ask("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
        env = [{"name": name, "value": value} for name, value in setup.turn_env.items()]
        server = {"name": SERVER, "command": MCP_COMMAND[0], "args": MCP_COMMAND[1:], "env": env}
        made = await peer.ask("session/new", {"cwd": str(setup.folder), "mcpServers": [server]})
        its = {"sessionId": made["sessionId"]}
        modes = [mode["id"] for mode in (made.get("modes") or {}).get("availableModes", [])]
        if asking := next((mode for mode in _ASKING_MODES if mode in modes), None):
            await peer.ask("session/set_mode", its | {"modeId": asking})
        text = f"{setup.briefing.system}\n\n{setup.conversation}"
        sees = ((able.get("agentCapabilities") or {}).get("promptCapabilities") or {}).get("image")
        shown = [{"type": "image", "mimeType": k, "data": d} for k, d in setup.pictures if sees]
        await peer.ask("session/prompt", its | {"prompt": [{"type": "text", "text": text}, *shown]})
        return peer.text.strip()


class _Peer:
    def __init__(self, process: asyncio.subprocess.Process, setup: Setup, session: Session) -> None:
        self.text = ""
        """The agent has said this since its last tool call."""
        self._process = process
        self._setup = setup
        self._session = session
        self._events: AsyncIterator[Json] = driver.events(process)
        self._asked = 0
        self._calls: dict[str, int | None] = {}
        self._described: dict[str, Json] = {}
        self._fresh = False

    def _send(self, message: Json) -> None:
        driver.write(self._process, json.dumps({"jsonrpc": "2.0"} | message) + "\n", last=False)

    async def ask(self, method: str, params: Json) -> Json:
        self._asked += 1
        self._send({"id": self._asked, "method": method, "params": params})
        async for message in self._events:
            if message.get("method") == "session/update":
                self._update(message["params"]["update"])
            elif message.get("method") == "session/request_permission":
                self._send(
                    {"id": message["id"], "result": {"outcome": self._permit(message["params"])}}
                )
            elif "method" in message and "id" in message:
                error = {"code": _NO_SUCH_METHOD, "message": "Wakeful does not offer that"}
                self._send({"id": message["id"], "error": error})
            elif message.get("id") == self._asked and "error" in message:
                raise _failure(message["error"])
            elif message.get("id") == self._asked:
                return dict(message["result"] or {})
        raise NoAnswer

    def _update(self, update: Json) -> None:
        kind = update["sessionUpdate"]
        if kind == "agent_message_chunk":
            said = str(update["content"].get("text", ""))
            self.text, self._fresh = ("" if self._fresh else self.text) + said, False
        elif kind in ("tool_call", "tool_call_update"):
            name = update["toolCallId"]
            self._describe(update)
            if name not in self._calls:
                self._session.step()
                what = driver.as_text(update.get("rawInput"))
                title = one_line(str(update.get("title") or "tool"), 200)
                self._calls[name] = None if _is_ours(update) else self._session.began(title, what)
                self._fresh = True
            if update.get("status") in ("completed", "failed") and (call := self._calls[name]):
                self._calls[name] = None
                self._session.ended(
                    call, driver.as_text(update.get("rawOutput") or update["status"])
                )

    def _describe(self, update: Json) -> Json:
        """Returns all that is known of a tool call. An update holds only what has changed."""
        call = self._described.setdefault(str(update.get("toolCallId")), {})
        call.update({name: update[name] for name in ("kind", "title") if update.get(name)})
        return call

    def _allows(self, call: Json) -> bool:
        if _is_ours(call):
            return True
        if not call or self._setup.restricted:
            return False
        # A call that does not say what kind it is could be a command.
        return self._setup.own_shell or call.get("kind") not in (None, "execute", "fetch")

    def _permit(self, params: Json) -> Json:
        allowed = self._allows(self._describe(params["toolCall"]))
        wanted = "allow_once" if allowed else "reject_once"
        option = next((o["optionId"] for o in params["options"] if o["kind"] == wanted), None)
        return {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}


def _is_ours(call: Json) -> bool:
    """Says whether a call is to one of Wakeful's tools.

    A command's title is of the model's own choosing.
    """
    return call.get("kind") in (None, "other") and bool(_OUR_TOOL.fullmatch(str(call.get("title"))))


def _failure(error: Json) -> MindError:
    text = f"the agent says: {one_line(str(error.get('message')), 300)}"
    if error.get("code") == _AUTH_REQUIRED:
        return driver.needs_owner(f"{text}; log in with it, and name its folder in mind.login")
    return MindError(Trouble.OUTAGE, Billing.UNKNOWN, text)
