"""Lists turns, events and messages as rows of one shape, a page at a time."""

import heapq
import math
from dataclasses import replace
from typing import Any

from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event, EventState
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import Span
from wakeful.domain.text import iso, one_line
from wakeful.domain.turns import Turn
from wakeful.policy.budget import Day, day_of
from wakeful.runtime.agent import Agent
from wakeful.runtime.reports.events import gist
from wakeful.store.search import terms
from wakeful.store.search.finding import TURN_STATES, Wanted
from wakeful.store.timeline import MESSAGE_STATES, UNCONFIRMED, PageCursor
from wakeful.store.transaction import Tx
from wakeful.web.dashboard.query import Json, Query, number, one_of, the_day

_PAGE = 10
_LONG_PAGE = 30
_HOUR = 3600
_LINE_BYTES = 140
_KINDS = ("turns", "inbox", "waiting", "outbox", "both", "tries")
_FILTERS = ("search", "type", "cause", "state")
_UNHANDLED = (EventState.WAITING, EventState.TAKEN, EventState.SET_ASIDE)


def page(tx: Tx, agent: Agent, query: Query) -> Json:
    """Returns some rows, and in `older` the `before` that asks for the next ones."""
    if not (kind := one_of(query, "kind", _KINDS)):
        raise BadInput(f"kind is one of {', '.join(_KINDS)}")
    # The list of events and turns together has a place in each.
    kinds = ["inbox", "turns"] if kind == "both" else [kind]
    places = dict(zip(kinds, [*query.get("before", "").split("~"), ""], strict=False))
    is_long = any(query.get(name) for name in ("hour", "turn", "event"))
    most = _LONG_PAGE if is_long else _PAGE
    if kind == "tries":
        found = _tries(tx, agent, number(query, "event"), most + 1, _cursor(places[kind]))
    else:
        wanted = _wanted(tx, agent, query, kind, _cursor(places[kinds[0]]))
        each = (_rows(tx, agent, one, wanted, most + 1, _cursor(places[one])) for one in kinds)
        found = list(heapq.merge(*each, key=lambda row: _cursor(row["place"]) or (), reverse=True))
    for row in found[:most]:
        places["turns" if kind == "both" and row["view"] == "turn" else kinds[0]] = row["place"]
    return {"rows": found[:most], "older": "~".join(places.values()) if found[most:] else None}


def _wanted(tx: Tx, agent: Agent, query: Query, kind: str, before: PageCursor | None) -> Wanted:
    cause = one_of(query, "cause", list(Queue))
    states = MESSAGE_STATES if kind == "outbox" else [*EventState, *TURN_STATES]
    state = one_of(query, "state", states)
    wanted = Wanted(
        words=query.get("search", ""),
        type=query.get("type", "").strip(),
        cause=Queue(cause) if cause else None,
        states=[state] if state else [],
        turn=number(query, "turn") if query.get("turn") else None,
    )
    is_filtered = any(query.get(name) for name in _FILTERS)
    if kind == "outbox" and (wanted.words or wanted.type or cause):
        raise BadInput("only events and turns can be searched; messages go by state and day")
    if query.get("day") or query.get("hour"):
        return replace(wanted, span=_day_or_hour(the_day(tx, agent, query), query))
    if is_filtered or wanted.turn is not None or kind in ("waiting", "both"):
        return wanted
    # A list that is being paged stays on its day when midnight passes.
    day = day_of(min(max(before.at, 0), tx.now) if before else tx.now, agent.settings.zone)
    return replace(wanted, span=Span(day.start, day.end))


def _day_or_hour(day: Day, query: Query) -> Span:
    if not query.get("hour"):
        return Span(day.start, day.end)
    start = day.start + number(query, "hour") * _HOUR
    return Span(start, min(start + _HOUR, day.end))


def _cursor(place: str) -> PageCursor | None:
    if not place:
        return None
    at, _, key = place.partition("_")
    try:
        if math.isfinite(float(at)):
            return PageCursor(float(at), int(key[:15]))
    except ValueError:
        pass
    raise BadInput("before is not a place in a list")


def rows(tx: Tx, agent: Agent, kind: str, span: Span, most: int) -> list[Json]:
    return _rows(tx, agent, kind, Wanted(span=span), most, None)


def _rows(
    tx: Tx, agent: Agent, kind: str, wanted: Wanted, most: int, before: PageCursor | None
) -> list[Json]:
    if kind == "outbox":
        found = tx.timeline.messages(wanted.span, most, before, *wanted.states)
        return [_message(agent, row) for row in found]
    if kind == "turns":
        return [
            _turn(tx, agent, one, wanted.words) for one in tx.search.turns(wanted, most, before)
        ]
    if kind == "waiting":
        states = [one for one in _UNHANDLED if not wanted.states or one in wanted.states]
        if not states:
            return []
        wanted = replace(wanted, states=states)
    return [_event(agent, one, wanted.words) for one in tx.search.events(wanted, most, before)]


def _tries(tx: Tx, agent: Agent, seq: int, most: int, before: PageCursor | None) -> list[Json]:
    """Returns the turns that had an event before the one that has it now."""
    event = tx.inbox.by_seq(seq)
    tries = tx.inbox.earlier_tries(event) if event else []
    left = [turn for turn in reversed(tries) if not before or turn < before.number]
    return [_turn(tx, agent, turn, "") for turn in map(tx.turns.get, left[:most]) if turn]


def _row(agent: Agent, view: str, key: int, at: float) -> Json:
    return {"view": view, "id": key, "at": iso(at, agent.settings.zone), "place": f"{at!r}_{key}"}


def _turn(tx: Tx, agent: Agent, turn: Turn, words: str) -> Json:
    spent = tx.ledger.of_turn(turn.id)
    # What went wrong comes before the model's own account, which may claim otherwise.
    said = " · ".join(filter(None, (turn.detail, _result(tx, turn))))
    asked = agent.secrets.redact(tx.inbox.question_of(turn))
    if not (said or asked):
        said = turn.reason.sentence
    return _row(agent, "turn", turn.id, turn.started_at) | {
        "cause": turn.cause,
        "asked": terms.excerpt([asked], words, _LINE_BYTES // 2),
        "text": terms.excerpt([said], words, _LINE_BYTES),
        "state": turn.state,
        "usd": spent.usd,
        "estimated_usd": spent.estimated_usd,
        "reserved_usd": spent.reserved_usd,
    }


def _result(tx: Tx, turn: Turn) -> str:
    """Returns what a turn said. A digest's turn answers in a code, so the digest stands for it."""
    if turn.cause.traits.reason is not Reason.DIGEST_DUE:
        return turn.summary
    return " ".join(message.text for message in tx.outbox.of_turns([turn.id]))


def _event(agent: Agent, event: Event, words: str) -> Json:
    return _row(agent, "event", event.seq, event.at) | {
        "cause": event.queue,
        "name": one_line(event.type),
        "text": gist(event, words, _LINE_BYTES),
        "state": event.state,
    }


def _message(agent: Agent, row: Any) -> Json:
    return _row(agent, "message", row.id, row.at) | {
        "name": row.kind,
        "text": one_line(agent.secrets.redact(row.text), _LINE_BYTES),
        "state": UNCONFIRMED if row.unconfirmed else row.state,
    }
