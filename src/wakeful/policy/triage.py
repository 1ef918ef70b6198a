"""What an event deserves, decided without a model."""

import re
from collections.abc import Iterator
from dataclasses import replace

from wakeful.config.rules import Match, Rule
from wakeful.config.settings import Settings
from wakeful.domain.causes import Queue
from wakeful.domain.events import Arrival, Level, Triage, Triaged
from wakeful.domain.patterns.matching import Allowance, fits_glob, search
from wakeful.domain.patterns.words import has_words
from wakeful.domain.reasons import Reason

BUILT_IN = (
    Rule(match=Match(type="vip[/.]*"), escalate=True),
    Rule(match=Match(type="deploy[/.]failed*"), level=Level.URGENT),
    Rule(match=Match(type="system[/.]health*"), level=Level.URGENT),
)

RULE_PART = "rule:"

# Weights in a digest. From ACTION on, a digest that has no model lists an item for a look.
ACTION = 2
SERIOUS = 6
"""Only what a service states reaches this. No writer's choice of words does."""
OWN = 20
MISSED = 30
_URGENT = 12
_MOST_FOR_WORDS = 3
_WEIGHED_CHARACTERS = 400
_LABELLED_CHARACTERS = 2000

# Signs that hold in any language.
_RAISED = re.compile(
    r"[./]firing$|^security[./]|advisory\.reported$"
    r"|^github\.\w+_alert\.(create|(auto_)?reopen|reintroduced|appeared|publicly_leaked)"
)
_SEVERITY = re.compile(r"\bseverity=(\w+)|^\S+ \[(\w+)\]")
_BY_SEVERITY = {
    **dict.fromkeys(["critical", "fatal", "emergency", "page"], SERIOUS + 2),
    **dict.fromkeys(["high", "error", "major"], SERIOUS + 1),
    **dict.fromkeys(["warning", "medium", "moderate"], SERIOUS),
    **dict.fromkeys(["low", "minor", "info", "note", "none"], 1),
}
_FOR_THE_OWNER = re.compile(r"mention|^vip[/.]|\bdm\b")
_ASKS_SOMEONE = re.compile(r"review.requested|\.assigned")
_FROM_ANYONE = re.compile(r"issues\.opened|mail\.received")
_MONEY = re.compile(r"[$€£¥₹] ?\d|\d ?([$€£円元]|(usd|eur|gbp|chf)\b)")
_COMMENT = re.compile(r"comment|review")
_DIRECT = " in a direct message: "
_BOT = re.compile(r"\[bot\]|\b(dependabot|renovate)/")
_QUESTION = re.compile("\\?(?![\\w=&])|[\uff1f\u061f\u00bf]")
_MENTION = re.compile(r"(?<![\w.])@\w")
_ALARM = re.compile("!!|\uff01\uff01|[\u26a0\u274c\u2757\u203c\U0001f6a8\U0001f198\U0001f534]")
# A commit that says "fix the error" reports none.
_DESCRIBES_WORK = re.compile(r"github\.(push|pull_request|release|create|delete)(\.|$)")

_TROUBLE = re.compile(
    r"(?<![a-z])(fail(ed|ing|ures?|s)?|errors?|down|outage|critical|firing|urgent|asap|overdue"
    r"|deadline|due|expir\w+|action.(required|needed)|changes.requested|approval|rsvp|block(ed|er)"
    r"|broken|crash\w*|leak\w*|breach\w*|vulnerab\w+|refund\w*|declined"
    r"|by (mon|tues|wednes|thurs|fri)day)(?![a-z])"
)
_REQUEST = re.compile(r"(?<![a-z])(today|tonight|tomorrow|please|reply)(?![a-z])")
_SALES_TALK = re.compile(r"\b(unsubscribe|newsletter|sale ends|\d+ ?% off|limited.time offer)\b")
_ALL_WELL = re.compile(r"\b(no|0|zero|without) (errors?|failures?|failed)|https?://\S+")
_ENDS_TROUBLE = re.compile(r"[./](resolved|recovered|succeeded|success|passed|fixed|ok)$", re.I)


def says_resolved(type: str, data: object) -> bool:
    flagged = isinstance(data, dict) and (
        data.get("resolved") is True or data.get("status") == "resolved"
    )
    return flagged or _ENDS_TROUBLE.search(type) is not None


def triage(
    event: Arrival,
    asked: Level | None,
    settings: Settings,
    ceiling: Level = Level.URGENT,
    allowance: Allowance | None = None,
) -> Triage:
    """Decides the queue of an event that no owner sent.

    Only the owner's own rules can pass the channel's ceiling. The events of one batch share an
    `allowance`.
    """
    doubtful = []
    for number, rule, certain in _matching(settings.rules, event, allowance):
        verdict = _by_rule(event, settings, Reason.RULE, number, rule)
        if certain:
            break
        doubtful.append(verdict)
    else:
        verdict = _without_own_rule(event, asked, settings, ceiling)
    if not doubtful:
        return verdict
    # A rule that may have matched can raise the event, but never lowers it or grants it anything.
    highest = max([verdict, *doubtful], key=_pressure)
    return replace(highest, reason=Reason.UNDECIDED, rule=doubtful[0].rule, part=None)


def _pressure(verdict: Triage) -> tuple[int, bool, bool]:
    return Level.of(verdict.queue).rank, bool(verdict.escalate_after), verdict.during_sleep


def _by_rule(event: Arrival, settings: Settings, reason: Reason, number: int, rule: Rule) -> Triage:
    ladder = settings.escalation.ladder
    escalates = rule.escalate
    if rule.match.words and rule.level is Level.URGENT:
        # Words that make other events urgent must not make a VIP's message any less pressing.
        escalates |= bool(matches(BUILT_IN[0].match, event, Allowance()))
    after = ladder[0].after if escalates and ladder and not event.resolved else None
    part = f"{RULE_PART}{number}" if rule.has_work else None
    weight = _weight(event, rule.level)
    return Triage(rule.level.queue, reason, number, weight, after, rule.during_sleep, part)


def _without_own_rule(
    event: Arrival, asked: Level | None, settings: Settings, ceiling: Level
) -> Triage:
    # Good news is no emergency, unless it is a VIP's.
    found = next(_matching(BUILT_IN[:1] if event.resolved else BUILT_IN, event, None), None)
    level = found[1].level if found else asked or Level.NORMAL
    if level.rank > ceiling.rank:
        return Triage(ceiling.queue, Reason.CAPPED, weight=_weight(event, ceiling))
    if found:
        return _by_rule(event, settings, Reason.BUILT_IN, found[0], found[1])
    reason = Reason.SENDER_LEVEL if asked else Reason.DEFAULT_LEVEL
    return Triage(level.queue, reason, weight=_weight(event, level))


def of_check(verdict: Triage, event: Arrival, level: Level | None) -> Triage:
    """Corrects the verdict on a check's event: the owner's rules win, then the check's level."""
    if verdict.reason is Reason.RULE or (verdict.rule and not level):
        return verdict
    if verdict.reason is Reason.UNDECIDED and level:
        raised = level.rank > Level.of(verdict.queue).rank and not event.resolved
        return replace(verdict, queue=level.queue) if raised else verdict
    level = level or Level.NORMAL
    # Good news is not worth a turn.
    if event.resolved and level is not Level.LOG:
        level = Level.DIGEST
    return replace(verdict, queue=level.queue, reason=Reason.CHECK, rule=None)


def for_digest(reason: Reason, weight: int = 0) -> Triage:
    """Sends an event that the runtime has judged itself straight to the digest."""
    return Triage(Queue.DIGEST, reason, weight=weight)


def rule_for(event: Arrival, settings: Settings, allowance: Allowance) -> Rule | None:
    """Returns the first of the owner's rules that matches now, if there is no doubt about it."""
    _, rule, certain = next(_matching(settings.rules, event, allowance), (0, None, False))
    return rule if certain else None


def _matching(
    rules: tuple[Rule, ...], event: Arrival, allowance: Allowance | None
) -> Iterator[tuple[int, Rule, bool]]:
    """Yields each rule that matches or may match, with its number and whether that is certain."""
    share = (allowance or Allowance()).for_one_text()
    for number, rule in enumerate(rules, 1):
        if (found := matches(rule.match, event, share)) is not False:
            yield number, rule, bool(found)


def matches(match: Match, event: Arrival | Triaged, allowance: Allowance) -> bool | None:
    """Says whether an event fits. None means that its pattern ran out of time."""
    return (
        (match.type is None or fits_glob(event.type, match.type))
        and (match.source is None or fits_glob(event.source, match.source))
        and (match.key is None or (event.key is not None and fits_glob(event.key, match.key)))
        and (
            match.words is None
            or has_words(
                match.words, f"{event.type} {event.source} {event.sender or ''} {event.text}"
            )
        )
        and (match.text is None or search(match.text, event.text, allowance))
    )


def has_question(text: str) -> bool:
    return _QUESTION.search(text) is not None


def _weight(event: Arrival, level: Level) -> int:
    if event.resolved:
        return 0
    signs = _signs(event)
    if level is Level.URGENT:
        return _URGENT + signs // 2
    first_line = event.text[:_WEIGHED_CHARACTERS].partition("\n")[0]
    # A bot's chores can wait, but a bot also raises security alerts.
    if _BOT.search(first_line) and "alert" not in event.type:
        return 0
    if level is Level.NORMAL:
        return 1 + signs
    # Headlines are full of other people's trouble.
    return min(signs, 1) if event.type.startswith("feed.") else signs


def _signs(event: Arrival) -> int:
    """Weighs what an event is. What its writer says can add one point to that, and no more."""
    kind = event.type.lower()
    text = "" if _DESCRIBES_WORK.match(kind) else event.text[:_WEIGHED_CHARACTERS].lower()
    if kind.startswith("mail.") and _SALES_TALK.search(text):
        return 0
    worded = _by_words(kind, _ALL_WELL.sub("", f"{kind} {text}"))
    if (stated := _stated(event, kind)) is None:
        return worded
    return stated + 1 if stated and (worded or _MONEY.search(text)) else stated


def _stated(event: Arrival, kind: str) -> int | None:
    """Weighs an event's type, severity and addressee. None means that they say nothing."""
    text = event.text[:_LABELLED_CHARACTERS]
    severity = event.data.get("severity") if isinstance(event.data, dict) else None
    raised = _RAISED.search(kind)
    if raised and (labelled := _SEVERITY.search(text)):
        severity = labelled[1] or labelled[2]
    if isinstance(severity, str) and severity.lower() in _BY_SEVERITY:
        return _BY_SEVERITY[severity.lower()]
    first_line = text.partition("\n")[0]
    if raised or _FOR_THE_OWNER.search(kind) or (event.sender and _DIRECT in first_line):
        return SERIOUS
    # Besides builds, GitHub is polled only for what names the owner.
    if event.channel == "github" and kind.startswith("github.") and kind != "github.skipped":
        return SERIOUS
    if _ASKS_SOMEONE.search(kind):
        if first_line.endswith(", not you)"):
            return 0
        return SERIOUS if first_line.endswith(" for you)") else ACTION + 1
    return ACTION if _FROM_ANYONE.search(kind) else None


def _by_words(kind: str, text: str) -> int:
    trouble = ACTION if _TROUBLE.search(text) or _ALARM.search(text) else 0
    weak = [
        has_question(text) or _REQUEST.search(text),
        _MENTION.search(text),
        _COMMENT.search(kind) and not _ASKS_SOMEONE.search(kind),
    ]
    return min(_MOST_FOR_WORDS, trouble + sum(map(bool, weak)))
