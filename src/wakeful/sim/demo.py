"""One day's story, played through the real engine."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import cycle
from zoneinfo import ZoneInfo

from wakeful.config.load import parse_agents
from wakeful.domain.causes import Lane, Queue
from wakeful.domain.events import Event
from wakeful.domain.turns import Turn
from wakeful.runtime.intake.accept import check_events
from wakeful.sim.mind import Call, ScriptedMind
from wakeful.sim.stage import Stage
from wakeful.workspace import files

_SETTINGS = """
digest.times = ["08:00"]
mind = { model = "openai-chat:scripted-demo", price = { input = 3, output = 15 } }
checks.disk = { disk = "/", every = "1h" }
jobs.standup = { cron = "30 9 * * *", prompt = "Say what changed since yesterday." }
"""
_PLAN = "# Plan\n\n- [ ] Compare the three hosting offers\n- [ ] Draft the release notes\n"
_ANSWERS = {
    "Good morning. Anything I should know?": "Nothing urgent. The release is planned for 16:00.",
    "Remind me to call the bank at 14:00": "Will do.",
    "We are rolling it back.": "Noted. I will tell you when the shop is healthy again.",
    "Good night. Please see to the plan.": "Good night. You will get one summary in the morning.",
}
_ASKED = list(_ANSWERS)
_OTHERWISE = (
    "This mind is scripted, so it has no answer to that. `wakeful init` sets up a real one."
)
# Hours from midnight, and what the owner writes or what comes in.
_STORY: list[tuple[float, str | dict[str, str]]] = [
    (0.2, _ASKED[3]),
    (2.4, {"type": "mail.received", "text": "A customer reports a typo on the pricing page"}),
    (8.5, _ASKED[0]),
    (8.52, _ASKED[1]),
    (10, "/sleep 90m planning meeting"),
    (
        10.3,
        {
            "id": "review",
            "type": "github.review_requested",
            "text": "Your review of pull request 412 is requested",
        },
    ),
    (
        10.9,
        {
            "id": "invoice",
            "type": "mail.received",
            "text": "The invoice from the host is due tomorrow",
        },
    ),
    (16.1, {"type": "deploy.failed", "text": "shop 2.4 failed its health check", "key": "shop"}),
    (16.15, {"type": "deploy.failed", "text": "shop 2.4 failed its health check", "key": "shop"}),
    (16.2, _ASKED[2]),
    (16.45, {"type": "deploy.succeeded", "text": "shop 2.3 is live again", "key": "shop"}),
]
_NOISE = (
    ("news.headline", "Story {} from your feeds"),
    ("ci.passed", "Build {} of the shop is green"),
    ("mail.newsletter", "Issue {} of a newsletter"),
)
_WORTH_A_PICK = ("review", "invoice")
_END = 17.5


class DemoMind(ScriptedMind):
    def script(self, turn: Turn, events: list[Event]) -> tuple[list[Call], str]:
        text = events[0].text if events else ""
        if turn.lane is Lane.CONVERSATION:
            remind: Call = ("remind", {"text": "Call the bank", "at": "14:00"})
            calls = [remind] if text == _ASKED[1] else []
            return calls, _ANSWERS.get(text, _OTHERWISE)
        match turn.cause:
            case Queue.JOB:
                return (
                    [],
                    "Since yesterday: four pull requests were merged, and the build is green.",
                )
            case Queue.PLAN:
                name = "release-notes" if "release notes" in text else "hosting"
                note: Call = ("write", {"path": f"wiki/{name}.md", "content": "A scripted note.\n"})
                return [note, ("finish", {"summary": f"It is in wiki/{name}.md"})], ""
            case Queue.URGENT:
                return [
                    ("notify", {"text": f"The deploy failed: {text}. 2.3 can be restored."})
                ], ""
            case Queue.NORMAL if "customer" in text:
                return [("notify", {"text": f"{text}. It can wait for the morning."})], ""
        return [], ""


def staged(timezone: str) -> tuple[Stage, datetime]:
    """Returns the demo's started stage, and the midnight at which its day begins.

    The day ends at the last 17:30, so that the dashboard shows nothing from the future.
    """
    day = (datetime.now(ZoneInfo(timezone)) - timedelta(hours=_END)).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    settings = parse_agents(f'timezone = "{timezone}"\n{_SETTINGS}')["main"]
    stage = Stage(settings, None, day.timestamp(), 1)
    stage.start(DemoMind(stage.agent.store, 4, _WORTH_A_PICK))
    return stage, day


def play(stage: Stage, midnight: datetime) -> Iterator[tuple[float, str, str]]:
    """Plays the story, and yields all that the owner would see and what caused it.

    Each item is a time, a speaker and their words.
    """
    noise = [
        (0.3 + number / 6, {"type": type, "text": text.format(400 + number), "level": "digest"})
        for number, (type, text) in zip(range(100), cycle(_NOISE))
    ]
    shown = 0
    for number, (hours, what) in enumerate(
        [*sorted([*_STORY, *noise], key=lambda beat: beat[0]), (_END, "")]
    ):
        stage.run_until((midnight + timedelta(hours=hours)).timestamp())
        yield from ((one.at, "wakeful", one.message.text) for one in stage.chat.sent[shown:])
        shown = len(stage.chat.sent)
        if isinstance(what, dict):
            stage.emit(check_events(stage.agent, [what])[0])
            if "level" not in what:
                yield stage.now(), "event", f"{what['type']}: {what['text']}"
        elif what:
            stage.chat.write("owner", what, str(number))
            yield stage.now(), "you", what
        if what == _ASKED[3]:
            files.replace(stage.agent.workspace.own("PLAN.md"), _PLAN.encode())
