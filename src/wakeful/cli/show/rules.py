"""Defines the `rules` command. Its answers come from the policy that the daemon runs."""

import asyncio
from dataclasses import replace

import click

from wakeful.cli.common import await_daemon, json_option, show, show_json, the_agent
from wakeful.cli.main import where
from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Level, Triage
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import Span
from wakeful.domain.text import span
from wakeful.policy.admission import Divert, Hold, Pause, Situation, admit
from wakeful.policy.attention import Attention, Sleep
from wakeful.policy.batching import Waiting
from wakeful.policy.budget import BACKGROUND, LOW, Day, Money
from wakeful.policy.rules.receipt import described, listed
from wakeful.policy.triage import BUILT_IN
from wakeful.runtime.agent import Agent
from wakeful.runtime.intake.accept import check_events
from wakeful.runtime.rules.book import Edit, RuleBook, new_rule, numbered

_LEVEL = click.Choice([level.value for level in Level], case_sensitive=False)


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def rules(context: click.Context, as_json: bool) -> None:
    """A rule gives matching events a level, and the first rule that matches wins. An urgent event
    gets a turn at once, and you are told. A normal one gets a turn soon. A digest one waits for the
    next digest. A log one is only recorded.
    """
    if context.invoked_subcommand:
        return
    own = the_agent(as_saved=True).settings.rules
    named = [(f"rule {number}", rule) for number, rule in enumerate(own, 1)]
    named += [(f"built-in rule {number}", rule) for number, rule in enumerate(BUILT_IN, 1)]
    if as_json:
        show_json([{"name": name} | rule.model_dump(exclude_none=True) for name, rule in named])
    else:
        show(listed(own))


@rules.command()
@click.option("--type", metavar="GLOB", help="The event's type, such as 'ci.*'.")
@click.option("--source", metavar="GLOB", help="Where the event comes from.")
@click.option("--key", metavar="GLOB", help="The event's key, such as 'db-*'.")
@click.option("--text", metavar="REGEX", help="A pattern, found anywhere in the event's text.")
@click.option("--words", help="Plain words, in any case, in the text, type, source or sender.")
@click.option("--level", type=_LEVEL, required=True, help="The level that such events get.")
@where
def add(level: str, **match: str | None) -> None:
    """Add a rule.

    An event has to match every option that you give. It shows what the rule would have done to last
    week's events.

    \b
    Examples:
      wakeful rules add --words dependabot --level digest
      wakeful rules add --type 'deploy.*' --level urgent
    """
    rule, agent = new_rule(level, **match), the_agent(as_saved=True)
    _save(agent, RuleBook.of(agent).adding(rule))


@rules.command()
@click.argument("number")
@where
def remove(number: str) -> None:
    """Remove one of your rules, by its number in the list.

    \b
    Example:
      wakeful rules remove 2
    """
    agent = the_agent(as_saved=True)
    _save(agent, RuleBook.of(agent).removing(numbered(agent.settings.rules, number)))


def _save(agent: Agent, edit: Edit) -> None:
    asyncio.run(RuleBook.of(agent).save(edit))
    show(agent.secrets.redact("\n".join([*edit.lines, *edit.examples])))
    await_daemon(agent)


@rules.command()
@click.argument("type")
@click.argument("text", default="")
@click.option("--key", help="The sample event's key.")
@click.option("--level", type=_LEVEL, help="The level that its sender asks for.")
@click.option("--webhook", metavar="NAME", help="As if it came through this webhook.")
@click.option("--expect", type=_LEVEL, help="Exit 1 unless it gets this level.")
@json_option
@where
def test(webhook: str | None, expect: str | None, as_json: bool, **fields: str | None) -> None:
    """Show what would happen to a sample event.

    It names the rule that matches, and the result in a sleep, a pause and other states. No event is
    added.

    \b
    Example:
      wakeful rules test ci.failed "Build 412 is red"
    """
    agent = the_agent(as_saved=True)
    settings = agent.settings
    if webhook and webhook not in settings.channels.webhooks:
        raise BadInput(f"there is no webhook {webhook!r} in wakeful.toml")
    [(_, verdict)] = check_events(agent, [fields], webhook)
    level, taken_by = Level.of(verdict.queue), verdict.reason.sentence
    by_rule = verdict.reason in (Reason.RULE, Reason.BUILT_IN)
    if verdict.rule and by_rule:
        own = verdict.reason is Reason.RULE
        rule = (settings.rules if own else BUILT_IN)[verdict.rule - 1]
        taken_by = f"{'rule' if own else 'built-in rule'} {verdict.rule}: {described(rule)}"
    elif verdict.rule:
        taken_by += f" (rule {verdict.rule})"
    states = {name: _fate(verdict, state, settings) for name, state in _states().items()}
    delays = [span(step.after) for step in settings.escalation.ladder if verdict.escalate_after]
    if as_json:
        show_json({"level": level, "rule": taken_by, "states": states, "reminders": delays})
    else:
        because = "because of" if by_rule else "because"
        show(f"Level {level}, {because} {taken_by}")
        show("\n".join(f"  {name:<22}{fate}" for name, fate in states.items()))
        if delays:
            show(f"In every state it is repeated after {', '.join(delays)}, until you write.")
    if expect and level != expect:
        click.get_current_context().exit(1)


def _states() -> dict[str, Situation]:
    def spent(share: float) -> Situation:
        return Situation(Money(Day("", 0, 1), limit=1, spent=share))

    return {
        "ordinary": spent(0),
        "quiet hours": replace(spent(0), attention=Attention(quiet=Span(0, 1))),
        "sleep": replace(spent(0), attention=Attention(sleep=Sleep(0, None))),
        "80% of budget used": spent(LOW),
        "90% used": spent(BACKGROUND),
        "budget spent": spent(1),
        "paused": replace(spent(0), pause=Pause(0, None)),
    }


def _fate(verdict: Triage, state: Situation, settings: Settings) -> str:
    queue, batch = verdict.queue, Waiting(0, 0, during_sleep=verdict.during_sleep)
    if Level.of(queue) is Level.LOG:
        return "only recorded"
    [decision] = admit(replace(state, waiting={queue: batch}), settings.batching, 0)
    if isinstance(decision, Divert) or Level.of(queue) is Level.DIGEST:
        return "held for the digest"
    if isinstance(decision, Hold) and decision.reason is not Reason.BATCHING:
        return "relayed as it came" if decision.relays else "waits"
    if queue.traits.urgent:
        return "a turn now; you are told"
    if not state.attention.holds_messages:
        return "a turn after batching"
    until = "the digest" if state.attention.sleep else "the morning"
    return f"a turn after batching; its messages wait for {until}"
