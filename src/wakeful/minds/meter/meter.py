"""Reserves each request, passes it on with the real key, and passes the answer back."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import httpx2

from wakeful.config.minds import MindSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.reasons import Reason
from wakeful.domain.text import BYTES_PER_TOKEN, one_line
from wakeful.domain.turns import Usage
from wakeful.minds import hosts
from wakeful.minds.errors import from_provider
from wakeful.minds.meter.counted import Counted
from wakeful.minds.meter.last_step import last_steps
from wakeful.minds.meter.requests import CHAT, MESSAGES, RESPONSES, Json, bounded, on_terms, sized
from wakeful.minds.meter.stops import Stop
from wakeful.minds.meter.usage import Tally
from wakeful.minds.mind import Billing, MindError, Rates, Session, SpendingRefused, Trouble
from wakeful.minds.prices import Tariff, find_pricing, terms, with_model
from wakeful.minds.shrinking import context_after_refusal
from wakeful.plumbing.web import parse_retry_after
from wakeful.sandbox.gate import Exchange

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
_MOST_ERRORS = 3
_LAST_EVENT = re.compile(
    rb'\[DONE\]|"(message_stop|response\.(completed|incomplete))"|"finish_reason"\s*:\s*"'
)


@lru_cache(maxsize=256)
def _pricing(settings: MindSettings, model: str) -> Tariff | None:
    return find_pricing(with_model(settings, model))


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
        self._lost = 0
        """How many of those errors in a row may have been charged for."""
        self._counted = Counted()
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
            self.failure, self._errors, self._lost = None, 0, 0
            self.answered += 1
        except MindError as error:
            self.failure, self._errors = error, self._errors + 1
            exchange.refuse(400 if error.trouble is Trouble.NEEDS_OWNER else 502, str(error))
            if error.billing is Billing.UNKNOWN:
                self._lost += 1
            if not self._may_try_again(error):
                raise

    def _may_try_again(self, error: MindError) -> bool:
        if self.answered:
            # Its work so far is paid for. After an overflow, an agent may compact that itself.
            return self._errors < _MOST_ERRORS and self._lost < 2
        hopeless = error.trouble is Trouble.TOO_LARGE
        return self._errors < _MOST_ERRORS and not self._lost and not hopeless

    async def _forward(self, exchange: Exchange) -> None:
        api = exchange.target.partition("?")[0]
        try:
            await self._request(exchange, api, exchange.body)
        except SpendingRefused as refusal:
            if refusal.reason is not Reason.BUDGET_SPENT or not self.answered:
                raise
            for smaller in last_steps(api, json.loads(exchange.body)):
                with suppress(SpendingRefused):
                    await self._request(exchange, api, json.dumps(smaller).encode())
                    return
            raise

    async def _request(self, exchange: Exchange, api: str, raw: bytes) -> None:
        body, tokens, rates = self._read(api, raw)
        mind = with_model(self._settings, body["model"])
        asked = terms(mind, responses=api == RESPONSES)
        if mind.allow_unbounded:
            # The agent may then refer to its earlier responses, which needs them stored.
            asked.pop("store", None)
        likely = tokens // BYTES_PER_TOKEN

        async def send(limit: int) -> tuple[None, Usage]:
            if context := self._session.context_tokens:
                limit = min(limit, max(context // 4, (context - likely) * 4 // 5))
            changed = bounded(api, on_terms(body, asked), limit, newer_name=hosts.is_openai(mind))
            data = raw if changed == body else json.dumps(changed).encode()
            unasked = changed.get("stream_options") != body.get("stream_options")
            try:
                usage = await self._pass_on(exchange, api, data, unasked)
            except MindError as error:
                # Only an agent's first request is as large as its briefing makes it.
                if error.trouble is Trouble.TOO_LARGE and not self.answered:
                    stated, sent = error.context_tokens, likely + limit
                    error.context_tokens = context_after_refusal(stated, context, sent)
                raise
            self._counted.note(body, raw, usage)
            # An agent tells of its tools late, or never. So it is at work until its next request.
            self._session.working = True
            exchange.end()
            return None, usage

        self._session.working = False
        await self._session.request(self._counted.most_tokens(api, body, tokens), send, rates)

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
        pricing = replace(pricing, hourly=size.hourly)
        return body, size.tokens, Rates(pricing, size.limit or self._settings.max_output_tokens)

    async def _pass_on(self, exchange: Exchange, api: str, data: bytes, unasked: bool) -> Usage:
        """Sends the request to the provider, relays the answer, and returns its usage.

        With `unasked`, the agent does not expect the usage, and may trip over it.
        """
        settings = self._settings
        server = hosts.server(settings)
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
                    wait = parse_retry_after(response.headers.get("retry-after"))
                    text = said.decode(errors="replace")
                    raise from_provider(response.status_code, text, Billing.FREE, wait)
                exchange.begin(response.status_code, kept)
                tally = Tally(
                    api, streamed="event-stream" in response.headers.get("content-type", "")
                )
                whole, stop = bytearray(), Stop()
                self.stop = stop
                async for chunk in response.aiter_bytes():
                    whole += chunk
                    stop.feed(chunk)
                    plain = tally.feed(chunk)
                    exchange.write(plain if unasked and tally.streamed else chunk)
                exchange.write(tally.feed(b"\n") if unasked and tally.streamed else b"")
                usage = tally.usage()
                if not usage.input_tokens and (failure := _failure_in(whole, tally.streamed)):
                    exchange.end()
                    raise failure
                return usage
        except httpx2.HTTPError as error:
            billing = Billing.UNSENT if isinstance(error, _NOT_WRITTEN) else Billing.UNKNOWN
            text = f"the provider cannot be reached ({type(error).__name__})"
            raise MindError(Trouble.OUTAGE, billing, text) from None


def _unambiguous(pairs: list[tuple[str, object]]) -> Json:
    """Refuses a key that is there twice: the provider might read the one that was not priced."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError
    return found


def _failure_in(answer: bytearray, streamed: bool) -> MindError | None:
    """Finds the error in a response that began as a success, or that it has broken off."""
    events = [answer]
    if streamed:
        events = [line[5:] for line in answer.splitlines() if line.startswith(b"data:")]
    for event in events[-3:]:
        with suppress(ValueError, AttributeError, RecursionError):
            found = json.loads(event)
            found = found.get("response") or found
            if found.get("error") or found.get("type") == "error":
                return from_provider(None, found.get("error") or found, Billing.UNKNOWN)
    if streamed and not _LAST_EVENT.search(answer):
        return MindError(Trouble.OUTAGE, Billing.UNKNOWN, "the provider's answer broke off")
    return None
