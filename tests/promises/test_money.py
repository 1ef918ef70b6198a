"""The ledger, the ceiling and the steps on the way to it."""

import random
import sqlite3
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.model import Answer, call, error
from tests.support.virtual import HOUR, MINUTE
from wakeful.policy.budget import day_of


def test_the_ledger_counts_every_request_that_the_provider_saw(world):
    world.start().model.script = [error(500), error(429), Answer("unwanted", seconds=5)]
    world.tell("hi", wait=5)
    world.tell("and")
    world.emit()
    world.run(HOUR)
    report = world.cost()
    assert report["requests_today"] == len(world.model.requests) == 5
    assert report["today_usd"] == pytest.approx(3 * (100 * 1 + 10 * 5) / 1e6)


def test_a_response_without_usage_keeps_its_reservation(world):
    world.start().model.default = Answer("ok", usage=None)
    assert world.tell("hi") == ["ok"]
    assert world.cost()["estimated_usd"] > 4096 * 5 / 1e6


@pytest.mark.parametrize("seed", range(3))
def test_a_provider_that_bills_the_worst_case_stays_under_the_ceiling(world, seed):
    dice, billed = random.Random(seed), []

    def greedy(request):
        billed.append((request.size * 1 + request.limit * 5) / 1e6)
        calls = [("read", {"path": f"n{len(billed)}"})] * (dice.random() < 0.7)
        return Answer("ok", calls, dice.uniform(0, 8), usage=(request.size, request.limit))

    world.start(budget={"daily_usd": 0.3}).model.default = greedy
    for _ in range(25):
        world.emit(level=dice.choice(["urgent", "normal"]))
        world.tell("more", wait=dice.uniform(0, 20))
    world.run(10 * MINUTE)
    assert 0.28 < sum(billed) <= 0.3
    assert world.cost()["today_usd"] == pytest.approx(sum(billed))


def test_near_the_ceiling_the_output_limit_is_lowered(world):
    world.start().spend(4.985)
    assert world.tell("hi") == ["ok"]
    assert 256 <= world.model.requests[0].limit < 3000


def test_a_low_budget_waits_out_the_window_before_thinking(world):
    world.start().spend(4.2)
    start = world.now()
    world.tell("hi")
    assert round(world.model.requests[0].at - start) == 2


def test_a_spent_budget_is_told_once_and_offers_a_top_up(world):
    world.start().spend(4.999)
    [notice] = world.tell("one")
    assert "/budget 2" in notice
    assert world.restart().tell("two") == []
    world.telegram.press(
        world.telegram.sent[0]["reply_markup"]["inline_keyboard"][0][0]["callback_data"]
    )
    world.run(20)
    assert world.telegram.texts[-1] == "ok"
    assert world.cost()["budget_usd"] == 6


def test_the_budget_renews_at_the_owners_midnight_and_top_ups_end(world):
    world.start().tell("/budget 1")
    world.spend(6)
    world.tell("hi", wait=13 * HOUR)
    asked = datetime.fromtimestamp(round(world.model.requests[0].at), ZoneInfo("Europe/Berlin"))
    assert asked.isoformat() == "2026-06-11T00:00:00+02:00"
    assert world.cost()["budget_usd"] == 5


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_days_follow_the_clocks(day, hours):
    found = day_of(datetime.fromisoformat(f"{day}T12:00Z").timestamp(), ZoneInfo("Europe/Berlin"))
    assert (found.name, found.end - found.start) == (day, hours * HOUR)


def test_a_free_model_runs_on_no_budget(world):
    world.start(budget={"daily_usd": 0}, mind={"price": {"input": 0, "output": 0}})
    assert world.tell("hi") == ["ok"]


def test_a_model_with_no_known_price_gets_no_request_until_one_is_set(world):
    world.start(mind={"price": None})
    assert "price = {" in world.tell("hi", wait=HOUR)[0]
    assert world.model.requests == []
    world.start().run(20)
    assert world.telegram.texts[-1] == "ok"


def test_a_known_model_is_priced_without_a_setting(world):
    world.start(mind={"model": "openai-chat:gpt-4o-mini", "price": None}).tell("hi")
    assert world.cost()["today_usd"] == pytest.approx((100 * 0.15 + 10 * 0.6) / 1e6)


def test_a_model_that_repeats_one_call_is_ended_early(world):
    world.start().model.default = call("read", path="SOUL.md")
    assert "same tool call" in world.tell("hi", wait=HOUR)[0]
    assert len(world.model.requests) == 5


def test_a_turn_ends_at_forty_steps_and_its_events_are_not_dropped_in_silence(world):
    world.start().model.default = lambda r: call("read", path=str(len(world.model.requests)))
    event = world.emit()
    world.run(HOUR)
    assert len(world.model.requests) == 40
    assert world.event(event).state == "set_aside"
    assert "cap of 40 steps" in world.telegram.texts[0]
    world.model.default = "ok"
    world.do(lambda tx, _: tx.failing.retry(None))
    world.run(HOUR)
    assert world.event(event).state == "handled"


@pytest.mark.sqlite
def test_an_answer_that_cannot_be_stored_yet_is_not_paid_for_twice(world):
    store = sqlite3.connect(world.start().home / "state.db", isolation_level=None)
    store.execute("CREATE TRIGGER full BEFORE INSERT ON outbox BEGIN SELECT zeroblob(1e10); END")
    [notice] = world.tell("hi", wait=10 * MINUTE)
    assert notice.startswith("I cannot work or answer")
    store.execute("DROP TRIGGER full")
    store.close()
    world.run(MINUTE)
    assert world.telegram.texts == [notice, "ok"]
    assert len(world.model.requests) == 1
