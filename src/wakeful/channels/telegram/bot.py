"""The Telegram channel: long polling that confirms only what is stored, and sending."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx2

from wakeful.channels.channel import ChannelError, Failure, Incoming
from wakeful.channels.telegram.render import render, without_markup
from wakeful.channels.telegram.updates import KINDS, NAME, Json, parse
from wakeful.config.settings import TelegramSettings
from wakeful.domain.messages import Message
from wakeful.domain.text import one_line

log = logging.getLogger(__name__)

_POLL_SECONDS = 50
_CALL_SECONDS = 20
_CONNECT_SECONDS = 8
_COURTESY_SECONDS = 3
_NOT_WRITTEN = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_FIXES = {
    401: "check the bot token in .env",
    404: "check the bot token in .env",
    409: "another program polls this bot, or it has a webhook; stop that, or use another bot",
    403: "open the bot's chat and press Start",
}


class Refused(ChannelError):
    """Telegram's answer 400: the request is wrong as it stands."""

    def __init__(self, text: str, parameters: Json) -> None:
        super().__init__(Failure.PERMANENT, text)
        self.parameters = parameters


class Telegram:
    name = NAME
    keeps = 86400.0

    def __init__(self, settings: TelegramSettings, token: str | None, client: httpx2.AsyncClient):
        self._settings = settings
        self._token = token
        self._client = client
        self._bot: Json = {}
        self._offset: int | None = None
        self._batch: list[Json] = []

    async def connect(self, commands: Mapping[str, str]) -> str:
        self._bot = await self._call("getMe", {})
        if commands:
            menu = [{"command": name, "description": text} for name, text in commands.items()]
            await self._courtesy("setMyCommands", {"commands": menu})
        return f"@{self._bot.get('username')}"

    async def receive(self, *, wait: bool) -> Sequence[Incoming] | None:
        seconds = _POLL_SECONDS if wait else 0
        body: Json = {"timeout": seconds, "allowed_updates": KINDS}
        if self._offset is not None:
            body["offset"] = self._offset
        self._batch = await self._call("getUpdates", body, seconds + _CALL_SECONDS / 2)
        # The offset has done its work. Kept, it would hide ids that start lower after a week.
        self._offset = None
        if not self._batch:
            return None
        return [incoming for update in self._batch if (incoming := self._parse(update))]

    def _parse(self, update: Json) -> Incoming | None:
        try:
            return parse(update, self._bot)
        except (KeyError, TypeError, AttributeError):
            # One update of an unknown shape must not block all that follow.
            log.exception("Skipped Telegram update %s", update.get("update_id"))
            return None

    async def confirm(self) -> None:
        if self._batch:
            self._offset = max(update["update_id"] for update in self._batch) + 1
        for update in self._batch:
            if press := update.get("callback_query"):
                await self._courtesy("answerCallbackQuery", {"callback_query_id": press["id"]})

    def split(self, message: Message) -> Sequence[Json]:
        return render(message)

    async def send(self, conversation: str, part: Json) -> None:
        body = _address(conversation) | part
        while True:
            try:
                await self._call("sendMessage", body)
                return
            except Refused as refusal:
                mended = _mend(body, refusal)
                if mended == body:
                    raise
                body = mended

    async def typing(self, conversation: str) -> None:
        await self._courtesy("sendChatAction", _address(conversation) | {"action": "typing"})

    async def _courtesy(self, method: str, body: Json) -> None:
        with suppress(ChannelError):
            await self._call(method, body, _COURTESY_SECONDS)

    async def _call(self, method: str, body: Json, seconds: float = _CALL_SECONDS) -> Any:
        """Errors name the method and never the URL, which holds the token."""
        if not self._token:
            fix = f"add {self._settings.token_env}=... to .env in the Wakeful home"
            raise ChannelError(Failure.TRANSIENT, f"there is no bot token; {fix}")
        url = f"{self._settings.api_url}/bot{self._token}/{method}"
        timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                response = await self._client.post(url, json=body, timeout=timeout)
        except (*_NOT_WRITTEN, httpx2.InvalidURL) as error:
            text = f"{method}: cannot connect ({type(error).__name__})"
            raise ChannelError(Failure.TRANSIENT, text) from None
        except (httpx2.HTTPError, TimeoutError) as error:
            text = f"{method}: no response ({type(error).__name__})"
            raise ChannelError(Failure.UNKNOWN, text) from None
        return self._result(method, response, self._token)

    def _result(self, method: str, response: httpx2.Response, token: str) -> Any:
        answer: Json = {}
        with suppress(ValueError, TypeError):
            answer = dict(response.json())
        if answer.get("ok"):
            return answer["result"]
        status, parameters = response.status_code, answer.get("parameters", {})
        said = one_line(str(answer.get("description", "")).replace(token, "[secret]"), 200)
        # An owner who has never opened the bot's chat is "not found" until they do.
        fix = _FIXES.get(403 if "chat not found" in said else status)
        text = f"{method}: HTTP {status} {said}".strip() + (f"; {fix}" if fix else "")
        if status == 400 and not fix:
            raise Refused(text, parameters)
        raise ChannelError(Failure.TRANSIENT, text, parameters.get("retry_after"))


def _address(conversation: str) -> Json:
    _, chat, *topic = conversation.split(":")
    return {"chat_id": int(chat)} | ({"message_thread_id": int(topic[0])} if topic else {})


def _mend(body: Json, refusal: Refused) -> Json:
    if moved := refusal.parameters.get("migrate_to_chat_id"):
        return body | {"chat_id": moved}
    if "thread not found" in str(refusal) or "TOPIC_" in str(refusal):
        return {name: value for name, value in body.items() if name != "message_thread_id"}
    return without_markup(body)
