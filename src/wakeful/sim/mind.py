"""A mind that follows a script, and is billed by the size of what it is really shown."""

import asyncio
import json
from dataclasses import asdict
from functools import cache

from wakeful.domain.causes import Queue
from wakeful.domain.events import Event
from wakeful.domain.text import BYTES_PER_TOKEN, one_line, size
from wakeful.domain.turns import Briefing, Turn, Usage
from wakeful.minds.mind import Session
from wakeful.sim.trace import is_worth_telling
from wakeful.store.transaction import Store
from wakeful.tools.catalogue import TOOLS

OUTPUT_TOKENS = 150
_MOST_EVENTS = 1000
_REPLY = "This stands for an answer of ordinary length, which the conversation then carries. " * 3
Call = tuple[str, dict[str, object]]


@cache
def tool_bytes() -> int:
    return size(json.dumps([asdict(tool.spec) for tool in TOOLS.values()]))


class ScriptedMind:
    """It answers in one request, and takes a second where it has something to tell."""

    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self._seconds = seconds

    def script(self, turn: Turn, events: list[Event]) -> tuple[list[Call], str]:
        """Its tool calls, one a step, and its final text."""
        if turn.cause is Queue.PLAN:
            return [("finish", {"summary": "Done"})], ""
        if turn.cause.traits.sends_final_text or not turn.cause.traits.has_tools:
            return [], _REPLY
        worth = [e for e in events if turn.cause.traits.urgent or is_worth_telling(e.data)]
        if not worth:
            return [], ""
        news = "; ".join(one_line(event.text or event.type) for event in worth[:10])
        return [("notify", {"text": news})], ""

    async def think(self, turn: Turn, length: int, limit: int) -> tuple[None, Usage]:
        await asyncio.sleep(self._seconds)
        return None, Usage(length // BYTES_PER_TOKEN, min(limit, OUTPUT_TOKENS))

    async def run(self, briefing: Briefing, session: Session) -> str:
        turn = session.turn
        assert turn
        with self._store.read() as tx:
            calls, text = self.script(turn, tx.inbox.of_turn(turn.id, _MOST_EVENTS))
        shown = [briefing.system, briefing.prompt, *(said.text for said in briefing.history)]
        length = sum(map(size, shown)) + tool_bytes() * bool(session.tools)
        for call in [*calls, None]:
            session.step()
            await session.request(length, lambda limit: self.think(turn, length, limit))
            if call:
                await session.call(call[0], json.dumps(call[1]))
            if session.finished:
                return session.summary
        return text
