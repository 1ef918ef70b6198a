"""Has a turn's cause write its briefing, without holding the write lock."""

from dataclasses import replace

from wakeful.config.minds import MindSettings
from wakeful.domain.causes import Lane
from wakeful.domain.turns import Briefing, Turn
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.registry import cause_of
from wakeful.runtime.state import minds
from wakeful.runtime.turns.lifetimes import lifetimes
from wakeful.store.transaction import Tx


def brief(agent: Agent, begun: Turn, mind: MindSettings) -> tuple[Briefing, bool]:
    """Returns what a running turn is shown, and whether it has tools."""
    if begun.lane is Lane.CONVERSATION:
        agent.notes.refresh(agent.store, agent.workspace)
    with agent.store.read() as tx:
        turn = tx.turns.current(begun.id)
        prepared = prepare(tx, agent, turn, mind)
    if prepared[0].exposed and not turn.exposed:
        with agent.store.write() as tx:
            tx.turns.change(turn.id, exposed=True)
    return prepared


def prepare(tx: Tx, agent: Agent, turn: Turn, mind: MindSettings) -> tuple[Briefing, bool]:
    """Returns what a turn would be shown, and whether it would have tools."""
    # In a chat that others can read, tools would show too much.
    shared = any(event.shared for event in tx.inbox.messages_of(turn))
    tools = turn.cause.traits.has_tools and not shared and minds.has_tools(tx, mind)
    briefing = cause_of(agent, turn.cause).brief(tx, turn, mind, tools=tools)
    redact = agent.secrets.redact
    redacted = replace(
        briefing,
        system=redact(briefing.system),
        history=tuple(replace(said, text=redact(said.text)) for said in briefing.history),
        prompt=redact(briefing.prompt),
        lifetimes=lifetimes(tx, turn, mind),
    )
    return redacted, tools
