"""Turns a message into a small tree, from which the page builds its elements.

A node is a string, or a list of a tag, its attributes and its children. Only a web address becomes
a link, and in outside text only one that the message lists as live. An image is never loaded.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from wakeful.channels import markdown
from wakeful.channels.markdown import Node
from wakeful.domain.messages import Message
from wakeful.domain.text import printable, split_links, tappable

Tree = list[Any]

_DEEPEST = 30
# A browser would stall on more, so such a text is shown as it was written.
_MOST_ELEMENTS = 30_000
_TAGS = {"Paragraph": "p", "BlockQuote": "blockquote"}
_STYLES = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
# The page's own headings take the first two levels.
_HEADINGS = {"H1": "h3", "H2": "h4"}
# Before another sign, a backslash is more often part of a path or a pattern than an escape.
_ESCAPED = b"*_`|~#<>"
_ENTITY = re.compile(r"&#?\w+;")
_NUMBER = re.compile(rb"\s*(\d{1,9})[.)]")
_CRON = re.compile(rb"\* +\* ")
_BREAK = re.compile(r"<br ?/?>")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class _TooMany(Exception):
    pass


def as_json(message: Message) -> str:
    """Returns the tree as JSON, which costs the daemon far less to pass on than its nodes would."""
    text = printable(message.text)
    builder = _Builder(text.encode(), message.links if message.outside else None)
    try:
        tree = builder.blocks() if message.kind.from_model else list(builder.linked(text))
    except _TooMany:
        tree = []
    return json.dumps(tree or [text], ensure_ascii=False, separators=(",", ":"))


class _Builder:
    def __init__(self, source: bytes, live: Collection[str] | None) -> None:
        self._source = source
        self._live = live
        self._elements = 0
        self._depth = 0
        self._in_link = False
        self._in_table = False

    def blocks(self) -> Tree:
        """Returns the whole text. The parser skips lines like `[1]: URL`, so those are put back."""
        tree: Tree = []
        done = 0
        for node in markdown.parse(self._source):
            tree += self._skipped(done, node.start) + self._all([node])
            done = node.end
        return tree + self._skipped(done, len(self._source))

    def linked(self, text: str) -> Iterator[Any]:
        for part, is_url in split_links(text):
            if is_url and self._is_live(part):
                yield self._element("a", [part], href=part)
            else:
                yield part

    def _is_live(self, url: str) -> bool:
        if self._in_link or not markdown.WEB.fullmatch(url):
            return False
        return self._live is None or url in self._live

    def _element(self, tag: str, children: Tree, **attributes: str | int) -> Tree:
        self._elements += 1
        if self._elements > _MOST_ELEMENTS:
            raise _TooMany
        return [tag, attributes, *children]

    def _skipped(self, start: int, end: int) -> Tree:
        text = self._source[start:end].decode().strip()
        return [self._element("p", list(self.linked(text)))] if text else []

    def _written(self, node: Node) -> str:
        return self._source[node.start : node.end].decode()

    def _all(self, nodes: list[Node]) -> Tree:
        self._depth += 1
        parts = [part for node in nodes for part in self._one(node)]
        self._depth -= 1
        return parts

    def _inside(self, node: Node) -> Tree:
        """Returns the children. The parser splits text at any sign, which may be within a URL."""
        tree: Tree = []
        run: list[str] = []
        for part in [*self._all(node.children), None]:
            if isinstance(part, str):
                run.append(part)
                continue
            text, run = "".join(run), []
            tree += self.linked(_BREAK.sub("\n", text) if self._in_table else text)
            if part:
                tree.append(part)
        return tree

    def _one(self, node: Node) -> Tree:
        if self._depth > _DEEPEST:
            return [self._written(node)]
        match node.kind:
            case "Text":
                return [self._escape_before(node) + self._text(node)]
            case "SoftBreak" | "HardBreak":
                return ["\n"]
            case "Rule":
                return [self._element("hr", [])]
            case "Code":
                return [self._element("code", [self._code(node)])]
            case "CodeBlock":
                code = "".join(map(self._text, node.children))
                return [self._element("pre", [code.rstrip("\n")])] if code else []
            case "Heading":
                return [
                    self._element(_HEADINGS.get(node.detail["level"], "h5"), self._inside(node))
                ]
            case "List":
                return [self._list(node)]
            case "Table":
                return [self._table(node)]
            case "Link" | "Image":
                return self._link(node)
            case kind if kind in _STYLES:
                return self._styled(node)
            case kind if kind in _TAGS:
                return [self._element(_TAGS[kind], self._inside(node))]
        return [self._written(node)]

    def _text(self, node: Node) -> str:
        """Returns the source, since the parser was given a copy in which some signs are masked."""
        written = self._written(node)
        if _ENTITY.fullmatch(written):
            return printable(node.detail)
        # The spaces that are left of a tab have no source of their own.
        return written or str(node.detail)

    def _escape_before(self, node: Node) -> str:
        """Returns the backslash that the parser has dropped, unless it was meant as an escape."""
        if node.start == 0 or self._source[node.start - 1 : node.start] != b"\\":
            return ""
        before = self._source[max(0, node.start - 64) : node.start]
        was_dropped = (len(before) - len(before.rstrip(b"\\"))) % 2 == 1
        sign = self._source[node.start : node.start + 1]
        return "\\" if was_dropped and sign not in _ESCAPED else ""

    def _code(self, node: Node) -> str:
        if not any(mask in node.detail for mask in markdown.MASKS):
            return str(node.detail)
        code = self._written(node).strip("`")
        if self._in_table:
            code = code.replace("\\|", "|")
        return code[1:-1] if code[0] == code[-1] == " " else code

    def _styled(self, node: Node) -> Tree:
        if markdown.is_meant(self._source, node):
            return [self._element(_STYLES[node.kind], self._inside(node))]
        start, end = node.children[0].start, node.children[-1].end
        # A backslash before the first child is the child's own.
        opening = self._source[node.start : start].decode().rstrip("\\")
        return [opening, *self._all(node.children), self._source[end : node.end].decode()]

    def _list(self, node: Node) -> Tree:
        if _CRON.match(self._source, node.start):
            return self._element("p", list(self.linked(self._written(node).rstrip())))
        items = []
        for item in node.children:
            inside = self._inside(item)
            if inside and isinstance(inside[0], str) and inside[0][:4] in _BOXES:
                inside[0] = _BOXES[inside[0][:4]] + inside[0][4:]
            # Items keep their numbers, unless each was written as the first one.
            number = _NUMBER.match(self._source, item.start)
            own = {"value": int(number[1])} if number and int(number[1]) != node.detail else {}
            items.append(self._element("li", inside, **own))
        if node.detail is None:
            return self._element("ul", items)
        return self._element("ol", items, start=node.detail)

    def _table(self, node: Node) -> Tree:
        self._in_table = True
        rows = []
        for row in node.children:
            tag = "th" if row.kind == "TableHead" else "td"
            cells = [
                self._element(tag, self._inside(cell), align=str(align).lower())
                for cell, align in zip(row.children, node.detail, strict=False)
            ]
            # The parser drops the cells that the head has no column for.
            if rest := self._source[row.children[-1].end : row.end].decode().strip("| \t\n"):
                cells.append(self._element(tag, list(self.linked(rest))))
            rows.append(self._element("tr", cells))
        self._in_table = False
        return self._element("table", rows)

    def _link(self, node: Node) -> Tree:
        url = printable(node.detail["dest_url"])
        if node.detail["link_type"] == "Autolink":
            return [url]
        if not markdown.ADDRESS.match(url):
            # This may be `handlers[0](event)`.
            return [self._written(node)]
        is_live, was_in_link = self._is_live(url), self._in_link
        self._in_link = True
        label = self._all(node.children)
        self._in_link = was_in_link
        words = "".join(_words(label))
        title = [f" ({printable(node.detail['title'])})"] if node.detail["title"] else []
        # In outside text, a label must not pass for another address than the one it leads to.
        misleads = self._live is not None and any(tappable(words, [url]))
        if is_live and words.strip() and not misleads:
            return [self._element("a", label, href=url), *title]
        target = url.removeprefix("mailto:").removeprefix("tel:")
        if words in ("", target):
            return [target, *title]
        return [*label, f" ({target})", *title]


def _words(tree: Tree) -> Iterator[str]:
    for part in tree:
        if isinstance(part, str):
            yield part
        else:
            yield from _words(part[2:])
