"""Asks the owner about a turn's actions, and takes the answer."""

import json
import os
import re
from pathlib import Path

from wakeful.domain.approvals import Action, Approval, ApprovalState, on_files
from wakeful.domain.errors import BadInput
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.text import clip, count, quote, size
from wakeful.domain.turns import Turn
from wakeful.policy.trust import Zone
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions.toolbox import tool_of
from wakeful.store import keys
from wakeful.store.transaction import Tx

_SHOWN_BYTES = 2400


def describe(approval: Approval, room: int | None = None) -> str:
    """Returns the exact actions, or with `room` as much of them as fits and a warning."""
    lines, cut = [], False
    for action in approval.actions:
        texts = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in action["arguments"].items()
        }
        if "path" in action:
            lines.append(title(action))
            del texts["path"]
        else:
            lines.append(action["tool"])
        for name, text in texts.items():
            most = room // len(approval.actions) // len(texts) if room else size(text)
            cut |= size(text) > most
            lines += [f"{name}:", quote(clip(text, most))] if text else [f"{name}: (empty)"]
    if cut:
        lines.append(f"That is not all of it. Read the whole with /approvals {approval.id}")
    return "\n".join(lines)


def title(action: Action) -> str:
    subject = tool_of(action).describe(action["arguments"])
    return f"{action['tool']} {clip(subject, 300)!r}"


def headline(approval: Approval) -> str:
    return ", ".join(map(title, approval.actions))


def ask(tx: Tx, turn: Turn) -> None:
    """Sends the turn's question as it ends, so that nothing is added to what the owner is shown."""
    for approval in tx.approvals.in_state(ApprovalState.DRAFT):
        if approval.turn != turn.id:
            continue
        tx.approvals.change(approval, state=ApprovalState.PENDING)
        yes, no = f"/approve {approval.id}", f"/deny {approval.id}"
        wants = "saw outside text and wants" if turn.exposed else "wants"
        text = (
            f"Approval {approval.id}: turn {turn.id}, which ran because {turn.reason.sentence}, "
            f"{wants} to\n"
            f"{describe(approval, _SHOWN_BYTES)}\n"
            f"Answer {yes} or {no} in chat, or use `wakeful approvals`."
        )
        if turn.conversation and turn.exposed:
            text += " /new clears outside text from this conversation."
        tx.outbox.add(
            Draft(
                kind=Kind.APPROVAL,
                text=text,
                conversation=turn.conversation,
                bypasses_hold=turn.cause.traits.urgent,
                outside=True,
                buttons=[("Approve", yes), ("Deny", no)],
                turn=turn.id,
            )
        )


def find(tx: Tx, typed: str) -> Approval:
    number = re.fullmatch(r"#?(\d{1,15})", typed)
    approval = tx.approvals.get(int(number[1])) if number else None
    if approval is None or approval.state is ApprovalState.DRAFT:
        waiting = ", ".join(str(a.id) for a in tx.approvals.in_state(ApprovalState.PENDING))
        raise BadInput(f"give the number of an approval; waiting now: {waiting or 'none'}")
    return approval


def listing(tx: Tx) -> str:
    pending = tx.approvals.in_state(ApprovalState.PENDING)
    lines = [f"{approval.id}: {headline(approval)}" for approval in pending]
    grants = [f"Granted: {name!r}" for name in tx.state.get(keys.GRANTS)]
    return "\n".join([*(lines or ["No approval is waiting."]), *grants])


def _pending(tx: Tx, typed: str) -> Approval:
    approval = find(tx, typed)
    if approval.state is not ApprovalState.PENDING:
        raise BadInput(f"approval {approval.id} was answered already; it is {approval.state}")
    return approval


def approve(tx: Tx, agent: Agent, typed: str, conversation: str | None, *, always: bool) -> None:
    approval = _pending(tx, typed)
    if always:
        paths = [Path(action["path"]) for action in on_files(approval.actions)]
        if len(paths) < len(approval.actions):
            raise BadInput("only files can be granted; approve it this once")
        if any(agent.workspace.zone(path) is Zone.STANDING for path in paths):
            raise BadInput("a file that briefings show cannot be granted; approve it this once")
        names = {*map(agent.workspace.name, paths), *tx.state.get(keys.GRANTS)}
        tx.state.set(keys.GRANTS, sorted(names))
    tx.approvals.change(approval, state=ApprovalState.APPROVED, conversation=conversation)


def deny(tx: Tx, typed: str) -> str:
    approval = _pending(tx, typed)
    tx.approvals.change(approval, state=ApprovalState.DENIED)
    return f"Approval {approval.id} is denied; nothing was done."


def revoke(tx: Tx, name: str) -> str:
    grants = tx.state.get(keys.GRANTS)
    if name not in grants:
        raise BadInput(f"there is no grant for {name!r}; `wakeful approvals` lists them")
    tx.state.set(keys.GRANTS, [other for other in grants if other != name])
    return f"Writing {name!r} needs approval again."


def unmark(tx: Tx, agent: Agent, typed: str) -> str:
    """Clears the marks under a path: the owner has read what is there and takes it as their own."""
    cleared = tx.marks.clear_under(
        path := (agent.workspace.root / os.path.expanduser(typed)).resolve()
    )
    if tx.marks.among([path]):
        raise BadInput(f"a folder around {path} is marked as a whole; name that folder")
    return f"Cleared {count(cleared, 'mark')} under {path}."
