"""Words rules for the owner, and what a new one would have done to last week's events."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wakeful.config.rules import Match, Rule
from wakeful.domain.events import Arrival, Level, Triaged
from wakeful.domain.patterns.matching import Allowance, fits_glob, search
from wakeful.domain.patterns.words import has_words
from wakeful.domain.text import count, one_line, quote, visible
from wakeful.policy.rules.placing import Placing, covers, is_guarded
from wakeful.policy.triage import BUILT_IN, matches

_EXAMPLES = 2
_KEPT = 10
_MOST_NAMED = 3
_FATES = {
    Level.URGENT: "get a turn at once, and reach you even in sleep and quiet hours",
    Level.NORMAL: "get a turn after the usual wait",
    Level.DIGEST: "wait for the digest",
    Level.LOG: "are only recorded, and you are not told",
}
# What each built-in rule is for, and the types that it usually meets.
_BUILT_IN = (
    ("messages from a VIP", ("vip.message", "vip/slack", "vip/discord", "vip/mail")),
    ("failed deploys", ("deploy.failed", "deploy/failed")),
    ("system health alerts", ("system.health", "system/health")),
)
_SECURITY_TYPE = re.compile(r"(?i)security|vulnerab|advisory|(dependabot|scanning)_alert")
# They are so rare that last week seldom has one, so a rule is tried on these too.
_SECURITY_ALERTS = [
    Arrival(channel="", source="github", type=f"github.{name}", text="[critical] [high] security")
    for name in (
        "dependabot_alert.created",
        "secret_scanning_alert.created",
        "code_scanning_alert.created",
        "repository_vulnerability_alert.create",
        "security_advisory.published",
    )
]


@dataclass
class Found:
    """Events that had one level, and that fit the same guarded rules."""

    level: Level
    guarded: Sequence[Rule]
    number: int = 0
    has_security_alerts: bool = False
    first: list[Triaged] = field(default_factory=list)


@dataclass
class Replay:
    """What a match has found among last week's events."""

    tried: int = 0
    is_whole: bool = True
    """Whether there was time to try every event."""
    found: dict[tuple[object, ...], Found] = field(default_factory=dict)

    def add(self, event: Triaged, guarded: Sequence[Rule]) -> None:
        """Counts an event that fits. To keep them all would set off a long garbage collection."""
        alike = self.found.setdefault((event.level, *map(id, guarded)), Found(event.level, guarded))
        alike.number += 1
        alike.has_security_alerts |= bool(_SECURITY_TYPE.search(event.type))
        if len(alike.first) < _KEPT:
            alike.first.append(event)


def described(rule: Rule) -> str:
    match = rule.match.model_dump(exclude_none=True)
    parts = ", ".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in match.items())
    extras = [f"has a {name}" for name in ("prompt", "grant", "skill") if getattr(rule, name)]
    if rule.escalate:
        extras.append("escalates")
    return ", and ".join([f"{{ {parts} }} is {rule.level}", *extras])


def listed(rules: Sequence[Rule]) -> str:
    lines = [f"rule {number}: {described(rule)}" for number, rule in enumerate(rules, 1)]
    lines += [f"built-in rule {n}: {described(rule)}" for n, rule in enumerate(BUILT_IN, 1)]
    return "\n".join(lines)


def headline(placing: Placing) -> str:
    rule, number = placing.rule, placing.index + 1
    start = f"Added rule {number}" if placing.is_new else f"You have that already, as rule {number}"
    return f"{start}: {described(rule)}. Such events {_FATES[rule.level]}."


def effects(placing: Placing, replay: Replay) -> list[str]:
    """Returns what the owner should know of the rule. None of it is outside text."""
    taken = _taken(placing, replay)
    lines = [_last_week(placing.rule.level, taken, replay), *_warnings(placing, taken)]
    if placing.is_new:
        lines += _neighbours(placing)
    return lines


def examples(placing: Placing, replay: Replay) -> list[str]:
    """Quotes one or two of its events, urgent ones first. They are outside text."""
    taken = sorted(_taken(placing, replay), key=lambda alike: -alike.level.rank)
    shown: list[str] = []
    for event in (event for alike in taken for event in alike.first):
        title = f"{event.type}: {event.text[:500]}" if event.text else event.type
        if (line := quote(visible(one_line(title, 120)))) not in shown:
            shown.append(line)
    return shown[:_EXAMPLES]


def _taken(placing: Placing, replay: Replay) -> list[Found]:
    ahead = [placing.rules[index] for index in placing.ahead]
    return [one for one in replay.found.values() if not any(rule in ahead for rule in one.guarded)]


def _last_week(level: Level, taken: list[Found], replay: Replay) -> str:
    if not replay.tried:
        return "There were no events last week to try it on."
    among = f"last week's {count(replay.tried, 'event')}"
    if not replay.is_whole:
        among = f"the {replay.tried:,} of last week's events that I had time to try"
    if not taken:
        return f"It matches none of {among}."
    levels: Counter[Level] = Counter()
    for alike in taken:
        levels[alike.level] += alike.number
    parts = [
        f"{levels[was]:,} {was} would have {'stayed so' if was is level else f'been {level}'}"
        for was in Level
        if levels[was]
    ]
    return f"It matches {levels.total():,} of {among}: {', '.join(parts)}."


def _warnings(placing: Placing, taken: list[Found]) -> Iterator[str]:
    rule = placing.rule
    aimed_at = [
        name
        for built_in, (name, types) in zip(BUILT_IN, _BUILT_IN, strict=True)
        if _names_built_in(rule.match, built_in.match, types)
    ]
    if rule.level is Level.URGENT:
        if _BUILT_IN[0][0] in aimed_at and not (rule.match.words or rule.escalate):
            yield "Careful: a VIP's messages that it matches are no longer repeated."
        return
    hidden = list(aimed_at)
    if urgent := sum(alike.number for alike in taken if alike.level is Level.URGENT):
        hidden.insert(0, f"{urgent:,} last week")
    for index in placing.shadowed:
        old = placing.rules[index]
        if old.level is Level.URGENT and covers(rule.match, old.match):
            hidden.append(f"those of rule {index + 1}")
    if hidden:
        verb = "hide" if rule.level is Level.LOG else "hold back"
        yield f"Careful: it would {verb} urgent events: {', '.join(hidden)}."
    if rule.level is Level.LOG and _takes_security_alerts(rule.match, taken):
        yield "Careful: it would hide security alerts too. The level digest would show them."
    if not (aimed_at or rule.match.type or rule.match.source):
        yield (
            "If VIPs' messages, failed deploys, or health or security alerts match it, "
            f"they too {_FATES[rule.level]}."
        )


def _takes_security_alerts(match: Match, taken: list[Found]) -> bool:
    spelt = " ".join(match.model_dump(exclude_none=True).values())
    return (
        bool(_SECURITY_TYPE.search(spelt))
        or any(alike.has_security_alerts for alike in taken)
        or any(matches(match, alert, Allowance()) for alert in _SECURITY_ALERTS)
    )


def _names_built_in(match: Match, built_in: Match, types: Sequence[str]) -> bool:
    """Says whether a match is for a built-in rule's events, and not just for any with some text."""
    source = types[0].partition(".")[0]
    if match.source and not fits_glob(source, match.source):
        return False
    if match.type:
        is_narrower = fits_glob(match.type, built_in.type or "")
        return is_narrower or any(fits_glob(one, match.type) for one in types)
    if match.source:
        return True
    if match.words:
        return has_words(match.words, types[0])
    return bool(match.text and search(match.text, types[0].replace(".", " "), Allowance()))


def _neighbours(placing: Placing) -> Iterator[str]:
    rules, shadowed = placing.rules, placing.shadowed
    dead = [index for index in shadowed if covers(placing.rule.match, rules[index].match)]
    partly = [index for index in shadowed if index not in dead]
    if dead:
        yield f"It shadows {_named(rules, dead)}, which can no longer match."
    if partly:
        yield f"Where both match, it shadows {_named(rules, partly)}."
    if placing.ahead:
        yield f"Where both match, it gives way to {_named(rules, placing.ahead)}."


def _named(rules: Sequence[Rule], indexes: list[int]) -> str:
    first = sorted(indexes, key=lambda index: not is_guarded(rules[index]))[:_MOST_NAMED]
    names = [f"rule {index + 1} ({described(rules[index])})" for index in first]
    if len(indexes) > len(first):
        names.append(f"{len(indexes) - len(first):,} more")
    return " and ".join(names)
