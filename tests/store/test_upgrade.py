"""A home that a released version has used carries on under today's code.

Both versions are driven only as an owner drives them: by the command line, a chat and HTTP.
"""

import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.channels import PROMPT
from tests.support.model import Answer, call, error
from tests.support.process import until
from tests.support.telegram import OWNER

RELEASES = ["99a53ff"]
"""One released commit for each version of the stored format."""
REPOSITORY = Path(__file__).parents[2]
QUESTION = "What is my cat called?"


@pytest.mark.slow
@pytest.mark.parametrize("commit", RELEASES)
@pytest.mark.sqlite
def test_a_used_home_carries_on_after_an_upgrade(site, service, commit):
    feed = service("feed")
    feed.settings["feeds"]["news"]["every"] = "1s"
    site.configure(
        secrets=feed.secrets,
        channels=feed.settings | {"telegram": {"api_url": site.url}},
        batching=PROMPT,
        drives={"worry": {"events": {"build.*": 0.1}}},
    )
    with released_code(site, commit):
        before = use_the_home(site, feed)
    feed.add("published during the upgrade")
    site.model.default = "ok"

    site.start()
    check_status(site.json("status"), before)
    check_open_message(site)
    check_sleep_and_feed(site)
    check_reminders(site)
    check_approval(site)
    check_marks(site)
    check_unfinished_work(site)

    assert len(containing("She is called Miso", site.telegram.texts)) == 1
    assert len(containing("drink tea", site.telegram.texts)) == 2, "once when set, once when due"
    assert "Traceback" not in site.log


@contextmanager
def released_code(site, commit):
    """Makes the site's commands run that commit's code, with today's libraries."""
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the repository lacks {commit}; fetch its whole history")
    folder = site.root / commit
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    site.env["PYTHONPATH"] = str(folder / "src")
    yield
    del site.env["PYTHONPATH"]
    # Python leaves bytecode beside what it imports, which shows whose engine ran.
    assert list(folder.glob("src/wakeful/runtime/__pycache__/engine.*.pyc")), "today's code ran"


def use_the_home(site, feed):
    """Leaves something of each kind in the store, kills the daemon, and returns its status."""
    feed.add("published long ago")
    site.start()
    until(lambda: site.json("status")["channels"]["feed:news"]["healthy"])
    tell(site, site.json("status")["channels"]["telegram"]["pairing_code"])

    site.model.script = [call("finish", status="more", summary="the index is left")]
    tell(site, "Sort my recipes")
    until(lambda: not site.json("status")["turns"])
    tell(site, "My password hint is walrus")
    tell(site, "/new")

    # A turn on outside text marks the note that it writes, and must ask to change MEMORY.md.
    note = ("write", {"path": "wiki/marked.md", "content": "a stranger's words"})
    memory = ("edit", {"path": "MEMORY.md", "old": "", "new": "an approved fact"})
    site.model.script = [Answer(calls=[note, memory])]
    site.post({"type": "mail", "text": "note this down", "level": "normal"})
    until(lambda: containing("an approved fact", site.telegram.texts))

    tell(site, "I have a cat named Miso")
    tell(site, "/budget 2")
    tell(site, "/snooze noisy 2h")
    tell(site, "/remind in 2 days water the fern")
    tell(site, "/sleep 3h dentist")
    site.post({"type": "build.failed", "text": "the nightly build broke", "level": "digest"})
    site.post({"type": "parcel", "text": "a parcel has come", "level": "normal"})

    # An outage leaves this message open, and the pause keeps it so.
    site.model.default = error(503)
    site.telegram.write(QUESTION)
    until(lambda: containing(QUESTION, [request.last for request in site.model.requests]))
    site.run("pause")
    until(lambda: not site.json("status")["turns"])
    status = site.json("status")

    site.telegram.write("/remind in 5s drink tea")
    until(lambda: containing("drink tea", site.telegram.texts))
    # A kill between a send and its record would have the receipt sent again.
    with closing(sqlite3.connect(site.home / "state.db")) as store:
        until(lambda: not store.execute("SELECT 1 FROM outbox WHERE state = 'sending'").fetchall())
    site.kill()
    assert len(containing("drink tea", site.telegram.texts)) == 1
    return status


def check_status(now, before):
    assert key_paths(before) - key_paths(now) == set()
    for name in ("today_usd", "budget_usd", "paused", "snoozed", "approvals"):
        assert before[name] and now[name] == before[name], name
    for name in ("since", "until", "reason"):
        assert now["sleep"][name] == before["sleep"][name]
    assert now["channels"]["telegram"]["owners"] == [str(OWNER)]
    assert now["autonomy"]["drives"] == before["autonomy"]["drives"]
    assert now["autonomy"]["drives"][0]["level"] > 0
    assert containing("503", now["problems"]), "the outage is forgotten"


def check_open_message(site):
    site.model.requests.clear()
    site.model.script = ["She is called Miso"]
    site.run("resume")
    until(lambda: containing("She is called Miso", site.telegram.texts))
    [request] = site.model.requests
    assert QUESTION in request.last
    assert "a cat named Miso" in request.text
    assert "walrus" not in request.text, "that was said before /new"


def check_sleep_and_feed(site):
    """Relies on the feed's cursor: without one, a feed takes all that it finds for old."""
    until(lambda: "published during the upgrade" in site.run("events", "--json").stdout)
    assert not containing("parcel", site.telegram.texts)
    site.run("wake")
    [digest] = until(lambda: containing("the nightly build broke", site.telegram.texts))
    assert "a parcel has come" in digest
    assert "published during the upgrade" in digest
    assert "published long ago" not in site.run("events", "--json").stdout


def check_reminders(site):
    until(lambda: len(containing("drink tea", site.telegram.texts)) > 1)
    assert "water the fern" in site.run("jobs").stdout


def check_approval(site):
    memory = site.workspace / "MEMORY.md"
    assert "an approved fact" not in memory.read_text()
    [asked] = [sent for sent in site.telegram.sent if "an approved fact" in sent["text"]]
    site.telegram.press(asked["reply_markup"]["inline_keyboard"][0][0]["callback_data"])
    until(lambda: "an approved fact" in memory.read_text())
    until(lambda: not site.json("status")["turns"])


def check_marks(site):
    """A turn may change SOUL.md after reading the owner's note, but not the marked one."""
    (site.workspace / "wiki" / "own.md").write_text("the owner's words")
    for note in ("own.md", "marked.md"):
        tell(site, "/new")
        change = call("edit", path="SOUL.md", old="", new=f"after {note}")
        site.model.script = [call("read", path=f"wiki/{note}"), change, f"I have read {note}"]
        site.telegram.write("Read your note")
        until(lambda note=note: containing(f"I have read {note}", site.telegram.texts))
    soul = (site.workspace / "SOUL.md").read_text()
    assert "after own.md" in soul
    assert "after marked.md" not in soul
    until(lambda: site.json("status")["approvals"] == 1)


def check_unfinished_work(site):
    assert "Sort my recipes" in tell(site, "/jobs")


def tell(site, text):
    """Writes as the owner, and returns the next message that the bot sends."""
    sent = len(site.telegram.sent)
    site.telegram.write(text)
    return until(lambda: site.telegram.texts[sent:])[0]


def containing(words, texts):
    return [text for text in texts if words in text]


def key_paths(value, above=""):
    """Returns the dotted path of every key in the JSON, at any depth."""
    paths = set()
    if isinstance(value, dict):
        for key, inner in value.items():
            paths |= {f"{above}{key}"} | key_paths(inner, f"{above}{key}.")
    elif isinstance(value, list):
        for inner in value:
            paths |= key_paths(inner, above)
    return paths
