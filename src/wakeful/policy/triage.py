"""What an event deserves, decided without a model."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from wakeful.config.settings import Match, Rule, Settings
from wakeful.domain.causes import Queue
from wakeful.domain.events import Arrival, Level, Triage
from wakeful.domain.reasons import Reason

BUILT_IN = (
    Rule(match=Match(type="vip[/.]*"), escalate=True),
    Rule(match=Match(type="deploy[/.]failed*"), level=Level.URGENT),
    Rule(match=Match(type="system[/.]health*"), level=Level.URGENT),
)

RULE_PART = "rule:"

# Weights in a digest. From ACTION on, an item is listed before the counts.
ACTION = 2
OWN = 10
MISSED = 20
_BY_LEVEL = {Level.URGENT: 4, Level.NORMAL: 1}
_ASKS_ACTION = re.compile(
    r"(?<![a-z])(fail(ed|ing|ures?|s)?|errors?|down|outage|critical|firing|urgent|asap|overdue"
    r"|deadline|due|expir\w+|today|tonight|tomorrow|action.(required|needed)|review.requested"
    r"|approval|mention(ed)?|please|reply|rsvp|by (mon|tues|wednes|thurs|fri)day)(?![a-z])"
)
_ALL_WELL = re.compile(r"\b(no|0|zero|without) (errors?|failures?|failed)")
_ENDS_TROUBLE = re.compile(r"[./](resolved|recovered|succeeded|success|passed|fixed|ok)$", re.I)


def says_resolved(type: str, data: object) -> bool:
    flagged = isinstance(data, dict) and (
        data.get("resolved") is True or data.get("status") == "resolved"
    )
    return flagged or _ENDS_TROUBLE.search(type) is not None


def triage(
    event: Arrival, asked: Level | None, settings: Settings, ceiling: Level = Level.URGENT
) -> Triage:
    """Decides the queue of an event that no owner sent.

    Only the owner's own rules can pass the channel's ceiling.
    """
    reason = Reason.RULE
    found = _first_match(settings.rules, event)
    if not found:
        # Good news is no emergency, unless it is a VIP's.
        built_in = BUILT_IN[:1] if event.resolved else BUILT_IN
        reason, found = Reason.BUILT_IN, _first_match(built_in, event)
    if found:
        number, level, escalate = found[0], found[1].level, found[1].escalate
    else:
        reason = Reason.SENDER_LEVEL if asked else Reason.DEFAULT_LEVEL
        number, level, escalate = None, asked or Level.NORMAL, False
    if reason is not Reason.RULE and level.rank > ceiling.rank:
        reason, number, level, escalate = Reason.CAPPED, None, ceiling, False
    ladder = settings.escalation.ladder
    after = ladder[0].after if escalate and ladder and not event.resolved else None
    during_sleep = bool(found and found[1].during_sleep)
    part = f"{RULE_PART}{number}" if found and found[1].has_work else None
    weight = _weight(event, level)
    return Triage(level.queue, reason, number, weight, after, during_sleep, part)


def of_check(verdict: Triage, event: Arrival, level: Level | None) -> Triage:
    """Corrects the verdict on a check's event: the owner's rules win, then the check's level."""
    if verdict.reason is Reason.RULE or (verdict.rule and not level):
        return verdict
    level = level or Level.NORMAL
    # Good news is not worth a turn.
    if event.resolved and level is not Level.LOG:
        level = Level.DIGEST
    return replace(verdict, queue=level.queue, reason=Reason.CHECK, rule=None)


def for_digest(reason: Reason, weight: int = 0) -> Triage:
    """Sends an event that the runtime has judged itself straight to the digest."""
    return Triage(Queue.DIGEST, reason, weight=weight)


def rule_for(event: Arrival, settings: Settings) -> Rule | None:
    """Returns the first of the owner's rules that matches, as the settings now stand."""
    found = _first_match(settings.rules, event)
    return found[1] if found else None


def _first_match(rules: tuple[Rule, ...], event: Arrival) -> tuple[int, Rule] | None:
    return next(((n, rule) for n, rule in enumerate(rules, 1) if _matches(rule.match, event)), None)


def _matches(match: Match, event: Arrival) -> bool:
    return (
        (match.type is None or fnmatchcase(event.type, match.type))
        and (match.source is None or fnmatchcase(event.source, match.source))
        and (match.key is None or (event.key is not None and fnmatchcase(event.key, match.key)))
        and (match.text is None or re.search(match.text, event.text) is not None)
    )


def _weight(event: Arrival, level: Level) -> int:
    if event.resolved:
        return 0
    text = _ALL_WELL.sub("", f"{event.type} {event.text[:300]} ".lower())
    # Headlines ask questions too, so in digest events those count for nothing.
    asks = bool(_ASKS_ACTION.search(text)) or ("? " in text and level is not Level.DIGEST)
    return _BY_LEVEL.get(level, 0) + (ACTION if asks else 0)
