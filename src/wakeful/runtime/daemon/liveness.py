"""Whether the daemon is getting its work done, and the ping that tells an outside monitor so."""

import asyncio
import logging

from wakeful.domain.errors import StoreError, StoreLocked
from wakeful.domain.events import TERMINAL
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.process.http_client import Client
from wakeful.runtime.state.channel_health import health
from wakeful.runtime.state.situation import pause
from wakeful.store import keys
from wakeful.store.databases import locks

log = logging.getLogger(__name__)

LOCKED = "another program has locked the store"

_PATIENCE = 900
_LOOK_SECONDS = 60
_PING_SECONDS = 10


def broken(host: Host) -> str | None:
    """Returns what is wrong within the process, if anything is.

    That this runs at all shows that the event loop does.
    """
    try:
        with host.main.store.write(locking=[locks.COMMON]) as tx:
            tx.common.set(keys.ALIVE_AT, tx.now)
    except StoreLocked:
        return LOCKED
    except StoreError:
        return "the store cannot be written"
    return "an engine or the store has just failed" if host.failing else None


def stalled(host: Host) -> str | None:
    """Returns what is `broken`, or what keeps the daemon from hearing or answering its owner.

    The daemon cannot report such trouble itself.
    """
    if problem := broken(host) or host.trouble:
        return problem
    with host.main.store.read() as tx:
        before = tx.now - _PATIENCE
        for listener in host.listeners.values():
            state = health(tx, listener.account.id)
            converses = any(
                listener.channel.name in a.settings.channels.owners for a in listener.agents
            )
            if converses and min(state.failing_since or tx.now, state.due_at or tx.now) < before:
                return "a chat cannot be read"
        for name in host.agents:
            own = tx.of(name)
            heads = [one for one in own.outbox.heads() if one.conversation != TERMINAL]
            if any(message.error and message.at < before for message in heads):
                return "a message cannot be sent"
            batches = own.inbox.waiting_messages().values()
            if any(batch[0].since < before for batch in batches) and not pause(own):
                return "an owner's message is unanswered"
    return None


async def ping_monitor(host: Host, client: Client) -> None:
    said = None
    while True:
        agent, trouble = host.main, None
        if monitor := agent.settings.monitor:
            url = monitor.url or agent.secrets.get(monitor.url_env or "")
            trouble = stalled(host) or await ping(client, url)
        if trouble and trouble != said:
            log.warning("The monitor gets no ping: %s", trouble)
        said = trouble
        await asyncio.sleep(monitor.every if monitor else _LOOK_SECONDS)


async def ping(client: Client, url: str | None) -> str | None:
    """Pings the monitor, and returns what went wrong, without the URL, which is a secret."""
    import httpx2

    if not url:
        return "its url_env is not in .env"
    try:
        response = await client().get(url, timeout=_PING_SECONDS, follow_redirects=True)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        return f"it cannot be reached ({type(error).__name__})"
    return None if response.is_success else f"it answered HTTP {response.status_code}"
