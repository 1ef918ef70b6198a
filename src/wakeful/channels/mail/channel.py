"""The mail channel: the agent's own address, or a watcher of the owner's inbox."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.message import EmailMessage
from typing import Any

from wakeful.channels.channel import Batch, Channel, Incoming, plain, skipped
from wakeful.channels.choice import Supplies
from wakeful.channels.mail import letter, quoting
from wakeful.channels.mail.account import Account, drop
from wakeful.channels.mail.compose import OURS, compose
from wakeful.channels.mail.letter import MOST_BYTES, Letter
from wakeful.channels.webhooks.payload import fingerprint
from wakeful.config.channels import MAIL, InboxSettings
from wakeful.domain.events import Arrival, Event, Level, MessageData
from wakeful.domain.messages import Kind, Message
from wakeful.domain.text import clip, one_line

_AT_A_TIME = 20
_IDLE_SECONDS = 100
_DAY = 86400
_EVENT_BYTES = 20_000
Cursor = dict[str, Any]


class Mail(Channel):
    def __init__(self, name: str, settings: InboxSettings, supplies: Supplies) -> None:
        self.name = name
        self._settings = settings
        self._account = Account(settings, supplies)
        self._clock = supplies.clock
        self._reader: Any = None
        # A connection of its own idles before the other looks, so no mail falls between the two.
        self._watcher: Any = None

    async def connect(self, commands: Mapping[str, str]) -> str:
        self.pushes = await self._account.once(lambda box: box.has_capability("IDLE"))
        # The daemon, which alone offers commands, takes mail even while it cannot send any.
        if self._settings.smtp_host and not commands:
            async with self._account.smtp():
                pass
        return self._settings.address

    async def receive(self, cursor: Cursor | None, *, wait: bool) -> Batch:
        imap = self._account.imap
        try:
            self._reader = self._reader or await self._account.open()
            if not (wait and self.pushes):
                return await imap(self._fetch, cursor)
            self._watcher = self._watcher or await self._account.open()
            await imap(self._watcher.idle)
            batch = await imap(self._fetch, cursor)
            if not batch.more:
                await _readable(self._watcher.socket().fileno())
            await imap(self._watcher.idle_done)
            return batch if batch.more else await imap(self._fetch, cursor)
        except BaseException:
            await self.close()
            raise
        finally:
            # A server ends a connection that is silent between polls.
            if not self.pushes:
                await self.close()

    async def close(self) -> None:
        for box in filter(None, (self._reader, self._watcher)):
            drop(box)
        self._reader = self._watcher = None

    def _fetch(self, cursor: Cursor | None) -> Batch:
        box, now = self._reader, self._clock()
        folder = box.select_folder(self._settings.folder, readonly=True)
        validity = folder[b"UIDVALIDITY"]
        top = folder[b"UIDNEXT"] - 1 if b"UIDNEXT" in folder else max(box.search("ALL"), default=0)
        if not cursor:
            start = {"validity": validity, "uid": top, "old": 0, "start": int(now), "at": now}
            return Batch(cursor=start, more=True)
        if cursor["validity"] != validity:
            # All that is there now has a new number, so only its times tell whether it is new.
            floor = max(cursor["start"], cursor["at"] - 2 * _DAY)
            cursor = cursor | {"validity": validity, "uid": 0, "old": top, "floor": floor}
        wanted: list[Any] = ["UID", f"{cursor['uid'] + 1}:*"]
        floor = cursor["floor"] if cursor["uid"] < cursor["old"] else cursor["start"]
        wanted += ["SINCE", datetime.fromtimestamp(floor - 2 * _DAY, UTC).date()]
        # The range always matches the last mail, even one below it.
        uids = sorted(uid for uid in box.search(wanted) if uid > cursor["uid"])
        items = []
        for uid, facts in sorted(
            box.fetch(uids[:_AT_A_TIME], ["RFC822.SIZE", "INTERNALDATE"]).items()
        ):
            # An old mail that is moved here is no news either.
            earliest = cursor["floor"] if uid <= cursor["old"] else cursor["start"] - _DAY
            if facts[b"INTERNALDATE"].timestamp() >= earliest:
                written = earliest - 3600 if uid <= cursor["old"] else 0
                items += self._read(f"{validity}:{uid}", uid, facts[b"RFC822.SIZE"], written)
        last = uids[_AT_A_TIME - 1] if len(uids) > _AT_A_TIME else max(top, cursor["uid"], *uids)
        return Batch(items, cursor | {"uid": last, "at": now}, more=bool(uids))

    def _read(self, place: str, uid: int, size: int, written_since: float) -> list[Incoming]:
        section = "HEADER" if size > MOST_BYTES else ""
        found = self._reader.fetch([uid], [f"BODY.PEEK[{section}]"]).get(uid, {})
        if (raw := found.get(f"BODY[{section}]".encode())) is None:
            return []
        try:
            mail = letter.read(raw)
            if mail.date and mail.date < written_since:
                return []
            return [self._incoming(mail, too_large=bool(section))]
        except Exception:  # noqa: BLE001 - the parser raises all sorts on broken mail
            return [
                skipped(self.name, place, f"mail {uid} in {self._settings.folder} is malformed")
            ]

    def _incoming(self, mail: Letter, *, too_large: bool) -> Incoming:
        settings = self._settings
        person = mail.authentic(settings.authserv_id) and not mail.automatic
        kind = "vip/mail" if person and mail.sender in settings.vips else "mail.received"
        arrival = Arrival(
            channel=self.name,
            type="mail.automatic" if mail.automatic else kind,
            source=self.name,
            # Neither a number nor a Message-ID is to be relied on by itself.
            id=fingerprint([mail.id, mail.named, mail.date, mail.subject, mail.text]),
            text=clip(mail.shown, _EVENT_BYTES)
            + "\n(It is over 35 MB, and was not read.)" * too_large,
            data={"message_id": mail.id} if mail.id else None,
        )
        if mail.id.startswith(OURS) and mail.sender == settings.address:
            return Incoming(arrival, Level.LOG)
        # What the owner wrote to someone else still passes DMARC when that person sends it on.
        addressed = settings.address in mail.recipients
        if person and addressed and mail.sender in getattr(settings, "owners", ()):
            arrival = _from_owner(arrival, mail, too_large=too_large)
        return Incoming(arrival, Level.DIGEST)

    def split(
        self, conversation: str, message: Message, asked: Event | None
    ) -> Sequence[EmailMessage]:
        text = plain(message)
        thread = asked and (asked.data or {}).get("thread")
        thread = thread or {"subject": one_line(text.strip().partition("\n")[0], 70)}
        to = conversation.split(":")[1]
        mail = compose(self._settings.address, to, text, thread, str(message.id), message.at)
        if message.kind is not Kind.LETTER:
            mail["Auto-Submitted"] = "auto-replied" if asked else "auto-generated"
            mail["X-Auto-Response-Suppress"] = "All"
        return [mail]

    async def send(self, conversation: str, part: EmailMessage) -> None:
        await self._account.send(part, conversation.split(":")[1])


def _from_owner(arrival: Arrival, mail: Letter, *, too_large: bool) -> Arrival:
    own, quoted, forward = quoting.apart(
        mail.text, forwarded=bool(quoting.FORWARD.match(mail.subject))
    )
    if forward:
        quoted = f"Subject: {mail.subject}\n{quoted}"
    elif any(id.startswith(OURS) for id in mail.references[-1:]):
        # It quotes only what the conversation has already.
        quoted = ""
    if own.startswith("/") or (mail.subject.startswith("/") and not mail.references):
        own, quoted = own.partition("\n")[0] if own.startswith("/") else mail.subject, ""
    elif not forward and not mail.references:
        own = f"{mail.subject}\n\n{own}".strip()
    data = MessageData(thread=mail.thread)
    if mail.date:
        data["written_at"] = mail.date
    texts = [one for one in mail.attachments if one.type == "text/plain"]
    carried = [f"Attached, {one.name}:\n{one.data.decode()}" for one in texts]
    if too_large or len(texts) < len(mail.attachments):
        data["unreadable"] = "mail of over 35 MB" if too_large else "file"
    thread = fingerprint(mail.references[:1] or [mail.id or arrival.id])
    return replace(
        arrival,
        text=own,
        quoted="\n\n".join(filter(None, [quoted, *carried])),
        data=data,
        sender=mail.sender,
        conversation=f"{MAIL}:{mail.sender}:{thread}",
    )


async def _readable(socket: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(socket, ready.set)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(ready.wait(), _IDLE_SECONDS)
    finally:
        loop.remove_reader(socket)
