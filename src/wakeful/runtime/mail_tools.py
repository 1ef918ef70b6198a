"""The tools for a mailbox. Drafts are free; a mail to anyone else needs an approval."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from wakeful.channels.channel import ChannelError
from wakeful.config.channels import ADDRESS, INBOX, MAIL
from wakeful.domain.approvals import OtherAction
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import moment, one_line, quote
from wakeful.runtime.agent import Agent
from wakeful.runtime.process.http_client import no_client
from wakeful.store.transaction import Tx
from wakeful.tools.approvals import ask
from wakeful.tools.reading import window
from wakeful.tools.tool import Result, Scope, Tool

T = TypeVar("T")
_LISTED = 20
_MOST_DRAFTS = 10


class Look(BaseModel, coerce_numbers_to_str=True):
    words: str = ""
    sender: str = ""
    open: str = ""
    offset: int = 0


class Compose(BaseModel, coerce_numbers_to_str=True):
    text: str
    reply_to: str = ""
    to: str = ""
    subject: str = ""
    send: bool = False


def tools(agent: Agent) -> dict[str, Tool]:
    if not (agent.settings.channels.inbox or agent.settings.channels.mail):
        return {}
    whose = "the owner's" if agent.settings.channels.inbox else "your"
    found = (
        Tool(
            "mail_search",
            f"Search {whose} mailbox, or `open` a mail by its number.",
            Look,
            partial(_look, agent),
        ),
        Tool(
            "mail_draft",
            "Put a mail in Drafts. `reply_to` is a number. `send` asks the owner to send it.",
            Compose,
            partial(_draft, agent),
            effects=True,
        ),
    )
    return {tool.name: tool for tool in found}


async def _in_mailbox(agent: Agent, work: Callable[[Any], T]) -> T:
    settings = agent.settings.channels.inbox or agent.settings.channels.mail
    assert settings
    try:
        from wakeful.channels.mail.account import Mailbox

        return await Mailbox(settings, agent.supplies(no_client)).once(work)
    except (ChannelError, ModuleNotFoundError) as error:
        raise BadInput(f"the mailbox cannot be used: {error}") from None


async def _letter(agent: Agent, typed: str) -> Any:
    from wakeful.channels.mail import folder

    return await _in_mailbox(agent, partial(folder.open_letter, typed=one_line(typed, 300)))


async def _look(agent: Agent, scope: Scope, wanted: Look) -> Result:
    from wakeful.channels.mail import folder

    if wanted.open:
        text = (await _letter(agent, wanted.open)).shown
    else:
        given = {"TEXT": wanted.words.split()[:10], "FROM": wanted.sender.split()[:3]}
        total, found = await _in_mailbox(agent, partial(folder.search, given=given, most=_LISTED))
        lines = [
            f"{uid}, {moment(at, scope.zone)}, {one_line(f'{mail.named}: {mail.subject}', 300)}"
            for uid, at, mail in found
        ]
        text = "\n".join([f"The newest {len(lines)} of {total:,}:", *lines])
    text, note = window(scope.redact(text), wanted.offset, scope.room)
    return Result(quote(text) + note, exposes=True, original=True)


async def _draft(agent: Agent, scope: Scope, wanted: Compose) -> Result:
    from wakeful.channels.mail import folder
    from wakeful.channels.mail.compose import compose

    channels = agent.settings.channels
    settings = channels.inbox or channels.mail
    assert settings
    to, thread = wanted.to.strip(), {"subject": one_line(wanted.subject, 500)}
    if wanted.reply_to:
        original = await _letter(agent, wanted.reply_to)
        to, thread = to or original.reply_to, original.thread
    if not re.fullmatch(ADDRESS, to) or not wanted.text.strip():
        raise BadInput("give `text`, and either `reply_to` or one bare address in `to`")
    with scope.store.write() as tx:
        if wanted.send:
            if not settings.smtp_host:
                raise BadInput("this mailbox has no smtp_host, so it can only hold drafts")
            fields = {"from": settings.address, "to": to, **thread, "text": wanted.text}
            return ask(tx, scope, OtherAction(tool="mail", arguments=fields))
        if sum(c.tool == "mail_draft" for c in tx.calls.of_turns([scope.turn.id])) > _MOST_DRAFTS:
            raise BadInput(f"a turn makes at most {_MOST_DRAFTS} drafts")
    mail = compose(settings.address, to, wanted.text, thread, f"d{scope.call}", tx.now)
    await _in_mailbox(agent, partial(folder.add_draft, mail=mail, name=settings.drafts))
    with scope.store.write() as tx:
        tx.turns.change(scope.turn.id, changed=True)
    return Result("Saved in Drafts; nothing was sent.")


def queue_approved(tx: Tx, agent: Agent, fields: dict[str, str]) -> str:
    """It goes through the outbox, which tries again as for any message."""
    channels = agent.settings.channels
    boxes = {
        box.address: name for name, box in ((MAIL, channels.mail), (INBOX, channels.inbox)) if box
    }
    if fields["from"] not in boxes:
        raise BadInput("that mailbox is no longer in the settings")
    thread = {name: fields.get(name, "") for name in ("subject", "id", "references")}
    record = Arrival(
        channel=RUNTIME, type="mail.approved", text=fields["to"], data={"thread": thread}
    )
    event = tx.inbox.record(record, Reason.OWNER, Reason.RAN)
    where = f"{boxes[fields['from']]}:{fields['to']}:{event.seq}"
    tx.outbox.add(Draft(kind=Kind.LETTER, text=fields["text"], conversation=where, event=event.seq))
    return f"The mail to {fields['to']} is on its way."
