"""Defines the owner's rules, which choose the level of the events that they match."""

from typing import Self

from pydantic import (
    StrictBool,
    model_validator,
)

from wakeful.config.fields import (
    Pattern,
    Table,
    Words,
)
from wakeful.config.grants import Grant
from wakeful.config.routines import Text
from wakeful.domain.events import Level


class Match(Table):
    type: str | None = None
    """A glob for the event's type, such as `"ci.*"`."""
    source: str | None = None
    """A glob for the event's source."""
    key: str | None = None
    """A glob for the event's key."""
    text: Pattern | None = None
    """A regular expression to find anywhere in the event's text."""
    words: Words | None = None
    """Plain words to find in the event's text, type, source or sender."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError('is empty; write { type = "*" } to match every event')
        return self


class Rule(Table):
    match: Match
    """Which events the rule applies to. It needs at least one key, and an event must fit all that
    it has.
    """
    level: Level = Level.URGENT
    """The level that those events get. It is required unless `escalate` is true."""
    escalate: StrictBool = False
    """Whether the alert is repeated, by `escalation.ladder`, until you answer."""
    during_sleep: StrictBool = False
    """Whether those events get their turn during sleep too. The turn then reports in the digest."""
    prompt: Text | None = None
    """What the agent is to do with those events. They then get turns apart from other events."""
    grant: Grant | None = None
    """What the rule's turns may do without asking you. Whoever can send a matching event can steer
    such a turn.
    """
    skill: str | None = None
    """The name of a skill for the rule's turns, which also get that skill's grant."""

    @property
    def has_work(self) -> bool:
        """Says whether its events get turns of their own, apart from other events."""
        return bool(self.prompt or self.grant or self.skill)

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if "level" not in self.model_fields_set and not self.escalate:
            raise ValueError('needs a level: "urgent", "normal", "digest" or "log"')
        if self.escalate and self.level is Level.LOG:
            raise ValueError("cannot escalate what it only logs; raise the level")
        return self
