"""Puts saved settings in force in a running daemon. Bad ones leave the old."""

import asyncio
import logging
from typing import TYPE_CHECKING

from wakeful.config.agents import MAIN
from wakeful.config.load import parse_agents, read_text
from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import one_line
from wakeful.runtime.agent import in_force, put_in_force, refusal, signatures

if TYPE_CHECKING:
    from wakeful.runtime.daemon.host import Host

log = logging.getLogger(__name__)


async def reload(host: "Host") -> str | None:
    """Returns why the saved settings were refused, if they were."""
    async with host.reloading:
        return await _reload(host)


async def _reload(host: "Host") -> str | None:
    main = host.main
    looked_at, roster, secrets = signatures(main.home), main.roster, main.secrets
    before = main.settings
    text, news = None, ""
    try:
        text = await _apply(host)
        for table in ("server", "store"):
            if getattr(main.settings, table) != getattr(before, table):
                news = f"The new settings are in force, but those in [{table}] need a restart."
    except StoreError:
        raise
    except Exception as error:
        # Whatever was saved, it must not end the daemon.
        problem = str(error)
        if not isinstance(error, BadInput | OSError):
            log.exception("The saved settings cannot be used")
            problem = f"the saved ones cannot be used ({one_line(repr(error), 300)})"
        news = f"The old settings stay in force: {main.secrets.redact(problem)}"
        agents = [main, *(running.agent for running in host.agents.values())]
        if any(agent.roster is not roster for agent in agents):
            await host.change_to(roster, secrets)
            await host.make_ready()
    async with main.store.write() as tx:
        known = refusal(tx)
        put_in_force(tx, looked_at, text, news if text is None else None)
        if news and news != known:
            log.warning("%s", news)
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=news))
    return news if text is None else None


async def _apply(host: "Host") -> str:
    """Puts the saved settings in force, and returns their text."""
    main = host.main
    home, path = main.home, main.home.settings_file
    text = read_text(path)
    with main.store.read() as tx:
        # Defaults would lift the owner's limits, and an empty file is more likely an accident.
        if not text.strip() and in_force(tx).strip():
            raise BadInput(f"{path} is empty or missing")
    # A file near its limit takes seconds to parse.
    roster = await asyncio.to_thread(parse_agents, text, path.name)
    # Commands go by the settings in force, and would no longer reach the workers, or the daemon.
    if roster[MAIN].fleet != main.settings.fleet:
        raise BadInput("[fleet] has changed, which takes effect only once Wakeful is restarted")
    secrets = home.secrets(roster)
    if not read_text(home.env_file).strip() and main.secrets.has_stored:
        raise BadInput(f"{home.env_file} is empty or missing")
    if roster != main.roster or not secrets.same_as(main.secrets):
        await host.change_to(roster, secrets)
        log.info("The new settings are in force")
    # Also finishes a reload that a full disk cut short.
    await host.make_ready()
    return text
