"""Turns a briefing into the messages of the first request."""

from itertools import groupby

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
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
    *earlier, (_, texts) = (
        (role, [entry.text for entry in group])
        for role, group in groupby(said, key=lambda entry: entry.role)
    )
    messages: list[ModelMessage] = [
        ModelRequest([UserPromptPart(blocks)])
        if role == "user"
        else ModelResponse([TextPart("\n\n".join(blocks))])
        for role, blocks in earlier
    ]
    last: list[UserContent] = [*texts]
    if briefing.history:
        last.insert(-1, CachePoint(ttl=briefing.lifetimes.history))
    last += [BinaryContent(one.data, media_type=one.type) for one in briefing.pictures]
    return [*messages, ModelRequest([UserPromptPart(last)])]
