"""Gives a model the effort that the owner has set, and room to think."""

from typing import cast

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from wakeful.config.minds import LARGEST_OUTPUT, THINKING_OUTPUT, MindSettings

# Anthropic's smallest budget for thinking, which must be under the output limit.
_LEAST_BUDGET = 1024
# pydantic-ai would take whatever stands between <think> tags out of an answer, even in a code
# block. It is given tags that no model writes, and `answers/reasoning.py` does that work.
UNUSED_TAGS = ("<unused-reasoning-tag>", "</unused-reasoning-tag>")


def effort_settings(model: Model, mind: MindSettings, limit: int) -> ModelSettings:
    """Returns the settings that pydantic-ai turns into the provider's own parameter."""
    if not mind.effort:
        return {}
    known = model.profile.get("supports_thinking") or model.profile.get("thinking_always_enabled")
    if not known and mind.provider != "anthropic" and (mind.base_url or mind.provider == "ollama"):
        # pydantic-ai drops `thinking` for a model that it does not know, as most local ones are.
        return cast(ModelSettings, {"openai_reasoning_effort": mind.effort})
    if mind.effort == "none" or (mind.provider == "anthropic" and limit <= _LEAST_BUDGET):
        return {"thinking": False}
    return {"thinking": mind.effort}


def first_limit(model: Model, mind: MindSettings) -> int:
    """Returns the output limit that a turn starts with."""
    profile = model.profile
    by_default = profile.get("thinking_enabled_by_default") and mind.effort != "none"
    if (by_default or profile.get("thinking_always_enabled")) and not mind.states_output_limit:
        return max(mind.max_output_tokens, THINKING_OUTPUT)
    return mind.max_output_tokens


def raised_limit(mind: MindSettings, limit: int) -> int:
    """Returns the output limit for another try, after a response did not fit in this one."""
    if mind.states_output_limit:
        return limit
    return THINKING_OUTPUT if limit < THINKING_OUTPUT else LARGEST_OUTPUT
