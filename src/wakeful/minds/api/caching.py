"""Marks what a provider should keep of a request, in the way that it understands.

There are breakpoints after the tools, the system text and the history. What follows those is new
in each turn, and most turns take one step, so it is kept only from the second step on.
"""

from dataclasses import replace
from typing import Any, cast

from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from wakeful.config.minds import MindSettings
from wakeful.minds.caches import rules_for

# OpenAI routes by this together with a request's first tokens, which every turn shares.
_KEY = "wakeful"


def marked(
    mind: MindSettings, messages: list[ModelMessage], parameters: ModelRequestParameters
) -> tuple[list[ModelMessage], ModelRequestParameters, ModelSettings]:
    """Returns a request as it is to be sent, and the settings to send it with.

    `parameters.cache` says how long to keep the system text.
    """
    rules = rules_for(mind.model or "")
    keep = parameters.cache
    later_step = any(message.kind == "response" and message.model_name for message in messages)
    # For some models pydantic-ai would add 1 KB on <system> blocks, which Wakeful never sends.
    settings: dict[str, Any] = {"framing_announcement": "when_needed"}
    if not (rules and rules.breakpoints):
        messages = [_plain(message) for message in messages]
        settings["cache"] = True
    elif mind.provider == "anthropic":
        settings["anthropic_cache_tool_definitions"] = keep
        settings["anthropic_cache_instructions"] = keep
        settings["anthropic_cache"] = later_step
    elif mind.provider == "openrouter":
        settings["openrouter_cache_tool_definitions"] = keep
        settings["openrouter_cache_instructions"] = keep
        settings["openrouter_cache_messages"] = later_step
    else:
        settings["cache"] = {"messages": later_step}
    if _takes_key(mind):
        settings["openai_prompt_cache_key"] = _KEY
    return messages, replace(parameters, cache=None), cast(ModelSettings, settings)


def _takes_key(mind: MindSettings) -> bool:
    """Other servers for Chat Completions may refuse a field that they do not know."""
    if mind.provider == "openai-chat":
        return not mind.base_url or rules_for(f"openai:{mind.name}") is not None
    return mind.provider == "openai"


def _plain(message: ModelMessage) -> ModelMessage:
    if not isinstance(message, ModelRequest):
        return message
    return replace(message, parts=[_joined(part) for part in message.parts])


def _joined(part: ModelRequestPart) -> ModelRequestPart:
    """Makes one text of a message's blocks, since local servers make a message of each."""
    if not isinstance(part, UserPromptPart) or isinstance(part.content, str):
        return part
    text = "\n\n".join(block for block in part.content if isinstance(block, str))
    pictures = [block for block in part.content if not isinstance(block, str | CachePoint)]
    return replace(part, content=[text, *pictures] if pictures else text)
