"""Works out what a provider's error means, for the api mind and the meter alike."""

import json
import re
from contextlib import suppress

from wakeful.config.minds import MindSettings
from wakeful.domain.text import one_line, without_surrogates
from wakeful.minds.mind import Billing, MindError, Trouble
from wakeful.minds.prices import NO_ROUTE

NEEDS_RESPONSES = (
    "this model needs OpenAI's Responses API, so write mind.model as openai:NAME, "
    "not openai-chat:NAME"
)

_CHECK_THE_KEY = "check the key in .env"
_MOST_BYTES = 500
_DEEPEST = 8
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|billing_hard_limit|(spend|usage)_limit_(exceeded|reached)"
    r"|reached your specified.{0,200}usage limits",
    re.I,
)
# As Ollama, OpenRouter, vLLM and llama.cpp word it.
_NO_TOOLS = re.compile(
    r"does not support tools|support tool use|tool choice requires|tools param requires", re.I
)
_ONLY_RESPONSES = re.compile(r"(only supported in|use) /?v1/responses", re.I)
# A rate tier that one request exceeds never clears by waiting, so it counts as a context.
_TOO_LARGE = re.compile(
    r"request.too.large|(prompt|input) is too long|context.length.exceeded|exceed.context"
    r"|max(imum)? (context|prompt|model) length|context length is only"
    r"|(exceeds|greater than) the (available |model's )?context|input token count.{0,200}exceeds"
    r"|reduce the length of the messages",
    re.I,
)
_STATED_SIZE = re.compile(
    r"(?:\d (?:tokens )?> "  # Anthropic
    r"|length (?:is only|is|of) "  # OpenAI, OpenRouter and vLLM
    r"|\): Limit "  # OpenAI's and Groq's rate tiers
    r"|tokens allowed \(?"  # Gemini
    r"|context size \(|n_ctx: )"  # llama.cpp
    r"(\d{3,9})\b"
)
# A small request can pass a limit on rate or credit that a large one meets.
_ABOUT_THE_ACCOUNT = re.compile(
    r"^HTTP (401|402|404|429)\b|rate.?limit|too many requests|resource.exhausted|account's credit",
    re.I,
)
_FIELDS = ("code", "status", "type", "param", "n_ctx")
# These say no more than the HTTP status does.
_PLAIN = ("error", "invalid_request_error", "response.failed")


def from_provider(
    status: int | None,
    body: object,
    billing: Billing,
    retry_after: float | None = None,
    *,
    tools: bool = False,
) -> MindError:
    """Classifies an error's body, which is text or decoded JSON.

    One that came inside a successful response may have no status. `tools` says that the request
    had tools which it could do without.
    """
    messages, fields = _details(body)
    said = ": ".join(dict.fromkeys(messages)) or str(body or "no reason was given")
    codes = ", ".join(f"{name}: {value}" for name, value in fields.items())
    said, codes = without_surrogates(said), without_surrogates(codes)
    text = one_line(said, _MOST_BYTES) + (f" [{one_line(codes, 150)}]" if codes else "")
    text = f"HTTP {status}: {text}" if status else text
    whole = f"{said[:4000]} {codes}"

    if status == 402 or _NO_CREDIT.search(whole):
        return MindError(Trouble.NEEDS_OWNER, billing, f"{text}; check the account's credit")
    if tools and _NO_TOOLS.search(whole):
        return MindError(Trouble.NO_TOOLS, billing, text)
    if status == 413 or _TOO_LARGE.search(whole):
        # The size is checked before any work is done, even if a stream has begun.
        error = MindError(Trouble.TOO_LARGE, Billing.FREE, text)
        if stated := _STATED_SIZE.search(whole):
            error.context_tokens = int(stated[1])
        return error
    if _ONLY_RESPONSES.search(whole):
        return MindError(Trouble.NEEDS_OWNER, billing, f"{text}; {NEEDS_RESPONSES}")
    if status == 403 and "flagged for" in fields:
        return MindError(Trouble.REJECTED, billing, text)
    # Gemini refuses a key with status 400.
    if status in (401, 403) or "API key not valid" in whole:
        return MindError(Trouble.NEEDS_OWNER, billing, f"{text}; {_CHECK_THE_KEY}")
    if NO_ROUTE in whole:
        return MindError(Trouble.NEEDS_OWNER, billing, f"{text}; set a higher mind.price")
    if status == 404 or fields.get("code") == "model_not_found":
        fix = "check mind.model and mind.base_url"
        return MindError(Trouble.NEEDS_OWNER, billing, f"{text}; {fix}")
    if status in (400, 422):
        return MindError(Trouble.REJECTED, billing, text)
    return MindError(Trouble.OUTAGE, billing, text, retry_after)


def in_words(error: MindError, mind: MindSettings) -> str:
    """Returns the error for the owner. If the key was refused, it names the key's variable."""
    if str(error).endswith(_CHECK_THE_KEY) and mind.key_variable:
        return f"{error}, which must be named {mind.key_variable}"
    return str(error)


def could_be_for_content(error: MindError) -> bool:
    """Says whether what the request held may have caused the error."""
    if error.billing is Billing.UNSENT or error.trouble is Trouble.NO_TOOLS:
        return False
    return not _ABOUT_THE_ACCOUNT.search(str(error))


def _details(body: object, depth: int = 0) -> tuple[list[str], dict[str, str]]:
    """Returns the messages in an error's body, outermost first, and its codes.

    Gemini wraps its error in a list. OpenRouter has the real provider's as text in `metadata.raw`.
    """
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if isinstance(body, str):
        return [body] if body else [], {}
    messages: list[str] = []
    fields: dict[str, str] = {}
    inner: list[object] = body[:3] if isinstance(body, list) else []
    if isinstance(body, dict):
        inner = [
            body.get(name) for name in ("message", "msg", "detail", "error", "metadata", "raw")
        ]
        for name in _FIELDS:
            value = str(body.get(name) or "")
            repeats_status = name in ("code", "status") and len(value) == 3 and value.isdigit()
            if value and value not in _PLAIN and not repeats_status:
                fields[name] = value
        if provider := body.get("provider_name"):
            fields["provider"] = str(provider)
        if reasons := body.get("reasons"):
            fields["flagged for"] = str(reasons)
    for part in inner if depth < _DEEPEST else []:
        more_messages, more_fields = _details(part, depth + 1)
        messages += more_messages
        fields |= more_fields
    return messages, fields
