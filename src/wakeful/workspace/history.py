"""The recent conversation, with all else that the owner was sent there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from itertools import zip_longest
from typing import TypeGuard

from wakeful.config.channels import CHATS
from wakeful.domain.causes import Lane
from wakeful.domain.events import RUNTIME, Event, EventState
from wakeful.domain.messages import SET_ASIDE, WITH_EXAMPLES, Delivery, Kind, Message
from wakeful.domain.text import clip, links_in, moment, one_line, quote, size
from wakeful.domain.turns import Said, Turn
from wakeful.policy.trust import live_since
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace import window
from wakeful.workspace.audience import Audience
from wakeful.workspace.cause import shown_links
from wakeful.workspace.wording import owner_message, shown_calls

MOST_ENTRIES = 60
_ENTRY_BYTES = 8000
_MOST_NOTICES = 30
_TOLD_BYTES = 6000
_TOLD_ENTRY_BYTES = 1500
_MOST_TOLD = 24
_ROOM_STEP = 256
_COMMAND_LETTERS = 200
_AT_ONCE = 120


@dataclass
class History:
    said: list[Said] = field(default_factory=list)
    exposed: bool = False
    links: frozenset[str] = frozenset()
    carrying: list[Event] = field(default_factory=list)
    """The owner's messages whose outside text it shows."""
    asking: set[int] = field(default_factory=set)
    """The turns whose questions it shows."""
    more_before: float | None = None
    """Set where earlier entries were left out."""
    chat_left_out: bool = False


@dataclass(frozen=True)
class _Entry:
    """A message of either side, as it is shown. Nothing that comes after it changes its words."""

    source: Event | Message
    said: list[Said]
    exposes: bool
    links: frozenset[str]

    @property
    def size(self) -> int:
        return sum(said.size for said in self.said)


def recent(
    tx: Tx,
    audience: Audience,
    zone: tzinfo,
    room: int,
    *,
    spoke_at: float | None = None,
    before: float = math.inf,
    chat: bool = True,
    calls: bool = False,
) -> History:
    """Returns the latest conversation, in a window that moves in steps.

    With `before`, it fills the room, and reads past `/new` too. Without `chat`, it has only what
    the owner was told unasked. With `calls`, replies come with the calls that led to them.
    """
    conversation = audience.conversation()
    found = _entries(tx, audience, conversation, before, chat=chat)
    live = live_since([one.at for one in found], spoke_at or tx.now)
    history, longest, most = History(), _ENTRY_BYTES, MOST_ENTRIES
    if not chat:
        unasked = list(filter(_is_unasked, found))
        history.chat_left_out = len(unasked) < len(found)
        found, room = unasked, min(room, _TOLD_BYTES)
        longest, most = _TOLD_ENTRY_BYTES, _MOST_TOLD
    # In a small context the room varies a little, which must not change where an entry is cut.
    room = max(1, room - room % _ROOM_STEP if room > _ROOM_STEP else room)
    current, choose = found, window.fitting
    if before == math.inf:
        fresh = tx.state.get(keys.NEW_CONVERSATION.of(conversation))
        current = [one for one in found if _is_after(one, fresh)]
        choose = window.stepped
    wording = _Wording(tx, zone, live, min(longest, room // 2), calls)

    # Notices, such as the answers to commands, get a quarter of the room at most.
    notices = wording.notices([one for one in current if _is_notice(one)], room // 6)
    kept = notices[: choose([_item(notice, room / 4, _MOST_NOTICES) for notice in notices])]
    entries, items, filled = [], [], 0.0
    for entry in wording.entries(current, kept):
        entries.append(entry)
        items.append(_item(entry, room, math.inf if _is_notice(entry.source) else most))
        filled += items[-1].share
        # The window needs to see one beginning beyond what it can hold.
        if items[-1].can_begin and filled > window.FULL:
            break
    shown = choose(items)

    if left_out := [entry.source for entry in entries[shown:]] or found[len(current) :]:
        history.more_before = math.floor(left_out[0].at) + 1
    for entry in reversed(entries[:shown]):
        history.said += entry.said
        history.exposed |= entry.exposes
        history.links |= entry.links
        if isinstance(entry.source, Event) and entry.exposes:
            history.carrying.append(entry.source)
        if isinstance(entry.source, Message) and (turn := asked_in(entry.source)):
            history.asking.add(turn)
    return history


def follows_on(tx: Tx, turn: Turn) -> bool:
    """Says whether a turn goes on from the chat, as work does that was approved or left there."""
    if turn.lane is Lane.CONVERSATION:
        return True
    traits = turn.cause.traits
    if turn.asked and traits.follows == "plan":
        states = (tx.task_states.get(event.key or "") for event in tx.inbox.of_turn(turn.id, 1))
        return any(state and not state.planned for state in states)
    return turn.asked and not traits.scheduled


def asked_in(message: Message) -> int | None:
    """Returns the turn whose question a message is, if it is one."""
    return message.turn if message.kind is Kind.APPROVAL else None


def text_of(tx: Tx, message: Message) -> str:
    """Returns a message's text for a model, without the pairing codes that `/status` shows."""
    text = message.text
    for chat in CHATS:
        if code := tx.state.get(keys.PAIRING_CODE.of(chat)):
            text = text.replace(code, "[secret]")
    return text


def _entries(
    tx: Tx, audience: Audience, conversation: str | None, before: float, *, chat: bool
) -> list[Event | Message]:
    """Returns the messages of both sides, newest first, and more of them than a window holds."""
    unasked = _sent(tx, None, before)
    entries: list[Event | Message] = [one for one in unasked if audience.sees_message(one)]
    if conversation:
        events = tx.inbox.conversation(conversation, 2 * MOST_ENTRIES, before) if chat else []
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
    words = tx.outbox.conversation(conversation, MOST_ENTRIES + 2, before)
    notices = tx.outbox.notices(conversation, _MOST_NOTICES + 2, before)
    return sorted([*words, *notices], key=lambda message: -message.id)


def _is_notice(one: Event | Message) -> TypeGuard[Message]:
    return isinstance(one, Message) and one.kind is Kind.NOTICE


def _is_unasked(one: Event | Message) -> bool:
    if isinstance(one, Event):
        return False
    return not one.conversation or one.kind not in (Kind.REPLY, Kind.NOTICE)


def _is_after(one: Event | Message, fresh: keys.Fresh) -> bool:
    return one.seq >= fresh.seq if isinstance(one, Event) else one.at > fresh.at


def _item(entry: _Entry, room: float, most: float) -> window.Item:
    """A window is full at `room` bytes or at `most` entries, and begins with no bare reply."""
    share = max(entry.size / room, 1 / most)
    return window.Item(entry.source.at, share, can_begin=entry.said[0].role == "user")


@dataclass(frozen=True)
class _Wording:
    tx: Tx
    zone: tzinfo
    live: float
    """Outside text from before then becomes a stub."""
    room: int
    """For each entry."""
    calls: bool

    def notices(self, notices: list[Message], room: int) -> list[_Entry]:
        typed = self.tx.timeline.commands([notice.event for notice in notices if notice.event])
        entries = []
        for sent in notices:
            notice = _without_examples(sent)
            # What it quotes has failed its own turns, and would fail every later one too.
            set_aside = (notice.once or "").startswith(SET_ASIDE)
            stub = set_aside or (notice.outside and notice.at < self.live)
            command = typed.get(notice.event or 0, "")
            said = _notice(self.tx, notice, command, self.zone, min(room, self.room), stub)
            links = links_in(command) | frozenset(() if stub else notice.links)
            entries.append(_Entry(sent, [said], notice.outside and not stub, links))
        return entries

    def entries(self, found: list[Event | Message], notices: list[_Entry]) -> Iterator[_Entry]:
        """Yields the messages in their order, and of the notices only those given."""
        for one, previous in zip_longest(found, found[1:]):
            if _is_notice(one):
                yield from (notice for notice in notices if notice.source is one)
                continue
            outside = bool(one.quoted) if isinstance(one, Event) else one.outside
            stub = outside and one.at < self.live
            if isinstance(one, Event):
                said = [_from_owner(one, self.zone, self.room, stub)]
                links = shown_links([one], said[0].text)
            else:
                said = _from_agent(one, previous, self.zone, self.room, stub)
                if self.calls and one.turn and one.kind is Kind.REPLY and not stub:
                    calls = shown_calls(self.tx.calls.of_turns([one.turn]))
                    said[-1] = replace(said[-1], calls=calls)
                links = frozenset(() if stub else one.links) if outside else links_in(said[-1].text)
            yield _Entry(one, said, outside and not stub, links)


def _without_examples(notice: Message) -> Message:
    """Leaves out a receipt's examples, which would expose the rest of the conversation."""
    if not (notice.once or "").startswith(WITH_EXAMPLES):
        return notice
    lines = notice.text.split("\n")
    kept = ("[an example, left out]" if line.startswith("> ") else line for line in lines)
    return replace(notice, text="\n".join(kept), outside=False)


def _from_owner(event: Event, zone: tzinfo, room: int, stub: bool) -> Said:
    who = "the owner"
    if event.channel == RUNTIME:
        who = "the runtime"
    elif event.shared and event.sender:
        who = f"the owner {event.sender}"
    written = (event.data or {}).get("written_at", event.at)
    text = owner_message(event, zone, room, stub=stub)
    stamp = f"[On {moment(written, zone)} {who} wrote:]"
    return Said("user", f"{stamp}\n{text}", from_runtime=event.channel == RUNTIME)


def _notice(tx: Tx, message: Message, command: str, zone: tzinfo, room: int, stub: bool) -> Said:
    did = _what_became_of(message)
    if command:
        did = f"answered the owner's command {one_line(command, _COMMAND_LETTERS)}"
    note = f"On {moment(message.at, zone)} the runtime {did}"
    return _note(note, message, text_of(tx, message), room, stub)


def _from_agent(
    message: Message, previous: Event | Message | None, zone: tzinfo, room: int, stub: bool
) -> list[Said]:
    """The model's own words carry no stamp, as it would copy that into its replies.

    Their time stands before them: in the message that they answered at once, or else in a note.
    """
    who = "you" if message.kind.from_model else "the runtime"
    note = f"On {moment(message.at, zone)} {who} {_what_became_of(message)}"
    if stub or not (message.conversation and message.kind.from_model):
        return [_note(note, message, message.text, room, stub)]
    words = Said("assistant", clip(message.text, room))
    if isinstance(previous, Event):
        written = (previous.data or {}).get("written_at", previous.at)
        if message.at - written <= _AT_ONCE:
            return [words]
    return [Said("user", f"[{note}:]", from_runtime=True), words]


def _what_became_of(message: Message) -> str:
    if message.state in (Delivery.HELD, Delivery.DIGESTED):
        return "left this for the owner's next digest"
    # A stub, or a question that is cut short, lacks the number by which its answer is told.
    if turn := asked_in(message):
        return f"asked the owner, for turn {turn}"
    return "replied" if message.kind is Kind.REPLY else "told the owner"


def _note(note: str, message: Message, text: str, room: int, stub: bool) -> Said:
    opener = f'history(open="m{message.id}")'
    if stub:
        return Said("user", f"[{note}, with outside text; {opener} shows it]", from_runtime=True)
    whole = quote(clip(text, room + 1))
    if size(whole) > room:
        whole = f"{clip(whole, room)}\n[cut short; {opener} has the rest]"
    return Said("user", f"[{note}:]\n{whole}", from_runtime=True)
