"""What an event deserves, decided without a model."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from wakeful.config.settings import Match, Rule
from wakeful.domain.events import Arrival, Level, Queue, Triage
from wakeful.domain.reasons import Reason


def triage(event: Arrival, asked: Level | None, rules: Sequence[Rule]) -> Triage:
    """For events that no owner sent. The owner's rules outrank the level that a sender asks for."""
    for number, rule in enumerate(rules, 1):
        if _matches(rule.match, event):
            return Triage(Queue(rule.level.value), Reason.RULE, number)
    if asked:
        return Triage(Queue(asked.value), Reason.SENDER_LEVEL)
    return Triage(Queue.NORMAL, Reason.DEFAULT_LEVEL)


def _matches(match: Match, event: Arrival) -> bool:
    return (
        (match.type is None or fnmatchcase(event.type, match.type))
        and (match.key is None or (event.key is not None and fnmatchcase(event.key, match.key)))
        and (match.text is None or re.search(match.text, event.text) is not None)
    )
