"""Which grant a turn has. Only wakeful.toml gives one, as it stands when the turn begins."""

from wakeful.config.grants import Grant
from wakeful.config.routines import JobSettings
from wakeful.config.settings import Rule, Settings
from wakeful.domain.turns import Turn
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx


def of(turn: Turn) -> Grant:
    return Grant.model_validate(turn.grant or {})


def give(tx: Tx, settings: Settings, turn: Turn, source: Rule | JobSettings) -> Turn:
    """Gives a new turn the grant, the prompt and the skill of the rule or job that caused it."""
    skill = settings.skills.get(source.skill or "")
    grant = Grant().plus(source.grant).plus(skill.grant if skill else None)
    task = []
    if isinstance(source, Rule) and source.prompt:
        task.append(f"[The owner's rule for these events says:]\n{source.prompt}")
    if source.skill:
        task.append(f"[Follow skills/{source.skill}/SKILL.md.]")
    _store(tx, turn.id, grant, task="\n".join(task))
    return tx.turns.current(turn.id)


def add_skill(tx: Tx, agent: Agent, turn: int, name: str) -> Grant:
    skill = agent.settings.skills.get(name)
    grant = of(tx.turns.current(turn)).plus(skill.grant if skill else None)
    _store(tx, turn, grant)
    return grant


def _store(tx: Tx, turn: int, grant: Grant, **more: str) -> None:
    tx.turns.change(
        turn, grant=grant.model_dump(mode="json", exclude_defaults=True) or None, **more
    )
