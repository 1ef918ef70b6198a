"""Follows the previews of the terminal's conversation, for `say`, `chat` and the dashboard."""

from collections.abc import AsyncGenerator
from dataclasses import replace

from wakeful.domain.events import TERMINAL
from wakeful.domain.messages import Preview
from wakeful.domain.text import clip_start
from wakeful.runtime.agent import Agent

# A screen shows only the end of a long reply.
_MOST_BYTES = 8000


async def terminal_previews(
    agent: Agent, most_bytes: int = _MOST_BYTES
) -> AsyncGenerator[Preview | None]:
    """Yields the preview whenever it changes, and None when it goes. It needs the engine's loop."""
    seen: Preview | None = None
    showing = False
    while True:
        seen = await agent.previews.other_than(seen)
        if seen and seen.conversation == TERMINAL:
            showing = True
            yield replace(seen, text=clip_start(seen.text, most_bytes))
        elif showing:
            showing = False
            yield None
