"""Finds a new rule's place. The first match wins, so the place decides what the rule does."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wakeful.config.rules import Match, Rule
from wakeful.domain.patterns.matching import fits_glob
from wakeful.domain.patterns.words import has_words

_WILD = re.compile(r"[*?\[\]]")


@dataclass(frozen=True)
class Placing:
    rules: tuple[Rule, ...]
    """The whole list afterwards."""
    index: int
    """Where the new rule is in that list."""
    is_new: bool = True
    replaces: int | None = None
    """Where the old list had a rule with the same match, which goes."""

    @property
    def rule(self) -> Rule:
        return self.rules[self.index]

    @property
    def shadowed(self) -> list[int]:
        """Returns the indexes of the later rules that would treat some of its events otherwise."""
        later = range(self.index + 1, len(self.rules))
        return [
            index
            for index in later
            if _conflicts(self.rule, old := self.rules[index])
            or (is_guarded(old) and may_overlap(self.rule.match, old.match))
        ]

    @property
    def ahead(self) -> list[int]:
        """Returns the indexes of the earlier rules that keep some of its events from its level."""
        return [index for index in range(self.index) if _conflicts(self.rule, self.rules[index])]


def is_guarded(rule: Rule) -> bool:
    """Says whether it does more than set a level. A model needs approval to get in its way."""
    return rule.has_work or rule.escalate or rule.during_sleep


def place(rules: Sequence[Rule], new: Rule, spared: Collection[Rule] = ()) -> Placing:
    """Puts a rule before the first that could keep it from its effect, or else last.

    It does not go before a `spared` rule for that rule's sake.
    """

    def is_in_the_way(old: Rule) -> bool:
        return old not in spared and _conflicts(new, old)

    same = [index for index, old in enumerate(rules) if old.match == new.match]
    for index in same:
        if rules[index].level is new.level and not any(map(is_in_the_way, rules[:index])):
            return Placing(tuple(rules), index, is_new=False)
    replaces = next((index for index in same if not is_guarded(rules[index])), None)
    kept = [old for index, old in enumerate(rules) if index != replaces]
    latest = len(kept) if replaces is None else replaces
    index = next((index for index, old in enumerate(kept[:latest]) if is_in_the_way(old)), latest)
    return Placing((*kept[:index], new, *kept[index:]), index, replaces=replaces)


def _conflicts(new: Rule, old: Rule) -> bool:
    return old.level is not new.level and may_overlap(new.match, old.match)


def may_overlap(one: Match, other: Match) -> bool:
    """Says whether an event could fit both. Any text could, so only the globs can rule it out."""
    return not any(a and b and _are_apart(a, b) for a, b in _globs(one, other))


def covers(wide: Match, narrow: Match) -> bool:
    """Says whether it is certain that every event that fits `narrow` fits `wide`."""
    return (
        all(_glob_covers(a, b) for a, b in _globs(wide, narrow))
        and wide.text in (None, narrow.text)
        and wide.words in (None, narrow.words)
    )


def is_aimed_at(new: Match, old: Match) -> bool:
    """Says whether two matches are plainly about the same events."""
    spelt = " ".join(old.model_dump(exclude_none=True).values())
    return covers(old, new) or covers(new, old) or bool(new.words and has_words(new.words, spelt))


def _globs(one: Match, other: Match) -> list[tuple[str | None, str | None]]:
    return [(one.type, other.type), (one.source, other.source), (one.key, other.key)]


def _are_apart(one: str, other: str) -> bool:
    for name, glob in ((one, other), (other, one)):
        if not _WILD.search(name):
            return not fits_glob(name, glob)
    (start, *_, end), (other_start, *_, other_end) = _WILD.split(one), _WILD.split(other)
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    return not (starts_agree and (end.endswith(other_end) or other_end.endswith(end)))


def _glob_covers(wide: str | None, narrow: str | None) -> bool:
    if wide is None or wide == narrow:
        return True
    if narrow is None:
        return False
    if not _WILD.search(narrow):
        return fits_glob(narrow, wide)
    # Only a star of the wide glob can take what the narrow one leaves open.
    return set(_WILD.findall(wide)) == {"*"} and fits_glob(re.sub(r"\[.*\]", "*", narrow), wide)
