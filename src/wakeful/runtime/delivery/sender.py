"""Takes messages from the outbox to their channels, for as long as it takes."""

import asyncio
import logging
import math
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from wakeful.channels.channel import Channel, ChannelError, Failure, is_costly
from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreError, StoreUnreachable
from wakeful.domain.events import RUNTIME, TERMINAL, Event
from wakeful.domain.messages import Delivery, Kind, Message
from wakeful.domain.turns import Turn
from wakeful.policy.retry import (
    STORE_RETRY_SECONDS,
    next_send,
)
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery import refusals
from wakeful.runtime.state import routes
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)

_TYPING_SECONDS = 4
# The latest events of a conversation can be the results of approvals, which have no thread.
_LOOKED_BACK = 20
_LOOKED_AHEAD = 20
_TYPING_DELAY = 0.1
_FAILOVER_LOOK_SECONDS = 2
_UNREACHABLE_SECONDS = 1


@dataclass(frozen=True)
class _Addressed:
    message: Message
    targets: Sequence[tuple[str, Channel]]
    """The conversations to try, in order, each with its channel."""
    asked: Event | None
    """The event in whose thread the message belongs."""
    can_fail_over: bool
    """Whether a further route may open while the message waits."""


def asking_event(tx: Tx, message: Message) -> Event | None:
    if not (where := message.conversation):
        return None
    named = tx.inbox.by_seq(message.event) if message.event else None
    if message.kind is Kind.LETTER or (named and named.conversation == where):
        return named
    if message.turn:
        for event in tx.inbox.of_turn(message.turn, 1):
            if event.conversation == where and event.channel != RUNTIME:
                return event
    written = tx.inbox.conversation(where, _LOOKED_BACK, math.inf)
    return next((event for event in written if event.channel != RUNTIME), None)


@dataclass(frozen=True)
class _Rendered:
    where: str
    channel: Channel
    text: str
    parts: Sequence[Any]


def _next_for(tx: Tx, head: Message) -> Message:
    """Returns the head, or a command's answer that would have to wait for the rest of its parts."""
    if not head.parts_sent or not head.conversation or _answers_command(tx, head):
        return head
    behind = tx.outbox.undelivered(head.conversation, _LOOKED_AHEAD)
    return next((message for message in behind if _answers_command(tx, message)), head)


def _answers_command(tx: Tx, message: Message) -> bool:
    event = tx.inbox.by_seq(message.event) if message.event else None
    return message.kind is Kind.NOTICE and event is not None and event.queue is Queue.COMMAND


def _sent_to(message: Message, where: str) -> int:
    """Returns how many parts a route has. Another route gets the message from its start."""
    return message.parts_sent if message.route in (None, where) else 0


def _next_look(head: _Addressed, now: float) -> float:
    if head.can_fail_over:
        return min(head.message.retry_at, now + _FAILOVER_LOOK_SECONDS)
    return head.message.retry_at


class Sender:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.channels: dict[str, Channel] = {}
        self.changes = agent.subscribe(Change.OUTBOX)
        self._rendered: dict[int, _Rendered] = {}
        """The parts of the messages that are on their way, so that each is rendered once."""
        self._errors: dict[int, dict[str, ChannelError]] = {}
        """What each route last answered to those messages."""
        self.known_routes: Sequence[str] = ()
        """The routes to the owner as they were last read, for when the store cannot be read."""
        self.sending = asyncio.Lock()
        """Held while a part is under way, so that a shutdown can wait for its outcome."""

    async def run(self) -> None:
        while True:
            try:
                await self.changes.wait(await self.flush())
            except StoreError as error:
                log.error("Messages wait: %s", error)
                await asyncio.sleep(STORE_RETRY_SECONDS)

    async def flush(self) -> float | None:
        """Sends all that is due, in order within each conversation. Returns the next retry."""
        while True:
            self.changes.caught_up()
            with self._agent.store.read() as tx:
                oldest = tx.outbox.heads()
                if set(self.known_routes) <= {TERMINAL}:
                    self.known_routes = routes.configured(tx, self._agent.settings)
                heads = [self._addressed(tx, _next_for(tx, message)) for message in oldest]
            self._rendered = {m.id: self._rendered[m.id] for m in oldest if m.id in self._rendered}
            self._errors = {m.id: self._errors.get(m.id, {}) for m in oldest}
            sendable = [head for head in heads if head.targets]
            # What was set aside gets a try before each newer message, to keep the order if it can.
            newer = any(
                not head.message.conversation and head.message.retry_at <= tx.now
                for head in sendable
            )
            due = [(head, self._due(head, tx.now, newer=newer)) for head in sendable]
            if not any(targets for _, targets in due):
                return min((_next_look(head, tx.now) for head in sendable), default=None)
            for head, targets in due:
                async with self.sending:
                    sent = bool(targets) and await self._send_part(head, targets)
                if sent and routes.is_set_aside(head.message):
                    break

    def _due(self, head: _Addressed, now: float, *, newer: bool) -> Sequence[tuple[str, Channel]]:
        """Returns the routes to try now. One that has just opened does not share another's wait."""
        message = head.message
        if message.retry_at <= now or (newer and routes.is_set_aside(message)):
            return head.targets
        tried = self._errors.get(message.id, {})
        return [target for target in head.targets[1:] if target[0] not in tried]

    async def show_typing(self, answering: Callable[[], Turn | None]) -> None:
        turns, clock = self._agent.subscribe(Change.TURNS), self._agent.store.clock
        shown_for, again_at = 0, 0.0
        while True:
            # The model's request goes out first.
            await asyncio.sleep(_TYPING_DELAY)
            turns.caught_up()
            turn = answering()
            if not turn or not turn.conversation or not (on := self.channel_of(turn.conversation)):
                await turns.wait()
                continue
            if turn.id != shown_for or clock() >= again_at:
                shown_for, again_at = turn.id, clock() + _TYPING_SECONDS
                # On Telegram, this counts against the same limit as a preview.
                if not self._agent.previews.current:
                    await on.typing(turn.conversation)
            await turns.wait(again_at)

    def channel_of(self, conversation: str) -> Channel | None:
        return self.channels.get(conversation.partition(":")[0])

    def _with_channels(self, found: Sequence[str]) -> list[tuple[str, Channel]]:
        return [(where, channel) for where in found if (channel := self.channel_of(where))]

    def to_owner(self) -> list[tuple[str, Channel]]:
        """Returns every route to the owner, in order, each with its channel."""
        with suppress(StoreError), self._agent.store.read() as tx:
            self.known_routes = routes.configured(tx, self._agent.settings)
        return self._with_channels(self.known_routes)

    def _addressed(self, tx: Tx, message: Message) -> _Addressed:
        settings = self._agent.settings
        found = routes.of_message(tx, settings, message)
        targets = self._with_channels(found)
        unasked = not message.conversation and TERMINAL not in found
        more = unasked and found != routes.ahead_of(tx, settings, message)
        return _Addressed(message, targets, asking_event(tx, message) if targets else None, more)

    async def _send_part(self, head: _Addressed, targets: Sequence[tuple[str, Channel]]) -> bool:
        """Tries each route in turn, and says whether one took the message's next part."""
        message, errors = head.message, self._errors.setdefault(head.message.id, {})
        for where, channel in targets:
            try:
                await self._send_to(head, where, channel)
                return True
            except ChannelError as error:
                errors[where] = error
            except StoreError:
                raise
            except Exception as error:
                log.exception("Message %d cannot be sent", message.id)
                errors[where] = ChannelError(type(error).__name__, Failure.PERMANENT)
            refused = errors[where].failure is Failure.PERMANENT
            async with self._agent.store.write() as tx:
                routes.report(tx, where, works=False, refused=refused)
            if refused and _sent_to(message, where):
                break
        await self._failed(message, where)
        return False

    async def _send_to(self, head: _Addressed, where: str, channel: Channel) -> None:
        message, parts = head.message, await self._parts(head, where, channel)
        if message.state is Delivery.SENDING:
            raise ChannelError("Wakeful stopped while sending", Failure.UNKNOWN)
        if not await self._change(message, state=Delivery.SENDING):
            # The terminal has shown it meanwhile, as its failover route.
            return
        number = _sent_to(message, where)
        try:
            for part in parts[number : number + 1]:
                await channel.send(where, part)
        except ChannelError as error:
            if not self._may_be_the_part(where, error):
                raise
            await self._send_plainer(head, where, channel, parts, error)
        await self._advance(message, where, len(parts), error=None, route=where)

    def _may_be_the_part(self, where: str, error: ChannelError) -> bool:
        """A service can also answer for ever with a server's error to one part that it dislikes."""
        if error.failure is Failure.TRANSIENT and not error.retry_after:
            with self._agent.store.read() as tx:
                return routes.is_long_down(tx, self._agent.settings, where)
        return error.failure is Failure.PERMANENT

    async def _send_plainer(
        self,
        head: _Addressed,
        where: str,
        channel: Channel,
        parts: Sequence[Any],
        error: ChannelError,
    ) -> None:
        """Sends a part without its file, styles and buttons, or raises the error if it has none.

        Error codes seldom say whether the part or the place is refused. This finds out.
        """
        message, number = head.message, _sent_to(head.message, where)
        has_file = message.file and number == len(parts) - 1
        if has_file:
            bare = await asyncio.to_thread(channel.split, where, message, head.asked)
            rest = bare[number:]
        else:
            rest = [parts[number]]
        plainer = [one for part in rest for one in channel.plainer(part, message)]
        if has_file:
            why = self._agent.secrets.redact(str(error))
            text = f"The file {PurePath(message.file or '').name} could not be sent: {why}"
            # An id of its own keeps a service from taking it for a repeat of the message.
            note = replace(message, id=-message.id, kind=Kind.NOTICE, text=text, buttons=())
            plainer += channel.split(where, note, head.asked)
        elif plainer == rest:
            raise error
        for part in plainer:
            await channel.send(where, part)

    async def _parts(self, head: _Addressed, where: str, channel: Channel) -> Sequence[Any]:
        message, kept = head.message, self._rendered.get(head.message.id)
        if kept and (kept.where, kept.channel, kept.text) == (where, channel, message.text):
            return kept.parts

        def render() -> Sequence[Any]:
            parts = channel.split(where, message, head.asked)
            # A restored backup has the message without its file.
            if message.file and (path := self._agent.home.root / message.file).exists():
                return channel.with_file(parts, path.name, path.read_bytes())
            return parts

        parts = await asyncio.to_thread(render) if message.file or is_costly(message) else render()
        self._rendered[message.id] = _Rendered(where, channel, message.text, parts)
        return parts

    async def _failed(self, message: Message, last: str) -> None:
        """Sets the next try, or finds another way, after each route that was due has failed."""
        errors, settings = self._errors[message.id], self._agent.settings
        async with self._agent.store.write() as tx:
            found = [where for where, _ in self._addressed(tx, message).targets]
            refusing = [w for w in errors if errors[w].failure is Failure.PERMANENT]
            hopeful = [where for where in found if where not in refusing]
            # Of the routes that may yet take it, the last one's failure counts.
            cut_off = last in refusing and _sent_to(message, last)
            where = last if cut_off else next((w for w in hopeful[::-1] if w in errors), last)
            error = errors[where]
            if (text := self._agent.secrets.redact(str(error))) != message.error:
                log.warning("Message %d was not delivered: %s", message.id, text)
            if cut_off or not hopeful:
                refusals.refused(tx, settings, message, where, text)
                return
            unknown = error.failure is Failure.UNKNOWN and where == last
            retry_at = next_send(message, tx.now, unknown=unknown, stated=error.retry_after)
            if retry_at is not None:
                doubts = message.doubts + 1 if unknown else message.doubts
                waiting = {"doubts": doubts, "retry_at": retry_at, "error": text}
                tx.outbox.change(message, state=Delivery.WAITING, **waiting)
                return
            if message.bypasses_hold and not message.conversation:
                # An urgent message had better arrive twice than never.
                refusals.pass_on(tx, settings, message, where, text)
                return
        kept = self._rendered.get(message.id)
        parts = len(kept.parts) if kept else 0
        await self._advance(message, where, parts, error=text, unconfirmed=True)

    async def _advance(self, message: Message, where: str, parts: int, **values: Any) -> None:
        sent = _sent_to(message, where) + 1
        state = Delivery.WAITING if sent < parts else Delivery.SENT
        values |= {"state": state, "parts_sent": sent, "doubts": 0, "retry_at": 0}
        while True:
            try:
                await self._change(message, **values)
                break
            except StoreUnreachable:
                # Only this process knows that the part has gone, so giving up would repeat it.
                await asyncio.sleep(_UNREACHABLE_SECONDS)
        if message.file and state is Delivery.SENT:
            shutil.rmtree((self._agent.home.root / message.file).parent, ignore_errors=True)

    async def _change(self, message: Message, **values: Any) -> bool:
        async with self._agent.store.write() as tx:
            if "route" in values:
                routes.report(tx, values["route"], works=True)
            return tx.outbox.change(message, **values)
