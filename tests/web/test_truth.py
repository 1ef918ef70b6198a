"""What the status and the dashboard say of the next wake, of spending and of downtime."""

import signal
import time
from random import Random

import pytest
from sqlalchemy import Engine, event

from tests.support.model import Answer, call, hang
from tests.support.virtual import DAY, HOUR, MINUTE
from tests.web.test_dashboard import visit
from wakeful.config.home import Home
from wakeful.domain.spans import Span
from wakeful.runtime.agent import open_agent
from wakeful.runtime.daemon.downtime import Downtime
from wakeful.runtime.reports.status import text_form
from wakeful.runtime.reports.status.for_model import status_for_model
from wakeful.runtime.reports.status.gather import current_status
from wakeful.runtime.state import periods
from wakeful.store import keys

PLAN = "- [ ] Fix the roof\n"
REPORT = {"report": {"cron": "30 12 * * *", "prompt": "Report"}}


def text(world):
    return text_form.as_text(current_status(world.agent), named=True)


def brief(wake):
    return wake and (wake["at"][11:16], wake["cause"], wake["turn"])


def test_a_plan_task_waits_for_silence_and_its_retry_comes_before_a_later_job(world):
    owner = visit(world, jobs={"later": {"cron": "0 15 * * *", "prompt": "Look"}})
    owner.act("say", text="hello")
    world.write("PLAN.md", PLAN)
    assert "It waits for your silence" in text(world) and "Idle:" not in text(world)
    shown = owner.view("now")["wake"]
    assert shown["cause"] == "a task of the plan (Fix the roof), if you stay silent until then"
    assert "roof" not in status_for_model(world.agent)[0]

    world.run(20 * MINUTE)
    assert world.clock(world.turns()[1].started_at).endswith(shown["at"][11:16])
    retry = owner.view("now")["wake"]
    assert retry["cause"] == "another try at a task of the plan (Fix the roof)" and retry["turn"]
    assert "silence" not in text(world)
    world.run(30 * MINUTE)
    assert world.clock(world.turns()[2].started_at).endswith(retry["at"][11:16])


@pytest.mark.parametrize("hold", ["sleep", "pause"])
def test_a_timed_hold_ends_without_a_model_unless_work_waits_for_it(world, hold):
    owner = visit(world, checks={"disk": {"disk": "/", "every": "5m"}})
    owner.act(hold, text="1h")
    now = owner.view("now")
    assert brief(now["wake"]) == ("13:00", f"the end of the {hold}", False)
    assert now["next_turn"] is None and brief(now["next_check"])[1:] == ("a check (disk)", False)
    assert f"Next wake: 13:00:00, for the end of the {hold}. It needs no model." in text(world)

    world.reconfigure(telegram=False, jobs=REPORT)
    assert brief(owner.view("now")["wake"]) == (
        "13:00",
        f"a job (report), when the {hold} ends",
        True,
    )


def test_an_endless_sleep_promises_no_turn(world):
    owner = visit(world, jobs=REPORT)
    owner.act("sleep")
    assert owner.view("now")["wake"]["cause"] == "a job (report), unless the sleep still holds it"
    owner.act("pause")
    assert owner.view("now")["wake"] is None


def test_a_spent_budget_moves_the_turn_to_midnight_and_a_reminder_stays_free(world):
    owner = visit(world, jobs=REPORT | {"tea": {"cron": "0 16 * * *", "message": "Tea"}})
    world.spend(100)
    now = owner.view("now")
    assert brief(now["wake"]) == ("16:00", "a reminder (tea)", False)
    assert brief(now["next_turn"]) == ("00:00", "a job (report), when the budget renews", True)


def test_another_process_sees_the_same_wake(world):
    world.start(telegram=False).write("PLAN.md", PLAN, wait=20 * MINUTE)
    other = open_agent(Home(world.home), clock=world.now)
    assert current_status(other).wakes == current_status(world.agent).wakes
    assert current_status(other).wakes.turn
    other.store.close()


def test_looking_ahead_writes_nothing(world):
    owner, writes = visit(world, jobs=REPORT), []
    owner.act("sleep", text="3h")

    def note(connection, cursor, statement, *_):
        writes.extend(word for word in ("INSERT", "UPDATE", "DELETE") if word in statement)

    event.listen(Engine, "before_cursor_execute", note)
    turn = owner.view("now")["next_turn"]
    event.remove(Engine, "before_cursor_execute", note)
    assert turn and not writes


def _meeting(world, dice):
    start = world.now() + dice.uniform(1, 60) * MINUTE
    meeting = Span(start, start + dice.uniform(5, 90) * MINUTE)
    world.do(lambda tx, _: tx.state.set(keys.MEETINGS, [meeting]))


def _outage(world, dice):
    world.model.script = [Answer(status=503)] * dice.randint(1, 12)
    world.emit("outage", level="normal")


def _long_work(world, _):
    world.model.script = [call("finish", status="more", summary="half is left")]
    world.tell("tidy up", wait=1)


HAPPENINGS = [
    lambda world, dice: world.tell(f"/sleep {dice.randint(5, 300)}m", wait=1),
    lambda world, dice: world.tell(f"/pause {dice.randint(5, 300)}m", wait=1),
    lambda world, _: world.tell("hello", wait=1),
    lambda world, dice: world.emit(f"mail{dice.random()}", level="normal"),
    lambda world, dice: world.emit(f"mail{dice.random()}", level="normal"),
    lambda world, _: world.emit("news", level="digest"),
    lambda world, dice: world.write("PLAN.md", f"- [ ] Task {dice.random()}\n"),
    lambda world, dice: world.spend(dice.choice([0.5, 1.7, 2])),
    lambda world, _: world.restart(),
    _meeting,
    _outage,
    _long_work,
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_turn_starts_before_the_time_shown_and_one_starts_then(world, seed):
    dice = Random(seed)
    jobs = {
        "often": {"every": f"{dice.randint(3, 9)}h", "prompt": "Look"},
        "awake": {"cron": f"7 {dice.randint(0, 23)} * * *", "prompt": "See", "during_sleep": True},
    }
    drives = {"contact": {"rise": "5h"}} if seed % 2 else {}
    world.start(jobs=jobs if seed % 3 else {}, drives=drives, budget={"daily_usd": 2})
    foreseen = 0
    for _ in range(60):
        if dice.random() < 0.5:
            dice.choice(HAPPENINGS)(world, dice)
        world.run(dice.choice([0.5, 5, 200]))
        status, before = current_status(world.agent), len(world.turns())
        if status.turns:
            # How a running turn ends cannot be foreseen.
            continue
        shown = status.wakes.turn
        world.run(shown.at - world.now() + 1 if shown else DAY / 2)
        started = [(turn.cause, turn.started_at) for turn in world.turns()[before:]]
        if shown:
            assert started and abs(started[0][1] - shown.at) < 1, (shown, started, world.clock())
            foreseen += 1
        else:
            assert not started
    assert foreseen >= 10


def test_spending_keeps_settled_estimated_and_reserved_apart(world):
    owner = visit(world)
    owner.act("say", text="hello")
    settled = world.cost()["today_usd"]
    world.model.script = [hang()]
    owner.act("say", text="think long", wait=5)
    now = owner.view("now")
    assert (now["settled_usd"], now["estimated_usd"]) == (settled, 0)
    reserved = now["reserved_usd"]
    assert reserved > 0 and "more is reserved" in text(world)

    owner.act("stop")
    now, day = owner.view("now"), owner.view("day")
    parts = {"requests": 2, "settled": settled, "estimated": reserved, "reserved": 0}
    assert day["spent"] == now["spending"][-1]["causes"] == {"message": parts}
    assert day["spent_on_failures"] == parts | {"requests": 1, "settled": 0}
    assert (now["estimated_usd"], now["reserved_usd"]) == (reserved, 0)
    assert "is an estimate" in text(world)


def test_a_far_time_has_its_date_and_year(world):
    owner = visit(world, jobs={"tax": {"at": "2027-03-01 09:00", "message": "Tax"}})
    owner.act("pause", text="14d")
    assert "Paused until Wed 2026-06-24 12:00" in text(world)
    assert "the next is tax, Mon 01 Mar 2027 09:00" in text(world)


def test_the_day_shows_a_stop_a_kill_and_a_suspend_to_every_agent(world):
    owner = visit(world, agents={"scout": {}})

    def run(seconds):
        downtime = Downtime(world.agent)
        for _ in range(seconds // 10):
            downtime.look()
            world.epoch += 10
        return downtime

    run(HOUR).touch()
    world.epoch += HOUR
    run(HOUR)
    world.epoch += 2 * HOUR
    downtime = run(HOUR)
    world.epoch += 7 * HOUR
    downtime.look()

    def down(**query):
        spans = owner.view("day", **query)["down"]
        return [(round(one["start"] * 24, 1), round(one["end"] * 24, 1)) for one in spans]

    assert down(day="2026-06-10", agent="scout") == [(13, 14), (15, 17), (18, 24)]
    assert down() == [(0, 1)]
    reason = owner.view("hour", day="2026-06-10", id=16)["reasons"][-1]
    assert reason.startswith("Wakeful was not running from")


@pytest.mark.slow
def test_a_real_daemon_records_the_time_after_a_stop_and_after_a_kill(site):
    site.configure(telegram=False).start()
    stops = []
    for number in (signal.SIGTERM, signal.SIGKILL):
        site.daemon.send_signal(number)
        site.daemon.wait(60)
        stops.append(time.time())
        site.start()
    agent = open_agent(Home(site.home))
    with agent.store.read() as tx:
        spans = periods.down(tx, Span(0, tx.now))
    agent.store.close()
    assert all(any(one.since <= at <= one.until for one in spans) for at in stops)


def test_a_quiet_stream_has_a_pulse_and_ends_with_its_key(world):
    owner = visit(world)
    world.run(MINUTE)
    key = owner.sign_in()
    stream = world.loop.create_task(owner.asking("GET", "/dashboard/changes", key))
    world.run(9)
    world.epoch += 31 * DAY
    world.run(2)
    assert stream.result().text.split("\n\n") == ["data:", ":", ":", ":", ":", ""]
