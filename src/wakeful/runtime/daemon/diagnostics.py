"""Tries the model and the channels for `init` and `doctor`. The model's request is metered."""

import asyncio
import os
from dataclasses import dataclass

from wakeful.channels.calendar import open_calendars
from wakeful.channels.channel import Channel, ChannelError
from wakeful.channels.registry import Account
from wakeful.config.agents import MAIN
from wakeful.config.minds import MindSettings
from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.reasons import Reason
from wakeful.domain.text import count
from wakeful.domain.turns import Briefing
from wakeful.minds.errors import in_words
from wakeful.minds.loader import PricedMind, load_mind, unready
from wakeful.minds.mind import MindError, OverLimit, SpendingRefused, Trouble
from wakeful.plumbing import proxy
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.liveness import ping
from wakeful.runtime.delivery import notices
from wakeful.runtime.process.http_client import Client, http_client
from wakeful.runtime.state import minds, owners, situation
from wakeful.runtime.turns.answer_only import AnswerOnlySession
from wakeful.runtime.turns.spending import OpenRequests, Spender
from wakeful.store.databases.sqlite import Sqlite
from wakeful.tools.mcp import Servers
from wakeful.tools.reporting import FINISH

_PROXY_SECONDS = 10


@dataclass(frozen=True)
class Finding:
    ok: bool | None
    """None for what works, but within limits that the owner should know."""
    text: str


def check_database(agent: Agent) -> list[Finding]:
    """Checks a store on PostgreSQL. A file has had its pages checked when it was opened."""
    database, home = agent.store.database, agent.home
    if isinstance(database, Sqlite):
        return [Finding(True, f"The settings and the database in {home.root} are valid.")]
    from wakeful.store.databases.postgres import checks

    findings = [Finding(True, f"The settings in {home.root} are valid.")]
    with database.transaction(writes=False) as connection:
        if faults := list(checks.faults(connection)):
            findings += [Finding(False, fault) for fault in faults]
        else:
            size = f"{database.used_bytes(connection) / 10**6:,.0f} MB"
            text = f"The store at {database.name} has its tables and indexes, and takes {size}."
            findings.append(Finding(True, text))
        findings += [Finding(None, risk) for risk in checks.risks(connection)]
    if home.store_file.exists():
        findings.append(Finding(None, f"{home.store_file} is not used, since [store] is set."))
    return findings


async def try_mind(agent: Agent, settings: MindSettings) -> Finding:
    async with http_client() as client:
        if not (mind := await load_mind(settings, agent.secrets, client)):
            return Finding(False if settings.model else None, str(unready(settings, agent.secrets)))
        try:
            return await _converse(agent, mind)
        except StoreError as error:
            return Finding(False, f"{settings.label} was not tried, because {error}")
        except SpendingRefused as error:
            return Finding(None, f"{settings.label} was not tried: {error}.")
        except OverLimit as error:
            return Finding(False, f"{settings.label} fails: {error}")
        except MindError as error:
            text = f"{settings.label} fails: {in_words(error, settings)}"
            if error.trouble is Trouble.OUTAGE and not settings.unmetered:
                text += "; is the server running?"
            return Finding(False, agent.secrets.redact(text))


async def _converse(agent: Agent, mind: PricedMind) -> Finding:
    with agent.store.read() as tx:
        if situation.pause(tx):
            raise SpendingRefused(Reason.PAUSED)
    spender = Spender(agent, mind, OpenRequests())
    system, model = "This is a test of the connection.", mind.settings.label
    trial, refused = AnswerOnlySession(agent, spender, None, [FINISH.spec]), False
    try:
        await mind.mind.run(Briefing(system, (), "Call the finish tool now."), trial)
    except MindError as error:
        if error.trouble is not Trouble.NO_TOOLS:
            raise
        refused = True
        plain = Briefing(system, (), "Say hello in one word.")
        await mind.mind.run(plain, AnswerOnlySession(agent, spender, None))
    async with agent.store.write() as tx:
        minds.set_outage(tx, model, None)
        minds.note_context(tx, mind.settings, None)
        minds.note_tools(tx, mind.settings, has=not refused)
    if mind.settings.external:
        text = f"{model} answers; {minds.limit_in_force(mind.settings, agent.settings)}."
        if mind.settings.external:
            text += f" It {mind.settings.confinement}."
        return Finding(True, text)
    if refused:
        return Finding(None, f"{model} answers, but cannot call tools. {notices.NO_TOOLS}")
    if not trial.finished:
        return Finding(
            None,
            f"{model} answers, but did not call a tool when asked to. If it cannot call tools, it "
            "can converse, but cannot read or write files, save progress or notify you of events.",
        )
    return Finding(True, f"{model} answers and calls tools.")


async def try_servers(agent: Agent) -> list[Finding]:
    findings = []
    servers = Servers(agent.settings.mcp, agent.secrets, agent.home.root)
    for name in agent.settings.mcp:
        try:
            offered = count(len(await servers.listing(name)), "tool")
            findings.append(Finding(True, f"The MCP server {name} offers {offered}."))
        except BadInput as error:
            findings.append(Finding(False, f"{str(error)[0].upper()}{str(error)[1:]}"))
    await servers.close()
    return findings


async def _try_proxies() -> list[Finding]:
    try:
        proxies = proxy.configured()
    except proxy.BadProxy as error:
        return [Finding(False, f"{error}.")]
    findings = []
    for one in proxies:
        try:
            connecting = asyncio.open_connection(one.host, one.port)
            _, writer = await asyncio.wait_for(connecting, _PROXY_SECONDS)
        except OSError:
            findings.append(Finding(False, f"The proxy {one.shown} does not accept connections."))
        else:
            writer.close()
            findings.append(Finding(True, f"The proxy {one.shown} accepts connections."))
    return findings


async def try_channels(agent: Agent) -> list[Finding]:
    """Tries the proxies, the channels, the monitor and the calendars.

    Of a channel it tries only the credentials, as a poll would take updates from a running daemon.
    """
    findings = await _try_proxies() if agent.name == MAIN else []
    async with http_client() as client:
        for found in await asyncio.gather(*(_try(agent, one, client) for one in agent.accounts())):
            findings += found
        if (monitor := agent.settings.monitor) and agent.name == MAIN:
            trouble = await ping(client, monitor.url or agent.secrets.get(monitor.url_env or ""))
            findings.append(
                Finding(not trouble, f"The monitor: {trouble or 'it accepted a ping'}.")
            )
    if agent.name == MAIN:
        for path in sorted(agent.home.comms.glob("[!.]*")):
            is_script = path.suffix in ("", ".py", ".sh") and path.is_file()
            if is_script and not os.access(path, os.X_OK):
                findings.append(
                    Finding(
                        None, f"{path} is not executable, so it is not run; chmod +x fixes that."
                    )
                )
    for calendar in open_calendars(agent.settings, agent.secrets, agent.home.root):
        try:
            now = agent.store.clock()
            busy = await calendar.busy(now)
            ahead = count(sum(span.end > now for span in busy.spans), "busy time")
            findings.append(Finding(True, f"{calendar.title} has {ahead} in the next week."))
            findings += [Finding(None, skipped) for skipped in busy.skipped]
        except BadInput as error:
            findings.append(Finding(False, f"{calendar.title} cannot be read: {error}"))
    return findings + [Finding(False, problem) for problem in missing_secrets(agent)]


async def _try(agent: Agent, account: Account, client: Client) -> list[Finding]:
    channel = account.build(agent.supplies(client))
    try:
        if type(channel).connect is Channel.connect:
            return [Finding(None, f"{account.title} was not tried, as it has no test of its own.")]
        findings = [Finding(True, f"{account.title}: {await channel.connect({})}.")]
        with agent.store.read() as tx:
            listed = owners.owners(tx, agent.settings, account.name)
        for obstacle in await channel.obstacles(listed):
            findings.append(Finding(False, f"{account.title}: {obstacle}."))
        if channel.caveat:
            findings.append(Finding(None, f"{account.title}: {channel.caveat}."))
        return findings
    except Exception as error:  # noqa: BLE001 - whatever it is, it is the finding
        text = str(error) if isinstance(error, ChannelError) else repr(error)
        return [Finding(False, f"{account.title}: {agent.secrets.redact(text)}")]
    finally:
        await channel.close()


def missing_secrets(agent: Agent) -> list[str]:
    return [
        f"The webhook {name} has no secret; add {hook.secret_env}=... to .env."
        for name, hook in agent.settings.channels.webhooks.items()
        if not agent.secrets.get(hook.secret_env)
    ]
