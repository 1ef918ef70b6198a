"""Works out what a model's tokens cost."""

from collections.abc import Callable
from dataclasses import asdict

from wakeful.config.minds import MindSettings, Price
from wakeful.domain.turns import Usage

Pricing = Callable[[Usage], float]

# What Anthropic and OpenAI add for tokens written to the default cache.
_CACHE_WRITE_EXTRA = 0.25


def find_pricing(mind: MindSettings) -> Pricing | None:
    """Returns the owner's price, else the one that ships with genai-prices. Nothing is fetched."""
    if mind.price:
        return _stated(mind.price)
    import genai_prices

    provider = mind.provider.partition("-")[0]

    def listed(usage: Usage) -> float:
        used = genai_prices.Usage(**asdict(usage))
        return float(genai_prices.calc_price(used, mind.name, provider_id=provider).total_price)

    try:
        # An entry without token prices would read as free.
        known = listed(Usage(1000, 1000)) > 0 or mind.name.endswith(":free")
    except LookupError:
        return None
    return listed if known else None


def _stated(price: Price) -> Pricing:
    def cost(usage: Usage) -> float:
        inputs = usage.input_tokens + usage.cache_write_tokens * _CACHE_WRITE_EXTRA
        return (inputs * price.input + usage.output_tokens * price.output) / 1e6

    return cost


def worst_case(pricing: Pricing, size: int, output_limit: int) -> tuple[float, float]:
    """Returns the most that `size` bytes of input can cost, and one output token's price."""
    plain = pricing(Usage(size))
    cached = pricing(Usage(size, cache_write_tokens=size))
    return max(plain, cached), (pricing(Usage(size, output_limit)) - plain) / output_limit
