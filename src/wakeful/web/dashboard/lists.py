"""Lists turns, events and messages as rows of one shape, a page at a time."""

import math
from typing import Any

from wakeful.domain.errors import BadInput
from wakeful.domain.events import EventState
from wakeful.domain.spans import Span
from wakeful.domain.text import iso, one_line
from wakeful.runtime.agent import Agent
from wakeful.store.timeline import PageCursor
from wakeful.store.transaction import Tx
from wakeful.web.dashboard.query import Json, Query, the_day

_PAGE = 10
_LINE_BYTES = 140
_ALWAYS = Span(-math.inf, math.inf)
_UNHANDLED = (EventState.WAITING, EventState.TAKEN, EventState.SET_ASIDE)


def page(tx: Tx, agent: Agent, query: Query) -> Json:
    day, kind = the_day(tx, agent, query), query.get("kind", "")
    found = rows(tx, agent, kind, Span(day.start, day.end), _PAGE + 1, _cursor(query))
    return {"rows": found[:_PAGE], "older": found[_PAGE - 1]["place"] if found[_PAGE:] else None}


def _cursor(query: Query) -> PageCursor | None:
    at, _, number = query.get("before", "").partition("_")
    try:
        return PageCursor(float(at), int(number[:15])) if at else None
    except ValueError:
        raise BadInput("before is not a place in a list") from None


def rows(
    tx: Tx, agent: Agent, kind: str, span: Span, most: int, before: PageCursor | None = None
) -> list[Json]:
    match kind:
        case "turns":
            found, shape = tx.timeline.turns(span, most, before), _turn
        case "inbox":
            found, shape = tx.timeline.events(span, most, before), _event
        case "waiting":
            found, shape = tx.timeline.events(_ALWAYS, most, before, states=_UNHANDLED), _event
        case "outbox":
            found, shape = tx.timeline.messages(span, most, before), _message
        case _:
            raise BadInput("kind is turns, inbox, waiting or outbox")
    return [
        (own := shape(tx, row))
        | {
            "id": row.id,
            "at": iso(row.at, agent.settings.zone),
            "place": f"{row.at!r}_{row.id}",
            "text": one_line(agent.secrets.redact(own["text"]), _LINE_BYTES),
        }
        for row in found
    ]


def _turn(tx: Tx, row: Any) -> Json:
    return {
        "view": "turn",
        "cause": row.cause,
        "text": row.summary or row.reason.sentence,
        "state": row.outcome or "running",
        "usd": tx.ledger.of_turn(row.id).usd,
    }


def _event(tx: Tx, row: Any) -> Json:
    return {
        "view": "event",
        "cause": row.queue,
        "name": one_line(row.type),
        "text": row.text or row.quoted,
        "state": row.state,
    }


def _message(tx: Tx, row: Any) -> Json:
    state = "unconfirmed" if row.unconfirmed else row.state
    return {"view": "message", "name": row.kind, "text": row.text, "state": state}
