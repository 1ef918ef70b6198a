"""What the end of a turn or of a check means for plan work. The planner does the stamping."""

from dataclasses import replace

from wakeful.domain.causes import Lane
from wakeful.domain.plan import TaskData, TaskState
from wakeful.domain.text import clip, one_line, span
from wakeful.domain.turns import Finish, Outcome, Turn
from wakeful.policy.plan import MOST_STALLS, continued, failed
from wakeful.runtime.agent import Agent
from wakeful.runtime.work.plan import log as plan_log
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book

_REST_BYTES = 4000


def account(tx: Tx, turn: Turn) -> str:
    """Returns what the turn said with `finish`, or else its last words."""
    said = [call.result for call in tx.calls.of_turns([turn.id]) if call.tool == "finish"]
    return (said[-1] if turn.finish and said else "") or turn.summary


def leave_for_later(tx: Tx, agent: Agent, turn: Turn) -> None:
    """Makes long work of a turn that was not plan work, and ended with `finish(more)`."""
    events = tx.inbox.of_turn(turn.id, 5)[::-1]
    asked = " ".join(event.text for event in events if not event.outside)
    state = TaskState(
        key=f"t{turn.id}",
        title=one_line(asked, 1000) or f"What turn {turn.id} began",
        rest=clip(account(tx, turn), _REST_BYTES),
        outside=turn.exposed,
        asked=bool(asked) or not turn.exposed,
        retry_at=tx.now + agent.settings.batching.gap,
    )
    tx.task_states.put(state)
    if turn.lane is Lane.CONVERSATION:
        after = span(max(agent.settings.idle.after, agent.settings.batching.gap))
        routine_book.note(
            tx, turn, f"The work goes on once you have been away {after} ({state.key})."
        )


def after_turn(tx: Tx, agent: Agent, turn: Turn) -> None:
    """Updates the task's state after plan work whose event will get no other turn."""
    task: TaskData = tx.inbox.of_turn(turn.id, 1)[0].data
    state = tx.task_states.get(task["key"]) or TaskState(key=task["key"], title=task["title"])
    if not state.planned and not state.rest:
        # It was cancelled meanwhile.
        return
    finish = turn.finish if turn.outcome is Outcome.DONE else None
    # Only its note says what long work is, so one bad turn must not end it.
    unfinished = not (finish or state.planned or turn.outcome is Outcome.STOPPED)
    if finish is Finish.MORE or turn.outcome is Outcome.STEP_CAP or unfinished:
        _go_on(tx, agent, turn, state)
    elif turn.outcome is Outcome.DONE and task["check"]:
        tx.task_states.put(replace(state, verifying=turn.id))
    elif finish is Finish.DONE:
        conclude(tx, agent, state, turn, None)
    else:
        reasons = {Outcome.DONE: "it never said it was done", Outcome.STOPPED: "you stopped it"}
        reason = "blocked" if finish else reasons.get(turn.outcome or Outcome.FAILED, "it failed")
        conclude(tx, agent, state, turn, reason)


def _go_on(tx: Tx, agent: Agent, turn: Turn, state: TaskState) -> None:
    following = continued(
        state,
        clip(account(tx, turn), _REST_BYTES) if turn.finish else "",
        outside=turn.exposed,
        changed=tx.turns.any_changed(turn.attempts),
        resume_at=tx.now + agent.settings.batching.gap,
    )
    if following:
        tx.task_states.put(following)
        plan_log.record(
            tx, agent, [state.title], "goes on", account(tx, turn), outside=turn.exposed
        )
    else:
        stalled = "in a row changed nothing" if state.asked else "are the most for an event"
        conclude(tx, agent, state, turn, f"{MOST_STALLS} turns {stalled}")


def conclude(tx: Tx, agent: Agent, state: TaskState, turn: Turn, trouble: str | None) -> None:
    if not state.planned:
        tx.task_states.remove(state.key)
    elif trouble:
        tx.task_states.put(failed(state, tx.now))
    else:
        tx.task_states.put(TaskState(key=state.key, title=state.title, done_at=tx.now))
    outcome = f"not done, {trouble}" if trouble else "done"
    said = account(tx, turn).removeprefix("Blocked: ")
    plan_log.record(tx, agent, [state.title], outcome, said, outside=turn.exposed)
