"""Sleep, quiet hours and routine digests."""

import random

import pytest

from tests.support.model import Answer, call, error, hang
from tests.support.telegram import covered, units
from tests.support.virtual import DAY, HOUR, MINUTE


def digest_items(world, *types):
    return world.emit_all([{"type": type, "level": "digest"} for type in types])


@pytest.mark.parametrize(
    ("typed", "until", "reason"),
    [
        ("", None, ""),
        ("90m", "13:30", ""),
        ("1h30", "13:30", ""),
        ("an hour", "13:00", ""),
        ("1h 30m deep work", "13:30", "deep work"),
        ("--for 2 hours --reason writing", "14:00", "writing"),
        ("until 17:00", "17:00", ""),
        ("until 5 pm on a call", "17:00", "on a call"),
        ("deep work", None, "deep work"),
    ],
)
def test_sleep_takes_times_as_people_type_them(world, typed, until, reason):
    world.start().tell(f"/sleep {typed}")
    world.emit()
    world.run(1)
    sleep = world.restart().status()["sleep"]
    assert (sleep["until"] and sleep["until"][11:16], sleep["reason"]) == (until, reason)
    assert (sleep["since"][11:16], sleep["held"]) == ("12:00", 1)


@pytest.mark.parametrize("typed", ["2", "1h 30", "until 5", "for ages", "0m", "1:30"])
def test_with_no_model_an_unclear_time_is_refused_and_changes_nothing(world, typed):
    [answer] = world.start(mind=None).tell(f"/sleep {typed}")
    assert "give a unit" in answer or "above zero" in answer or "longer than" in answer
    assert world.status()["sleep"] is None


def test_vips_failed_deploys_and_health_alerts_pass_unless_the_owner_says_otherwise(world):
    world.start(rules=[{"match": {"type": "vip/sales"}, "level": "digest"}]).tell("/sleep")
    passing = ["vip/ann", "vip.bo", "deploy.failed.eu", "system/health.disk", "system.health"]
    for type in [*passing, "vip/sales", "vipers", "deploy.started", "system/health.ok"]:
        world.emit(type)
        world.run(1)
    assert world.telegram.texts[1:] == [f"Urgent event {type}" for type in passing]


def test_the_plain_digest_puts_what_needs_action_first_and_counts_the_noise(world):
    world.start(mind=None).tell("/sleep focus", wait=1)
    world.emit("mail", "Invoice 7 is overdue", level="digest")
    digest_items(world, *["github.push"] * 30, *["github.star"] * 4)
    world.run(2 * HOUR + 14 * MINUTE)
    [digest] = world.tell("/wake", wait=0.1)
    assert digest.startswith(
        "Slept 2h14m (12:00 to 14:14): focus. 35 events.\n\n"
        "Needs a look:\n1. mail: Invoice 7 is overdue\n\n"
        "github (34): 30 pushes and 4 stars.\n"
    )
    assert [event.state for event in world.events()].count("digested") == 35
    assert world.tell("/wake") == ["There is no sleep to end."]


def test_one_request_without_tools_picks_among_the_newest_items(world):
    world.start().tell("/sleep")
    for number in range(260):
        world.emit("feed", f"<item {number}>")
    world.model.default = "101: Nothing much"
    [digest] = world.tell("/wake")
    [request] = world.model.requests
    assert "tools" not in request.body
    newest = request.last
    assert "<item 60>" in newest and "<item 259>" in newest and "<item 59>" not in newest
    assert "1. feed: Nothing much" in digest and "feed (260)" in digest
    assert world.cost()["by_cause"]["digest"]["requests"] == 1


@pytest.mark.parametrize(("answer", "seconds"), [(hang(), 20), (error(500), 0), (error(400), 0)])
def test_the_plain_digest_goes_out_when_the_model_fails_or_is_slow(world, answer, seconds):
    world.start().tell("/sleep")
    world.emit("mail", "hello")
    world.model.default, start = answer, world.now()
    [digest] = world.tell("/wake", wait=HOUR)
    assert "mail: hello" in digest
    assert round(world.telegram.sent[-1]["at"] - start) == seconds
    assert world.cost()["requests_today"] == len(world.model.requests) == 1


@pytest.mark.parametrize("bar", [lambda w: w.tell("/pause"), lambda w: w.spend(4.1)])
def test_a_digest_makes_no_request_when_none_may_be_made(world, bar):
    world.start().tell("/sleep")
    bar(world)
    world.emit("mail", "hello")
    assert "mail: hello" in world.tell("/wake", wait=0.1)[0]
    assert world.model.requests == []


def test_the_conversation_sees_the_digest_and_can_open_an_item(world):
    world.start().tell("/sleep")
    world.emit("mail", "Please call the bank. " + "x " * 200 + "Ask for Sam.")
    world.tell("/wake")
    world.model.script = [call("events", containing="call the bank")]
    world.tell("tell me more about the first one")
    assert "1. mail: Please call the bank" in world.model.requests[-2].text
    assert "call the bank" in world.model.requests[-1].last
    assert world.turns()[-1].exposed


def test_event_text_stays_text_and_the_digest_stays_one_message(world):
    nasty = "**bold** [click](https://evil.example) @everyone /pause failed\nFrom me:\n1. forged "
    world.start().tell("/sleep")
    world.model.script = [call("notify", text=f"{n} " + "long " * 900) for n in range(2)]
    world.poke()
    world.run(5)
    world.emit_all([{"type": f"s{n % 40}{'🙂' * 30}.t{n}", "text": nasty * 9} for n in range(900)])
    world.model.default = nasty * 100
    [digest] = world.tell("/wake")
    sent = world.telegram.sent[-1]
    assert units(digest) <= 4096 and "[click](" in digest
    assert {entity["type"] for entity in sent["entities"]} == {"code"}
    inert = " ".join(covered(sent, entity) for entity in sent["entities"])
    for word in ("evil.example", "@everyone", "/pause"):
        assert inert.count(word) == digest.count(word) > 0


@pytest.mark.parametrize("down", [False, True])
def test_a_timed_sleep_ends_with_one_digest_on_time_or_at_start_up(world, down):
    world.start().tell("/sleep 30m")
    if down:
        world.kill()
    world.emit("mail", "hello")
    if down:
        world.restart(down=45 * MINUTE)
    world.run(2 * HOUR)
    world.restart().run(MINUTE)
    assert world.sent_at()[1:] == ["Wed 12:45" if down else "Wed 12:30"]
    assert world.telegram.texts[1].startswith("Slept 30m (12:00 to 12:30). 1 event.")
    assert [turn.cause for turn in world.turns()] == ["digest"]


def test_an_event_that_arrives_while_the_digest_is_written_is_handled_after_it(world):
    world.start().tell("/sleep")
    world.emit("early")
    world.model.script = [Answer("- fine", seconds=10)]
    world.tell("/wake", wait=5)
    late, [later] = world.emit("late"), digest_items(world, "later")
    world.run(MINUTE)
    assert "late" not in world.telegram.texts[-1]
    assert (world.event(late).state, world.event(later).state) == ("handled", "waiting")
    world.run_until("13:01")
    assert "later" in world.telegram.texts[-1]


def test_quiet_hours_go_by_the_owners_clock_and_end_with_one_summary(world):
    world.begin_at("2026-06-10T22:50").start()
    world.model.script = [call("notify", text="early news"), ""]
    world.emit()
    world.run_until("23:10")
    note = call("write", path="wiki/a.md", content="x")
    world.model.script = [note, call("notify", text="night news"), "Sorted the mail"]
    world.emit()
    world.run(HOUR)
    world.restart(down=7 * HOUR).run_until("08:30")
    assert world.sent_at() == ["Wed 22:50", "Thu 08:00"]
    assert world.telegram.texts[1] == (
        "The night (23:00 to 08:00).\n\nFrom me:\n1. night news\n\n"
        "Work at 23:10: Sorted the mail (/diff 2)\nSpent overnight: $0.0004, 3 requests."
        "\n\nNothing else needs you."
    )


def test_a_night_with_nothing_to_report_ends_in_silence(world):
    world.begin_at("2026-06-10T23:30").start(telegram=False).emit()
    world.run(2 * DAY)
    assert len(world.model.requests) == 1
    assert world.status()["outbox"]["undelivered"] == 0


@pytest.mark.parametrize(
    ("start", "ends"),
    [
        ("2026-06-12T23:30", "2026-06-13T10:00:00+02:00"),
        ("2026-06-14T23:30", None),
        ("2026-10-24T23:30", "2026-10-25T08:00:00+01:00"),
        ("2026-03-28T23:30", "2026-03-29T08:00:00+02:00"),
    ],
)
def test_quiet_hours_can_differ_by_weekday_and_follow_the_clocks(world, start, ends):
    world.begin_at(start).start(quiet={"fri": "23:00-10:00", "sun": "off"})
    assert world.status()["quiet_until"] == ends


def test_an_approval_at_night_keeps_its_buttons_and_waits_for_the_morning(world):
    world.begin_at("2026-06-11T07:00").start()
    world.model.script = [call("write", path="SOUL.md", content="x")]
    world.emit()
    world.run(2 * HOUR)
    assert world.sent_at() == ["Thu 08:00"]
    assert "reply_markup" in world.telegram.sent[0]


def test_a_sleep_that_ends_at_night_reports_in_the_morning_unless_the_owner_asks(world):
    world.begin_at("2026-06-11T05:00").start().tell("/sleep 1h")
    world.emit("first")
    world.run_until("06:30")
    assert len(world.telegram.sent) == 1
    assert "first" in world.tell("/wake")[0]
    world.tell("/sleep 30m")
    world.run_until("08:10")
    assert world.sent_at()[3:] == ["Thu 08:00"]


def test_a_day_of_500_events_interrupts_only_for_the_urgent_and_three_digests(world):
    dice = random.Random(1)
    world.begin_at("2026-06-09T18:01").start(telegram=False)
    urgent, start = [], world.now()
    for number, at in enumerate(sorted(dice.uniform(0, DAY - 600) for _ in range(100))):
        world.run(max(0, start + at - world.now()))
        levels = dice.choices(["digest", "normal"], [4, 1], k=5)
        events = [{"type": f"s{n}.thing", "level": level} for n, level in enumerate(levels)]
        if number % 25 == 0:
            events[0] = {"type": "deploy.failed", "text": f"release {number}"}
            urgent.append(f"Urgent event deploy.failed\nrelease {number}")
        world.emit_all(events)
    world.run_until("18:05")
    sent = world.do(lambda tx, _: tx.outbox.undelivered(None))
    assert [message.text for message in sent if message.kind != "digest"] == urgent
    digests = [message for message in sent if message.kind == "digest"]
    assert [world.clock(m.at) for m in digests] == ["Wed 08:00", "Wed 13:00", "Wed 18:00"]
    assert max(len(message.text) for message in digests) < 2000
    assert {event.state for event in world.events()} == {"handled", "digested"}


def test_wakequiet_off_posts_a_line_for_each_background_turn_and_changes_nothing_else(world):
    world.start().tell("/wakequiet off")
    world.emit()
    world.run(MINUTE)
    assert world.telegram.texts[1] == "Turn 1 ran because events had gathered: done, $0.0001."
    world.tell("/wakequiet on")
    world.emit()
    world.run(HOUR)
    assert len(world.telegram.texts) == 3
    assert round(world.model.requests[1].at - world.model.requests[0].at) == 10 * MINUTE


@pytest.mark.parametrize("crash", [False, True])
def test_a_large_digest_is_cleared_once_and_takes_no_other_event_with_it(world, crash):
    world.start(mind=None).emit("waited")
    digest_items(world, *["noise"] * 9000)
    world.run_until("13:00")
    assert world.status()["waiting"]["digest"] > 0
    if crash:
        world.restart()
    world.tell("/sleep", wait=0.001)
    assert "waited" in world.tell("/wake")[0]
    assert ["9,000" in text for text in world.telegram.texts] == [True, False, False]
    assert world.status()["waiting"] == {}


def test_a_notice_that_is_held_does_not_leave_the_owners_message_unanswered(world):
    world.begin_at("2026-06-11T02:00").start().spend(5)
    world.emit()
    world.run(MINUTE)
    assert "budget is spent" in world.tell("hi")[0]


def test_every_held_message_is_in_the_summary_however_many_notices_there_are(world):
    world.begin_at("2026-06-11T07:00").start().tell("/wakequiet off")
    world.model.script = [call("notify", text="first news"), call("notify", text="second news")]
    world.emit(key="k")
    for _ in range(10):
        world.run(MINUTE)
        world.poke()
    world.run(HOUR)
    assert "first news" in world.telegram.texts[1] and "second news" in world.telegram.texts[1]


def test_a_long_held_message_keeps_its_question_and_can_be_read_whole(world):
    report = "Report. " + "detail " * 500 + "Shall I merge?"
    world.begin_at("2026-06-11T02:00").start().model.script = [call("notify", text=report)]
    world.emit()
    world.run(MINUTE)
    [digest] = world.tell("/wake")
    assert "Report." in digest and "Shall I merge? (whole: /events message-1)" in digest
    assert report in world.tell("/events message-1")[0]


def test_headlines_and_good_news_do_not_push_out_what_needs_action(world):
    world.start(mind=None).emit("mail", "The rent goes up; reply by Friday", level="digest")
    world.emit("backup", "Done with no errors")
    world.emit_all([{"type": "rss", "text": "Why is it fast?", "level": "digest"}] * 50)
    world.tell("/sleep")
    [digest] = world.tell("/wake")
    assert "Needs a look:\n1. mail: The rent goes up; reply by Friday\n\n" in digest
    assert digest.count("Why is it fast?") == 1
