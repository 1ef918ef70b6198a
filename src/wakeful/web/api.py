"""POST /v1/events."""

import asyncio
from secrets import compare_digest

from pydantic_core import from_json
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from wakeful.config.secrets import CONTROL_TOKEN, EVENT_TOKEN
from wakeful.domain.errors import BadInput, StoreError, TooLarge
from wakeful.runtime.agent import Agent
from wakeful.runtime.bell import Bell
from wakeful.runtime.intake import check_events

MAX_REQUEST_BYTES = 25_000_000
_TOO_LARGE = "the request is over the limit of 25 MB"


def application(agent: Agent, bell: Bell) -> Starlette:
    async def add_events(request: Request) -> JSONResponse:
        if not _authorised(agent, request):
            error = {"error": f"send the header Authorization: Bearer ${EVENT_TOKEN}"}
            return JSONResponse(error, 401, {"WWW-Authenticate": "Bearer"})
        try:
            answer = await asyncio.to_thread(_accept, agent, await _body(request))
        except BadInput as error:
            return JSONResponse({"error": str(error)}, 413 if isinstance(error, TooLarge) else 400)
        except StoreError as error:
            return JSONResponse({"error": str(error)}, 503, {"Retry-After": "30"})
        bell.ring()
        return JSONResponse(answer, 202)

    return Starlette(routes=[Route("/v1/events", add_events, methods=["POST"])])


def _authorised(agent: Agent, request: Request) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    tokens = filter(None, map(agent.secrets.get, (EVENT_TOKEN, CONTROL_TOKEN)))
    return scheme.lower() == "bearer" and any(
        compare_digest(given.strip().encode(), token.encode()) for token in tokens
    )


async def _body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        raise TooLarge(_TOO_LARGE)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise TooLarge(_TOO_LARGE)
    except ClientDisconnect:
        raise BadInput("the request was cut short") from None
    return bytes(body)


def _accept(agent: Agent, body: bytes) -> dict[str, object]:
    try:
        parsed = from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        raise BadInput(f"the body is not JSON in UTF-8: {error}") from None
    events = check_events(agent, parsed if isinstance(parsed, list) else [parsed])
    with agent.store.write() as tx:
        added = tx.inbox.add(events)
    return {"ids": [arrival.id for arrival, _ in events], "duplicates": len(events) - added}
