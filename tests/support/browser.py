"""Real Chromium, and a virtual world served to it."""

import asyncio
import shutil
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from wakeful.runtime.process import lock
from wakeful.web.access import sign_in_url
from wakeful.web.server import serve

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("chromium is not on the path")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def served(world):
    """Yields a link that signs in. Meanwhile the world runs in a thread, on a clock that stands."""
    listening, done = socket.create_server(("127.0.0.1", 0)), threading.Event()
    stopped_at = world.now()
    for agent in (world.agent, *(running.agent for running in world.host.agents.values())):
        agent.store = replace(agent.store, clock=lambda: stopped_at)

    async def run():
        server = asyncio.create_task(serve(listening, world.host))
        while not done.is_set():
            await asyncio.sleep(0.05)
        server.cancel()
        with suppress(asyncio.CancelledError):
            await server

    url = sign_in_url(world.agent, listening.getsockname()[1])
    thread = threading.Thread(target=lambda: world.loop.run_until_complete(run()))
    with lock.listening(world.agent.home):
        thread.start()
        try:
            yield url
        finally:
            done.set()
            thread.join()
