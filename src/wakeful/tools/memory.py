"""The tools that keep a fact and find it again."""

import asyncio
from datetime import datetime

from pydantic import BaseModel, Field

from wakeful.domain.errors import BadInput
from wakeful.domain.events import MOST_MESSAGES
from wakeful.policy.permissions import Act
from wakeful.policy.trust import own_words
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import files, recalling
from wakeful.workspace.audience import Audience

_MEMORY_BYTES = 4000
_MOST_FOUND = 12


class Remember(BaseModel):
    text: str = Field(max_length=4000)


class Recall(BaseModel):
    words: str


async def _remember(scope: Scope, wanted: Remember) -> Result:
    """Keeps a fact in MEMORY.md, or in the day's notes once that is full.

    Every briefing pays for MEMORY.md. A fact that may not go there is kept, marked, in the wiki.
    """
    workspace, turn = scope.workspace, scope.turn
    if not (text := " ".join(wanted.text.split())):
        raise BadInput("say what to remember")
    with scope.store.read() as tx:
        day = f"{datetime.fromtimestamp(tx.now, scope.zone):%Y-%m-%d}"
        said = [e.text for e in tx.inbox.of_turn(turn.id, MOST_MESSAGES) if e.by_owner]
    trusted = scope.may(Act.REMEMBER_OWNERS_WORDS if own_words(text, said) else Act.REMEMBER).allows
    line, memory = f"- {text}\n".encode(), workspace.own("MEMORY.md")
    kept = files.read_bytes(memory) if memory.exists() else b""
    if not trusted:
        name = f"wiki/noted-{day}.md"
    elif len(kept) + len(line) > _MEMORY_BYTES and line not in kept:
        name = f"memory/{day}.md"
    else:
        name = "MEMORY.md"
    path = workspace.locate(name)
    # The mark commits before the bytes land, so that a crash cannot leave them unmarked.
    with scope.store.write() as tx:
        if not trusted:
            tx.marks.add([path])
        tx.turns.change(turn.id, changed=True)
    files.append(path, line)
    return Result(f"Noted in {name}.")


async def _recall(scope: Scope, wanted: Recall) -> Result:
    while True:
        with scope.store.read() as tx:
            stale = recalling.stale_files(tx, scope.workspace)
            if not stale:
                audience = Audience(tx, scope.settings, scope.turn.conversation)
                found = tx.passages.search(wanted.words, _MOST_FOUND, audience.sees_passage)
                lines = recalling.lines(tx, scope.workspace, found, scope.zone)
                return Result("\n".join(lines)[: scope.room] or "[No match; try other words]")
        recalling.index(scope.store, scope.workspace, stale)
        await asyncio.sleep(0.01)


REMEMBER = Tool(
    "remember", "Keep one lasting fact.", Remember, _remember, effects=True, writes_files=True
)
RECALL = Tool("recall", "Search past conversations, memory/ and wiki/ by words.", Recall, _recall)
