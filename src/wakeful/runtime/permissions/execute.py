"""Runs the actions that the owner has approved, once, and has the work go on with the result."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from wakeful.config.grants import Grant
from wakeful.domain.approvals import OPENING, Action, Approval, ApprovalState, opened_by
from wakeful.domain.causes import Lane, Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival, Origin, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import clip, clip_start, printable
from wakeful.domain.turns import Finish
from wakeful.runtime.agent import Agent
from wakeful.runtime.permissions import grants, opening
from wakeful.runtime.permissions.question import sentence
from wakeful.runtime.permissions.toolbox import tool_of
from wakeful.runtime.work.plan import task_state
from wakeful.store.transaction import Tx
from wakeful.tools.background import book as background
from wakeful.tools.mcp import Servers
from wakeful.tools.tool import ChangeFiles, ChangeSettings, ChangeStore, RunProgram, TurnScope
from wakeful.workspace.audience import workspace_of

_OWNERS_BYTES = 1500
_MODELS_BYTES = 8000
_SENTENCE_BYTES = 300


@dataclass
class _Record:
    """What has come of the actions so far."""

    entries: list[tuple[str, str]] = field(default_factory=list)
    """For each action, a line and its output."""
    went_well: bool = True
    unmended: bool = False
    """Whether a program has failed, and no file has been changed since."""

    def note(self, outcome: str, action: Action, output: str = "") -> None:
        self.entries.append((f"{outcome}: {clip(sentence(action), _SENTENCE_BYTES)}", output))

    def as_text(self, output_bytes: int) -> str:
        lines = (f"{line}\n{clip_start(out, output_bytes)}".strip() for line, out in self.entries)
        return printable("\n".join(lines))


async def run(agent: Agent, approval: Approval) -> None:
    """The claim commits first, so a crash leaves the outcome unknown rather than doubled."""
    async with agent.store.write() as tx:
        tx.approvals.change(approval, state=ApprovalState.RUNNING)
        scope = _scope(tx, agent, approval)
        own_work = grants.work_of(tx, scope.turn)

    record = _Record()
    steps = [action for action in approval.actions if action["tool"] != OPENING]
    later = [one for one in steps if isinstance(tool_of(one).run_approved, ChangeStore)]
    at_once = [one for one in steps if one not in later]
    if approval.state is ApprovalState.RUNNING and not _are_repeatable(at_once):
        for action in steps:
            record.note("It was cut off, so its outcome is unknown", action)
        later = []
    else:
        try:
            await _act(agent, scope, at_once, record)
        finally:
            await scope.servers.close()

    # After the actions, since one of them may have written the plan.
    openings = [action["arguments"] for action in approval.actions if action["tool"] == OPENING]
    works = [(one["folder"], opening.works_for(agent, one, own_work)) for one in openings]
    async with agent.store.write() as tx:
        for folder, its_works in works:
            for work in its_works:
                grants.open_for_task(tx, work, [folder])
        _change_store(tx, _refreshed(agent, scope), later, record)
        tx.approvals.change(approval, state=ApprovalState.DONE)
        _tell(tx, approval, scope, record)
        task_waits = task_state.answered(tx, scope.turn, record.as_text(_MODELS_BYTES))
        changes = [one for one in steps if isinstance(tool_of(one).run_approved, ChangeSettings)]
        unfinished = scope.turn.cause.traits.awaited and scope.turn.finish is not Finish.DONE
        if (len(later) + len(changes) < len(steps) or unfinished) and not task_waits:
            _continue(tx, approval, scope, record)


def _are_repeatable(actions: list[Action]) -> bool:
    ways = [tool_of(action).run_approved for action in actions]
    return bool(ways) and all(isinstance(way, RunProgram) and way.repeatable for way in ways)


def _scope(tx: Tx, agent: Agent, approval: Approval) -> TurnScope:
    turn = tx.turns.get(approval.turn)
    assert turn
    opened = Grant(dirs=tuple(map(str, opened_by(approval.actions))))
    return TurnScope(
        store=agent.store,
        workspace=workspace_of(tx, agent.settings, agent.workspace, turn),
        settings=agent.settings,
        prober=agent.prober,
        servers=Servers(agent.settings.mcp, agent.secrets, agent.home.root),
        browsers=agent.browsers,
        turn=turn,
        grant=grants.of(turn).plus(opened),
        use_rules=agent.use_rules,
        reload_settings=agent.reload_settings,
    )


def _refreshed(agent: Agent, scope: TurnScope) -> TurnScope:
    """Returns the scope with the settings now in force, since a program can run for minutes."""
    workspace = agent.workspace.for_owner_of(scope.workspace.own_summaries)
    return replace(scope, settings=agent.settings, workspace=workspace, prober=agent.prober)


async def _act(agent: Agent, scope: TurnScope, actions: list[Action], record: _Record) -> None:
    """Runs the actions in the order in which the question named them."""
    left = list(actions)
    try:
        for way, alike in groupby(actions, key=lambda action: tool_of(action).run_approved):
            if isinstance(way, ChangeFiles):
                await way.run(_refreshed(agent, scope), files := list(alike))
                for action in files:
                    record.note("Done", action)
                del left[: len(files)]
                record.unmended = False
            elif isinstance(way, RunProgram):
                for action in alike:
                    await _run_program(way, _refreshed(agent, scope), action, record)
                    del left[0]
            elif isinstance(way, ChangeSettings):
                for action in alike:
                    await _change_settings(way, _refreshed(agent, scope), action, record)
                    del left[0]
    except (BadInput, OSError) as error:
        record.went_well = False
        record.note(f"It could not be done ({error})", left[0])
        for action in left[1:]:
            record.note("Not done", action)


async def _run_program(way: RunProgram, scope: TurnScope, action: Action, record: _Record) -> None:
    # The model chose this before it saw the failure. After an edit it expects to try again, but
    # a commit must not follow red tests, and nothing that cannot be undone may follow them at all.
    if record.unmended or not (record.went_well or way.contained(action["arguments"])):
        record.note("Not done, since a step before it went wrong", action)
        return
    worked, output = await way.run(scope, action["arguments"])
    record.went_well &= worked
    record.unmended = not worked
    record.note("Done" if worked else "Done, with errors", action, output)


async def _change_settings(
    way: ChangeSettings, scope: TurnScope, action: Action, record: _Record
) -> None:
    if record.went_well:
        record.entries.append(await way.run(scope, action["arguments"]))
    else:
        record.note("Not done, since a step before it went wrong", action)


def _change_store(tx: Tx, scope: TurnScope, actions: list[Action], record: _Record) -> None:
    for action in actions:
        way = tool_of(action).run_approved
        assert isinstance(way, ChangeStore)
        if not record.went_well:
            record.note("Not done, since a step before it went wrong", action)
            continue
        try:
            if receipt := way.run(tx, scope, action["arguments"]):
                record.entries.append((receipt, ""))
            else:
                record.note("Done", action)
        except BadInput as error:
            record.note(f"It could not be done ({error})", action)


def _tell(tx: Tx, approval: Approval, scope: TurnScope, record: _Record) -> None:
    text = record.as_text(_OWNERS_BYTES) or f"Agreed: I may {sentence(approval.actions[0])}."
    outside = scope.turn.exposed or any(output for _, output in record.entries)
    tx.outbox.add(
        Draft(
            kind=Kind.NOTICE,
            text=text,
            conversation=approval.conversation,
            outside=outside,
            # By this key a briefing leaves it out where the continuation has the same result.
            once=f"result:{approval.id}",
        )
    )


def _continue(tx: Tx, approval: Approval, scope: TurnScope, record: _Record) -> None:
    """Makes the event that continues the work, with no more trust than it had."""
    turn = scope.turn
    if turn.cause.traits.awaited:
        if work := background.of_turn(tx, turn):
            granted = replace(
                turn, grant=scope.grant.model_dump(mode="json", exclude_defaults=True)
            )
            background.go_on_after_approval(tx, work, granted, record.as_text(_MODELS_BYTES))
        return
    arrival = Arrival(
        channel=RUNTIME,
        type="approval.done",
        id=f"approval-{approval.id}",
        text=(
            f"[The owner gave approval {approval.id}, and has been shown its result. Go on with "
            f'the work from there; history(open="t{turn.id}") shows the turn that asked.]'
        ),
        quoted=record.as_text(_MODELS_BYTES),
        outside=False,
    )
    if turn.lane is Lane.CONVERSATION:
        arrival = replace(arrival, conversation=turn.conversation)
        tx.inbox.add([(arrival, Triage(turn.cause, Reason.APPROVED))])
        return
    origin = Origin(asked=turn.asked, exposed=True, conversation=turn.conversation, links=[])
    grant = scope.grant.model_dump(mode="json", exclude_defaults=True)
    data = {"origin": origin, "turn": turn.id, "grant": grant}
    verdict = Triage(Queue.CONTINUATION, Reason.APPROVED, part=arrival.id)
    tx.inbox.add([(replace(arrival, data=data), verdict)])
