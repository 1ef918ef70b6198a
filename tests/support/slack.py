"""A stand-in for Slack's Web API and Socket Mode, with the scopes of the shipped manifest."""

import html
import json
from pathlib import Path

from aiohttp import web

from tests.support.sockets import Served
from tests.support.telegram import units

MANIFEST = json.loads((Path(__file__).parents[2] / "docs/guides/slack-manifest.json").read_text())
OWNER, VIP, BOT = "U0OWNER", "U0VIP", "U0BOT"


class Slack(Served):
    name = "slack"
    limit = 4000

    def __init__(self, clock):
        self.secrets = {"SLACK_BOT_TOKEN": "xoxb-made-up-1", "SLACK_APP_TOKEN": "xapp-made-up-1"}
        self.scopes = list(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.messages, self.acknowledged, self.envelopes = [], [], 0
        self.others, self.limited, self.history_calls = 0, False, 0
        super().__init__(clock)
        self.settings = {"slack": {"api_url": f"{self.url}/api", "owners": [OWNER], "vips": [VIP]}}

    @property
    def texts(self):
        return [*map(_shown, self.sent)]

    def add(self, text, user="U0STRANGER", channel="C1", live=True, **fields):
        stamp = max(self.clock(), *(float(m["ts"]) + 1e-5 for m in self.messages[-1:]), 0)
        message = {"type": "message", "channel": channel, "user": user, "text": text}
        self.messages.append(message := message | {"ts": f"{stamp:.6f}"} | fields)
        if live:
            self.deliver("events_api", {"event": message})
        return message

    def tell(self, text, **fields):
        return self.add(text, OWNER, f"D{OWNER}", **fields)

    def tell_with(self, text, name, data):
        self.file, file = data, {"name": name, "size": len(data), "url_private": f"{self.url}/file"}
        self.tell(text, subtype="file_share", files=[file])

    def repeat(self, **fields):
        self.deliver("events_api", {"event": self.messages[-1]}, retry_attempt=1, **fields)

    def add_malformed(self):
        self.deliver("events_api", {"event": {"type": "message", "channel": "C1"}})
        self.add("odd", user_profile={"real_name": "\ud83d"})
        self.add("odd", files=[None])

    def press(self):
        value = self.sent[-1]["blocks"][-1]["elements"][0]["value"]
        action = {"value": value, "action_ts": "1.2"}
        self.deliver(
            "interactive", {"type": "block_actions", "user": {"id": OWNER}, "actions": [action]}
        )

    def deliver(self, type, payload, **fields):
        self.envelopes += 1
        self.push({"envelope_id": str(self.envelopes), "type": type, "payload": payload} | fields)

    async def converse(self, socket, transport):
        self.sockets.append((socket, transport))
        await socket.send_json({"type": "hello", "num_connections": 1 + self.others})
        async for frame in socket:
            self.acknowledged.append(frame.json()["envelope_id"])

    async def api(self, request):
        method = request.match_info["path"]
        as_json = request.content_type == "application/json"
        given = await request.json() if as_json else dict(await request.post())
        kind = "xapp" if method == "apps.connections.open" else "xoxb"
        if self.down:
            return web.Response(status=503, text=str(dict(request.headers)))
        if request.headers["authorization"] != f"Bearer {kind}-made-up-1":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        self.history_calls += method == "conversations.history"
        if (self.limited and method == "conversations.history") or (
            self.refusing == "rate" and method == "chat.postMessage"
        ):
            limited = {"ok": False, "error": "ratelimited"}
            return web.json_response(limited, status=429, headers={"Retry-After": "600"})
        if error := self._error(method, given):
            return web.json_response({"ok": False, "error": error})
        headers = {"x-oauth-scopes": ",".join(self.scopes)}
        return web.json_response({"ok": True} | self._answer(method, given), headers=headers)

    def _error(self, method, given):
        if method.startswith("files.") and self.refusing == "file":
            return "file_uploads_disabled"
        if method in ("chat.update", "chat.delete") and not self._posted_as(given):
            return "message_not_found"
        if method not in ("chat.postMessage", "chat.update"):
            return None
        blocks = given.get("blocks", [])
        buttons = [one for block in blocks[1:] for one in block["elements"]]
        if (
            (blocks and self.refusing == "styles")
            or len(blocks) > 50
            or any(len(one["value"]) > 2000 or len(one["text"]["text"]) > 75 for one in buttons)
            or (blocks and not all(one["text"] for one in elements(given)))
        ):
            return "invalid_blocks"
        if units(_shown(given)) > self.limit:
            return "msg_too_long"
        return {"place": "is_archived", "unknown": "something_new"}.get(self.refusing)

    def _posted_as(self, given):
        message = self.posted[int(float(given["ts"])) - 1]
        there = message["channel"] == given["channel"] and any(one is message for one in self.sent)
        return message if there else None

    def _answer(self, method, given):
        if method == "auth.test":
            return {
                "user_id": BOT,
                "user": "wakeful",
                "team": "Test",
                "url": "https://test.slack.com/",
            }
        if method == "apps.connections.open":
            return {"url": self.url.replace("http", "ws") + "/socket"}
        if method == "conversations.open":
            return {"channel": {"id": f"D{given['users']}"}}
        if method == "chat.postMessage":
            self.sent.append(given)
            self.posted.append(given)
            return {"channel": given["channel"], "ts": f"{len(self.posted)}.000000"}
        if method == "chat.update":
            self._posted_as(given).update(given)
            self.edits.append(given)
            return {}
        if method == "chat.delete":
            gone = self._posted_as(given)
            self.sent[:] = [one for one in self.sent if one is not gone]
            return {}
        if method.startswith("files."):
            assert "length" in given or (json.loads(given["files"]) and given["channel_id"])
            return {"upload_url": f"{self.url}/file", "file_id": "F1"}
        if method == "users.conversations":
            return {"channels": [{"id": chat} for chat in {m["channel"] for m in self.messages}]}
        there = [m for m in self.messages if m["channel"] == given["channel"]]
        latest = {m["thread_ts"]: {"latest_reply": m["ts"]} for m in there if "thread_ts" in m}
        found = [
            {k: v for k, v in m.items() if k != "channel"} | latest.get(m["ts"], {})
            for m in reversed(there)
            if m.get("thread_ts") == given.get("ts") and float(m["ts"]) > float(given["oldest"])
        ]
        end = int(given.get("cursor", 0)) + 50
        more = {"next_cursor": str(end) if end < len(found) else ""}
        return {"messages": found[end - 50 : end], "response_metadata": more}


def _shown(sent):
    if "blocks" in sent:
        return "".join(element["text"] for element in elements(sent))
    return html.unescape(sent["text"])


def elements(sent):
    return sent["blocks"][0]["elements"][0]["elements"]
