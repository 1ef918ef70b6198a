"""Turns HTML into the text that a reader sees."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from wakeful.domain.errors import BadInput

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag

_BLOCKS = frozenset(
    ("p", "div", "br", "hr", "tr", "li", "dt", "dd", "pre", "blockquote", "section", "article"),
) | {f"h{level}" for level in range(1, 7)}
_UNSEEN = ("title", "style", "script", "template", "svg")
_FURNITURE = "nav, aside, footer, noscript, dialog, [hidden], [role=navigation], [role=banner]"
_LEAST_CONTENT = 200
_PADDING = dict.fromkeys(map(ord, "\u200b\u034f\ufeff\xad"))


def parse(html: str | bytes) -> "BeautifulSoup":
    from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning

    warnings.simplefilter("ignore", UnusualUsageWarning)
    try:
        return BeautifulSoup(html, "html.parser")
    except ParserRejectedMarkup:
        raise BadInput("the page is not HTML") from None


def readable(html: str | bytes, url: str) -> str:
    """Returns a page's title and main text, without its menus."""
    page = parse(html)
    title = " ".join(page.title.get_text().split()) if page.title else ""
    for tag in page.select(_FURNITURE):
        tag.extract()
    articles = page.select("article")
    main = page.select_one("main, [role=main]") or (articles[0] if len(articles) == 1 else page)
    text = as_text(main, base=url)
    return f"{title}\n{text if len(text) >= _LEAST_CONTENT else as_text(page, base=url)}".strip()


def as_text(top: "Tag", *, quoted: Sequence["Tag"] = (), base: str = "") -> str:
    """Returns a line for each block, and each link's address after its words."""
    from bs4 import Tag

    quotations = set(map(id, quoted))
    lines: list[tuple[bool, bool, list[str]]] = [(False, False, [])]
    # Pages nest too deeply for recursion. None stands for a block's end.
    stack: list[tuple[object, bool, bool]] = [(top, False, False)]
    while stack:
        node, inside, literal = stack.pop()
        if node is None:
            lines.append((inside, literal, []))
        elif isinstance(node, Tag) and node.name not in _UNSEEN:
            state = (inside or id(node) in quotations, literal or node.name == "pre")
            if node.name in _BLOCKS or state != (inside, literal):
                lines.append((*state, []))
                stack.append((None, inside, literal))
            if node.name in ("td", "th"):
                lines[-1][2].append(" ")
            stack.append((_address(node, base), *state))
            stack += [(child, *state) for child in reversed(node.contents)]
        elif type(node).__name__ in ("str", "NavigableString", "CData"):
            lines[-1][2].append(str(node))
    shown = []
    for inside, literal, words in lines:
        text = (
            "".join(words).strip("\n")
            if literal
            else " ".join("".join(words).translate(_PADDING).split())
        )
        shown += [f"> {line}" if inside else line for line in text.splitlines()]
    return "\n".join(shown)


def _address(tag: "Tag", base: str) -> str:
    link = str(tag.get("href", "#")) if tag.name == "a" else "#"
    try:
        link = "" if link.startswith("#") else urljoin(base, link)
    except ValueError:
        return ""
    new = link.startswith("http") and link.rstrip("/") not in tag.get_text()
    return f" ({link})" if new else ""
