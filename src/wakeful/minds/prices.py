"""Works out what a model's tokens cost."""

from collections.abc import Callable

from wakeful.config.minds import MindSettings, Price
from wakeful.domain.turns import Usage

Pricing = Callable[[Usage], float]

# What Anthropic and OpenAI add for tokens written to the default cache.
_CACHE_WRITE_EXTRA = 0.25
# What Anthropic adds to that when they are kept for an hour, which makes twice the input price.
_HOUR_EXTRA = 0.75


def find_pricing(mind: MindSettings) -> Pricing | None:
    """Returns the owner's price, else the one that ships with genai-prices. Nothing is fetched."""
    hour_extra = _HOUR_EXTRA if mind.provider == "anthropic" or "claude" in mind.name else 0
    if mind.price:
        return _stated(mind.price, hour_extra)
    import genai_prices

    provider = mind.provider.partition("-")[0]

    def listed(usage: Usage) -> float:
        used = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        usd = float(genai_prices.calc_price(used, mind.name, provider_id=provider).total_price)
        if hour_extra and usage.cache_write_hour_tokens:
            # The list lacks the hour's price for most hosts that resell Claude.
            each = listed(Usage(usage.input_tokens)) / usage.input_tokens
            usd += usage.cache_write_hour_tokens * hour_extra * each
        return usd

    try:
        # An entry without token prices would read as free.
        known = listed(Usage(1000, 1000)) > 0 or mind.name.endswith(":free")
    except LookupError:
        return None
    return listed if known else None


def _stated(price: Price, hour_extra: float) -> Pricing:
    def cost(usage: Usage) -> float:
        inputs = usage.input_tokens + usage.cache_write_tokens * _CACHE_WRITE_EXTRA
        inputs += usage.cache_write_hour_tokens * hour_extra
        return (inputs * price.input + usage.output_tokens * price.output) / 1e6

    return cost


def worst_case(pricing: Pricing, size: int, output_limit: int) -> tuple[float, float]:
    """Returns the most that `size` bytes of input can cost, and one output token's price."""
    plain = pricing(Usage(size))
    cached = pricing(Usage(size, cache_write_tokens=size, cache_write_hour_tokens=size))
    return max(plain, cached), (pricing(Usage(size, output_limit)) - plain) / output_limit
