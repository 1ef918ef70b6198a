"""Commands are quick beside a daemon, never depend on it, and report what is so."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from subprocess import PIPE

import pytest

from benchmarks import commands as benchmark
from tests.support.model import call, hang
from tests.support.process import Site, until
from wakeful.cli.main import COMMANDS
from wakeful.runtime.controls.table import BUTTONS, IN_CHAT
from wakeful.runtime.reports import plan as plan_report
from wakeful.runtime.undo import take_back

slow = pytest.mark.slow
LIBRARIES = {"sqlalchemy", "pydantic", "asyncio"}
ENGINE = {
    *("pydantic_ai", "httpx2", "h11", "starlette", "alembic", "genai_prices"),
    *("wakeful.tools.catalogue", "wakeful.runtime.engine"),
}


@pytest.fixture
def site():
    """Gives a home whose path is short enough for a socket, as pytest's may not be."""
    with tempfile.TemporaryDirectory(dir="/tmp") as root, closing(Site(root)) as site:
        yield site.configure(telegram=False, batching={"window": "0"})


def loaded_by(site, words, input=""):
    """Runs a command, and returns its output and the modules that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "wakeful", *words.split()]
    done = subprocess.run(command, env=site.env, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-1000:]
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@slow
def test_beside_a_daemon_the_everyday_commands_load_no_large_library(site):
    site.start()
    for words, expected in {
        "say hi": "ok",
        "say /cost": "1 request",
        "pause --for 1h": "Paused until",
        "status": "running, healthy",
        "status --json": '"paused": true',
        "emit ci.failed - --id e1": "e1",
        "events": "ci.failed: caf\N{LATIN SMALL LETTER E WITH ACUTE}",
        "why e1": "It is waiting",
        "turns": "message",
        "cost": "Today",
        f"budget --home {site.home}": "is left",
        "--agent main jobs": "No jobs",
        "checks": "No checks",
        "sleep": "Asleep",
        "stop": "No turn",
        "resume": "Resumed",
    }.items():
        output, modules = loaded_by(site, words, "caf\N{LATIN SMALL LETTER E WITH ACUTE}")
        assert expected in output and not modules & LIBRARIES, words


@pytest.mark.parametrize("words", ["status", "emit ci.failed", "events", "pause"])
def test_with_no_daemon_the_everyday_commands_load_neither_engine_nor_tools(site, words):
    _, modules = loaded_by(site, words)
    assert "sqlalchemy" in modules and not modules & ENGINE


@slow
def test_a_command_that_reads_nothing_leaves_no_sign_of_a_crash(site):
    site.run("rules")
    assert [path.name for path in site.home.glob("state.db*")] == ["state.db"]


@slow
def test_mistakes_help_and_long_work_come_out_the_same_beside_a_daemon(site):
    def outcomes():
        wrong = ("why nothing", "status --agent nobody", "pause --for", "events --limt 2", "emit")
        done = [site.run(*words.split(), code=2) for words in wrong]
        done += [site.run(*words.split()) for words in ("say -h", "events --json", "plan retry")]
        return [(one.stdout, one.stderr) for one in done]

    alone = outcomes()
    site.start()
    assert outcomes() == alone
    assert "sqlalchemy" in loaded_by(site, "events --json")[1]
    assert "of $7.00" in site.run("budget", "2").stdout
    assert "Usage" not in site.log and "Traceback" not in site.log


@slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_say_gets_one_answer_to_one_message_if_the_daemon_ends_meanwhile(site, ending):
    site.start().model.script = [hang(), "the answer"]
    say = site.spawn("say", "-", stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True)
    say.stdin.write("a question")
    say.stdin.close()
    until(lambda: site.model.requests)
    site.daemon.send_signal(ending)
    assert (say.stdout.read(), say.stderr.read(), say.wait()) == ("the answer\n", "", 0)
    assert [event["text"] for event in site.json("events")] == ["a question"]


@slow
def test_an_answer_is_kept_if_say_is_killed_before_it_comes(site):
    site.start().model.script = [call("read", seconds=1, path="."), "the answer"]
    say = site.spawn("say", "a question")
    until(lambda: site.model.requests)
    say.kill()
    until(lambda: site.json("status")["outbox"]["undelivered"])
    assert "the answer" in site.run("chat").stdout


@slow
def test_a_frozen_daemon_neither_holds_a_command_nor_repeats_it(site):
    site.start().daemon.send_signal(signal.SIGSTOP)
    site.run("emit", "ci.failed", "--level", "log")
    site.run("pause")
    site.run("resume")
    site.daemon.send_signal(signal.SIGCONT)
    assert not site.json("status")["paused"] and len(site.json("events")) == 1


@slow
def test_the_daemon_takes_commands_only_from_who_can_write_in_the_home(site):
    def greeting(*handles):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(site.home / ".commands"))
            socket.send_fds(connection, [b"\n"], handles)
            for handle in handles:
                os.close(handle)
            return connection.recv(100)

    pipe = site.start().home / ".nudge"
    assert greeting(os.open(pipe, os.O_WRONLY))
    assert not greeting()
    assert not greeting(os.open(os.devnull, os.O_WRONLY))
    assert not greeting(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))


@slow
def test_a_home_too_deep_for_a_socket_works_all_the_same(tmp_path):
    with closing(Site(tmp_path / ("deep" * 30))) as site:
        site.configure(telegram=False).start()
        assert site.run("say", "hi").stdout == "ok\n"


@slow
def test_a_turn_counts_as_running_only_while_some_process_runs_it(site):
    site.model.script = [hang()]
    say = site.spawn("say", "hi")
    until(lambda: site.model.requests)
    assert "has run for" in site.run("status").stdout
    say.kill()
    say.wait()
    for words in (["status"], ["why"], ["why", "t1"]):
        said = site.run(*words).stdout
        assert "cut off" in said and "has run for" not in said and "It is running" not in said
    assert site.json("status")["turns"] == []
    assert site.json("turns")[0]["outcome"] == "cut_off"


@slow
def test_a_piped_chat_prints_what_comes_while_its_input_is_idle(site):
    site.start()
    with (site.root / "chat").open("w") as output:
        chat = site.spawn("chat", stdin=PIPE, stdout=output, text=True)
    print("/remind in 2s tea", file=chat.stdin, flush=True)
    until(lambda: (site.root / "chat").read_text().count("tea") == 2)
    chat.stdin.close()
    assert chat.wait(60) == 0
    assert not site.json("status")["outbox"]["undelivered"]


@pytest.mark.parametrize(
    ("answer", "word"),
    [(call("finish", status="blocked"), "blocked"), ("I gave up", "failing"), (hang(), "stopped")],
)
def test_the_plan_says_why_a_task_waits(world, answer, word):
    world.start().model.default = answer
    world.write("PLAN.md", "- [ ] Renew the domain\n")
    world.until(lambda: world.model.requests, 1800, 5)
    world.run(5)
    world.tell("/stop")
    with world.agent.store.read() as tx:
        [task] = plan_report.tasks(tx, world.agent.plan_files.read(tx.now))
    counts = world.status()["plan"]
    assert task.state == word
    assert (counts["failing"], counts["blocked"]) == (word == "failing", word == "blocked")


def test_stop_passes_a_slow_command_and_slow_ones_keep_their_order(world, monkeypatch):
    async def slowly(*arguments):
        await asyncio.sleep(100)
        return await undo(*arguments)

    undo = take_back.undo
    monkeypatch.setattr(take_back, "undo", slowly)
    world.start().use("write", path="wiki/note.md", content="A note")
    assert not world.tell("/undo", wait=5) and not world.tell("/diff", wait=5)
    assert world.tell("/stop", wait=5) == ["No turn is running."]
    world.run(120)
    undone, diff = world.telegram.texts[-2:]
    assert "note.md" in undone and "No turn has made changes" in diff


def test_the_benchmark_leaves_out_no_command_or_route():
    assert {command.split()[0] for command in benchmark.shell_commands()} == set(COMMANDS)
    assert {text.split()[0][1:] for text in benchmark.chat_commands()} == set(IN_CHAT)
    requests = list(benchmark.requests())
    assert {body.get("do") for _, _, body in requests if body} >= set(BUTTONS)
    assert not [address for _, address, _ in requests if "{" in address]
