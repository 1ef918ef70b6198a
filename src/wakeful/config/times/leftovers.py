"""Decides whether the words beside a time could be more of it.

A phrase leaves some things open: `9:00` its day and its half of the day, `tomorrow` its hour. A
word anywhere in the text that could settle one of those stops the reading, and so does any word for
a time that touches the phrase. The text of "tomorrow 9am prepare the talk for Monday" settles
nothing, so it passes.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import Flag, auto

from wakeful.config.times import languages
from wakeful.config.times.lengths import LENGTH, UNIT
from wakeful.config.times.phrase import ADVERB, Phrase
from wakeful.config.times.slips import corrected
from wakeful.config.times.words import (
    MONTH,
    OPENS_TEXT,
    PART_OF_DAY,
    WEEKDAY,
    WEEKDAYS,
    folded,
    plain,
)
from wakeful.config.times.zones import is_zone_name


class Open(Flag):
    DAY = auto()
    WEEK = auto()
    HOUR = auto()
    HALF = auto()
    ZONE = auto()
    REPEAT = auto()
    END = auto()
    LAST_DAY = auto()
    """When a repeat stops, or which days it leaves out."""
    LAST_HOUR = auto()


_ORDINAL = r"\d\d?(?:st|nd|rd|th)"
_DAYS = rf"(?:{'|'.join(WEEKDAYS)})"
_FEAST = r"(?:christmas|xmas|easter|new year(?:'?s)?|halloween|thanksgiving|payday|my birthday)"
_HOLIDAY = (
    rf"{_FEAST} (?:eve|day|{PART_OF_DAY})|nye"
    r"|(?:boxing|labou?r|memorial|independence|may|(?:valentine|mother|father|patrick)'?s) day"
)
_SETTLES = {
    Open.DAY: (
        rf"today|tonight|tomorrow|yesterday|{_DAYS}s?|mon|tues?|thu(?:rs?)?|fri|week(?:end|day)s?"
        rf"|(?:on|next|this) (?:{WEEKDAY}|{MONTH})|{MONTH} \d+\w*|\d+\w*\.? (?:of )?{MONTH}"
        rf"|(?:in|of) {MONTH}|on (?:the )?{_ORDINAL}|the {_ORDINAL}$|\d+[/-]\d+(?:[/-]\d+)?"
        r"|\d\d?\.\d\d?\.\d+|(?:in|after) (?:\S+ ){1,3}(?:day|week|fortnight|month|year)s?"
        r"|(?:next|this|following|of|of the) (?:day|week|month|year)"
        r"|(?:day|week)s? (?:before|after)"
        rf"|on {_FEAST}|^{_FEAST}(?= {OPENS_TEXT})|(?<!for )(?:{_HOLIDAY})"
    ),
    Open.WEEK: r"(?:next|following) (?:week|month)|(?:week|month) after|in \S+ weeks",
    Open.HOUR: (
        rf"\d\d?:\d\d|\d[\d.:]* ?(?:[ap]m|oclock)|\d\d?h\d*|(?:at|by|around) \d[\d.]*|noon|midnight"
        rf"|(?:at|after|before|around) (?:breakfast|lunch|dinner|work|school|bed)\w*|in {LENGTH}"
        r"|sunrise|sunset|dawn|dusk|bedtime|lunchtime|eod|first thing"
    ),
    Open.HALF: rf"{PART_OF_DAY}|tonight|dinner|supper|pm|eve",
    Open.ZONE: r"utc|gmt|[ecmp][sd]t|ces?t|bst|ist|time ?zone",
    Open.REPEAT: (
        rf"(?:every|each) (?:other |\d+\w* ?)?(?:{UNIT}|{WEEKDAY}|{PART_OF_DAY}|week(?:end|day))"
        rf"|(?:{ADVERB}|nightly|everyday|{_DAYS}s|weekdays|weekends)$"
        rf"|(?:once|twice|times) (?:a|per) {UNIT}"
    ),
    Open.END: (
        rf"{LENGTH}|until|till?|rest of|overnight|\d\S*|ages|a while|(?:hour|day|week|month)s?"
        r"|minutes"
    ),
    Open.LAST_DAY: (
        r"(?:(?:for|over) (?:an?|another|\d+)|the (?:next|rest of)) (?:\S+ ){0,2}"
        r"(?:day|night|week|wk|fortnight|month|year)s?|for \d+[dw]|(?:this|all) (?:week|month)"
        r"|until|till?|except|excluding|x?\d+ (?:times|days|weeks|months)"
        r"|(?:through|thru|from|starting|ending|ends|stop|not|skip|only|in|during|up to)(?: on)? "
        rf"(?:{WEEKDAY}s?|{MONTH}|week(?:end|day)s?|tomorrow|next|the {_ORDINAL})"
    ),
    Open.LAST_HOUR: rf"for (?:the next )?(?:{LENGTH}|hour)",
}
# "Monday's talk" is about a day, and is not on it.
_PATTERNS = {
    slot: re.compile(rf"(?<![\w'/.-])(?:{pattern})(?![\w'/]|[.-]\w)")
    for slot, pattern in _SETTLES.items()
}
_TOUCHING = re.compile(
    rf"today|tonight|tomorrow|yesterday|{WEEKDAY}s?|noon|midnight|{UNIT}|{ADVERB}|[ap]m|oclock|ish"
    r"|week(?:end|day)s?|half|quarter|past|before|after|until|till?|from|since|ago|next|last|every"
    r"|each|other|early|earlier|late|later|or|not|except|plus|minus|between|within|utc|gmt"
    r"|nightly|biweekly|quarterly|twice|following|couple|few|everyday|tomo|tomm|2day|arvo"
)
_JOINING = frozenset(["and", "the", "of", "on", "in", "at", "for", "to", "this", "by", "&", ""])
# What follows one of these is what the text is about, as in "buy tickets for Friday".
_GOVERNING = frozenset(["for", "of", "about", "to", "and", "in", "on", "at", "the", "this", "is"])
_COMPOUND = re.compile(r"(sun (cream|screen|hat|lotion|block|glasses)|(ct|pet) scan)\b")
_NO_END = r"for ?ever|for good|indefinitely|permanently|always"
_LEADS_TO_END = r"for|all|another|next|least|like|around|again|more|later|longer|now"
# A word that starts with a digit, unless it is a measure or a name such as "5k" or "2FA".
_NUMBER = re.compile(r"[-+~]?\d(?!\d*(?:k|kg|km|g|mg|l|ml|x|fa)$)")
_NOTHING = Open(0)
_VERB = (
    r"(?:ask|book|bring|buy|call|cancel|check|clean|collect|cook|email|feed|get|give|go|light|make"
    r"|meet|order|pay|phone|pick|prepare|put|renew|ring|send|take|tell|text|visit|wash|water|wish"
    r"|write)"
)
# After one of these, a verb is part of an ordinary sentence, as in "please call Ann".
_ORDINARY = re.compile(
    rf"(?i)\b(?:{_VERB}|to|and|or|then|the|a|my|please|pls|just|also|must|should|i|we|you|do|not"
    r"|don'?t|let'?s|that|about|if|maybe|really|quickly|for|with)\b"
)
_NAME = r"[^\W\d_][\w'-]*"
_BEFORE_VERB = re.compile(rf"(?i)((?:{_NAME} ){{0,2}}?{_NAME})[,:]? (?:- )?{_VERB} \S")
_SET_OFF = re.compile(rf"((?:{_NAME} ){{0,2}}{_NAME})(?:[,:]| -) ")
_PROPER_DAY = re.compile(
    r"\b(?:(?i:on|next|this|during|before|after) (?:the )?[A-Z][\w'-]+"
    r"|[A-Z][\w'-]+ (?i:day|eve|night|morning|afternoon|evening)\b)"
)


def is_compound(words: str) -> bool:
    """Says whether words that begin like a day or a zone are a thing, as "sun cream" is."""
    return bool(_COMPOUND.match(words.lower()))


def left_open(phrase: Phrase) -> Open:
    if phrase.offset and not phrase.offset.in_days:
        return Open.REPEAT
    if phrase.every and not phrase.every.in_days:
        return Open.HOUR | Open.DAY | Open.LAST_DAY | Open.LAST_HOUR
    slots = Open.REPEAT if phrase.zone else Open.REPEAT | Open.ZONE
    if phrase.repeats:
        slots |= Open.LAST_DAY
    if not (phrase.names_day or phrase.weekdays):
        slots |= Open.DAY
    if phrase.weekday is not None and not phrase.date:
        slots |= Open.WEEK
    if not (phrase.clock or phrase.exact):
        slots |= Open.HOUR
    if not (phrase.part or phrase.exact or (phrase.clock and phrase.clock.certain)):
        slots |= Open.HALF
    return slots


def in_text_alone(text: str) -> str | None:
    """Returns words that could be a time, from a text in which none could be read."""
    return _anywhere(_words(text), ~Open.LAST_DAY)


def in_name(name: str, *, has_end: bool) -> bool:
    """Says whether the name of what is snoozed may hold words for how long.

    With an end beside it, the first word is a name whatever it looks like, as in "daily 2h".
    """
    first, _, rest = name.partition(" ")
    if has_end:
        rest = re.sub(r"(^| )\d+$", "", rest)
        leads_on = re.search(rf"(?<!\S)({_NO_END}|{_LEADS_TO_END})$", plain(rest))
        return bool(leads_on or in_text_alone(rest))
    if re.search(rf"(?<!\S)({_NO_END})(?!\S)| ({_LEADS_TO_END})(?!\S)", plain(name)):
        return True
    return bool(in_text_alone(name if first.isalpha() else rest))


def start_of_end(text: str) -> str | None:
    """Returns words that could be a second end, from the text beside a first."""
    found = re.search(rf"\b(until|till?|for {LENGTH})\b", plain(text))
    return found[0] if found else None


def after_time(phrase: Phrase, time: str, text: str, *, also: Open = _NOTHING) -> str | None:
    """Returns words that could be more of the time that the text follows."""
    words = _words(text)
    if is_compound(text):
        words = words[2:]
    elif phrase.clock and (zone := _like_a_zone(text)):
        return zone
    # No text begins with "and", so it continues the time: "2 hours and a bit", "2h y media".
    if words and words[0] in languages.AND:
        return " ".join(words[:3])
    # A count can follow a time that has no room for another number, as in "5pm 2 tickets".
    is_closed = re.search(r"(?:[ap]m|:\d\d|\d ?m|mins?|minutes?)\W*$", plain(time))
    if is_closed and re.match(r"\d{1,3} [^\W\d]", plain(text[:40])):
        stray = _touches(words[1:], phrase, time, text)
    else:
        stray = _touches(words, phrase, time, text)
    return stray or _anywhere(words, left_open(phrase) | also)


def _like_a_zone(text: str) -> str | None:
    """Recognises a zone by its form, even one that is not known here: NPT, +0545, "their time"."""
    if letters := re.match(r"\(?([A-Z]{1,3}[SDE]T|[ECMP]T|[A-Z]{2}T(?= ))\b", text):
        return letters[1]
    words = re.match(r"(?i)[-+]\d+|(?:\S+ )?(?!(?:the|a|some|more|in|on|to) )\S+ time\b", text)
    return words[0] if words else None


def before_time(phrase: Phrase, time: str, text: str) -> str | None:
    """Returns words that could be more of the time that follows the text.

    Such a time may only end the text's own sentence, so any other day or hour in it counts.
    """
    words = _words(text)
    slots = left_open(phrase) | Open.DAY | Open.HOUR | Open.WEEK
    has_own_start = re.match(r"(at|in|on|for|until|till|tomorrow|today|every)\b", plain(time))
    if words and words[-1] in _GOVERNING and not has_own_start:
        return words[-1]
    nearest = words[::-1]
    # A number can end a text that the time is set off from, as in "take bus 5 at 9am".
    if has_own_start and len(words) > 1 and re.fullmatch(r"#?\d{1,3}", words[-1]):
        nearest = [] if not _touches(nearest[1:2], None, time, text) else nearest
    return _touches(nearest, None, time, text) or _anywhere(words, slots)


def may_hide_more(phrase: Phrase, time: str, text: str) -> bool:
    """Says whether a time in digits alone is left open, beside a text in another language.

    No list has every way to name a day, so only a model can be sure that such a text has none.
    """
    is_open = left_open(phrase) & (Open.DAY | Open.HOUR | Open.HALF)
    return bool(is_open) and not _is_english(time) and languages.seems_foreign(text)


def unknown_day(phrase: Phrase, text: str) -> str | None:
    """Returns words that stand where the name of a day would, beside a time that has no day.

    No list has every holiday, but "Onam buy flowers" and "buy flowers on Onam" show one by their
    form. So does "post it on Slack", which is why only a model can settle it.
    """
    if Open.DAY not in left_open(phrase):
        return None
    text = re.sub(r"(?i)^(to|[-:])\s+", "", text.replace("\u2019", "'"))
    lead = _BEFORE_VERB.match(text) or _SET_OFF.match(text)
    if lead and not _ORDINARY.search(lead[1]):
        return lead[1]
    found = _PROPER_DAY.search(text)
    return found[0] if found else None


def _is_english(time: str) -> bool:
    """Says whether a time has a word in it that other languages do not share."""
    return bool(re.search(r"[a-z]{2}", re.sub(r"am|uhr|min|in", "", plain(time))))


def _words(text: str) -> list[str]:
    return [_trimmed(word) for word in folded(plain(text)).replace(",", ", ").split()]


def _trimmed(word: str) -> str:
    marks = "".join(c for c in set(word) if unicodedata.category(c)[0] == "P" and c not in "#&")
    return word if re.match(r"-\d", word) else word.strip(marks)


def _touches(words: Sequence[str], phrase: Phrase | None, time: str, text: str) -> str | None:
    """Looks at the word nearest to the time, and past those that could join it on."""
    is_english = _is_english(time)
    for place, word in enumerate(words[:5]):
        following = words[place + 1] if place + 1 < len(words) else ""
        if word in _JOINING or languages.is_joining(word):
            continue
        is_zone = is_zone_name(word) or is_zone_name(f"{word} {following}")
        # A name is more likely than a month, unless a number follows or "in" comes before.
        is_month = re.fullmatch(MONTH, word)
        if is_month and not (following[:1].isdigit() or (phrase and place)):
            return None
        is_short = languages.is_short_form(word, in_english=text.isascii())
        if (
            _NUMBER.match(word)
            or is_month
            or _TOUCHING.fullmatch(word)
            or (is_zone and phrase and phrase.clock)
            or (is_short and not is_english)
            or languages.is_time_word(word, following)
            or corrected(word) != word
        ):
            return word
        return None
    return None


def _anywhere(words: Sequence[str], slots: Open) -> str | None:
    text = " ".join(map(corrected, words))
    for slot in slots:
        if found := _PATTERNS[slot].search(text):
            # The answer quotes the words as they were typed.
            first, last = (text.count(" ", 0, edge) for edge in found.span())
            return " ".join(words[first : last + 1])
    if slots == Open.REPEAT:
        return None
    # Nothing is known of what another language's word settles, so any of them counts.
    for place, word in enumerate(words):
        if languages.is_time_word(word, "".join(words[place + 1 : place + 2])):
            return word
        # Many names are a month somewhere, so one counts only with a number, as in "3 de julio".
        around = words[max(0, place - 2) : place + 2]
        if Open.DAY in slots and languages.is_month(word) and any(w[:1].isdigit() for w in around):
            return word
    return None
