"""Recognises the owner's commands in a chat, and answers them."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from wakeful.config.spelling import did_you_mean, nearest
from wakeful.config.times.words import Unclear
from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.events import Event
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.policy.admission import can_act_for_owner
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.command import Call, Clean, Command, Linked
from wakeful.runtime.controls.table import IN_CHAT
from wakeful.runtime.controls.table import MENU as MENU
from wakeful.runtime.state.situation import observe
from wakeful.store import keys
from wakeful.store.transaction import Tx

log = logging.getLogger(__name__)

_LOOKED_THROUGH = 20
_COMMAND = re.compile(r"/([A-Za-z]\w{0,31})(?:\s+(.*))?", re.DOTALL)


def _name_and_rest(text: str) -> tuple[str, str]:
    match = _COMMAND.fullmatch(text.strip())
    return (match[1].lower(), match[2] or "") if match else ("", "")


def is_command(text: str) -> bool:
    """Says whether the text is a command, as `/stauts` is and `/tmp is full` is not.

    A near miss counts, or a model would claim to have obeyed it.
    """
    name, rest = _name_and_rest(text)
    if not name:
        return False
    if name in IN_CHAT or not rest:
        return True
    return len(rest.split()) <= 2 and nearest(name, MENU) is not None


def is_slow(event: Event) -> bool:
    command = IN_CHAT.get(_name_and_rest(event.text)[0])
    return bool(command and command.slow)


def next_to_obey(tx: Tx) -> Event:
    """Returns the first quick command that waits, or else the first slow one.

    So `/stop` passes an `/undo` that is under way, and slow commands run one at a time.
    """
    waiting = tx.inbox.waiting(Queue.COMMAND, _LOOKED_THROUGH)
    return next((command for command in waiting if not is_slow(command)), waiting[0])


def obey(agent: Agent, event: Event) -> None:
    """Runs the command. Its answer and the end of its event commit together."""
    name, rest = _name_and_rest(event.text)
    with _answering_failure(agent, event):
        if not (command := IN_CHAT.get(name)):
            hint = did_you_mean(name, MENU, "/{}") or "see /help"
            raise BadInput(f"there is no /{name}; {hint}")
        has_model = bool(rest) and _model_could_do(agent, event, command)
        call = Call(rest, agent.store.clock(), agent.settings.zone, event, has_model=has_model)
        try:
            command.obey(agent, call, partial(_send, event))
        except Unclear as unclear:
            if not has_model:
                raise
            with agent.store.write() as tx:
                tx.inbox.make_message(event, unclear.doubt)
                tx.state.set(keys.OWNER_AT, tx.now)


def _model_could_do(agent: Agent, event: Event, command: Command[*tuple[Any, ...]]) -> bool:
    """Says whether a model that has the command's tool can run now."""
    # Intake imports this module, and `emit` should not load the tools.
    from wakeful.runtime.permissions.toolbox import BUILT_IN

    settings = agent.settings
    if not any(one.name == command.tool and one.offered(settings) for one in BUILT_IN):
        return False
    # The model would answer in the shared chat what the command answers in private.
    if event.shared and not command.public:
        return False
    with agent.store.read() as tx:
        return can_act_for_owner(observe(tx, settings), tx.now)


async def obey_slowly(agent: Agent, event: Event) -> None:
    """Does the same for a command that `is_slow`."""
    name, rest = _name_and_rest(event.text)
    command = IN_CHAT[name]
    assert command.parse and command.slow
    with _answering_failure(agent, event):
        call = Call(rest, agent.store.clock(), agent.settings.zone, event=event)
        finish = await command.slow(agent, *command.parse(call))
        async with agent.store.write() as tx:
            _send(event, tx, finish(tx))


def _send(event: Event, tx: Tx, text: str) -> None:
    command = IN_CHAT.get(_name_and_rest(event.text)[0])
    public = not command or command.public
    tx.inbox.end(event, Reason.COMMAND)
    if event.shared and not public:
        tx.outbox.point_to_private(event)
    if text:
        answer = Draft(
            kind=Kind.NOTICE,
            text=str(text),
            conversation=event.conversation if public else event.private_conversation,
            outside=bool(command and command.quotes_outside) and not isinstance(text, Clean),
            links=text.links if isinstance(text, Linked) else (),
            event=event.seq,
        )
        tx.outbox.add(answer, public=public)


@contextmanager
def _answering_failure(agent: Agent, event: Event) -> Iterator[None]:
    try:
        yield
        return
    except StoreError:
        raise
    except BadInput as error:
        problem = f"{str(error)[0].upper()}{str(error)[1:]}"
    except Exception as error:
        log.exception("A command failed")
        problem = f"That failed ({type(error).__name__}); `wakeful logs` has the details."
    with agent.store.write() as tx:
        _send(event, tx, problem)
