"""Puts the files of an owner's message into the workspace, before the message enters the inbox."""

import asyncio
import re
from dataclasses import replace

from wakeful.channels.channel import Attached, ChannelError, Incoming
from wakeful.channels.webhooks.payload import fingerprint
from wakeful.domain.errors import BadInput
from wakeful.domain.events import MAX_FILE_BYTES, MessageData, Received
from wakeful.runtime.agent import Agent
from wakeful.workspace import files

FOLDER = "received"
NO_VOICE = (
    "a voice note, because nothing is set up to transcribe it. Under [voice] in wakeful.toml, set "
    'whisper = "small" for a local model, or a service\'s model; see docs/guides/voice-and-files.md'
)
_MOST_FILES = 20
_TRIES = 3
_SECONDS = 45
# In base64, the 5 MB that Anthropic takes.
_PICTURE_BYTES = 3_750_000
_PICTURES = {
    rb"\xff\xd8\xff": "image/jpeg",
    rb"\x89PNG": "image/png",
    rb"GIF8": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
}


async def keep(agent: Agent, incoming: Incoming) -> Incoming:
    """Fetches and saves a message's files, and returns the message with their paths.

    A file that cannot be fetched costs only itself. A full disk raises, so that the message is
    tried again.
    """
    arrival, kept, lines = incoming.arrival, [], []
    problems = []
    if len(incoming.files) > _MOST_FILES:
        problems.append(f"more than {_MOST_FILES} files at once")
    async with agent.store.write() as tx:
        tx.marks.add([tx.marks.tree(agent.workspace.own(FOLDER), "all")])
    # Together, since the conversation's next messages wait for them.
    fetches = [asyncio.ensure_future(_fetched(one)) for one in incoming.files[:_MOST_FILES]]
    await asyncio.gather(*fetches, return_exceptions=True)
    for number, (attached, fetch) in enumerate(zip(incoming.files, fetches, strict=False)):
        name = re.sub(r"[^\w.-]+", "_", attached.name)[-60:]
        one = Received(
            path=f"{FOLDER}/{fingerprint([arrival.key or arrival.id, number])[:8]}-{name}"
        )
        try:
            data = fetch.result()
            await asyncio.to_thread(files.replace, agent.workspace.locate(one["path"]), data)
        except BadInput as error:
            problems.append(str(error))
            continue
        picture = next((kind for start, kind in _PICTURES.items() if re.match(start, data)), None)
        if attached.speech and not agent.settings.voice:
            problems.append(NO_VOICE)
        elif attached.speech:
            kept.append(one | {"speech": attached.speech, "seconds": attached.seconds})
        elif picture and len(data) <= _PICTURE_BYTES:
            kept.append(one | {"picture": picture})
            lines.append(f"The picture {one['path']}")
        elif picture:
            problems.append("a picture of over 3.75 MB; send it as a photo, or smaller")
        else:
            kept.append(one)
            lines.append(f"The file {one['path']}, of {len(data):,} bytes")
    facts: MessageData = dict(arrival.data or {})  # type: ignore[assignment]
    if kept:
        facts["files"] = kept
    if problems:
        facts["unreadable"] = problems[0]
    quoted = "\n".join(filter(None, [*lines, arrival.quoted]))
    return replace(incoming, arrival=replace(arrival, data=facts, quoted=quoted), files=())


async def _fetched(attached: Attached) -> bytes:
    too_large = "a file of over 20 MB"
    if attached.size > MAX_FILE_BYTES:
        raise BadInput(too_large)
    data, failure = b"", ""
    try:
        async with asyncio.timeout(_SECONDS):
            for number in range(_TRIES):
                await asyncio.sleep(2 * number)
                try:
                    data, failure = await attached.fetch(), ""
                    break
                except ChannelError as error:
                    failure = str(error)
    except TimeoutError:
        failure = "it took too long"
    if failure:
        raise BadInput(f"a file that could not be fetched ({failure}); send it again")
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(too_large)
    return data
