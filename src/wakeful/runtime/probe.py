"""Tries the model and the channels for `init` and `doctor`. The model's request is metered."""

from dataclasses import dataclass

from wakeful.channels.channel import ChannelError
from wakeful.channels.choice import accounts
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count
from wakeful.domain.turns import Briefing
from wakeful.minds.choice import PricedMind, load_mind, unready
from wakeful.minds.mind import MindError, Trouble
from wakeful.runtime import notices, situation
from wakeful.runtime.agent import Agent
from wakeful.runtime.bell import Bell
from wakeful.runtime.http import http_client
from wakeful.runtime.meetings import open_calendar
from wakeful.runtime.one_step import OneStep
from wakeful.runtime.pool import Pool
from wakeful.runtime.purse import Purse, Refused
from wakeful.tools.reporting import FINISH


@dataclass(frozen=True)
class Finding:
    ok: bool | None
    """None for what works, but within limits that the owner should know."""
    text: str


async def try_model(agent: Agent) -> Finding:
    settings = agent.settings.mind
    async with http_client() as client:
        if not (mind := await load_mind(settings, agent.secrets, client)):
            return Finding(False if settings.model else None, str(unready(settings, agent.secrets)))
        try:
            return await _converse(agent, mind)
        except Refused as error:
            return Finding(None, f"{settings.model} was not tried: {error}.")
        except MindError as error:
            hint = "; is the server running?" if error.trouble is Trouble.OUTAGE else ""
            return Finding(False, agent.secrets.redact(f"{settings.model} fails: {error}{hint}"))


async def _converse(agent: Agent, mind: PricedMind) -> Finding:
    purse = Purse(agent, mind.pricing, Bell(agent.store.clock), Pool())
    system, model = "This is a test of the connection.", agent.settings.mind.model
    trial, refused = OneStep(purse, None, [FINISH.spec]), False
    try:
        await mind.mind.run(Briefing(system, (), "Call the finish tool now."), trial)
    except MindError as error:
        if error.trouble is not Trouble.NO_TOOLS:
            raise
        refused = True
        await mind.mind.run(Briefing(system, (), "Say hello in one word."), OneStep(purse, None))
    with agent.store.write() as tx:
        tx.state.set(situation.OUTAGE, None)
        tx.state.set(situation.NO_TOOLS, situation.model_key(agent.settings) if refused else None)
    if refused:
        return Finding(None, f"{model} answers, but cannot call tools. {notices.NO_TOOLS}")
    if not trial.finished:
        return Finding(
            None,
            f"{model} answers, but did not call a tool when asked to. If it cannot call tools, it "
            "can converse, but cannot read or write files, save progress or notify you of events.",
        )
    return Finding(True, f"{model} answers and calls tools.")


async def try_channels(agent: Agent) -> list[Finding]:
    """Only the credentials: a poll would take updates from a running daemon."""
    findings = []
    async with http_client() as client:
        for build in accounts(agent.settings.channels, agent.secrets, client).values():
            channel = build()
            name = channel.name.capitalize()
            try:
                findings.append(Finding(True, f"{name} knows the bot {await channel.connect({})}."))
            except ChannelError as error:
                findings.append(Finding(False, f"{name}: {error}"))
    if calendar := open_calendar(agent):
        try:
            now = agent.store.clock()
            ahead = count(sum(span.end > now for span in await calendar.busy(now)), "busy time")
            findings.append(Finding(True, f"The calendar has {ahead} in the next week."))
        except BadInput as error:
            findings.append(Finding(False, f"The calendar cannot be read: {error}"))
    return findings + [Finding(False, problem) for problem in missing_secrets(agent)]


def missing_secrets(agent: Agent) -> list[str]:
    return [
        f"The webhook {name} has no secret; add {hook.secret_env}=... to .env."
        for name, hook in agent.settings.channels.webhooks.items()
        if not agent.secrets.get(hook.secret_env)
    ]
