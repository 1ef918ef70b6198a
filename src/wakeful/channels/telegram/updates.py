"""Turns Telegram's updates into arrivals."""

import re
from typing import Any

from wakeful.channels.channel import Incoming
from wakeful.domain.events import Arrival, MessageData

NAME = "telegram"
KINDS = ("message", "edited_message", "callback_query")
Json = dict[str, Any]

# An animation also has `document`, and a venue `location`, so the order counts.
_UNREADABLE = {
    "photo": "photo",
    "live_photo": "photo",
    "voice": "voice note",
    "audio": "sound file",
    "animation": "GIF",
    "video": "video",
    "video_note": "video message",
    "document": "file",
    "sticker": "sticker",
    "story": "story",
    "contact": "contact",
    "location": "location",
    "poll": "poll",
    "checklist": "checklist",
    "dice": "dice throw",
    "game": "game",
    "paid_media": "paid post",
    "rich_message": "rich message",
}
_ADDRESSED = re.compile(r"^(/\w+)@(\w+)")


def parse(update: Json, bot: Json) -> Incoming | None:
    """None for an update that no person wrote to this bot."""
    if press := update.get("callback_query"):
        if "message" not in press:
            return None
        where: Json = _where(press["message"]) | {"sender": str(press["from"]["id"])}
        text = press.get("data", "")
        return Incoming(Arrival(id=f"{bot['id']}:press:{press['id']}", text=text, **where))
    message = update.get("message") or update.get("edited_message")
    if not message or "from" not in message:
        return None

    text, quoted = _text(message), _replied_to(message)
    if _relayed(message):
        text, quoted = "", f"{quoted}\n{text}".strip()
    if addressed := _ADDRESSED.match(text):
        if addressed[2].lower() != bot.get("username", "").lower():
            return None
        text = addressed[1] + text[addressed.end() :]
    date = message.get("edit_date") or message.get("date", 0)
    data = MessageData(written_at=date) if date else MessageData()
    if "edited_message" in update:
        data["edited"] = True
    if unreadable := next((word for field, word in _UNREADABLE.items() if field in message), None):
        data["unreadable"] = unreadable
    arrival = Arrival(
        # Update ids start afresh after a silent week. With the date they never repeat.
        id=f"{bot['id']}:{update['update_id']}:{date}",
        key=f"{bot['id']}:{message['chat']['id']}:{message['message_id']}",
        text=text,
        quoted=quoted,
        data=data,
        sender=str(message["from"]["id"]),
        **_where(message),
    )
    return Incoming(arrival, group=message.get("media_group_id"))


def _where(message: Json) -> Json:
    chat = message["chat"]
    # An ordinary reply thread has an id too, but it is no topic.
    topic = f":{message['message_thread_id']}" if message.get("is_topic_message") else ""
    return {
        "channel": NAME,
        "type": "message",
        "conversation": f"{NAME}:{chat['id']}{topic}",
        "shared": chat.get("type", "private") != "private",
    }


def _relayed(message: Json) -> bool:
    return any(field in message for field in ("forward_origin", "forward_date", "via_bot"))


def _text(message: Json) -> str:
    entities = message.get("entities") or message.get("caption_entities") or []
    hidden = [entity["url"] for entity in entities if entity["type"] == "text_link"]
    text = "\n".join([message.get("text") or message.get("caption") or "", *hidden])
    return text.encode(errors="replace").decode()


def _replied_to(message: Json) -> str:
    return _text(message.get("quote") or message.get("reply_to_message") or {})
