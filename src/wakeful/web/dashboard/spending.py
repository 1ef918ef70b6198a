"""Shows what was spent, and keeps what is known apart from what is guessed or only set aside."""

from wakeful.domain.spans import Span
from wakeful.domain.turns import UNANSWERED, Outcome
from wakeful.policy.budget import day_of
from wakeful.runtime.agent import Agent
from wakeful.store.ledger import Spending
from wakeful.store.transaction import Tx
from wakeful.web.dashboard.query import Json

_DAYS = 14
_FAILED_OR_STOPPED = (
    Outcome.FAILED,
    Outcome.OUTAGE,
    Outcome.STOPPED,
    Outcome.INTERRUPTED,
    Outcome.STEP_CAP,
    *UNANSWERED,
)


def recent_days(tx: Tx, agent: Agent) -> list[Json]:
    days = [day_of(tx.now, agent.settings.zone)]
    while len(days) < _DAYS:
        days.insert(0, day_of(days[0].start - 1, agent.settings.zone))
    return [{"day": day.name, "causes": by_cause(tx, Span(day.start, day.end))} for day in days]


def by_cause(tx: Tx, span: Span) -> Json:
    return {cause: _parts(spent) for cause, spent in tx.ledger.by_cause_within(span).items()}


def on_failures(tx: Tx, span: Span) -> Json:
    """Returns the part that went on turns which failed or were stopped."""
    return _parts(tx.ledger.of_outcomes(span, _FAILED_OR_STOPPED))


def _parts(spent: Spending) -> Json:
    return {
        "requests": spent.requests,
        "settled": round(spent.usd - spent.estimated_usd - spent.reserved_usd, 9),
        "estimated": round(spent.estimated_usd, 9),
        "reserved": round(spent.reserved_usd, 9),
    }
