"""Which links count as a turn's input, and how to recognise one that a model made up.

An exposed turn may fetch a link from its input, and such a link stays live in its messages. So a
link that an exposed turn has put together, perhaps around private text, must never become input.
"""

import html
import re
from collections.abc import Iterable
from urllib.parse import unquote

from wakeful.domain.events import RUNTIME, Event
from wakeful.domain.text import links_in, strings_in

_NOT_A_LETTER = re.compile(r"[\W_]+")
# These vanish when a message is rendered, which joins what stands on either side of them.
_HIDDEN_MARKUP = re.compile(r"\]\([^()]*\)|<[^<>]*>")
_SCHEME = re.compile("https?")


def links_of(event: Event) -> frozenset[str]:
    """Returns the links that came in with an event.

    The runtime's own events bring none: they repeat what turns and their commands wrote.
    """
    if event.channel == RUNTIME:
        return frozenset()
    return links_in("\n".join([event.text, event.quoted, event.key or "", *strings_in(event.data)]))


def outline(text: str) -> str:
    """Returns only the letters and digits, which stay the same under markup and escaping."""
    return _NOT_A_LETTER.sub("", unquote(unquote(html.unescape(text)))).casefold()


def outlines_in(text: str) -> set[str]:
    """Returns the outline of all that could show as a link once the text has been rendered."""
    found = {outline(link) for link in links_in(text)}
    for word in map(outline, {*text.split(), *_HIDDEN_MARKUP.sub("", text).split()}):
        if scheme := _SCHEME.search(word):
            found.add(word[scheme.start() :])
    return found


def without_echoes(links: Iterable[str], sent: str) -> frozenset[str]:
    """Leaves out the links that a server has only repeated from what it was sent."""
    own = outline(sent)
    return frozenset(link for link in links if outline(link.partition("://")[2]) not in own)
