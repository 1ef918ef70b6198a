"""Batching the owner's messages, the two lanes, and commands."""

import pytest

from tests.support.model import Answer, call, hang
from tests.support.virtual import HOUR, MINUTE


def after(start, things):
    return [round((t["at"] if isinstance(t, dict) else t.at) - start) for t in things]


def test_it_thinks_at_once_and_speaks_after_the_senders_silence(world):
    start = world.start().now()
    assert world.tell("hi") == ["ok"]
    assert after(start, world.model.requests) == [0]
    assert after(start, world.telegram.sent) == [2]


def test_a_follow_up_restarts_the_turn_and_gets_one_reply(world):
    start = world.start().now()
    world.model.default = lambda request: Answer(request.last[-20:], seconds=6)
    world.tell("first", wait=3)
    [reply] = world.tell("second")
    assert reply.endswith("first\n\nsecond")
    assert after(start, world.model.requests) == [0, 5]
    assert [turn.outcome for turn in world.turns()] == ["restarted", "done"]


@pytest.mark.parametrize(("price", "estimated"), [(1, False), (0, True)])
def test_an_unwanted_request_is_left_to_finish_unless_it_is_free(world, price, estimated):
    world.start(mind={"price": {"input": price, "output": price}})
    world.model.default = Answer("ok", seconds=6)
    world.tell("first", wait=1)
    world.tell("second")
    report = world.cost()
    assert report["requests_today"] == 2
    assert report["input_tokens"] == (100 if estimated else 200)


def test_a_tool_with_effects_waits_and_does_not_run_in_a_restarted_turn(world):
    world.start()
    world.model.script = [call("write", path="a.txt", content="x")]
    world.tell("write it", wait=1)
    assert world.tell("no, do not") == ["ok"]
    assert not (world.workspace / "a.txt").exists()


def test_a_sender_who_writes_in_fragments_gets_the_long_window(world):
    world.start()
    for _ in range(4):
        world.tell("and", wait=5)
    world.run(HOUR)
    start = world.now()
    world.tell("so")
    assert after(start, world.telegram.sent[-1:]) == [15]
    start = world.now()
    world.tell("Is that all?")
    assert after(start, world.telegram.sent[-1:]) == [2]


def test_a_batch_closes_after_thirty_seconds(world):
    start = world.start().now()
    for number in range(40):
        world.tell(f"m{number}", wait=1)
    assert after(start, world.telegram.sent)[0] == 30


def test_a_backlog_larger_than_one_batch_is_answered_whole(world):
    world.start().kill()
    for number in range(120):
        world.telegram.write(f"<m{number}>")
    world.restart().run(MINUTE)
    assert world.telegram.texts == ["ok"] * 3
    assert {event.state for event in world.events()} == {"handled"}


@pytest.mark.parametrize(("gaps", "asked_at"), [([0], 15), ([10, 0], 25), ([10, 10, 8, 0], 30)])
def test_without_eager_it_waits_for_silence_before_it_thinks(world, gaps, asked_at):
    start = world.start(batching={"eager": False}).now()
    for gap in gaps:
        world.tell("part", wait=gap)
    world.run(MINUTE)
    assert after(start, world.model.requests) == [asked_at]
    assert world.telegram.texts == ["ok"]


def test_a_message_after_the_first_act_joins_the_next_step(world):
    world.start()
    world.model.script = [call("write", path="a", content="x"), call("read", 5, path="a"), "both"]
    world.tell("write a", wait=4)
    assert world.tell("what time is it") == ["both"]
    assert "what time is it" in world.model.requests[-1].last
    assert {event.state for event in world.events()} == {"handled"}


def test_a_message_during_the_last_step_gets_the_next_turn(world):
    world.start()
    world.model.script = [call("write", path="a", content="x"), Answer("one", seconds=5), "two"]
    world.tell("write a", wait=4)
    assert world.tell("unrelated") == ["one", "two"]


def test_the_owners_turn_starts_at_once_during_slow_background_work(world):
    world.start().model.script = [call("notify", 60, text="found it")]
    world.emit(level="urgent")
    world.run(5)
    start = world.now()
    assert world.tell("hi") == ["ok"]
    assert after(start, world.model.requests[1:2]) == [0]
    world.run(MINUTE)
    assert "found it" in world.telegram.texts


def test_status_and_stop_answer_while_the_model_hangs(world):
    world.start().model.default = hang()
    world.tell("hi")
    assert "Turn 1 (message) has run for 20s" in world.tell("/status", wait=0.5)[0]
    assert world.tell("/stop", wait=0.5) == ["Stopped turn 1."]
    world.run(HOUR)
    report = world.cost()
    assert len(world.model.requests) == report["requests_today"] == 1
    assert report["estimated_usd"] == report["today_usd"] > 0


def test_a_pause_keeps_messages_and_says_so_once(world):
    world.start().tell("/pause")
    assert "Paused" in world.tell("one")[0]
    world.restart()
    assert world.tell("two") == []
    world.poke()
    world.run(HOUR)
    assert world.model.requests == []
    assert world.tell("/resume") == ["Resumed.", "ok"]
    assert any(request.last.endswith("one\n\ntwo") for request in world.model.requests)


def test_a_timed_pause_ends_by_itself(world):
    start = world.start().now()
    world.tell("/pause 1h30m")
    world.tell("hi", wait=2 * HOUR)
    assert after(start, world.model.requests) == [90 * MINUTE]


def test_a_pause_stops_a_running_turn_at_its_next_request(world):
    world.start().model.script = [call("write", 10, path="a", content="x")]
    world.tell("go", wait=5)
    world.tell("/pause", wait=HOUR)
    assert len(world.model.requests) == 1
    world.tell("/resume")
    assert 'write({"path":"a"' in world.model.requests[-1].last


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("/puase", "did you mean /pause?"),
        ("/pause 5", "give a unit"),
        ("/budget lots", "not an amount"),
        ("/approve", "waiting now: none"),
        ("/why nothing", "no event or turn"),
        ("/why", "nothing is waiting"),
        ("/cost", "Today: $0.00 of $5.00"),
        ("/STATUS@Test_Bot", "Spent today"),
        ("/help", "/resume"),
    ],
)
def test_commands_need_no_model(world, typed, answer):
    [reply] = world.start().tell(typed)
    assert answer in reply
    assert world.model.requests == []


def test_a_path_is_not_a_command(world):
    assert world.start().tell("/tmp is full again") == ["ok"]


def test_an_empty_answer_is_not_silence(world):
    world.start().model.default = ""
    assert world.tell("hi") == ["The model ended its turn without an answer."]


def test_with_no_model_messages_wait_and_the_owner_learns_how_to_add_one(world):
    world.start(mind=None)
    assert "wakeful init" in world.tell("hi")[0]
    assert world.tell("still there?") == []
    world.start().run(20)
    assert world.telegram.texts[-1] == "ok"
