"""Which grant a turn has: that of wakeful.toml, and the folders that the owner's answers opened."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wakeful.config.grants import Grant
from wakeful.config.routines import JobSettings
from wakeful.config.rules import Rule
from wakeful.domain.causes import Lane
from wakeful.domain.turns import Turn
from wakeful.policy.trust import SILENCE
from wakeful.runtime.agent import Agent
from wakeful.store import keys
from wakeful.store.transaction import Tx

# A task that has not been finished by then is asked about again.
_TASK_SECONDS = 7 * 86400
ALWAYS = "always"
CONVERSATION = "conversation:"


@dataclass(frozen=True)
class Opened:
    """A folder or a file that one of the owner's answers has opened, and that is open still."""

    name: str
    holder: str
    """This is `ALWAYS`, or the work that "This task" was granted to."""
    until: float | None = None


def of(turn: Turn) -> Grant:
    return Grant.model_validate(turn.grant or {})


def give(tx: Tx, agent: Agent, turn: Turn, source: Rule | JobSettings | None) -> Turn:
    """Gives a new turn its grant, and the prompt and skill of the rule or job that caused it."""
    folders = opened_for(tx, agent, turn)
    if not source and not folders:
        return turn
    grant, task = of(turn).plus(Grant(dirs=tuple(folders))), [turn.task]
    if source:
        skill = agent.settings.skills.get(source.skill or "")
        grant = grant.plus(source.grant).plus(skill.grant if skill else None)
        if isinstance(source, Rule) and source.prompt:
            task.append(f"[The owner's rule for these events says:]\n{source.prompt}")
        if source.skill:
            task.append(f"[Follow skills/{source.skill}/SKILL.md.]")
    _store(tx, turn.id, grant, task="\n".join(filter(None, task)))
    return tx.turns.current(turn.id)


def add_skill(tx: Tx, agent: Agent, turn: int, name: str) -> Grant:
    skill = agent.settings.skills.get(name)
    grant = of(tx.turns.current(turn)).plus(skill.grant if skill else None)
    _store(tx, turn, grant)
    return grant


def _store(tx: Tx, turn: int, grant: Grant, **more: str) -> None:
    stored = grant.model_dump(mode="json", exclude_defaults=True) or None
    tx.turns.change(turn, grant=stored, **more)


# The folders that the owner's answers have opened


def work_of(tx: Tx, turn: Turn) -> str | None:
    """Names the work that "This task" is granted to, if that can have many turns."""
    if turn.lane is Lane.CONVERSATION:
        return f"{CONVERSATION}{turn.conversation}"
    if turn.cause.traits.follows == "plan" and not turn.cause.traits.autonomous:
        return next((task_work(e.data["key"]) for e in tx.inbox.of_turn(turn.id, 1)), None)
    return None


def task_work(key: str) -> str:
    return f"task:{key}"


def opened_for(tx: Tx, agent: Agent, turn: Turn) -> list[str]:
    """Returns the folders that the owner has opened to a turn, always or for its task."""
    if not turn.asked:
        return []
    folders = [*tx.state.get(keys.ALWAYS_OPEN), *for_task(tx, turn)]
    # An answer opens nothing that `dirs` no longer lists.
    return [name for name in folders if any(map(Path(name).is_relative_to, agent.workspace.dirs))]


def for_task(tx: Tx, turn: Turn) -> Sequence[str]:
    granted = tx.state.get(keys.TASK_GRANTS)
    grant = granted.get(work_of(tx, turn) or "") if granted else None
    if not grant or turn.started_at >= grant.until:
        return ()
    fresh = tx.state.get(keys.NEW_CONVERSATION.of(turn.conversation))
    return () if turn.lane is Lane.CONVERSATION and fresh.at >= grant.since else grant.folders


def open_for_task(tx: Tx, work: str, folders: Iterable[str]) -> None:
    granted = _standing(tx)
    before = granted[work].folders if work in granted else ()
    seconds = SILENCE if work.startswith(CONVERSATION) else _TASK_SECONDS
    granted[work] = keys.TaskGrant(sorted({*before, *folders}), tx.now, tx.now + seconds)
    tx.state.set(keys.TASK_GRANTS, granted)


def keep_open(tx: Tx, turn: Turn) -> None:
    """Lets a conversation's grant last until the next long silence."""
    if for_task(tx, turn) and (work := work_of(tx, turn)):
        granted = dict(tx.state.get(keys.TASK_GRANTS))
        granted[work] = replace(granted[work], until=tx.now + SILENCE)
        tx.state.set(keys.TASK_GRANTS, granted)


def close(tx: Tx, work: str | None) -> None:
    """Ends the grant of work that is finished."""
    tx.state.set(keys.TASK_GRANTS, {one: g for one, g in _standing(tx).items() if one != work})


def how_long(work: str | None) -> str:
    """Says when "This task" ends for some work."""
    if not work:
        return "for this run only"
    if work.startswith(CONVERSATION):
        silence = f"{SILENCE / 60:.0f} minutes"
        return f"until the task is finished or the conversation has been silent for {silence}"
    return "until the task is finished, for a week at most"


def all_open(tx: Tx) -> list[Opened]:
    always = [*tx.state.get(keys.ALWAYS_OPEN), *tx.state.get(keys.GRANTS)]
    for_tasks = [
        Opened(name, work, grant.until)
        for work, grant in _standing(tx).items()
        for name in grant.folders
    ]
    return [*for_tasks, *(Opened(name, ALWAYS) for name in always)]


def take_back(tx: Tx, opened: Opened) -> None:
    if opened.holder == ALWAYS:
        for key in (keys.ALWAYS_OPEN, keys.GRANTS):
            tx.state.set(key, [name for name in tx.state.get(key) if name != opened.name])
        return
    granted = _standing(tx)
    grant = granted.pop(opened.holder)
    if folders := [name for name in grant.folders if name != opened.name]:
        granted[opened.holder] = replace(grant, folders=folders)
    tx.state.set(keys.TASK_GRANTS, granted)


def _standing(tx: Tx) -> dict[str, keys.TaskGrant]:
    def stands(work: str, grant: keys.TaskGrant) -> bool:
        fresh = tx.state.get(keys.NEW_CONVERSATION.of(work.removeprefix(CONVERSATION)))
        return tx.now < grant.until and fresh.at < grant.since

    return {work: g for work, g in tx.state.get(keys.TASK_GRANTS).items() if stands(work, g)}
