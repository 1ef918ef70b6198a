"""Serves the API inside the daemon's event loop."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

import uvicorn
from starlette.applications import Starlette

from wakeful.config.settings import ServerSettings
from wakeful.domain.errors import StoreError, WakefulError
from wakeful.runtime.daemon.host import Host
from wakeful.store import keys
from wakeful.store.databases import locks
from wakeful.web.api import application

_ANOTHER_PORT = "set another host or port under [server] in wakeful.toml"


def bind(settings: ServerSettings, fix: str = _ANOTHER_PORT) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listening = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise WakefulError(
            f"cannot listen on {settings.host}:{settings.port} ({cause}); {fix}"
        ) from None
    # asyncio leaves this out for such a socket, and each answer would then wait 40 ms for an ACK.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


class _Server(uvicorn.Server):
    """Serves as uvicorn does, without waking ten times a second or taking the signals."""

    async def main_loop(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            cast(Starlette, self.config.app).state.closing.set()
            await self.shutdown()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


async def serve(listening: socket.socket, host: Host, *, demo: bool = False) -> None:
    with suppress(StoreError):
        async with host.main.store.write(locking=[locks.COMMON]) as tx:
            tx.common.set(keys.PORT, listening.getsockname()[1])
    config = uvicorn.Config(
        application(host, demo=demo),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,
    )
    await _Server(config).serve([listening])
