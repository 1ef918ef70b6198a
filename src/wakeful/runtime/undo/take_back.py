"""Takes back what a turn changed: its files first, and then its rows in one commit."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from wakeful.domain.errors import BadInput
from wakeful.domain.text import count
from wakeful.runtime.agent import Agent
from wakeful.runtime.rules import quieting
from wakeful.runtime.rules.book import RuleBook
from wakeful.runtime.turns import progress_line
from wakeful.runtime.undo.record import Record
from wakeful.snapshots import restoring
from wakeful.snapshots.keeping import label
from wakeful.snapshots.restoring import Changed, Restoration
from wakeful.store.transaction import Tx
from wakeful.store.undoable import Undoable
from wakeful.tools import routine_book

_NAMED = 20
_MARKS_AT_ONCE = 200


def prepare(agent: Agent, record: Record) -> Restoration:
    """Decides what can be put back, and changes nothing. It blocks."""
    if record.running:
        raise BadInput(f"turn {record.turn} is still at work; let it end, or stop it first")
    try:
        return restoring.plan(record.files(agent))
    except BadInput as error:
        # The turn's routines can still be taken back.
        return Restoration(trouble=f"No file can be put back: {error}")


def preview(agent: Agent, record: Record, planned: Restoration) -> list[str]:
    lines = _account(agent, planned, "Put back", "Remove", "Leave")
    for row in record.routines:
        if not row.undone:
            lines.append(f"{'Cancel' if row.after else 'Put back'} {row.subject}")
    for row in record.mutings:
        if not row.undone:
            verb = "Take back" if row.after else "Put back"
            lines.append(f"{verb} the {row.kind} {row.subject}".strip())
    return lines + _beyond_undo(record)


def _beyond_undo(record: Record) -> list[str]:
    return [f"What this did elsewhere is not undone: {one}" for one in record.lasting]


async def undo(agent: Agent, record: Record, planned: Restoration) -> Callable[[Tx], str]:
    """Restores the files, and returns the last step, which commits with the answer.

    Until that commit the turn counts as not undone, so a command that a crash cut off finishes
    this turn when it runs again, and does not go on to the one before.
    """
    # Outside text is marked before it lands, and a mark goes only once the text has gone.
    returning = [one.path for one in planned.wanted if one.before and one.was_marked]
    await _in_batches(agent, returning, lambda tx, paths: tx.marks.add(paths))
    done = await asyncio.to_thread(restoring.carry_out, planned)
    clean = [one.path for one in done.wanted if not (one.before and one.was_marked)]
    await _in_batches(agent, clean, _unmark)
    lines = await asyncio.to_thread(_account, agent, done, "Put back", "Removed", "Left")
    rule_lines, stuck = await _undo_rules(agent, record)
    rest = replace(record, rows=[row for row in record.rows if row not in stuck])
    partly = bool(stuck) or not done.is_whole
    return partial(_finish, agent, rest, [*lines, *rule_lines], partly=partly)


async def _undo_rules(agent: Agent, record: Record) -> tuple[list[str], list[Undoable]]:
    """Returns lines for the owner, and the changes that could not be taken back."""
    book, lines, stuck = RuleBook.of(agent), [], []
    for row in reversed(record.rows):
        if row.kind == "rule" and not row.undone:
            try:
                edit = await asyncio.to_thread(book.taking_back, row.after, row.before)
                await book.save(edit)
                lines += edit.lines
            except BadInput as error:
                lines.append(f"Left the rules alone: {error}")
                stuck.append(row)
    return lines, stuck


async def _in_batches(
    agent: Agent, paths: Sequence[Path], change: Callable[[Tx, Sequence[Path]], None]
) -> None:
    for start in range(0, len(paths), _MARKS_AT_ONCE):
        async with agent.store.write() as tx:
            change(tx, paths[start : start + _MARKS_AT_ONCE])
        await asyncio.sleep(0)


def _unmark(tx: Tx, paths: Sequence[Path]) -> None:
    for path in tx.marks.among(paths):
        tx.marks.clear(path)


def _finish(agent: Agent, record: Record, files: list[str], tx: Tx, *, partly: bool) -> str:
    lines = list(files)
    for row in reversed(record.rows):
        if row.kind in ("folder", "rule"):
            tx.undoables.change(row, undone=True)
        elif row.kind == "routine" and not row.undone:
            lines.append(routine_book.take_back(tx, row))
        elif not row.undone:
            lines.append(quieting.take_back(tx, agent.settings, row))
    head = f"Not all of turn {record.turn} is undone." if partly else f"Undid turn {record.turn}."
    if not lines:
        head = f"Turn {record.turn} has nothing to undo."
    elif not (partly and all(row.undone for row in record.rows)):
        # A repeated undo is news only if it has finished what the first one left.
        progress_line.record_undo(tx, agent, record.turn, partly=partly or bool(record.lasting))
    return agent.secrets.redact("\n".join([head, *lines, *_beyond_undo(record)]))


def _account(agent: Agent, result: Restoration, put: str, remove: str, leave: str) -> list[str]:
    groups: dict[str, list[Changed]] = {}
    for change in result.wanted:
        groups.setdefault(put if change.before or change.repository else remove, []).append(change)
    for change, reason in result.refused:
        if not (change.is_folder and change.repository):
            groups.setdefault(f"{leave} alone ({reason})", []).append(change)
    lines = [f"{verb}: {_names(agent, changes)}" for verb, changes in groups.items()]
    return [result.trouble] if result.trouble else lines


def _names(agent: Agent, changes: Iterable[Changed]) -> str:
    """Names the files, a repository's records as one, and only those folders that are empty."""
    paths = dict.fromkeys(Path(one.repository or one.path) for one in changes)
    folders = {path.parent for path in paths}
    named = [path for path in paths if path not in folders]
    text = ", ".join(label(agent.workspace, path) for path in named[:_NAMED])
    return f"{text} and {count(len(named) - _NAMED, 'other')}" if len(named) > _NAMED else text
