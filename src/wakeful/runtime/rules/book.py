"""Adds and removes an agent's rules in wakeful.toml, and puts them in force."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from wakeful.config.home import Home
from wakeful.config.load import explain
from wakeful.config.rules import Match, Rule
from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.domain.patterns import words
from wakeful.domain.patterns.matching import Allowance, search
from wakeful.domain.spans import DAY
from wakeful.domain.text import one_line, without_surrogates
from wakeful.policy.rules import receipt
from wakeful.policy.rules.placing import Placing, is_aimed_at, is_guarded, may_overlap, place
from wakeful.policy.rules.receipt import Replay, described
from wakeful.policy.triage import matches
from wakeful.runtime.agent import Agent, in_force
from wakeful.runtime.process import lock
from wakeful.store.transaction import Store
from wakeful.workspace import files

# They load a TOML writer, which a daemon seldom needs.
if TYPE_CHECKING:
    from wakeful.config.rules_text import RulesText
    from wakeful.config.settings_file import SettingsFile

_REPLAY_SECONDS = 0.05
_BACKTRACKING_SECONDS = 0.015
_LOCK_TRIES = 40
_LOCK_REST_SECONDS = 0.05
_MOST_HEIRS_NAMED = 5


@dataclass
class Edit:
    """A change that has been checked, and is not saved yet."""

    file: "SettingsFile"
    lines: list[str] = field(default_factory=list)
    """Its receipt, which has no outside text."""
    examples: list[str] = field(default_factory=list)
    """Outside text that goes under the receipt."""
    guarded: list[Rule] = field(default_factory=list)
    """The guarded rules that it removes or may shadow."""
    added: dict[str, Any] | None = None
    removed: dict[str, Any] | None = None
    """These two are what `RuleBook.taking_back` needs."""


def new_rule(level: str, **match: str | None) -> Rule:
    """Returns a rule that only sets a level, or says what is wrong with it."""
    given = {name: value for name, value in match.items() if value is not None}
    if not given:
        raise BadInput("say which events the rule is for; --type '*' is every event")
    for name, value in given.items():
        if not value.strip() or without_surrogates(value) != value:
            raise BadInput(f"{name} is empty, or is not valid text")
    if "words" in given:
        words.check(given["words"])
        given["words"] = words.normalised(given["words"])
    try:
        rule = Rule.model_validate({"match": given, "level": level})
    except ValidationError as error:
        raise BadInput(explain(error.errors()[0]).removeprefix("match.")) from None
    # A slip such as "a|" would take every event.
    if (text := rule.match.text) and all(search(text, one, Allowance()) for one in ("", "\0")):
        raise BadInput(f"{one_line(text)!r} is found in every text; --type '*' is every event")
    return rule


def numbered(rules: Sequence[Rule], typed: str) -> Rule:
    digits = typed.strip().removeprefix("#")
    if not (digits.isascii() and digits.isdigit() and 0 < int(digits[:9]) <= len(rules)):
        have = f"yours go from 1 to {len(rules)}" if rules else "you have none of your own"
        raise BadInput(f"there is no rule {one_line(typed, 20)!r}; {have}")
    return rules[int(digits) - 1]


def stored(rule: Rule) -> dict[str, Any]:
    return rule.model_dump(mode="json", exclude_unset=True)


def replay(store: Store, match: Match, guarded: Sequence[Rule] = ()) -> Replay:
    """Tries a match on last week's events, or on as many of them as there is time for."""
    result, allowance = Replay(), Allowance(_BACKTRACKING_SECONDS)
    deadline = time.thread_time() + _REPLAY_SECONDS
    with store.read() as tx:
        for event in tx.triaged.since(tx.now - 7 * DAY):
            if time.thread_time() > deadline:
                result.is_whole = False
                break
            if not event:
                continue
            if (fits := matches(match, event, allowance)) is None:
                result.is_whole = False
                continue
            result.tried += 1
            if fits:
                also = [rule for rule in guarded if matches(rule.match, event, allowance)]
                result.add(event, also)
    return result


@dataclass(frozen=True)
class RuleBook:
    """The methods that return an `Edit` change nothing, and block."""

    home: Home
    store: Store
    use_rules: Callable[[Mapping[str, Settings]], None]

    @classmethod
    def of(cls, agent: Agent) -> "RuleBook":
        return cls(agent.home, agent.store, agent.use_rules)

    def adding(self, rule: Rule, *, sparing: bool = False) -> Edit:
        """With `sparing`, the rule stays behind guarded ones that it shows no sign of meeting.

        Any event could have any words, so a model would otherwise have to ask for every rule.
        """
        file, text, rules = self._open()
        guarded = [old for old in rules if is_guarded(old) and may_overlap(rule.match, old.match)]
        week = replay(self.store, rule.match, guarded)
        met = {id(old) for alike in week.found.values() for old in alike.guarded}
        unmet = [
            old for old in guarded if id(old) not in met and not is_aimed_at(rule.match, old.match)
        ]
        placing = place(rules, rule, unmet if sparing else ())
        lines = [receipt.headline(placing), *receipt.effects(placing, week)]
        edit = Edit(file, lines, receipt.examples(placing, week))
        if placing.is_new:
            self._add(edit, text, rules, placing)
        return edit

    def _add(self, edit: Edit, text: "RulesText", rules: Sequence[Rule], placing: Placing) -> None:
        copied = self._make_own(edit, text)
        edit.added = {"rule": stored(placing.rule), "copied": copied}
        shadowed = (placing.rules[index] for index in placing.shadowed)
        edit.guarded = list(filter(is_guarded, shadowed))
        # The new one goes in first, so that the list is never empty in between.
        text.insert(placing.index, stored(placing.rule))
        if (old := placing.replaces) is not None:
            text.remove(old + 1)
            edit.removed = _whereabouts(rules, old, copied)
            edit.lines.append(f"It replaces the rule that made them {rules[old].level}.")

    def removing(self, rule: Rule) -> Edit:
        """Takes the rule itself and not its number, which another edit may have changed."""
        file, text, rules = self._open()
        if rule not in rules:
            raise BadInput(f"that rule is gone already: {described(rule)}")
        index = rules.index(rule)
        edit = Edit(file, [f"Removed rule {index + 1}: {described(rule)}."])
        if index + 1 < len(rules):
            edit.lines.append("The rules after it move up by one.")
        edit.removed = _whereabouts(rules, index, self._make_own(edit, text))
        edit.guarded = [rule] if is_guarded(rule) else []
        text.remove(index)
        return edit

    def taking_back(self, added: dict[str, Any] | None, removed: dict[str, Any] | None) -> Edit:
        """Undoes an edit, and leaves alone whatever else has changed since."""
        file, text, found = self._open()
        edit, rules = Edit(file), list(found)
        if added and (rule := Rule.model_validate(added["rule"])) in rules:
            self._make_own(edit, text)
            text.remove(rules.index(rule))
            rules.remove(rule)
            edit.lines.append(f"Removed the rule {described(rule)}.")
        if removed and (rule := Rule.model_validate(removed["rule"])) not in rules:
            self._make_own(edit, text)
            written = list(map(stored, rules))
            index = min(removed["index"], len(rules))
            if removed["next"] in written:
                index = written.index(removed["next"])
            text.insert(index, removed["rule"])
            edit.lines.append(f"Put back rule {index + 1}: {described(rule)}.")
        if file.changed and (added or removed or {}).get("copied"):
            text.inherit_again()
        edit.lines = edit.lines or ["That rule is as it was already."]
        return edit

    def _open(self) -> tuple["SettingsFile", "RulesText", Sequence[Rule]]:
        from wakeful.config.rules_text import RulesText
        from wakeful.config.settings_file import SettingsFile

        file, name = SettingsFile(self.home.settings_file), self.store.agent
        with self.store.read() as tx:
            # A daemon refuses an empty file, but with one rule in it would drop all else.
            if not file.text.strip() and in_force(tx).strip() and lock.running(self.home):
                raise BadInput("wakeful.toml is empty or missing")
        if name not in file.roster:
            raise BadInput(f"wakeful.toml no longer has the agent {name}")
        return file, RulesText(file, name), file.roster[name].rules

    def _make_own(self, edit: Edit, text: "RulesText") -> bool:
        """Readies the agent's rules for a change, and says whether it had inherited them."""
        if heirs := text.heirs:
            more = " and others" if len(heirs) > _MOST_HEIRS_NAMED else ""
            names = ", ".join(heirs[:_MOST_HEIRS_NAMED])
            edit.lines.append(f"The same goes for the agents that inherit these: {names}{more}.")
        if not text.are_inherited:
            return False
        text.stop_inheriting()
        edit.lines.append(f"{self.store.agent} now has rules of its own, and inherits no more.")
        return True

    async def save(self, edit: Edit) -> None:
        """Saves the file, unless it has changed since it was read, and puts its rules in force."""
        await save_settings(self.home, edit.file)
        self.use_rules(edit.file.roster)


async def save_settings(home: Home, file: "SettingsFile") -> None:
    """Saves the file, unless it has changed since it was read."""
    for _ in range(_LOCK_TRIES):
        try:
            if file.changed:
                with lock.setting_up(home, patient=False):
                    files.replace(file.path, file.as_bytes(), unless_not=file.saved)
        except BlockingIOError:
            await asyncio.sleep(_LOCK_REST_SECONDS)
        except OSError as error:
            raise BadInput(f"wakeful.toml cannot be saved: {error.strerror}") from None
        else:
            return
    raise BadInput("wakeful.toml is being edited; try again")


def _whereabouts(rules: Sequence[Rule], index: int, copied: bool) -> dict[str, Any]:
    following = stored(rules[index + 1]) if index + 1 < len(rules) else None
    return {"rule": stored(rules[index]), "index": index, "next": following, "copied": copied}
