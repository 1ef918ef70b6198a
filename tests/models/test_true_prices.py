"""A model's price is that of its host, and the owner is asked where that is unknown."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import tomlkit

from tests.support.process import Screen
from wakeful.cli.setup.local_server import seems_a_proxy
from wakeful.config.minds import MindSettings
from wakeful.domain.turns import Usage
from wakeful.minds.prices import find_pricing, terms, why_unpriced, with_model, worst_case

ELSEWHERE, NEARBY = "https://models.example/v1", "http://127.0.0.1:4000/v1"
PRICE = {"input": 3, "output": 15}


def mind(model, base_url=None, **more):
    return MindSettings(model=model, base_url=base_url, **more)


def input_price(settings):
    pricing = find_pricing(settings)
    return pricing and round(pricing.price.input, 6)


@pytest.mark.parametrize(
    "settings",
    [
        mind("anthropic:claude-sonnet-4-6"),
        mind("openrouter:anthropic/claude-sonnet-4.6"),
        mind("anthropic:new", price=PRICE),
    ],
)
def test_a_write_to_the_hours_cache_costs_twice_the_input_price(settings):
    pricing = find_pricing(settings)
    assert pricing(Usage(3000, 0, 0, 2000, 1000)) == pytest.approx(0.003 + 0.00375 + 0.006)
    assert 0.00599 < worst_case(pricing, 1000, 100)[0] < 0.0064


@pytest.mark.parametrize(
    ("model", "url", "price"),
    [
        ("openai-chat:gpt-oss-120b", "https://api.cerebras.ai/v1", 0.35),
        ("openai-chat:gpt-oss-120b", ELSEWHERE, None),
        ("openai-chat:gpt-oss-120b", NEARBY, None),
        ("openai-chat:gpt-oss-20b", "https://mine.openai.azure.com/openai/v1", None),
        ("openai-chat:gpt-4o-mini", "https://mine.openai.azure.com/openai/v1", 0.15),
        ("openai-chat:anthropic/claude-sonnet-4.6", "https://openrouter.ai/api/v1", 3),
        ("anthropic:claude-sonnet-4-6", ELSEWHERE, None),
        ("anthropic:claude-sonnet-4-6", NEARBY, 3),
        ("openai-chat:claude-sonnet-4-6", NEARBY, 3),
        ("openrouter:anthropic/claude-sonnet-4.6:nitro", None, 3),
        ("openrouter:new/model:free:floor", None, 0),
        ("openai-chat:new/model:free", ELSEWHERE, None),
        ("openrouter:openrouter/auto", None, None),
    ],
)
def test_a_model_has_the_price_of_its_host_or_none(model, url, price):
    assert input_price(mind(model, url)) == price


def test_a_host_from_the_environment_is_priced_as_any_other(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.cerebras.ai/v1")
    assert input_price(mind("openai-chat:gpt-oss-120b")) == 0.35


def test_a_long_prompt_is_booked_and_reserved_in_its_dearer_tier():
    pricing = find_pricing(mind("anthropic:claude-sonnet-4-5"))
    assert pricing(Usage(300_000, 1000)) == pytest.approx(0.3 * 6 + 0.0225)
    assert worst_case(pricing, 300_000, 1000) == pytest.approx((0.3 * 12, 22.5e-6))


@pytest.mark.parametrize(
    "model",
    [
        "openrouter:anthropic/claude-sonnet-4.6:online",
        "openrouter:perplexity/sonar",
        "openai-chat:gpt-4o-search-preview",
    ],
)
def test_a_model_that_searches_needs_its_fee_stated(model):
    assert not find_pricing(mind(model)) and not find_pricing(mind(model, price=PRICE))
    assert "request = " in why_unpriced(mind(model))
    pricing = find_pricing(mind(model, price=PRICE | {"request": 0.02}))
    assert pricing(Usage(1000)) == pytest.approx(0.023) and worst_case(pricing, 10, 1)[0] > 0.02


def test_a_listed_fee_counts_and_a_vendors_name_is_no_sign_of_one():
    assert find_pricing(mind("openai-chat:sonar", "https://api.perplexity.ai"))(Usage(1)) > 0.005
    assert find_pricing(mind("openrouter:nousresearch/hermes-2-pro-llama-3-8b"))


def test_the_owner_can_state_the_price_of_cached_input():
    used = Usage(1000, 0, 900)
    assert find_pricing(mind("openai:new", price=PRICE))(used) == pytest.approx(0.003)
    cheaper = mind("openai:new", price=PRICE | {"cached_input": 0.3})
    assert find_pricing(cheaper)(used) == pytest.approx(0.00057)
    with pytest.raises(ValueError, match="more than input"):
        mind("openai:new", price=PRICE | {"cached_input": 4})


@pytest.mark.parametrize(
    ("name", "price"), [("claude-opus-4-1", 15), ("claude-haiku-4-5", 3), ("unheard-of", None)]
)
def test_at_an_unlisted_host_an_agents_other_model_is_never_taken_for_cheaper(name, price):
    owners = mind("anthropic:claude-sonnet-4-6", ELSEWHERE, price=PRICE)
    assert input_price(with_model(owners, name)) == price


def test_openai_is_asked_for_the_tier_that_was_priced():
    asked = terms(mind("openai-chat:gpt-4o-mini"), responses=False)
    assert asked == {"store": False, "service_tier": "default"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("anthropic:claude-sonet-4-6", "anthropic:claude-sonnet-4-6"),
        ("openai:gpt-5.6-tera", "openai:gpt-5.6-terra"),
        ("openai:claude-sonnet-4-6", "anthropic:claude-sonnet-4-6"),
        ("openrouter:antropic/claude-sonnet-4.6", "openrouter:anthropic/claude-sonnet-4.6"),
        ("anthropic:something-else", None),
        ("ollama:llama3.2", None),
    ],
)
def test_a_mistyped_name_gets_the_nearest_suggested(typed, meant):
    said = why_unpriced(mind(typed))
    assert f"Did you mean {meant}?" in said if meant else "Did you mean" not in said


def test_a_message_waits_for_the_price_and_the_owner_is_told_why(world):
    [notice] = world.start(mind={"model": "openai-chat:gpt-oss-120b", "price": None}).tell("hi")
    assert "No price is known for openai-chat:gpt-oss-120b at 127.0.0.1" in notice
    assert world.model.requests == []


def test_a_name_that_openrouter_would_refuse_is_told_and_does_not_stop_the_daemon(world):
    [notice] = world.start(mind={"model": "openrouter:test"}).tell("hi")
    assert "openrouter:VENDOR/NAME" in notice


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "answers", "saved"),
    [
        (
            ["--base-url", ELSEWHERE],
            [("Model [", ""), ("at models.example is unknown", "0.35"), ("output tokens", "0.75")],
            {"price": {"input": 0.35, "output": 0.75}, "api_key_env": "KEY_FOR_MODELS_EXAMPLE"},
        ),
        (
            ["--model", "anthropic:claude-sonet-4-6"],
            [("Did you mean anthropic:claude-sonnet-4-6?", "y")],
            {"model": "anthropic:claude-sonnet-4-6"},
        ),
    ],
)
def test_init_asks_for_another_hosts_price_and_offers_the_nearest_name(
    site, options, answers, saved
):
    site.configure(telegram=False, mind={"api_key_env": "NO_KEY"})
    given = ["--budget", "1", "--timezone", "UTC", "--preset", "none"]
    screen = Screen(site, "init", *options, *given)
    # It is given no key, so it does not try the model.
    for question, answer in [*answers, ("Enter to add it later", ""), ("Telegram?", "n")]:
        screen.expect(question)
        screen.type(f"{answer}\n")
    screen.expect("has no key")
    found = tomlkit.parse((site.home / "wakeful.toml").read_text())["mind"].unwrap()
    assert found | saved == found


@contextmanager
def listing_models(status, models):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == "/v1/models" else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"object": "list", "data": models}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("status", "models", "is_proxy"),
    [
        (200, [{"id": "smart", "owned_by": "openai"}], True),
        (200, [{"id": "smart"}, {"id": "claude-sonnet-4-6"}], True),
        (200, [{"id": "smart", "pricing": {"prompt": "0.000001"}}], True),
        (401, [], True),
        (200, [{"id": "smart", "owned_by": "llamacpp"}], False),
        (200, [{"id": "openai/gpt-oss-20b", "owned_by": "vllm"}], False),
        (200, ["smart"], False),
        (404, None, False),
    ],
)
def test_a_local_proxy_is_known_by_its_list_of_models(status, models, is_proxy):
    with listing_models(status, models) as url:
        assert (
            seems_a_proxy(MindSettings(model="openai-chat:smart", base_url=url), None) is is_proxy
        )


@pytest.mark.slow
def test_init_does_not_price_a_local_proxy_at_zero(site):
    with listing_models(200, [{"id": "smart", "owned_by": "openai"}]) as url:
        said = site.run("init", "--yes", "--model", "openai-chat:smart", "--base-url", url).stdout
    assert "looks like a proxy" in said and "No price is known" in said
    assert "price" not in tomlkit.parse((site.home / "wakeful.toml").read_text())["mind"]
