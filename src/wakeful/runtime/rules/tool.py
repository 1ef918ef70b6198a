"""The tool `rule`, by which the owner says in words what should reach them.

It is apart from `tools/catalogue.py` because that layer may not import the runtime.
"""

import asyncio
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from wakeful.config.home import Home
from wakeful.config.rules import Rule
from wakeful.config.times.sentences import parse_end
from wakeful.config.times.when import parse_when
from wakeful.domain.approvals import Action, OtherAction
from wakeful.domain.errors import BadInput
from wakeful.domain.patterns.words import check, has_words, normalised
from wakeful.domain.text import clip, moment, one_line
from wakeful.policy.permissions import Act
from wakeful.policy.rules.receipt import described, listed
from wakeful.runtime.rules import quieting
from wakeful.runtime.rules.book import Edit, RuleBook, new_rule, numbered, replay, stored
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.tools.approvals import ask
from wakeful.tools.tool import ChangeSettings, Result, Scope, Tool, TurnScope

_SNOOZE_SECONDS = 3600
_NO_END = ("", "always", "forever", "never")


class Wish(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    action: Literal["add", "remove", "list", "snooze", "sleep"]
    words: str = ""
    level: Literal["urgent", "normal", "digest", "log"] | None = None
    until: str = ""


async def _rule(scope: Scope, wish: Wish) -> Result:
    if wish.action == "list":
        return Result(clip(listed(scope.settings.rules), scope.room))
    if wish.action in ("snooze", "sleep"):
        return await _quieten(scope, wish)
    ruling = scope.allow_or_ask(Act.CHANGE_RULE)
    rule = _to_add(wish) if wish.action == "add" else _to_remove(scope, wish.words)
    edit = await _edit(scope, wish.action, rule)
    if edit.guarded:
        ruling = scope.allow_or_ask(Act.OVERRULE_GUARDED_RULE)
    if ruling.asks and edit.file.changed:
        arguments = {
            "action": wish.action,
            "rule": stored(rule),
            "guarded": list(map(stored, edit.guarded)),
            "effect": "\n".join(edit.lines[1:]),
        }
        return ask(scope, ruling, OtherAction(tool="rule", arguments=arguments))
    await _book(scope).save(edit)
    text = "\n".join(edit.lines)
    async with scope.store.write() as tx:
        _record(tx, scope, edit)
        routine_book.note(tx, scope.turn, "\n".join([text, *edit.examples]))
    # The examples are outside text, so only the owner sees them.
    return _told(scope, text)


def _told(scope: Scope, receipt: str) -> Result:
    return Result(
        f"{receipt}\nThe runtime gives the owner this receipt; do not repeat it. "
        f"If they want it taken back, tell them to send /undo {scope.turn.id}."
    )


def _to_add(wish: Wish) -> Rule:
    if not (wish.words.strip() and wish.level):
        raise BadInput("a rule needs `words` and a `level`")
    if wish.until.strip().lower() not in _NO_END:
        raise BadInput("a rule has no end; leave `until` out, or snooze for a while instead")
    return new_rule(wish.level, words=wish.words)


def _to_remove(scope: Scope, words: str) -> Rule:
    rules = scope.settings.rules
    if number := re.fullmatch(r"(?:rule )?#?(\d{1,4})", words.strip().lower()):
        return numbered(rules, number[1])
    check(words)
    found = [rule for rule in rules if rule.match.words == normalised(words)]
    for rule in () if found else rules:
        if has_words(words, " ".join(rule.match.model_dump(exclude_none=True).values())):
            found.append(rule)
    if len(found) != 1:
        problem = "several rules fit" if found else "no rule fits"
        raise BadInput(f"{problem}; give a number as `words`:\n{clip(listed(rules), 2000)}")
    return found[0]


def _book(scope: TurnScope) -> RuleBook:
    return RuleBook(Home(scope.workspace.home), scope.store, scope.use_rules)


async def _edit(scope: TurnScope, action: str, rule: Rule) -> Edit:
    if action == "add":
        return await asyncio.to_thread(_book(scope).adding, rule, sparing=True)
    return await asyncio.to_thread(_book(scope).removing, rule)


def _record(tx: Tx, scope: TurnScope, edit: Edit) -> None:
    if change := edit.added or edit.removed:
        subject = described(Rule.model_validate(change["rule"]))
        tx.undoables.add(scope.turn.id, "rule", subject, edit.removed, edit.added)


async def _quieten(scope: Scope, wish: Wish) -> Result:
    is_snooze, now = wish.action == "snooze", scope.store.clock()
    ruling = scope.allow_or_ask(Act.CHANGE_RULE if is_snooze else Act.SLEEP)
    typed = wish.until.strip()
    wanted: quieting.Setting = None
    end = ""
    if typed.lower() in _NO_END:
        if typed and is_snooze:
            raise BadInput("a snooze ends; to stop for good, add a rule")
        wanted = {"until": now + _SNOOZE_SECONDS if is_snooze else None}
    elif typed.lower() not in ("off", "now"):
        wanted = {"until": _end(scope, typed, now)}
    if wanted:
        end = moment(wanted["until"], scope.zone) if wanted["until"] else "you wake me"
    name = await _to_snooze(scope, wish.words, ending=not wanted) if is_snooze else ""
    if ruling.asks:
        arguments = {"action": wish.action, "name": name, "wanted": wanted, "end": end}
        return ask(scope, ruling, OtherAction(tool="rule", arguments=arguments))
    async with scope.store.write() as tx:
        line = quieting.change(tx, scope.settings, tx.turns.current(scope.turn.id), name, wanted)
        routine_book.note(tx, scope.turn, line)
    return _told(scope, line)


def _end(scope: Scope, typed: str, now: float) -> float:
    """Reads what /sleep takes, and also a time with no "until" before it."""
    try:
        return parse_end(typed, scope.zone, now)
    except BadInput:
        return parse_when(typed, scope.zone, now)


async def _to_snooze(scope: Scope, words: str, *, ending: bool) -> str:
    """Returns the name to snooze. It refuses one that would not mute the events that are meant."""
    if not (name := one_line(words, 500)):
        raise BadInput("give the key, source or type to snooze as `words`; sleep holds all back")
    with scope.store.read() as tx:
        if ending or tx.inbox.knows(name):
            return name
    week = await asyncio.to_thread(replay, scope.store, new_rule("digest", words=name).match)
    if week.found:
        raise BadInput(
            "a snooze takes one whole key, source or type, or a type's first word (ci for "
            "ci.failed), and those are only words in events. Try such a name. "
            "Or add a rule with the level digest, and tell the owner that it stays until removed"
        )
    return name


def _describe(arguments: dict[str, Any]) -> str:
    action = arguments["action"]
    if "rule" in arguments:
        return f"{action} the rule `{described(Rule.model_validate(arguments['rule']))}`"
    what = f"snooze `{arguments['name']}`" if action == "snooze" else "sleep"
    if not arguments["wanted"]:
        return f"end the {what}"
    return f"{what} until {arguments['end']}"


def _details(action: Action) -> dict[str, str]:
    if action["arguments"]["action"] == "snooze" and action["arguments"]["wanted"]:
        return {"effect": "Its events go in the digest, even urgent ones."}
    return {"effect": action["arguments"].get("effect", "")}


async def _approved(scope: TurnScope, arguments: dict[str, Any]) -> tuple[str, str]:
    turn = scope.turn
    undo = f"/undo {turn.id} takes that back."
    if "rule" not in arguments:
        async with scope.store.write() as tx:
            line = quieting.change(tx, scope.settings, turn, arguments["name"], arguments["wanted"])
        return f"{line}\n{undo}", ""
    edit = await _edit(scope, arguments["action"], Rule.model_validate(arguments["rule"]))
    if any(stored(rule) not in arguments["guarded"] for rule in edit.guarded):
        raise BadInput("it would now shadow a rule that the question did not name; ask again")
    await _book(scope).save(edit)
    async with scope.store.write() as tx:
        _record(tx, scope, edit)
    return "\n".join([*edit.lines, undo]), "\n".join(edit.examples)


RULE = Tool(
    "rule",
    "Change which events reach the owner. add: events with these plain `words` (commas mean or) "
    'get a `level`: digest for "stop telling me about", log for "never show", urgent for "always '
    'wake me". remove: by words or number. snooze a key, source or type, or sleep, `until` (2h, '
    "17:00, off).",
    Wish,
    _rule,
    effects=True,
    describe=_describe,
    details=_details,
    run_approved=ChangeSettings(_approved),
)
