"""The tool `manual`, which finds the sections of Wakeful's own docs that answer a question.

They are shipped with the program, so they are not outside text.
"""

import asyncio
import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel

from wakeful.domain.errors import BadInput
from wakeful.domain.text import clip, size
from wakeful.policy import recall
from wakeful.tools.tool import Result, Scope, Tool

_PACKAGE = Path(__file__).parents[1]
# A wheel has the pages in the package, and a checkout has them beside `src`.
_FOLDER = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parents[1] / "docs"
_LEFT_OUT = ("contributing/", "README.md")
_GENERATED = ("reference/settings.md", "reference/commands.md")
_MOST_SECTIONS = 5
_MOST_GENERATED = 2
_MOST_BYTES = 7000
_SECTION_BYTES = 1800
_QUESTION_CHARACTERS = 500
_HEADING_WEIGHT = 3
_NAMED_PAGE_BONUS = 2
# These pages mention everything in passing.
_IN_PASSING = {"architecture": 0.5, "performance": 0.6, "what-was-run": 0.6, "simulate": 0.8}
_ALSO_CALLED = {
    "mail": "email gmail outlook icloud fastmail",
    "check url": "website site webpage uptime",
    "several": "second multiple two",
    "login": "subscription",
    "budget": "spend cost money expensive cheaper bill",
    "quiet sleep": "night disturb",
    "service": "boot reboot startup autostart systemd launchd",
    "import": "migrate",
    "digest": "summary",
    "picture": "photo image",
    "model": "llm",
}
_LINK = re.compile(r"\]\(([\w./-]*)(#[\w-]+)?\)")
_COMMENT = re.compile(r"^<!--.*-->$", re.MULTILINE)
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|e|(?<!s)s)$")


@dataclass(frozen=True)
class Section:
    page: str
    """This is the path from the manual's top, such as `guides/mail.md`."""
    heading: str
    anchor: str
    text: str
    terms: Counter[str]
    """How often each word occurs. One in a heading counts several times."""


def _terms(text: str) -> list[str]:
    stems = (_ENDING.sub("", word[0]) for word in recall.words(text))
    # "stopped" and "stop" are one word.
    return [re.sub(r"([a-z])\1$", r"\1", stem) for stem in stems]


def _under_headings(page: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each heading with its lines. The first is the page's title."""
    first, *rest = page.splitlines() or [""]
    heading = first.lstrip("# ")
    lines: list[str] = []
    in_code = False
    for line in rest:
        in_code ^= line.lstrip().startswith("```")
        if line.startswith("#") and not in_code:
            yield heading, lines
            heading, lines = line.lstrip("# "), []
        else:
            lines.append(line)
    yield heading, lines


def _pieces(lines: list[str]) -> Iterator[str]:
    """Cuts a long section between paragraphs or a table's rows. A table keeps its head."""
    piece: list[str] = []
    head: list[str] = []
    in_code = False
    for line in lines:
        in_row = line.startswith("|")
        may_cut = not in_code and (not line or (in_row and len(head) == 2))
        if may_cut and sum(map(len, piece)) > _SECTION_BYTES:
            yield "\n".join(piece).strip()
            piece = list(head) if in_row else []
        head = [*head, line][:2] if in_row else []
        in_code ^= line.lstrip().startswith("```")
        piece.append(line)
    yield "\n".join(piece).strip()


def anchor_of(heading: str) -> str:
    """Returns what follows the # in a link to a heading, as GitHub makes it."""
    return re.sub(r"[^\w -]", "", _LINK.sub("", heading).strip().lower()).replace(" ", "-")


def _from_the_top(text: str, page: str) -> str:
    """Rewrites a page's links to start at the manual's top, so that each can be looked up."""

    def rewritten(link: re.Match[str]) -> str:
        target = posixpath.join(posixpath.dirname(page), link[1]) if link[1] else page
        return f"]({posixpath.normpath(target)}{link[2] or ''})"

    return _LINK.sub(rewritten, text)


def _read(path: Path, page: str) -> Iterator[Section]:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        # The page on Slack links to it, and the app cannot be made without it.
        yield Section(page, path.stem, "", text, Counter(_terms(path.stem) * _HEADING_WEIGHT))
        return
    title = ""
    for own, lines in _under_headings(_COMMENT.sub("", text)):
        heading = f"{title}: {own}" if title else own
        title = title or own
        for piece in filter(None, _pieces(lines)):
            # A link's target would make a section seem to be about the page that it points to.
            terms = _terms(_LINK.sub("]", piece)) + _terms(heading) * _HEADING_WEIGHT
            yield Section(page, heading, anchor_of(own), _from_the_top(piece, page), Counter(terms))


@cache
def sections() -> tuple[Section, ...]:
    found: list[Section] = []
    for path in sorted([*_FOLDER.rglob("*.md"), *_FOLDER.rglob("*.json")]):
        page = path.relative_to(_FOLDER).as_posix()
        if not page.startswith(_LEFT_OUT):
            found += _read(path, page)
    return tuple(found)


def _sought(question: str) -> set[str]:
    """Returns a question's terms, with the manual's own words for them."""
    typed = re.findall(r"\w+", question.lower())
    # "back up" and "time zone" are one word there.
    joined = [first + second for first, second in pairwise(typed)]
    terms = set(_terms(" ".join([*typed, *joined])))
    for ours, theirs in _ALSO_CALLED.items():
        if terms.intersection(_terms(theirs)):
            terms.update(_terms(ours))
    return terms


def _scores(question: str) -> list[float]:
    """Scores every section by BM25."""
    every = sections()
    lengths = [section.terms.total() for section in every]
    usual = sum(lengths) / len(every)
    scores = [0.0] * len(every)
    sought = _sought(question[:_QUESTION_CHARACTERS])
    for term in sought:
        counts = {n: one.terms[term] for n, one in enumerate(every) if term in one.terms}
        rarity = math.log(1 + (len(every) - len(counts) + 0.5) / (len(counts) + 0.5))
        for n, times in counts.items():
            scores[n] += rarity * times / (times + 1.2 * (0.5 + 0.5 * lengths[n] / usual))
    # A page opens with how to set its subject up, which is what whoever names that mostly wants.
    for n, one in enumerate(every):
        opens_page = n == 0 or every[n - 1].page != one.page
        subjects = Path(one.page).stem.split("-and-")
        if opens_page and any(sought.issuperset(_terms(subject)) for subject in subjects):
            scores[n] += _NAMED_PAGE_BONUS
    return [scores[n] * _IN_PASSING.get(Path(one.page).stem, 1) for n, one in enumerate(every)]


def _at(link: str) -> list[Section]:
    """Returns a page from the place that a link names. Its folder may be left out."""
    name, _, anchor = link.strip().lower().removeprefix("docs/").partition("#")
    pages = [one.page for one in sections() if name in (one.page, Path(one.page).name)]
    page = [one for one in sections() if one.page in pages[:1]]
    start = next((n for n, one in enumerate(page) if one.anchor == anchor), 0)
    return page[start:]


def look_up(question: str) -> list[Section]:
    """Returns the best few sections, or the place that is named, as in "guides/mail.md"."""
    if not (every := sections()):
        raise BadInput("this installation has no manual")
    if page := _at(question):
        return page
    ranked = sorted(zip(_scores(question), every, strict=True), key=lambda pair: -pair[0])
    good = [section for score, section in ranked if score > 0.4 * ranked[0][0]]
    # The references have many short sections on one subject, which would crowd its guide out.
    surplus = [section for section in good if section.page in _GENERATED][_MOST_GENERATED:]
    return [section for section in good if section not in surplus][:_MOST_SECTIONS]


def answer(question: str, room: int) -> str:
    found = look_up(question)
    pages = ", ".join(dict.fromkeys(Path(section.page).name for section in sections()))
    more = f"If this does not answer it, try other English words, a link or a page: {pages}"
    room = min(room, _MOST_BYTES)
    if found and size(more) > room // 4:
        more = "If this does not answer it, try other English words."
    room -= size(more)
    parts: list[str] = []
    for section in found:
        part = f"[{section.page}] {section.heading}\n{section.text}\n\n"
        if size(part) <= room or not parts:
            parts.append(clip(part, max(room, 0)))
            room -= size(part)
    return "".join(parts or ["Nothing was found. "]) + more


class Question(BaseModel):
    words: str


async def _manual(scope: Scope, question: Question) -> Result:
    return Result(await asyncio.to_thread(answer, question.words, scope.room))


MANUAL = Tool("manual", "How to set up or use you (Wakeful).", Question, _manual, keeps_text=False)
