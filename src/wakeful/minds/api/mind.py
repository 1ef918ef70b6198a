"""The `api` mind: a step loop over one pydantic-ai model."""

import re
from dataclasses import replace

from pydantic_ai.messages import (
    ModelRequestPart,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model

from wakeful.config.minds import MindSettings
from wakeful.domain.text import one_line, without_surrogates
from wakeful.domain.turns import Briefing
from wakeful.minds.api.steps import Steps
from wakeful.minds.mind import MindError, Session, Trouble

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
        steps, first = Steps(self._model, self._settings, briefing, session), True
        text = ""
        while True:
            try:
                response = await steps.ask()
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
            steps.add(response, results)


def _text(response: ModelResponse) -> str:
    text = without_surrogates(response.text or "").strip()
    cut = text and response.finish_reason == "length"
    return f"{text}\n\n(Cut short by the output limit.)" if cut else text
