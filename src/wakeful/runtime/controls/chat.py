"""The owner's chat commands. None needs a model."""

import logging
import re

from wakeful.config.spelling import nearest
from wakeful.config.values import parse_duration, parse_usd
from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.events import Event
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.controls.arguments import end_and_reason, name_and_seconds
from wakeful.runtime.delivery import incidents
from wakeful.runtime.permissions import approvals
from wakeful.runtime.reports import cost, status, why
from wakeful.runtime.state import minds, routes, sleep
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book

log = logging.getLogger(__name__)

MENU = {
    "status": "What is going on now",
    "why": "The reasons for the silence, or for an event or turn: /why ID",
    "new": "Start a new conversation",
    "model": "The minds, or which one has the conversation: /model NAME",
    "sleep": "Do not disturb: /sleep, /sleep 2h or /sleep until 17:00, then a reason",
    "wake": "End the sleep with a digest",
    "snooze": "Mute a key or a source: /snooze NAME 2h, or /snooze NAME off",
    "wakequiet": "With off, each background turn posts a line; with on, it does not",
    "stop": "End the running turn",
    "pause": "No model requests, or none for a time: /pause 2h",
    "resume": "Allow model requests again",
    "poke": "A background turn now",
    "remind": "A reminder: /remind in 20m tea, or /remind tomorrow 9am bins",
    "jobs": "Reminders, jobs, watches and pending work",
    "cancel": "Cancel one of those: /cancel NAME",
    "events": "The latest events, or one in full: /events ID",
    "cost": "What has been spent",
    "budget": "Today's budget, or top it up: /budget 2",
    "approvals": "What waits for your word, or one in full: /approvals ID",
    "approve": "Allow an action: /approve ID, or /approve ID always",
    "deny": "Refuse an action: /deny ID",
    "help": "These commands",
}
_COMMAND = re.compile(r"/([A-Za-z]\w{0,31})(?:\s+(.*))?", re.DOTALL)
# Their answers can quote events or a model.
_QUOTING = ("status", "why", "events", "approvals", "snooze", "jobs", "cancel")


def _parse(text: str) -> tuple[str, str]:
    match = _COMMAND.fullmatch(text.strip())
    return (match[1].lower(), match[2] or "") if match else ("", "")


def is_command(text: str) -> bool:
    """A near miss counts, or a model would claim to have obeyed it. `/tmp is full` does not."""
    name, rest = _parse(text)
    short = len(rest.split()) <= 2
    return bool(name) and (name in (*MENU, "start") or not rest or (short and _guess(name) != ""))


def _guess(name: str) -> str:
    return nearest(name, MENU) or ""


def obey(agent: Agent, event: Event) -> None:
    """The effect, the answer and the event's end commit together."""
    try:
        with agent.store.write() as tx:
            _answer(tx, event, _run(tx, agent, event))
        return
    except StoreError:
        raise
    except BadInput as error:
        answer = f"{str(error)[0].upper()}{str(error)[1:]}"
    except Exception as error:
        log.exception("A command failed")
        answer = f"That failed ({type(error).__name__}); see the log."
    with agent.store.write() as tx:
        _answer(tx, event, answer)


def _answer(tx: Tx, event: Event, text: str) -> None:
    tx.inbox.end(event, Reason.COMMAND)
    if text:
        tx.outbox.add(
            Draft(
                kind=Kind.NOTICE,
                text=text,
                conversation=event.conversation,
                outside=_parse(event.text)[0] in _QUOTING,
                event=event.seq,
            )
        )


def _run(tx: Tx, agent: Agent, event: Event) -> str:
    name, rest = _parse(event.text)
    match name:
        case "status":
            return status.as_text(status.status(tx, agent))
        case "why":
            return why.why(tx, agent, rest or None)
        case "new":
            unsent = " The rest of that line was not sent; send it by itself." if rest else ""
            return controls.new_conversation(tx, event) + unsent
        case "model":
            return minds.switch(tx, agent.settings, rest)
        case "sleep":
            return sleep.fall_asleep(
                tx, agent.settings, *end_and_reason(rest, agent.settings.zone, tx.now)
            )
        case "wake":
            if not sleep.wake(tx):
                return controls.NOT_ASLEEP
            here = event.conversation == routes.first(tx, agent.settings)
            return "" if here else "Awake. The digest goes where unasked messages go."
        case "snooze":
            return incidents.snooze(tx, agent.settings, *name_and_seconds(rest))
        case "wakequiet":
            return controls.wakequiet(tx, rest)
        case "stop":
            return controls.stop(tx, agent)
        case "pause":
            typed = re.sub(r"^[-—]*for\s+", "", rest)
            return controls.pause(tx, agent, parse_duration(typed) if typed else None)
        case "resume":
            return controls.resume(tx)
        case "poke":
            return controls.poke(tx, agent)
        case "remind":
            return controls.remind(tx, agent, rest, event.conversation)
        case "jobs":
            found = [line for line, _ in routine_book.listing(tx, agent.settings.zone)]
            return agent.secrets.redact("\n".join(found)) or "Nothing is set."
        case "cancel":
            if not rest:
                raise BadInput("name one of those that /jobs lists; /stop ends the running turn")
            return routine_book.cancel(tx, rest)
        case "events":
            return why.events(tx, agent, rest)
        case "cost":
            return cost.as_text(cost.cost(tx, agent))
        case "budget":
            return controls.budget(tx, agent, parse_usd(rest) if rest else None)
        case "approvals":
            return approvals.describe(approvals.find(tx, rest)) if rest else approvals.listing(tx)
        case "approve":
            number = rest.lower().removesuffix("always").strip()
            approvals.approve(tx, agent, number, event.conversation, always=number != rest)
            # The engine runs it next, and reports the result.
            return ""
        case "deny":
            return approvals.deny(tx, rest)
        case "help" | "start":
            paired = "You are paired as my owner. " if name == "start" else ""
            lines = [f"/{command} {summary}" for command, summary in MENU.items()]
            return "\n".join([f"{paired}Write to me, or use a command:", *lines])
    guess = _guess(name)
    raise BadInput(f"there is no /{name}; " + (f"did you mean /{guess}?" if guess else "see /help"))
