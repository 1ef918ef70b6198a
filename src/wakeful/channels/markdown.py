"""Reads a model's Markdown as text with styles.

The source is copied as it stands, and only marks that are plainly meant as markup are taken out.
So whatever the parser reads otherwise than a person would, such as `2*3*4`, loses nothing.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import pyromark

from wakeful.domain.text import tappable

_OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
_STYLES = {"Emphasis": ("italic", 1), "Strong": ("bold", 2), "Strikethrough": ("strikethrough", 2)}
_MARKS = "*_~"
MASKS = "^\u3001"
_PEEKED_BYTES = 16
_DEEPEST = 30
_WIDEST_TABLE = 120
# Discord cannot fit a much longer target behind a label.
_LONGEST_HIDDEN_URL = 400
# From here on come the scripts that put no space between words.
_UNSPACED = "\u2e80"
_TAG = re.compile(rb"<(?!https?://)")
WEB = re.compile(r"https?://[^\s<>]+")
ADDRESS = re.compile(r"[a-z][a-z+.-]*://|mailto:|tel:|www\.")
_LINKED = re.compile(rb"://|\w@\w|mailto:")
_HEADING = re.compile(rb"(?!# +[a-z])#{1,6} +(?=\S)")
_BULLET = re.compile(rb"( *)\* (?!(?:[^\n]* )?\*(?:\s|$))")
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}")
_ONE_WORD = re.compile(rb"\S+")
# The underscores around these words may be those of two names, as in `_id and id_`.
_TWO_NAMES = re.compile(rb"[a-z]\w*(?:[^\w\s'-]|\s+\S+\s).*(?<=\w)", re.S)
# A letter of an unspaced script, with doubled marks between it and a punctuation mark.
_LETTER, _SIGN = rf"(?=\w)[{_UNSPACED}-\uffff]", r"[^\w\s*~]"
_BESIDE_MARKS = re.compile(
    rf"(?:(?<={_SIGN}\*\*)|(?<={_SIGN}~~)){_LETTER}|{_LETTER}(?=(?:\*\*|~~){_SIGN})"
)


@dataclass(frozen=True)
class Entity:
    """Styles a stretch of text, in Telegram's terms. It is measured in UTF-16 units."""

    type: str
    offset: int
    length: int
    url: str | None = None
    language: str | None = None


@dataclass
class Node:
    """Holds one element. `start` and `end` count the source's bytes."""

    kind: str
    detail: Any
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)


def read(markdown: str, live: Collection[str] | None) -> tuple[str, list[Entity]]:
    """Returns the text and its styles. If `live` is given, no label hides any other link."""
    source = markdown.encode()
    writer = _Writer(source, live)
    writer.write_all(parse(source))
    writer.copy_to(len(source))
    return "".join(writer.parts).rstrip("\n"), sorted(writer.entities, key=lambda e: e.offset)


def parse(source: bytes) -> list[Node]:
    """Returns the elements. Their texts can hold `MASKS` where the source has other signs."""
    # No chat shows HTML, and the parser would read no Markdown in the lines after `<T>`.
    masked = _TAG.sub(b"^", source).decode()
    # The parser wants a space or punctuation outside `**注意:**`. This comma is as long in bytes.
    if not masked.isascii():
        masked = _BESIDE_MARKS.sub("\u3001", masked)
    inside = [Node("", None, 0, len(source))]
    for event, where in pyromark.events_with_range(masked, options=_OPTIONS):
        kind, detail = _named(event)
        if kind == "End":
            inside.pop()
            continue
        opens = kind == "Start"
        if opens:
            kind, detail = _named(detail)
        node = Node(kind, detail, where["start"], where["end"])
        inside[-1].children.append(node)
        if opens:
            inside.append(node)
    return inside[0].children


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


class _Writer:
    def __init__(self, source: bytes, live: Collection[str] | None) -> None:
        self.parts: list[str] = []
        self.entities: list[Entity] = []
        self._source = source
        self._live = live
        self._done = 0
        """The source has been copied or left out up to this byte."""
        self._units = 0
        self._depth = 0
        self._in_block = False

    def copy_to(self, end: int) -> None:
        if end > self._done:
            self._add(self._source[self._done : end].decode())
            self._done = end

    def _add(self, text: str) -> None:
        self.parts.append(text)
        self._units += len(text.encode("utf-16-le")) // 2

    def _leave_out(self, start: int, end: int) -> None:
        self.copy_to(start)
        self._done = max(self._done, end)

    def _style(self, type: str, since: int, **more: str | None) -> None:
        if self._units > since:
            self.entities.append(Entity(type, since, self._units - since, **more))

    def write_all(self, nodes: list[Node]) -> None:
        """Writes the elements. What is nested absurdly deep stays as it was written."""
        if self._depth < _DEEPEST:
            self._depth += 1
            for node in nodes:
                self._write(node)
            self._depth -= 1

    def _write(self, node: Node) -> None:
        if node.kind in _STYLES and is_meant(self._source, node) and not self._needs_marks(node):
            style, width = _STYLES[node.kind]
            self._style(style, self._unwrap(node, node.start + width, node.end - width))
        elif node.kind == "Code":
            self._code(node)
        elif node.kind == "CodeBlock":
            self._code_block(node)
        elif node.kind in ("Link", "Image"):
            self._link(node)
        elif node.kind == "Table":
            self._table(node)
        elif node.kind == "Heading" and (marks := _HEADING.match(self._source, node.start)):
            end = node.start + len(self._source[node.start : node.end].rstrip())
            self._leave_out(*marks.span())
            since = self._units
            self.write_all(node.children)
            self.copy_to(end)
            self._style("bold", since)
        else:
            if node.kind == "Item" and (bullet := self._bullet(node)):
                self._leave_out(bullet.end(1), bullet.end(1) + 1)
                self._add("•")
            self.write_all(node.children)

    def _needs_marks(self, node: Node) -> bool:
        """Says whether text is struck out where no style shows, so that it would read as valid."""
        if node.kind != "Strikethrough":
            return False
        text = self._source[node.start + 2 : node.end - 2].decode()
        is_inert = self._live is not None and any(tappable(text, self._live))
        return self._in_block or "`" in text or is_inert

    def _bullet(self, node: Node) -> re.Match[bytes] | None:
        """Finds the star that starts an item. A line of cron has several, which are no bullets."""
        before = self._source[max(0, node.start - _PEEKED_BYTES) : node.start].rstrip(b" ")
        return _BULLET.match(self._source, node.start) if before[-1:] in b"\n" else None

    def _unwrap(self, node: Node, start: int, end: int) -> int:
        """Writes only the inside of an element, and returns where that begins in the text."""
        self._leave_out(node.start, start)
        since = self._units
        self.write_all(node.children)
        self._leave_out(end, node.end)
        return since

    def _code(self, node: Node) -> None:
        written = self._source[node.start : node.end]
        inside = written.strip(b"`")
        width = (len(written) - len(inside)) // 2
        if inside.strip() and inside[:1] == inside[-1:] == b" ":
            width += 1
        self._style("code", self._unwrap(node, node.start + width, node.end - width))

    def _code_block(self, node: Node) -> None:
        code = b"".join(self._source[line.start : line.end] for line in node.children).decode()
        if not code.strip():
            return
        language = _named(node.detail)[1] or ""
        if not _LANGUAGE.fullmatch(language):
            # The code begins on the fence's own line.
            first = self._source[node.start : node.children[0].start].decode()
            code, language = first.lstrip("`~") + code, ""
        ends_line = self._source[node.end - 1 : node.end] == b"\n"
        self._leave_out(node.start, node.end - 1 if ends_line else node.end)
        since = self._units
        self._add(code.rstrip("\n"))
        self._style("pre", since, language=language or None)

    def _link(self, node: Node) -> None:
        url, kind = node.detail["dest_url"], node.detail["link_type"]
        if kind == "Autolink":
            self._unwrap(node, node.start + 1, node.end - 1)
            return
        if kind != "Inline" or not ADDRESS.match(url):
            # This may be `handlers[0](event)`. A reference's target shows where it is defined.
            self.write_all(node.children)
            return
        start = self._source.index(b"[", node.start) + 1
        end = self._source.index(b"](", node.children[-1].end if node.children else start)
        label = self._source[start:end].decode()
        if node.kind == "Image" and self._source[node.start - 1 : node.start].strip():
            # The exclamation mark ends the sentence before a link.
            self.copy_to(start - 1)
        since = self._unwrap(node, start, end)
        target = url.removeprefix("mailto:").removeprefix("tel:")
        if self._can_hide(url, label):
            self._style("text_link", since, url=url)
        elif target != label:
            self._add(f" ({target})" if label else target)
        if node.detail["title"]:
            self._add(f" ({node.detail['title']})")

    def _can_hide(self, url: str, label: str) -> bool:
        """Says whether a label can carry its link. Code cannot, and inert text becomes code."""
        if not WEB.fullmatch(url) or len(url) > _LONGEST_HIDDEN_URL:
            return False
        if not label.strip() or "`" in label or "](" in label:
            return False
        return self._live is None or (url in self._live and not any(tappable(label, self._live)))

    def _table(self, node: Node) -> None:
        """Aligns a table in a block of code, unless it is wide or has links, which die there."""
        self.copy_to(node.start)
        since, styled = self._units, len(self.entities)
        head, rule_at = node.children[0], 0
        cells: list[tuple[int, int, int]] = []
        has_links = _LINKED.search(self._source, node.start, node.end)
        self._in_block = not has_links
        for row in node.children:
            for column, cell in enumerate(row.children):
                self.copy_to(cell.start)
                began = self._units
                self.write_all(cell.children)
                self.copy_to(min(cell.end, self._line_end(row)))
                # The cell's padding goes into this empty part.
                if cell.end > cell.start:
                    cells.append((len(self.parts), column, self._units - began))
                    self._add("")
            self.copy_to(self._line_end(row))
            if row is head and len(node.children) > 1:
                rule_at = len(self.parts)
                self._add("")
                self._done = self._source.rfind(b"\n", 0, node.children[1].start)
        self._in_block = False
        widths = [0] * len(head.children)
        for _, column, width in cells:
            widths[column] = max(widths[column], width)
        if sum(widths) > _WIDEST_TABLE or has_links:
            return
        fillers = {place: " " * (widths[column] - width) for place, column, width in cells}
        if rule_at:
            edge = "|" if self._source[head.start : head.start + 1] == b"|" else ""
            fillers[rule_at] = f"\n{edge}{'|'.join('-' * width for width in widths)}{edge}"
        for place, filler in fillers.items():
            self.parts[place] = filler
            self._units += len(filler)
        del self.entities[styled:]
        self._style("pre", since)

    def _line_end(self, row: Node) -> int:
        return row.end - 1 if self._source[row.end - 1 : row.end] == b"\n" else row.end


def is_meant(source: bytes, node: Node) -> bool:
    """Tells emphasis from the same signs in a formula, a name, a path or a pattern."""
    width = _STYLES[node.kind][1]
    start, end = node.start + width, node.end - width
    marks = source[node.start : start].decode(errors="ignore")
    if marks not in ("*", "**", "_", "__", "~~"):
        return False
    before = _peek(source, node.start - _PEEKED_BYTES, node.start).rstrip(_MARKS)[-1:] or " "
    after = _peek(source, node.end, node.end + _PEEKED_BYTES).lstrip(_MARKS)[:2] or " "
    first = _peek(source, start, min(end, start + _PEEKED_BYTES)).lstrip(_MARKS)[:1]
    last = _peek(source, max(start, end - _PEEKED_BYTES), end).rstrip(_MARKS)[-1:]
    if not first or _is_in_word(before) or before in ")]\\" or last == "\\":
        return False
    one_word = _ONE_WORD.fullmatch(source, start, end)
    if marks[0] == "_" and one_word and (marks == "__" or b"_" in one_word[0]):
        return False
    if marks[0] == "_" and _TWO_NAMES.fullmatch(source, start, end):
        return False
    if marks in ("**", "~~"):
        if _is_in_word(after[0]):
            return bool(one_word) and after[0].isalpha()
        in_path = "//" in (before + first, first + last, last + after[0])
        return not in_path and first not in ")]},"
    if _is_in_word(after[0]) or after[0] in "([%$^&=+@":
        return False
    if after[0] in "./" and after[1:].isalnum():
        return False
    return before not in "/.=$%^&+" and first not in ".,;:/\\)]}" and last not in "/([{"


def _peek(source: bytes, start: int, end: int) -> str:
    return source[max(0, start) : end].decode(errors="ignore")


def _is_in_word(character: str) -> bool:
    return character.isalnum() and character < _UNSPACED
