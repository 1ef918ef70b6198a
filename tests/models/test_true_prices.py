"""What the ledger books for a request is what its host charges."""

import pytest

from wakeful.config.minds import MindSettings
from wakeful.domain.turns import Usage
from wakeful.minds.prices import find_pricing, worst_case


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "anthropic:claude-sonnet-4-6"},
        {"model": "openrouter:anthropic/claude-sonnet-4.6"},
        {"model": "anthropic:new", "price": {"input": 3, "output": 15}},
    ],
)
def test_a_write_to_the_hours_cache_costs_twice_the_input_price(settings):
    pricing = find_pricing(MindSettings(**settings))
    assert pricing(Usage(3000, 0, 0, 2000, 1000)) == pytest.approx(0.003 + 0.00375 + 0.006)
    assert worst_case(pricing, 1000, 100)[0] == pytest.approx(0.006)
