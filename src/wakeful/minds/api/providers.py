"""Builds the pydantic-ai model that the settings name. Each SDK is imported only when used."""

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from wakeful.config.minds import MindSettings
from wakeful.minds import hosts
from wakeful.minds.api.reported import listen_to
from wakeful.minds.api.thinking import UNUSED_TAGS
from wakeful.minds.prices import terms


def build_model(mind: MindSettings, key: str | None, client: httpx2.AsyncClient) -> Model:
    # Given no key, an SDK would pick one up from the environment on its own.
    key = key or "none"
    url = hosts.server(mind)
    listen_to(client)
    responses = mind.provider in ("openai", "openai-responses")
    settings = ModelSettings(extra_body=terms(mind, responses=responses))
    if mind.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=key, base_url=url, http_client=client)
        return AnthropicModel(mind.name, provider=anthropic, settings=settings)
    tags = ModelProfile(thinking_tags=UNUSED_TAGS)
    if mind.provider == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        router = OpenRouterProvider(api_key=key, base_url=url, http_client=client)
        return OpenRouterModel(mind.name, provider=router, profile=tags, settings=settings)
    if mind.provider == "ollama":
        from pydantic_ai.models.ollama import OllamaModel
        from pydantic_ai.providers.ollama import OllamaProvider

        ollama = OllamaProvider(api_key=key, base_url=url, http_client=client)
        return OllamaModel(mind.name, provider=ollama, profile=tags, settings=settings)

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(api_key=key, base_url=url, http_client=client)
    if responses:
        return OpenAIResponsesModel(mind.name, provider=provider, settings=settings)
    # Other servers, Ollama among them, ignore OpenAI's newer name for the output limit.
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=hosts.is_openai(mind), thinking_tags=UNUSED_TAGS
    )
    return OpenAIChatModel(mind.name, provider=provider, profile=profile, settings=settings)
