"""Spells a text and a search alike, so that a match is one string within another.

Accents and capitals go. Each sign, and each letter of a script without spaces, stands between two
spaces, so even a search for `%` or for one Chinese character is three characters long, which is
the least that the index can look up.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line, without_surrogates
from wakeful.policy.recall import UNSPACED, plain
from wakeful.store.databases.base import Word

MOST_CHARACTERS = 50_000
"""So much of each field is searched, which is all that the dashboard shows of it."""
_LONGEST_SEARCH = 500
_PIECE = re.compile(rf"[^\W_{UNSPACED}]+|[^\s\0]")
# A colon or a comma can follow the quotes, as in what is pasted from JSON.
_QUOTED_OR_BARE = re.compile(r"""(["'])(.+?)\1[:,]?(?!\S)|(\S+)""")
# A phone's keyboard curls what is typed straight.
_CURLED_SINGLE, _CURLED_DOUBLE = re.compile("[\u2018\u2019]"), re.compile("[\u201c\u201d\u201e]")
_PRIVATE_USE = 0xE000
_FAMILIES = 4
# A phone's row has room for so many characters.
_SHOWN_WHOLE = 40


def _plain(text: str) -> str:
    if not text.isascii():
        text = _CURLED_DOUBLE.sub('"', _CURLED_SINGLE.sub("'", without_surrogates(text)))
    return plain(text)


def _spelt(text: str) -> str:
    return " ".join(_PIECE.findall(_plain(text)))


def of_texts(texts: Iterable[str], tags: Iterable[str]) -> str:
    """Returns what a row is found by. No phrase reaches from one of its texts into the next."""
    spelt = (f" {_spelt(text[:MOST_CHARACTERS])} " for text in texts if text)
    return "\n".join([*spelt, *tags])


def _typed_words(typed: str) -> list[str]:
    return [quoted or bare for _, quoted, bare in _QUOTED_OR_BARE.findall(_plain(typed))]


def of_search(typed: str) -> list[Word]:
    """Returns each word that was typed, as the strings of which a row must have one.

    Words in quotes stay together. Nothing else has a meaning of its own.
    """
    if len(typed) > _LONGEST_SEARCH:
        raise BadInput(f"a search can have {_LONGEST_SEARCH} characters at most")
    words: list[Word] = []
    for word in dict.fromkeys(map(_spelt, _typed_words(typed))):
        if len(word) > 2:
            words.append([word])
        elif len(word) == 2:
            # Two letters are found at the start or the end of a word.
            words.append([f" {word}", f"{word} "])
        elif word:
            words.append([f" {word} "])
    return words


def has_all(terms: str, words: Sequence[Word]) -> bool:
    return all(any(one in terms for one in word) for word in words)


def tag(agent: str, type: str = "") -> str:
    """Returns three characters that stand for an agent's rows, or for those of one type.

    With them the index does the filtering, and a common word need not be read in every other row.
    """
    hashed = blake2b(f"{agent}\0{type}".encode(errors="replace"), digest_size=3).digest()
    return "".join(chr(_PRIVATE_USE + 256 * place + byte) for place, byte in enumerate(hashed))


def names_of(type: str) -> list[str]:
    """Returns the filters that pick a type: `ci.build.failed`, `ci.*` and `ci.build.*`."""
    parts = type.split(".", _FAMILIES)
    return [type, *(".".join([*parts[:end], "*"]) for end in range(1, len(parts)))]


def lines_in(data: object) -> Iterator[str]:
    """Yields the names and values of some JSON as they read, without its quotes and escapes."""
    left, room = [data], MOST_CHARACTERS
    while left and room > 0:
        one = left.pop()
        if isinstance(one, dict):
            left += [part for pair in reversed(one.items()) for part in reversed(pair)]
        elif isinstance(one, list):
            left += reversed(one)
        elif one is not None:
            room -= len(line := str(one))
            yield line


def excerpt(texts: Sequence[str], typed: str, limit: int) -> str:
    """Returns one line from the first text that has a typed word, with that word near its start."""
    words = _typed_words(typed)
    for text in texts if words else ():
        line = " ".join(text[:MOST_CHARACTERS].split())
        if places := [at for at in map(_plain(line).find, words) if at >= 0]:
            if min(places) < limit // 4 or len(line) <= min(limit, _SHOWN_WHOLE):
                return one_line(line, limit)
            return one_line(f"…{line[min(places) - limit // 8 :]}", limit)
    return one_line(next(filter(None, texts), ""), limit)
