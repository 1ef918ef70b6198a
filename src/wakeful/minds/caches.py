"""What each provider documents of its prompt cache."""

import re
from dataclasses import dataclass

from wakeful.domain.turns import Lifetime

SECONDS: dict[Lifetime, int] = {"5m": 300, "1h": 3600}


@dataclass(frozen=True)
class CacheRules:
    least_tokens: int
    """A shorter start of a request is not kept."""
    seconds: int | None
    """How long an entry lasts after its last use. With None, each breakpoint says that."""
    breakpoints: bool = False
    """Whether it keeps only what a request marks, and charges for that. Else it keeps any start."""
    look_back: int | None = None
    """How many blocks it searches for an entry, from each breakpoint."""
    step_tokens: int = 1
    """It reads a multiple of this."""


def _claude(least_tokens: int) -> CacheRules:
    return CacheRules(least_tokens, None, breakpoints=True, look_back=20)


_CLAUDE = r"(anthropic:|openrouter:~?anthropic/)"
_OPENAI = r"(openai(-chat)?:|openrouter:~?openai/)"
_GEMINI = r"(openai-chat:|openrouter:~?google/)gemini"
_RULES = {
    _CLAUDE + r".*(opus-4[.-][56]|haiku-4[.-]5)": _claude(4096),
    _CLAUDE + r".*(opus-4[.-]7|mythos-preview|3[.-]5-haiku)": _claude(2048),
    _CLAUDE + r".*(opus|fable|mythos)-5": _claude(512),
    _CLAUDE: _claude(1024),
    _OPENAI + r"gpt-(5\.[6-9]|6)": CacheRules(1024, 1800, breakpoints=True),
    # These keep a day by default, unless the organisation has zero data retention.
    _OPENAI + r"gpt-(4\.1|5)(?!.*-(mini|nano))": CacheRules(1024, 86400, step_tokens=128),
    _OPENAI + r"(gpt-(4o|4\.1|5)|o\d)": CacheRules(1024, 300, step_tokens=128),
    _GEMINI + r"-2\.5": CacheRules(2048, 300),
    _GEMINI + r"-[3-9]": CacheRules(4096, 300),
}


def rules_for(model: str) -> CacheRules | None:
    """Returns the rules for a model named as in the settings, if they are known."""
    return next((rules for names, rules in _RULES.items() if re.match(names, model)), None)
