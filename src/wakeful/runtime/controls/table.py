"""Lists the owner's commands, for the chats and the dashboard's buttons. None needs a model.

To add one, write its control or report in a file of its own, add a row here, and name it in
`GROUPS`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import actions, hushing, jobs, reminders, rules, teaching, undo
from wakeful.runtime.controls import arguments as parse
from wakeful.runtime.controls.command import Command, Linked, answer_of, reading
from wakeful.runtime.reports import cost, digest_rest, events, learned, skills, why
from wakeful.runtime.reports.status import text_form
from wakeful.runtime.reports.status.gather import current_status
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.workspace.audience import Audience


def _help(_: Agent) -> str:
    lines = ["Write to me in your own words, or use a command. Commands need no model."]
    for heading, names in GROUPS.items():
        lines += ["", f"{heading}:", *(f"/{name} {MENU[name]}" for name in names)]
    return "\n".join(lines)


def _hush(_: Agent) -> str:
    return hushing.comparison("/")


def _welcome(agent: Agent) -> str:
    return f"You are paired as my owner. {_help(agent)}"


def _status(agent: Agent) -> str:
    status = current_status(agent)
    return answer_of(text_form.as_text(status), outside=text_form.quotes_outside(status))


def _jobs(tx: Tx, agent: Agent, conversation: str | None) -> str:
    listed = routine_book.listing(tx, agent.settings, conversation)
    text = agent.secrets.redact("\n".join(line for line, _ in listed)) or "Nothing is set."
    return answer_of(text, outside=any(outside for _, outside in listed))


def _skills(agent: Agent) -> str:
    found = skills.gather(agent)
    text = agent.secrets.redact(skills.as_text(found))
    return answer_of(text, outside=any(skill.marked for skill in found))


def _why(tx: Tx, agent: Agent, subject: str, conversation: str | None) -> str:
    return why.why(tx, agent, subject, Audience(tx, agent.settings, conversation))


async def _events(agent: Agent, typed: str, conversation: str | None) -> Callable[[Tx], str]:
    # The everyday commands load this table, and start faster without asyncio.
    import asyncio

    def look() -> str:
        with agent.store.read() as tx:
            return events.as_text(tx, agent, typed, Audience(tx, agent.settings, conversation))

    text = await asyncio.to_thread(look)
    return lambda _: answer_of(text, outside=text not in (events.NO_EVENTS, events.NO_MATCH))


def _digest(tx: Tx, agent: Agent, typed: str, conversation: str | None) -> str:
    text, links = digest_rest.listing(tx, typed, Audience(tx, agent.settings, conversation))
    answer = Linked(text)
    answer.links = links
    return answer


# It has no declared type, so that mypy checks each row's parsers against its own functions.
_ROWS = (
    Command("status", "What is going on now", parse.nothing, report=_status, quotes_outside=True),
    Command(
        "why",
        "Why I am silent, or what became of an event: /why ID",
        parse.text_and_conversation,
        report=reading(_why),
        quotes_outside=True,
    ),
    Command(
        "new",
        "Start a new conversation",
        parse.event_and_text,
        actions.new_conversation,
        public=True,
    ),
    Command(
        "model",
        "List the models, or switch to one: /model NAME",
        parse.text,
        actions.switch_mind,
    ),
    Command("hush", "Compare the ways to quiet me", parse.nothing, report=_hush),
    Command(
        "sleep",
        "Do not disturb, unless it is urgent: /sleep 2h, or /sleep until 17:00",
        parse.end_and_reason,
        actions.fall_asleep,
        button=parse.end_and_reason,
        tool="rule",
    ),
    Command(
        "wake",
        "End the sleep, and get a digest of what was held",
        parse.conversation,
        actions.wake,
        button=parse.no_conversation,
        confirmation="Awake.",
    ),
    Command(
        "digest",
        "What the last digest had no room for",
        parse.text_and_conversation,
        report=reading(_digest),
        quotes_outside=True,
    ),
    Command(
        "snooze",
        "Mute one kind of event for a time: /snooze ci 2h, or /snooze ci off",
        parse.name_and_seconds,
        actions.snooze,
        tool="rule",
        quotes_outside=True,
    ),
    Command(
        "rules",
        "List your rules for events, or remove one: /rules remove 2",
        parse.event_and_text,
        slow=rules.rules,
    ),
    Command(
        "add-rule",
        "",
        None,
        slow=rules.add_for_event,
        button=parse.rule_of_button,
        quotes_outside=True,
    ),
    Command(
        "remove-rule",
        "",
        None,
        slow=rules.remove_for_event,
        button=parse.rule_of_button,
        quotes_outside=True,
    ),
    Command(
        "more",
        "Hear sooner of events like the last one, or like line 2 of the digest: /more 2",
        parse.text,
        teaching.more,
        button=parse.event_of_button,
        quotes_outside=True,
    ),
    Command(
        "less",
        "Hear less of events like the last one, or like line 2 of the digest: /less 2",
        parse.text,
        teaching.less,
        button=parse.event_of_button,
        quotes_outside=True,
    ),
    Command(
        "learned",
        "What I have learned about which events matter",
        parse.nothing,
        report=reading(learned.as_text),
        button=parse.nothing,
        quotes_outside=True,
    ),
    Command(
        "wakequiet",
        "Get a short report each time I work unasked: /wakequiet off. End that: /wakequiet on",
        parse.text,
        actions.wakequiet,
    ),
    Command(
        "stop",
        "Stop what I am doing, and drop the waiting work",
        parse.everything,
        actions.stop,
        button=parse.one_turn_of_button,
    ),
    Command(
        "pause",
        "Stop using the model, even for replies: /pause, or /pause 2h",
        parse.seconds,
        actions.pause,
        button=parse.seconds,
    ),
    Command("resume", "End the pause", parse.nothing, actions.resume, button=parse.nothing),
    Command(
        "poke",
        "Have me look for something to do now",
        parse.nothing,
        actions.poke,
        report=reading(actions.after_poke),
        quotes_outside=True,
        button=parse.nothing,
    ),
    Command(
        "remind",
        "Set a reminder: /remind in 20m tea, or /remind tomorrow 9am bins",
        parse.reminder,
        reminders.remind,
        tool="remind",
        public=True,
    ),
    Command(
        "jobs",
        "List reminders, jobs, watches and unfinished work",
        parse.conversation,
        report=reading(_jobs),
        quotes_outside=True,
    ),
    Command(
        "cancel",
        "Cancel a reminder, job or watch: /cancel NAME",
        parse.text_and_conversation,
        actions.cancel,
        quotes_outside=True,
        button=parse.id_and_conversation_of_button,
    ),
    Command("run", "", None, jobs.run, button=parse.id_of_button, quotes_outside=True),
    Command(
        "events",
        "The latest events, a search, or one in full: /events WORDS, /events ID",
        parse.text_and_conversation,
        slow=_events,
        quotes_outside=True,
    ),
    Command(
        "retry",
        "Retry the events that failed or were stopped, or just one: /retry ID",
        parse.text,
        actions.retry,
        button=parse.id_of_button,
    ),
    Command(
        "skills",
        "List my skills, and my drafts of new ones",
        parse.nothing,
        report=_skills,
        quotes_outside=True,
    ),
    Command("cost", "What has been spent", parse.nothing, report=reading(cost.as_text)),
    Command(
        "budget",
        "Show today's budget, or add $2 to it: /budget 2",
        parse.dollars,
        actions.budget,
        button=parse.dollars_of_button,
    ),
    Command(
        "approvals",
        "What waits for your approval, or one in full: /approvals ID",
        parse.text_and_conversation,
        report=reading(actions.show_approvals),
        quotes_outside=True,
    ),
    Command(
        "approve",
        "Allow an action: /approve ID, or /approve ID always",
        parse.approval,
        actions.approve,
        button=parse.approval_of_button,
        confirmation="Approval {id} is given. Its result comes in the chat.",
    ),
    Command(
        "deny",
        "Refuse an action: /deny ID",
        parse.text_and_conversation,
        actions.deny,
        button=parse.id_and_conversation_of_button,
    ),
    Command("revoke", "", None, actions.revoke, button=parse.grant_of_button),
    Command(
        "diff",
        "Show my last changes, or those of one turn: /diff 12",
        undo.diff_in_chat,
        slow=undo.diff,
        button=undo.diff_of_button,
        only_shows=True,
        quotes_outside=True,
    ),
    Command(
        "undo",
        "Take back my last changes, or those of one turn: /undo 12",
        parse.text_and_conversation,
        slow=undo.undo,
        quotes_outside=True,
        button=parse.turn_of_button,
    ),
    Command(
        "preview-undo", "", None, slow=undo.preview, button=parse.turn_of_button, only_shows=True
    ),
    Command("help", "These commands", parse.nothing, report=_help, public=True),
    # Pairing turns the owner's first message into this one.
    Command("start", "", parse.nothing, report=_welcome),
)

COMMANDS: Sequence[Command[*tuple[Any, ...]]] = _ROWS
IN_CHAT = {command.name: command for command in COMMANDS if command.parse}
BUTTONS = {command.name: command for command in COMMANDS if command.button}
GROUPS = {
    "See what is going on": ("status", "why", "events", "digest", "cost", "budget"),
    "Give me work": ("remind", "jobs", "cancel", "poke", "retry", "skills"),
    "Hear less from me": (
        *("hush", "sleep", "wake", "snooze", "less", "more", "learned", "rules", "wakequiet"),
    ),
    "Approve, stop or undo my work": (
        *("approvals", "approve", "deny", "stop", "pause", "resume", "diff", "undo"),
    ),
    "This conversation": ("new", "model", "help"),
}
"""The headings of `/help`. The chats' menus have the same order."""
MENU: Mapping[str, str] = {name: IN_CHAT[name].help for names in GROUPS.values() for name in names}
