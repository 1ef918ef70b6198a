"""Works out which host a mind's requests go to, and what that host understands."""

import os
import re
from urllib.parse import urlsplit

from wakeful.config.minds import MindSettings

# Each provider's own address, and the variable with which its SDK's users name another.
_USUAL = {
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_BASE_URL"),
    "openrouter": ("https://openrouter.ai/api/v1", None),
    "ollama": ("http://127.0.0.1:11434/v1", "OLLAMA_BASE_URL"),
}
_OPENAI = ("https://api.openai.com/v1", "OPENAI_BASE_URL")
# Nobody can run these models but their makers and the makers' partners.
_CLOSED = {
    "anthropic": r"claude",
    "openai": r"gpt-[3-9]|chatgpt|o\d",
    "google": r"gemini",
    "x-ai": r"grok",
}


def server(mind: MindSettings) -> str:
    """Returns the address that requests are sent to, which also decides their price."""
    usual, variable = _USUAL.get(mind.provider, _OPENAI)
    if mind.external and mind.provider != "ollama":
        variable = None
    return mind.base_url or (variable and os.environ.get(variable)) or usual


def hostname(mind: MindSettings) -> str:
    return urlsplit(server(mind)).hostname or ""


def maker(mind: MindSettings) -> str | None:
    """Returns the maker of a closed model. A model that anyone can host has none."""
    if mind.provider == "ollama":
        return None
    name = mind.name.rpartition("/")[2].lower()
    return next((maker for maker, names in _CLOSED.items() if re.match(names, name)), None)


def is_nearby(mind: MindSettings) -> bool:
    """Says whether the server is on the owner's own network."""
    return mind.model_copy(update={"base_url": server(mind)}).local


def is_routed(mind: MindSettings) -> bool:
    """Says whether OpenRouter chooses among hosts with different prices."""
    return mind.provider == "openrouter" or f".{hostname(mind)}".endswith(".openrouter.ai")


def is_openai(mind: MindSettings) -> bool:
    """Says whether OpenAI answers, itself or through a proxy.

    Other servers of its API ignore or refuse its newer fields.
    """
    if is_routed(mind):
        return False
    return hostname(mind).endswith("api.openai.com") or maker(mind) == "openai"
