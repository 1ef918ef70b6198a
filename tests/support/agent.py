"""A small agent for the `command` mind, with a shell of its own and Wakeful's tools."""

import json
import os
import subprocess
import sys
import urllib.request

messages = [{"role": "user", "content": sys.stdin.read()}]
while True:
    request = urllib.request.Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        json.dumps({"model": os.environ["OPENAI_MODEL"], "messages": messages}).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
    )
    with urllib.request.urlopen(request) as response:
        messages.append(message := json.load(response)["choices"][0]["message"])
    if not message.get("tool_calls"):
        print(message["content"] or "")
        break
    for call in message["tool_calls"]:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        command = ["wakeful", "tool", name, arguments]
        if name == "own_shell":
            command = ["/bin/sh", "-c", json.loads(arguments)["command"]]
        elif name == "notify":
            command = ["wakeful", "notify", json.loads(arguments)["text"]]
        done = subprocess.run(command, capture_output=True, text=True)
        messages.append(
            {"role": "tool", "tool_call_id": call["id"], "content": done.stdout + done.stderr}
        )
