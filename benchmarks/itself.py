"""Scores and times the tool `manual`, and times a proposed change of settings and `why`.

The questions and their answers are model-labelled. An answer counts if the tool's result has it.
"""

import tempfile
import time
from pathlib import Path

from tests.support.virtual import World
from wakeful.config.proposals.change import propose
from wakeful.config.settings_file import SettingsFile
from wakeful.tools import manual

ROOM = 20_000
QUESTIONS = (
    ("How do I connect Telegram?", "/newbot"),
    ("can I use you from slack", "SLACK_BOT_TOKEN"),
    ("set up a discord bot", "Message Content Intent"),
    ("how do I stop you from messaging me at night", "[quiet]|quiet.hours"),
    ("how can I limit how much you spend per day", "daily_usd"),
    ("can you read my gmail?", "imap_host"),
    ("I want to use a local model with ollama", "ollama:"),
    ("how do I back up my data", "wakeful backup"),
    ("make it start automatically when my computer boots", "service install"),
    ("open the dashboard on my phone", "public_url"),
    ("how do I add a second agent", "agents add"),
    ("can I send you voice messages", "[voice]"),
    ("undo the changes you made to my files", "/undo|wakeful undo"),
    ("get alerts from Prometheus", "alertmanager"),
    ("follow an RSS feed", "channels.feeds"),
    ("how do I make you forget something", "wakeful forget"),
    ("migrate from OpenClaw", "wakeful import"),
    ("let you access my projects folder", "`dirs`"),
    ("add an MCP server", "[mcp."),
    ("tell me when my website goes down", "[checks."),
    ("I'm behind a corporate proxy", "HTTPS_PROXY"),
    ("why doesn't the bot reply in my group chat", "mentions the bot|privacy mode"),
    ("use my Claude subscription instead of an API key", "login of its own"),
    ("change the time zone", "`timezone`"),
    ("where are the logs", "--log-file|wakeful logs"),
)
# Do not tune the search on these.
HELD_OUT = (
    ("my bot ignores me", "pairing code|Anyone else"),
    ("can my wife talk to you too", "several owners"),
    ("get notified about GitHub pull requests", "channels.github"),
    ("send urgent things to my phone as SMS", "apprise"),
    ("don't interrupt me during meetings", "[calendar]"),
    ("how do I use OpenRouter", "openrouter:"),
    ("run a script every morning", "[jobs."),
    ("how long do you keep my conversations", "conversation_days"),
    ("can you read PDFs", "text of PDF|no OCR"),
    ("what if the main model is down, is there a fallback", "mind.fallback"),
    ("restore from a backup", "wakeful restore"),
    ("does it work on Windows", "WSL"),
    ("stop waking up by yourself", "[autonomy]|autonomy.enabled"),
    ("how do I write my own channel", "channels.plugins"),
    ("what commands can I type", "/help|--help"),
)


def misses(questions):
    found = []
    for question, wanted in questions:
        result = manual.answer(question, ROOM).lower()
        if not any(one in result for one in wanted.lower().split("|")):
            found.append(question)
    return found


def timed(what, work, times=1):
    began = time.process_time()
    for _ in range(times):
        work()
    print(f"{what}: {1000 * (time.process_time() - began) / times:.1f} ms of CPU")


def main():
    timed("manual, the first question", lambda: manual.answer(QUESTIONS[0][0], ROOM))
    timed("manual, a later one", lambda: manual.answer(QUESTIONS[0][0], ROOM), 20)
    for name, questions in (("tuned on", QUESTIONS), ("held out", HELD_OUT)):
        answered = len(questions) - len(misses(questions))
        print(f"manual, questions {name}: {answered} of {len(questions)} answered")
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder)).start()
        path, change = world.home / "wakeful.toml", 'quiet.hours = "22:00-07:00"'
        timed("settings, a proposal", lambda: propose(SettingsFile(path), "main", change), 20)
        for stranger in range(10_000, 11_000):
            world.telegram.write("hello", sender=stranger)
        world.run(30)
        timed("why, after 1,000 strangers", world.why, 20)
        world.kill()


if __name__ == "__main__":
    main()
