"""What the end of a turn or of a check means for plan work. The planner does the stamping."""

from dataclasses import replace

from wakeful.domain.causes import Lane
from wakeful.domain.events import RUNTIME
from wakeful.domain.plan import TaskData, TaskState
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import DAY
from wakeful.domain.text import clip, clip_start, one_line, span
from wakeful.domain.turns import UNANSWERED, Finish, Outcome, Turn
from wakeful.policy.plan import MOST_STALLS, continued, failed
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import routes
from wakeful.runtime.work.plan import log as plan_log
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book

TASK_EVENT = "plan.task"
_REST_BYTES = 4000
_BLOCKED, _STOPPED, _DENIED = "blocked", "you stopped it", "you denied what it asked for"
_SETBACKS = {_BLOCKED: "blocked", _STOPPED: "stopped", _DENIED: "blocked"}
# By then a question that has had no answer is put again.
_LONGEST_WAIT = 7 * DAY


def account(tx: Tx, turn: Turn) -> str:
    """Returns what the turn said with `finish`, or else its last words."""
    said = [call.result for call in tx.calls.of_turns([turn.id]) if call.tool == "finish"]
    return (said[-1] if turn.finish and said else "") or turn.summary


def leave_for_later(tx: Tx, agent: Agent, turn: Turn) -> None:
    """Makes long work of a turn that was not plan work, and ended with `finish(more)`."""
    events = tx.inbox.of_turn(turn.id, 5)[::-1]
    wishes = [one for one in events if not one.outside and one.triage is not Reason.APPROVED]
    asked = " ".join(event.text for event in wishes)
    state = TaskState(
        key=f"t{turn.id}",
        title=one_line(asked, 1000) or f"What turn {turn.id} began",
        rest=clip(account(tx, turn), _REST_BYTES),
        outside=turn.exposed,
        asked=turn.asked or not turn.exposed,
        conversation=routes.for_result(tx, agent.settings, turn.conversation),
        retry_at=tx.now + agent.settings.batching.gap,
    )
    tx.task_states.put(state)
    if turn.lane is Lane.CONVERSATION:
        after = span(max(agent.settings.idle.after, agent.settings.batching.gap))
        routine_book.note(
            tx, turn, f"The work goes on once you have been away {after} ({state.key})."
        )


def _state_of(tx: Tx, turn: Turn) -> TaskState | None:
    """Returns the state of the task that a turn worked on, if it was plan work."""
    events = tx.inbox.of_turn(turn.id, 1)
    if not events or events[0].type != TASK_EVENT or events[0].channel != RUNTIME:
        return None
    task: TaskData = events[0].data
    state = tx.task_states.get(task["key"]) or TaskState(key=task["key"], title=task["title"])
    # Long work with no note has been cancelled meanwhile.
    return state if state.planned or state.rest else None


def wait_for_answer(tx: Tx, agent: Agent, turn: Turn) -> None:
    """Sets a task aside while its question stands, whatever its turn said. Other work goes on."""
    if state := _state_of(tx, turn):
        tx.task_states.put(replace(state, retry_at=tx.now + _LONGEST_WAIT))
        outcome = "waits for your approval"
        plan_log.record_turn(tx, agent, state, turn, outcome, account(tx, turn), ended=False)


def answered(tx: Tx, turn: Turn, result: str | None) -> bool:
    """Lets a task go on with its approval's result, or with None gives it up for now.

    Returns whether the turn that asked was working on a task that still stands.
    """
    if not (state := _state_of(tx, turn)):
        return False
    if result is not None:
        note = f"{state.rest}\nThe owner approved what you asked for. The result:\n{result}"
        rest = clip_start(note.strip(), 2 * _REST_BYTES)
        tx.task_states.put(replace(state, rest=rest, outside=True, retry_at=0, checked_at=None))
        return True
    tx.turns.note_not_done(turn.id, _DENIED)
    if state.planned:
        tx.task_states.put(replace(failed(state, tx.now), retry_at=tx.now + DAY))
        _note_setback(tx, state, turn, _DENIED)
    else:
        tx.task_states.remove(state.key)
    return True


def after_turn(tx: Tx, agent: Agent, turn: Turn) -> None:
    """Updates the task's state after plan work whose event will get no other turn."""
    task: TaskData = tx.inbox.of_turn(turn.id, 1)[0].data
    if not (state := _state_of(tx, turn)):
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
        reasons = {Outcome.DONE: "it never said it was done", Outcome.STOPPED: _STOPPED}
        reasons |= dict.fromkeys(UNANSWERED, turn.detail)
        reason = _BLOCKED if finish else reasons.get(turn.outcome or Outcome.FAILED, "it failed")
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
        plan_log.record_turn(tx, agent, state, turn, "goes on", account(tx, turn), ended=False)
    else:
        stalled = "in a row changed nothing" if state.asked else "are the most for an event"
        conclude(tx, agent, state, turn, f"{MOST_STALLS} turns {stalled}")


def _note_setback(tx: Tx, state: TaskState, turn: Turn, trouble: str) -> None:
    """Records why a task has to wait, and what `plan` calls it. With no word, it is failing."""
    others = tx.task_states.all().keys() - {state.key}
    words = {key: one for key, one in tx.state.get(keys.SETBACKS).items() if key in others}
    if word := _SETBACKS.get(trouble):
        words[state.key] = word
    tx.state.set(keys.SETBACKS, words)
    troubles = {key: one for key, one in tx.state.get(keys.TROUBLES).items() if key in others}
    tx.state.set(keys.TROUBLES, troubles | {state.key: keys.Trouble(trouble, turn.id)})


def conclude(tx: Tx, agent: Agent, state: TaskState, turn: Turn, trouble: str | None) -> None:
    if trouble:
        tx.turns.note_not_done(turn.id, trouble)
    if not state.planned:
        tx.task_states.remove(state.key)
    elif trouble:
        tx.task_states.put(failed(state, tx.now))
        _note_setback(tx, state, turn, trouble)
    else:
        tx.task_states.put(TaskState(key=state.key, title=state.title, done_at=tx.now))
    outcome = f"not done, {trouble}" if trouble else "done"
    said = account(tx, turn).removeprefix("Blocked: ")
    plan_log.record_turn(tx, agent, state, turn, outcome, said, ended=True)
