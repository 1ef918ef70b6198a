"""`wakeful simulate`, and its baselines."""

import json
import re
import signal
import subprocess
import time

import httpx2
import pytest

from tests.support.virtual import MINUTE
from wakeful.config.load import parse_agents
from wakeful.domain.errors import BadInput
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.intake.accept import check_events
from wakeful.sim import baselines, simulation, trace
from wakeful.sim.baselines import Input, Model

NOON = 1_781_085_600


def played(tmp_path, lines, settings=""):
    text = "\r\n".join(json.dumps(line | {"at": NOON + line["at"]}) for line in lines)
    (path := tmp_path / "trace.jsonl").write_text(f"\ufeff{text}\r\n\r\n")
    parsed = parse_agents(f"timezone = 'Europe/Berlin'\n{settings}")["main"]
    return simulation.simulate(
        trace.from_file(path, parsed.zone), parsed, simulation.Belongings(), 6, 1
    )


def said(at, sender="ann"):
    return {"at": at, "type": "message", "sender": sender, "text": "hello"}


def test_replies_are_counted_from_the_last_message_that_they_cover(tmp_path):
    report = played(
        tmp_path, [said(100, 7), said(0), said(1), {"at": 50, "type": "message", "level": "log"}]
    )
    assert [report[name] for name in ("messages", "replies", "folded", "unanswered")] == [
        3,
        2,
        1,
        0,
    ]
    assert report["reply_seconds"] == {"mean": 7, "median": 7, "p95": 8}
    assert report["model_requests"] == 3 and report["assumed_price"]


def test_a_rule_that_hides_an_urgent_event_and_a_spent_budget_show(tmp_path):
    lines = [{"at": 0, "type": "fire", "level": "urgent"}, said(10)]
    usual = played(tmp_path, lines)
    assert (usual["missed_urgent"], usual["interruptions"], usual["urgent_seconds"]["mean"]) == (
        0,
        1,
        6,
    )
    worse = played(
        tmp_path, lines, "budget.daily_usd = 0\n[[rules]]\nmatch.type = '*'\nlevel = 'log'"
    )
    assert (worse["missed_urgent"], worse["unanswered"], worse["estimated_usd"]) == (1, 1, 0)


def test_the_baselines_wake_as_they_are_described():
    model, inputs = (
        Model(6, lambda _: 1, 0),
        [Input(10, 1, "a"), Input(20, 1, "a"), Input(2000, 1, urgent=True)],
    )
    fixed = baselines.fixed(inputs, model, 0, 3600)
    assert (fixed.turns, fixed.requests, fixed.waits, fixed.urgent) == (12, 13, [286], [106])
    adaptive = baselines.adaptive(inputs, model, 0)
    # Woken at 10, done at 41; empty looks at 101, 1001 and 1901; the event is found at 2801.
    assert (adaptive.turns, adaptive.waits, adaptive.urgent) == (2, [21], [822])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"type": "a"}', 'line 1: "at" needs a time'),
        ('{"type": "a", "at": "2026-01-01"}\n[', "line 2: .*JSON object"),
        ("\n", "needs from 1"),
    ],
)
def test_a_bad_trace_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "t").write_text(text)
    with pytest.raises(BadInput, match=message):
        trace.from_file(tmp_path / "t", parse_agents("")["main"].zone)


def test_history_is_replayed_under_other_settings_and_nothing_real_is_touched(world, site):
    world.epoch = time.time() - 3600
    checks = {"c": {"run": "echo ran >> ran", "every": "10m"}}
    world.start().tell("hello")
    for _ in range(5):
        world.emit("thing")
        world.run(2 * MINUTE)
    world.kill()
    site.configure(checks=checks)
    before = {path: path.read_bytes() for path in site.home.rglob("*") if path.is_file()}
    report = site.json(
        "simulate", "--history", "1d", "--set", "batching.gap=0", "--set", "batching.max_gap=0s"
    )
    assert (
        report["messages"],
        report["events"],
        report["by_cause"]["normal"]["model_requests"],
    ) == (1, 5, 5)
    assert before == {path: path.read_bytes() for path in site.home.rglob("*") if path.is_file()}
    assert not site.model.requests and not site.telegram.calls
    assert "did you mean gap" in site.run("simulate", "--set", "batching.gpa=1m", code=2).stderr


@pytest.mark.slow
def test_a_made_up_week_takes_far_fewer_requests_than_either_loop_and_misses_nothing(site):
    report = site.json("simulate")
    fixed, adaptive = (one["model_requests"] for one in report["baselines"].values())
    assert report["model_requests"] <= min(0.3 * fixed, 0.45 * adaptive)
    assert (report["urgent_events"], report["missed_urgent"], report["unanswered"]) == (14, 0, 0)
    assert not site.home.exists()


@pytest.mark.slow
def test_the_demo_plays_its_day_with_no_key_and_serves_the_dashboard(site):
    demo, shown = site.spawn("demo", stdout=subprocess.PIPE, text=True), ""
    while not (link := re.search(r"http://[\d.:]+", shown)):
        line = demo.stdout.readline()
        assert line
        shown += line
    for words in (
        "a script stands in",
        "The night (",
        "It is in wiki/hosting.md",
        "Slept 1h30m",
        "2 items need you",
        "The deploy failed",
        "Resolved",
    ):
        assert shown.count(words) == 1
    assert httpx2.get(f"{link[0]}/healthz", trust_env=False).status_code == 200
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0 and not site.home.exists()


def test_history_meets_the_rules_on_sources_and_keys_as_it_really_did(world):
    hooks = {"grafana": {"kind": "alertmanager", "secret_env": "HOOK"}}
    rules = [
        {"match": {"source": "grafana"}, "level": "log"},
        {"match": {"key": "shop:*"}, "level": "urgent"},
    ]
    world.start(
        telegram=False,
        secrets={"HOOK": "made-up-secret"},
        rules=rules,
        channels={"webhooks": hooks},
    )
    alerts = check_events(world.agent, [{"type": "alert"}], "grafana")
    world.do(lambda tx, _: tx.accept_events(alerts))
    world.emit("alert", key="shop:db")
    world.run(MINUTE)
    past = world.do(lambda tx, _: trace.from_history(tx, 3600))
    report = simulation.simulate(past, world.agent.settings, simulation.Belongings(), 6, 1)
    assert (report["events"], report["urgent_events"], [*report["by_cause"]]) == (2, 1, ["urgent"])


def test_a_command_is_obeyed_and_counts_for_no_column(tmp_path):
    report = played(tmp_path, [said(0) | {"text": "/pause"}, said(60)])
    assert (report["messages"], report["unanswered"], report["model_requests"]) == (1, 1, 0)
    assert report["baselines"]["adaptive"]["model_requests"] == 1


def test_ids_are_each_senders_own_and_a_held_message_counts_as_late(tmp_path):
    lines = [said(1, "a") | {"id": 1}, said(1, "b") | {"id": 1}, said(3600, "a")]
    report = played(tmp_path, [said(0) | {"text": "/pause 1h"}, *lines])
    assert (report["messages"], report["late"], report["unanswered"]) == (3, 2, 0)


def test_a_rule_that_hides_a_failed_deploy_is_a_miss(tmp_path):
    hidden = "[[rules]]\nmatch.type = 'deploy.*'\nlevel = 'log'"
    assert played(tmp_path, [{"at": 0, "type": "deploy.failed"}], hidden)["missed_urgent"] == 1


def test_history_has_a_pause_for_as_long_as_it_really_lasted(world):
    world.start().tell("/pause")
    world.do(controls.resume)
    world.tell("first")
    past = world.do(lambda tx, _: trace.from_history(tx, 3600))
    report = simulation.simulate(past, world.agent.settings, simulation.Belongings(), 6, 1)
    assert (report["messages"], report["unanswered"], report["late"]) == (1, 0, 0)


def test_a_stamped_plan_recurs_and_set_reaches_the_agents_own_table(site):
    site.configure(agents={"main": {"budget": {"daily_usd": 5}}, "scout": {}})
    stamp = time.strftime("%Y-%m-%d %H:%M", time.gmtime(time.time() - 86400))
    site.workspace.mkdir(parents=True, exist_ok=True)
    (site.workspace / "PLAN.md").write_text(f"- Scan [every: 6h] [last: {stamp} | ✅]\n")
    lines = [{"at": NOON + at, "type": "a", "level": "log"} for at in (0, 13 * 3600)]
    lines.append({"at": NOON, "type": "a", "agent": "scout"})
    (path := site.root / "trace").write_text("\n".join(map(json.dumps, lines)))
    report = site.json("simulate", path)
    assert (report["events"], report["by_cause"]["plan"]["model_requests"]) == (2, 3)
    assert not site.json("simulate", path, "--set", "budget.daily_usd=.0")["model_requests"]
