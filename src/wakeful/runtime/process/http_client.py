"""The one HTTP client for models and channels, made only once something needs it."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import httpx2

Client: TypeAlias = "Callable[[], httpx2.AsyncClient]"


@asynccontextmanager
async def http_client() -> AsyncIterator[Client]:
    made: list[httpx2.AsyncClient] = []

    def client() -> "httpx2.AsyncClient":
        import httpx2

        if not made:
            # Each bot keeps one connection for its long poll.
            made.append(httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None)))
        return made[0]

    try:
        yield client
    finally:
        for one in made:
            await one.aclose()


def no_client() -> "httpx2.AsyncClient":
    raise AssertionError("this makes no HTTP request")
