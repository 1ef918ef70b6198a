"""Parses the arguments of chat commands, which are typed as plain words."""

import re

from wakeful.config.times import sentences
from wakeful.config.times.when import Timing
from wakeful.config.values import parse_usd
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event
from wakeful.domain.text import moment
from wakeful.runtime.controls.command import Call

_SNOOZE_SECONDS = 3600
_OFF = re.compile(r"(?i)[-\u2014]*(off|stop|end)\b(?!\S)")


def nothing(_: Call) -> tuple[()]:
    return ()


def text(call: Call) -> tuple[str]:
    return (call.text,)


def text_and_conversation(call: Call) -> tuple[str, str | None]:
    return call.text, call.conversation


def everything(call: Call) -> tuple[Event | None, int | None]:
    """Returns the command's event, and no turn to single out."""
    return call.event, None


def one_turn_of_button(call: Call) -> tuple[Event | None, int | None]:
    """Returns the turn that the button shows. A request that names none is a `/stop`."""
    if call.id and not re.fullmatch(r"[0-9]{1,15}", call.id):
        raise BadInput("id: it should be a turn's number")
    return None, int(call.id) if call.id else None


def grant_of_button(call: Call) -> tuple[str, str]:
    """Returns the folder or file, and who holds the grant."""
    return call.text, call.id


def event_and_text(call: Call) -> tuple[Event, str]:
    assert call.event
    return call.event, call.text


def conversation(call: Call) -> tuple[str | None]:
    return (call.conversation,)


def no_conversation(_: Call) -> tuple[str | None]:
    return (None,)


def id_of_button(call: Call) -> tuple[str]:
    return (call.id,)


def id_and_conversation_of_button(call: Call) -> tuple[str, str | None]:
    return call.id, call.conversation


def seconds(call: Call) -> tuple[float | None]:
    """Reads `2h`, `for two hours`, `until 5pm` or nothing."""
    if not call.text:
        return (None,)
    if _OFF.match(call.text):
        raise BadInput("to end a pause, use `wakeful resume` or /resume")
    end = sentences.parse_end(call.text, call.zone, call.written)
    return (_still_to_come(call, end) - call.now,)


def dollars(call: Call) -> tuple[float | None, float | None]:
    return parse_usd(call.text) if call.text else None, None


def dollars_of_button(call: Call) -> tuple[float | None, float | None]:
    """Returns the top-up, and the limit that the page showed."""
    try:
        return parse_usd(call.text), float(call.shown)
    except ValueError:
        raise BadInput("shown: it should be today's budget in dollars") from None


def approval(call: Call) -> tuple[str, str | None, bool, str | None]:
    """Reads `3` or `3 always`. Returns the number, the conversation and whether it is always."""
    number = call.text.lower().removesuffix("always").strip()
    return number, call.conversation, number != call.text, None


def approval_of_button(call: Call) -> tuple[str, str | None, bool, str | None]:
    """Returns the same, and the fingerprint of the question that the page showed."""
    return call.id, call.conversation, call.text == "always", call.shown


def turn_of_button(call: Call) -> tuple[str, str | None]:
    # With no number, a command means the last turn, which may not be the one that is shown.
    if not call.id.strip().lower().removeprefix("t"):
        raise BadInput("id: it should be a turn's number")
    return call.id, call.conversation


def event_of_button(call: Call) -> tuple[str]:
    """Names the event by its number in the store. Its id is its sender's choice, and can repeat."""
    return (f"@{_number_of_event(call)}",)


def rule_of_button(call: Call) -> tuple[int, str, str, str]:
    """Reads `digest type some words`: a level, what other events share with this one, and words."""
    level, field, words = [*call.text.split(maxsplit=2), "", "", ""][:3]
    return _number_of_event(call), level, field, words


def _number_of_event(call: Call) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", call.id):
        raise BadInput("id: it should be an event's number")
    return int(call.id)


def reminder(call: Call) -> tuple[Timing, str, Call]:
    read = sentences.timing_and_text(call.text, call.zone, call.written, wary=call.has_model)
    return *read, call


def end_and_reason(call: Call) -> tuple[float | None, str]:
    """Reads `2 hours deep work`, `meeting until 5pm` or a reason alone."""
    if _OFF.match(call.text):
        raise BadInput("to end a sleep, use `wakeful wake` or /wake")
    end, reason = sentences.end_and_text(call.text, call.zone, call.written, wary=call.has_model)
    return end and _still_to_come(call, end), reason


def name_and_seconds(call: Call) -> tuple[str, float]:
    """Reads `ci 2h`, `ci until 5pm` or `ci off`. No seconds at all end the snooze."""
    if off := re.fullmatch(r"(?is)(?:(.+)\s)?[-\u2014]{0,2}off", call.text):
        if not off[1]:
            raise BadInput("name a key or a source first, as in /snooze ci off")
        return off[1].strip(), 0
    name, end = sentences.name_and_end(call.text, call.zone, call.written)
    if not name or end == call.written:
        return name, 0
    return name, _still_to_come(call, end or call.written + _SNOOZE_SECONDS) - call.now


def _still_to_come(call: Call, end: float) -> float:
    if call.written < end <= call.now or end == call.written < call.now:
        written, over = (moment(at, call.zone, call.now) for at in (call.written, end))
        raise BadInput(f"you wrote that at {written}, and its time was over at {over}")
    return end
