"""Turns a message into styled text for a chat, with outside text's links made inert."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import pyromark
from telegramify_markdown import MessageEntity, convert, split_entities, utf16_len

from wakeful.domain.messages import Message
from wakeful.domain.text import printable, split_links, tappable

CODE = ("code", "pre")
Piece = tuple[str, list[MessageEntity]]


@dataclass(frozen=True)
class Run:
    """Holds text in one style."""

    text: str
    styles: frozenset[str]
    url: str | None = None


def pieces(message: Message, limit: int) -> list[Piece]:
    """Splits a message into styled pieces of at most `limit` UTF-16 units."""
    text = printable(message.text)
    entities: list[MessageEntity] = []
    if message.kind.from_model:
        plain, found = convert(_escape_html(text), latex_escape=False)
        if plain.strip():
            text, entities = plain, [entity for entity in found if _wanted(entity, message)]
    if message.outside:
        entities = _inert(text, entities, message.links)
    return list(split_entities(text, entities, limit))


def runs(text: str, entities: list[MessageEntity]) -> Iterator[Run]:
    """Yields the text in runs of one style.

    A URL outside code is a run of its own, since not every chat finds links by itself.
    """
    data = text.encode("utf-16-le")
    edges = {0, len(data) // 2, *(edge for e in entities for edge in (e.offset, _end(e)))}
    for start, end in pairwise(sorted(edges)):
        over = [entity for entity in entities if entity.offset <= start < _end(entity)]
        part = data[2 * start : 2 * end].decode("utf-16-le", errors="replace")
        styles = frozenset(entity.type for entity in over)
        url = next((entity.url for entity in over if entity.url), None)
        if url or not styles.isdisjoint(CODE):
            yield Run(part, styles, url)
        else:
            yield from (Run(bit, styles, bit if live else None) for bit, live in split_links(part))


def _escape_html(markdown: str) -> str:
    """Escapes the HTML in Markdown.

    The converter drops whatever looks like a tag, such as the end of `List<int>`.
    """
    data = markdown.encode()
    parts, done = [], 0
    for event, where in pyromark.events_with_range(markdown):
        if isinstance(event, dict) and ("Html" in event or "InlineHtml" in event):
            start, end = where["start"], where["end"]
            parts += [data[done:start], data[start:end].replace(b"<", b"&lt;")]
            done = end
    return b"".join([*parts, data[done:]]).decode()


def _wanted(entity: MessageEntity, message: Message) -> bool:
    if entity.url is None:
        return entity.custom_emoji_id is None
    web = entity.url.startswith(("http://", "https://"))
    return web and (not message.outside or entity.url in message.links)


def _inert(text: str, entities: list[MessageEntity], live: Collection[str]) -> list[MessageEntity]:
    """Marks as code each link that is not in `live`.

    Telegram finds links by itself, except in code, and code may overlap no other style.
    """
    offsets = [0, *accumulate(map(utf16_len, text))]
    for first, last in tappable(text, live):
        start, end = offsets[first], offsets[last]
        touched = [e for e in entities if e.offset < end and start < e.offset + e.length]
        if any(e.type in CODE and e.offset <= start and end <= _end(e) for e in touched):
            continue
        for entity in touched:
            if entity.type in CODE:
                start, end = min(start, entity.offset), max(end, _end(entity))
        entities = [e for e in entities if not (e.offset < end and start < _end(e))]
        entities.append(MessageEntity("code", start, end - start))
    return sorted(entities, key=lambda entity: entity.offset)


def _end(entity: MessageEntity) -> int:
    return entity.offset + entity.length
