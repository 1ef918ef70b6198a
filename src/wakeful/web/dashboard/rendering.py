"""Renders the chat's texts without holding up the daemon's loop."""

import asyncio
import json
from contextlib import suppress

from wakeful.channels.channel import is_costly
from wakeful.domain.messages import Message
from wakeful.plumbing import offload

_SECONDS = 3


async def tree(message: Message) -> str:
    """Returns the JSON of a message's tree. What cannot be rendered is shown as it was written."""
    # A daemon whose page is never opened need not load the parser.
    from wakeful.web.dashboard.markdown_tree import as_json

    if not is_costly(message):
        # A page of short texts adds up too.
        await asyncio.sleep(0)
        return as_json(message)
    with suppress(offload.OverLimit, offload.Failed, OSError):
        return await offload.run(as_json, message, seconds=_SECONDS)
    return plain(message.text)


def plain(text: str) -> str:
    return json.dumps([text], ensure_ascii=False)
