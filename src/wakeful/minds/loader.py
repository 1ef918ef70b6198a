"""Finds out whether the configured mind can be used, and opens it."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wakeful.config import plugins
from wakeful.config.minds import MindSettings
from wakeful.config.secrets import Secrets
from wakeful.domain.errors import BadInput
from wakeful.minds.mind import Mind
from wakeful.minds.prices import Pricing, find_pricing, why_unpriced

if TYPE_CHECKING:
    import httpx2


@dataclass(frozen=True)
class PricedMind:
    mind: Mind
    pricing: Pricing
    settings: MindSettings


def unready(settings: MindSettings, secrets: Secrets) -> str | None:
    """Returns what keeps the model from being used, with its fix."""
    if settings.unmetered:
        return None
    if not settings.model:
        return "No model is set. Add one with `wakeful init`."
    if settings.plugin:
        try:
            plugins.load(plugins.MINDS, settings.plugin)
        except BadInput as error:
            return f"The mind cannot be used: {error}."
    if settings.needs_key and not secrets.get(settings.key_variable):
        return f"The model has no key. Add {settings.key_variable}=... to .env in the Wakeful home."
    if not find_pricing(settings):
        return why_unpriced(settings)
    if (
        settings.provider == "openrouter"
        and "/" not in settings.name
        and not (settings.external or settings.plugin)
    ):
        return f"{settings.model} lacks its vendor; write mind.model as openrouter:VENDOR/NAME."
    return None


async def load_mind(
    settings: MindSettings, secrets: Secrets, client: "Callable[[], httpx2.AsyncClient]"
) -> PricedMind | None:
    """Opens the mind, or returns None while no model is ready."""
    pricing = (lambda _: 0.0) if settings.unmetered else settings.model and find_pricing(settings)
    if unready(settings, secrets) or not pricing:
        return None
    if settings.external:
        from wakeful.minds.external.mind import ExternalMind

        return PricedMind(ExternalMind(settings, secrets, client), pricing, settings)
    if settings.plugin:
        make = plugins.load(plugins.MINDS, settings.plugin)
        return PricedMind(make(settings, secrets.get(settings.key_variable)), pricing, settings)
    # pydantic-ai would otherwise ask its makers for updates.
    os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
    http = client()

    def load() -> Mind:
        from wakeful.minds.api.mind import ApiMind
        from wakeful.minds.api.providers import build_model

        return ApiMind(build_model(settings, secrets.get(settings.key_variable), http), settings)

    # The imports take seconds, in which input is already being stored.
    return PricedMind(await asyncio.to_thread(load), pricing, settings)
