"""Writes the runtime's line on a turn in PROGRESS.md.

Unexposed turns read that file, so a line holds no outside text, and nothing that a model wrote
after it had seen some: not even a path, an event's type or the name of a tool that does not exist.
"""

import logging
import re
from collections.abc import Sequence
from functools import partial

from wakeful.domain.causes import Lane
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Event, EventState
from wakeful.domain.text import moment, one_line
from wakeful.domain.turns import ROUND, Call, Finish, Outcome, Turn
from wakeful.runtime.agent import Agent
from wakeful.runtime.causes.cause import Ending, origin_of
from wakeful.runtime.permissions.toolbox import BUILT_IN
from wakeful.store.transaction import Tx
from wakeful.tools.approvals import draft_of
from wakeful.tools.mcp_tools import ANY_TOOL
from wakeful.tools.reporting import FINISH
from wakeful.workspace import progress
from wakeful.workspace.audience import has_several_people

log = logging.getLogger(__name__)

_BUILT_IN = frozenset(tool.name for tool in BUILT_IN)
_MOST_EVENTS = 5
_PURPOSE_BYTES = 140
_ACCOUNT_BYTES = 240
_CUT_SHORT = {
    Outcome.STEP_CAP: "cut off at a limit",
    Outcome.STOPPED: "stopped by the owner",
    Outcome.NO_ANSWER: "the model gave no answer",
    Outcome.REFUSED: "the model refused",
}
_FINISHED = {Finish.DONE: "done", Finish.MORE: "unfinished", Finish.BLOCKED: "blocked"}
_ENDED = "ended"


def record(tx: Tx, agent: Agent, ending: Ending) -> None:
    """Notes a turn that has run its course, unless it only talked or its own notes say it all."""
    turn = ending.turn
    calls = [c for c in tx.calls.of_turns(turn.attempts) if c.tool not in (FINISH.name, ROUND)]
    only_talked = not calls and turn.finish in (None, Finish.DONE)
    if turn.lane is Lane.CONVERSATION and only_talked and not _leaves_a_stopped_request(tx, turn):
        return
    end = _end(tx, turn, asks=bool(calls and draft_of(tx, turn)))
    went_well = end in (_ENDED, _FINISHED[Finish.DONE])
    if turn.progress_saved and not turn.exposed and went_well:
        return

    # Every owner's briefing shows the file, so the words of one of several stay out of it.
    private = bool(turn.conversation) and has_several_people(agent.settings)
    purpose = turn.reason.sentence if private else _purpose(tx, turn)
    deeds = _deeds(tx, turn)
    facts = [end, *_tools_used(calls), *deeds]
    if turn.exposed or private:
        facts.append(progress.pointer(turn))
    elif ending.text:
        facts.append(f'you said "{one_line(ending.text, _ACCOUNT_BYTES)}"')

    quiet = went_well and not (deeds or turn.progress_saved or _used_mcp(agent, calls))
    text = f"{moment(tx.now, agent.settings.zone)}, {purpose}: {'; '.join(facts)}"
    tx.after_commit(partial(_write, agent, turn.id, text, quiet=quiet))


def _leaves_a_stopped_request(tx: Tx, turn: Turn) -> bool:
    """The conversation would show it as unanswered, and the next turn would take it up again.

    A message that was set aside has left the conversation, and must not be quoted.
    """
    if turn.outcome is not Outcome.STOPPED:
        return False
    return all(event.state is EventState.HANDLED for event in tx.inbox.of_turn(turn.id, 1))


def record_undo(tx: Tx, agent: Agent, turn: int, *, partly: bool) -> None:
    """Notes an undo for all later turns. Its answer is in one conversation at most."""
    text = progress.undone(tx.now, agent.settings.zone, partly=partly)
    tx.after_commit(partial(_write, agent, turn, text, quiet=False))


def _end(tx: Tx, turn: Turn, *, asks: bool) -> str:
    """Says how a turn ended. Work is done only if the model has said so."""
    if turn.outcome in _CUT_SHORT:
        return _CUT_SHORT[turn.outcome]
    if asks:
        return progress.ASKED
    planned = turn.finish is Finish.DONE and turn.cause.traits.follows == "plan"
    if planned and any(event.data.get("check") for event in tx.inbox.of_turn(turn.id, 1)):
        return "done if its check passes"
    return _FINISHED[turn.finish] if turn.finish else _ENDED


def _purpose(tx: Tx, turn: Turn) -> str:
    """Says what a turn was for, in the owner's words where there are any."""
    events = tx.inbox.of_turn(turn.id, _MOST_EVENTS)[::-1]
    written = " ".join(event.text for event in events if event.by_owner)
    if turn.lane is Lane.CONVERSATION and written.strip():
        return f"the owner wrote {_cited(written)}"
    if events and events[0].channel == RUNTIME and (work := _own_work(turn, events[0])):
        return work
    if turn.task:
        rule = turn.task.split("]\n", 1)[-1]
        return f"{turn.reason.sentence}, to follow {_cited(rule)}"
    return turn.reason.sentence


def _own_work(turn: Turn, event: Event) -> str:
    """Names a job, a task or a wake, unless an exposed turn may have worded it."""
    traits, origin = turn.cause.traits, origin_of(event)
    if traits.autonomous:
        return f"your own wake, {_cited(event.text.splitlines()[0])}"
    if traits.repeating and not (origin and origin["exposed"]):
        return f"the job {event.data['name']}, {_cited(event.text)}"
    if traits.follows != "plan":
        return ""
    if turn.exposed and (left_by := re.fullmatch(r"t(\d+)", event.data["key"])):
        return f"the work that turn {left_by[1]} left"
    # A task from a marked plan does not count as asked for.
    return f"the task {_cited(event.data['title'])}" if turn.asked else ""


def _cited(text: str) -> str:
    return f'"{one_line(text, _PURPOSE_BYTES)}"'


def _tools_used(calls: Sequence[Call]) -> list[str]:
    worked: dict[str, bool] = {}
    for call in calls:
        name = call.tool if call.tool in _BUILT_IN else "other tools"
        failed = call.result is None or call.failed
        worked[name] = worked.get(name, False) or not failed
    # The line says that it wrote to the owner, and every request pays for each word here.
    if worked.get("notify"):
        del worked["notify"]
    names = [name if ok else f"{name} (failed)" for name, ok in worked.items()]
    return [f"called {', '.join(names)}"] if names else []


def _deeds(tx: Tx, turn: Turn) -> list[str]:
    deeds = []
    if turn.changed or tx.turns.any_changed(turn.earlier):
        deeds.append("made changes")
    if tx.outbox.of_turns(turn.attempts):
        deeds.append("wrote to the owner")
    return deeds


def _used_mcp(agent: Agent, calls: Sequence[Call]) -> bool:
    """The runtime cannot tell what a server's tool did, so it counts as work."""
    prefixes = (ANY_TOOL.name, *(f"{server}_" for server in agent.settings.mcp))
    return any(call.tool.removeprefix("_").startswith(prefixes) for call in calls)


def _write(agent: Agent, turn: int, text: str, *, quiet: bool) -> None:
    try:
        progress.record(agent.workspace, turn, text, quiet=quiet)
    except (BadInput, OSError) as error:
        log.warning("PROGRESS.md was not updated: %s", error)
