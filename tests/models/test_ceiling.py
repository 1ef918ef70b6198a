"""The ledger has what the host charged, and the host is held to what was reserved."""

import pytest

from tests.minds.test_meter import CHAT, MESSAGES, RESPONSES, post
from tests.support.habits.charges import (
    Router,
    forgets_unstored,
    reasoned,
    refuses_store,
    reporting,
)
from tests.support.model import call
from tests.support.virtual import URL
from wakeful.config.minds import MindSettings
from wakeful.minds.meter.usage import usage_from
from wakeful.minds.prices import find_pricing

OPEN_MODEL = {"model": "openrouter:openai/gpt-oss-120b", "price": None}
ROUTED = {"model": "openrouter:vendor/test"}
OWN_KEY = {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}
# The stand-in's price makes 1,000 tokens in and 50 out cost $0.00125.
CHARGES = [
    (ROUTED, {"cost": 0.036}, 0.036),
    (ROUTED, {"cost": 0}, 0),
    (ROUTED, OWN_KEY, 0.021),
    (ROUTED, OWN_KEY | {"is_byok": False}, 0.001),
    ({}, {"cost": 0.036}, 0.036),
    ({}, {"cost": 0}, 0.00125),
    ({}, {"cost": "a lot"}, 0.00125),
    ({}, {"cost": {"total_cost": 0.007}}, 0.007),
    ({}, {"cost_in_usd_ticks": 10**8}, 0.01),
    ({}, {"total_tokens": 4050}, 0.01625),
    ({}, {"total_tokens": 4050, "completion_tokens_details": {"reasoning_tokens": 3000}}, 0.01625),
    ({}, {"completion_tokens_details": {"reasoning_tokens": 40}}, 0.00125),
]
SAMPLES = [(ROUTED, OWN_KEY, 0.021), ({}, {"total_tokens": 4050}, 0.01625)]


def spent(world):
    with world.agent.store.read() as tx:
        return tx.ledger.since(0)


@pytest.mark.parametrize(("mind", "usage", "usd"), CHARGES)
def test_each_hosts_way_to_report_is_understood(mind, usage, usd):
    settings = MindSettings(**{"model": "openai-chat:test"} | mind, price={"input": 1, "output": 5})
    found = usage_from(CHAT, {"prompt_tokens": 1000, "completion_tokens": 50} | usage)
    assert find_pricing(settings)(found) == pytest.approx(usd)


@pytest.mark.parametrize(("mind", "usage", "usd"), SAMPLES)
def test_the_api_mind_books_what_was_charged(world, mind, usage, usd):
    world.start(mind=mind).model.default = reporting(**usage)
    assert world.tell("hi") == ["ok"]
    assert (spent(world).usd, spent(world).estimated_usd) == (pytest.approx(usd), 0)


@pytest.mark.parametrize(("api", "stream"), [(CHAT, True), (RESPONSES, False)])
@pytest.mark.parametrize(("mind", "usage", "usd"), SAMPLES)
def test_the_meter_books_what_was_charged(site, api, stream, mind, usage, usd):
    site.model.default = reporting(**usage)
    assert post(site, api, {"stream": stream}, **mind)[1].usd == pytest.approx(usd)


def test_the_api_mind_books_an_hours_cache_at_its_price(world):
    hour = {"cache_creation": {"ephemeral_1h_input_tokens": 1000, "ephemeral_5m_input_tokens": 0}}
    world.start(mind={"model": "anthropic:claude-sonnet-4-6", "base_url": URL, "price": None})
    world.model.default = reporting(tokens=(0, 0), cache_creation_input_tokens=1000, **hour)
    world.tell("hi")
    assert (spent(world).usd, spent(world).input_tokens) == (pytest.approx(0.006), 1000)


def test_no_route_takes_the_day_over_its_ceiling_and_a_slightly_dearer_one_still_serves(world):
    router = Router((3, 9, 0), (0.19, 0.9, 0.01), (0.18, 0.9, 0))
    world.start(mind=OPEN_MODEL, budget={"daily_usd": 0.01}).model.default = router
    for _ in range(4):
        world.tell("hi")
    assert len(router.charged) > 1 and sum(router.charged) <= 0.01
    assert spent(world).usd == pytest.approx(sum(router.charged))


def test_the_owner_is_told_when_no_route_is_cheap_enough(world):
    world.start(mind=OPEN_MODEL).model.default = Router((3, 9, 0))
    [notice] = world.tell("hi")
    assert "mind.price" in notice and spent(world).usd == 0


def test_an_agent_can_lower_the_price_of_its_route_but_not_raise_it(site):
    own = {"sort": "throughput", "max_price": {"prompt": 0.5, "completion": 99}}
    post(site, CHAT, {"provider": own}, **ROUTED)
    most = {"prompt": 0.5, "completion": 5, "request": 0}
    assert site.model.requests[0].body["provider"] == {"sort": "throughput", "max_price": most}


def test_the_meter_reserves_for_the_hours_cache_when_an_agent_asks_for_it(site):
    for cache in ({}, {"ttl": "1h"}):
        post(site, MESSAGES, {"cache_control": {"type": "ephemeral"} | cache}, daily_usd=0.01)
    minutes, hour = (request.limit for request in site.model.requests)
    assert hour < minutes - 300


def block(**part):
    return {"messages": [{"role": "user", "content": [part]}]}


@pytest.mark.parametrize(
    ("api", "extra"),
    [
        (MESSAGES, {"thread": {"type": "continue", "previous_message_id": "m"}}),
        (MESSAGES, {"fallbacks": "default"}),
        (MESSAGES, {"compaction": {}}),
        (MESSAGES, {"context_management": {"edits": [{"type": "summarize_2099"}]}}),
        (CHAT, {"invented_next_year": True}),
        (CHAT, block(type="video_url", video_url={"url": "https://a.example"})),
        (RESPONSES, {"reasoning": {"mode": "pro"}}),
        (RESPONSES, {"context_management": [{"type": "compaction"}]}),
    ],
)
def test_the_meter_passes_only_what_it_knows_the_cost_of(site, api, extra):
    response, _ = post(site, api, extra)
    assert response.status_code == 400 and "allow_unbounded" in response.text
    assert site.model.requests == []


def test_an_agents_limit_goes_by_the_name_that_the_server_heeds(site):
    post(site, CHAT, {"max_tokens": None, "max_completion_tokens": 700})
    body = site.model.requests[0].body
    assert body["max_tokens"] == 700 and "max_completion_tokens" not in body


def test_openai_stores_nothing_and_still_has_its_reasoning_in_the_next_step(world):
    world.start(mind={"model": "openai:gpt-5.6-terra"}).model.refusals.append(forgets_unstored)
    world.model.script = [reasoned(call("read", path="SOUL.md")), "done"]
    assert world.tell("hi") == ["done"]
    assert [request.body["store"] for request in world.model.requests] == [False, False]
    assert "sealed" in world.model.requests[1].text


def test_in_a_chat_only_openai_is_told_not_to_store(world):
    world.start(mind={"model": "openai-chat:gpt-4o-mini"}).tell("hi")
    assert world.model.requests[0].body["store"] is False
    world.model.refusals.append(refuses_store)
    assert world.start(mind={"model": "openai-chat:gemini-2.5-pro"}).tell("hi") == ["ok"]


def test_an_agents_requests_are_not_stored_either(site):
    post(site, RESPONSES, {"store": True})
    assert site.model.requests[0].body["store"] is False
