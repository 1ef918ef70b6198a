"""Asks the owner about a turn's actions, and takes the answer."""

import hashlib
import json
import os
import re
from pathlib import Path

from wakeful.domain.approvals import Approval, ApprovalState, on_files, opened_by
from wakeful.domain.causes import Lane
from wakeful.domain.errors import BadInput
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import count
from wakeful.domain.turns import Turn
from wakeful.policy.trust import Zone
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import grants, question
from wakeful.runtime.work.plan import task_state
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools.approvals import draft_of
from wakeful.workspace.audience import Audience
from wakeful.workspace.places import as_typed

_DETAIL_BYTES = 2400


def describe(tx: Tx, approval: Approval) -> str:
    """Returns the whole question, however long its details are."""
    return question.word(tx, approval).text


def fingerprint(approval: Approval) -> str:
    """Returns a hash of what would be done, by which a page says which question it showed."""
    asked = json.dumps([approval.id, approval.turn, approval.actions], sort_keys=True)
    return hashlib.sha256(asked.encode()).hexdigest()


def ask(tx: Tx, turn: Turn) -> None:
    """Sends the turn's question as it ends, so that nothing is added to what the owner is shown."""
    if not (approval := draft_of(tx, turn)):
        return
    tx.approvals.change(approval, state=ApprovalState.PENDING)
    asked = question.word(tx, approval, _DETAIL_BYTES)
    last_line, buttons = question.how_to_answer(tx, approval, whole=asked.whole)
    traits = turn.cause.traits
    tx.outbox.add(
        Draft(
            kind=Kind.APPROVAL,
            text=f"{asked.text}\n\n{last_line}",
            conversation=turn.conversation,
            bypasses_hold=traits.urgent or traits.awaited or turn.lane is Lane.CONVERSATION,
            outside=turn.exposed,
            buttons=buttons,
            # A plain "yes" answers only a question that has this key.
            once=f"question:{approval.id}" if asked.whole else None,
            turn=turn.id,
        )
    )


def _is_for(tx: Tx, audience: Audience, approval: Approval) -> bool:
    """Says whether the question was put to this person, and not to another owner."""
    if audience.may_act_on(approval.conversation):
        return True
    # A route can take a question that nobody asked for to a further owner, or to a group.
    sent = (one for one in tx.outbox.of_turns([approval.turn]) if one.kind is Kind.APPROVAL)
    return not approval.conversation and any(audience.may_act_on(one.route) for one in sent)


def waiting_for(tx: Tx, audience: Audience) -> list[Approval]:
    pending = tx.approvals.in_state(ApprovalState.PENDING)
    return [approval for approval in pending if _is_for(tx, audience, approval)]


def find(tx: Tx, typed: str, audience: Audience) -> Approval:
    number = re.fullmatch(r"#?(\d{1,15})", typed)
    approval = tx.approvals.get(int(number[1])) if number else None
    # One with no actions only keeps its number from being used again after a restore.
    if approval is None or approval.state is ApprovalState.DRAFT or not approval.actions:
        waiting = ", ".join(str(a.id) for a in waiting_for(tx, audience))
        raise BadInput(f"give the number of an approval; waiting now: {waiting or 'none'}")
    if not _is_for(tx, audience, approval):
        raise BadInput(f"approval {approval.id} is for another owner to answer")
    return approval


def listing(tx: Tx, pending: list[Approval]) -> str:
    lines = [f"{approval.id}: {question.headline(approval)}" for approval in pending]
    return "\n".join([*(lines or ["No approval is waiting."]), *map(_granted, grants.all_open(tx))])


def _granted(opened: grants.Opened) -> str:
    if opened.holder == grants.ALWAYS:
        return f"Granted: {opened.name!r}"
    return f"Open: {opened.name!r}, {grants.how_long(opened.holder)}"


def _pending(tx: Tx, agent: Agent, typed: str, conversation: str | None) -> Approval:
    approval = find(tx, typed, Audience(tx, agent.settings, conversation))
    if approval.state is not ApprovalState.PENDING:
        raise BadInput(f"approval {approval.id} was answered already; it is {approval.state}")
    return approval


def approve(
    tx: Tx,
    agent: Agent,
    typed: str,
    conversation: str | None,
    *,
    always: bool,
    shown: str | None = None,
) -> None:
    """With `shown`, it approves only the question that has that fingerprint."""
    approval = _pending(tx, agent, typed, conversation)
    if shown is not None and shown != fingerprint(approval):
        raise BadInput(f"approval {approval.id} is not the question that was shown; read it again")
    if always:
        _open_always(tx, agent, approval, conversation)
    tx.approvals.change(approval, state=ApprovalState.APPROVED, conversation=conversation)


def _open_always(tx: Tx, agent: Agent, approval: Approval, conversation: str | None) -> None:
    if folders := opened_by(approval.actions):
        tx.state.set(
            keys.ALWAYS_OPEN, sorted({*tx.state.get(keys.ALWAYS_OPEN), *map(str, folders)})
        )
        names = [as_typed(folder) for folder in folders]
        text = (
            f"From now on I work in {' and '.join(names)} without asking, on whatever you ask for. "
            f"`wakeful approvals revoke {names[0]}` takes that back."
        )
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=conversation))
        return
    zones = [agent.workspace.zone(Path(action["path"])) for action in on_files(approval.actions)]
    if len(zones) < len(approval.actions) or Zone.STANDING in zones:
        raise BadInput(f"that cannot be granted; /approve {approval.id} allows it this once")
    text = (
        "That is allowed this once. To allow it for every such event, add a grant in wakeful.toml."
    )
    tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=conversation))


def deny(tx: Tx, agent: Agent, typed: str, conversation: str | None) -> str:
    approval = _pending(tx, agent, typed, conversation)
    tx.approvals.change(approval, state=ApprovalState.DENIED)
    if turn := tx.turns.get(approval.turn):
        task_state.answered(tx, turn, None)
    return f"Approval {approval.id} is denied; nothing was done."


def revoke(tx: Tx, name: str, holder: str = "") -> str:
    """Takes back the grants for a folder or a file: all of them, or that of one `holder`."""
    spellings = {name, os.path.expanduser(name).rstrip("/")}
    found = [opened for opened in grants.all_open(tx) if opened.name in spellings]
    closing = [opened for opened in found if holder in ("", opened.holder)]
    if not closing:
        raise BadInput(f"there is no grant for {name!r}; `wakeful approvals` lists them")
    for opened in closing:
        grants.take_back(tx, opened)
    if len(closing) < len(found):
        return f"That grant is closed. Another one for {name!r} is still open."
    lines = [f"Changing {name!r} needs approval again."]
    lines += [
        f"Turn {turn.id} is running, and keeps it until it ends or you stop it."
        for turn in tx.turns.running().values()
        if spellings.intersection(grants.of(turn).dirs)
    ]
    return " ".join(lines)


def unmark(tx: Tx, agent: Agent, typed: str) -> str:
    """Clears the marks under a path: the owner has read what is there and takes it as their own."""
    cleared = tx.marks.clear_under(
        path := (agent.workspace.root / os.path.expanduser(typed)).resolve()
    )
    if tx.marks.among([path]):
        raise BadInput(f"a folder around {path} is marked as a whole; name that folder")
    return f"Cleared {count(cleared, 'mark')} under {path}."
