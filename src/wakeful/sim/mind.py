"""A mind that follows a script, and is billed by the size of what it is really shown."""

import asyncio
import json
from collections.abc import Sequence

from wakeful.config.settings import Settings
from wakeful.domain.events import Event
from wakeful.domain.text import BYTES_PER_TOKEN, one_line, size
from wakeful.domain.turns import Briefing, ToolSpec, Turn, Usage
from wakeful.minds.mind import Session
from wakeful.runtime.permissions.toolbox import tools_for
from wakeful.sim.trace import is_worth_telling
from wakeful.store.transaction import Store

OUTPUT_TOKENS = 150
_MOST_EVENTS = 1000
_REPLY = "This stands for an answer of ordinary length, which the conversation then carries. " * 3
Call = tuple[str, dict[str, object]]


def tool_bytes(settings: Settings) -> int:
    """Returns what a turn's tools add to each request under these settings."""
    tools = tools_for(settings, listings={})
    return _bytes_of([tool.spec for tool in tools.values()])


def _bytes_of(tools: Sequence[ToolSpec]) -> int:
    return size(json.dumps([vars(tool) for tool in tools])) if tools else 0


class ScriptedMind:
    """Answers in one request, and makes a second where it has something to tell."""

    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self._seconds = seconds

    def script(self, turn: Turn, events: list[Event]) -> tuple[list[Call], str]:
        """Returns its tool calls, one a step, and its final text."""
        if turn.cause.traits.follows == "plan" and not turn.cause.traits.autonomous:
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
        length = sum(map(size, shown)) + _bytes_of(session.tools)
        for call in [*calls, None]:
            session.step()
            await session.request(length, lambda limit: self.think(turn, length, limit))
            if call:
                await session.call(call[0], json.dumps(call[1]))
            if session.finished:
                return session.summary
        return text
