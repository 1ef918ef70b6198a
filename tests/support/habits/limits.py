"""How providers count tokens, refuse a request that is too large, and lose a connection."""

import httpx2

from tests.support.model import Answer


def counted(request, bytes_per_token=4):
    return int(request.size / bytes_per_token)


def refusal(status, body, **headers):
    return Answer(status=status, headers=headers, rewrite=lambda *_: body)


def dropped(request):
    raise httpx2.RemoteProtocolError("Server disconnected without sending a response.")


def _openai(message, code, type="invalid_request_error", param=None):
    return {"error": {"message": message, "type": type, "param": param, "code": code}}


def _anthropic(most, given, output):
    said = f"prompt is too long: {given} tokens > {most} maximum"
    return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": said}}


def _chat(most, given, output):
    said = (
        f"This model's maximum context length is {most} tokens. However, your messages resulted "
        f"in {given} tokens. Please reduce the length of the messages."
    )
    return 400, _openai(said, "context_length_exceeded", param="messages")


def _responses(most, given, output):
    said = "Your input exceeds the context window of this model. Please adjust your input."
    return 400, _openai(said, "context_length_exceeded", param="input")


def _rate_tier(most, given, output):
    said = (
        f"Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit {most}"
        f", Requested {given + output}. The input or output tokens must be reduced in order to "
        "run successfully."
    )
    return 429, _openai(said, "rate_limit_exceeded", "tokens")


def _groq(most, given, output):
    said = (
        "Request too large for model `llama-3.3-70b-versatile` in organization `org_01` service "
        f"tier `on_demand` on tokens per minute (TPM): Limit {most}, Requested {given + output}, "
        "please reduce your message size and try again. Need more tokens? Upgrade to Dev Tier "
        "today at https://console.groq.com/settings/billing"
    )
    return 413, _openai(said, "rate_limit_exceeded", "tokens")


def _openrouter(most, given, output):
    raw = (
        '{"type":"error","error":{"type":"invalid_request_error","message":"input length and '
        f'`max_tokens` exceed context limit: {given} + {output} \\u003e {most}"}}}}'
    )
    details = {"raw": raw, "provider_name": "Anthropic"}
    return 400, {"error": {"message": "Provider returned error", "code": 400, "metadata": details}}


def _gemini(most, given, output):
    said = f"The input token count ({given}) exceeds the maximum number of tokens allowed ({most})."
    return 400, [{"error": {"code": 400, "message": said, "status": "INVALID_ARGUMENT"}}]


def _vllm(most, given, output):
    said = (
        f"You passed {given} input tokens and requested {output} output tokens. However, the "
        f"model's context length is only {most} tokens, resulting in a maximum input length of "
        f"{most - output} tokens. Please reduce the length of the input prompt."
    )
    return 400, _openai(said, 400, "BadRequestError", "input_tokens")


def _llama_cpp(most, given, output):
    said = "the request exceeds the available context size, try increasing it"
    sizes = {"n_prompt_tokens": given, "n_ctx": most}
    error = {"code": 400, "message": said, "type": "exceed_context_size_error"}
    return 400, {"error": error | sizes}


WORDINGS = {
    "anthropic": _anthropic,
    "chat": _chat,
    "responses": _responses,
    "rate tier": _rate_tier,
    "groq": _groq,
    "openrouter": _openrouter,
    "gemini": _gemini,
    "vllm": _vllm,
    "llama.cpp": _llama_cpp,
}
_COUNT_THE_OUTPUT = ("rate tier", "groq", "openrouter", "vllm")


class Context:
    """For `Model.refusals`: refuses a request of more than `most` tokens, as that provider does."""

    def __init__(self, provider, most, bytes_per_token=4):
        self.provider = provider
        self.most = most
        self.bytes_per_token = bytes_per_token
        self.refused = 0

    def __call__(self, request):
        given = counted(request, self.bytes_per_token)
        output = request.limit if self.provider in _COUNT_THE_OUTPUT else 0
        if given + output <= self.most:
            return None
        self.refused += 1
        return refusal(*WORDINGS[self.provider](self.most, given, output))
