"""The one ledger: a row for every model request."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, case, func, or_, select

from wakeful.domain.causes import Queue, Share
from wakeful.domain.spans import Span
from wakeful.domain.turns import Outcome, Usage
from wakeful.store.restoring import journal
from wakeful.store.rows import Condition, Rows, prepared
from wakeful.store.schema import ledger, turns

c = ledger.c
_RESERVED, _SETTLED, _ESTIMATED = "reserved", "settled", "estimated"
_IDLE = [cause.value for cause in Queue if cause.share is Share.IDLE]


@dataclass(frozen=True)
class Spending:
    requests: int
    usd: float
    """All of it, the next three included."""
    reserved_usd: float
    estimated_usd: float
    idle_usd: float
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int


def _sum(column: Any) -> Any:
    return func.coalesce(func.sum(column), 0)


_TOTALS = (
    func.count(),
    _sum(c.usd),
    _sum(case((c.state == _RESERVED, c.usd), else_=0)),
    _sum(case((c.state == _ESTIMATED, c.usd), else_=0)),
    _sum(case((or_(*(c.cause == cause for cause in _IDLE)), c.usd), else_=0)),
    _sum(c.input_tokens),
    _sum(c.output_tokens),
    _sum(c.cache_read_tokens),
)
_SINCE = prepared(ledger, *_TOTALS).where(c.at >= bindparam("start"))
_OF_OTHERS = (
    select(*_TOTALS[1:3])
    .where(c.at >= bindparam("start"), c.agent != bindparam("agent"))
    # As an expression, so that SQLite reads today's rows and not each agent's history.
    .group_by(c.agent + "")
)
_BY_CAUSE = (
    prepared(ledger, c.cause, *_TOTALS)
    .where(c.at >= bindparam("start"), c.at < bindparam("end"))
    .group_by(c.cause)
)
_OF_TURN = prepared(ledger, *_TOTALS).where(c.turn == bindparam("turn"))


class Ledger(Rows):
    table = ledger

    def reserve(self, turn: int | None, cause: str, model: str, usd: float) -> int:
        values = {"cause": cause, "model": model, "at": self._now, "state": _RESERVED, "usd": usd}
        entry = self._insert(turn=turn, **values)
        journal.note(self._transaction, ledger, id=entry, agent=self._agent, **values)
        return entry

    def settle(self, entry: int, usd: float, usage: Usage) -> None:
        values = {
            "state": _SETTLED,
            "usd": usd,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        }
        self._update_one(entry, **values)
        journal.note(self._transaction, ledger, id=entry, **values)

    def estimate(self, entry: int | None = None) -> None:
        """Lets one reservation, or every open one, stand as the cost."""
        self._update(c.id == entry if entry else c.state == _RESERVED, state=_ESTIMATED)

    def withdraw(self, entry: int) -> None:
        """Removes the reservation of a request that never left this machine."""
        self._delete(c.id == entry)
        journal.note(self._transaction, ledger, id=entry, state=None)

    def _total(self, where: Condition) -> Spending:
        return Spending(*self._db.execute(self._select(*_TOTALS).where(where)).one())

    def since(self, start: float) -> Spending:
        return Spending(*self._run(_SINCE, start=start)[0])

    def of_others(self, start: float) -> tuple[list[float], float]:
        """Returns what each other agent has used since then, and how much of it all is reserved."""
        rows = self._run(_OF_OTHERS, start=start)
        return [usd for usd, _ in rows], sum(reserved for _, reserved in rows)

    def requests(self, turn: int) -> list[Mapping[str, Any]]:
        columns = (c.at, c.state, c.usd, c.input_tokens, c.output_tokens)
        found = self._db.execute(self._select(*columns).where(c.turn == turn).order_by(c.id))
        return [dict(row) for row in found.mappings()]

    def between(self, start: float, end: float) -> Spending:
        return self._total(c.at.between(start, end))

    def of_turn(self, turn: int) -> Spending:
        return Spending(*self._run(_OF_TURN, turn=turn)[0])

    def by_cause_within(self, span: Span) -> dict[str, Spending]:
        found = self._run(_BY_CAUSE, start=span.start, end=span.end)
        return {cause: Spending(*totals) for cause, *totals in found}

    def of_outcomes(self, span: Span, outcomes: Collection[Outcome]) -> Spending:
        """Returns what was spent in that time on turns that ended in one of these ways."""
        ended = select(turns.c.id).where(turns.c.id == c.turn, turns.c.outcome.in_(outcomes))
        return self._total((c.at >= span.start) & (c.at < span.end) & ended.exists())

    def by_cause(self, start: float) -> dict[str, Spending]:
        statement = self._select(c.cause, *_TOTALS).where(c.at >= start).group_by(c.cause)
        return {cause: Spending(*totals) for cause, *totals in self._db.execute(statement)}
