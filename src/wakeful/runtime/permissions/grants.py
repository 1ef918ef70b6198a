"""Which grant a turn has. Only wakeful.toml gives one, as it stands when the turn begins."""

from wakeful.config.grants import Grant
from wakeful.config.routines import JobSettings
from wakeful.config.settings import Rule, Settings
from wakeful.domain.events import RUNTIME, Queue
from wakeful.domain.turns import Turn
from wakeful.policy.triage import rule_for
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx

# A briefing shows fewer, and a flood under one rule is all alike.
_MOST_MATCHED = 500


def of(turn: Turn) -> Grant:
    return Grant.model_validate(turn.grant or {})


def _source(tx: Tx, settings: Settings, turn: Turn) -> Rule | JobSettings | None:
    events = tx.inbox.of_turn(turn.id, _MOST_MATCHED)
    if turn.cause is Queue.JOB:
        job = settings.jobs.get(events[0].data["name"])
        return job if job and job.prompt == events[0].text else None
    if turn.cause not in (Queue.URGENT, Queue.NORMAL) or not events[0].part:
        return None
    rules = [None if event.channel == RUNTIME else rule_for(event, settings) for event in events]
    return rules[0] if all(rule is rules[0] for rule in rules) else None


def give(tx: Tx, settings: Settings, turn: Turn) -> None:
    if not (source := _source(tx, settings, turn)):
        return
    skill = settings.skills.get(source.skill or "")
    grant = Grant().plus(source.grant).plus(skill.grant if skill else None)
    task = [f"[The owner's rule for these events says:]\n{source.prompt}"] * bool(
        isinstance(source, Rule) and source.prompt
    )
    task += [f"[Follow skills/{source.skill}/SKILL.md.]"] * bool(source.skill)
    _store(tx, turn.id, grant, task="\n".join(task))


def add_skill(tx: Tx, agent: Agent, turn: int, name: str) -> Grant:
    skill = agent.settings.skills.get(name)
    grant = of(tx.turns.current(turn)).plus(skill.grant if skill else None)
    _store(tx, turn, grant)
    return grant


def _store(tx: Tx, turn: int, grant: Grant, **more: str) -> None:
    tx.turns.change(
        turn, grant=grant.model_dump(mode="json", exclude_defaults=True) or None, **more
    )
