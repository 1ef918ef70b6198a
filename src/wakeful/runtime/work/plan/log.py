"""What plan work has done: idle-log.md, pending-tasks.md and the returning owner's report."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import indent

from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.plan import TaskState
from wakeful.domain.text import count, moment, one_line
from wakeful.domain.turns import Turn
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import routes
from wakeful.runtime.state.owners import owners
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.store.undoable import After
from wakeful.workspace import files
from wakeful.workspace.places import IDLE_LOG, PENDING

log = logging.getLogger(__name__)

# The most tasks that a report has in full and as one line, and the most that it has of each.
_TASKS, _SHORTENED = 30, 10
_RESULTS, _TURNS, _FILES = 3, 50, 20
_SHORT_RESULT = 200
# Only a bare statement counts: "Nothing to do, but the disk is nearly full" is news.
_NOTHING_TO_DO = re.compile(
    r"(?i)(there (is|was) |found )?(nothing|no (changes?|action|work))"
    r"( (new|to do|to report|to change|(is |was )?needed|changed|found))*( (today|this time))?[.!]?"
)
_LOGGED = 2000
_LOG_HEAD = ["# Idle log", "", "| Time | Task | Outcome |", "|---|---|---|"]


def inert(text: str, *, outside: bool, room: int = 200) -> str:
    """Returns the text on one line.

    Outside text is also set as code, so that a Markdown viewer loads nothing for it.
    """
    text = one_line(text, room)
    return f"`{text.replace('`', chr(39))}`" if outside and text else text


def record_turn(
    tx: Tx, agent: Agent, state: TaskState, turn: Turn, outcome: str, account: str, *, ended: bool
) -> None:
    """Records a turn's work on a task, in the idle log and for the owner's report."""
    said = inert(account, outside=turn.exposed)
    _log(tx, agent, [state.title], f"{outcome}: {said}" if said else outcome, outside=turn.exposed)
    away = _untold(tx)
    mine = (state.key, state.conversation)
    earlier = next((one for one in away.tasks if (one.key, one.conversation) == mine), None)
    changed = turn.changed or any(map(tx.undoables.of_turn, turn.attempts))
    idle = outcome == "done" and not changed and _says_nothing(account)
    if idle and (not earlier or earlier.finished):
        return
    # A note on what was left is out of date once the next turn has spoken.
    results = list(earlier.results[: None if earlier.finished else -1]) if earlier else []
    # Even a turn that changed nothing is kept, since what it asked for is done in its name.
    turns = [*(earlier.turns if earlier else ()), turn.id]
    worked = keys.Worked(
        key=state.key,
        title=one_line(state.title, 200),
        outcome=outcome,
        results=[*(one for one in results if one != account), account][-_RESULTS:],
        turns=turns[-_TURNS:],
        conversation=state.conversation,
        finished=ended,
        outside=turn.exposed or bool(earlier and earlier.outside),
    )
    tasks = [worked if one is earlier else one for one in away.tasks]
    tx.state.set(
        keys.AWAY, _within_bounds(replace(away, tasks=tasks if earlier else [*tasks, worked]))
    )


def record_checks(tx: Tx, agent: Agent, titles: Sequence[str], outcome: str) -> None:
    """Records tasks whose check passed, so that no turn ran."""
    away = _untold(tx)
    tx.state.set(keys.AWAY, replace(away, checked=away.checked + len(titles)))
    _log(tx, agent, titles, outcome, outside=False)


def _says_nothing(account: str) -> bool:
    return not account.strip() or _NOTHING_TO_DO.fullmatch(account.strip()) is not None


def _untold(tx: Tx) -> keys.Away:
    """Returns the work without what has been reported, which stays only until there is news."""
    away = tx.state.get(keys.AWAY) or keys.Away()
    tasks = [one for one in away.tasks if not one.told]
    return keys.Away(tasks=tasks) if away.told else replace(away, tasks=tasks)


def _within_bounds(away: keys.Away) -> keys.Away:
    """Shortens the oldest of the plan's own tasks to a line, once there are too many."""
    oldest = next((one for one in away.tasks if not one.conversation), None)
    if len(away.tasks) <= _TASKS:
        return away
    if not oldest:
        return replace(away, tasks=away.tasks[1:])
    return replace(
        away,
        tasks=[one for one in away.tasks if one is not oldest],
        lines=[*away.lines, _line(oldest)][-_SHORTENED:],
        turns=away.turns + 1,
        outside=away.outside or oldest.outside,
    )


def _log(tx: Tx, agent: Agent, titles: Sequence[str], outcome: str, *, outside: bool) -> None:
    when = moment(tx.now, agent.settings.zone)[4:]
    cells = ([when, one_line(title, 120), outcome] for title in titles)
    rows = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    path = agent.workspace.own(IDLE_LOG)
    if outside:
        tx.marks.add([path])
    tx.after_commit(partial(_append_to_log, path, rows))


def _append_to_log(path: Path, rows: list[str]) -> None:
    try:
        old = files.read_text(path).splitlines() if path.exists() else _LOG_HEAD
        text = [*old[: len(_LOG_HEAD)], *[*old[len(_LOG_HEAD) :], *rows][-_LOGGED:], ""]
        files.replace(path, "\n".join(text).encode())
    except (BadInput, OSError) as error:
        log.warning("%s was not updated: %s", IDLE_LOG, error)


def _line(task: keys.Worked) -> str:
    said = inert(task.results[-1], outside=task.outside)
    return f"- {one_line(task.title, 80)} ({task.outcome}{f': {said}' if said else ''})"


def _shortened(away: keys.Away) -> list[str]:
    if earlier := away.turns - len(away.lines):
        return [f"- {count(earlier, 'earlier task')}; see {IDLE_LOG}", *away.lines]
    return list(away.lines)


def _in_full(tx: Tx, task: keys.Worked) -> str:
    """Returns a task's results, and what there is to review."""
    *earlier, last = (result.strip() for result in task.results)
    if not earlier and "\n" not in last and len(last) <= _SHORT_RESULT:
        lines = [f"- {task.title} ({task.outcome}{f': {last}' if last else ''})"]
    else:
        results = (indent(result, "  ") for result in [*earlier, last] if result)
        lines = [f"- {task.title} ({task.outcome})", *results]
    return "\n".join([*lines, *(f"  {line}" for line in changes_made(tx, task.turns))])


def changes_made(tx: Tx, turns: Sequence[int]) -> list[str]:
    """Returns lines on the files and commits of these turns, and on how to review them."""
    steps: list[After] = []
    changers: dict[int, None] = {}
    for turn in filter(None, map(tx.turns.get, turns)):
        for row in (row for attempt in turn.attempts for row in tx.undoables.of_turn(attempt)):
            if not row.undone:
                changers[turn.id] = None
                if row.kind == "folder" and row.after:
                    steps.append(row.after)
    lines = []
    if names := list(dict.fromkeys(name for step in steps for name in step["files"])):
        more = len(names) > _FILES or any(step["count"] > len(step["files"]) for step in steps)
        lines.append(f"Files: {', '.join(names[:_FILES])}{' and more' if more else ''}")
    lines += [f"Commit {commit}" for step in steps for commit in step["commits"]]
    if changers:
        diffs = ", ".join(f"/diff {number}" for number in changers)
        undos = ", then ".join(f"/undo {number}" for number in reversed(changers))
        lines.append(f"To see it: {diffs}. To take it back: {undos}")
    return lines


def take_report(tx: Tx, conversations: Collection[str | None]) -> str:
    """Returns the report of the work for these conversations, only once.

    None stands for the plan's own tasks, and for all else that goes where unasked messages go.
    """
    if not (away := tx.state.get(keys.AWAY)):
        return ""
    tasks = [one for one in away.tasks if not one.told and one.conversation in conversations]
    own = None in conversations
    shortened = _shortened(away) if own and not away.told else []
    if not (tasks or shortened):
        return ""
    marked = [replace(one, told=True) if one in tasks else one for one in away.tasks]
    tx.state.set(keys.AWAY, replace(away, tasks=marked, told=away.told or own))
    lines = [*(line.replace("`", "") for line in shortened), *(_in_full(tx, one) for one in tasks)]
    return "\n".join(["While you were away:", *lines])


def report_to_sender(tx: Tx, settings: Settings, message: Event) -> None:
    """Greets an owner who is back with the report of their own work."""
    if not (away := tx.state.get(keys.AWAY)):
        return
    outside = away.outside or any(one.outside for one in away.tasks if not one.told)
    conversations = [message.conversation]
    first = owners(tx, settings, message.channel)[:1] == [message.sender]
    usual = routes.for_result(tx, settings, message.conversation) is None
    if (first or usual) and not message.shared:
        conversations.append(None)
    if text := take_report(tx, conversations):
        where, seq = message.conversation, message.seq
        tx.outbox.add(
            Draft(kind=Kind.NOTICE, text=text, conversation=where, outside=outside, event=seq)
        )


def report_to_others(tx: Tx) -> None:
    """Sends each conversation that handed work over its own report."""
    away = tx.state.get(keys.AWAY) or keys.Away()
    for where in dict.fromkeys(one.conversation for one in away.tasks):
        if where and (text := take_report(tx, [where])):
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=where, outside=True))


def write_pending(tx: Tx, agent: Agent, sections: dict[str, list[str]], *, outside: bool) -> None:
    if away := tx.state.get(keys.AWAY):
        tasks = [one for one in away.tasks if not one.conversation]
        done = [*_shortened(away), *map(_line, tasks)]
        if away.checked:
            done.append(f"- {count(away.checked, 'task')} passed a check, with no model")
        sections = {"While you were away": done} | sections
        outside |= away.outside or any(one.outside for one in tasks)
    blocks = ["\n".join([f"## {title}", *lines]) for title, lines in sections.items() if lines]
    data = "\n\n".join(["# Pending tasks", *(blocks or ["Nothing is due."])]).encode() + b"\n"
    tx.after_commit(partial(_replace_pending, agent, data, empty=not blocks, outside=outside))


def _replace_pending(agent: Agent, data: bytes, *, empty: bool, outside: bool) -> None:
    path = agent.workspace.own(PENDING)
    try:
        unchanged = path.read_bytes() == data if path.exists() else empty
        if unchanged:
            return
        # The mark commits before outside text lands, and goes only once that has gone.
        if outside:
            with agent.store.write() as tx:
                tx.marks.add([path])
        files.replace(path, data)
        if not outside:
            with agent.store.write() as tx:
                tx.marks.clear(path)
    except (BadInput, OSError) as error:
        log.warning("%s was not updated: %s", PENDING, error)
