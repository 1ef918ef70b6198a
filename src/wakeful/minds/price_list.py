"""Looks a model up in the list that ships with genai-prices. Nothing is fetched."""

import difflib
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wakeful.config.minds import MindSettings
from wakeful.domain.turns import Usage
from wakeful.minds import hosts

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# These endings of an OpenRouter name choose a route. The list has the model without them.
_ROUTING = re.compile(r":(nitro|floor|exacto|online)\b")
# What Anthropic adds to a cache write that is kept for an hour, as a share of the input price.
HOUR_EXTRA = 0.75


@dataclass(frozen=True)
class Entry:
    host: "Provider"
    model: "ModelInfo"

    def cost(self, usage: Usage) -> float:
        """Returns the cost at today's price, in the tier that the length of the prompt is in."""
        import genai_prices

        used = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cache_write_1h_tokens=usage.cache_write_hour_tokens,
        )
        found = self.model.calc_price(used, self.host)
        usd = float(found.total_price)
        has_hour_price = getattr(found.model_price, "cache_write_1h_mtok", None)
        if usage.cache_write_hour_tokens and "claude" in self.model.id and not has_hour_price:
            # The list lacks that price for most hosts that resell Claude.
            each = self.cost(Usage(usage.input_tokens)) / usage.input_tokens
            usd += usage.cache_write_hour_tokens * HOUR_EXTRA * each
        return usd


def _hosts() -> "list[Provider]":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot().providers


def _named(name: str | None) -> "Provider | None":
    return next((host for host in _hosts() if host.id == name), None)


def _host_of(mind: MindSettings) -> "Provider | None":
    """Returns the host that sends the bill, if the list has it."""
    address = hosts.server(mind)
    if known := next((host for host in _hosts() if re.match(host.api_pattern, address)), None):
        return known
    if not hosts.is_nearby(mind):
        return None
    # The owner's own server cannot run a closed model, so it is a proxy for the maker.
    return _named("openrouter" if hosts.is_routed(mind) else hosts.maker(mind))


def _entry(host: "Provider | None", mind: MindSettings) -> Entry | None:
    if host is None:
        return None
    name = _ROUTING.sub("", mind.name) if hosts.is_routed(mind) else mind.name
    # A cloud sells a closed model at its maker's price, but an open one at a price of its own.
    model = host.find_model(name, all_providers=_hosts() if hosts.maker(mind) else None)
    if model is None:
        return None
    entry = Entry(host, model)
    # An entry without token prices would read as free.
    return entry if entry.cost(Usage(1000, 1000)) > entry.cost(Usage()) else None


def at_its_host(mind: MindSettings) -> Entry | None:
    return _entry(_host_of(mind), mind)


def at_its_maker(mind: MindSettings) -> Entry | None:
    return _entry(_named(hosts.maker(mind)), mind)


def nearest(mind: MindSettings) -> str | None:
    """Returns the listed `provider:name` that the owner may have meant, if theirs is not listed."""
    own = _host_of(mind)
    if own is None or at_its_host(mind):
        return None
    listed = {mind.provider: own}
    if not mind.base_url:
        # The name may be right and the provider wrong.
        makers = [host for host in _hosts() if host.id in ("anthropic", "openai") and host != own]
        listed = {host.id: host for host in makers} | listed
    names = {
        model.id: f"{provider}:{model.id}"
        for provider, host in listed.items()
        for model in host.models
        # OpenRouter refuses a name without its vendor, though the list has some.
        if not model.deprecated and ("/" in model.id or host.id != "openrouter")
    }
    close = difflib.get_close_matches(mind.name.lower(), names, n=1, cutoff=0.7)
    return names[close[0]] if close and names[close[0]] != mind.model else None
