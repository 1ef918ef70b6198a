"""An MCP server that sends what a JSON file says, also where that breaks the protocol.

The file has `pages` of tools, and `answers` by tool. Any other tool returns its name and arguments.
"""

import json
import sys
from pathlib import Path

script = json.loads(Path(sys.argv[1]).read_text())


def answer(method, params):
    if method in script:
        return script[method]
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "peer", "version": "1"}}
        return {"result": about | {"protocolVersion": "2025-06-18"}}
    if method == "tools/list":
        number = int(params.get("cursor", 0))
        more = {"nextCursor": str(number + 1)} if number + 1 < len(script["pages"]) else {}
        return {"result": {"tools": script["pages"][number]} | more}
    if method == "tools/call":
        echo = json.dumps([params["name"], params["arguments"]])
        usual = {"result": {"content": [{"type": "text", "text": echo}]}}
        return script["answers"].get(params["name"], usual)
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        reply = answer(request["method"], request.get("params") or {})
        if reply == "exit":
            sys.exit(1)
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
