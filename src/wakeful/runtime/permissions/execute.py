"""Runs the actions that the owner has approved, once."""

from wakeful.domain.approvals import Action, Approval, ApprovalState
from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.routines import RoutineKind
from wakeful.runtime import mail_tools
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import grants
from wakeful.runtime.permissions.approvals import headline, title
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.tools.mcp import Servers
from wakeful.tools.shell import run_approved_command
from wakeful.tools.writing import run_approved

_OUTPUT_CHARACTERS = 1500
_SETTING_UP = ("schedule", "watch", "cancel", "mail")


async def run(agent: Agent, approval: Approval) -> None:
    """The claim commits first, so a crash leaves the outcome unknown rather than doubled."""
    done, outputs = False, list[str]()
    if approval.state is ApprovalState.RUNNING:
        result = "was cut off, so its outcome is unknown; check the files"
    else:
        with agent.store.write() as tx:
            tx.approvals.change(approval, state=ApprovalState.RUNNING)
        try:
            run_approved(agent.store, agent.workspace, approval.actions)
            done = await _run_programs(agent, approval, outputs)
            result = "is done" if done else "failed"
        except (BadInput, OSError) as error:
            result = f"could not be done ({error})"
    text = "\n".join([f"Approval {approval.id} {result}: {headline(approval)}", *outputs])
    with agent.store.write() as tx:
        tx.approvals.change(approval, state=ApprovalState.DONE)
        if done and any(action["tool"] not in _SETTING_UP for action in approval.actions):
            tx.inbox.add([(_resumption(approval, text), Triage(Queue.POKE, Reason.OWNER))])
        receipts = [_set_up(tx, agent, action) for action in approval.actions] if done else []
        text = "\n".join(filter(None, [text, *receipts]))
        where = approval.conversation
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=where, outside=True))


async def _run_programs(agent: Agent, approval: Approval, outputs: list[str]) -> bool:
    """In order, until one fails. A command has the grant of the turn that asked."""
    with agent.store.read() as tx:
        turn = tx.turns.get(approval.turn)
    assert turn
    servers = Servers(agent.settings.mcp, agent.secrets, agent.home.root)
    try:
        for action in (one for one in approval.actions if one["tool"] in ("shell", "mcp")):
            given = action["arguments"]
            if action["tool"] == "mcp":
                worked, text = await servers.call(given["server"], given["name"], given["with"])
            elif given["runs"].startswith("outside") and not agent.settings.commands:
                raise BadInput("this agent may no longer run commands outside the sandbox")
            else:
                worked, text = await run_approved_command(
                    agent.store, agent.workspace, agent.prober, grants.of(turn), given
                )
            outputs += filter(None, [text[-_OUTPUT_CHARACTERS:]])
            if not worked:
                return False
    finally:
        await servers.close()
    return True


def _set_up(tx: Tx, agent: Agent, action: Action) -> str:
    """The receipt for an action that needs only the store."""
    zone, arguments = agent.settings.zone, action["arguments"]
    try:
        if action["tool"] == "cancel":
            return routine_book.cancel(tx, arguments["name"])
        if action["tool"] == "mail":
            return mail_tools.queue_approved(tx, agent, arguments)
        if "run" in arguments and not agent.settings.commands:
            raise BadInput("this agent may no longer set commands")
        if kind := {"watch": RoutineKind.CHECK, "schedule": RoutineKind.JOB}.get(action["tool"]):
            routine = routine_book.add(tx, routine_book.drafted(kind, arguments, zone, tx.now))
            # A watch gives its receipt with its first value.
            waits = kind is RoutineKind.CHECK and not routine.memo
            return "" if waits else routine_book.receipt(routine, zone, tx.now)
    except BadInput as error:
        return f"Except {title(action)}: {error}"
    return ""


def _resumption(approval: Approval, result: str) -> Arrival:
    """Outside text, so that the parked work goes on with no more trust than it had."""
    text = (
        f'{result}\nThe owner knows. history(open="t{approval.turn}") shows the turn that asked; '
        "go on only if that left something undone."
    )
    return Arrival(channel=RUNTIME, type="approval.done", id=f"approval-{approval.id}", text=text)
