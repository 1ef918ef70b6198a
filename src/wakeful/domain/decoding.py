"""Turns bytes into text. Every reader does that here, so that they all agree."""

import re

from frostwork.encoding import autodetect_encoding, bom_encoding, declared_encoding
from w3lib.encoding import html_encoding, html_to_unicode

from wakeful.domain.errors import BadInput

# Mail programs write this label when they know no better, whatever the bytes are.
_SAYS_NOTHING = ("", "us-ascii", "ascii")
# The library takes the domain as a hint, and requests nothing. Without a Western one, it reads
# a short text in Windows-1252 such as "£5" as Polish.
_WESTERN = "https://example.de"
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
# Western accents, punctuation, signs and emoji, which text in another encoding hardly ever spells.
_SIGNS_OF_UTF_8 = re.compile("[\xa0-\xff\u2000-\u2bff\U0001f000-\U0001faff]")


def decoded(data: bytes, declared: str | None = None, *, markup: bool = False) -> str:
    """Returns the text as a browser would read it, given the charset that came with it, if any.

    A byte order mark counts first, then `declared`, then a declaration within HTML or XML, if the
    data is `markup`. Otherwise the text is UTF-8 if it is that but for stray bytes, and its
    encoding is guessed if not. This never fails: a byte that makes no sense becomes U+FFFD.
    """
    return html_to_unicode(_content_type(data, declared, markup), data, url=_WESTERN)[1]


def encoding_of(data: bytes, declared: str | None = None) -> str:
    """Returns the name of the codec that `decoded` reads a file with."""
    return html_encoding(_content_type(data, declared, False), data)


def guessed_encoding(data: bytes) -> str | None:
    """Returns the encoding that a file is read in, if that is only a guess."""
    encoding = encoding_of(data)
    return None if encoding == "utf-8" or bom_encoding(data) else encoding


def _content_type(data: bytes, declared: str | None, markup: bool) -> str | None:
    label = (declared or "").strip().lower()
    if label not in _SAYS_NOTHING:
        return f"text/plain; charset={label}"
    if markup and declared_encoding(data):
        return None
    # Given no charset, the library would obey a <meta> tag that a note or a message only quotes.
    guess = "utf-8" if _is_damaged_utf_8(data) else autodetect_encoding(data, url=_WESTERN)
    return f"text/plain; charset={guess}"


def _is_damaged_utf_8(data: bytes) -> bool:
    """Says whether it is UTF-8 with stray bytes, which the library takes for another encoding.

    Chinese or Thai in an older encoding spells some UTF-8 by chance, but seldom most of it.
    """
    text = data.decode("utf-8", "ignore")
    stray = len(data) - len(text.encode())
    sound = len(text) - len(text.encode("ascii", "ignore"))
    if not 0 < stray <= sound:
        return False
    return sound > 2 * stray or len(_SIGNS_OF_UTF_8.findall(text)) >= stray


def file_text(data: bytes) -> str:
    """Returns a file's text, with line feeds for its line endings. It refuses a binary file."""
    if "\0" in (text := decoded(data)):
        raise BadInput("it is not text: it has NUL bytes; if it is meant to be, save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def output_text(data: bytes, *, cut: bool) -> str:
    """Returns what a program printed. `cut` says that the start of it was dropped."""
    if cut:
        # Half a character would make the rest pass for another encoding than UTF-8.
        return "…" + output_text(data.lstrip(_CONTINUATION_BYTES), cut=False)
    return decoded(data).replace("\0", "").strip()


def editable(data: bytes, declared: str | None = None) -> str:
    """Returns a file's text with its byte order mark and bad bytes, for `encoded` to write back."""
    try:
        return data.decode(encoding_of(data, declared), "surrogateescape")
    except UnicodeDecodeError:
        raise BadInput("it has a damaged character; save it as UTF-8") from None


def encoded(text: str, like: bytes, declared: str | None = None) -> bytes:
    """Returns the text in the encoding of the file that it replaces.

    The file is never converted: if its encoding was guessed wrongly, that would garble it for good.
    """
    encoding = encoding_of(like, declared)
    try:
        return text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        raise BadInput(
            f"the file is in {encoding}, which lacks a character of the new text; save it as UTF-8"
        ) from None
