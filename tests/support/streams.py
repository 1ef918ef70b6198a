"""A whole response of each API as the server-sent events that would carry it."""

import asyncio
import json


def _messages(body, _):
    start = body | {
        "content": [],
        "stop_reason": None,
        "usage": body["usage"] | {"output_tokens": 1},
    }
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        elif block["type"] == "thinking":
            empty = {"thinking": ""}
            delta = {"type": "thinking_delta", "thinking": block["thinking"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    used = {"output_tokens": body["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": used}
    yield {"type": "message_stop"}


def _chat(body, request):
    [choice] = body["choices"]
    head = {"id": body["id"], "object": "chat.completion.chunk"}
    yield head | {"choices": [{"index": 0, "delta": choice["message"]}], "usage": None}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": body["usage"]}
    yield "[DONE]"


def _responses(body, _):
    yield {"type": "response.created", "response": body | {"output": [], "usage": None}}
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


AS_EVENTS = {"/v1/messages": _messages, "/v1/chat/completions": _chat, "/v1/responses": _responses}


async def served(events, gate):
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
        while gate and not gate.is_set():
            await asyncio.sleep(0.01)
