"""The recent conversation, with what background turns told the owner."""

import math
from dataclasses import dataclass, field
from datetime import tzinfo

from wakeful.domain.events import Event, EventState
from wakeful.domain.messages import Delivery, Kind, Message
from wakeful.domain.text import clip, links_in, moment, quote, size
from wakeful.domain.turns import Said
from wakeful.policy.trust import live_since
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace.cause import shown_links
from wakeful.workspace.wording import owner_message

MOST_ENTRIES = 60
_ENTRY_BYTES = 8000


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
    conversation: str | None,
    zone: tzinfo,
    room: int,
    *,
    shared: bool = False,
    spoke_at: float | None = None,
    before: float = math.inf,
) -> History:
    """Returns as much of the latest conversation as fits.

    With `before`, it reads past `/new` too.
    """
    entries = _entries(tx, conversation, shared, before)
    fresh = keys.Fresh()
    if before == math.inf:
        fresh = tx.state.get(keys.NEW_CONVERSATION.of(conversation))
    live = live_since([entry.at for entry in entries], spoke_at or tx.now)
    history = History()
    most = min(_ENTRY_BYTES, room // 2)
    for number, entry in enumerate(entries):
        outside = bool(entry.quoted) if isinstance(entry, Event) else entry.outside
        stub = outside and entry.at < live
        if isinstance(entry, Event):
            said = Said("user", owner_message(entry, zone, most, stub=stub))
        else:
            said = _from_agent(entry, zone, most, stub)
        room -= size(said.text)
        old = entry.seq < fresh.seq if isinstance(entry, Event) else entry.at <= fresh.at
        if room < 0 or old or number == MOST_ENTRIES:
            history.more_before = math.floor(entry.at) + 1
            break
        history.said.insert(0, said)
        history.exposed |= outside and not stub
        if isinstance(entry, Event) and outside and not stub:
            history.carrying.insert(0, entry)
        if isinstance(entry, Event):
            history.links |= shown_links([entry], said.text)
        elif not outside:
            history.links |= links_in(said.text)
        elif not stub:
            history.links |= set(entry.links)
    return history


def _entries(
    tx: Tx, conversation: str | None, shared: bool, before: float
) -> list[Event | Message]:
    entries: list[Event | Message] = []
    if not shared:
        entries += tx.outbox.conversation(None, MOST_ENTRIES + 1, before)
    if conversation:
        entries += tx.outbox.conversation(conversation, MOST_ENTRIES + 1, before)
        # A message that fails its own turn would fail every later one too.
        entries += [
            event
            for event in tx.inbox.conversation(conversation, 2 * MOST_ENTRIES, before)
            if event.state is EventState.HANDLED
        ]
    return sorted(entries, key=lambda entry: -entry.at)


def _from_agent(message: Message, zone: tzinfo, room: int, stub: bool) -> Said:
    text = clip(message.text, room)
    unasked = message.conversation is None or not message.kind.from_model
    if not unasked and not stub:
        return Said("assistant", text)
    who = "you" if message.kind.from_model else "the runtime"
    did = "replied" if message.kind is Kind.REPLY else "told the owner"
    if message.state in (Delivery.HELD, Delivery.DIGESTED):
        did = "left this for the owner's next digest"
    note = f"On {moment(message.at, zone)} {who} {did}"
    if stub:
        return Said("user", f'[{note}, with outside text; history(open="m{message.id}") shows it]')
    return Said("user", f"[{note}:]\n{clip(quote(text), room)}")
