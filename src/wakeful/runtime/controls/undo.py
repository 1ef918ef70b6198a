"""The commands /diff and /undo. They can take seconds, so they run beside the engine."""

import asyncio
from collections.abc import Callable

from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.arguments import turn_of_button
from wakeful.runtime.controls.command import Call
from wakeful.store.transaction import Tx

_CHAT_BYTES = 7000
_PAGE_BYTES = 100_000


def diff_in_chat(call: Call) -> tuple[str, str | None, int]:
    return call.text, call.conversation, _CHAT_BYTES


def diff_of_button(call: Call) -> tuple[str, str | None, int]:
    return *turn_of_button(call), _PAGE_BYTES


async def diff(agent: Agent, turn: str, conversation: str | None, room: int) -> Callable[[Tx], str]:
    from wakeful.runtime.undo import diff, record

    found = record.find(agent, turn, conversation)
    text = await asyncio.to_thread(diff.as_text, agent, found, room)
    return lambda _: text


async def preview(agent: Agent, turn: str, conversation: str | None) -> Callable[[Tx], str]:
    """Says what `undo` would do, and changes nothing."""
    from wakeful.runtime.undo import record, take_back

    found = record.find(agent, turn, conversation)
    planned = await asyncio.to_thread(take_back.prepare, agent, found)
    lines = await asyncio.to_thread(take_back.preview, agent, found, planned)
    return lambda _: "\n".join(lines) or f"Turn {found.turn} has nothing to undo."


async def undo(agent: Agent, turn: str, conversation: str | None) -> Callable[[Tx], str]:
    from wakeful.runtime.undo import record, take_back

    found = record.find(agent, turn, conversation)
    planned = await asyncio.to_thread(take_back.prepare, agent, found)
    return await take_back.undo(agent, found, planned)
