"""The api mind against each provider's protocol, and when the provider fails."""

import json

import pytest

from tests.support.model import Answer, call, error, hang
from tests.support.settings import KEY
from tests.support.virtual import HOUR, MINUTE, URL
from wakeful.config.minds import MindSettings

ANTHROPIC = {"model": "anthropic:claude-sonnet-4-6", "base_url": URL}
MINDS = [
    ANTHROPIC,
    {"model": "openai:gpt-5.6-terra"},
    {"model": "openai-chat:gpt-4o-mini"},
    {"model": "openai-chat:local"},
    {"model": "ollama:llama3.2"},
    {"model": "openrouter:anthropic/claude-sonnet-4.5"},
]


@pytest.mark.parametrize("mind", MINDS, ids=lambda mind: mind["model"])
def test_each_provider_converses_calls_tools_and_never_retries_by_itself(world, mind):
    world.start(mind=mind).model.script = [error(500), call("read", path="SOUL.md"), "done"]
    assert world.tell("hi") == ["done"]
    assert "personal assistant" in world.model.requests[-1].last
    assert world.cost()["requests_today"] == len(world.model.requests) == 3
    limit = 16_000 if "gpt-5" in mind["model"] else 4096
    assert {request.limit for request in world.model.requests} == {limit}
    assert KEY in json.dumps(world.model.requests[0].headers)


def test_a_compatible_server_gets_the_output_limit_by_the_name_that_it_knows(world):
    world.start().tell("hi")
    assert world.model.requests[0].body["max_tokens"] == 4096


def test_the_stable_start_of_a_request_is_marked_for_caching_and_stays_the_same(world):
    world.start(mind=ANTHROPIC).tell("one", wait=HOUR)
    world.tell("two")
    first, second = (request.body for request in world.model.requests)
    assert "cache_control" in json.dumps(first["system"])
    assert (first["system"], first["tools"]) == (second["system"], second["tools"])


def test_the_request_for_hi_is_under_eight_kilobytes(world):
    world.start().tell("hi")
    assert world.model.requests[0].size < 8000


def test_a_model_without_tools_converses_and_no_event_is_wasted_on_it(world):
    refusal = error(400, "registry/test does not support tools")
    world.start().model.default = lambda r: refusal if "tools" in r.body else "plain"
    assert world.tell("hi") == ["plain"]
    normal = world.emit()
    world.emit("alarm", level="urgent")
    world.restart().run(10 * MINUTE)
    assert len(world.model.requests) == 2
    assert world.event(normal).queue == "digest"
    assert "Urgent event alarm" in world.telegram.texts
    assert sum("cannot call tools" in text for text in world.telegram.texts) == 1


def test_a_model_that_cannot_be_used_this_way_holds_the_message(world):
    [notice] = world.start(mind={"model": "openai-chat:gpt-5.6-terra"}).tell("hi")
    assert "mind.model" in notice
    assert world.cost()["requests_today"] == 0
    assert world.status()["waiting"] == {"message": 1}


def test_a_rate_limit_of_five_hours_is_told_once_and_waited_out(world):
    start = world.start().now()
    world.model.script = [error(429, retry_after=str(5 * HOUR))]
    assert "next try is at 17:00" in world.tell("hi")[0]
    world.emit()
    world.restart().tell("hello?", wait=6 * HOUR)
    assert min(request.at for request in world.model.requests[1:]) - start >= 5 * HOUR
    assert world.telegram.texts[1:] == ["ok"]
    assert world.status()["waiting"] == {}


def test_a_long_outage_backs_off_and_sets_nothing_aside(world):
    world.start().model.default = error(503)
    event = world.emit()
    world.tell("hi", wait=2 * HOUR)
    assert len(world.telegram.texts) == 1
    assert len(world.model.requests) < 90
    assert "HTTP 503" in world.status()["problems"][0]
    world.model.default = "ok"
    world.run(6 * MINUTE)
    assert world.telegram.texts[1:] == ["ok"]
    assert world.event(event).state == "handled"
    assert world.status()["problems"] == []


def test_a_blip_is_not_worth_a_notice(world):
    world.start().model.script = [error(500), error(502)]
    assert world.tell("hi") == ["ok"]


def test_a_refused_key_names_the_fix_and_never_the_key(world):
    world.start().model.default = error(401, f"Incorrect API key provided: {KEY}")
    [notice] = world.tell("hi")
    assert "check the key in .env" in notice
    assert KEY not in notice + world.why() + str(world.status())


def test_a_turn_that_sent_a_message_and_timed_out_does_not_send_it_again(world):
    warn = call("notify", text="The backup failed")
    world.start().model.script = [warn, hang(), warn]
    world.emit()
    world.run(HOUR)
    assert world.telegram.texts == ["The backup failed"]
    assert 'notify({"text":"The backup failed"}) -> Sent.' in world.model.requests[2].last
    assert world.status()["waiting"] == {}


def test_bad_tool_calls_get_errors_that_the_model_can_act_on(world):
    calls = [("teleport", {}), ("read", {}), ("edit", {"path": "SOUL.md", "old": "zz", "new": ""})]
    world.start().model.script = [Answer(calls=calls)]
    assert world.tell("hi")[0] == "ok"
    shown = world.model.requests[1].text
    assert all(text in shown for text in ("no such tool", "`path` is missing", "0 times"))


def test_a_long_turn_stays_within_a_small_context(world):
    world.start(mind={"context_tokens": 4096})
    (world.workspace / "big.txt").write_text("word " * 20_000)
    world.model.script = [call("read", path="big.txt", offset=n * 999) for n in range(12)]
    assert world.tell("read it") == ["ok"]
    assert max(len(r.text) / 4 + 700 + r.limit for r in world.model.requests) < 4096 * 1.1


def test_a_provider_that_fails_every_second_step_is_an_outage_too(world):
    read = call("read", path="SOUL.md")
    world.start().model.default = lambda r: error(529) if r.messages[-1]["role"] == "tool" else read
    [notice] = world.tell("hi", wait=3 * HOUR)
    assert "HTTP 529" in notice
    assert len(world.model.requests) < 120
    assert world.status()["waiting"] == {"message": 1}


def test_replies_go_on_and_do_not_repeat_the_notice_while_background_turns_fail(world):
    world.start().model.default = lambda r: error(500) if r.background else "ok"
    world.emit()
    world.run(10 * MINUTE)
    assert [world.tell("hi?", wait=10 * MINUTE) for _ in range(2)] == [["ok"], ["ok"]]


def test_a_timestamp_in_retry_after_holds_work_for_a_day_at_most(world):
    world.start(telegram=False).model.script = [error(429, retry_after="1781085600000")]
    event = world.emit()
    world.run(25 * HOUR)
    assert world.event(event).state == "handled"


def test_an_answer_given_beside_a_tool_call_is_not_lost(world):
    world.start().model.script = [Answer("It is 42.", [("save_progress", {})]), call("finish")]
    assert world.tell("what is it?") == ["It is 42."]


@pytest.mark.parametrize(
    ("model", "url", "variable"),
    [
        ("openai-chat:a", None, "OPENAI_API_KEY"),
        ("openai-chat:a", "https://eu.api.openai.com/v1", "OPENAI_API_KEY"),
        ("anthropic:a", "http://localhost:4000", "ANTHROPIC_API_KEY"),
        ("openai:a", "http://[::1]:4000/v1", "OPENAI_API_KEY"),
        ("openai-chat:a", "https://api.groq.com/openai/v1", "KEY_FOR_API_GROQ_COM"),
        ("openai:a", "https://notopenai.com/v1", "KEY_FOR_NOTOPENAI_COM"),
        ("anthropic:a", "https://api.openai.com/v1", "KEY_FOR_API_OPENAI_COM"),
        ("ollama:a", "http://192.168.1.5:11434/v1", "KEY_FOR_192_168_1_5"),
    ],
)
def test_a_providers_key_is_only_for_that_provider_and_this_machine(model, url, variable):
    assert MindSettings(model=model, base_url=url).key_variable == variable


@pytest.mark.parametrize("own_key", [None, "the-servers-own-key"])
def test_another_server_is_not_sent_openais_key_and_its_refusal_names_the_fix(
    world, monkeypatch, own_key
):
    # The stand-in is mounted under this name, so nothing is looked up or connected to.
    monkeypatch.setattr("tests.support.virtual.URL", "http://models.example")
    secrets = {"OPENAI_API_KEY": "sk-for-openai-only", "KEY_FOR_MODELS_EXAMPLE": own_key or ""}
    world.start(mind={"api_key_env": None}, secrets=secrets).model.default = error(401)
    [notice] = world.tell("hi")
    sent = {request.headers["authorization"] for request in world.model.requests}
    assert sent == {f"Bearer {own_key or 'none'}"}
    assert "must be named KEY_FOR_MODELS_EXAMPLE" in notice
