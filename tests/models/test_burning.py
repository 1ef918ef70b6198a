"""No turn pays twice for its work: when money is short, a request is too large, or one is lost."""

import json

import pytest

from tests.support.habits.limits import WORDINGS, Context, counted, dropped, refusal
from tests.support.minds import SMALL_AGENT
from tests.support.minds import mind as mind_of_kind
from tests.support.model import Answer, call, error
from tests.support.virtual import DAY, HOUR, MINUTE, URL
from wakeful.domain.turns import Usage
from wakeful.minds.errors import from_provider
from wakeful.minds.meter.counted import Counted
from wakeful.minds.meter.meter import _failure_in
from wakeful.minds.meter.requests import MESSAGES, sized
from wakeful.minds.mind import Billing, Trouble

DEAR = {"price": {"input": 3, "output": 15}}
SONNET = DEAR | {"model": "anthropic:claude-sonnet-4-6", "base_url": URL}
AGENT = {"kind": "command", "command": SMALL_AGENT, "unconfined": True}
CHAT = {"model": "openai-chat:test"}
APIS = {
    "anthropic": SONNET,
    "responses": {"model": "openai:test"},
    "openrouter": {"model": "openrouter:maker/test"},
}


def reads(world, pages, *, heeds=True, own=False):
    """Has the model read so many pages of 24 KB and then answer, at four bytes a token."""
    (world.workspace / "big.txt").write_text("".join(f"line {n} of it\n" for n in range(60_000)))
    read = []

    def step(request):
        if len(read) >= pages or (heeds and "your last step" in request.last):
            answer = Answer("the answer")
            if request.background and "Sent." not in request.text:
                answer = call("notify", text="the answer")
        elif own:
            read.append(request)
            answer = call("own_shell", command="head -c 24000 big.txt")
        else:
            read.append(request)
            answer = call("read", path="big.txt", offset=len(read) * 24_000)
        answer.usage = (counted(request), 80)
        return answer

    world.model.default = step


def outcomes(world):
    return [turn.outcome for turn in world.turns()]


@pytest.mark.parametrize("own", [False, True], ids=["api", "external"])
def test_work_that_costs_half_the_budget_is_done_in_one_turn(world, own):
    world.start(mind=DEAR | (AGENT if own else {}), budget={"daily_usd": 1})
    reads(world, 6, own=own)
    assert world.tell("go", wait=MINUTE) == ["the answer"]
    assert outcomes(world) == ["done"] and len(world.model.requests) == 7
    assert 0.4 < world.cost()["today_usd"] < 0.5


@pytest.mark.parametrize("mind", [SONNET, DEAR, DEAR | AGENT], ids=["messages", "chat", "external"])
def test_work_that_outlasts_the_budget_ends_with_a_last_answer(world, mind):
    world.start(mind=mind, budget={"daily_usd": 0.5})
    reads(world, 30, own="kind" in mind)
    notice, answer = world.tell("go", wait=MINUTE)
    assert "budget ran short" in notice and answer == "the answer"
    assert outcomes(world) == ["done"] and world.cost()["today_usd"] <= 0.5
    assert "of it" in world.model.requests[-1].text


def test_the_last_step_keeps_the_start_of_the_request(world):
    world.start(mind=DEAR, budget={"daily_usd": 0.5})
    reads(world, 30)
    world.tell("go")
    *_, before, last = world.model.requests
    assert last.messages[: len(before.messages)] == before.messages


def test_many_small_steps_leave_enough_for_a_last_answer(world):
    def step(request):
        answer = call("read", path=str(len(world.model.requests)))
        answer = Answer("the answer") if "your last step" in request.last else answer
        answer.usage = (counted(request), 80)
        return answer

    world.start(mind=DEAR, budget={"daily_usd": 0.12}).model.default = step
    assert world.tell("go")[-1] == "the answer" and outcomes(world) == ["done"]


def test_a_background_turn_can_report_in_its_last_step(world):
    world.start(mind=DEAR, budget={"daily_usd": 0.5})
    reads(world, 30)
    world.emit(level="urgent")
    world.run(HOUR)
    assert "the answer" in world.telegram.texts and len(world.turns()) == 1
    assert world.cost()["today_usd"] <= 0.45


@pytest.mark.parametrize("asked", [True, False])
def test_work_that_will_not_stop_waits_for_new_money_and_then_goes_on(world, asked):
    world.start(mind=DEAR, budget={"daily_usd": 0.3})
    reads(world, 40, heeds=False)
    if asked:
        world.telegram.write("go")
    else:
        world.poke()
    world.run(10 * MINUTE)
    world.restart().run(10 * MINUTE)
    assert outcomes(world) == ["held"] and world.cost()["today_usd"] <= 0.3
    assert not asked or "kept for later" in world.telegram.texts[-1]
    world.model.default = "ok"
    world.tell("/budget 2", wait=HOUR)
    assert outcomes(world) == ["held", "done"] and "cut off after" in world.model.requests[-1].last


def test_a_turn_whose_own_messages_cost_too_much_sums_up_from_a_new_briefing(world):
    # Other work takes most of what is left while the model thinks.
    def long_thought(request):
        world.spend(4.45)
        return Answer(calls=[("read", {"path": "SOUL.md"})], usage=(60_000, 20_000))

    world.start(mind=DEAR).model.script = [long_thought, "the answer"]
    assert world.tell("go")[-1] == "the answer" and outcomes(world) == ["done"]
    assert "tools" not in world.model.requests[1].body
    assert "SOUL.md" in world.model.requests[1].last and world.cost()["today_usd"] <= 5


def test_the_meters_bound_is_the_last_count_and_the_new_bytes():
    def bound(body):
        raw = json.dumps(body).encode()
        return known.most_tokens(MESSAGES, body, sized(MESSAGES, body, raw).tokens)

    def said(text, **more):
        return {"role": "user", "content": [{"type": "text", "text": text, **more}]}

    marked = said("a" * 40_000, cache_control={"type": "ephemeral"})
    known, first = Counted(), {"model": "m", "messages": [marked]}
    known.note(first, b"", Usage(10_000, 500))
    longer = first | {"messages": [said("a" * 40_000), said("b" * 8000)]}
    assert 18_500 < bound(longer) < 22_000
    assert bound(longer | {"model": "another"}) > 48_000
    assert bound(first | {"messages": [said("c" * 40_000)]}) > 40_000


@pytest.mark.parametrize("provider", WORDINGS)
def test_each_providers_overflow_is_known_with_its_size(provider):
    status, body = WORDINGS[provider](16_384, 20_000, 4096)
    found = from_provider(status, json.dumps(body), Billing.FREE)
    assert found.trouble is Trouble.TOO_LARGE
    assert found.context_tokens == (None if provider == "responses" else 16_384)


def test_a_rate_limit_that_clears_is_no_overflow():
    said = "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000."
    assert from_provider(429, said, Billing.FREE).trouble is Trouble.OUTAGE


@pytest.mark.parametrize("provider", ["anthropic", "responses", "openrouter", "rate tier"])
def test_a_turn_that_overflows_shrinks_and_goes_on(world, provider):
    world.start(mind=APIS.get(provider, CHAT)).model.refusals = [limit := Context(provider, 24_000)]
    reads(world, 6)
    assert world.tell("go") == ["the answer"] and outcomes(world) == ["done"]
    assert limit.refused == 1 and len(world.model.requests) == 8
    assert "Dropped to fit" in world.model.requests[-1].text


def test_a_model_that_counts_more_tokens_than_estimated_is_fitted_too(world):
    world.start().model.refusals = [Context("llama.cpp", 24_000, bytes_per_token=1.5)]
    reads(world, 5)
    assert world.tell("go") == ["the answer"] and outcomes(world) == ["done"]


@pytest.mark.parametrize("mind", [CHAT, AGENT], ids=["api", "external"])
def test_a_briefing_that_is_too_large_is_fitted_and_the_size_is_kept(world, mind):
    world.start(mind=mind).model.refusals = [limit := Context("groq", 6000)]
    world.write("MEMORY.md", "".join(f"- fact number {n}\n" for n in range(2000)))
    assert world.tell("hi") == ["ok"]
    assert world.restart().tell("again") == ["ok"]
    assert limit.refused == 1 and outcomes(world) == ["done", "done"]


@pytest.mark.parametrize("by", ["a day", "resume", "another host"])
def test_a_remembered_size_rises_again(world, by):
    world.start().model.refusals = [Context("vllm", 6000)]
    world.write("MEMORY.md", "".join(f"- fact number {n}\n" for n in range(2000)))
    world.emit(level="urgent")
    world.run(MINUTE)
    assert outcomes(world) == ["done"] and counted(world.model.requests[-1]) < 6000
    world.model.refusals = []
    if by == "a day":
        world.run(DAY)
    elif by == "resume":
        world.tell("/resume")
    else:
        world.reconfigure(mind={"base_url": f"{URL}/v1/../v1"})
    world.tell("hi")
    assert counted(world.model.requests[-1]) > 6000


def test_a_limit_that_nothing_fits_is_told_and_sets_nothing_aside(world):
    world.start().model.refusals = [Context("rate tier", 300)]
    [notice] = world.tell("hi", wait=MINUTE)
    assert "even an empty request is too large" in notice
    assert "Limit 300" in notice and world.cost()["today_usd"] == 0
    world.model.refusals = []
    world.run(6 * MINUTE)
    assert world.telegram.texts[-1] == "ok" and world.model.requests[-1].limit == 4096


def test_an_agent_that_keeps_outgrowing_the_context_gets_one_fresh_start(world):
    world.start(mind=AGENT).model.refusals = [Context("chat", 10_000)]
    reads(world, 30, own=True)
    [notice] = world.tell("go", wait=MINUTE)
    assert "does not fit in the model's context" in notice and outcomes(world) == ["step_cap"]
    assert len(world.model.requests) == 6


@pytest.mark.parametrize("failure", [error(529), error(429, retry_after="20")], ids=["529", "429"])
def test_a_blip_late_in_a_turn_does_not_start_it_again(world, failure):
    world.start().model.refusals = [lambda _: failure if len(world.model.requests) == 4 else None]
    reads(world, 4)
    assert world.tell("go", wait=MINUTE) == ["the answer"] and outcomes(world) == ["done"]


@pytest.mark.parametrize("mind", [DEAR, DEAR | AGENT], ids=["api", "external"])
def test_lost_requests_are_booked_in_full_and_tried_ever_more_rarely(world, mind):
    world.start(mind=mind).model.default = dropped
    [notice] = world.tell("hi", wait=35)
    cost = world.cost()
    assert len(world.model.requests) <= 3 and "/resume tries at once" in notice
    assert cost["estimated_usd"] == cost["today_usd"] > len(world.model.requests) * 0.06
    world.model.default = "ok"
    assert world.tell("there?") == ["ok"]


@pytest.mark.slow
def test_a_day_of_lost_requests_leaves_most_of_the_budget(world):
    world.start(mind=DEAR, telegram=False).model.default = dropped
    event = world.emit()
    world.run(11.9 * HOUR)
    assert 1 < world.cost()["today_usd"] < 1.4
    world.model.default = "ok"
    world.run(HOUR)
    assert world.event(event).state == "handled"


@pytest.mark.parametrize(
    ("last", "trouble"),
    [
        ({"type": "content_block_delta"}, Trouble.OUTAGE),
        ({"type": "error", "error": {"message": "Overloaded"}}, Trouble.OUTAGE),
        ({"response": {"error": {"code": "context_length_exceeded"}}}, Trouble.TOO_LARGE),
        ({"choices": [{"finish_reason": "stop"}]}, None),
    ],
)
def test_the_meter_sees_a_stream_fail(last, trouble):
    found = _failure_in(bytearray(f"data: {json.dumps(last)}\n\n".encode()), streamed=True)
    assert (found and found.trouble) is trouble


RAW = json.dumps({"error": {"message": "tools.0: oneOf is not allowed", "param": "tools"}})
ROUTED = {"message": "Provider returned error", "metadata": {"raw": RAW, "provider_name": "Azure"}}
LISTED = [{"error": {"code": 400, "message": "Bad schema", "status": "INVALID_ARGUMENT"}}]
CODED = {"message": "Not supported", "code": "unsupported_parameter", "param": "max_tokens"}
RESPONSES = "This model is only supported in v1/responses and not in v1/chat/completions."


@pytest.mark.parametrize(
    ("mind", "status", "body", "told"),
    [
        (APIS["openrouter"], 400, {"error": ROUTED}, "oneOf is not allowed [provider: Azure"),
        (CHAT, 400, LISTED, "HTTP 400: Bad schema [status: INVALID_ARGUMENT]"),
        (CHAT, 400, {"error": CODED}, "code: unsupported_parameter, param: max_tokens"),
        (CHAT, 404, {"error": {"message": RESPONSES}}, "as openai:NAME"),
        (AGENT, 403, {"error": ROUTED}, "oneOf is not allowed"),
    ],
)
def test_the_providers_own_details_reach_the_owner(world, mind, status, body, told):
    world.start(mind=mind).model.default = refusal(status, body)
    assert told in world.tell("hi", wait=4)[0]


def test_a_model_that_needs_the_responses_api_is_told_its_prefix(world):
    [notice] = world.start(mind={"model": "openai-chat:gpt-5.6-terra"}).tell("hi")
    assert "as openai:NAME" in notice and "OpenAIResponsesModel" not in notice


@pytest.mark.outside
@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_a_real_agent_is_bounded_by_its_counts_and_gives_a_last_answer(site, kind):
    def step(request):
        more = call("own_shell", command=f"seq {len(site.model.requests)} 2000")
        last = "your last step" in request.last or "Only your owner" not in request.text
        answer = Answer("the answer") if last else more
        answer.usage = (counted(request), 80)
        return answer

    site.model.default = step
    site.configure(mind=mind_of_kind(site, kind) | DEAR, budget={"daily_usd": 0.7})
    said = site.run("say", "go").stdout
    assert "the answer" in said and "budget ran short" in said
    assert 0.4 < site.json("cost")["today_usd"] <= 0.7
    # It was the agent's own conversation, with what its shell had printed.
    assert site.model.requests[-1].text.count("\n1999\n") >= 3
