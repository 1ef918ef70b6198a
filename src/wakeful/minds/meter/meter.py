"""Reserves each request, passes it on with the real key, and passes the answer back."""

import json
import os
import re
from functools import lru_cache

import httpx2

from wakeful.config.minds import MindSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line
from wakeful.domain.turns import Usage
from wakeful.minds.meter.requests import CHAT, MESSAGES, RESPONSES, Json, bounded, sized
from wakeful.minds.meter.stops import Stop
from wakeful.minds.meter.usage import Tally
from wakeful.minds.mind import Billing, MindError, Rates, Session, Trouble
from wakeful.minds.prices import Pricing, find_pricing
from wakeful.plumbing.web import parse_retry_after
from wakeful.sandbox.gate import Exchange

_SERVERS = {
    "anthropic": "https://api.anthropic.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://127.0.0.1:11434/v1",
}
_OPENAI = "https://api.openai.com/v1"
_NOT_PASSED = {
    *(
        "host",
        "authorization",
        "x-api-key",
        "proxy-authorization",
        "cookie",
        "set-cookie",
        "expect",
    ),
    *("connection", "keep-alive", "upgrade", "te", "transfer-encoding", "content-length"),
    *("accept-encoding", "content-encoding", "openai-organization", "openai-project"),
}
_NOT_WRITTEN = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|o\d")
_MOST_ERRORS = 3


@lru_cache(maxsize=256)
def _pricing(settings: MindSettings, model: str) -> Pricing | None:
    """Returns the pricing of the model that a request names.

    An agent can name another model than the owner's, which has a price of its own.
    """
    if model == settings.name:
        return find_pricing(settings)
    named = {"model": f"{settings.provider}:{model}", "price": None}
    listed = find_pricing(settings.model_copy(update=named))
    return listed or (find_pricing(settings) if settings.price and settings.base_url else None)


class Meter:
    """Meters the requests of one run of an external agent."""

    def __init__(
        self, settings: MindSettings, key: str | None, client: httpx2.AsyncClient, session: Session
    ) -> None:
        self._settings = settings
        self._key = key or "none"
        self._client = client
        self._session = session
        self._errors = 0
        self.answered = 0
        self.stop = Stop()
        """This says how the last response ended."""
        self.failure: MindError | None = None
        """This is the last request's error, if it failed. It says more than the agent will."""

    def serves(self, path: str) -> bool:
        return path in (
            (MESSAGES,) if self._settings.provider == "anthropic" else (CHAT, RESPONSES)
        )

    async def handle(self, exchange: Exchange) -> None:
        """Raises whatever ends the turn. An agent that would retry for ever is not left to."""
        try:
            await self._forward(exchange)
            self.failure, self._errors, self.answered = None, 0, self.answered + 1
        except MindError as error:
            self.failure, self._errors = error, self._errors + 1
            exchange.refuse(400 if error.trouble is Trouble.NEEDS_OWNER else 502, str(error))
            if self._errors >= _MOST_ERRORS:
                raise

    async def _forward(self, exchange: Exchange) -> None:
        api, settings = exchange.target.partition("?")[0], self._settings
        body, tokens, rates = self._read(api, exchange.body)

        async def send(limit: int) -> tuple[None, Usage]:
            newer = not settings.base_url or bool(_OPENAI_MODEL.match(body["model"]))
            changed = bounded(api, body, limit, newer_name=newer)
            data = exchange.body if changed == body else json.dumps(changed).encode()
            unasked = changed.get("stream_options") != body.get("stream_options")
            usage = await self._pass_on(exchange, api, data, unasked)
            # An agent tells of its tools late, or never. So it is at work until its next request.
            self._session.working = True
            exchange.end()
            return None, usage

        self._session.working = False
        await self._session.request(tokens, send, rates)

    def _read(self, api: str, raw: bytes) -> tuple[Json, int, Rates]:
        try:
            body = json.loads(raw, object_pairs_hook=_unambiguous)
            if not isinstance(body, dict) or not isinstance(body.get("model"), str):
                raise BadInput("it names no model")
            size = sized(api, body, raw)
            if size.unbounded and not self._settings.allow_unbounded:
                raise BadInput(
                    f"its cost cannot be bounded, because it has {size.unbounded}; "
                    "mind.allow_unbounded = true in wakeful.toml lets such requests through"
                )
            if not (pricing := _pricing(self._settings, body["model"])):
                name = one_line(body["model"], 60)
                raise BadInput(f"no price is known for {name!r}; have it use {self._settings.name}")
        except (BadInput, ValueError, RecursionError) as error:
            why = error if isinstance(error, BadInput) else "it is not plain JSON"
            text = f"the meter refused a request: {why}"
            raise MindError(Trouble.NEEDS_OWNER, Billing.UNSENT, text) from None
        return body, size.tokens, Rates(pricing, size.limit or self._settings.max_output_tokens)

    async def _pass_on(self, exchange: Exchange, api: str, data: bytes, unasked: bool) -> Usage:
        """Sends the request to the provider, relays the answer, and returns its usage.

        With `unasked`, the agent does not expect the usage, and may trip over it.
        """
        settings = self._settings
        usual = os.environ.get("OLLAMA_BASE_URL") if settings.provider == "ollama" else None
        server = settings.base_url or usual or _SERVERS.get(settings.provider, _OPENAI)
        headers = {
            k: v for k, v in exchange.headers.items() if k not in _NOT_PASSED and v.isascii()
        }
        if api == MESSAGES:
            url, headers["x-api-key"] = server + exchange.target, self._key
        else:
            url, headers["authorization"] = server + exchange.target[3:], f"Bearer {self._key}"
        try:
            async with self._client.stream(
                "POST", url, content=data, headers=headers, timeout=settings.timeout
            ) as response:
                kept = [
                    (k, v) for k, v in response.headers.raw if k.decode().lower() not in _NOT_PASSED
                ]
                if not response.is_success:
                    said = (await response.aread()).replace(self._key.encode(), b"[secret]")
                    exchange.begin(response.status_code, kept)
                    exchange.write(said)
                    exchange.end()
                    raise _classified(response, said.decode(errors="replace"))
                exchange.begin(response.status_code, kept)
                tally = Tally(
                    api, streamed="event-stream" in response.headers.get("content-type", "")
                )
                stop = self.stop = Stop()
                async for chunk in response.aiter_bytes():
                    stop.feed(chunk)
                    plain = tally.feed(chunk)
                    exchange.write(plain if unasked and tally.streamed else chunk)
                exchange.write(tally.feed(b"\n") if unasked and tally.streamed else b"")
                return tally.usage()
        except httpx2.HTTPError as error:
            billing = Billing.UNSENT if isinstance(error, _NOT_WRITTEN) else Billing.UNKNOWN
            text = f"the provider cannot be reached ({type(error).__name__})"
            raise MindError(Trouble.OUTAGE, billing, text) from None


def _unambiguous(pairs: list[tuple[str, object]]) -> Json:
    """Refuses a key that is there twice: the provider might read the one that was not priced."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError
    return found


def _classified(response: httpx2.Response, said: str) -> MindError:
    status = response.status_code
    message = re.search(r'"message"\s*:\s*"((?:\\.|[^"\\])*)"', said)
    text = f"HTTP {status}: {one_line(message[1] if message else said, 300)}"
    fixes = {401: "the key in .env", 403: "the key in .env", 404: "mind.model and mind.base_url"}
    if status == 402 or re.search("insufficient_quota|credit balance", said):
        fixes = {status: "the account's credit"}
    if status in fixes:
        return MindError(Trouble.NEEDS_OWNER, Billing.FREE, f"{text}; check {fixes[status]}")
    if status in (400, 413, 422):
        return MindError(Trouble.REJECTED, Billing.FREE, text)
    seconds = parse_retry_after(response.headers.get("retry-after"))
    return MindError(Trouble.OUTAGE, Billing.FREE, text, seconds)
