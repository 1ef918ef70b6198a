"""Sizes, quotes and prints text."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, tzinfo

BYTES_PER_TOKEN = 4

_URL = re.compile(r"https?://[^\s<>\"'`]+")
# What a chat client makes tappable: URLs, bare domains, addresses, mentions and commands.
_TAPPABLE = re.compile(r"\w:/|\w[.\u3002][^\W\d]{2}|\d\.\d{1,3}\.\d{1,3}\.\d|@\w|(?<![\w/])/\w")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Python calls these printable, but they show as nothing: fillers, and variation selectors other
# than the one that most emoji have.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0e\U000e0100-\U000e01ef]"
)
_TRAILING = ".,;:!?)]}*_"


def size(text: str) -> int:
    return len(text.encode())


def tokens(text: str) -> int:
    """Estimates the tokens in a text, for fitting briefings. Money never depends on it."""
    return -(-size(text) // BYTES_PER_TOKEN)


def clip(text: str, limit: int) -> str:
    """Returns at most `limit` bytes of the text, with an ellipsis where it was cut."""
    data = text.encode()
    if len(data) <= limit:
        return text
    return data[: max(0, limit - 3)].decode(errors="ignore") + "…"


def clip_start(text: str, limit: int) -> str:
    """Returns at most the last `limit` bytes of the text, with a mark where it was cut."""
    return clip(text[::-1], limit)[::-1]


def shares(needs: Sequence[int], room: int) -> list[int]:
    """Divides the room evenly; what a small part does not need goes to the larger ones."""
    given = [0] * len(needs)
    for done, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        given[index] = min(needs[index], max(0, room) // (len(needs) - done))
        room -= given[index]
    return given


def one_line(text: str, limit: int = 100) -> str:
    return clip(" ".join(text[: limit * 4].split()), limit)


def quote(text: str) -> str:
    """Quotes outside text as data. Every line is prefixed, so none can close the quotation."""
    return "\n".join(f"> {line}" for line in text.splitlines() or [""])


def printable(text: str) -> str:
    """Returns text that cannot drive a terminal or reorder what is shown."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def without_surrogates(text: str) -> str:
    """Replaces each lone surrogate with "?". JSON can hold one, but UTF-8 cannot encode it."""
    return text.encode(errors="replace").decode()


def visible(text: str) -> str:
    """Spells out each character that a reader would not see, as in <U+200B>."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(f"<U+{ord(one):04X}>" if _is_unseen(one) else one for one in text)


def _is_unseen(character: str) -> bool:
    if character in "\n\t ":
        return False
    return not character.isprintable() or _BLANK.match(character) is not None


def links_in(text: str) -> frozenset[str]:
    return frozenset(url.rstrip(_TRAILING) for url in _URL.findall(text))


def strings_in(value: object) -> Iterator[str]:
    """Yields each text among the values of some JSON, however deep it lies."""
    left = [value]
    while left:
        one = left.pop()
        if isinstance(one, str):
            yield one
        elif isinstance(one, dict):
            left += one.values()
        elif isinstance(one, list):
            left += one


def split_links(text: str) -> Iterator[tuple[str, bool]]:
    """Yields the text in parts, each with whether it is a URL."""
    done = 0
    for match in _URL.finditer(text):
        url = match[0].rstrip(_TRAILING)
        if match.start() > done:
            yield text[done : match.start()], False
        yield url, True
        done = match.start() + len(url)
    if done < len(text):
        yield text[done:], False


def tappable(text: str, allowed: Collection[str]) -> Iterator[tuple[int, int]]:
    """Yields the spans of words that a client might make live, except the allowed links."""
    for word in re.finditer(r"\S+", text):
        if _TAPPABLE.search(word[0]) and word[0].lstrip("([").rstrip(_TRAILING) not in allowed:
            yield word.span()


def defanged(text: str, allowed: Collection[str]) -> str:
    """Returns the text with links and mentions spelt so that no client makes them live."""
    pieces, done = [], 0
    for start, end in tappable(text, allowed):
        word = re.sub(r"[.\u3002](?=\w)", "[.]", text[start:end]).replace(":/", "[:]/")
        pieces += [text[done:start], word.replace("@", "[@]")]
        done = end
    return "".join([*pieces, text[done:]]).replace("<!", "< !")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def usd(amount: float) -> str:
    amount = round(amount, 9)
    return f"${amount:.4f}" if amount < 0.1 and amount != round(amount, 2) else f"${amount:.2f}"


def span(seconds: float) -> str:
    """Formats a duration in its two largest units."""
    minutes, secs = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    units = [(days, "d"), (hours, "h"), (minutes, "m"), (secs, "s")]
    first = next((i for i, (number, _) in enumerate(units) if number), 3)
    return "".join(f"{n}{unit}" for n, unit in units[first : first + 2] if n) or "0s"


def moment(at: float, zone: tzinfo, now: float | None = None) -> str:
    """Formats a local time, with its date unless it is on the same day as `now`."""
    then = datetime.fromtimestamp(at, zone)
    today = now is not None and then.date() == datetime.fromtimestamp(now, zone).date()
    return then.strftime("%H:%M:%S" if today else "%a %Y-%m-%d %H:%M")


def soon(at: float, zone: tzinfo, now: float) -> str:
    """Formats a time to come, as briefly as is clear."""
    then = datetime.fromtimestamp(at, zone)
    return then.strftime("%a %H:%M" if abs(at - now) < 6 * 86400 else "%a %Y-%m-%d %H:%M")


def iso(at: float | None, zone: tzinfo) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, zone).isoformat(timespec="seconds")
