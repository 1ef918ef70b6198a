"""Runs the actions that the owner has approved, once."""

from collections import defaultdict
from dataclasses import replace

from wakeful.domain.approvals import Action, Approval, ApprovalState
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival
from wakeful.domain.messages import Draft, Kind
from wakeful.policy.permissions import AFTER_APPROVAL
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import grants
from wakeful.runtime.permissions.approvals import headline, title
from wakeful.runtime.permissions.toolbox import tool_of
from wakeful.store.transaction import Tx
from wakeful.tools.mcp import Servers
from wakeful.tools.tool import ChangeFiles, ChangeStore, RunProgram, TurnScope

_OUTPUT_CHARACTERS = 1500


async def run(agent: Agent, approval: Approval) -> None:
    """Runs an approval's actions and tells the owner how that went.

    The claim commits first, so a crash leaves the outcome unknown rather than doubled.
    """
    if approval.state is ApprovalState.RUNNING:
        with agent.store.write() as tx:
            result = "was cut off, so its outcome is unknown; check the files"
            _end(tx, approval, [_account(approval, result)])
        return
    with agent.store.write() as tx:
        tx.approvals.change(approval, state=ApprovalState.RUNNING)
        scope = _scope(tx, agent, approval)
    done, outputs = False, list[str]()
    try:
        _change_files(scope, approval.actions)
        done = await _run_programs(agent, scope, approval.actions, outputs)
        result = "is done" if done else "failed"
    except (BadInput, OSError) as error:
        result = f"could not be done ({error})"
    finally:
        await scope.servers.close()
    lines = [_account(approval, result), *outputs]
    with agent.store.write() as tx:
        if done:
            ways = [tool_of(action).run_approved for action in approval.actions]
            if not all(isinstance(way, ChangeStore) for way in ways):
                tx.inbox.add([(_resumption(approval, "\n".join(lines)), AFTER_APPROVAL)])
            lines += _change_store(tx, _refreshed(agent, scope), approval.actions)
        _end(tx, approval, lines)


def _scope(tx: Tx, agent: Agent, approval: Approval) -> TurnScope:
    turn = tx.turns.get(approval.turn)
    assert turn
    return TurnScope(
        store=agent.store,
        workspace=agent.workspace,
        settings=agent.settings,
        prober=agent.prober,
        servers=Servers(agent.settings.mcp, agent.secrets, agent.home.root),
        turn=turn,
        grant=grants.of(turn),
    )


def _refreshed(agent: Agent, scope: TurnScope) -> TurnScope:
    """Returns the scope with the settings now in force, since a program can run for minutes."""
    return replace(scope, settings=agent.settings, workspace=agent.workspace, prober=agent.prober)


def _change_files(scope: TurnScope, actions: list[Action]) -> None:
    together: dict[ChangeFiles, list[Action]] = defaultdict(list)
    for action in actions:
        if isinstance(way := tool_of(action).run_approved, ChangeFiles):
            together[way].append(action)
    for way, its_actions in together.items():
        way.run(scope, its_actions)


async def _run_programs(
    agent: Agent, scope: TurnScope, actions: list[Action], outputs: list[str]
) -> bool:
    """Runs the programs in order until one fails, and says whether all of them worked."""
    for action in actions:
        if isinstance(way := tool_of(action).run_approved, RunProgram):
            worked, text = await way.run(_refreshed(agent, scope), action["arguments"])
            if text:
                outputs.append(text[-_OUTPUT_CHARACTERS:])
            if not worked:
                return False
    return True


def _change_store(tx: Tx, scope: TurnScope, actions: list[Action]) -> list[str]:
    """Does the actions that need only the store, and returns their lines for the owner."""
    lines = []
    for action in actions:
        if isinstance(way := tool_of(action).run_approved, ChangeStore):
            try:
                lines.append(way.run(tx, scope, action["arguments"]))
            except BadInput as error:
                lines.append(f"Except {title(action)}: {error}")
    return lines


def _account(approval: Approval, result: str) -> str:
    return f"Approval {approval.id} {result}: {headline(approval)}"


def _end(tx: Tx, approval: Approval, lines: list[str]) -> None:
    tx.approvals.change(approval, state=ApprovalState.DONE)
    text, where = "\n".join(filter(None, lines)), approval.conversation
    tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, conversation=where, outside=True))


def _resumption(approval: Approval, result: str) -> Arrival:
    """Returns the event that resumes the work. It is outside text, so the work gains no trust."""
    text = (
        f'{result}\nThe owner knows. history(open="t{approval.turn}") shows the turn that asked; '
        "go on only if that left something undone."
    )
    return Arrival(channel=RUNTIME, type="approval.done", id=f"approval-{approval.id}", text=text)
