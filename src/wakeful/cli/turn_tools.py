"""Lets an external agent reach its turn's tools. These commands never open the home."""

import http.client
import json
import os
import sys
import threading
from typing import Any
from urllib.parse import quote

import click

from wakeful.domain.errors import BadInput, WakefulError

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_PARSE_ERROR, _NO_SUCH_METHOD, _INTERNAL_ERROR = -32700, -32601, -32603
Json = dict[str, Any]


def _address() -> tuple[str, str]:
    url, token = (os.environ.get(f"WAKEFUL_TURN_{name}") for name in ("URL", "TOKEN"))
    if not url or not token:
        raise BadInput("this works only inside a turn; from a script, use `wakeful emit`")
    return url.removeprefix("http://"), token


def _ask(path: str, arguments: str | None = None) -> Any:
    host, token = _address()
    connection = http.client.HTTPConnection(host)
    try:
        body = None if arguments is None else arguments.encode()
        connection.request("POST" if body is not None else "GET", path, body, {"x-api-key": token})
        response = connection.getresponse()
        answer = json.loads(response.read())
    except (OSError, ValueError, http.client.HTTPException):
        raise WakefulError("this turn is over") from None
    finally:
        connection.close()
    if response.status != 200:
        raise WakefulError(answer["error"]["message"].removeprefix("Wakeful: "))
    return answer


def _call(name: str, arguments: str) -> str:
    return str(_ask(f"/tools/{quote(name)}", arguments))


def _print(result: str, *, aside: bool = False) -> None:
    if result.startswith("Error:"):
        raise WakefulError(result.removeprefix("Error:").strip())
    click.echo(result, err=aside)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@click.option("--key", default="", help="An incident's key: it is told once.")
@click.option("--resolved", is_flag=True, help="That incident is over.")
def notify(text: tuple[str, ...], key: str, resolved: bool) -> None:
    """A TEXT of - is read from standard input."""
    message = sys.stdin.read() if text == ("-",) else " ".join(text)
    arguments = json.dumps({"text": message, "key": key, "resolved": resolved})
    # Standard output may well be the agent's reply.
    _print(_call("notify", arguments), aside=True)


@click.command()
@click.argument("name", required=False)
@click.argument("arguments", metavar="[JSON]", default="{}")
def tool(name: str | None, arguments: str) -> None:
    """With no NAME, prints the tools and their schemas."""
    if name:
        _print(_call(name, sys.stdin.read() if arguments == "-" else arguments))
    else:
        click.echo("\n".join(map(json.dumps, _ask("/tools"))))


def _result(method: str, params: Json) -> Json | None:
    """Answers one MCP request. The SDK would make every turn wait a second for it to load."""
    if method == "initialize":
        wanted = params.get("protocolVersion")
        return {
            "protocolVersion": wanted if wanted in _VERSIONS else _VERSIONS[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "wakeful", "version": "1"},
        }
    if method == "tools/list":
        tools = [
            {"name": one["name"], "description": one["description"], "inputSchema": one["schema"]}
            for one in _ask("/tools")
        ]
        return {"tools": tools}
    if method == "tools/call":
        text = _call(params["name"], json.dumps(params.get("arguments") or {}))
        return {"content": [{"type": "text", "text": text}], "isError": text.startswith("Error:")}
    return {} if method == "ping" else None


@click.command()
def mcp() -> None:
    """Speaks MCP on standard input and output."""
    _address()
    writing = threading.Lock()

    def answer(line: bytes) -> None:
        reply: Json = {"jsonrpc": "2.0", "id": None}
        try:
            message = json.loads(line)
            if "id" not in message or "method" not in message:
                return
            reply["id"] = message["id"]
            result = _result(message["method"], message.get("params") or {})
            unknown = {"error": {"code": _NO_SUCH_METHOD, "message": "Method not found"}}
            reply |= unknown if result is None else {"result": result}
        except WakefulError as error:
            reply["error"] = {"code": _INTERNAL_ERROR, "message": str(error)}
        except (ValueError, LookupError, TypeError, AttributeError):
            reply["error"] = {"code": _PARSE_ERROR, "message": "That is not an MCP request"}
        with writing:
            print(json.dumps(reply), flush=True)

    for line in filter(bytes.strip, sys.stdin.buffer):
        # A long command must not hold up a ping.
        threading.Thread(target=answer, args=[line]).start()
