"""Finds what is wrong, and says each thing in a sentence."""

import os
from collections.abc import Iterator, Sequence

from wakeful.config.agents import MAIN
from wakeful.config.calendars import title_of
from wakeful.domain.errors import StoreError
from wakeful.domain.events import TERMINAL
from wakeful.domain.messages import Message
from wakeful.domain.text import moment
from wakeful.policy.admission import Situation
from wakeful.runtime.agent import Agent, refusal
from wakeful.runtime.process import lock
from wakeful.runtime.reports.status.facts import ChannelStatus
from wakeful.runtime.state import minds, owners, routes
from wakeful.runtime.state.channel_health import health, of_calendar
from wakeful.store import keys
from wakeful.store.transaction import Tx

_MOST_DOUBTFUL = 3
_LEAST_FREE_BYTES = 1_000_000


def of_store(agent: Agent, trouble: StoreError | None) -> Iterator[str]:
    disk = os.statvfs(agent.home.root)
    if trouble:
        yield f"Work waits, because {trouble}"
    elif disk.f_blocks and disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES:
        yield "The disk is full. Work waits until there is room."
    elif lock.in_distress(agent.home):
        yield (
            "The daemon could not work just now. `wakeful logs` may have the error; a full disk or "
            "quota is the usual cause."
        )


def of_minds(tx: Tx, agent: Agent, situation: Situation, *, has_work: bool) -> Iterator[str]:
    for outage in filter(None, (mind.outage for mind in situation.minds.values())):
        if has_work or tx.now < outage.until:
            since = moment(outage.since, agent.settings.zone, tx.now)
            which = outage.model if len(situation.minds) > 1 else "The model"
            yield f"{which} has been failing since {since}: {outage.error}"
    for stated in agent.settings.all_minds.values():
        if (tokens := minds.fitted(tx, stated).context_tokens) != stated.context_tokens:
            yield (
                f"{stated.label} refused a request as too large, so for a day it gets at most "
                f"{tokens:,} tokens. `wakeful resume` lifts that limit."
            )
    for mind in situation.minds.values():
        if mind.unready and mind is not situation.mind:
            yield f"The mind {mind.name}: {mind.unready}"


def of_settings(tx: Tx, agent: Agent, *, running: bool) -> Iterator[str]:
    if running and (refused := refusal(tx)):
        # The reason can quote any agent's settings.
        yield (
            refused
            if agent.name == MAIN
            else "The saved settings have an error; `wakeful doctor` names it."
        )


def of_keeping(tx: Tx, agent: Agent) -> Iterator[str]:
    if (last := tx.common.get(keys.BACKED_UP)) and last.error:
        # The reason can name any agent's file.
        reason = f": {last.error}" if agent.name == MAIN else "."
        yield f"The daily backup of {moment(last.at, agent.settings.zone, tx.now)} failed{reason}"
    if (pruned := tx.common.get(keys.PRUNED)) and pruned.excess_bytes:
        yield (
            f"The history is {pruned.excess_bytes / 10**6:,.1f} MB over retention.max_mb, and the "
            "rest is waiting, set aside or too recent to remove. Raise that limit in wakeful.toml."
        )


def of_channels(
    tx: Tx, agent: Agent, channels: Sequence[ChannelStatus], *, running: bool
) -> Iterator[str]:
    for name in agent.settings.meeting_calendars:
        if error := health(tx, of_calendar(agent, name)).error:
            yield f"{title_of(name)} cannot be read: {error}"
    for channel in channels:
        if channel.error:
            yield f"{channel.title} is failing: {channel.error}"
        elif running and not channel.healthy:
            yield f"{channel.title} has not been reached lately; `wakeful doctor` tests it."
    for account in agent.accounts():
        if warning := health(tx, account.id).warning:
            yield f"{account.title}: {warning}"
    yield from owners.clashes(tx, agent.name, agent.roster)


def of_outbox(
    tx: Tx, agent: Agent, heads: Sequence[Message], doubtful: Sequence[Message]
) -> Iterator[str]:
    for message in heads:
        if message.error and TERMINAL in (message.conversation, message.route):
            yield f"A message was refused or lost, and waits in `wakeful chat`: {message.error}"
        elif message.error:
            yield f"A message cannot be sent yet: {message.error}"
    for route in routes.failed_over(tx, agent.settings):
        yield f"Messages cannot be sent to {route}, so they take the next route."
    for message in doubtful[:_MOST_DOUBTFUL]:
        when = moment(message.at, agent.settings.zone, tx.now)
        fate = "may not have arrived" if message.unconfirmed else "was refused"
        yield f"The message of {when} {fate}: {message.error or 'no response came'}"
