"""Reads the headings and bullets of one file, and stamps one of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from wakeful.config.values import parse_duration
from wakeful.domain.errors import BadInput
from wakeful.domain.plan import Mark
from wakeful.workspace.plan.dates import read_date, write_date

_LONGEST_LINE = 5000
_LEAST_EVERY = 60
_DAY = 86400
_EVERY = {"hour": "1h", "hourly": "1h", "day": "1d", "daily": "1d", "week": "1w", "weekly": "1w"}

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FENCE = re.compile(r"\s*(?:[-*+]\s+)?(`{3,}(?!.*`)|~{3,})(.*)")
_CODE = re.compile(r"`[^`]*`")
_HEADING = re.compile(r"\s*(#{2,6}(?!#)|#(?=\s))\s*")
_UNDERLINE = re.compile(r"(=|-)\1{2,}\s*")
_BULLET = re.compile(
    r"(?!\s*(?:[-*_]\s*){3,}$)[\s│]*"
    r"(?:(?:[-*+•\u2013\u2014]|\d{1,9}[.)])(?:\s+|(?=\[))|[├└]─+\s*)"
)
_BOX = re.compile(r"\[(\s{0,3}[xX✓✔→·✗/-]?\s?)\](?!\()")
_OPEN, _SHUT, _COLON = "[\\[【]", "[\\]】]", "\\s*[:\uff1a]"
_FIELD = re.compile(rf"{_OPEN}\s*(last|最后执行|every|check){_COLON}([^\]】]*)({_SHUT}?)", re.I)
_BAR = re.compile("[|\uff5c]")
LINK = re.compile(r" ?(?:→|->) ?wiki:plan-([^\s/\\\[\]]+?)(?:\.md)?(?=[\s\[]|$)")

_RECURS = re.compile(r"🔁\ufe0f?(?:循环)?|[\[【]循环[\]】]")
_SIGNS = {
    Mark.PAUSED: "⏸|❌",
    Mark.OPEN: "⏳|🔄|⚙",
    Mark.DONE: "✅",
}
_WORDS = {
    Mark.PAUSED: r"暂停|paused|on hold|failed|cancell?ed|→\s*\w+",
    Mark.OPEN: r"待做|待办|进行中|正在处理|to.?do|pending|open|active|in progress|stale",
    Mark.DONE: r"完成|done|completed?|finished|fresh|ok|resolved",
}
_IN_STAMP = {mark: re.compile(f"(?:{_SIGNS[mark]}|{_WORDS[mark]})\ufe0f?", re.I) for mark in _SIGNS}
_BARE = {mark: re.compile(f"(?:{signs})\ufe0f?") for mark, signs in _SIGNS.items()}
_FILLER = re.compile(r"🔁|循环|recurring|status|\W", re.I)
_BOXES = {"x": Mark.DONE, "✓": Mark.DONE, "✔": Mark.DONE, "✗": Mark.PAUSED, "-": Mark.PAUSED}


@dataclass
class Item:
    """A heading or a bullet."""

    index: int
    shown: str
    """The line with its comments blanked, so that places in it are places in the line."""
    start: int
    """Where its text starts."""
    level: int
    """0 for a bullet."""
    body: int
    """The index of the first line below it."""
    title: str = ""
    box: re.Match[str] | None = None
    stamp: re.Match[str] | None = None
    mark: Mark | None = None
    last: float | None = None
    recurs: bool = False
    every: float | None = None
    check: str | None = None
    link: str | None = None
    problem: str | None = None

    @property
    def marked(self) -> bool:
        return any((self.box, self.stamp, self.mark, self.recurs, self.check, self.problem))


def split(data: bytes) -> list[str]:
    """Lines with their endings, which `join` turns into the same bytes."""
    return _LINE.findall(data.decode(errors="surrogateescape"))


def join(lines: Sequence[str]) -> bytes:
    return "".join(lines).encode(errors="surrogateescape")


def _without_code(text: str) -> str:
    return _CODE.sub(lambda span: "`" * len(span[0]), text)


def visible(lines: Sequence[str]) -> list[str]:
    """The lines without their endings, with fenced code and comments blanked."""
    shown, fence, in_comment = [], "", False
    for line in lines:
        text = line.rstrip("\r\n").replace("\ufeff", " ")
        found = None if in_comment else _FENCE.fullmatch(text)
        if fence or found:
            closes = fence and found and found[1].startswith(fence) and not found[2].strip()
            fence = "" if closes else fence or (found[1] if found else "")
            text = ""
        at, plain = 0, _without_code(text)
        while in_comment or (at := plain.find("<!--", at)) >= 0:
            end = text.find("-->", at)
            in_comment = end < 0
            end = len(text) if in_comment else end + 3
            text, at = text[:at] + " " * (end - at) + text[end:], end
            if in_comment:
                break
        shown.append(text)
    return shown


def items(shown: Sequence[str], zone: tzinfo, now: float) -> Iterator[Item]:
    for index, text in enumerate(shown):
        below = shown[index + 1] if index + 1 < len(shown) else ""
        if found := _HEADING.match(text):
            item = Item(index, text, found.end(), len(found[1]), index + 1)
        elif found := _BULLET.match(text):
            item = Item(index, text, found.end(), 0, index + 1)
        elif text.strip() and _UNDERLINE.fullmatch(below) and not _UNDERLINE.fullmatch(text):
            if index and shown[index - 1].strip():
                continue
            item = Item(index, text, 0, 1 + below.startswith("-"), index + 2)
        elif _BOX.match(text.lstrip()) or _FIELD.search(_without_code(text)):
            problem = "it looks like a task but is no bullet; start it with a dash and a space"
            yield Item(index, text, 0, 0, index + 1, problem=problem)
            continue
        else:
            continue
        try:
            _read(item, zone, now)
        except BadInput as error:
            item.problem = str(error)
        yield item


def _read(item: Item, zone: tzinfo, now: float) -> None:
    text = _without_code(item.shown[:_LONGEST_LINE])
    item.box = _BOX.match(text, item.start)
    fields = list(_FIELD.finditer(text, item.start))
    link = LINK.search(text)
    title = item.shown[:_LONGEST_LINE]
    for found in filter(None, [item.box, link, *fields]):
        title, text = (
            t[: found.start()] + " " * len(found[0]) + t[found.end() :] for t in (title, text)
        )
    item.link = link[1] if link else None
    item.recurs = bool(_RECURS.search(text))
    item.mark = next((mark for mark, sign in _BARE.items() if sign.search(text)), None)
    for sign in (_RECURS, *_BARE.values()):
        title = sign.sub(" ", title)
    item.title = join([" ".join(title[item.start :].split())]).decode(errors="replace")
    for field in fields:
        _read_field(item, field, zone, now)
    if item.box and item.mark is not Mark.PAUSED:
        item.mark = _BOXES.get(item.box[1].strip().lower(), Mark.OPEN)
    if item.marked and len(item.shown) > _LONGEST_LINE:
        raise BadInput(f"it is over the limit of {_LONGEST_LINE:,} characters")
    if item.marked and re.search("[\udc80-\udcff]", item.shown):
        raise BadInput("it is not UTF-8; save the file with that encoding")


def _read_field(item: Item, field: re.Match[str], zone: tzinfo, now: float) -> None:
    name, value = field[1].lower(), field[2].strip()
    if not field[3] or "[" in value:
        raise BadInput(f"its [{name}: has no closing ]")
    if name == "check":
        item.check = value
    elif name == "every":
        item.recurs, item.every = True, parse_duration(_EVERY.get(value.lower(), value))
        if item.every < _LEAST_EVERY:
            raise BadInput(f"every {value} is under the least interval of 1m")
    elif item.stamp:
        raise BadInput("it has two stamps; keep one")
    else:
        item.stamp = field
        date, status = [*_BAR.split(value, 1), ""][:2]
        item.recurs |= bool(re.search("🔁|循环|recurring", status, re.I))
        item.last = read_date(date.strip(), zone)
        marks = [mark for mark, form in _IN_STAMP.items() if form.search(status)]
        unknown = status
        for form in (*_IN_STAMP.values(), _FILLER):
            unknown = form.sub("", unknown)
        signed = any(sign.search(status) for sign in (*_BARE.values(), _RECURS))
        if (unknown and not signed) or (status.strip() and not (marks or item.recurs)):
            raise BadInput(f"{status.strip()!r} is not a mark; use ⏳, ✅, ⏸️ or 🔁")
        item.mark = Mark.PAUSED if item.mark is Mark.PAUSED else next(iter(marks), item.mark)
        if item.last and item.last > now + _DAY:
            raise BadInput(f"its date {date.strip()!r} is in the future")


def stamped(line: str, item: Item, at: float, zone: tzinfo, *, recurring: bool) -> str:
    """The line as done at that time. The box of a recurring task is left as it is."""
    date, plain = write_date(at, zone), _without_code(item.shown)
    end = len(item.shown.rstrip())
    edits = [(end, end, f" [last: {date} | ✅]")]
    inside = range(0)
    if stamp := item.stamp:
        inside = range(*stamp.span())
        old = _BAR.split(stamp[2])[0]
        start = stamp.start(2) + len(old) - len(old.lstrip())
        edits = [(start, start + len(old.strip()), date)]
        for found in _IN_STAMP[Mark.OPEN].finditer(plain, stamp.start(2) + len(old), stamp.end(2)):
            word = "done" if found[0].isascii() else "完成" if found[0].isalpha() else "✅"
            edits.append((*found.span(), word))
    edits += [
        (*m.span(), "✅") for m in _BARE[Mark.OPEN].finditer(plain) if m.start() not in inside
    ]
    if item.box and not recurring:
        edits.append((*item.box.span(1), "x"))
    for start, stop, new in sorted(edits, reverse=True):
        line = line[:start] + new + line[stop:]
    return line
