"""Builds the pydantic-ai model that the settings name. Each SDK is imported only when used."""

import os
import re

import httpx2
from pydantic_ai.models import Model

from wakeful.config.minds import MindSettings
from wakeful.minds.api.thinking import UNUSED_TAGS

_OLLAMA = "http://127.0.0.1:11434/v1"
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|o\d")


def build_model(mind: MindSettings, key: str | None, client: httpx2.AsyncClient) -> Model:
    # Given no key, an SDK would pick one up from the environment on its own.
    key = key or "none"
    url = mind.base_url
    if mind.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=key, base_url=url, http_client=client)
        return AnthropicModel(mind.name, provider=anthropic)
    if mind.provider == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        router = OpenRouterProvider(api_key=key, base_url=url, http_client=client)
        return OpenRouterModel(mind.name, provider=router, profile={"thinking_tags": UNUSED_TAGS})
    if mind.provider == "ollama":
        from pydantic_ai.models.ollama import OllamaModel
        from pydantic_ai.providers.ollama import OllamaProvider

        url = url or os.environ.get("OLLAMA_BASE_URL") or _OLLAMA
        ollama = OllamaProvider(api_key=key, base_url=url, http_client=client)
        return OllamaModel(mind.name, provider=ollama, profile={"thinking_tags": UNUSED_TAGS})

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(api_key=key, base_url=url, http_client=client)
    if mind.provider != "openai-chat":
        return OpenAIResponsesModel(mind.name, provider=provider)
    # Other servers, Ollama among them, ignore OpenAI's newer name for the output limit.
    newer = not url or bool(_OPENAI_MODEL.match(mind.name))
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=newer, thinking_tags=UNUSED_TAGS
    )
    return OpenAIChatModel(mind.name, provider=provider, profile=profile)
