"""An ordinary day through Telegram, with a real repository and the real sandbox."""

import subprocess

import pytest

from tests.support.minds import TOOLS
from tests.support.model import Answer, call
from tests.support.virtual import HOUR, MINUTE

pytestmark = pytest.mark.outside
DOCS = "https://docs.example/ports"
TEST = "sh test.sh"


def git(folder, *words):
    identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    command = ["git", *identity, *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def shop(world, monkeypatch, tmp_path):
    if not (TOOLS / "bin/bwrap").exists():
        pytest.skip("`make tools` installs the sandbox")
    monkeypatch.setenv("PATH", f"{TOOLS}/bin:/usr/bin:/bin")
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "shop").mkdir()
    (folder / "app.conf").write_text("port = 80\nhost = old\n")
    (folder / "test.sh").write_text(
        "grep -q 'port = 8080' app.conf || { echo 'FAIL: port'; exit 2; }\n"
        "grep -q 'host = new' app.conf || { echo 'FAIL: host'; exit 2; }\n"
        "echo 'All tests pass'\n"
    )
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Open the shop")
    return folder


def edit(old, new, path="app.conf"):
    return call("edit", path=f"~/shop/{path}", old=old, new=new)


def run(command):
    return call("shell", command=command, cwd="~/shop")


def test_an_ordinary_day_needs_one_approval(world, shop):
    model, telegram = world.model, world.telegram
    world.web.pages["docs.example/ports"] = "<p>Use port 8080 and the host new.</p>"
    world.begin_at("2026-06-10T07:00").start(dirs=["~/shop"], autonomy={"enabled": False})

    # The morning: a digest of the night, and requests that follow it.
    world.emit("news.item", "A new release of the database", level="digest")
    model.script = ["- The database has a new release"]
    world.run_until("08:05")
    assert "new release" in telegram.texts[-1]
    world.tell("/remind 18:00 bins")
    brief = ("schedule", {"prompt": f"Brief me from {DOCS}", "cron": "30 7 * * *"})
    lunch = ("remind", {"text": "Lunch with Ann", "at": "12:30"})
    model.script = [Answer(calls=[brief, lunch, ("routines", {"cancel": "r1"})]), "Done."]
    world.tell(f"Brief me daily at 7:30 from {DOCS}, remind me of lunch, and drop the bins")

    # An alert, and a fix that reads a page and has red tests on the way.
    world.run_until("10:00")
    model.script = [call("notify", text=f"The deploy failed; see {DOCS}. Shall I fix it?"), ""]
    world.emit("deploy.failed", f"Port 80 is refused, see {DOCS}", key="deploy")
    world.run(MINUTE)
    model.script = [call("fetch", url=DOCS), edit("= 80", "= 8080"), run(TEST), "One moment."]
    question = world.tell("Yes, do that")[-1]
    assert question.startswith("May I edit and run commands in ~/shop")
    model.script = [edit("old", "new"), run(TEST), run("git commit -qam 'Fix the port'"), "Fixed."]
    asked = len(model.requests)
    telegram.press(telegram.sent[-1]["reply_markup"]["inline_keyboard"][0][1]["callback_data"])
    world.run(MINUTE)
    assert "FAIL: host" in model.requests[asked].last
    assert "All tests pass" in model.requests[-1].text and telegram.texts[-1] == "Fixed."
    assert git(shop, "log", "-1", "--format=%s") == "Fix the port\n"
    world.emit("deploy.succeeded", "It is up", key="deploy")

    # The afternoon: a new conversation in the same repository.
    world.run_until("14:00")
    assert "Reminder: Lunch with Ann" in telegram.texts
    world.tell("/new")
    assert "Fix the port" in world.use("shell", command="git log --oneline", cwd="~/shop")

    # Work for the night.
    world.run_until("22:30")
    model.script = [call("finish", status="more", summary=f"Document the ports of ~/shop: {DOCS}")]
    world.tell(f"Tonight, write a README for the shop from {DOCS}")
    model.script = [
        call("fetch", url=DOCS),
        call("write", path="~/shop/README.md", content="The shop listens on port 8080.\n"),
        run(f"{TEST} && git add README.md && git commit -qm 'Document the port'"),
        call("finish", summary="The README is written and committed."),
    ]
    world.run(4 * HOUR)
    assert git(shop, "log", "-1", "--format=%s") == "Document the port\n"

    # The next morning.
    model.script = [call("fetch", url=DOCS), "Your brief: port 8080 it is."]
    world.run_until("08:05")
    everything = "\n".join(telegram.texts)
    assert "Your brief: port 8080 it is." in everything and "Reminder: bins" not in everything
    [report] = [text for text in telegram.texts if "While you were away" in text]
    assert "README.md" in report and "Document the port" in report and "/undo" in report
    assert sum(text.startswith("May I") for text in telegram.texts) == 1
    assert world.status()["approvals"] == 0
