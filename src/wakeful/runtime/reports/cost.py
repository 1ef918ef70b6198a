"""Reports what has been spent."""

from collections.abc import Mapping
from dataclasses import dataclass

from wakeful.domain.text import count, usd
from wakeful.policy.budget import day_of
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import situation
from wakeful.store.transaction import Tx


@dataclass(frozen=True)
class CauseCost:
    usd: float
    requests: int


@dataclass(frozen=True)
class Cost:
    """Holds the spending. The names of its fields are the keys of `cost --json`."""

    day: str
    today_usd: float
    requests_today: int
    budget_usd: float
    reserved_usd: float
    estimated_usd: float
    input_tokens: int
    cached_tokens: int
    cached_share: float
    """The share of today's input that was read from the provider's cache, from 0 to 1."""
    output_tokens: int
    by_cause: Mapping[str, CauseCost]
    last_7_days_usd: float
    last_30_days_usd: float


def cost(tx: Tx, agent: Agent) -> Cost:
    money = situation.money(tx, agent.settings)
    today = tx.ledger.since(money.day.start)

    def last(days: int) -> float:
        # From noon, so that a change of the clocks cannot move it to another day.
        first = day_of(money.day.start + (1.5 - days) * 86400, agent.settings.zone)
        return round(tx.ledger.since(first.start).usd, 9)

    return Cost(
        day=money.day.name,
        today_usd=round(today.usd, 9),
        requests_today=today.requests,
        budget_usd=money.limit,
        reserved_usd=round(today.reserved_usd, 9),
        estimated_usd=round(today.estimated_usd, 9),
        input_tokens=today.input_tokens,
        cached_tokens=today.cache_read_tokens,
        cached_share=round(today.cache_read_tokens / max(1, today.input_tokens), 4),
        output_tokens=today.output_tokens,
        by_cause={
            cause: CauseCost(round(spending.usd, 9), spending.requests)
            for cause, spending in tx.ledger.by_cause(money.day.start).items()
        },
        last_7_days_usd=last(7),
        last_30_days_usd=last(30),
    )


def as_text(tx: Tx, agent: Agent) -> str:
    report = cost(tx, agent)
    requests = count(report.requests_today, "request")
    lines = [f"Today: {usd(report.today_usd)} of {usd(report.budget_usd)}, {requests}"]
    for cause, part in report.by_cause.items():
        lines.append(f"  {cause}: {usd(part.usd)}, {count(part.requests, 'request')}")
    if report.reserved_usd:
        lines.append(f"{usd(report.reserved_usd)} of that is reserved for open requests.")
    if report.estimated_usd:
        lines.append(f"{usd(report.estimated_usd)} of that is an estimate: no usage came back.")
    if report.input_tokens:
        read = count(report.input_tokens, "input token")
        lines.append(f"Read from the cache: {report.cached_share:.0%} of {read}.")
    week, month = usd(report.last_7_days_usd), usd(report.last_30_days_usd)
    return "\n".join([*lines, f"Last 7 days: {week}. Last 30 days: {month}."])
