"""Shows one event, turn or message in full, with its reasons."""

from typing import TypeVar

from wakeful.domain.errors import BadInput
from wakeful.domain.messages import Delivery, Kind
from wakeful.domain.strict_json import strict_json
from wakeful.domain.text import clip, iso, moment
from wakeful.runtime.agent import Agent
from wakeful.runtime.reports import transcript, why
from wakeful.runtime.turns import briefing_log
from wakeful.store.transaction import Tx
from wakeful.web.dashboard import actions, lists
from wakeful.web.dashboard.query import Json, Query, number

T = TypeVar("T")
_SHOWN_BYTES = 50_000
_ORIGINS = {
    Kind.REPLY: "It answers the owner.",
    Kind.NOTIFY: "A turn called notify.",
    Kind.RESULT: "It is the final text of a job.",
    Kind.REMINDER: "A reminder fell due.",
    Kind.REPORT: "A script or a watch found something.",
    Kind.RELAY: "No message had told of an urgent event, so it was relayed as it came.",
    Kind.MERGED_RELAY: "Many urgent events came at once, so their relays were merged.",
    Kind.DIGEST: "A digest was due.",
    Kind.FOLLOW_UP: "An incident ended, or an event that escalates had no answer.",
    Kind.APPROVAL: "A turn wanted to do something that needs the owner's approval.",
    Kind.NOTICE: "Wakeful wrote it, with no model.",
    Kind.LETTER: "The owner approved this mail.",
}
_FATES = {
    Delivery.HELD: "Nobody asked for it, so it is held until the sleep or the quiet hours end.",
    Delivery.DIGESTED: "It came in a sleep or in quiet hours, so it became an item of a digest.",
    Delivery.WAITING: "It has not been delivered yet.",
    Delivery.SENDING: "It is being sent.",
    Delivery.SENT: "It was delivered.",
    Delivery.FAILED: "It was refused, and is not sent again.",
}


def _known(found: T | None, what: str) -> T:
    if found is None:
        raise BadInput(f"there is no such {what}, or it is no longer kept")
    return found


def silence(tx: Tx, agent: Agent, _: Query) -> Json:
    return {"reasons": why.why(tx, agent, None).splitlines()}


def event(tx: Tx, agent: Agent, query: Query) -> Json:
    found = _known(tx.inbox.by_seq(number(query, "id")), "event")
    data = "" if found.data is None else strict_json(found.data, indent=2, ensure_ascii=False)
    texts = {"text": found.text, "quoted": found.quoted, "data": data}
    return {
        **{name: getattr(found, name) for name in ("id", "type", "state", "outside", "turn")},
        **{name: clip(text, _SHOWN_BYTES) for name, text in texts.items()},
        "at": iso(found.at, agent.settings.zone),
        "reasons": why.of_event(tx, agent, found),
        "controls": actions.for_event(agent, found),
        "tries": lists.page(tx, agent, {"kind": "tries", "event": str(found.seq)}),
    }


def turn(tx: Tx, agent: Agent, query: Query) -> Json:
    found = _known(tx.turns.get(number(query, "id")), "turn")
    events = lists.page(tx, agent, {"kind": "inbox", "turn": str(found.id)})
    return {
        **{name: getattr(found, name) for name in ("id", "cause", "model")},
        "at": iso(found.started_at, agent.settings.zone),
        "reasons": why.of_turn(tx, agent, found),
        "state": found.state,
        "events": events["rows"],
        "older_events": events["older"],
        "event_count": len(tx.inbox.seqs_of_turn(found.id)),
        "transcript": [
            {k: clip(v, _SHOWN_BYTES) if isinstance(v, str) else v for k, v in entry.items()}
            for entry in transcript.events(tx, agent, found)
        ],
        "briefings": tx.briefings.of_turn(found.id),
        "no_briefing": briefing_log.NONE_KEPT,
        "controls": actions.for_turn(tx, found),
    }


def message(tx: Tx, agent: Agent, query: Query) -> Json:
    found = _known(tx.outbox.get(number(query, "id")), "message")
    lines = [_ORIGINS[found.kind], _FATES[found.state]]
    if where := found.route or found.conversation:
        lines.append(f"Its route is {where}.")
    if found.unconfirmed:
        lines.append("No response came, so it may not have arrived.")
    if found.error:
        lines.append(f"The last try failed: {found.error}")
    if found.state is Delivery.WAITING and found.retry_at > tx.now:
        lines.append(f"The next try is at {moment(found.retry_at, agent.settings.zone, tx.now)}.")
    if its_turn := found.turn and tx.turns.get(found.turn):
        lines.append(f"Turn {its_turn.id} ran because {its_turn.reason.sentence}.")
    return {
        **{name: getattr(found, name) for name in ("kind", "turn", "event")},
        "at": iso(found.at, agent.settings.zone),
        "text": clip(found.text, _SHOWN_BYTES),
        "reasons": lines,
    }
