"""Transcribes a turn's voice notes before it is briefed, each once."""

import asyncio
import math
import shlex
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from wakeful.config.services import VoiceSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import MAX_FILE_BYTES, MOST_MESSAGES, Event, MessageData, Received
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import one_line, without_surrogates
from wakeful.domain.turns import Turn, Usage
from wakeful.minds.mind import Billing, MindError, SpendingRefused, Trouble
from wakeful.runtime.agent import Agent
from wakeful.runtime.process.http_client import http_client
from wakeful.runtime.state import situation
from wakeful.runtime.turns.spending import Spender
from wakeful.workspace import files

_SECONDS = 600
_TRIES = 3
# Opus at its lowest rate, so no recording is longer than its size allows.
_LEAST_BYTES_A_SECOND = 750
_WHISPER = """
import sys
from faster_whisper import WhisperModel
model = WhisperModel(sys.argv[1], "cpu", compute_type="int8")
parts, _ = model.transcribe(sys.argv[2], vad_filter=True)
sys.stdout.buffer.write("".join(part.text for part in parts).encode())
"""


def unready(agent: Agent) -> str | None:
    if not (voice := agent.settings.voice):
        return "there is no [voice] in wakeful.toml"
    if voice.whisper and not find_spec("faster_whisper"):
        return "Whisper is missing; in Wakeful's folder, run pip install '.[voice]'"
    if voice.key_variable and not agent.secrets.get(voice.key_variable):
        return f"its key is missing; add {voice.key_variable}=... to .env"
    return None


def can_begin_early(agent: Agent, data: object) -> bool:
    """Says whether a message has recordings that a program can transcribe before its turn.

    A service is paid from the turn's budget, so it has to wait for the turn.
    """
    voice = agent.settings.voice
    if not voice or voice.model or not isinstance(data, dict):
        return False
    return any("speech" in one for one in data.get("files", []))


async def begin_early(agent: Agent, data: MessageData) -> MessageData:
    """Returns the data with its recordings' words, so that its turn holds up no other for them."""
    heard = [one.copy() for one in data["files"]]
    for one in heard:
        with agent.store.read() as tx:
            if "speech" not in one or situation.pause(tx):
                continue
        try:
            one["words"] = await _words(agent, one, None)
        except (BadInput, OSError) as error:
            one["problem"] = agent.secrets.redact(str(error))
    return data | {"files": heard}


async def transcribe(agent: Agent, spender: Spender, turn: Turn) -> bool:
    """Transcribes the turn's voice notes, and returns whether it has anything left to answer."""
    with agent.store.read() as tx:
        events = tx.inbox.of_turn(turn.id, MOST_MESSAGES)
    heard = [await _hear(agent, spender, turn, event) for event in events[::-1]]
    return any(heard)


async def _hear(agent: Agent, spender: Spender, turn: Turn, event: Event) -> bool:
    data: MessageData = event.data or MessageData()
    text, quoted = event.text, event.quoted
    for one in (one for one in data.get("files", []) if "speech" in one):
        words, problem = one.pop("words", ""), one.pop("problem", None)
        if not words and not problem:
            try:
                words = await _words(agent, one, (spender, turn))
            except (BadInput, OSError) as error:
                problem = agent.secrets.redact(str(error))
        if problem:
            data["unreadable"] = "a recording"
        if one.pop("speech") == "own":
            text = f"{text}\n{words}".strip()
        elif words:
            quoted = f"{quoted}\nThe recording {one['path']} says: {words}".strip()
        async with agent.store.write() as tx:
            tx.turns.current(turn.id)
            tx.inbox.reword(event, text=text, quoted=quoted, data=data)
            if problem:
                news = f"I could not transcribe that: {problem}. It is kept as {one['path']}."
                where = event.conversation
                tx.outbox.add(Draft(kind=Kind.NOTICE, text=news, conversation=where, outside=True))
    return bool(text or quoted)


async def _words(agent: Agent, one: Received, payer: tuple[Spender, Turn] | None) -> str:
    if problem := unready(agent):
        raise BadInput(problem)
    voice, path = agent.settings.voice, agent.workspace.locate(one["path"])
    assert voice
    audio = files.read_raw(path, most=MAX_FILE_BYTES)
    if voice.model:
        if not payer:
            raise BadInput("[voice] was changed meanwhile; send it again")
        words = await _by_service(agent, *payer, voice, (path.name, audio), one.get("seconds"))
    else:
        words = await _by_program(agent, voice, path.suffix, audio)
    if not (words := without_surrogates(words).strip()):
        raise BadInput("no words were heard in it")
    return words


async def _by_program(agent: Agent, voice: VoiceSettings, suffix: str, audio: bytes) -> str:
    model = Path(voice.whisper or "").expanduser()
    local = f'{shlex.join([sys.executable, "-P", "-c", _WHISPER, str(model)])} "$1"'
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, f"voice{suffix}")).write_bytes(audio)
        command = f"set -- {shlex.quote(str(copy))}\n{voice.command or local}"
        ran = await agent.prober.run(command, (), _SECONDS)
    if ran.trouble:
        raise BadInput(f"{ran.trouble} ({one_line(ran.errors.rpartition(chr(10))[2], 200)})")
    return ran.out


async def _by_service(
    agent: Agent,
    spender: Spender,
    turn: Turn,
    voice: VoiceSettings,
    file: tuple[str, bytes],
    stated: float | None,
) -> str:
    """Has a service transcribe a recording. In the ledger, a second counts as an input token."""
    import httpx2

    key = agent.secrets.get(voice.key_variable)

    async def send(_: int) -> tuple[str, Usage]:
        try:
            async with http_client() as client:
                response = await client().post(
                    f"{voice.base_url}/audio/transcriptions",
                    data={"model": voice.model},
                    files={"file": file},
                    headers={"Authorization": f"Bearer {key}"} if key else {},
                    timeout=120,
                )
            answer = response.raise_for_status().json()
            seconds = stated or 0
            with suppress(LookupError, TypeError):
                seconds = answer["usage"]["seconds"]
            return str(answer["text"]), Usage(math.ceil(seconds))
        except httpx2.HTTPStatusError:
            status = response.status_code
            trouble = Trouble.OUTAGE if status == 429 or status >= 500 else Trouble.REJECTED
            text = f"its service answered HTTP {status} {one_line(response.text, 200)}"
            raise MindError(trouble, Billing.FREE, text) from None
        except (httpx2.HTTPError, ValueError, LookupError, TypeError, RecursionError) as error:
            billing = Billing.UNSENT if isinstance(error, httpx2.ConnectError) else Billing.UNKNOWN
            text = f"its service gave no answer ({type(error).__name__}); check voice.base_url"
            raise MindError(Trouble.OUTAGE, billing, text) from None

    price = (voice.usd_per_minute or 0) / 60
    own = spender.for_service(f"voice:{voice.model}", lambda usage: usage.input_tokens * price)
    for number in range(1, _TRIES + 1):
        try:
            return await own.request(turn, len(file[1]) // _LEAST_BYTES_A_SECOND + 1, send)
        except SpendingRefused as error:
            if error.reason is Reason.PAUSED:
                raise
            raise BadInput(str(error)) from None
        except MindError as error:
            if error.trouble is Trouble.REJECTED or number == _TRIES:
                raise BadInput(str(error)) from None
        await asyncio.sleep(3 * number)
    raise AssertionError("the last try returns or raises")
