"""Works out what a request that failed in pydantic-ai means."""

from pydantic_ai import exceptions as errors
from pydantic_ai.models import Model

from wakeful.domain.text import one_line
from wakeful.minds.errors import NEEDS_RESPONSES, from_provider
from wakeful.minds.mind import Billing, MindError, Trouble


def classified(error: errors.AgentRunError, model: Model, *, tools: bool) -> MindError:
    text = one_line(error.message, 300)
    if isinstance(error, errors.ModelConnectionError) and error.phase in ("pool", "connect"):
        return MindError(Trouble.OUTAGE, Billing.UNSENT, f"cannot connect to {model.base_url}")
    if isinstance(error, errors.ModelHTTPError):
        billing = Billing.UNKNOWN if error.in_stream else Billing.FREE
        found = from_provider(
            error.status_code, error.body, billing, error.retry_after, tools=tools
        )
    elif _is_refused_unsent(error):
        if tools and getattr(error, "feature", None) == "function_tools":
            return MindError(Trouble.NO_TOOLS, Billing.UNSENT, text)
        advice = NEEDS_RESPONSES if "OpenAIResponsesModel" in text else f"{text}; check mind.model"
        return MindError(Trouble.NEEDS_OWNER, Billing.UNSENT, advice)
    else:
        retry_after = getattr(error, "retry_after", None)
        found = from_provider(None, text, Billing.UNKNOWN, retry_after, tools=tools)

    # pydantic-ai has seen more of an error inside a successful response than it passes on.
    if isinstance(error, errors.ModelContextWindowExceededError):
        found.trouble, found.billing = Trouble.TOO_LARGE, Billing.FREE
    rejected = isinstance(error, errors.ModelRequestRejectedError | errors.ContentFilterError)
    if rejected and found.trouble is Trouble.OUTAGE:
        found.trouble = Trouble.REJECTED
    return found


def _is_refused_unsent(error: errors.AgentRunError) -> bool:
    """Says whether pydantic-ai itself knows that this model cannot take such a request."""
    if not isinstance(error, errors.ModelRequestRejectedError):
        return False
    return error.body is None and error.provider_error_code is None
