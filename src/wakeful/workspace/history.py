"""The recent conversation, with all else that the owner was sent there."""

import math
from dataclasses import dataclass, field
from datetime import tzinfo

from wakeful.config.channels import CHATS
from wakeful.domain.events import RUNTIME, Event, EventState
from wakeful.domain.messages import SET_ASIDE, Delivery, Kind, Message
from wakeful.domain.text import clip, links_in, moment, one_line, quote, size
from wakeful.domain.turns import Said
from wakeful.policy.trust import live_since
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace.audience import Audience
from wakeful.workspace.cause import shown_links
from wakeful.workspace.wording import owner_message

MOST_ENTRIES = 60
_ENTRY_BYTES = 8000
_MOST_NOTICES = 30
_LEAST_NOTICE_BYTES = 200
_COMMAND_LETTERS = 200


@dataclass
class History:
    said: list[Said] = field(default_factory=list)
    exposed: bool = False
    links: frozenset[str] = frozenset()
    carrying: list[Event] = field(default_factory=list)
    """The owner's messages whose outside text it shows."""
    more_before: float | None = None
    """Set where earlier entries were left out."""


def recent(
    tx: Tx,
    audience: Audience,
    zone: tzinfo,
    room: int,
    *,
    spoke_at: float | None = None,
    before: float = math.inf,
) -> History:
    """Returns as much of the latest conversation as fits.

    Notices, such as the answers to commands, share a quarter of the room, and the newest get most
    of that. With `before`, it reads past `/new` too.
    """
    conversation = audience.conversation()
    entries = _entries(tx, audience, conversation, before)
    notices = [one for one in entries if isinstance(one, Message) and one.kind is Kind.NOTICE]
    typed = tx.timeline.commands([notice.event for notice in notices if notice.event])
    fresh = keys.Fresh()
    if before == math.inf:
        fresh = tx.state.get(keys.NEW_CONVERSATION.of(conversation))
    live = live_since([entry.at for entry in entries], spoke_at or tx.now)
    history = History()
    most, for_notices, spoken = min(_ENTRY_BYTES, room // 2), room // 4, 0
    for entry in entries:
        outside = bool(entry.quoted) if isinstance(entry, Event) else entry.outside
        stub = outside and entry.at < live
        if isinstance(entry, Event):
            text = owner_message(entry, zone, most, stub=stub)
            said = Said("user", text, from_runtime=entry.channel == RUNTIME)
            links = shown_links([entry], text)
        elif entry.kind is Kind.NOTICE:
            # What it quotes has failed its own turns, and would fail every later one too.
            stub |= (entry.once or "").startswith(SET_ASIDE)
            command = typed.get(entry.event or 0, "")
            share = max(_LEAST_NOTICE_BYTES, for_notices * 2 // 3)
            said = _notice(tx, entry, command, zone, share, stub)
            if size(said.text) > min(for_notices, room):
                continue
            for_notices -= size(said.text)
            links = links_in(command) | frozenset(() if stub else entry.links)
        else:
            said = _from_agent(entry, zone, most, stub)
            links = frozenset(() if stub else entry.links) if outside else links_in(said.text)
        room -= size(said.text)
        old = entry.seq < fresh.seq if isinstance(entry, Event) else entry.at <= fresh.at
        if room < 0 or old or spoken == MOST_ENTRIES:
            history.more_before = math.floor(entry.at) + 1
            break
        spoken += isinstance(entry, Event) or entry.kind is not Kind.NOTICE
        history.said.insert(0, said)
        history.exposed |= outside and not stub
        history.links |= links
        if isinstance(entry, Event) and outside and not stub:
            history.carrying.insert(0, entry)
    return history


def text_of(tx: Tx, message: Message) -> str:
    """Returns a message's text for a model, without the pairing codes that `/status` shows."""
    text = message.text
    for chat in CHATS:
        if code := tx.state.get(keys.PAIRING_CODE.of(chat)):
            text = text.replace(code, "[secret]")
    return text


def _entries(
    tx: Tx, audience: Audience, conversation: str | None, before: float
) -> list[Event | Message]:
    """Returns the messages of both sides, newest first."""
    unasked = _sent(tx, None, before)
    entries: list[Event | Message] = [one for one in unasked if audience.sees_message(one)]
    if conversation:
        events = tx.inbox.conversation(conversation, 2 * MOST_ENTRIES, before)
        # The event that continues approved work has the result too, and more of its output.
        repeated = {
            event.id.replace("approval-", "result:")
            for event in events
            if event.channel == RUNTIME and event.state is not EventState.SET_ASIDE
        }
        sent = _sent(tx, conversation, before)
        entries += [message for message in sent if message.once not in repeated]
        # A message that fails its own turn would fail every later one too.
        entries += [event for event in events if event.state is EventState.HANDLED]
    return sorted(entries, key=lambda entry: -entry.at)


def _sent(tx: Tx, conversation: str | None, before: float) -> list[Message]:
    """Notices are read by themselves, so that a run of commands hides nothing else."""
    words = tx.outbox.conversation(conversation, MOST_ENTRIES + 1, before)
    notices = tx.outbox.notices(conversation, _MOST_NOTICES, before)
    return sorted([*words, *notices], key=lambda message: -message.id)


def _notice(tx: Tx, message: Message, command: str, zone: tzinfo, room: int, stub: bool) -> Said:
    did = _what_became_of(message)
    if command:
        did = f"answered the owner's command {one_line(command, _COMMAND_LETTERS)}"
    note = f"On {moment(message.at, zone)} the runtime {did}"
    return _note(note, message, text_of(tx, message), room, stub)


def _from_agent(message: Message, zone: tzinfo, room: int, stub: bool) -> Said:
    if message.conversation and message.kind.from_model and not stub:
        return Said("assistant", clip(message.text, room))
    who = "you" if message.kind.from_model else "the runtime"
    note = f"On {moment(message.at, zone)} {who} {_what_became_of(message)}"
    return _note(note, message, message.text, room, stub)


def _what_became_of(message: Message) -> str:
    if message.state in (Delivery.HELD, Delivery.DIGESTED):
        return "left this for the owner's next digest"
    return "replied" if message.kind is Kind.REPLY else "told the owner"


def _note(note: str, message: Message, text: str, room: int, stub: bool) -> Said:
    opener = f'history(open="m{message.id}")'
    if stub:
        return Said("user", f"[{note}, with outside text; {opener} shows it]", from_runtime=True)
    whole = quote(clip(text, room + 1))
    if size(whole) > room:
        whole = f"{clip(whole, room)}\n[cut short; {opener} has the rest]"
    return Said("user", f"[{note}:]\n{whole}", from_runtime=True)
