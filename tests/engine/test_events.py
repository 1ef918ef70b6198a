"""Triage, pacing, floods and relays."""

import re
from itertools import pairwise

from tests.support.model import Answer, call, error, hang
from tests.support.virtual import DAY, HOUR, MINUTE
from wakeful.runtime.controls import actions as controls


def gaps(requests):
    return [round((b.at - a.at) / MINUTE) for a, b in pairwise(requests)]


def test_fourteen_days_of_nothing_make_no_request(world):
    world.start(telegram=False).run(14 * DAY)
    assert world.model.requests == []
    assert "nothing is waiting" in world.why()


def test_a_background_turn_is_silent_whatever_its_final_text(world):
    world.start().model.default = "Fine HEARTBEAT_OK thanks"
    event = world.emit()
    world.run(HOUR)
    assert len(world.model.requests) == 1
    assert world.telegram.sent == []
    assert "did not choose to notify" in world.why(event)


def test_a_background_turn_sends_at_most_two_messages(world):
    world.start().model.script = [call("notify", text=text) for text in "abc"]
    world.emit()
    world.run(MINUTE)
    assert world.telegram.texts == ["a", "b"]


def test_the_first_matching_rule_outranks_the_senders_level(world):
    world.start(
        rules=[
            {"match": {"type": "ci.*", "text": "(?i)failed"}, "level": "urgent"},
            {"match": {"type": "ci.*"}, "level": "log"},
        ]
    )
    ids = [
        world.emit("ci.run", "It FAILED"),
        world.emit("ci.run", "passed", level="urgent"),
        world.emit("mail", level="digest"),
        world.emit("mail"),
    ]
    assert [world.event(id).queue for id in ids] == ["urgent", "log", "digest", "normal"]
    assert "rule 2" in world.why(ids[1])


def test_digest_and_log_events_cause_no_turn(world):
    world.start()
    digest, logged = world.emit(level="digest"), world.emit(level="log")
    world.run(50 * MINUTE)
    assert world.model.requests == []
    assert "never cause a turn" in world.why(digest)
    assert world.event(logged).state == "logged"


def test_an_id_is_handled_once(world):
    world.start().emit_all([{"type": "a", "id": "x"}, {"type": "a", "id": "x"}])
    world.run(MINUTE)
    world.restart().emit(id="x")
    world.run(HOUR)
    assert len(world.events()) == len(world.model.requests) == 1
    assert "duplicate" in world.why("x")


def test_a_burst_of_updates_gets_one_turn_on_the_latest(world):
    world.start()
    for number in range(5):
        world.emit("pr", f"state-{number}", key="pr-7")
        world.run(1)
    world.run(HOUR)
    [request] = world.model.requests
    assert re.findall(r"state-\d", request.text) == ["state-4"]
    assert [event.state for event in world.events()] == ["merged"] * 4 + ["handled"]


def test_endless_updates_do_not_starve_their_key(world):
    start = world.start().now()
    for _ in range(8):
        world.emit(key="k")
        world.run(10)
    assert round(world.model.requests[0].at - start) == 30


def test_an_update_cannot_lower_the_level_of_what_it_replaces(world):
    world.start(mind=None).kill()
    world.emit(key="k", level="urgent")
    assert world.event(world.emit(key="k", level="digest")).queue == "urgent"


def test_a_flood_makes_one_bounded_briefing_and_the_rest_can_be_read(world):
    flood = [{"type": f"log.{n % 7}", "text": f"line {n} " + "x" * 200} for n in range(10_000)]
    flood[17] = {"type": "disk.full", "text": "the odd one out"}
    world.start().model.script = [call("events", containing="line 4321 ")]
    world.emit_all(flood)
    world.run(HOUR)
    first, second = world.model.requests
    assert first.size < 30_000
    assert "10,000 events" in first.last
    assert "the odd one out" in first.last
    assert "line 4321 " in second.last
    assert world.status()["waiting"] == {}


def test_gaps_double_while_turns_find_nothing_and_a_productive_turn_resets_them(world):
    world.start(telegram=False)
    world.model.script = ["", "", "", "", call("write", path="wiki/a.md", content="x"), ""]
    for _ in range(125):
        world.emit()
        world.run(MINUTE)
    assert gaps(world.model.requests) == [10, 20, 30, 30, 0, 5, 10]


def test_urgent_events_and_pokes_do_not_wait_for_the_gap(world):
    world.start().emit()
    world.run(MINUTE)
    paced = world.emit()
    world.run(MINUTE)
    assert "are spaced out" in world.why(paced)
    world.emit(level="urgent")
    world.run(1)
    world.poke()
    world.run(1)
    assert [turn.cause for turn in world.turns()] == ["normal", "urgent", "poke"]
    assert world.event(paced).state == "handled"
    assert "It waited: turns for normal events are spaced out" in world.why(paced)


def test_one_cap_ends_a_chain_of_turns_and_the_owner_is_told_once(world):
    def cause_another(_):
        world.emit("again", level="urgent")
        return Answer(calls=[("notify", {"text": "busy"}), ("finish", {})])

    world.start().model.default = cause_another
    world.emit(level="urgent")
    world.run(3 * HOUR)
    assert len(world.model.requests) == 30
    assert sum("cap of 30" in text for text in world.telegram.texts) == 1


def test_restarts_change_no_due_time_cap_or_spending(world):
    world.start().emit()
    world.run(MINUTE)
    world.emit()
    due, spent = world.status()["next_wake"], world.cost()
    for _ in range(5):
        world.restart(down=1)
    world.run(20)
    assert world.cost() == spent
    assert due == world.status()["next_wake"] == "2026-06-10T12:10:15+02:00"
    for _ in range(35):
        world.restart().poke()
        world.run(1)
    assert len(world.model.requests) == 30


def test_an_urgent_event_is_relayed_unless_a_turn_tells_of_it(world):
    world.start().model.script = [call("notify", text="The site is down"), "", ""]
    world.emit("site.down", level="urgent")
    world.run(5 * MINUTE)
    world.emit("disk.full", "**97%**", level="urgent")
    world.run(5 * MINUTE)
    assert world.telegram.texts == ["The site is down", "Urgent event disk.full\n**97%**"]


def test_an_urgent_event_is_relayed_after_a_minute_if_the_model_hangs(world):
    start = world.start().now()
    world.model.default = hang()
    world.emit(level="urgent")
    world.run(2 * MINUTE)
    assert [round(message["at"] - start) for message in world.telegram.sent] == [60]


def test_past_five_relays_they_merge(world):
    world.start().tell("/pause")
    for number in range(100):
        world.emit(f"alert-{number}", level="urgent")
        world.run(0.5)
    world.run(HOUR)
    relays = world.telegram.texts[1:]
    assert relays[:5] == [f"Urgent event alert-{number}" for number in range(5)]
    assert [text.split(":")[0] for text in relays[5:]] == [
        "1 urgent event",
        "94 urgent events",
    ]


def test_a_batch_is_split_to_find_the_event_that_fails_it(world):
    world.start().model.default = lambda r: error(400, "bad") if "poison" in r.text else "ok"
    ids = world.emit_all([{"type": "a", "text": "poison" if n == 5 else "fine"} for n in range(9)])
    world.run(HOUR)
    assert [event.id for event in world.events() if event.state != "handled"] == [ids[5]]
    assert world.event(ids[5]).state == "set_aside"
    [notice] = world.telegram.texts
    assert "after three failed turns" in notice


def test_a_message_that_fails_its_turns_does_not_poison_the_conversation(world):
    world.start().model.default = lambda r: error(400) if "poison" in r.text else "ok"
    assert "I set aside your message" in world.tell("poison")[0]
    assert sum("poison" in request.text for request in world.model.requests) == 3
    assert world.tell("hello") == ["ok"]


def test_a_provider_that_rejects_everything_gets_no_event_set_aside(world):
    world.start().model.default = error(400, "max_tokens is too large")
    world.emit_all([{"type": "a"}] * 20)
    world.run(HOUR)
    [notice] = world.telegram.texts
    assert "max_tokens is too large" in notice
    world.model.default = "ok"
    world.run(10 * MINUTE)
    assert {event.state for event in world.events()} == {"handled"}


def test_stop_says_that_it_set_events_aside_and_they_can_be_retried(world):
    world.start().model.script = [hang()]
    event = world.emit()
    world.run(MINUTE)
    assert "--retry" in world.tell("/stop")[0]
    world.do(controls.retry, None)
    world.run(HOUR)
    assert world.event(event).state == "handled"
