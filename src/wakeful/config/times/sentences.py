"""Finds the time in what follows a command, where it stands at either end of some other text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import tzinfo

from wakeful.config.times import languages, leftovers
from wakeful.config.times.leftovers import Open
from wakeful.config.times.lengths import Length, read_length
from wakeful.config.times.moments import instant
from wakeful.config.times.phrase import ADVERB, Phrase
from wakeful.config.times.when import Timing, stating_the_time, timing_of, whole_phrase
from wakeful.config.times.words import OPENS_TEXT, PART_OF_DAY, Unclear, plain
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line

_MOST_WORDS = 14
_LONGEST_TIME = 200
_LONGEST_TEXT = 2000
_REMINDER_ADVICE = (
    'put all of the time first, as in "/remind in 20m tea", "/remind tomorrow 9am bins" or '
    '"/remind every Monday at 17:00 call Ann"'
)
_END_ADVICE = 'give a unit or a time of day, as in "90m", "2 hours" or "until 17:00"'
_WORD = re.compile(r"\S+")
_UNTIL = r"(?:until|untill|till?|'til|to) "
_OPENS_TEXT = re.compile(OPENS_TEXT, re.IGNORECASE)


@dataclass(frozen=True)
class _Found:
    phrase: Phrase
    time: str
    text: str


def _cuts(typed: str, *, at_start: bool) -> Iterator[tuple[str, str]]:
    """Yields each way to cut a time off one end, with the rest. The longest time comes first."""
    start = 0 if at_start else max(0, len(typed) - 2 * _LONGEST_TIME)
    words = list(_WORD.finditer(typed, start, start + 2 * _LONGEST_TIME))
    for count in range(min(len(words), _MOST_WORDS), 0, -1):
        if at_start:
            yield typed[: words[count - 1].end()], typed[words[count - 1].end() :].strip()
        else:
            yield typed[words[-count].start() :], typed[: words[-count].start()].strip()


def _find(typed: str, read: Callable[[str], Phrase | None], *, at_start: bool) -> _Found | None:
    for time, text in _cuts(typed, at_start=at_start):
        if len(time) > _LONGEST_TIME:
            continue
        if at_start and leftovers.is_compound(f"{time.split()[-1]} {text[:20]}"):
            continue
        words = plain(time).rstrip(",:;!")
        if phrase := read(words) or read(words.rstrip(".")):
            return _Found(phrase, time, text)
    return None


def _refuse(stray: str | None) -> None:
    if stray:
        raise Unclear(f"I cannot tell whether {one_line(stray, 60)!r} is part of the time")


def _ends_of(text: str) -> str:
    """A long text is searched only near its ends, since a command must be answered at once."""
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[: _LONGEST_TEXT // 2]} {text[-_LONGEST_TEXT // 2 :]}"


def timing_and_text(
    typed: str, zone: tzinfo, now: float, *, wary: bool = False
) -> tuple[Timing, str]:
    """Reads `in 20m tea` or `me to call Ann every day at 9am`.

    `wary` is for when a model could read the words instead, so that less doubt is enough to stop.
    """
    typed = re.sub(r"(?i)^me\s+", "", typed.strip())
    with stating_the_time(zone, now, _REMINDER_ADVICE):
        found = _reminder_at_start(typed) or _reminder_at_end(typed)
        if wary and leftovers.may_hide_more(found.phrase, found.time, _ends_of(found.text)):
            _refuse(found.text)
        if wary:
            _refuse(leftovers.unknown_day(found.phrase, _ends_of(found.text)))
        timing = timing_of(found.phrase, zone, now)
    if not (text := re.sub(r"(?i)^(to|[-:\u2013\u2014])\s+", "", found.text).rstrip(",")):
        raise BadInput(f"say what to remind you of, as in /remind {found.time} call Ann")
    return timing, text


def _as_reminder(words: str) -> Phrase | None:
    phrase = whole_phrase(words)
    # Alone, these begin a text more often than a time: "morning run", "weekly report".
    if re.fullmatch(rf"(the )?{PART_OF_DAY}s?|{ADVERB}|the \d+\w\w( of)?", words):
        return None
    return phrase


def _may_be_an_hour(time: str, text: str) -> bool:
    """In French or Portuguese `18h` is a time of day. In English it is a length, unless padded."""
    if not re.fullmatch(r"(0\d|[6-9]|1\d|2[0-3]) ?h", time.rstrip(",:;!.")):
        return False
    return time.startswith("0") or not languages.seems_english(text)


def _reminder_at_start(typed: str) -> _Found | None:
    if not (found := _find(typed, _as_reminder, at_start=True)):
        return None
    time, text = plain(found.time), _ends_of(found.text)
    if _may_be_an_hour(time, text):
        hour = int(time.partition("h")[0])
        raise Unclear(f"{time!r} may mean 'in {hour}h' or 'at {hour:02}:00'")
    # "Weekly" in "tomorrow 9am weekly report" may go with either side.
    either_side = re.search(rf"(?<= )({ADVERB}|sun|sat|wed)$", time)
    if either_side and text and not _OPENS_TEXT.match(text) and " on " not in f" {time}"[-8:]:
        _refuse(either_side[0])
    # Without "in", a length may begin the text, as in "2 hours of study tomorrow".
    also = Open.DAY | Open.HOUR if read_length(time) else Open(0)
    _refuse(leftovers.after_time(found.phrase, found.time, text, also=also))
    return found


def _reminder_at_end(typed: str) -> _Found:
    # At the end, "2h" or "3 days" may well be part of the text.
    found = _find(typed, lambda w: None if read_length(w) else _as_reminder(w), at_start=False)
    if not found:
        raise Unclear(f"I found no whole time in {one_line(typed, 60)!r}")
    _refuse(leftovers.before_time(found.phrase, found.time, _ends_of(found.text)))
    return found


def _as_end(words: str) -> Phrase | None:
    if until := re.match(_UNTIL, words):
        rest = words[until.end() :]
        phrase = whole_phrase(f"at {rest}") or whole_phrase(rest)
        return phrase if phrase and not phrase.repeats else None
    # A unit counts as one only here. In "all day" and "next week" it is no length.
    words = re.sub(r"^(for )?the next (?=(hour|day|week)$)", "1 ", words)
    words = re.sub(r"^(for )?(the next |about )?", "", words)
    if short := re.fullmatch(r"(\d\d?)h([0-5]\d)", words):
        words = f"{short[1]}h{short[2]}m"
    length = Length() if words == "0" else read_length(words)
    return Phrase(offset=length) if length else None


def _end_of(found: _Found, zone: tzinfo, now: float) -> float:
    if found.phrase.offset == Length():
        return now
    return instant(found.phrase, zone, now, is_end=True)


def _without_dashes(typed: str) -> str:
    """The terminal's options are typed in chats too, where a phone makes one dash of the two."""
    typed = re.sub(r"(?<!\S)(--?|\u2014)(?=(for|until)\b)", "", typed)
    return re.sub(r"(?<!\S)(--|\u2014)reason\s", "", typed).strip()


def end_and_text(
    typed: str, zone: tzinfo, now: float, *, wary: bool = False
) -> tuple[float | None, str]:
    """Reads `2 hours deep work`, `meeting until 5pm`, or a text that holds nothing like a time."""
    typed = _without_dashes(typed)
    with stating_the_time(zone, now, _END_ADVICE):
        if found := _find(typed, _as_end, at_start=True):
            text, also = _ends_of(found.text), Open.DAY | Open.HOUR
            _refuse(leftovers.after_time(found.phrase, found.time, text, also=also))
            _refuse(leftovers.start_of_end(text))
        elif found := _find(typed, _as_end, at_start=False):
            _refuse(leftovers.before_time(found.phrase, found.time, _ends_of(found.text)))
            _refuse(leftovers.start_of_end(_ends_of(found.text)))
        elif leftovers.in_text_alone(_ends_of(typed)):
            raise Unclear(f"I cannot tell from {one_line(typed, 60)!r} when it should end")
        elif wary and languages.seems_foreign(_ends_of(typed)):
            raise Unclear(f"{one_line(typed, 60)!r} may hold a time")
        else:
            return None, typed
        return _end_of(found, zone, now), found.text.strip(" ,-")


def parse_end(typed: str, zone: tzinfo, now: float) -> float:
    """Reads `2h`, `for two hours` or `until tomorrow 9am`, with nothing beside it."""
    with stating_the_time(zone, now, _END_ADVICE):
        if not (phrase := _as_end(plain(_without_dashes(typed)).rstrip(".!"))):
            raise Unclear(f"{one_line(typed, 60)!r} is not a time of day or a duration")
        return _end_of(_Found(phrase, typed, ""), zone, now)


def name_and_end(typed: str, zone: tzinfo, now: float) -> tuple[str, float | None]:
    """Reads `ci 2h` or `web 1 until 5pm`. A name can hold spaces, so the time is at the end."""
    typed = _without_dashes(typed)
    with stating_the_time(zone, now, _END_ADVICE):
        found = _find(typed, _as_end, at_start=False)
        name = found.text if found else typed
        if found and not name:
            raise BadInput(f"name a key or a source first, as in /snooze ci {typed}")
        first, _, rest = _ends_of(name).partition(" ")
        is_time_first = rest and read_length(plain(first))
        if is_time_first or leftovers.in_name(_ends_of(name), has_end=bool(found)):
            raise Unclear(f"I cannot tell from {one_line(typed, 60)!r} what to snooze until when")
        return name, _end_of(found, zone, now) if found else None
