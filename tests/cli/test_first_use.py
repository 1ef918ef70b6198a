"""The installed command, as a new user meets it."""

import os
import re
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner

from tests.support.model import call, error, hang
from tests.support.process import Screen, free_port, until
from tests.support.telegram import TOKEN
from wakeful.cli.main import wakeful


def settings(site):
    return tomllib.loads((site.home / "wakeful.toml").read_text())


@pytest.mark.slow
def test_with_no_model_everything_else_works_and_the_output_says_how_to_add_one(site):
    site.env["OPENAI_API_KEY"] = "sk-made-up-and-must-not-be-picked"
    assert "wakeful init" in site.run("init", "--yes").stdout
    assert "mind" not in settings(site)
    assert (site.home / ".env").stat().st_mode & 0o777 == 0o600
    assert "wakeful init" in site.run("say", "hi").stdout
    assert site.run("status").stdout.endswith("Next: wakeful init\n")

    site.run("init", "--model", "openai-chat:local", "--base-url", f"{site.url}/v1")
    assert settings(site)["mind"]["price"] == {"input": 0, "output": 0}
    site.run("run", "--once")
    assert site.run("chat", input="/cost\nagain\n").stdout.startswith("ok\nToday: $0.00")


def test_init_on_a_terminal_asks_five_questions_and_again_after_a_bad_answer(site):
    site.env["TZ"] = "Asia/Tokyo"
    site.home.mkdir()
    site.model.script = [call("finish")]
    screen = Screen(site, "init")
    for question, answer in [
        ("none yet", "llama3.2"),
        ("not provider:name", "openai-chat:local"),
        ("server's URL", f"{site.url}/v1"),
        ("no paid service behind it? [Y/n]", ""),
        ("a day, in USD", "$2.50"),
        ("Time zone [Asia/Tokyo]", "berlin"),
        ('try "Europe/Berlin"', "Europe/Berlin"),
        ("Telegram?", "n"),
        ("while you are away, at no cost with this model? [Y/n]", "n"),
    ]:
        screen.expect(question)
        screen.type(f"{answer}\n")
    screen.expect("answers and calls tools")
    screen.expect("Next: wakeful run")
    assert settings(site)["budget"] == {"daily_usd": 2.5}
    assert settings(site)["timezone"] == "Europe/Berlin"


@pytest.mark.slow
def test_init_keeps_what_is_there_and_drops_another_models_price(site):
    site.configure(telegram={"owners": []})
    path = site.home / "wakeful.toml"
    path.write_text("# my note\n" + path.read_text())
    site.run("init", "--budget", "lots", "--timezone", "UTC", code=2)
    assert settings(site)["timezone"] == "Europe/Berlin"
    site.run("init", "--model", "openai-chat:test", "--base-url", f"{site.url}/v1")
    assert settings(site)["mind"]["price"] == {"input": 1, "output": 5}
    said = site.run("init", "--yes", "--model", "openai-chat:gpt-4o-mini").stdout
    assert "send the code" in said and "@test_bot" in said and TOKEN not in said
    assert path.read_text().startswith("# my note\n")
    assert "price" not in settings(site)["mind"]


@pytest.mark.slow
def test_doctor_finds_a_model_without_tools_through_the_ledger(site):
    site.configure()
    refusal = error(400, "test does not support tools")
    site.model.default = lambda request: refusal if "tools" in request.body else "hello"
    assert "cannot read or write files" in site.run("doctor").stdout
    assert site.run("say", "hi").stdout == "hello\n"
    site.run("pause")
    assert "was not tried" in site.run("doctor").stdout
    assert site.json("cost")["requests_today"] == len(site.model.requests) == 3


def test_doctor_names_each_fix(site):
    url = f"http://127.0.0.1:{free_port()}/v1"
    taken = int(site.url.rpartition(":")[2])
    site.configure(mind={"base_url": url}, dirs=["~/missing"], server={"port": taken})
    site.env["TELEGRAM_BOT_TOKEN"] = "1:wrong-token"
    said = site.run("doctor", code=1).stdout
    for fix in ("is the server running?", "check the bot token", "out of dirs", "under [server]"):
        assert fix in said
    assert site.json("cost")["requests_today"] == 0


@pytest.mark.slow
def test_an_event_can_be_followed_from_emit_to_its_approved_action(site):
    site.configure(telegram=False)
    site.model.script = [call("write", path="MEMORY.md", content="new fact")]
    emitted = site.run("emit", "ci.failed", "-", "--id", "run-7", input="red \x1b[2J\n")
    assert emitted.stdout == "run-7\n"
    assert "A turn is due at" in emitted.stderr
    site.run("run", "--once")

    assert "The agent finished with it at" in site.run("why", "run-7").stdout
    assert "\x1b" not in site.run("events").stdout
    [turn] = site.json("turns")
    assert (turn["cause"], turn["model"], turn["outcome"]) == ("normal", "openai-chat:test", "done")
    assert (turn["prompt_tokens"], turn["output_tokens"], turn["cost_usd"]) == (200, 20, 0.0003)
    assert "needs approval 1" in site.run("turns", "1").stdout

    assert site.json("approvals")[0]["actions"][0]["arguments"]["content"] == "new fact"
    assert "Done: write `MEMORY.md`" in site.run("approvals", "approve", "1").stdout
    assert (site.workspace / "MEMORY.md").read_text() == "new fact"
    assert "MEMORY.md" in [part["part"] for part in site.json("briefing")]


@pytest.mark.slow
def test_say_reports_why_it_gets_no_reply_and_set_aside_work_can_be_retried(site):
    site.configure(telegram=False, budget={"daily_usd": 0})
    assert "wakeful budget 2" in site.run("say", "hi").stdout
    assert "$1.00 is left" in site.run("budget", "1").stdout
    site.model.script = [error(400)] * 3
    site.run("run", "--once")
    assert "Put 1 event back" in site.run("events", "--retry").stdout
    site.run("run", "--once")
    assert site.run("chat").stdout.endswith("\nok\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stauts"], "did you mean status?"),
        (["emit"], "TYPE"),
        (["emit", "a", "--level", "high"], "urgent"),
        (["emit", "a", "-"], "1 MB"),
        (["emit", "a", os.fsdecode(b"\xff")], "UTF-8"),
        (["sleep", "--until", "25"], "not a time of day"),
        (["status", "--agent", "scout"], "no agent"),
        (["say", " "], "empty"),
    ],
)
def test_a_wrong_call_exits_2_with_one_line(site, arguments, words):
    [line] = site.run(*arguments, code=2, input="x" * 1_000_001).stderr.splitlines()
    assert words in line


def test_home_may_stand_before_or_after_the_command(site):
    other = str(site.root / "other")
    site.run("--home", other, "pause")
    assert site.json("status", "--home", other)["paused"]
    assert not site.home.exists()


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "wakeful", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, env={}, check=True)
    assert "approvals" in done.stdout
    assert "pydantic" not in done.stderr and "sqlalchemy" not in done.stderr


@pytest.mark.slow
def test_chat_takes_a_long_paste_and_stop_while_the_model_hangs(site):
    site.configure(telegram=False).model.script = [hang()]
    screen = Screen(site, "chat")
    screen.expect(">")
    screen.type("\x1b[200~" + "word " * 1200 + "\nTHE END\x1b[201~\r")
    screen.expect("Thinking")
    assert until(lambda: site.model.requests)[0].last.endswith("word \nTHE END")
    screen.type("/stop\r")
    screen.expect("Stopped turn 1.")
    screen.type("/quit\r")
    assert screen.process.wait(60) == 0


def test_sleep_and_wake_work_without_a_daemon(site):
    site.configure(mind=None, telegram=False)
    assert "Asleep until" in site.run("sleep", "--for", "2 hours", "--reason", "writing").stdout
    assert "next digest" in site.run("emit", "mail", "hello").stderr
    assert "(writing)" in site.run("status").stdout
    assert "mail: hello" in site.run("wake").stdout


def test_rules_test_names_the_rule_and_what_each_state_would_do(site):
    site.configure(rules=[{"match": {"type": "ci.*"}, "level": "normal"}])
    said = site.run("rules", "test", "ci.failed", "--expect", "urgent", code=1).stdout
    assert 'rule 1: { type = "ci.*" }' in said
    assert re.search("sleep +held for the digest", said) and re.search("paused +waits", said)
    report = site.json("rules", "test", "vip/ann")
    assert report["rule"].startswith("built-in rule 1")
    assert (report["states"]["paused"], report["reminders"][0]) == ("relayed as it came", "15m")


@pytest.mark.parametrize(
    "words",
    [
        *("status", "why", "poke", "emit thing", "jobs", "checks", "plan", "plan retry"),
        *("jobs run report", "jobs cancel r1", "forget Rex --yes", "sleep", "wake", "stop"),
        *("say /status", "say /why", "say /poke"),
    ],
)
def test_a_command_opens_no_file_under_the_write_lock(world, monkeypatch, words):
    world.start(jobs={"report": {"every": "1h", "prompt": "Report"}})
    world.write("MEMORY.md", "The dog is Rex")
    world.tell("/remind in 20m tea")
    world.kill()
    monkeypatch.setattr("wakeful.cli.logs.begin", lambda _: None)
    # The one exception: `changing` writes to the daemon's pipe, which cannot block.
    monkeypatch.setattr("wakeful.runtime.process.lock.nudge", lambda *_: None)
    done = CliRunner().invoke(wakeful, ["--home", str(world.home), *words.split()])
    assert done.exit_code == 0, done.exception
    assert not world.faults
