"""What plan work has done: idle-log.md, pending-tasks.md and the returning owner's summary."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from wakeful.domain.errors import BadInput
from wakeful.domain.text import count, moment, one_line
from wakeful.runtime.agent import Agent
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace import files
from wakeful.workspace.places import IDLE_LOG, PENDING

log = logging.getLogger(__name__)

_SUMMARISED = 10
_LOGGED = 2000
_LOG_HEAD = ["# Idle log", "", "| Time | Task | Outcome |", "|---|---|---|"]


def inert(text: str, *, outside: bool, room: int = 200) -> str:
    """Returns the text on one line.

    Outside text is also set as code, so that a Markdown viewer loads nothing for it.
    """
    text = one_line(text, room)
    return f"`{text.replace('`', chr(39))}`" if outside and text else text


def record(
    tx: Tx,
    agent: Agent,
    titles: Sequence[str],
    outcome: str,
    account: str | None = None,
    *,
    outside: bool = False,
) -> None:
    """Records plan work in the idle log and for the owner's summary.

    With no `account`, no turn ran.
    """
    said = inert(account or "", outside=outside)
    if said:
        outcome += f": {said}"
    away = tx.state.get(keys.AWAY)
    if not away or away.told:
        away = keys.Away()
    if account is None:
        away = replace(away, checked=away.checked + len(titles))
    else:
        lines = [*away.lines, f"- {one_line(titles[0], 80)} ({outcome})"][-_SUMMARISED:]
        away = replace(away, lines=lines, turns=away.turns + 1, outside=away.outside or outside)
    tx.state.set(keys.AWAY, away)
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


def _summary(away: keys.Away) -> list[str]:
    lines = list(away.lines)
    if earlier := away.turns - len(lines):
        lines.insert(0, f"- {count(earlier, 'earlier turn')}; see {IDLE_LOG}")
    if away.checked:
        lines.append(f"- {count(away.checked, 'task')} passed a check, with no model")
    return lines


def take_summary(tx: Tx) -> str:
    """Returns the summary of plan work, only once.

    Checks that passed are not worth a summary by themselves.
    """
    away = tx.state.get(keys.AWAY)
    if not away or away.told or not away.turns:
        return ""
    tx.state.set(keys.AWAY, replace(away, told=True))
    return "\n".join(["While you were away:", *_summary(away)]).replace("`", "")


def write_pending(tx: Tx, agent: Agent, sections: dict[str, list[str]], *, outside: bool) -> None:
    if away := tx.state.get(keys.AWAY):
        sections = {"While you were away": _summary(away)} | sections
        outside |= away.outside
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
