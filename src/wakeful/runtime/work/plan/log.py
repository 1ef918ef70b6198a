"""What plan work has done: idle-log.md, pending-tasks.md and the returning owner's summary."""

import logging
from collections.abc import Sequence
from typing import TypedDict

from wakeful.domain.errors import BadInput
from wakeful.domain.text import count, moment, one_line
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx
from wakeful.workspace import files
from wakeful.workspace.places import IDLE_LOG, PENDING

log = logging.getLogger(__name__)

AWAY = "away"
_SUMMARISED = 10
_LOGGED = 2000
_LOG_HEAD = ["# Idle log", "", "| Time | Task | Outcome |", "|---|---|---|"]


class _Away(TypedDict):
    """The work since the owner last heard of any."""

    lines: list[str]
    turns: int
    checked: int
    outside: bool
    told: bool


def inert(text: str, *, outside: bool, room: int = 200) -> str:
    """On one line; outside text also as code, so that a Markdown viewer loads nothing for it."""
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
    """With no `account`, no turn ran."""
    said = inert(account or "", outside=outside)
    outcome += f": {said}" * bool(said)
    away: _Away | None = tx.state.get(AWAY)
    if not away or away["told"]:
        away = _Away(lines=[], turns=0, checked=0, outside=False, told=False)
    if account is None:
        away = away | {"checked": away["checked"] + len(titles)}
    else:
        lines = [*away["lines"], f"- {one_line(titles[0], 80)} ({outcome})"][-_SUMMARISED:]
        outside_now = away["outside"] or outside
        away = away | {"lines": lines, "turns": away["turns"] + 1, "outside": outside_now}
    tx.state.set(AWAY, away)
    when = moment(tx.now, agent.settings.zone)[4:]
    cells = ([when, one_line(title, 120), outcome] for title in titles)
    rows = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    path = agent.workspace.own(IDLE_LOG)
    if outside:
        tx.marks.add([path])
    try:
        old = files.read_text(path).splitlines() if path.exists() else _LOG_HEAD
        text = [*old[: len(_LOG_HEAD)], *[*old[len(_LOG_HEAD) :], *rows][-_LOGGED:], ""]
        files.replace(path, "\n".join(text).encode())
    except (BadInput, OSError) as error:
        log.warning("%s was not updated: %s", IDLE_LOG, error)


def _summary(away: _Away) -> list[str]:
    lines = list(away["lines"])
    if earlier := away["turns"] - len(lines):
        lines.insert(0, f"- {count(earlier, 'earlier turn')}; see {IDLE_LOG}")
    if away["checked"]:
        lines.append(f"- {count(away['checked'], 'task')} passed a check, with no model")
    return lines


def take_summary(tx: Tx) -> str:
    """Once. Checks that passed are no news by themselves."""
    away: _Away | None = tx.state.get(AWAY)
    if not away or away["told"] or not away["turns"]:
        return ""
    tx.state.set(AWAY, away | {"told": True})
    return "\n".join(["While you were away:", *_summary(away)]).replace("`", "")


def write_pending(tx: Tx, agent: Agent, sections: dict[str, list[str]], *, outside: bool) -> None:
    if away := tx.state.get(AWAY):
        sections = {"While you were away": _summary(away)} | sections
        outside |= away["outside"]
    blocks = ["\n".join([f"## {title}", *lines]) for title, lines in sections.items() if lines]
    data = "\n\n".join(["# Pending tasks", *(blocks or ["Nothing is due."])]).encode() + b"\n"
    path = agent.workspace.own(PENDING)
    if path.read_bytes() != data if path.exists() else blocks:
        if outside:
            tx.marks.add([path])
        files.replace(path, data)
        if not outside:
            tx.marks.clear(path)
