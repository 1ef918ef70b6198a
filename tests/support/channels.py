"""Gives a world or a site one more channel, with its stand-in."""

import asyncio
import time

import httpx2

from tests.support.discord import Discord
from tests.support.mail import Mail
from tests.support.settings import write_home
from tests.support.slack import Slack
from tests.support.sources import Bot, Feed, GitHub, Script
from tests.support.virtual import URL, World
from wakeful.config.home import Home
from wakeful.plumbing.web import Web
from wakeful.runtime.agent import open_agent
from wakeful.runtime.daemon.diagnostics import try_channels

TIMELESS = {"quiet": {"hours": "off"}, "digest": {"times": []}}
PROMPT = {"eager": False, "window": "0", "gap": "0", "max_gap": "0"}


def stand_in(name, place):
    virtual = isinstance(place, World)
    clock = place.now if virtual else time.time
    if virtual and name == "mail":
        # Dovecot keeps the real time.
        place.epoch = time.time()
    if virtual and name == "feed":
        place.web.web = Web(place.web.web.resolve, httpx2.ASGITransport(place.app))
    if name in ("github", "feed"):
        return {"github": GitHub, "feed": Feed}[name](
            clock, URL if virtual else place.url, place.app
        )
    if name in ("comms", "telegram"):
        return Script(place.home) if name == "comms" else Bot(place.telegram)
    return {"slack": Slack, "discord": Discord, "mail": Mail}[name](clock)


def tables(service, **more):
    own = {"channels": service.settings, "secrets": service.secrets}
    return TIMELESS | own | {"batching": PROMPT, "telegram": service.name == "telegram"} | more


def health(world, service):
    return next(
        c for name, c in world.status()["channels"].items() if name.startswith(service.name)
    )


def begin(world, service, **more):
    """Returns once the channel has its starting point, and its socket if it has one."""
    world.start(**tables(service, **more))
    wait(
        world,
        service,
        lambda: health(world, service)["healthy"] and getattr(service, "sockets", True),
    )
    return service


def wait(world, service, condition):
    """With a socket open, time passes as it really does."""
    polled = service.name in ("github", "feed", "comms")
    return world.until(
        condition, *((7200, 20) if polled else (130 if service.name == "mail" else 25, 0.05))
    )


def doctor(world, service):
    write_home(world.home, URL, **tables(service))
    [finding] = asyncio.run(try_channels(agent := open_agent(Home(world.home))))
    agent.store.close()
    return finding.text
