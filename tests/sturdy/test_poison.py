"""Work that fails every turn, or kills the daemon, is set aside. An outage sets nothing aside."""

import random
import sys

import httpx2
import pytest

from tests.support import streams
from tests.support.minds import SMALL_AGENT, mind, script
from tests.support.model import Answer, call, error, hang
from tests.support.process import until
from tests.support.virtual import DAY, HOUR, MINUTE
from wakeful.domain.errors import StoreError
from wakeful.runtime.controls import actions, chat
from wakeful.store.ledger import Ledger


def dropped(_):
    raise httpx2.RemoteProtocolError("Server disconnected without sending a response.")


FAILURES = {
    "500": error(500),
    "overloaded": error(529, "Overloaded", retry_after="3"),
    "firewall": error(403, "Blocked"),
    "dropped": dropped,
    "timeout": hang(),
}
slow = pytest.mark.slow


def poisoned(world, failure=FAILURES["500"], **tables):
    world.start(**tables).model.refusals = [lambda r: failure if "POISON" in r.text else None]
    return world


def tries(world):
    return sum("POISON" in request.text for request in world.model.requests)


def set_aside(world):
    return [event.text for event in world.events() if event.state == "set_aside"]


def notices(world, words="I set aside"):
    return [text for text in world.telegram.texts if words in text]


# Requests that fail


@pytest.mark.parametrize(
    "failure", ["500", *(pytest.param(name, marks=slow) for name in list(FAILURES)[1:])]
)
def test_a_message_that_always_fails_is_set_aside_and_the_next_is_answered(world, failure):
    poisoned(world, FAILURES[failure]).tell("POISON", wait=5)
    world.telegram.write("hello")
    world.until(
        lambda: "ok" in world.telegram.texts, 11 * MINUTE if failure == "timeout" else 30, 1
    )
    world.run(HOUR)
    assert set_aside(world) == ["POISON"]
    assert len(notices(world, 'I set aside your message "POISON"')) == 1
    assert tries(world) <= {"timeout": 3, "dropped": 5}.get(failure, 10)
    assert world.tell("and now?") == ["ok"]
    assert not any("failing" in problem for problem in world.status()["problems"])


@slow
def test_tries_that_are_dear_are_few(world):
    poisoned(world, dropped, mind={"price": {"input": 5, "output": 25}}).tell("POISON", wait=120)
    assert set_aside(world) == ["POISON"]
    assert tries(world) == 3


@slow
def test_one_event_of_a_batch_is_found(world):
    poisoned(world).emit_all(
        [{"type": "a", "text": "POISON" if n == 5 else "x"} for n in range(12)]
    )
    world.run(5 * MINUTE)
    assert [event.text for event in world.events() if event.state != "handled"] == ["POISON"]
    assert len(notices(world)) == 1


@slow
def test_an_event_that_is_updated_faster_than_its_turns_fail_is_found(world):
    poisoned(world, hang())
    for _ in range(8):
        world.emit(text="POISON", key="k")
        world.run(100)
    assert set_aside(world) == ["POISON"]


@slow
def test_a_job_and_a_task_of_the_plan_do_not_hold_up_events(world):
    poisoned(world, jobs={"bad": {"every": "1h", "prompt": "POISON"}})
    world.write("PLAN.md", "- [ ] POISON\n", wait=HOUR + 5 * MINUTE)
    assert notices(world, "I set aside the event job") and notices(world, "I gave up")
    event = world.emit()
    world.run(MINUTE)
    assert world.event(event).state == "handled"


@slow
def test_poison_in_a_tool_result_is_found(world):
    poisoned(world).write("log.txt", "fine\n" * 400 + "POISON")
    read = call("read", path="log.txt")
    world.model.default = lambda r: read if "read the log" in r.last else "ok"
    world.tell("read the log", wait=2 * MINUTE)
    assert set_aside(world) == ["read the log"]
    assert world.tell("hello") == ["ok"]


@pytest.mark.parametrize("status", [400, pytest.param(500, marks=slow)])
def test_poison_in_the_history_costs_the_history_and_no_message(world, status):
    poisoned(world, error(status)).model.script = ["POISON"]
    world.tell("hi")
    notice, answer = world.tell("hello", wait=MINUTE)
    assert "started a new one" in notice and answer == "ok"
    assert world.tell("again") == ["ok"]
    assert "hello" in world.model.requests[-1].text
    assert not set_aside(world)


@slow
def test_an_urgent_event_that_is_relayed_does_not_cost_the_owner_a_message(world):
    poisoned(world).emit(text="POISON", level="urgent")
    world.run(10 * MINUTE)
    assert world.tell("hello", wait=MINUTE)[-1] == "ok"
    assert set_aside(world) == ["POISON"]


@pytest.mark.parametrize("failure", ["500", "dropped", "timeout"])
@pytest.mark.parametrize(
    "seconds", [12, *(pytest.param(n, marks=slow) for n in (1, 7, 15, 40, 400, 700, 4 * HOUR))]
)
def test_an_outage_of_any_length_sets_nothing_aside(world, failure, seconds):
    world.start().model.default = FAILURES[failure]
    world.emit()
    world.tell("one", wait=seconds / 2)
    world.tell("two", wait=seconds / 2)
    world.model.default = "ok"
    world.run(DAY if seconds >= HOUR else 2 * HOUR)
    assert {event.state for event in world.events()} == {"handled"}
    assert not notices(world, "started a new one")


@slow
def test_a_rate_limit_that_only_large_requests_meet_sets_nothing_aside(world):
    poisoned(world, error(429, "Slow down")).tell("POISON", wait=10 * MINUTE)
    assert tries(world) == len(world.model.requests)
    assert not set_aside(world)


@slow
def test_a_provider_that_fails_half_of_all_requests_sets_nothing_aside(world):
    dice = random.Random(0)
    world.start(budget={"daily_usd": 100})
    world.model.default = lambda _: error(529) if dice.random() < 0.5 else "ok"
    for number in range(150):
        world.tell(f"message {number}", wait=5 * MINUTE)
    assert not set_aside(world)


@slow
def test_long_work_that_fails_at_another_step_each_time_is_finished(world):
    steps = [[call("search", text=str(number)), error(500)] for number in range(10)]
    world.start().model.script = [answer for step in steps for answer in step]
    assert world.tell("work", wait=2 * HOUR)[-1] == "ok"
    assert not set_aside(world)


@slow
def test_poison_that_came_during_an_outage_is_found_when_the_owner_writes_after_it(world):
    poisoned(world).model.default = error(503)
    world.tell("POISON", wait=HOUR)
    world.model.default = "ok"
    assert world.tell("hello")[-1] == "ok"
    assert set_aside(world) == ["POISON"]


@slow
@pytest.mark.parametrize("kind", ["metered", "exit 1", "exit 75"])
def test_what_always_fails_an_external_agent_is_set_aside(site, kind):
    agent = script(f"grep -q POISON && {kind}; echo ok")
    if kind == "metered":
        agent = {"kind": "command", "command": SMALL_AGENT, "unconfined": True}
    site.configure(mind=agent)
    site.model.refusals = [lambda r: error(500) if "POISON" in r.text else None]
    site.start()
    site.telegram.write("POISON")
    until(lambda: notices(site), 120)
    site.telegram.write("hello")
    until(lambda: "ok" in site.telegram.texts)


# The owner's way out


def test_stop_drops_what_waits_and_says_so(world):
    poisoned(world).tell("/pause")
    world.tell("POISON")
    world.emit()
    item = world.emit(level="digest")
    for text in ("/stop", "later"):
        world.telegram.write(text)
    world.run(5)
    assert notices(world, "Dropped what waited: 1 message, 1 normal event.")
    assert world.event(item).state == "waiting"
    assert world.tell("/resume")[-1] == "ok"
    assert "later" in world.model.requests[-1].last and tries(world) == 0
    assert world.do(actions.retry, None) == "Put 2 events back in the inbox."


def test_a_stop_from_the_shell_tells_whoever_waits_for_an_answer(world):
    poisoned(world).tell("POISON", wait=5)
    assert world.do(actions.stop).startswith("Dropped what waited: 1 message.")
    world.run(1)
    assert notices(world, "I dropped what you wrote")
    assert world.do(actions.stop) == "No turn is running."


@pytest.mark.parametrize("command", ["/stop", "/new"])
@pytest.mark.parametrize(("failure", "wait"), [("500", 4), ("timeout", 90)])
def test_stop_and_new_free_the_conversation_at_once(world, command, failure, wait):
    poisoned(world, FAILURES[failure]).tell("POISON here", wait=wait)
    assert "--retry" in world.tell(command, wait=1)[0]
    assert world.tell("is it here?", wait=5) == ["ok"]
    assert set_aside(world) == ["POISON here"]


def test_new_keeps_a_message_that_only_waits_for_a_pause_to_end(world):
    world.start().tell("/pause")
    world.tell("hello")
    world.tell("/new")
    assert world.tell("/resume")[-1] == "ok"


# Crashes


def die_on_poison(world, seconds=2 * MINUTE):
    """Kills the daemon whenever the model has been sent the poison, and returns how often."""
    crashes, seen, end = 0, 0, world.now() + seconds
    while world.now() < end:
        world.run(0.5)
        if tries(world) > seen:
            crashes, seen = crashes + 1, tries(world)
            world.restart(down=1)
    return crashes


def test_a_message_that_kills_the_daemon_is_set_aside_and_its_batch_is_answered(world):
    poisoned(world, hang())
    for text in ("one", "POISON", "two"):
        world.telegram.write(text)
    assert die_on_poison(world) == 5
    assert set_aside(world) == ["POISON"]
    assert "Wakeful died each time" in notices(world)[0]
    assert {event.text for event in world.events() if event.state == "handled"} == {"one", "two"}


@slow
def test_a_long_turn_in_the_other_lane_survives_the_crashes(world):
    poisoned(world, hang()).model.default = Answer("ok", seconds=20)
    event = world.emit(level="urgent")
    world.telegram.write("POISON")
    assert die_on_poison(world) == 4
    assert set_aside(world) == ["POISON"]
    assert world.event(event).reason == "turn_done"


@slow
def test_a_task_of_the_plan_that_kills_the_daemon_is_given_up(world):
    poisoned(world, hang(), idle={"after": "1s"}).write("PLAN.md", "- [ ] POISON\n", wait=0)
    assert die_on_poison(world) == 4
    assert notices(world, "I gave up")


@slow
def test_a_digest_whose_turn_kills_the_daemon_goes_out_without_it(world):
    poisoned(world, hang()).tell("/sleep 1h")
    world.emit_all([{"type": "a", "text": f"POISON {number}"} for number in range(8)])
    world.telegram.write("/wake")
    assert die_on_poison(world, 30) == 1
    assert {event.reason for event in world.events() if event.type == "a"} == {"digested"}
    assert notices(world, "POISON")


@slow
def test_an_approved_command_that_kills_the_daemon_is_not_run_again(site):
    site.configure()
    runs = site.home / "runs"
    command = f"echo run >> {runs}; sleep 5"
    site.model.script = [call("shell", command=command, outside=True)]
    site.start()
    site.telegram.write("do it")
    until(lambda: notices(site, "May I"))
    site.telegram.write("/approve 1")
    until(runs.exists)
    site.kill()
    site.start()
    until(lambda: notices(site, "its outcome is unknown"))
    assert runs.read_text() == "run\n"


@slow
def test_a_command_that_kills_the_daemon_is_set_aside(world, monkeypatch):
    runs, obey = [], chat.obey

    def fatal(agent, event):
        if event.text != "/cost":
            return obey(agent, event)
        runs.append(event)
        raise StoreError("the process has died")

    monkeypatch.setattr(chat, "obey", fatal)
    world.start().tell("/cost", wait=1)
    for _ in range(6):
        world.restart().run(1)
    assert len(runs) == 4
    assert notices(world, 'I set aside your command "/cost"')
    assert world.tell("hello") == ["ok"]


@slow
def test_clean_restarts_set_nothing_aside(world):
    world.start().model.default = hang()
    world.telegram.write("hello")
    for _ in range(6):
        world.run(10)
        world.loop.run_until_complete(world.host.close())
        world.restart()
    world.model.default = "ok"
    assert world.tell("still there?", wait=6 * MINUTE)[-1] == "ok"
    assert not set_aside(world) and not any(event.crashes for event in world.events())


@slow
def test_a_daemon_that_dies_soon_after_each_start_sets_nothing_aside(world):
    world.start().model.default = Answer("ok", seconds=4)
    world.telegram.write("hello")
    for _ in range(10):
        world.run(3)
        world.restart(down=10)
    world.run(20)
    assert world.telegram.texts == ["ok"]


@slow
def test_store_errors_set_nothing_aside_and_leave_no_reservation_open(world, monkeypatch):
    def full(*_):
        raise StoreError("the disk is full")

    world.start().model.default = call("read", path="SOUL.md")
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "settle", full)
        patch.setattr("wakeful.store.turns.Calls.begin", full)
        world.tell("hello", wait=4 * MINUTE)
    assert len(world.turns()) > 6
    world.model.default = "ok"
    world.run(MINUTE)
    assert world.telegram.texts[-1] == "ok" and not set_aside(world)
    assert world.do(lambda tx, _: tx.ledger.since(0)).reserved_usd == 0


@slow
def test_a_real_daemon_is_killed_only_four_times(site):
    site.configure()
    site.model.refusals = [lambda r: hang() if "POISON" in r.text else None]
    site.telegram.write("POISON")
    for crashes in range(4):
        site.start()
        until(lambda crashes=crashes: tries(site) > crashes)
        site.kill()
    site.start()
    until(lambda: notices(site))
    assert tries(site) == 4


@slow
@pytest.mark.outside
@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_what_always_fails_a_real_agent_is_set_aside(site, kind):
    site.configure(mind=mind(site, kind))
    site.model.refusals = [lambda r: error(500) if "POISON" in r.text else None]
    site.start()
    site.telegram.write("POISON")
    until(lambda: notices(site), 240)
    site.telegram.write("hello")
    until(lambda: "ok" in site.telegram.texts)


STREAMING_AGENT = """
import json, os, sys, urllib.request
messages = [{"role": "user", "content": sys.stdin.read()}]
body = {"model": os.environ["OPENAI_MODEL"], "stream": True, "messages": messages}
request = urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps(body).encode(),
    {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
)
assert b"[DONE]" in urllib.request.urlopen(request).read()
print("ok")
"""


@slow
def test_a_message_whose_stream_always_breaks_is_set_aside(site, monkeypatch):
    def events(body, request):
        whole = list(as_events(body, request))
        return whole[:1] if "POISON" in str(request["messages"]) else whole

    as_events = streams.AS_EVENTS["/v1/chat/completions"]
    monkeypatch.setitem(streams.AS_EVENTS, "/v1/chat/completions", events)
    command = [sys.executable, "-c", STREAMING_AGENT]
    site.configure(mind={"kind": "command", "command": command, "unconfined": True})
    site.start()
    site.telegram.write("POISON")
    until(lambda: notices(site))
    assert tries(site) <= 4
    site.telegram.write("hello")
    until(lambda: "ok" in site.telegram.texts)


def test_a_later_message_is_not_blamed_for_what_an_earlier_one_has_read(world):
    def answer(request):
        return call("read", path="wiki/p.md") if "read the file" in request.last else "ok"

    poisoned(world).write("wiki/p.md", "POISON")
    world.model.default = answer
    world.tell("read the file", wait=5)
    world.tell("hello", wait=10 * MINUTE)
    assert set_aside(world) == ["read the file"] and "ok" in world.telegram.texts


def test_what_was_set_aside_is_listed_and_tried_again_from_the_chat(world):
    poisoned(world).tell("POISON", wait=10 * MINUTE)
    assert "/retry" in notices(world)[0]
    assert "(set aside) message: POISON" in world.tell("/events")[0]
    world.model.refusals = []
    assert world.tell("/retry", wait=MINUTE) == ["Put 1 event back in the inbox.", "ok"]


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("MEMORY.md", error(500)),
        ("memory/trip.md", error(400)),
        ("skills/kites/SKILL.md", FAILURES["firewall"]),
        pytest.param("SOUL.md", dropped, marks=slow),
        pytest.param("AGENTS.md", hang(), marks=slow),
    ],
)
def test_a_standing_file_that_fails_every_request_is_named_and_left_out(world, name, failure):
    poisoned(world, failure).write("USER.md", "Ada flies kites.")
    world.write(name, "POISON for the greeting")
    world.telegram.write("a greeting")
    world.until(lambda: "ok" in world.telegram.texts, 2 * HOUR, 10)
    [notice] = notices(world, "I work without it")
    assert f"Something in {name.removesuffix('/kites/SKILL.md')} makes" in notice
    before = tries(world)
    assert world.tell("another greeting") == ["ok"] and tries(world) == before
    assert "Ada flies kites." in world.model.requests[-1].text
    assert not set_aside(world) and not world.status()["problems"]


def test_a_file_that_was_left_out_is_tried_again_and_named_only_once(world):
    poisoned(world).write("MEMORY.md", "POISON")
    world.write("USER.md", "POISON too")
    assert world.tell("hello", wait=2 * MINUTE)[-1] == "ok"
    before = tries(world)
    world.restart(down=DAY)
    assert world.tell("hello again", wait=2 * MINUTE)[-1] == "ok"
    assert tries(world) > before and len(notices(world, "I work without it")) == 2
    world.write("MEMORY.md", "Mended")
    assert world.tell("and now?") == ["ok"] and "Mended" in world.model.requests[-1].text
    world.model.refusals = []
    world.tell("/resume")
    assert world.tell("and now?") == ["ok"] and "POISON too" in world.model.requests[-1].text
