"""Workers of a fleet, as real processes on a real PostgreSQL and a real Temporal."""

import json
import threading
from itertools import islice
from subprocess import DEVNULL, PIPE

import httpx2
import pytest
import tomlkit
from dotenv import dotenv_values

from tests.fleet.workers import echo, owner_of
from tests.support.model import Answer, call, hang
from tests.support.process import until
from tests.support.settings import KEY
from tests.support.telegram import TOKEN

pytestmark = pytest.mark.outside


def other_than(fleet, worker):
    return next(one for one in fleet.workers if one is not worker)


def test_an_agent_is_loaded_only_while_it_has_work(fleet):
    fleet.configure(agents=3).add(2)
    fleet.at_rest()
    assert fleet.model.requests == []
    assert fleet.tell("one", "a1")["chat_id"] == 10_001
    assert fleet.site.run("say", "word-two", "--agent", "a2").stdout == "got word-two\n"
    assert fleet.holder("main") is None

    def served():
        return sum(one["agents"] for one in fleet.site.json("status")["workers"])

    until(lambda: served() == 2)
    status = fleet.site.json("status")
    assert status["healthy"], status["problems"]
    assert {one["name"] for one in status["workers"]} == {one.name for one in fleet.workers}
    assert sum(one["listeners"] for one in status["workers"]) == 1
    assert f"Worker {fleet.workers[0].name}: serving" in fleet.site.run("status").stdout

    for history in fleet.temporal.histories(fleet.name):
        stored = b"".join(event.SerializeToString() for event in history.events).decode("latin-1")
        assert not any(private in stored for private in ("word-", TOKEN, KEY, fleet.url))

    for worker in fleet.workers:
        worker.stop()
    status = fleet.site.json("status")
    assert (status["running"], status["next"]) == (False, "wakeful worker")
    assert fleet.sql("SELECT agent FROM duties WHERE worker IS NOT NULL") == []


def test_what_is_sent_while_no_worker_runs_is_kept(fleet):
    site = fleet.configure().site
    assert "wakeful worker" in site.run("run", code=1).stderr
    assert "`wakeful worker` starts it" in site.run("why").stdout
    assert "worker" in site.run("service", "print").stdout
    assert "kept" in site.run("say", "word-early", code=1).stderr
    assert fleet.model.requests == []
    fleet.add()
    until(lambda: fleet.sql("SELECT text FROM outbox") == [("got word-early",)])


def test_an_agent_at_rest_wakes_for_its_deadline_an_edit_and_new_settings(fleet):
    site = fleet.configure(agents=3).site
    fleet.add()
    fleet.at_rest()
    # Sooner than this, the worker would wait for the job and not give the agent up.
    jobs = {"jobs": {"tea": {"every": "40s", "message": "word-tea"}}}
    fleet.configure(agents=4, **jobs)
    until(lambda: fleet.sql("SELECT name FROM routines") == [("tea",)])
    fleet.at_rest()
    cups = len(fleet.answers("tea"))
    assert fleet.tell("new", "a3")["chat_id"] == 10_003
    fleet.configure(agents=5, **jobs)
    assert site.run("say", "word-first", "--agent", "a4").stdout == "got word-first\n"
    site.run("pause", "--agent", "a4")
    assert "Paused" in site.run("say", "word-held", "--agent", "a4").stdout

    (site.home / "agents/a1/HEARTBEAT.md").write_text("- Check the word-disk\n")
    until(lambda: any("word-disk" in request.text for request in fleet.model.requests))
    until(lambda: len(fleet.answers("tea")) > cups)


def test_workers_go_on_as_a_fleet_when_its_table_is_removed(fleet):
    site = fleet.configure(agents=2).site
    worker = fleet.add(2)
    fleet.at_rest()
    saved = site.home / "wakeful.toml"
    settings = tomlkit.parse(saved.read_text())
    del settings["fleet"]
    saved.write_text(tomlkit.dumps(settings))
    until(lambda: all("[fleet] has changed" in text for text in fleet.telegram.texts or [""]))
    assert site.run("say", "word-still", "--agent", "a1").stdout == "got word-still\n"
    assert "[fleet] has changed" in site.run("status").stdout
    assert len(fleet.telegram.texts) == 1
    assert f"[{worker.name}]" in site.run("logs").stdout
    assert "of a1 (message): done" in site.run("logs").stdout


def test_an_event_whose_signal_was_lost_is_handled(fleet):
    worker = fleet.configure().add()
    fleet.at_rest()
    listening = "SELECT pid FROM pg_stat_activity WHERE query LIKE '%; LISTEN wakeful'"
    listening += " AND datname = current_database()"
    worker.freeze()
    assert fleet.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM ({listening})") == [(True,)]
    fleet.site.run("emit", "deploy.failed", "word-lost")
    worker.thaw()
    until(lambda: any("word-lost" in request.text for request in fleet.model.requests))


def test_a_follow_up_and_stop_reach_a_turn_on_another_worker(fleet):
    fleet.configure(agents=12).add(2)
    fleet.model.default = hang()
    for number, agent in enumerate(fleet.agents, 1):
        fleet.write(f"{agent}first", agent)
        until(lambda number=number: len(fleet.model.requests) == number)
        if fleet.holder(agent) is not fleet.holder("listener"):
            break
        fleet.telegram.write("/stop", sender=owner_of(agent))
    assert fleet.holder(agent) is not fleet.holder("listener")
    fleet.write("second", agent)
    until(lambda: "word-second" in fleet.model.requests[-1].text)
    fleet.telegram.write("/stop", sender=owner_of(agent))
    outcomes = f"SELECT outcome FROM turns WHERE agent = '{agent}' ORDER BY id"
    until(lambda: fleet.sql(outcomes) == [("restarted",), ("stopped",)])


def _said(text):
    return {"do": "say", "text": text}


def test_any_worker_serves_the_api_the_dashboard_and_previews(fleet):
    fleet.configure(agents=2).add(2)
    fleet.tell("hello", "a1")
    other = other_than(fleet, fleet.holder("a1"))
    event = {"agent": "a1", "type": "deploy.failed", "text": "word-posted"}
    assert fleet.call(other, "POST", "/v1/events", json=event).status_code == 202
    until(lambda: any("word-posted" in request.text for request in fleet.model.requests))
    assert fleet.call(other, "GET", "/dashboard/now?agent=a1").json()["agent"] == "a1"
    assert 'agent="main"' in fleet.call(other, "GET", "/metrics").text
    assert fleet.call(other, "GET", "/healthz").text == "ok\n"

    until(lambda: not fleet.sql("SELECT id FROM turns WHERE outcome IS NULL"))
    fleet.model.script = [Answer('éé"éé" ' * 1000 + "the end. " * 200, pace=0.004)]
    token = dotenv_values(fleet.site.home / ".env")["WAKEFUL_CONTROL_TOKEN"]
    options = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False, "timeout": 60}
    with httpx2.stream("GET", f"{other.url}/dashboard/previews?agent=a1", **options) as stream:
        fleet.call(other, "POST", "/dashboard/act?agent=a1", json=_said("write"))
        # A comment comes first, and again whenever there has been no preview for a while.
        lines = islice(filter(None, stream.iter_lines()), 1, None)
        frames = (json.loads(line.removeprefix("data:")) for line in lines)
        previews = list(iter(lambda: next(frames), None))
    assert any("the end" in json.dumps(preview) for preview in previews)


def test_a_worker_that_thaws_commits_nothing_for_the_turn_that_it_had(fleet):
    fleet.configure().add(2)
    answered = threading.Event()
    note = call("write", path="late.md", content="from the frozen worker")
    note.gate = answered
    fleet.model.script = [note]
    fleet.write("once")
    until(lambda: fleet.model.requests)
    frozen = fleet.holder("main")
    frozen.freeze()
    answered.set()
    until(lambda: fleet.answers("once"))
    frozen.thaw()
    until(lambda: "main has moved to another worker" in frozen.log)
    fleet.tell("after")
    assert len(fleet.answers("once")) == 1
    assert len(fleet.model.requests) == 3
    assert not (fleet.site.workspace / "late.md").exists()
    outcomes = fleet.sql("SELECT outcome FROM turns ORDER BY id")
    assert outcomes == [("interrupted",), ("done",), ("done",)]
    assert fleet.sql("SELECT state FROM ledger ORDER BY id")[0] == ("estimated",)


def test_a_worker_that_is_told_to_stop_hands_its_turn_over(fleet):
    fleet.configure().add(2)
    fleet.model.script = [hang()]
    fleet.write("moved")
    until(lambda: fleet.model.requests)
    fleet.holder("main").stop()
    until(lambda: fleet.answers("moved"))
    assert fleet.sql("SELECT max(crashes) FROM events") == [(0,)]


def test_a_total_budget_holds_across_workers_and_is_not_refused_for_what_is_only_reserved(fleet):
    # A request's worst case is about $0.80, and its real cost is $0.10.
    mind = {"price": {"input": 0.001, "output": 100}, "max_output_tokens": 8000}
    fleet.configure(agents=12, mind=mind, total={"daily_usd": 2.5}).add(2)
    fleet.at_rest()
    fleet.model.default = lambda request: Answer(
        echo(request), seconds=0.3, usage=(100, min(1000, request.limit))
    )
    for agent in fleet.agents:
        fleet.write(f"{agent}first", agent)
    until(lambda: all(fleet.answers(f"{agent}first") for agent in fleet.agents), 120)
    assert len({fleet.holder(agent) for agent in fleet.agents}) == 2

    # Now each request costs all that it may, and together they would pass the total.
    before = len(fleet.model.requests)
    fleet.model.default = lambda request: Answer("ok", seconds=0.3, usage=(100, request.limit))
    for agent in fleet.agents:
        fleet.write(f"{agent}second", agent)
    until(lambda: len(fleet.telegram.sent) >= 2 * len(fleet.agents), 120)
    assert any("budget" in text for text in fleet.telegram.texts)
    billed = [min(1000, request.limit) for request in fleet.model.requests[:before]]
    billed += [request.limit for request in fleet.model.requests[before:]]
    assert 1.5 < sum(billed) * 100 / 1e6 <= 2.5


def test_a_turn_goes_on_and_input_is_kept_while_temporal_is_away(own_fleet):
    fleet, site = own_fleet.configure(agents=2), own_fleet.site
    fleet.add(2)
    fleet.at_rest()
    answered = threading.Event()
    fleet.model.script = [Answer("got word-slow", gate=answered)]
    fleet.write("slow")
    until(lambda: fleet.model.requests)
    fleet.temporal.stop()
    until(lambda: any("Temporal at" in problem for problem in site.json("status")["problems"]))
    until(lambda: all(one["problem"] for one in site.json("status")["workers"]))
    assert "Your message is kept" in site.run("say", "word-kept", "--agent", "a1").stdout
    assert "Temporal at" in site.run("why", "--agent", "a1").stdout
    assert "cannot be used (Connection refused). Start it" in site.run("doctor", code=1).stdout
    fleet.temporal.start()
    until(lambda: ("got word-kept",) in fleet.sql("SELECT text FROM outbox"))
    answered.set()
    until(lambda: fleet.answers("slow"))
    assert fleet.sql("SELECT outcome FROM turns WHERE agent = 'main'") == [("done",)]


def test_the_fleet_goes_on_after_temporal_has_lost_its_workflows(own_fleet):
    fleet = own_fleet.configure(agents=2)
    fleet.add(2)
    fleet.at_rest()
    until(lambda: fleet.holder("listener"))
    fleet.temporal.forget_everything()
    fleet.holder("listener").kill()
    fleet.tell("found", "a1")


def test_input_is_refused_while_the_database_is_away(own_fleet):
    fleet, site = own_fleet.configure(), own_fleet.site
    worker = fleet.add()

    def stop_database(_):
        fleet.telegram.faults.clear()
        fleet.postgres.stop()

    # It goes away between the sending of a reply and the record of that.
    fleet.telegram.faults["sendMessage"] = stop_database
    fleet.tell("before")
    event = {"type": "deploy.failed", "text": "word-posted"}
    assert fleet.call(worker, "POST", "/v1/events", json=event).status_code == 503
    assert "is unreachable" in site.run("status", code=1).stderr
    fleet.write("during")
    until(lambda: any("I cannot work or answer" in text for text in fleet.telegram.texts), 90)
    late = site.spawn("worker", "--port", "0", stdout=DEVNULL, stderr=PIPE, text=True)
    assert "tries again" in late.stderr.readline()
    fleet.postgres.start()
    until(lambda: fleet.answers("during"))
    assert len(fleet.answers("before")) == 1
    until(lambda: len(site.json("status")["workers"]) == 2)
