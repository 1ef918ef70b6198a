"""Turns a briefing into the messages of the first request."""

from itertools import groupby

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from wakeful.domain.turns import Briefing, Said


def opening(briefing: Briefing) -> list[ModelMessage]:
    """Turns a briefing into the first request's messages.

    Many chat templates need roles that alternate, starting with the user's. Each entry on the
    user's side is a block of its own, as a cache finds an earlier request only at a block's end.
    """
    said = [*briefing.history, Said("user", briefing.prompt)]
    if said[0].role == "assistant":
        said.insert(0, Said("user", "[Earlier messages are left out]"))
    *earlier, (_, latest) = (
        (role, list(group)) for role, group in groupby(said, key=lambda entry: entry.role)
    )
    messages: list[ModelMessage] = []
    for role, entries in earlier:
        blocks = [entry.text for entry in entries]
        if role == "user":
            messages.append(ModelRequest([UserPromptPart(blocks)]))
            continue
        for call in (call for entry in entries for call in entry.calls):
            # Mistral's templates take only ids of nine letters and digits.
            id = f"shown{len(messages):04}"
            messages.append(ModelResponse([ToolCallPart(call.tool, call.arguments, id)]))
            messages.append(ModelRequest([ToolReturnPart(call.tool, call.result, id)]))
        messages.append(ModelResponse([TextPart("\n\n".join(blocks))]))
    last: list[UserContent] = [entry.text for entry in latest]
    if briefing.history:
        last.insert(-1, CachePoint(ttl=briefing.lifetimes.history))
    last += [BinaryContent(one.data, media_type=one.type) for one in briefing.pictures]
    return [*messages, ModelRequest([UserPromptPart(last)])]
