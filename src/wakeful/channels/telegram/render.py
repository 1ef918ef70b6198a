"""Turns a message into the bodies of sendMessage calls."""

from collections.abc import Collection
from itertools import accumulate
from typing import Any

import pyromark
from telegramify_markdown import MessageEntity, convert, split_entities, utf16_len

from wakeful.domain.messages import Message
from wakeful.domain.text import printable, tappable

_LIMIT = 4096
_CODE = ("code", "pre")


def render(message: Message) -> list[dict[str, Any]]:
    text = printable(message.text)
    entities: list[MessageEntity] = []
    if message.kind.from_model:
        plain, found = convert(_escape_html(text), latex_escape=False)
        if plain.strip():
            text, entities = plain, [entity for entity in found if _wanted(entity, message)]
    if message.outside:
        entities = _inert(text, entities, message.links)
    parts: list[dict[str, Any]] = [
        {
            "text": piece,
            "entities": [entity.to_dict() for entity in within],
            "link_preview_options": {"is_disabled": True},
        }
        for piece, within in split_entities(text, entities, _LIMIT)
    ]
    if message.buttons and parts:
        row = [{"text": label, "callback_data": command} for label, command in message.buttons]
        parts[-1]["reply_markup"] = {"inline_keyboard": [row]}
    return parts


def without_markup(part: dict[str, Any]) -> dict[str, Any]:
    """For when Telegram refuses the markup. Code stays, because it keeps links inert."""
    code = [entity for entity in part["entities"] if entity["type"] in _CODE]
    return part | {"entities": code}


def _escape_html(markdown: str) -> str:
    """The converter drops whatever looks like a tag, such as the end of `List<int>`."""
    data = markdown.encode()
    pieces, done = [], 0
    for event, where in pyromark.events_with_range(markdown):
        if isinstance(event, dict) and ("Html" in event or "InlineHtml" in event):
            start, end = where["start"], where["end"]
            pieces += [data[done:start], data[start:end].replace(b"<", b"&lt;")]
            done = end
    return b"".join([*pieces, data[done:]]).decode()


def _wanted(entity: MessageEntity, message: Message) -> bool:
    if entity.url is None:
        return entity.custom_emoji_id is None
    web = entity.url.startswith(("http://", "https://"))
    return web and (not message.outside or entity.url in message.links)


def _inert(text: str, entities: list[MessageEntity], live: Collection[str]) -> list[MessageEntity]:
    """Telegram finds links by itself, except in code, and code may overlap no other style."""
    offsets = [0, *accumulate(map(utf16_len, text))]
    for first, last in tappable(text, live):
        start, end = offsets[first], offsets[last]
        touched = [e for e in entities if e.offset < end and start < e.offset + e.length]
        if any(e.type in _CODE and e.offset <= start and end <= _end(e) for e in touched):
            continue
        for entity in touched:
            if entity.type in _CODE:
                start, end = min(start, entity.offset), max(end, _end(entity))
        entities = [e for e in entities if not (e.offset < end and start < _end(e))]
        entities.append(MessageEntity("code", start, end - start))
    return sorted(entities, key=lambda entity: entity.offset)


def _end(entity: MessageEntity) -> int:
    return entity.offset + entity.length
