"""Works out what a request costs, the most that it can cost, and how to hold a host to that."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wakeful.config.minds import MindSettings, Price
from wakeful.domain.turns import Usage
from wakeful.minds import hosts, price_list

Pricing = Callable[[Usage], float]

# What Anthropic and OpenAI add for tokens written to the default cache.
_CACHE_WRITE_EXTRA = 0.25
# The list has one price for an open model on OpenRouter, usually that of the cheapest route.
# With no room above it, the model would stop whenever that route was down or became dearer.
_ROUTE_ROOM = 2
# What OpenRouter adds where the owner has given it their own key for a route.
_OWN_KEY_FEE = 0.05
# These models search the web by themselves, for a fee beside their tokens.
_SEARCHES = re.compile(r":online\b|\bsearch|deep-research|\bsonar|\bcompound")

NO_ROUTE = "satisfy the max price"
"""OpenRouter's 404 says this when every route is dearer than `terms` allows."""


@dataclass(frozen=True)
class Tariff:
    """This is the `Pricing` of one model at one host."""

    by_tokens: Pricing
    routed: bool
    room: float = 1
    """A route may charge this many times the price."""
    hourly: bool = True
    """This is unset for a request that is known not to ask for the one-hour cache."""

    def __call__(self, usage: Usage) -> float:
        if self.routed and usage.reported_usd is not None:
            return usage.reported_usd
        # What another host calls the cost may be only a part of it.
        return max(self.by_tokens(usage), usage.reported_usd or 0)

    @property
    def price(self) -> Price:
        """Returns the price for a short prompt."""
        fee = self.by_tokens(Usage())
        each = [(self.by_tokens(usage) - fee) * 1000 for usage in (Usage(1000), Usage(0, 1000))]
        return Price(input=each[0], output=each[1], request=fee)


def find_pricing(mind: MindSettings) -> Tariff | None:
    """Returns the owner's price, else the listed price of that model at that host."""
    routed = hosts.is_routed(mind)
    if mind.price:
        if has_fee(mind) and mind.price.request is None:
            return None
        return Tariff(_stated(mind, mind.price), routed)
    if routed and "free" in mind.name.split(":")[1:] and not has_fee(mind):
        return Tariff(lambda _: 0.0, routed)
    entry = price_list.at_its_host(mind)
    if entry is None or (has_fee(mind) and not entry.cost(Usage())):
        return None
    return Tariff(entry.cost, routed, _ROUTE_ROOM if routed and not hosts.maker(mind) else 1)


def has_fee(mind: MindSettings) -> bool:
    if mind.plugin or (mind.free and mind.local):
        return False
    return bool(_SEARCHES.search(mind.name.rpartition("/")[2]))


def _stated(mind: MindSettings, price: Price) -> Pricing:
    is_claude = mind.provider == "anthropic" or "claude" in mind.name
    hour_extra = price_list.HOUR_EXTRA if is_claude else 0
    cached_price = price.input if price.cached_input is None else price.cached_input

    def cost(usage: Usage) -> float:
        inputs = (
            usage.input_tokens
            - usage.cache_read_tokens
            + usage.cache_write_tokens * _CACHE_WRITE_EXTRA
            + usage.cache_write_hour_tokens * hour_extra
        )
        millionths = (
            inputs * price.input
            + usage.cache_read_tokens * cached_price
            + usage.output_tokens * price.output
        )
        return millionths / 1e6 + (price.request or 0)

    return cost


def why_unpriced(mind: MindSettings) -> str:
    """Returns what the owner is told about a model that `find_pricing` has no price for."""
    if has_fee(mind):
        return (
            f"{mind.model} searches the web for a fee. Under [mind] in wakeful.toml, set "
            "price = { input = ..., output = ..., request = ... }: USD per million tokens, "
            "and the most that a search adds to one request."
        )
    where = f" at {hosts.hostname(mind)}" if mind.base_url else ""
    meant = price_list.nearest(mind)
    lead = f"Did you mean {meant}? If not, under" if meant else "Under"
    return (
        f"No price is known for {mind.model}{where}. {lead} [mind] in wakeful.toml, add "
        "price = { input = ..., output = ... } in USD per million tokens; 0 for a local model."
    )


def with_model(mind: MindSettings, name: str) -> MindSettings:
    """Returns the settings that price a request of an external agent, which names its own model."""
    if name == mind.name:
        return mind
    other = mind.model_copy(update={"model": f"{mind.provider}:{name}", "price": None})
    if mind.price is None or find_pricing(other):
        return other
    price = None
    if hosts.is_routed(mind) or (mind.free and mind.local):
        # OpenRouter is held to the owner's price, and the owner's own server charges nothing.
        price = mind.price
    elif entry := price_list.at_its_maker(other):
        listed = Tariff(entry.cost, routed=False).price
        price = Price(
            input=max(listed.input, mind.price.input),
            output=max(listed.output, mind.price.output),
            request=mind.price.request,
        )
    return other.model_copy(update={"price": price})


def terms(mind: MindSettings, *, responses: bool) -> dict[str, Any]:
    """Returns the request fields that hold the host to the price, and keep it from storing."""
    fields: dict[str, Any] = {}
    # Every server of the Responses API knows `store`. Gemini's and Mistral's refuse it in a chat.
    if responses or (hosts.is_openai(mind) and mind.provider != "anthropic"):
        fields["store"] = False
    if hosts.hostname(mind).endswith("api.openai.com"):
        # Without it, the project's own setting can choose a dearer tier.
        fields["service_tier"] = "default"
    if hosts.is_routed(mind) and (tariff := find_pricing(mind)):
        price = tariff.price
        most = {"prompt": price.input, "completion": price.output, "request": price.request or 0}
        fields["provider"] = {
            "max_price": {name: round(usd * tariff.room, 9) for name, usd in most.items()}
        }
    return fields


def worst_case(pricing: Pricing, size: int, output_limit: int) -> tuple[float, float]:
    """Returns the most that `size` bytes of input can cost, and one output token's price."""
    tariff = pricing if isinstance(pricing, Tariff) else Tariff(pricing, routed=False)
    plain = tariff(Usage(size))
    hour = size if tariff.hourly else 0
    cached = tariff(Usage(size, cache_write_tokens=size, cache_write_hour_tokens=hour))
    each = (tariff(Usage(size, output_limit)) - plain) / output_limit
    dearest = tariff.room * (1 + _OWN_KEY_FEE) if tariff.routed else 1
    return max(plain, cached) * dearest, each * dearest
