"""The messages of one turn, and the requests that carry them within the context and the budget."""

import json

from pydantic_ai.messages import (
    BinaryContent,
    InstructionPart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ThinkingPart,
    ToolReturnPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from wakeful.config.minds import MindSettings
from wakeful.domain.text import size, tokens
from wakeful.domain.turns import Briefing, Usage
from wakeful.minds.api import request
from wakeful.minds.api.opening import opening
from wakeful.minds.meter.requests import CHAT, MESSAGES, PICTURE_TOKENS
from wakeful.minds.mind import Session

# Providers add a prompt of their own when there are tools.
_PROVIDER_BYTES = 1000
_LEAST_OUTPUT = 256
_USUAL_PICTURE = 1000
_DROPPED = "[Dropped to fit the context]"


class Steps:
    def __init__(
        self, model: Model, settings: MindSettings, briefing: Briefing, session: Session
    ) -> None:
        self._model = model
        self._settings = settings
        self._session = session
        self._messages = opening(briefing)
        each = PICTURE_TOKENS[MESSAGES if settings.provider == "anthropic" else CHAT]
        self._pictures = sum(each - len(picture.data) * 4 // 3 for picture in briefing.pictures)
        self._parameters = ModelRequestParameters(
            instruction_parts=[InstructionPart(briefing.system)],
            cache=briefing.lifetimes.system,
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
        self._fixed = briefing.system + json.dumps([vars(tool) for tool in session.tools])

    async def ask(self) -> ModelResponse:
        """Returns the model's response to all that has been said so far."""
        room = self._fit(self._messages, tokens(self._fixed))
        messages = list(self._messages)
        length = size(self._fixed) + len(ModelMessagesTypeAdapter.dump_json(messages))

        async def send(limit: int) -> tuple[ModelResponse, Usage]:
            return await request.send(
                self._model, self._settings, messages, self._parameters, min(limit, room)
            )

        return await self._session.request(length + self._pictures + _PROVIDER_BYTES, send)

    def add(self, response: ModelResponse, answers: list[ModelRequestPart]) -> None:
        self._messages += [response, ModelRequest(answers)]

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
