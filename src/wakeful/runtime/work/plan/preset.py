"""The worker preset's tasks that need a model, and whether each has anything to work on.

A task is known by its notes, so one that the owner has reworded always gets its turn.
"""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache

from wakeful.domain.causes import Share
from wakeful.domain.errors import BadInput
from wakeful.domain.plan import Task
from wakeful.domain.spans import DAY
from wakeful.domain.turns import UNANSWERED, Finish, Outcome, Turn
from wakeful.store.transaction import Tx
from wakeful.workspace import files
from wakeful.workspace.places import Workspace
from wakeful.workspace.plan import lines
from wakeful.workspace.plan.outline import Plan

REPAIR = """\
  Call usage. For each skill that a failed turn names, read the skill and open the turn, then fix
  the skill. If that turn was exposed, write the fixed skill to wiki/skill-drafts/NAME.md instead,
  and do those last. If no failed turn names a skill, finish as done at once."""
DRAFT = """\
  Call usage, and read PROGRESS.md. For work that came up three times and has no skill, write a
  SKILL.md, with `name` and `description` in its front matter, to wiki/skill-drafts/NAME.md.
  If there is none, finish as done at once."""
_TOPICS = """\
  Use the topics in USER.md or MEMORY.md, else the plan's active projects. With none,
  finish as done at once. A search is public: put in general keywords, nothing private."""
GITHUB = f"""{_TOPICS}
  For up to three topics, fetch
  https://api.github.com/search/repositories?q=KEYWORDS&sort=updated&per_page=5
  with select "items.*.html_url,items.*.description".
  Add what is new and useful to wiki/github.md."""
ARXIV = f"""{_TOPICS}
  Fetch once, with the topics joined by +OR+:
  https://export.arxiv.org/api/query?search_query=all:KEYWORD&sortBy=submittedDate&max_results=10
  Add what is new and useful to wiki/arxiv.md, with links."""
CURIOSITY = "Learn one thing that helps the owner's projects, and note it in wiki/"
"""What the preset's drive is about. It waits for a topic for as long as the scans do."""

LOOK_AGAIN = 3600.0
"""A task that lacks something is looked at this often, besides whenever the owner leaves."""
_TOPIC_FILES = ("USER.md", "MEMORY.md")
_HEAD_BYTES = 8000
_LOOKED_BACK = 7 * DAY
_MOST_TURNS = 300
_REPEATS = 3
# Turns that call only these have done nothing that a skill could teach.
_ROUTINE_TOOLS = frozenset(
    ("finish", "notify", "save_progress", "remember", "recall", "history", "events", "background")
) | {"remind", "routines", "schedule", "watch"}


class Lack(StrEnum):
    """What a task waits for. The value is what `plan` shows as its state."""

    TOPIC = "waits for a topic"
    FAILED_SKILL = "waits for a skill to fail"
    REPEATED_WORK = "waits for repeated work"


_NEEDS = {
    REPAIR: Lack.FAILED_SKILL,
    # Plans that `init` wrote earlier have this wording.
    REPAIR.replace("fix", "mend"): Lack.FAILED_SKILL,
    DRAFT: Lack.REPEATED_WORK,
    GITHUB: Lack.TOPIC,
    ARXIV: Lack.TOPIC,
}


@lru_cache(maxsize=256)
def _need_of(notes: str) -> Lack | None:
    words = notes.split()
    return next((need for known, need in _NEEDS.items() if known.split() == words), None)


def may_lack(task: Task) -> bool:
    return _need_of(task.notes) is not None


class Material:
    """What the preset's tasks could work on."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._read_at: object = None
        self.has_topics = False

    def _signatures(self) -> object:
        return [files.signature(f"{self._workspace.root}/{name}") for name in _TOPIC_FILES]

    def moved(self) -> bool:
        return self._read_at is not None and self._signatures() != self._read_at

    def read_files(self) -> None:
        if (signatures := self._signatures()) != self._read_at:
            self._read_at = signatures
            self.has_topics = any(map(self._says_something, _TOPIC_FILES))

    def _says_something(self, name: str) -> bool:
        try:
            text = files.read_text(self._workspace.own(name), _HEAD_BYTES)
        except (BadInput, OSError):
            return False
        shown = lines.visible(text.split("\n"))[0]
        return any(re.search(r"\w", line) and not line.startswith("#") for line in shown)

    def lack_of(self, tx: Tx, plan: Plan, task: Task, *, idle: bool) -> Lack | None:
        """Returns what a due task waits for. Turns are searched only while the owner is away."""
        need = _need_of(task.notes)
        if need is Lack.TOPIC:
            return None if self.has_topics or plan.projects else need
        if not need or not idle:
            return need
        turns = _work_since(tx, max(task.last or 0, tx.now - _LOOKED_BACK))
        if need is Lack.FAILED_SKILL:
            return None if any(_failed_with_a_skill(tx, turn) for turn in turns) else need
        return None if _repeats(tx, turns) else need


def _work_since(tx: Tx, start: float) -> Iterator[Turn]:
    """Yields the ended turns, except the preset's own, which would otherwise feed each other."""
    for turn in tx.turns.since(start, _MOST_TURNS):
        if turn.ended_at and not (turn.cause.share is Share.IDLE and _is_upkeep(tx, turn)):
            yield turn


def _is_upkeep(tx: Tx, turn: Turn) -> bool:
    text = " ".join(word for event in tx.inbox.of_turn(turn.id, 1) for word in event.text.split())
    return not turn.asked or any(" ".join(notes.split()) in text for notes in _NEEDS)


def _failed_with_a_skill(tx: Tx, turn: Turn) -> bool:
    """Goes by the signs by which the tool `usage` lists a turn as failed."""
    calls = tx.calls.of_turns([turn.id])
    if not any("skills/" in call.arguments for call in calls):
        return False
    failed = turn.outcome in (Outcome.FAILED, Outcome.STEP_CAP, *UNANSWERED)
    return failed or turn.finish is Finish.BLOCKED or any(call.failed for call in calls)


def _repeats(tx: Tx, turns: Iterator[Turn]) -> bool:
    used: Counter[str] = Counter()
    for turn in turns:
        used.update({call.tool for call in tx.calls.of_turns([turn.id])} - _ROUTINE_TOOLS)
        if max(used.values(), default=0) >= _REPEATS:
            return True
    return False
