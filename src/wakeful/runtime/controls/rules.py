"""The command /rules and the buttons for rules. They edit a file, so they run beside the engine."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress

from wakeful.config.rules import Rule
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.policy.learner.judging import is_from_outside
from wakeful.policy.rules.receipt import listed
from wakeful.runtime.agent import Agent
from wakeful.runtime.rules.book import RuleBook, new_rule, numbered, stored
from wakeful.store.transaction import Tx

_HOW = "To add a rule, tell me in words. To remove one: /rules remove N"


async def rules(agent: Agent, command: Event, typed: str) -> Callable[[Tx], str]:
    if typed.lower() in ("", "list"):
        text = f"The first that matches wins.\n{listed(agent.settings.rules)}\n{_HOW}"
    elif number := re.fullmatch(r"(?i)(?:remove|delete)\s+(?:rule\s+)?(\S+)", typed):
        text = await _remove(agent, command, number[1])
    else:
        raise BadInput(f"/rules lists the rules. {_HOW}")
    return lambda _: agent.secrets.redact(text)


def shared_by(event: Event) -> dict[str, str]:
    """Returns what a rule can ask other events to have in common with this one."""
    if not is_from_outside(event):
        return {}
    fields = {"type": event.type, "source": event.source, "key": event.key}
    return {name: value for name, value in fields.items() if value}


async def add_for_event(
    agent: Agent, seq: int, level: str, field: str, words: str
) -> Callable[[Tx], str]:
    book, rule = RuleBook.of(agent), _for_event(agent, seq, level, field, words)
    await book.save(edit := await asyncio.to_thread(book.adding, rule))
    return lambda _: "\n".join([*edit.lines, *edit.examples])


async def remove_for_event(
    agent: Agent, seq: int, level: str, field: str, words: str
) -> Callable[[Tx], str]:
    book, rule = RuleBook.of(agent), _for_event(agent, seq, level, field, words)
    await book.save(edit := await asyncio.to_thread(book.removing, rule))
    return lambda _: "\n".join(edit.lines)


def _for_event(agent: Agent, seq: int, level: str, field: str, words: str) -> Rule:
    with agent.store.read() as tx:
        event = tx.inbox.by_seq(seq)
    if not event:
        raise BadInput("that event is no longer kept")
    if not (shared := shared_by(event)):
        raise BadInput("that did not come from outside, so no rule applies to it")
    if field not in shared:
        raise BadInput(f"a rule for this event can go by its {' or '.join(shared)}")
    return new_rule(level, words=words or None, **{field: _literal(shared[field])})


def _literal(value: str) -> str:
    # A stranger chose the value, and a type of "*" must not make a rule for every event.
    return re.sub(r"[*?[]", r"[\g<0>]", value)


def made_for(agent: Agent, event: Event) -> list[tuple[Rule, str]]:
    """Returns the rules that the event's form can have made, each with its button's text."""
    found = []
    for rule in agent.settings.rules:
        words = rule.match.words
        for field, value in shared_by(event).items():
            if getattr(rule.match, field) != _literal(value):
                continue
            with suppress(BadInput):
                if rule == new_rule(rule.level, words=words, **{field: _literal(value)}):
                    found.append((rule, f"{rule.level} {field} {words or ''}"))
    return found


async def _remove(agent: Agent, command: Event, number: str) -> str:
    # A command that a crash cut off runs again, and by then the number may be another rule's.
    data = command.data or {}
    if "rule" in data:
        rule = Rule.model_validate(data["rule"])
    else:
        rule = numbered(agent.settings.rules, number)
        async with agent.store.write() as tx:
            tx.inbox.reword(command, data=data | {"rule": stored(rule)})
    book = RuleBook.of(agent)
    await book.save(edit := await asyncio.to_thread(book.removing, rule))
    return "\n".join(edit.lines)
