"""Sends one request, with the settings that its provider needs, and reads what it used."""

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
)
from pydantic_ai.models import Model, ModelRequestParameters

from wakeful.config.minds import MindSettings
from wakeful.domain.turns import Usage
from wakeful.minds.api import caching
from wakeful.minds.api.failures import classified
from wakeful.minds.api.reported import reported
from wakeful.minds.api.thinking import effort_settings


async def send(
    model: Model,
    settings: MindSettings,
    messages: list[ModelMessage],
    parameters: ModelRequestParameters,
    limit: int,
) -> tuple[ModelResponse, Usage]:
    messages, parameters, cache = caching.marked(settings, messages, parameters)
    try:
        with reported() as used:
            response = await model_request(
                model,
                messages,
                model_request_parameters=parameters,
                model_settings={
                    "max_tokens": limit,
                    "max_retries": 0,
                    "timeout": settings.timeout,
                    "request_timeout": settings.timeout,
                    **cache,
                    **effort_settings(model, settings, limit),
                },
                instrument=False,
            )
    except errors.AgentRunError as error:
        raise classified(error, model, tools=bool(parameters.function_tools)) from None
    return response, used.usage
