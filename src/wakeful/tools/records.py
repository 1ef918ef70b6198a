"""The tools that open what a briefing only counts or stubs."""

import re

from pydantic import BaseModel, Field

from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.domain.text import moment, quote
from wakeful.store.transaction import Tx
from wakeful.tools.reading import window
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import history, questions, recalling
from wakeful.workspace.audience import Audience
from wakeful.workspace.cause import shown_links
from wakeful.workspace.wording import event_body, outside_event, tool_call

_LISTED_BYTES = 400


class Events(BaseModel):
    id: str = ""
    type: str = ""
    containing: str = ""
    before: int = Field(0, le=2**53)
    offset: int = 0


class History(BaseModel):
    open: str = ""
    before: float = 0


def _audience(tx: Tx, scope: Scope) -> Audience:
    return Audience(tx, scope.settings, scope.turn.conversation)


async def _events(scope: Scope, wanted: Events) -> Result:
    if wanted.id:
        return _one_event(scope, wanted)
    most = scope.room // _LISTED_BYTES
    with scope.store.read() as tx:
        page = tx.inbox.page(
            most, before=wanted.before, type=wanted.type, containing=wanted.containing, chat=False
        )
        theirs = list(filter(_audience(tx, scope).sees_event, page))
    if not theirs and len(page) < most:
        return Result("[No events]")
    lines = [outside_event(event, scope.zone, _LISTED_BYTES) for event in theirs]
    if len(page) == most:
        lines.append(f"[For older ones, pass before={page[-1].seq}]")
    text = "\n\n".join(lines)
    return Result(text, exposes=True, links=_links(scope, theirs, text))


def _one_event(scope: Scope, wanted: Events) -> Result:
    with scope.store.read() as tx:
        event = tx.inbox.get(wanted.id)
        # What a stranger writes to the bot is only recorded.
        strangers = event and event.outside and event.conversation
        if not event or strangers or not _audience(tx, scope).sees_event(event):
            raise BadInput("there is no such event")
    text, note = window(scope.redact(event_body(event)), wanted.offset, scope.room)
    links = _links(scope, [event], text)
    if event.outside or event.quoted:
        return Result(quote(text) + note, exposes=True, links=links)
    return Result(text + note, links=links)


def _links(scope: Scope, events: list[Event], text: str) -> frozenset[str]:
    links = shown_links(events, text)
    with scope.store.read() as tx:
        return links - tx.written_links.made_up(links)


async def _history(scope: Scope, wanted: History) -> Result:
    with scope.store.read() as tx:
        if wanted.open:
            return _open(tx, scope, wanted.open)
        past = history.recent(
            tx, _audience(tx, scope), scope.zone, scope.room, before=wanted.before or tx.now
        )
        answers = questions.as_they_stand(tx, past.asking)
    lines = [f"{said.speaker}: {said.text}" for said in past.said]
    if answers:
        lines.append(answers)
    if past.more_before:
        lines.append(f"[For more, pass before={past.more_before}]")
    return Result("\n\n".join(lines) or "[Nothing earlier]", exposes=past.exposed)


def _open(tx: Tx, scope: Scope, stub: str) -> Result:
    match = re.fullmatch(r"([mtp])(\d{1,15})", stub)
    kind, number = (match[1], int(match[2])) if match else ("", 0)
    audience, since = _audience(tx, scope), []
    if kind == "m" and (message := tx.outbox.get(number)) and audience.sees_message(message):
        text, outside = history.text_of(tx, message), message.outside
        if asking := history.asked_in(message):
            since.append(questions.as_they_stand(tx, [asking]))
    elif kind == "t" and (turn := tx.turns.get(number)) and audience.sees_turn(turn):
        calls = [tool_call(call, _LISTED_BYTES) for call in tx.calls.of_turns([turn.id])]
        head = f"Your turn of {moment(turn.started_at, scope.zone)}:"
        text, outside = "\n".join([head, turn.summary, *calls]), turn.exposed
        since.append(questions.as_they_stand(tx, [turn.id]))
        if any(row.undone for one in turn.attempts for row in tx.undoables.of_turn(one)):
            since.append("[The owner has since used undo on this turn.]")
    elif kind == "p" and (passage := tx.passages.get(number)) and audience.sees_passage(passage):
        text = f"{recalling.source(passage, scope.zone)}: {passage.text}"
        outside = recalling.is_outside(tx, scope.workspace, passage)
    else:
        raise BadInput("that is another owner's, or no stub; stubs look like m12, t34 or p56")
    text, _ = window(text, 0, scope.room)
    parts = [quote(text) if outside else text, *filter(None, since)]
    return Result("\n".join(parts), exposes=outside)


EVENTS = Tool("events", "List events, newest first, or open one by id.", Events, _events)
HISTORY = Tool("history", "Read earlier conversation, or open a stub.", History, _history)
