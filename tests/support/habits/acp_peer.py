"""An ACP agent that follows the script in a JSON file, and logs all that it is sent.

For a method, the script lists the messages to send. One with a `result` or an `error` and no `id`
answers that request, or the prompt after a `session/cancel`. "wait" waits for the client's answer.
"""

import json
import signal
import sys
from pathlib import Path

script = {
    "initialize": [{"result": {"protocolVersion": 1}}],
    "session/new": [{"result": {"sessionId": "s"}}],
    "session/cancel": [{"result": {"stopReason": "cancelled"}}],
} | json.loads(Path(sys.argv[1]).read_text())


def receive():
    if not (line := sys.stdin.readline()):
        sys.exit()
    with Path("wiki/agent.log").open("a") as log:
        log.write(line)
    return json.loads(line)


signal.signal(signal.SIGINT, signal.SIG_DFL)
# Real agents print banners and log lines between their messages.
print('Loaded cached credentials.\n{"level": "warn", "error": "telemetry is off"}', flush=True)
last_ids = {}
while True:
    message = receive()
    if not (method := message.get("method")):
        continue
    last_ids[method] = message.get("id")
    answered = last_ids["session/prompt" if method == "session/cancel" else method]
    for step in script.get(method, [{"result": {}}]):
        if step == "wait":
            receive()
        else:
            head = {"jsonrpc": "2.0"} if "method" in step else {"jsonrpc": "2.0", "id": answered}
            print(json.dumps(head | step), flush=True)
