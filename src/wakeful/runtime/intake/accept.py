"""The ways into the inbox: events from programs, and messages from people."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from wakeful.channels.channel import Incoming
from wakeful.config.channels import MAIL
from wakeful.config.settings import Settings
from wakeful.config.spelling import did_you_mean
from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput, TooLarge
from wakeful.domain.events import (
    EMIT,
    MAX_EVENT_BYTES,
    Arrival,
    Event,
    Level,
    MessageData,
    Triage,
    new_id,
)
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.patterns.matching import Allowance
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import DAY
from wakeful.domain.strict_json import strict_json
from wakeful.domain.text import one_line, size, without_surrogates
from wakeful.policy import loops
from wakeful.policy.triage import for_digest, says_resolved
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import reminders
from wakeful.runtime.controls.chat import is_command
from wakeful.runtime.intake import answers
from wakeful.runtime.state import owners
from wakeful.runtime.state.triage import classify
from wakeful.runtime.work.plan import log as plan_log
from wakeful.store import keys
from wakeful.store.transaction import Tx

"""The channel of `emit` and the HTTP API, which therefore share ids and keys."""
_IN_TIME_SECONDS = 900
_STRANGER = Triage(Queue.LOG, Reason.STRANGER)
Name = Annotated[str, Field(min_length=1, max_length=500)]


class EventBody(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: Name
    text: str | None = None
    id: Name | None = None
    key: Name | None = None
    level: Level | None = None
    data: Any = None
    agent: str | None = None

    @field_validator("level", mode="before")
    @classmethod
    def _in_any_case(cls, level: object) -> object:
        return level.strip().lower() if isinstance(level, str) else level

    @field_validator("type", "id", "key")
    @classmethod
    def _on_one_line(cls, name: str | None) -> str | None:
        if name and not (name.isprintable() and name.strip()):
            raise ValueError("needs printable text on one line")
        return name


class _HookBody(EventBody):
    """Adds what only a webhook's reader can say, and no sender."""

    subject: str | None = None
    former_key: str | None = None


_FIELDS = tuple(EventBody.model_fields)
_HOOK_FIELDS = tuple(_HookBody.model_fields)


@dataclass(frozen=True, slots=True)
class Checked:
    """An event that is ready to be stored."""

    agent: str
    arrival: Arrival
    verdict: Triage
    data: str
    """It waits as JSON, since parsed it can take thirty times the memory."""
    has_id: bool
    """Whether its sender gave it its id."""
    subject: str | None = None
    """If this is set, the id names a state of this thing, which may leave it and come back."""
    former_key: str | None = None
    """While an incident is open under this key, the event takes it in place of its own."""

    def event(self) -> tuple[Arrival, Triage]:
        if not self.data:
            return self.arrival, self.verdict
        return replace(self.arrival, data=json.loads(self.data)), self.verdict

    def placed(self, tx: Tx) -> tuple[Arrival, Triage]:
        """Returns the event with the id and the key that it has after those before it."""
        arrival, verdict = self.event()
        if self.subject:
            arrival = replace(arrival, id=tx.subjects.id_for(self.subject, arrival))
        return _in_open_incident(tx, arrival, self.former_key), verdict


def _in_open_incident(tx: Tx, arrival: Arrival, former_key: str | None) -> Arrival:
    if former_key and tx.incidents.get(former_key):
        return replace(arrival, key=former_key)
    return arrival


def check_size(*texts: str) -> None:
    try:
        length = sum(map(size, texts))
    except UnicodeEncodeError:
        raise BadInput("the text is not valid UTF-8") from None
    if length > MAX_EVENT_BYTES:
        raise TooLarge(f"an event of {length:,} bytes is over the limit of 1 MB")


def check_events(
    agent: Agent, bodies: Iterable[object], hook: str | None = None
) -> list[tuple[Arrival, Triage]]:
    return [one.event() for one in checking(agent, bodies, hook)]


def checking(
    agent: Agent,
    bodies: Iterable[object],
    hook: str | None,
    find: Callable[[str], Agent | None] | None = None,
) -> Iterator[Checked]:
    """Validates and triages each event for its agent.

    Whatever their type, these are outside text. With `find`, an event can name another agent.
    """
    allowance, rest = Allowance(), iter(bodies)
    for number, body in enumerate(rest, 1):
        target = agent
        if find and isinstance(body, dict):
            target = find(str(body.get("agent"))) or agent
        try:
            yield _check_event(target, body, hook, allowance)
        except BadInput as error:
            several = number > 1 or any(True for _ in rest)
            where = f"event {number}: " if several else ""
            raise type(error)(f"{where}{error}") from None


def _check_event(agent: Agent, raw: object, hook: str | None, allowance: Allowance) -> Checked:
    if not isinstance(raw, dict):
        raise BadInput('an event is a JSON object, such as {"type": "ci.failed"}')
    fields = _HOOK_FIELDS if hook else _FIELDS
    # Pydantic would describe every unknown field, and there can be very many.
    if (unknown := next((name for name in raw if name not in fields), None)) is not None:
        field = one_line(str(unknown))
        hint = did_you_mean(field, _FIELDS) or "put it in data"
        raise BadInput(f"{field} is not a field; {hint}")
    try:
        body = _HookBody.model_validate(raw)
    except ValidationError as error:
        raise BadInput(_problem(error)) from None
    if body.agent not in (None, agent.name):
        raise BadInput(f"there is no agent {one_line(repr(body.agent))}")
    hooks = agent.settings.channels.webhooks
    if not hook and ":" in (body.key or "") and str(body.key).partition(":")[0] in hooks:
        raise BadInput("key: it starts with a webhook's name and a colon, so it is that webhook's")
    data = "" if body.data is None else strict_json(body.data, ensure_ascii=False)
    check_size(body.text or "", data)
    arrival = Arrival(
        channel=f"webhook:{hook}" if hook else EMIT,
        source=hook or "",
        type=body.type,
        text=body.text or "",
        id=body.id or new_id(),
        # One webhook must not be able to silence or resolve another's incident.
        key=f"{hook}:{body.key}" if hook and body.key else body.key,
        resolved=says_resolved(body.type, body.data),
    )
    ceiling = hooks[hook].ceiling if hook else Level.URGENT
    verdict = classify(agent, replace(arrival, data=body.data), body.level, ceiling, allowance)
    former_key = body.former_key and f"{hook}:{body.former_key}"
    return Checked(agent.name, arrival, verdict, data, bool(body.id), body.subject, former_key)


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    field = one_line(str(first["loc"][0])) if first["loc"] else "event"
    return f"{field}: {first['msg'].removeprefix('Value error, ')}"


def as_stranger(agent: Agent, incoming: Incoming, allowance: Allowance) -> tuple[Arrival, Triage]:
    """Triages what a channel brought, for the case that no owner turns out to have sent it."""
    if not incoming.level:
        return incoming.arrival, _STRANGER
    arrival = _as_event(incoming)
    return arrival, classify(agent, arrival, incoming.level, allowance=allowance)


def accept_message(
    tx: Tx, agent: Agent, incoming: Incoming, otherwise: tuple[Arrival, Triage] | None = None
) -> Event:
    """Stores what a channel brought. Only here does text become an owner's.

    `otherwise` is from `as_stranger`. Without it, a stranger's text is only recorded.
    """
    arrival, settings = incoming.arrival, agent.settings
    # The inbox counts a known one as a repeat, whatever triage says.
    known = tx.inbox.has_seen(arrival)
    if arrival.conversation and not known:
        if owners.pair(tx, settings, arrival):
            arrival = replace(arrival, text="/start")
        if owners.is_owner(tx, settings, arrival):
            if _loops(tx, arrival):
                return _add(tx, _as_event(incoming), for_digest(Reason.LOOP))
            own = replace(arrival, outside=False, type="message", source="message")
            event = _from_owner(tx, settings, own, incoming.group)
            tx.alerts.acknowledge()
            tx.state.set(keys.HEARD_AT, tx.now)
            return event
    if known or not otherwise or otherwise[1] is _STRANGER:
        return _add(tx, arrival, _STRANGER)
    arrival = _in_open_incident(tx, otherwise[0], incoming.former_key)
    tx.accept_events([(arrival, otherwise[1])])
    return _stored(tx, arrival)


def _as_event(incoming: Incoming) -> Arrival:
    """Makes an outside event of what a channel brought.

    It has no conversation, so nobody is answered.
    """
    if not (arrival := incoming.arrival).sender:
        return replace(arrival, conversation=None, outside=True)
    said = [arrival.text, arrival.quoted, *(f"({one.name})" for one in incoming.files)]
    text = f"{incoming.who or arrival.sender}: " + "\n".join(filter(None, said))
    text = without_surrogates(text)
    return replace(arrival, text=text, quoted="", data=None, conversation=None, outside=True)


def _loops(tx: Tx, arrival: Arrival) -> bool:
    if arrival.channel != MAIL or is_command(arrival.text):
        return False
    earlier = tx.inbox.written_under(f"{MAIL}:{arrival.sender}", tx.now - DAY, loops.MOST_A_DAY)
    if not loops.is_loop(arrival.text, earlier, tx.now):
        return False
    if tx.now - tx.state.get(told := keys.LOOPED_AT.of(arrival.sender)) > DAY:
        text = (
            f"Mail from {arrival.sender} looks like automatic replies to mine. While it does, "
            "it goes in the digest unanswered; commands still work."
        )
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text))
    tx.state.set(told, tx.now)
    return True


def _stored(tx: Tx, arrival: Arrival) -> Event:
    event = tx.inbox.get(arrival.id, arrival.channel)
    assert event
    return event


def _add(tx: Tx, arrival: Arrival, verdict: Triage) -> Event:
    tx.inbox.add([(arrival, verdict)])
    return _stored(tx, arrival)


def _from_owner(tx: Tx, settings: Settings, arrival: Arrival, group: str | None) -> Event:
    data: MessageData = arrival.data or MessageData()
    unreadable = data.get("unreadable")
    readable = bool(arrival.text.strip() or arrival.quoted or data.get("files"))
    if command := answers.as_answer(tx, arrival):
        arrival = replace(arrival, text=command, quoted="")
    if arrival.text and "files" not in data and (known := answers.own_quotation(tx, arrival)):
        arrival = replace(arrival, quoted="", data=data | {"replying_to": one_line(known, 500)})
    before = tx.inbox.latest_with_key(arrival.channel, arrival.key) if arrival.key else None
    unchanged = before and (before.text, before.quoted) == (arrival.text, arrival.quoted)
    spoken = any("speech" in one for one in data.get("files", []))
    if ((unchanged or spoken) and before and data.get("edited")) or not (readable or unreadable):
        return _add(tx, arrival, Triage(Queue.LOG, Reason.NOTHING_NEW))
    queue = Queue.COMMAND if is_command(arrival.text) else Queue.MESSAGE
    if before and data.get("edited") and not reminders.withdraw(tx, before):
        queue = Queue.MESSAGE
    event = _add(tx, arrival, Triage(queue, Reason.OWNER))
    if queue is Queue.MESSAGE:
        tx.alerts.clear_missed(tx.now - _IN_TIME_SECONDS)
        tx.state.set(keys.OWNER_AT, tx.now)
        plan_log.report_to_sender(tx, settings, event)
    if unreadable:
        rest = "I will answer the rest." if readable else "The message is kept."
        tx.outbox.add(
            Draft(
                kind=Kind.NOTICE,
                text=f"I cannot read {unreadable}. {rest}",
                conversation=event.conversation,
                once=f"unreadable:{group or event.key or event.id}",
            ),
            public=True,
        )
        if not readable:
            tx.inbox.end(event, Reason.UNREADABLE)
    return event
