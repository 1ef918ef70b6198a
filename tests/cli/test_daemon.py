"""A real daemon process: crashes, signals, a full disk, a damaged store and the HTTP API."""

import itertools
import os
import resource
import shutil
import signal
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.crashing import run_engine
from tests.support.model import call, error, hang
from tests.support.process import until
from tests.support.settings import KEY
from tests.support.telegram import TOKEN, refusal
from wakeful.config.home import Home
from wakeful.runtime.agent import open_agent
from wakeful.runtime.intake.accept import check_events
from wakeful.runtime.state.sleep import fall_asleep


@pytest.mark.parametrize("api", ["openai-chat:test", "anthropic:claude-sonnet-4-6"])
@pytest.mark.slow
def test_a_message_is_answered_after_kill_9_in_mid_request(site, api):
    url = site.url if api.startswith("anthropic") else f"{site.url}/v1"
    site.configure(mind={"model": api, "base_url": url}).start()
    site.model.script = [call("edit", path="a.txt", old="", new="once"), hang(), "answered"]
    update = site.telegram.write("hi")
    until(lambda: len(site.model.requests) == 2 and not site.telegram.updates)
    site.kill()

    site.telegram.deliver(update)
    site.start()
    assert until(lambda: site.telegram.texts) == ["answered"]
    assert '"new":"once"}) -> Saved.' in site.model.requests[2].last
    assert (site.workspace / "a.txt").read_text() == "once"
    cost = site.json("cost")
    assert cost["requests_today"] == len(site.model.requests) == 3
    assert cost["estimated_usd"] > 0
    assert len(site.json("events")) == 1


def test_a_reply_and_an_accepted_event_survive_kill_9(site):
    site.configure().start()
    site.telegram.faults["sendMessage"] = lambda _: "hang"
    site.telegram.write("hi")
    until(lambda: site.telegram.called("sendMessage"))
    assert site.post({"type": "kept", "level": "digest"}).status_code == 202
    site.kill()

    site.telegram.faults.clear()
    site.start()
    assert until(lambda: site.telegram.texts) == ["ok"]
    assert len(site.model.requests) == 1
    assert site.json("status")["waiting"] == {"digest": 1}


@pytest.mark.slow
def test_sigterm_ends_cleanly_and_run_once_does_what_was_left(site):
    site.configure().start()
    site.model.script = [hang()]
    site.telegram.write("hi")
    until(lambda: site.model.requests)
    site.daemon.send_signal(signal.SIGTERM)
    assert site.daemon.wait(60) == 0
    assert "Traceback" not in site.log
    assert [turn["outcome"] for turn in site.json("turns")] == ["interrupted"]

    site.telegram.write("/cost")
    site.run("emit", "thing")
    site.run("run", "--once")
    assert sorted(text[:5] for text in site.telegram.texts) == ["Today", "ok"]
    assert {event["state"] for event in site.json("events")} == {"handled"}
    assert site.telegram.updates == []


def test_a_second_daemon_is_refused_and_a_dead_one_blocks_nothing(site):
    site.configure(mind=None, telegram=False).start()
    assert "already running" in site.run("run", code=1).stderr
    site.kill()
    # Whatever the dead daemon left now names a live process, as after a reboot.
    (site.home / ".lock").write_text(str(os.getpid()))
    assert not site.json("status")["running"]
    assert site.start().json("status")["running"]


@pytest.mark.slow
def test_the_cli_steers_a_running_daemon(site):
    site.configure(telegram=False).start()
    assert site.run("say", "hi").stdout == "ok\n"

    site.model.script = [hang()]
    (site.home / ".wake-now").touch()
    until(lambda: len(site.model.requests) == 2)
    # A half-made edit of the settings must not take the brake away.
    (site.home / "wakeful.toml").write_text("oops")
    assert "old settings stay in force" in site.run("status").stdout
    assert site.run("stop").stdout.startswith("Stopped turn 2. Its events are set aside")
    assert not (site.home / ".wake-now").exists()

    site.model.script = [call("notify", text="All is well")]
    assert site.run("poke").stdout == "Poked. A turn is due now.\n"
    until(lambda: "All is well" in site.log)
    assert site.run("chat").stdout.endswith("\nAll is well\n")
    assert site.json("status")["outbox"]["undelivered"] == 0


@pytest.mark.parametrize("keep", [0, 0.5, 0.999])
def test_a_truncated_store_is_a_loud_error_and_is_left_alone(site, keep):
    site.configure().run("emit", "thing")
    store = site.home / "state.db"
    os.truncate(store, int(store.stat().st_size * keep))
    damaged = store.read_bytes()
    for command in (["run"], ["emit", "other"]):
        assert "is damaged" in site.run(*command, code=1).stderr
    assert store.read_bytes() == damaged


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.slow
def test_a_full_disk_refuses_new_input_and_loses_nothing(site):
    site.configure().start()
    until(lambda: site.telegram.called("getUpdates"))
    assert site.post({"type": "before", "level": "digest"}).status_code == 202

    _, hard = resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE, (4096, hard))
    assert site.post({"type": "refused"}).status_code == 503
    polls = len(site.telegram.called("getUpdates"))
    site.telegram.write("hi")
    until(lambda: len(site.telegram.called("getUpdates")) > polls)
    assert len(site.telegram.updates) == 1

    resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE, (hard, hard))
    until(lambda: "ok" in site.telegram.texts)
    assert [event["type"] for event in site.json("events")] == ["before", "message"]


def test_the_api_takes_events_with_the_token_and_refuses_bad_ones_whole(site):
    site.configure(mind=None, telegram=False).start()
    assert site.post({"type": "a"}, token="").status_code == 401
    assert site.post({"type": "a"}, token="wrong").status_code == 401
    good = {"type": "a", "id": 7, "text": "é", "data": {"n": [1]}, "agent": "main"}
    for bad, status, words in [
        ({"text": "x"}, 400, "event 2: type"),
        ({"type": "a", "levle": "log"}, 400, "did you mean level?"),
        ({"type": "a", "level": "high"}, 400, "'urgent'"),
        ({"type": "a\nb"}, 400, "one line"),
        ({"type": "a", "agent": "other"}, 400, "no agent"),
        ("text", 400, "JSON object"),
        ({"type": "a", "data": "x" * 1_000_001}, 413, "1 MB"),
    ]:
        answer = site.post([good, bad])
        assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text
    for raw in (b"{", b"\xff", b'{"type": "\\ud800"}', b"[" * 100_000):
        assert site.post(content=raw).status_code == 400
    assert site.json("events") == []

    answer = site.post([good, good])
    assert (answer.status_code, answer.json()) == (202, {"ids": ["7", "7"], "duplicates": 1})
    [event] = site.json("events")
    assert (event["text"], event["data"], event["outside"]) == ("é", {"n": [1]}, True)


def test_a_request_over_the_limit_is_refused_before_its_body_is_sent(site):
    site.env["WAKEFUL_TOKEN"] = "from-the-environment"
    site.configure(mind=None, telegram=False).start()
    assert "WAKEFUL_TOKEN" not in (site.home / ".env").read_text()
    with socket.create_connection(("127.0.0.1", int(site.api.rpartition(":")[2])), 60) as client:
        client.sendall(
            b"POST /v1/events HTTP/1.1\r\nHost: x\r\nConnection: close\r\n"
            b"Authorization: Bearer from-the-environment\r\nContent-Length: 25000001\r\n\r\n"
        )
        answer = client.makefile("rb").read()
    assert b" 413 " in answer and b"25 MB" in answer


@pytest.mark.slow
def test_secrets_are_in_no_log_status_or_error(site):
    site.configure().start()
    site.model.default = error(401, f"bad key {KEY}")
    site.telegram.faults["sendMessage"] = lambda _: refusal(502, f"no route to /bot{TOKEN}/send")
    site.telegram.write("hi")
    until(lambda: "not delivered" in site.log)
    assert not site.json("status")["healthy"]
    shown = site.log + site.run("status").stdout + site.run("doctor", code=1).stdout
    assert "HTTP 502" in shown and "HTTP 401" in shown
    site.kill()
    stored = b"".join(path.read_bytes() for path in site.home.glob("state.db*"))
    for secret in (TOKEN, KEY):
        assert secret not in shown and secret.encode() not in stored


@pytest.mark.slow
def test_kill_9_at_each_commit_of_a_digest_loses_and_repeats_nothing(site):
    agent = open_agent(Home(site.configure().home))
    with agent.store.write() as tx:
        fall_asleep(tx, agent.settings, None, "")
        tx.accept_events(check_events(agent, [{"type": "mail"}] * 3))
    agent.store.close()

    for fatal in itertools.count(1):
        home = shutil.copytree(site.home, site.root / f"home-{fatal}")
        site.telegram.sent.clear()
        site.model.requests.clear()
        site.telegram.write("/wake")
        if (code := run_engine(home, fatal)) == 0:
            break
        assert code == -signal.SIGKILL
        with closing(sqlite3.connect(home / "state.db")) as store:
            # Only between Telegram's answer and its record can the outcome not be known.
            unknown = store.execute("SELECT id FROM outbox WHERE state = 'sending'").fetchall()
            repeats = len(site.telegram.sent) if unknown else 0
            assert run_engine(home) == 0
            # A send that was cut off waits out a backoff.
            store.execute("UPDATE outbox SET retry_at = 0")
            store.commit()
            assert run_engine(home) == 0
            [(digest,)] = store.execute("SELECT text FROM outbox WHERE state = 'sent'")
            states = store.execute("SELECT state FROM events WHERE type = 'mail'").fetchall()
        assert "mail (3)" in digest and states == [("digested",)] * 3
        assert set(site.telegram.texts) == {digest}
        assert len(site.model.requests) <= 1
        assert len(site.telegram.sent) == 1 + repeats <= 2
    assert fatal > 8
