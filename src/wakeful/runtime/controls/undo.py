"""The chat commands /diff and /undo. They can take seconds, so they run beside the engine."""

import asyncio
from collections.abc import Callable

from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx

_DIFF_BYTES = 7000


async def diff(agent: Agent, event: Event, turn: str) -> Callable[[Tx], str]:
    from wakeful.runtime.undo import diff, record

    if event.shared:
        raise BadInput("others can read this chat; send me /diff in private")
    text = await asyncio.to_thread(diff.as_text, agent, record.find(agent, turn), _DIFF_BYTES)
    return lambda _: text


async def undo(agent: Agent, event: Event, turn: str) -> Callable[[Tx], str]:
    from wakeful.runtime.undo import record, take_back

    found = record.find(agent, turn)
    planned = await asyncio.to_thread(take_back.prepare, agent, found)
    finish = await take_back.undo(agent, found, planned)
    if event.shared:
        # Only the first line names no file and no routine.
        return lambda tx: finish(tx).partition("\n")[0]
    return finish
