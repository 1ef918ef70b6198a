"""What keeps the bill low: the provider's cache, and a history that suits it."""

import json
import re
from itertools import pairwise

import pytest

from tests.support.habits.cache import Cache, blocks_of
from tests.support.model import call
from tests.support.virtual import DAY, HOUR, MINUTE, URL
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.turns import Usage
from wakeful.runtime.reports import cost
from wakeful.runtime.turns.lifetimes import cheaper
from wakeful.sim import cache as simulated
from wakeful.workspace import window

SONNET = {"model": "anthropic:claude-sonnet-4-6", "base_url": URL, "price": None}
ROUTED = {"model": "openrouter:anthropic/claude-sonnet-4.6"}
REPLY = "An answer of some length. " * 30
claude = pytest.mark.parametrize("mind", [SONNET, ROUTED], ids=["anthropic", "openrouter"])


def cached(world, mind=SONNET, answer=lambda _: REPLY):
    cache = Cache(world.model, answer)
    world.start(mind=mind, budget={"daily_usd": 100})
    return cache.bills


def lifetimes(request):
    return [seconds for _, _, seconds in blocks_of(request.body) if seconds]


@claude
def test_a_slow_chat_reads_its_history_from_the_cache(world, mind):
    bills = cached(world, mind)
    for number in range(7):
        world.tell(f"question {number}", wait=6 * MINUTE)
        if number % 2:
            world.tell("/cost")
    assert len(bills) == 7 and bills[6].share > 0.7
    assert all(later.read > earlier.read for earlier, later in pairwise(bills[1:]))


@claude
def test_the_request_for_hi_is_under_eight_kilobytes_with_its_breakpoints(world, mind):
    world.start(mind=mind).tell("hi")
    assert lifetimes(world.model.requests[0]) and world.model.requests[0].size < 8000


def test_the_ledger_and_the_report_agree_with_the_provider(world):
    bills = cached(world)
    for text in ("one", "two", "three"):
        world.tell(text)
    share = sum(bill.read for bill in bills) / sum(bill.tokens for bill in bills)
    assert world.cost()["today_usd"] == pytest.approx(sum(bill.usd for bill in bills))
    assert world.cost()["cached_share"] == pytest.approx(share, abs=1e-4)
    assert f"Read from the cache: {share:.0%} of" in world.do(cost.as_text)


@claude
def test_what_is_new_in_a_turn_is_kept_from_its_second_step_on(world, mind):
    steps = ["ok", call("read", path="SOUL.md"), call("read", path="MEMORY.md"), "done"]
    bills = cached(world, mind, lambda _: steps.pop(0))
    world.tell("one")
    assert world.tell("two") == ["done"]
    assert lifetimes(world.model.requests[1]) == [3600] * 3
    assert lifetimes(world.model.requests[2]) == [3600] * 3 + [300]
    assert bills[3].read == bills[2].tokens


def test_a_full_window_moves_in_steps(world):
    bills = cached(world, answer=lambda _: REPLY * 2)
    for number in range(26):
        world.tell(f"question {number}")
    chat = [bill for bill, r in zip(bills, world.model.requests, strict=True) if "tools" in r.body]
    # The summaries, which change the system text, miss too.
    assert sum(bill.share < 0.7 for bill in chat[14:]) <= 3
    last = [request for request in world.model.requests if "tools" in request.body][-1]
    assert len(last.messages) > 8
    assert re.match(
        r"\[On .* the owner wrote:\]\nquestion [12]\d", last.messages[0]["content"][0]["text"]
    )


@pytest.mark.parametrize("apart", [0.01, 1, 20, 777, DAY])
def test_a_window_stays_half_full_and_seldom_moves(apart):
    items, starts = [], []
    for number in range(400):
        items.insert(0, window.Item(1e9 + number * apart, 1 / 40))
        shown = window.stepped(items[:60])
        assert min(len(items), 20) <= shown <= 40
        starts.append(items[shown - 1].at)
    assert starts == sorted(starts) and len(set(starts)) <= 400 / 10


def test_a_later_notice_changes_no_earlier_one(world):
    world.start()
    for text in ("first " * 600, "second " * 250):
        notice = Draft(kind=Kind.NOTICE, text=text)
        world.do(lambda tx, _, notice=notice: tx.outbox.add(notice))
        world.tell("hi")
        assert "first " * 599 in world.model.requests[-1].text
    assert "second " * 249 in world.model.requests[-1].text


@pytest.mark.parametrize(
    ("gaps", "lifetime"),
    [
        ([], "1h"),
        ([30 * MINUTE] * 9, "1h"),
        ([HOUR] * 9, "5m"),
        ([MINUTE, MINUTE, 3 * HOUR] * 5, "5m"),
        ([10 * MINUTE] * 2 + [DAY] * 20, "1h"),
    ],
)
def test_the_hour_is_chosen_where_it_pays(gaps, lifetime):
    assert cheaper([-sum(gaps[:number]) for number in range(len(gaps) + 1)]) == lifetime


def test_an_agent_that_seldom_wakes_does_not_pay_for_the_hour(world):
    cached(world)
    for _ in range(5):
        world.tell("hi", wait=2 * HOUR)
    assert lifetimes(world.model.requests[-1]) == [300] * 3


@pytest.mark.parametrize(
    ("model", "key", "breakpoints"),
    [
        ("openai:gpt-5.6-terra", True, 2),
        ("openai:gpt-5.2", True, 0),
        ("openai-chat:gpt-4o-mini", True, 0),
        ("openai-chat:local", False, 0),
        ("ollama:llama3.2", False, 0),
    ],
)
def test_a_server_is_sent_only_what_it_documents(world, model, key, breakpoints):
    world.start(mind={"model": model}).tell("one")
    world.tell("/cost")
    world.tell("two")
    first, second = (request.body for request in world.model.requests)
    assert ("prompt_cache_key" in second) == key
    assert first.get("prompt_cache_key") == second.get("prompt_cache_key")
    assert json.dumps(second).count("prompt_cache_breakpoint") == breakpoints
    if not breakpoints:
        assert all(isinstance(one["content"], str) for one in world.model.requests[1].messages)


def test_a_background_turn_has_what_was_told_unasked_and_can_open_the_chat(world):
    world.start().tell("MY OWN WORDS")
    world.model.script = [call("notify", text="THE NEWS"), ""]
    world.emit("deploy.failed", "down", level="urgent")
    world.run(MINUTE)
    world.model.script = [call("history"), ""]
    world.emit("backup.failed", "full", level="urgent")
    world.run(MINUTE)
    briefed, opened = world.model.requests[-2:]
    assert "THE NEWS" in briefed.text and "history() reads it" in briefed.text
    assert "MY OWN WORDS" not in briefed.text and "MY OWN WORDS" in opened.last


def test_work_left_in_the_chat_has_the_chat_and_a_task_of_the_plan_has_not(world):
    world.start().tell("THE DETAILS")
    world.model.script = [call("finish", status="more", summary="half of it")]
    world.model.default = call("finish", status="done", summary="all of it")
    world.tell("Do that", wait=2 * HOUR)
    assert world.model.requests[-1].background and "THE DETAILS" in world.model.requests[-1].text
    world.write("PLAN.md", "- [ ] Sort the recipes\n", wait=2 * HOUR)
    planned = world.model.requests[-1].text
    assert "Sort the recipes" in planned and "THE DETAILS" not in planned


def test_each_entry_says_who_wrote_it_and_when_but_never_in_the_models_words(world):
    world.start().model.script = ["Have a good trip", call("read", seconds=100, path="SOUL.md")]
    world.model.script += [call("read", seconds=100, path="MEMORY.md"), "At last"]
    world.tell("My flight is tomorrow", wait=HOUR)
    world.tell("Look it up", wait=HOUR)
    world.restart(down=9 * DAY).tell("When do I fly?")
    assert [one["content"] for one in world.model.requests[-1].messages[1:-1]] == [
        "[On Wed 2026-06-10 12:00 the owner wrote:]\nMy flight is tomorrow",
        "Have a good trip",
        "[On Wed 2026-06-10 13:00 the owner wrote:]\nLook it up\n\n"
        "[On Wed 2026-06-10 13:03 you replied:]",
        "At last",
    ]


@pytest.mark.parametrize(
    ("model", "later", "added", "usage"),
    [
        ("anthropic:claude-sonnet-4-6", 3599, 19, (2000, 19, 19)),
        ("anthropic:claude-sonnet-4-6", 3600, 1, (0, 2001, 2001)),
        ("anthropic:claude-sonnet-4-6", 1, 20, (0, 2020, 2020)),
        ("openrouter:anthropic/claude-haiku-4.5", 1, 1, (0, 0, 0)),
        ("openai:gpt-5.6-terra", 1799, 30, (2000, 30, 0)),
        ("openai:gpt-5.6-terra", 1800, 1, (0, 2001, 0)),
        ("openai:gpt-5.2", 2 * HOUR, 1, (1920, 0, 0)),
        ("openai-chat:gpt-4o", 299, 1, (1920, 0, 0)),
        ("openai-chat:gpt-4o", 300, 1, (0, 0, 0)),
        ("openrouter:google/gemini-2.5-flash", 1, 1, (0, 0, 0)),
        ("ollama:llama3.2", 1, 1, (0, 0, 0)),
    ],
)
def test_simulate_keeps_each_providers_rules(model, later, added, usage):
    cache, start = simulated.Cache(model), "four" * 2000
    cache.use([start], {0: "1h"}, 0)
    billed = cache.use([start, *["more"] * added], {added: "1h"}, later)
    assert billed == Usage(2000 + added, 0, *usage)
