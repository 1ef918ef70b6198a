"""Compares the ways to quiet the agent, for `wakeful hush` and `/hush`."""

from typing import NamedTuple


class Way(NamedTuple):
    """One way to quiet the agent. In its texts, a command stands as `/name arguments`."""

    wish: str
    how: str
    stops: str
    passes: str
    lasts: str
    undo: str


WAYS = (
    Way(
        "Do not disturb me for a while",
        "`/sleep 2h`",
        "unasked messages and normal events, which go in one digest; jobs and plan work wait",
        "replies to you, urgent events and reminders",
        "the time you give, or until you end it",
        "`/wake`",
    ),
    Way(
        "Not at night",
        "quiet hours, which are 23:00-08:00 unless you change them",
        "unasked messages, until the morning; the work itself goes on",
        "replies to you, urgent events, reminders and the results of your jobs",
        "every night",
        'hours = "off" under [quiet] in wakeful.toml',
    ),
    Way(
        "Not this alert, for now",
        "`/snooze ci 2h`",
        "events of that type, source or key, even urgent ones; they go in the digest",
        "everything else",
        "the time you give, or one hour",
        "`/snooze ci off`",
    ),
    Way(
        "Fewer like this one",
        "`/less`",
        "normal events like the last that you were told about; they go in the digest",
        "urgent events, those that a rule decides, and everything else",
        "until you undo it",
        "`/more` says the opposite, and `wakeful learned --reset` forgets all that was learned",
    ),
    Way(
        "Never this kind",
        'a rule; tell the agent "stop telling me about dependabot"',
        "matching events, even urgent ones; they go in the digest, or are only recorded",
        "everything else",
        "until you remove the rule",
        "`/rules remove N`",
    ),
    Way(
        "Spend nothing",
        "`/pause 2h`",
        "every model request, so also replies to you; messages and events are kept",
        "commands, reminders, checks and digests; urgent events are relayed to you as they came",
        "the time you give, or until you end it",
        "`/resume`",
    ),
    Way(
        "Stop what you are doing",
        "`/stop`",
        "the running turn, and the work that waits for a turn",
        "everything that comes afterwards",
        "this once",
        "send your message again; `wakeful events --retry` brings back what was set aside",
    ),
    Way(
        'No more "Turn 12 ran because" lines',
        "`/wakequiet on`, which is the default",
        "only that line after each background turn",
        "everything else",
        "until you undo it",
        "`/wakequiet off`",
    ),
)


def comparison(prefix: str) -> str:
    """Returns the text. `prefix` is what a command starts with where it will be read."""
    blocks = ["These are the ways to quiet the agent. If in doubt, use the first."]
    for way in WAYS:
        blocks.append(
            f"{way.wish}: {way.how}\n"
            f"- Stops: {way.stops}\n"
            f"- Still gets through: {way.passes}\n"
            f"- Lasts: {way.lasts}\n"
            f"- Undo: {way.undo}"
        )
    return "\n\n".join(blocks).replace("`/", f"`{prefix}")
