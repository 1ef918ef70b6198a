"""The tools that keep a fact and find it again."""

import asyncio
from datetime import datetime

from pydantic import BaseModel, Field

from wakeful.domain.errors import BadInput
from wakeful.domain.events import MOST_MESSAGES
from wakeful.policy.trust import own_words
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import files, recalling

_MEMORY_BYTES = 4000
_MOST_FOUND = 12


class Remember(BaseModel):
    text: str = Field(max_length=4000)


class Recall(BaseModel):
    words: str


async def _remember(scope: Scope, wanted: Remember) -> Result:
    """Every briefing pays for MEMORY.md, so once that is full a fact goes into the day's notes."""
    workspace, turn = scope.workspace, scope.turn
    if not (text := " ".join(wanted.text.split())):
        raise BadInput("say what to remember")
    line, memory = f"- {text}\n".encode(), workspace.own("MEMORY.md")
    with scope.store.write() as tx:
        day = f"{datetime.fromtimestamp(tx.now, scope.zone):%Y-%m-%d}"
        said = [e.text for e in tx.inbox.of_turn(turn.id, MOST_MESSAGES) if not e.outside]
        outside = turn.exposed and not own_words(text, said)
        kept = files.read_bytes(memory) if memory.exists() else b""
        full = len(kept) + len(line) > _MEMORY_BYTES and line not in kept
        name = f"wiki/noted-{day}.md" if outside else f"memory/{day}.md" if full else "MEMORY.md"
        path = workspace.locate(name)
        if outside:
            tx.marks.add([path])
        tx.turns.change(turn.id, changed=True)
    files.append(path, line)
    return Result(f"Noted in {name}.")


async def _recall(scope: Scope, wanted: Recall) -> Result:
    while True:
        with scope.store.read() as tx:
            stale = recalling.stale_files(tx, scope.workspace)
            if not stale:
                found = tx.passages.search(wanted.words, _MOST_FOUND)
                lines = recalling.lines(tx, scope.workspace, found, scope.zone)
                return Result("\n".join(lines)[: scope.room] or "[No match; try other words]")
        recalling.index(scope.store, scope.workspace, stale)
        await asyncio.sleep(0.01)


REMEMBER = Tool("remember", "Keep one lasting fact.", Remember, _remember, effects=True)
RECALL = Tool("recall", "Search past conversations, memory/ and wiki/ by words.", Recall, _recall)
