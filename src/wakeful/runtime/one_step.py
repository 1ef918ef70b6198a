"""A session of one metered request, whose tool calls are noted and not run."""

from collections.abc import Sequence
from typing import TypeVar

from wakeful.domain.turns import ToolSpec, Turn
from wakeful.minds.mind import Send
from wakeful.runtime.purse import Purse

T = TypeVar("T")


class OneStep:
    def __init__(self, purse: Purse, turn: Turn | None, tools: Sequence[ToolSpec] = ()) -> None:
        self._purse = purse
        self._turn = turn
        self.tools = tools
        self.finished = False
        self.summary = ""

    async def request(self, size: int, send: Send[T]) -> T:
        return await self._purse.request(self._turn, size, send)

    async def call(self, tool: str, arguments: str) -> str:
        self.finished = True
        return ""

    def follow_ups(self) -> str:
        return ""
