"""Tells whose a conversation is, so that one owner's words are not shown to another.

The first owner of each channel and whoever uses the terminal are one person, with one memory.
Work that belongs to no conversation is that person's too. Every further owner is someone else.
"""

import math
import re

from wakeful.config.settings import Settings
from wakeful.domain.events import RUNTIME, TERMINAL, Event
from wakeful.domain.messages import Message
from wakeful.domain.turns import Turn
from wakeful.policy.recall import Passage
from wakeful.store import keys
from wakeful.store.passages import FILE
from wakeful.store.transaction import Tx
from wakeful.workspace.places import SUMMARIES, Workspace

_FIRST = "first-owner"
_LOOKED_BACK = 20


def owners(tx: Tx, settings: Settings, channel: str) -> list[str]:
    """Returns a channel's owners. Those in the settings replace a paired one."""
    if (listed := settings.channels.owners.get(channel)) is None:
        return []
    return listed or list(tx.state.get(keys.PAIRED.of(channel)))


def has_several_people(settings: Settings) -> bool:
    return any(len(listed) > 1 for listed in settings.channels.owners.values())


def workspace_of(tx: Tx, settings: Settings, workspace: Workspace, turn: Turn) -> Workspace:
    """Returns the workspace as a turn's tools may use it: without other owners' summaries."""
    if not has_several_people(settings):
        return workspace
    return workspace.for_owner_of(Audience(tx, settings, turn.conversation).summaries)


class Audience:
    """The person whom a conversation's turn or command serves, and what they may be shown."""

    def __init__(self, tx: Tx, settings: Settings, conversation: str | None) -> None:
        self._tx = tx
        self._settings = settings
        self._conversation = conversation
        self._people: dict[str, str] = {}
        self._person = self._person_of(conversation)

    @property
    def is_first_owner(self) -> bool:
        return self._person == _FIRST

    @property
    def name(self) -> str:
        """What notes call this person. Only one of several owners needs telling apart."""
        if not self.is_first_owner:
            return f"the owner {self._person}"
        return "the first owner" if has_several_people(self._settings) else "the owner"

    @property
    def summaries(self) -> str:
        """The workspace's folder for the summaries of this person's conversations."""
        name = re.sub(r"[^\w@.+-]", "-", self._person)
        return f"{SUMMARIES}/{name}"

    def conversation(self) -> str | None:
        """Returns the turn's conversation, or else the private one where its person last wrote."""
        if self._conversation:
            return self._conversation
        last = self._tx.inbox.last_private_conversation()
        if self._owns(last):
            return last
        return next(filter(self._owns, self._tx.inbox.private_conversations()), None)

    def sees_message(self, message: Message) -> bool:
        if message.conversation:
            return self._owns(message.conversation)
        # A route can send unasked messages to someone else too.
        return self.is_first_owner or self._owns(message.route)

    def sees_turn(self, turn: Turn) -> bool:
        return self._owns(turn.conversation)

    def sees_event(self, event: Event) -> bool:
        """What came from outside, or was said in a shared chat, is for every owner."""
        if event.channel == RUNTIME:
            origin = event.data.get("origin") if isinstance(event.data, dict) else None
            return self._owns(origin["conversation"] if origin else event.conversation)
        return event.outside or event.shared or self._owns(event.conversation)

    def sees_file(self, name: str) -> bool:
        return not name.startswith(f"{SUMMARIES}/") or name.startswith(f"{self.summaries}/")

    def sees_passage(self, passage: Passage) -> bool:
        return self.sees_file(passage.place) if passage.kind == FILE else self._owns(passage.place)

    def is_another_owners(self, conversation: str | None) -> bool:
        """Says whether it is the private conversation of someone else. A shared chat is not."""
        person = self._person_of(conversation)
        channel, _, user = person.partition(":")
        is_owner = person == _FIRST or user in owners(self._tx, self._settings, channel)
        return is_owner and person != self._person

    def may_act_on(self, conversation: str | None) -> bool:
        """Says whether this person may answer, cancel or undo what was asked for in a conversation.

        Whoever has the terminal or the dashboard controls the whole home anyway.
        """
        return self._conversation in (None, TERMINAL) or not self.is_another_owners(conversation)

    def _owns(self, conversation: str | None) -> bool:
        return self._person_of(conversation) == self._person

    def _person_of(self, conversation: str | None) -> str:
        if conversation is None or conversation == TERMINAL:
            return _FIRST
        if conversation not in self._people:
            self._people[conversation] = self._look_up(conversation)
        return self._people[conversation]

    def _look_up(self, conversation: str) -> str:
        """A private chat is named CHANNEL:USER, and may have a thread after that.

        A shared chat names no owner, so it counts as a person of its own.
        """
        channel, _, place = conversation.partition(":")
        listed = owners(self._tx, self._settings, channel)
        # Who was paired keeps their memory after the channel is removed from the settings.
        paired = self._tx.state.get(keys.PAIRED.of(channel))
        first = (listed or paired)[:1]
        user = place.partition(":")[0]
        if channel in self._settings.channels.plugins:
            # A plugin names its conversations as it likes.
            written = self._tx.inbox.conversation(conversation, _LOOKED_BACK, math.inf)
            user = next((e.sender for e in written if e.sender and not e.shared), place)
        return _FIRST if user in first else f"{channel}:{user}"
