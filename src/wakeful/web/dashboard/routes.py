"""Serves the routes of the dashboard and /metrics, behind one guard."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from wakeful.channels.webhooks.payload import parse
from wakeful.config.agents import MAIN
from wakeful.config.secrets import CONTROL_TOKEN
from wakeful.domain.changes import Change
from wakeful.domain.errors import BadInput, StoreError, TooLarge
from wakeful.domain.events import MAX_EVENT_BYTES
from wakeful.domain.strict_json import strict_json
from wakeful.domain.text import one_line, printable, without_surrogates
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery.terminal_previews import terminal_previews
from wakeful.web import access
from wakeful.web.body import read_body
from wakeful.web.dashboard import actions, chat, day, details, lists, overview

Endpoint = Callable[[Request], Awaitable[Response]]

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    b"content-security-policy": (
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        b"require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    b"cache-control": b"no-store",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}
VIEWS = {
    "chat": chat.page,
    "day": day.timeline,
    "hour": day.hour,
    "list": lists.page,
    "event": details.event,
    "turn": details.turn,
    "message": details.message,
    "silence": details.silence,
}
_TOO_LARGE = "the message is over the limit of 1 MB"
_SETTLE_SECONDS = 0.25
_BUSY_SECONDS = 2
_IDLE_SECONDS = 20
# A page that hears nothing for a few of these says that Wakeful cannot be reached.
_PULSE_SECONDS = 2


class Dashboard:
    def __init__(
        self,
        find_agent: Callable[[str], Agent | None],
        metrics: Endpoint,
        closing: asyncio.Event,
        *,
        demo: bool = False,
    ) -> None:
        """Makes the dashboard. Of an agent it uses the store, the files and the signals."""
        self._find_agent = find_agent
        self._demo = demo
        self._closing = closing
        self._files = {
            path.relative_to(_STATIC).as_posix(): path
            for path in _STATIC.rglob("*")
            if path.suffix in _TYPES
        }
        owners = self._for_owners
        self.router = Router(
            [
                Route("/", self._file),
                Route("/assets/{name:path}", self._file),
                Route("/metrics", owners(metrics)),
                Route("/dashboard/door", self._door),
                Route("/dashboard/sign-in", self._sign_in, methods=["POST"]),
                Route("/dashboard/sign-out", owners(self._sign_out), methods=["POST"]),
                Route("/dashboard/changes", owners(self._changes)),
                Route("/dashboard/previews", owners(self._previews)),
                Route("/dashboard/now", owners(self._now)),
                Route("/dashboard/lines", owners(self._lines)),
                Route("/dashboard/act", owners(self._act), methods=["POST"]),
                Route("/dashboard/{view}", owners(self._view)),
            ],
            redirect_slashes=False,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS.items()]
            await send(message)

        if not access.is_own_site(self._main.settings.server, Request(scope)):
            text = "this name is refused; behind a proxy, set public_url under [server]"
            await self._json({"error": text}, 403)(scope, receive, send_guarded)
            return
        try:
            await self.router(scope, receive, send_guarded)
        except (BadInput, StoreError) as error:
            status = 413 if isinstance(error, TooLarge) else 400
            status = 503 if isinstance(error, StoreError) else status
            await self._json({"error": str(error)}, status)(scope, receive, send_guarded)

    def _for_owners(self, endpoint: Endpoint) -> Endpoint:
        async def guarded(request: Request) -> Response:
            if access.is_owner(self._main, request):
                return await endpoint(request)
            return _refusal(f"send the header Authorization: Bearer ${CONTROL_TOKEN}")

        return guarded

    def _json(self, value: Any, status: int = 200) -> Response:
        """Answers with secrets redacted. Every view uses it, so that none can forget to redact."""
        redact = self._main.secrets.redact_altered

        def shown(part: Any) -> Any:
            if isinstance(part, dict):
                return {name: shown(inner) for name, inner in part.items()}
            if isinstance(part, list | tuple):
                return list(map(shown, part))
            if isinstance(part, str):
                return without_surrogates(printable(redact(part)))
            return part

        text = strict_json(shown(value), ensure_ascii=False, separators=(",", ":"))
        return Response(text, status, media_type=JSONResponse.media_type)

    @property
    def _main(self) -> Agent:
        """Returns the agent whose settings and secrets guard the dashboard."""
        return self._named(MAIN)

    def _named(self, name: str) -> Agent:
        if not (agent := self._find_agent(name)):
            raise BadInput(f"there is no agent {one_line(name)!r}")
        return agent

    def _agent(self, request: Request) -> Agent:
        return self._named(request.query_params.get("agent") or MAIN)

    def _may_go_on(self, request: Request, agent: Agent) -> bool:
        """Says whether a stream's agent is still there, and its reader still signed in."""
        if self._closing.is_set() or self._find_agent(agent.name) is not agent:
            return False
        return access.is_owner(self._main, request)

    async def _file(self, request: Request) -> Response:
        if not (path := self._files.get(request.path_params.get("name", "index.html"))):
            return Response(status_code=404)
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    async def _door(self, _: Request) -> Response:
        """Tells the sign-in form which way in it should describe."""
        return JSONResponse({"demo": self._demo})

    async def _sign_in(self, request: Request) -> Response:
        key = access.sign_in(self._main, request)
        return JSONResponse({"key": key}) if key else _refusal("that is used, too old or wrong")

    async def _sign_out(self, request: Request) -> Response:
        access.sign_out(self._main, request)
        return JSONResponse({})

    async def _now(self, request: Request) -> Response:
        agent = self._agent(request)
        return self._json(overview.now(agent, await overview.current_plan(agent)))

    async def _view(self, request: Request) -> Response:
        if not (view := VIEWS.get(request.path_params["view"])):
            return Response(status_code=404)
        agent = self._agent(request)

        def look() -> Any:
            with agent.store.read() as tx:
                return view(tx, agent, request.query_params)

        # A search can take long.
        return self._json(await asyncio.to_thread(look))

    async def _lines(self, request: Request) -> Response:
        return self._json(await chat.whole(self._agent(request), request.query_params))

    async def _act(self, request: Request) -> Response:
        body = await read_body(request, 2 * MAX_EVENT_BYTES, _TOO_LARGE)
        answer = await actions.take(self._agent(request), actions.read(parse(body)))
        return self._json({"answer": answer})

    async def _changes(self, request: Request) -> Response:
        beats = self._beats(request, self._agent(request))
        return StreamingResponse(beats, 200, {"X-Accel-Buffering": "no"}, "text/event-stream")

    async def _previews(self, request: Request) -> Response:
        frames = self._frames(request, self._agent(request))
        return StreamingResponse(frames, 200, {"X-Accel-Buffering": "no"}, "text/event-stream")

    async def _frames(self, request: Request, agent: Agent) -> AsyncIterator[bytes]:
        """Sends an open page each preview of its chat, and null when that has gone."""
        previews = terminal_previews(agent, chat.PREVIEW_BYTES)
        closing = asyncio.ensure_future(self._closing.wait())
        coming = asyncio.ensure_future(anext(previews))
        try:
            while self._may_go_on(request, agent):
                if coming.done():
                    frame = self._json(await chat.preview(coming.result())).body
                    yield b"data:" + bytes(frame) + b"\n\n"
                    coming = asyncio.ensure_future(anext(previews))
                else:
                    # A comment keeps a proxy from closing the stream.
                    yield b":\n\n"
                either: list[asyncio.Future[Any]] = [coming, closing]
                await asyncio.wait(either, timeout=_IDLE_SECONDS, return_when="FIRST_COMPLETED")
        except StoreError:
            return
        finally:
            coming.cancel()
            closing.cancel()

    async def _beats(self, request: Request, agent: Agent) -> AsyncIterator[str]:
        """Tells an open page when to look again, and in between that the daemon is alive.

        With no page open, nothing here runs.
        """
        clock, changes = asyncio.get_running_loop().time, agent.subscribe(Change.ANYTHING)
        closing = asyncio.ensure_future(self._closing.wait())
        changed, look_at = False, clock()
        try:
            while self._may_go_on(request, agent):
                if changed or clock() >= look_at:
                    changes.caught_up()
                    # Reading a file signals nothing, so what has begun is looked at again.
                    busy = changed or _has_running_turn(agent)
                    look_at = clock() + (_BUSY_SECONDS if busy else _IDLE_SECONDS)
                    yield "data:\n\n"
                else:
                    yield ":\n\n"
                change = asyncio.ensure_future(changes.wait())
                try:
                    either: list[asyncio.Future[Any]] = [change, closing]
                    await asyncio.wait(
                        either, timeout=_PULSE_SECONDS, return_when="FIRST_COMPLETED"
                    )
                    changed = change.done()
                finally:
                    change.cancel()
                if changed:
                    # The model's request goes out first, and a burst makes one beat.
                    await asyncio.wait([closing], timeout=_SETTLE_SECONDS)
        except StoreError:
            return
        finally:
            closing.cancel()


def _has_running_turn(agent: Agent) -> bool:
    with agent.store.read() as tx:
        return bool(tx.turns.running())


def _refusal(text: str) -> Response:
    return JSONResponse({"error": text}, 401, {"WWW-Authenticate": "Bearer"})
