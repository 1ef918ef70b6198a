"""The `api` mind: a step loop over one pydantic-ai model."""

import json
import re
from dataclasses import replace
from functools import partial
from itertools import groupby

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    BinaryContent,
    InstructionPart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from wakeful.config.minds import MindSettings
from wakeful.domain.text import one_line, size, tokens, without_surrogates
from wakeful.domain.turns import Briefing, Said, Usage
from wakeful.minds.meter.requests import CHAT, MESSAGES, PICTURE_TOKENS
from wakeful.minds.mind import Billing, MindError, Session, Trouble

# Providers add a prompt of their own when there are tools.
_PROVIDER_BYTES = 1000
_LEAST_OUTPUT = 256
_USUAL_PICTURE = 1000
_DROPPED = "[Dropped to fit the context]"
# As Ollama, OpenRouter, vLLM and llama.cpp word it.
_NO_TOOLS = re.compile(
    r"does not support tools|support tool use|tool choice requires|tools param requires", re.I
)
# Ollama says so with status 500.
_NO_PICTURES = re.compile("image|vision|multimodal", re.I)


class _Unseen(Exception):
    """The model cannot see, or cannot decode this picture."""


class ApiMind:
    """Uses pydantic-ai's direct API: its `Agent` would retry, and bring limits of its own."""

    def __init__(self, model: Model, settings: MindSettings) -> None:
        self._model = model
        self._settings = settings

    async def run(self, briefing: Briefing, session: Session) -> str:
        try:
            return await self._run(briefing, session)
        except _Unseen as refusal:
            note = (
                f"[The picture could not be shown to you ({refusal}). Say so, and answer the rest.]"
            )
            without = replace(briefing, prompt=f"{briefing.prompt}\n\n{note}", pictures=())
            return await self._run(without, session)

    async def _run(self, briefing: Briefing, session: Session) -> str:
        messages, first = _opening(briefing), True
        each = PICTURE_TOKENS[MESSAGES if self._settings.provider == "anthropic" else CHAT]
        pictures = sum(each - len(picture.data) * 4 // 3 for picture in briefing.pictures)
        parameters = ModelRequestParameters(
            instruction_parts=[InstructionPart(briefing.system)],
            function_tools=[
                ToolDefinition(
                    name=tool.name,
                    description=tool.description,
                    parameters_json_schema=tool.schema,
                    strict=False,
                )
                for tool in session.tools
            ],
        )
        fixed = briefing.system + json.dumps([vars(tool) for tool in session.tools])
        text = ""
        while True:
            most = self._fit(messages, tokens(fixed))
            length = size(fixed) + len(ModelMessagesTypeAdapter.dump_json(messages))
            send = partial(self._send, list(messages), parameters, most)
            try:
                response = await session.request(length + pictures + _PROVIDER_BYTES, send)
            except MindError as error:
                refused = error.trouble is Trouble.REJECTED or _NO_PICTURES.search(str(error))
                if briefing.pictures and first and refused:
                    raise _Unseen(one_line(str(error), 120)) from None
                raise
            first = False
            # Some models answer beside their last tool call, and then have nothing to add.
            text = _text(response) or text
            if not response.tool_calls:
                return text
            results: list[ModelRequestPart] = []
            for call in response.tool_calls:
                result = await session.call(call.tool_name, call.args_as_json_str())
                results.append(ToolReturnPart(call.tool_name, result, call.tool_call_id))
            if session.finished:
                return _text(response) or session.summary or text
            if more := session.follow_ups():
                results.append(UserPromptPart(more))
            messages += [response, ModelRequest(results)]

    def _fit(self, messages: list[ModelMessage], fixed: int) -> int:
        """Drops the oldest tool results until a stated context has room; returns that room."""
        context, wanted = self._settings.context_tokens, self._settings.max_output_tokens
        if not context:
            return wanted
        results = (p for m in messages[:-1] for p in m.parts if isinstance(p, ToolReturnPart))
        while (free := context - fixed - _tokens(messages)) < min(wanted, context // 4):
            if (oldest := next(results, None)) is None:
                break
            oldest.content = _DROPPED
            # Anthropic rejects thinking whose history changed, and pydantic-ai would then retry.
            for response in messages:
                if isinstance(response, ModelResponse):
                    response.parts = [p for p in response.parts if not isinstance(p, ThinkingPart)]
        return max(_LEAST_OUTPUT, free * 4 // 5)

    async def _send(
        self,
        messages: list[ModelMessage],
        parameters: ModelRequestParameters,
        room: int,
        limit: int,
    ) -> tuple[ModelResponse, Usage]:
        try:
            response = await model_request(
                self._model,
                messages,
                model_request_parameters=parameters,
                model_settings={
                    "max_tokens": min(limit, room),
                    "max_retries": 0,
                    "timeout": self._settings.timeout,
                    "request_timeout": self._settings.timeout,
                    "cache": True,
                },
                instrument=False,
            )
        except errors.AgentRunError as error:
            raise self._classified(error, bool(parameters.function_tools)) from None
        used = response.usage
        return response, Usage(
            used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
        )

    def _classified(self, error: errors.AgentRunError, tools: bool) -> MindError:
        billing, text = Billing.UNKNOWN, one_line(error.message, 300)
        if isinstance(error, errors.ModelHTTPError):
            billing = Billing.UNKNOWN if error.in_stream else Billing.FREE
            text = f"HTTP {error.status_code}: {one_line(_message_in(error.body), 300)}"
        elif isinstance(error, errors.ModelConnectionError) and error.phase in ("pool", "connect"):
            billing, text = Billing.UNSENT, f"cannot connect to {self._model.base_url}"
        elif isinstance(error, errors.ModelRequestRejectedError) and error.body is None:
            # pydantic-ai itself knows that this model cannot take such a request.
            billing = Billing.UNSENT

        unsupported = getattr(error, "feature", None) == "function_tools"
        if tools and (unsupported or _NO_TOOLS.search(text)):
            return MindError(Trouble.NO_TOOLS, billing, text)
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


def _opening(briefing: Briefing) -> list[ModelMessage]:
    """Turns a briefing into the first request's messages.

    Many chat templates need roles that alternate, starting with the user's.
    """
    said = [*briefing.history, Said("user", briefing.prompt)]
    if said[0].role == "assistant":
        said.insert(0, Said("user", "[Earlier messages are left out]"))
    messages: list[ModelMessage] = []
    for role, group in groupby(said, key=lambda entry: entry.role):
        text = "\n\n".join(entry.text for entry in group)
        messages.append(
            ModelRequest([UserPromptPart(text)])
            if role == "user"
            else ModelResponse([TextPart(text)])
        )
    if briefing.pictures:
        shown = [BinaryContent(one.data, media_type=one.type) for one in briefing.pictures]
        messages[-1] = ModelRequest([UserPromptPart([text, *shown])])
    return messages


def _tokens(messages: list[ModelMessage]) -> int:
    bits: list[object] = []
    for part in (part for message in messages for part in message.parts):
        content = getattr(part, "content", None) or getattr(part, "args", "")
        if isinstance(content, list):
            bits.extend(content)
        else:
            bits.append(content)
    return sum(
        _USUAL_PICTURE if isinstance(bit, BinaryContent) else tokens(str(bit)) for bit in bits
    )


def _text(response: ModelResponse) -> str:
    text = without_surrogates(response.text or "").strip()
    cut = text and response.finish_reason == "length"
    return f"{text}\n\n(Cut short by the output limit.)" if cut else text


def _message_in(body: object) -> str:
    while isinstance(body, dict) and (nested := body.get("error") or body.get("message")):
        body = nested
    return str(body)
