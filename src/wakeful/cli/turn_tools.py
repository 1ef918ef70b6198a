"""Lets an external agent reach its turn's tools. These commands never open the home."""

import http.client
import json
import os
import sys
import threading
from typing import Any
from urllib.parse import quote

import click

from wakeful.domain.decoding import decoded
from wakeful.domain.errors import BadInput, WakefulError

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD = -32700, -32600, -32601
_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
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
@click.option("--key", default="", help="A name for the trouble, so that the owner is told once.")
@click.option("--resolved", is_flag=True, help="Say that this trouble is over.")
def notify(text: tuple[str, ...], key: str, resolved: bool) -> None:
    """A TEXT of - is read from standard input. From an ordinary script, use `wakeful emit`.

    \b
    Example:
      wakeful notify "The backup failed" --key backup
    """
    message = decoded(sys.stdin.buffer.read()) if text == ("-",) else " ".join(text)
    arguments = json.dumps({"text": message, "key": key, "resolved": resolved})
    # Standard output may well be the agent's reply.
    _print(_call("notify", arguments), aside=True)


@click.command()
@click.argument("name", required=False)
@click.argument("arguments", metavar="[JSON]", default="{}")
def tool(name: str | None, arguments: str) -> None:
    """JSON holds the tool's arguments. With no NAME, it prints the tools and their schemas.

    \b
    Example:
      wakeful tool notify '{"text": "Done"}'
    """
    if name:
        _print(_call(name, decoded(sys.stdin.buffer.read()) if arguments == "-" else arguments))
    else:
        click.echo("\n".join(map(json.dumps, _ask("/tools"))))


class _RequestError(Exception):
    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


def _result(method: str, params: Json) -> Json:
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
        name, arguments = params.get("name"), params.get("arguments") or {}
        if not isinstance(name, str) or not isinstance(arguments, dict):
            raise _RequestError(_INVALID_PARAMS, "A call needs a name, and arguments as an object")
        text = _call(name, json.dumps(arguments))
        return {"content": [{"type": "text", "text": text}], "isError": text.startswith("Error:")}
    if method == "ping":
        return {}
    raise _RequestError(_NO_SUCH_METHOD, "Method not found")


def _error(request_id: object, code: int, text: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}}


def _reply(message: object) -> Json | None:
    """Returns the reply to one message. A notification or a response gets none."""
    if not isinstance(message, dict):
        return _error(None, _INVALID_REQUEST, "That is not an MCP request")
    if "id" not in message or "result" in message or "error" in message:
        return None
    method, params = message.get("method"), message.get("params") or {}
    if not isinstance(method, str) or not isinstance(params, dict):
        return _error(message["id"], _INVALID_REQUEST, "That is not an MCP request")
    try:
        return {"jsonrpc": "2.0", "id": message["id"], "result": _result(method, params)}
    except _RequestError as error:
        return _error(message["id"], error.code, str(error))
    except (WakefulError, UnicodeError) as error:
        return _error(message["id"], _INTERNAL_ERROR, str(error))


def _reply_to_line(line: bytes) -> Json | list[Json] | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return _error(None, _PARSE_ERROR, "That is not JSON")
    # Version 2025-03-26 lets a client send a batch.
    if isinstance(message, list) and message:
        return list(filter(None, map(_reply, message)))
    return _reply(message)


@click.command()
def mcp() -> None:
    """Speaks MCP on standard input and output."""
    _address()
    writing = threading.Lock()

    def answer(line: bytes) -> None:
        if reply := _reply_to_line(line):
            with writing:
                print(json.dumps(reply), flush=True)

    for line in filter(bytes.strip, sys.stdin.buffer):
        # A long command must not hold up a ping.
        threading.Thread(target=answer, args=[line]).start()
