"""Reports on checks, jobs and the lines of HEARTBEAT.md that they cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from wakeful.domain.routines import Routine, RoutineKind
from wakeful.domain.text import iso
from wakeful.policy.watching.alarms import Standing, Trouble
from wakeful.runtime.agent import Agent
from wakeful.runtime.work.routines import covering
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.workspace import checklist


@dataclass(frozen=True)
class RoutineReport:
    kind: RoutineKind
    name: str
    what: str
    how_often: str
    next_at: float | None
    configured: bool
    line: str | None
    result: str | None = None
    error: str | None = None
    """Only a job has one."""
    ok: bool | None = None
    """Only a check that has run has this and `last_at`."""
    last_at: float | None = None
    past_limit: bool = False
    """Whether a check is not `ok` only because its figure is past a limit, as a low price is."""

    def as_json(self, zone: tzinfo) -> dict[str, Any]:
        shared = {
            "name": self.name,
            "what": self.what,
            "when": self.how_often,
            "next_run": iso(self.next_at, zone),
            "configured": self.configured,
            "line": self.line,
        }
        if self.kind is RoutineKind.JOB:
            return shared | {"error": self.error, "result": self.result}
        return shared | {
            "ok": self.ok,
            "past_limit": self.past_limit,
            "result": self.result,
            "last_run": iso(self.last_at, zone),
        }


@dataclass(frozen=True)
class ChecklistLine:
    text: str
    covered_by: Sequence[str]
    next_at: float | None


def of_kind(tx: Tx, agent: Agent, kind: RoutineKind) -> list[RoutineReport]:
    return [_report(one, agent) for one in routine_book.all_set(tx) if one.kind is kind]


def _report(routine: Routine, agent: Agent) -> RoutineReport:
    report = RoutineReport(
        kind=routine.kind,
        name=routine.name,
        what=agent.secrets.redact(routine_book.what(routine, 500)),
        how_often=routine_book.how_often(routine),
        next_at=routine.next_at,
        configured=routine.configured,
        line=routine.line,
    )
    memo = routine.memo
    if routine.kind is RoutineKind.JOB:
        result = "skipped, as its check said" if memo.get("skipped") else None
        return replace(report, error=memo.get("error"), result=result)
    if not routine.next_at:
        memo = memo.get("as_gate", {})
    else:
        standing = Standing.of(memo)
        past_limit = set(standing.alarms) == {Trouble.LIMIT} and not standing.doubts
        report = replace(report, past_limit=past_limit)
    return replace(report, ok=memo.get("ok"), result=memo.get("text"), last_at=memo.get("at"))


def checklist_lines(tx: Tx, agent: Agent) -> list[ChecklistLine]:
    routines, lines = tx.routines.all(), []
    for text in checklist.open_lines(agent.workspace) or []:
        found = covering(routines, text)
        next_at = min(filter(None, (routine.next_at for routine in found)), default=None)
        lines.append(ChecklistLine(text, [routine.name for routine in found], next_at))
    return lines
