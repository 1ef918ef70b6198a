"""The chat commands /diff and /undo. They can take seconds, so they run beside the engine."""

import asyncio
from collections.abc import Callable

from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx

_DIFF_BYTES = 7000


async def diff(agent: Agent, turn: str, conversation: str | None) -> Callable[[Tx], str]:
    from wakeful.runtime.undo import diff, record

    found = record.find(agent, turn, conversation)
    text = await asyncio.to_thread(diff.as_text, agent, found, _DIFF_BYTES)
    return lambda _: text


async def undo(agent: Agent, turn: str, conversation: str | None) -> Callable[[Tx], str]:
    from wakeful.runtime.undo import record, take_back

    found = record.find(agent, turn, conversation)
    planned = await asyncio.to_thread(take_back.prepare, agent, found)
    return await take_back.undo(agent, found, planned)
