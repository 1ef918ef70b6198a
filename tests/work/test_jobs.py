"""Jobs and reminders: when they run, and what they send."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.model import Answer, call, hang
from tests.support.virtual import BERLIN, DAY, HOUR, MINUTE, NOON
from wakeful.config.routines import JobSettings
from wakeful.config.times.sentences import timing_and_text
from wakeful.domain.errors import BadInput
from wakeful.policy.schedule import first_due, next_due

NEW_YORK = ZoneInfo("America/New_York")


def times(cron, zone, start, number, lag=0):
    job = JobSettings(cron=cron, message="x")
    at = first_due(job, zone, datetime.fromisoformat(start).replace(tzinfo=zone).timestamp())
    found = []
    for _ in range(number):
        found.append(datetime.fromtimestamp(at, zone).strftime("%a %H:%M%z"))
        at, _ = next_due(job, zone, at, at + lag)
    return found


def test_weekdays_at_nine_stay_at_nine_when_the_clocks_change():
    assert times("0 9 * * 1-5", BERLIN, "2026-10-22 12:00", 3) == [
        "Fri 09:00+0200",
        "Mon 09:00+0100",
        "Tue 09:00+0100",
    ]


@pytest.mark.parametrize("lag", [0, 45 * MINUTE])
def test_a_time_that_is_repeated_or_skipped_runs_once(lag):
    autumn = times("30 1 * * *", NEW_YORK, "2026-10-31 12:00", 2, lag)
    spring = times("30 2 * * *", NEW_YORK, "2026-03-07 12:00", 2, lag)
    assert autumn == ["Sun 01:30-0400", "Mon 01:30-0500"]
    assert spring == ["Sun 03:00-0400", "Mon 02:30-0400"]


def test_a_daily_job_sends_its_text_and_a_frequent_one_speaks_only_through_notify(world):
    jobs = {
        "daily": {"cron": "0 13 * * *", "prompt": "Sum up"},
        "often": {"every": "2h", "prompt": "Look round"},
    }
    world.start(jobs=jobs).model.default = lambda r: "the sum" if "Sum up" in r.last else "fine"
    world.run(5 * HOUR)
    assert world.telegram.texts == ["the sum"] and world.sent_at() == ["Wed 13:00"]
    assert [request.background for request in world.model.requests] == [False, True, True]
    assert not any(turn.exposed for turn in world.turns())


def test_a_job_that_falls_due_three_times_while_the_lane_is_busy_runs_once(world):
    world.start(mind={"timeout": "1h"}, jobs={"tick": {"every": "10m", "prompt": "Tick"}})
    world.model.script = [Answer("slow", seconds=35 * MINUTE)]
    world.poke()
    world.run(38 * MINUTE)
    assert [turn.cause for turn in world.turns()] == ["poke", "job"]
    assert [e.state for e in world.events() if e.type == "job.tick"] == [
        "merged",
        "merged",
        "handled",
    ]


def test_after_nine_hours_away_each_job_catches_up_once_and_says_that_it_is_late(world):
    jobs = {
        "hourly": {"every": "1h", "message": "Stretch"},
        "daily": {"cron": "0 14 * * *", "prompt": "Sum up"},
        "script": {"cron": "0 15 * * *", "run": "echo backed up"},
    }
    world.start(jobs=jobs).restart(down=9 * HOUR + MINUTE).run(30 * MINUTE)
    assert sorted(" ".join(text.split()) for text in world.telegram.texts) == [
        "(Late; it was due Wed 13:00.) Stretch",
        "(Late; it was due Wed 14:00.) ok",
        "(Late; it was due Wed 15:00.) backed up",
    ]
    assert "8 later times had passed" in world.why(world.events()[0].id)
    world.run(30 * MINUTE)
    assert world.sent_at()[-1] == "Wed 22:00"


def test_restarts_within_an_interval_do_not_move_it(world):
    world.start(jobs={"tick": {"every": "1h", "message": "Tick"}})
    for _ in range(5):
        world.restart(down=MINUTE).run(10 * MINUTE)
    world.run(10 * MINUTE)
    assert world.sent_at() == ["Wed 13:00"]


def test_a_one_off_runs_once_for_good_and_one_of_long_ago_never(world):
    jobs = {
        "soon": {"at": "2026-06-10 12:30", "message": "Now"},
        "past": {"at": datetime(2026, 1, 1, 9), "message": "Stale"},
    }
    world.start(jobs=jobs).run(HOUR)
    world.restart().run(HOUR)
    assert world.telegram.texts == ["Now"]


def test_a_job_waits_out_a_sleep_unless_it_is_marked_and_then_reports_in_the_digest(world):
    jobs = {
        "waits": {"every": "20m", "prompt": "First", "silent": False},
        "runs": {"cron": "30 12 * * *", "prompt": "Second", "during_sleep": True},
    }
    rules = [{"match": {"type": "marked"}, "level": "normal", "during_sleep": True}]
    world.start(jobs=jobs, rules=rules).tell("/sleep")
    world.model.default = lambda request: f"did {request.last.split()[-1]}"
    marked, plain = world.emit("marked"), world.emit("plain")
    world.run(65 * MINUTE)
    assert [turn.cause for turn in world.turns()] == ["normal", "job"]
    assert (world.event(marked).state, world.event(plain).queue) == ("handled", "digest")
    digest, result = world.tell("/wake")
    assert "did Second" in digest and result.endswith("did First")


def test_a_gated_job_runs_only_when_its_check_says_so_and_is_shown_the_output(world):
    checks = {"mail": {"run": "cat out"}, "up": {"run": "test -e up"}}
    jobs = {
        "read": {"every": "1h", "prompt": "Read it", "check": "mail"},
        "fix": {"every": "1h", "run": "touch up", "unless": "up"},
    }
    world.home.mkdir()
    (world.home / "out").write_text('{"wakeAgent": false}')
    world.start(checks=checks, jobs=jobs).run(2 * HOUR + 5)
    assert not world.model.requests
    reasons = sorted((event.type, event.reason) for event in world.events())
    assert reasons == [("job.fix", "gated"), ("job.fix", "ran"), *[("job.read", "gated")] * 2]
    (world.home / "out").write_text('2 new\n{"wakeAgent": true}')
    world.run(HOUR)
    assert "> 2 new" in world.model.requests[0].last and world.turns()[0].exposed


def test_one_run_is_shown_what_the_check_found_for_each_that_gathered(world):
    checks = {"mail": {"run": "echo . >> n; echo mail $(wc -l < n)"}}
    world.start(checks=checks, jobs={"read": {"every": "1h", "prompt": "Read", "check": "mail"}})
    world.tell("/sleep 150m", wait=160 * MINUTE)
    [request] = world.model.requests
    assert re.findall(r"> mail (\d)", request.last) == ["1", "2"]


def test_a_job_that_was_cut_off_goes_on_though_its_next_time_has_come(world):
    world.start(jobs={"tell": {"every": "1h", "prompt": "Tell"}})
    world.model.script = [call("notify", text="once"), hang(), call("notify", text="once")]
    world.run(HOUR + 10)
    world.restart(down=HOUR).run(MINUTE)
    assert world.telegram.texts == ["once"] and len(world.turns()) == 2


@pytest.mark.parametrize("job", [{"run": "echo oh >&2; exit 3"}, {"prompt": "x", "check": "typo"}])
def test_a_frequent_job_that_keeps_failing_says_so_once(world, job):
    world.start(checks={"typo": {"run": "oh", "every": "off"}}, jobs={"j": job | {"every": "1h"}})
    world.run(3 * HOUR + 5)
    [text] = world.telegram.texts
    assert text.startswith("The job j failed") and "oh" in text
    assert world.status()["jobs"][0]["error"]


def test_fifty_reminders_for_one_instant_all_arrive_with_no_model_in_sleep_and_at_night(world):
    world.start(mind=None)
    for number in range(50):
        world.telegram.write(f"/remind 23:30 thing {number}")
    world.tell("/sleep")
    assert world.telegram.texts[0] == "Set: Wed 23:30: thing 0 (r1)"
    world.restart().run(DAY / 2)
    assert world.telegram.texts[51:] == [f"Reminder: thing {number}" for number in range(50)]
    assert set(world.sent_at()[51:]) == {"Wed 23:30"}


def test_a_reminder_that_asks_for_a_reminder_makes_none(world):
    world.start().tell("/remind in 1m remind me in a minute")
    world.run(HOUR)
    assert world.telegram.texts[1:] == ["Reminder: remind me in a minute"]
    assert world.status()["jobs"] == world.model.requests == []


def test_a_reminder_can_be_listed_and_cancelled(world):
    world.start(jobs={"own": {"every": "1w", "message": "x"}}).tell("/remind 1h tea")
    assert "r1 (reminder): tea" in world.tell("/jobs")[0]
    assert world.tell("/cancel r1") == ["Cancelled r1: tea"]
    assert "wakeful.toml" in world.tell("/cancel own")[0]
    world.run(2 * HOUR)
    assert "Reminder: tea" not in world.telegram.texts


@pytest.mark.parametrize(
    ("typed", "at", "text"),
    [
        ("in 20m tea", "Wed 12:20", "tea"),
        ("me in 1 hour and 30 minutes to go\nnow", "Wed 13:30", "go\nnow"),
        ("me to call Ann tomorrow at 9am", "Thu 09:00", "call Ann"),
        ("me to pay on June 13th at 9 a.m.", "Sat 09:00", "pay"),
        ("in 3 days at 9am renew", "Sat 09:00", "renew"),
        ("at 2pm sun cream", "Wed 14:00", "sun cream"),
        ("tonight at 8 pills", "Wed 20:00", "pills"),
        ("5pm pack tomorrow's lunch", "Wed 17:00", "pack tomorrow's lunch"),
        ("9:00 bins", "Thu 09:00", "bins"),
        ("fri 5pm 2 tickets", "Fri 17:00", "2 tickets"),
        ("2026-06-13 08:00 market", "Sat 08:00", "market"),
    ],
)
def test_times_read_as_people_type_them(typed, at, text):
    timing, rest = timing_and_text(typed, BERLIN, NOON)
    assert (datetime.fromisoformat(timing.settings["at"]).strftime("%a %H:%M"), rest) == (at, text)


@pytest.mark.parametrize(
    "typed",
    [
        "11:55 x",
        "5 minutes ago x",
        "2026-06-10 11:55 x",
        "at 5 x",
        "run for 2 hours",
        "",
        "at 5pm IST call",
        "pay next week at 9am",
        "call Ann tomorrow about it at 5pm",
        "pay next friday 9am",
    ],
)
def test_a_past_or_unclear_time_is_an_error_that_states_the_time(typed):
    with pytest.raises(BadInput, match="it is Wed 2026-06-10 12:00 now"):
        timing_and_text(typed, BERLIN, NOON)


@pytest.mark.parametrize(
    "typed",
    [
        "17:00 Onam buy flowers",
        "5pm onam buy flowers",
        "17:00 Raksha Bandhan call my sister",
        "17:00 Diwali: sweets",
        "17:00 buy flowers on Onam",
        "17:00 flowers Nowruz eve",
        "Onam buy flowers at 17:00",
    ],
)
def test_what_stands_where_a_day_would_is_left_to_a_model(typed):
    with pytest.raises(BadInput, match="part of the time"):
        timing_and_text(typed, BERLIN, NOON, wary=True)
    assert timing_and_text(typed, BERLIN, NOON)


@pytest.mark.parametrize(
    "typed",
    [
        "17:00 call Ann",
        "17:00 Buy flowers for Onam",
        "17:00 please call Ann",
        "17:00 don't forget to buy milk",
        "17:00 remember to buy milk",
        "17:00 go get the parcel",
        "17:00 dentist call",
        "17:00 turn on the oven",
        "tomorrow 17:00 post it on Slack",
        "in 2h Ann call me",
    ],
)
def test_an_ordinary_reminder_needs_no_model(typed):
    assert timing_and_text(typed, BERLIN, NOON, wary=True) == timing_and_text(typed, BERLIN, NOON)


def test_the_model_gets_a_reminder_for_a_day_that_has_no_word_here(world):
    world.start().tell("/remind 17:00 Onam buy flowers")
    assert "Onam" in world.model.requests[-1].text
    assert not world.do(lambda tx, _: tx.routines.all())
