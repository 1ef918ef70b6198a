"""Declares the routes. POST /v1/events and the webhooks each answer only after their commit."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from wakeful.channels.webhooks import auth, receive
from wakeful.config.secrets import CONTROL_TOKEN, EVENT_TOKEN
from wakeful.domain.errors import BadInput, StoreError, TooLarge
from wakeful.domain.events import MAX_EVENT_BYTES
from wakeful.plumbing.pace import Steps
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.daemon.http_intake import Inflow
from wakeful.web.body import read_body
from wakeful.web.health import Healthz

MAX_REQUEST_BYTES = 25_000_000
_TOO_LARGE = "the request is over the limit of 25 MB"
_OWNERS_PATHS = ("/", "/assets/{name:path}", "/dashboard/{rest:path}", "/metrics")
_Reading = Steps[Iterable[object]]


class _Unauthorised(Exception):
    pass


class _OwnersSide:
    """Serves the dashboard and /metrics, and loads them when they are first asked for."""

    def __init__(self, host: Host, closing: asyncio.Event, *, demo: bool) -> None:
        self._host = host
        self._closing = closing
        self._demo = demo
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from wakeful.web.dashboard.routes import Dashboard

        if not self._app:
            self._app = Dashboard(self._host.find, self._metrics, self._closing, demo=self._demo)
        await self._app(scope, receive, send)

    async def _metrics(self, _: Request) -> Response:
        # Most daemons are never scraped, and need not load Prometheus's library.
        from wakeful.web import metrics

        return Response(await metrics.report(self._host), media_type=metrics.MEDIA_TYPE)


def application(host: Host, *, demo: bool = False) -> Starlette:
    """Builds the application. Setting its `state.closing` ends the streams of open pages."""
    main, inflow, closing = host.main, Inflow(host), asyncio.Event()
    owners = _OwnersSide(host, closing, demo=demo)

    async def add_events(request: Request) -> JSONResponse:
        tokens = filter(None, map(main.secrets.get, (EVENT_TOKEN, CONTROL_TOKEN)))
        if not any(auth.bearer(request.headers, token) for token in tokens):
            return _refusal(f"send the header Authorization: Bearer ${EVENT_TOKEN}")

        async def read(body: bytes) -> _Reading:
            return receive.read_items(body, receive.charset(request.headers))

        return await accept(request, main, read)

    async def webhook(request: Request) -> JSONResponse:
        name = request.path_params["name"]
        owners = (whose for whose, one in main.roster.items() if name in one.channels.webhooks)
        if not (agent := host.find(next(owners, ""))):
            return JSONResponse({"error": "there is no such webhook in wakeful.toml"}, 404)
        hook = agent.settings.channels.webhooks[name]
        if not (secret := agent.secrets.get(hook.secret_env)):
            return JSONResponse({"error": "this webhook has no secret yet"}, 503)

        async def read(body: bytes) -> _Reading:
            now = agent.store.clock()
            authentic = partial(receive.authentic, hook, secret, request.headers, body, now)
            large = len(body) > MAX_EVENT_BYTES
            # Hashing lets go of the interpreter, so in a thread it holds nobody up.
            if not (await asyncio.to_thread(authentic) if large else authentic()):
                raise _Unauthorised
            return receive.read(hook, name, request.headers, body)

        return await accept(request, agent, read, name)

    async def accept(
        request: Request,
        agent: Agent,
        read: Callable[[bytes], Awaitable[_Reading]],
        hook: str | None = None,
    ) -> JSONResponse:
        try:
            body = await read_body(request, MAX_REQUEST_BYTES, _TOO_LARGE)
            ids, added = await inflow.accept(agent, await read(body), hook)
        except _Unauthorised:
            return _refusal("the token or signature is wrong, or its timestamp is too old")
        except BadInput as error:
            return JSONResponse({"error": str(error)}, 413 if isinstance(error, TooLarge) else 400)
        except StoreError as error:
            return JSONResponse({"error": str(error)}, 503, {"Retry-After": "30"})
        return JSONResponse({"ids": ids, "duplicates": len(ids) - added}, 202)

    app = Starlette(
        routes=[
            Route("/v1/events", add_events, methods=["POST"]),
            Route("/v1/webhooks/{name}", webhook, methods=["POST"]),
            Route("/healthz", Healthz(host).answer),
            *(Route(path, owners) for path in _OWNERS_PATHS),
        ]
    )
    app.state.closing = closing
    return app


def _refusal(text: str) -> JSONResponse:
    return JSONResponse({"error": text}, 401, {"WWW-Authenticate": "Bearer"})
