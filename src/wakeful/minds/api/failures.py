"""Works out what a failed request means."""

import re

from pydantic_ai import exceptions as errors
from pydantic_ai.models import Model

from wakeful.domain.text import one_line
from wakeful.minds.mind import Billing, MindError, Trouble
from wakeful.minds.prices import NO_ROUTE

# As Ollama, OpenRouter, vLLM and llama.cpp word it.
_NO_TOOLS = re.compile(
    r"does not support tools|support tool use|tool choice requires|tools param requires", re.I
)


def classified(error: errors.AgentRunError, model: Model, *, tools: bool) -> MindError:
    billing, text = Billing.UNKNOWN, one_line(error.message, 300)
    if isinstance(error, errors.ModelHTTPError):
        billing = Billing.UNKNOWN if error.in_stream else Billing.FREE
        text = f"HTTP {error.status_code}: {one_line(_message_in(error.body), 300)}"
    elif isinstance(error, errors.ModelConnectionError) and error.phase in ("pool", "connect"):
        billing, text = Billing.UNSENT, f"cannot connect to {model.base_url}"
    elif isinstance(error, errors.ModelRequestRejectedError) and error.body is None:
        # pydantic-ai itself knows that this model cannot take such a request.
        billing = Billing.UNSENT

    unsupported = getattr(error, "feature", None) == "function_tools"
    if tools and (unsupported or _NO_TOOLS.search(text)):
        return MindError(Trouble.NO_TOOLS, billing, text)
    if NO_ROUTE in text:
        return MindError(Trouble.NEEDS_OWNER, billing, f"{text}; set a higher mind.price")
    for kind, trouble, fix in (
        (errors.ModelAuthenticationError, Trouble.NEEDS_OWNER, "the key in .env"),
        (errors.ModelNotFoundError, Trouble.NEEDS_OWNER, "mind.model and mind.base_url"),
        (errors.ModelQuotaExceededError, Trouble.NEEDS_OWNER, "the account's credit"),
        (errors.ModelContextWindowExceededError, Trouble.REJECTED, "mind.context_tokens"),
    ):
        if isinstance(error, kind):
            return MindError(trouble, billing, f"{text}; check {fix}")
    if isinstance(error, errors.ModelRequestRejectedError) and billing is Billing.UNSENT:
        return MindError(Trouble.NEEDS_OWNER, billing, f"{text}; check mind.model")
    if isinstance(error, errors.ModelRequestRejectedError | errors.ContentFilterError):
        return MindError(Trouble.REJECTED, billing, text)
    return MindError(Trouble.OUTAGE, billing, text, getattr(error, "retry_after", None))


def _message_in(body: object) -> str:
    while isinstance(body, dict) and (nested := body.get("error") or body.get("message")):
        body = nested
    return str(body)
