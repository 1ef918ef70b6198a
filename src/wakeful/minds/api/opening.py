"""Turns a briefing into the messages of the first request."""

from itertools import groupby

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    UserPromptPart,
)

from wakeful.domain.turns import Briefing, Said


def opening(briefing: Briefing) -> list[ModelMessage]:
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
