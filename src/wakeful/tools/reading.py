"""The tools that read and search files."""

import asyncio
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from wakeful.domain.decoding import file_text, guessed_encoding
from wakeful.domain.errors import BadInput
from wakeful.domain.events import MAX_FILE_BYTES
from wakeful.domain.text import clip, one_line, quote, size
from wakeful.tools.tool import Result, Scope, Tool
from wakeful.workspace import documents, files
from wakeful.workspace.places import Workspace

_MOST_HITS = 50
_SEARCH_SECONDS = 10
_SKIPPED = {".git", ".venv", "node_modules", "__pycache__"}


class Read(BaseModel):
    path: str
    offset: int = 0


class Search(BaseModel):
    text: str
    path: str = "."


def window(text: str, offset: int, room: int) -> tuple[str, str]:
    """Returns the part of a text that fits, and a note on how to get the rest."""
    rest = text[max(0, offset) :]
    if size(rest) <= room:
        return rest, ""
    shown = clip(rest, room)[:-1]
    return shown, f"\n[Cut short; go on with offset={max(0, offset) + len(shown)}]"


def _found(scope: Scope, paths: list[Path], text: str, note: str) -> Result:
    """Quotes the text if any of the paths is marked. A file's name can be outside text too."""
    with scope.store.read() as tx:
        marked = bool(tx.marks.among(paths))
    if marked:
        return Result(f"[Holds outside text:]\n{quote(text)}{note}", exposes=True)
    return Result((text or "[Empty]") + note, original=True)


def _listed(path: Path) -> str:
    name = files.printed(path.name)
    return f"{name}/" if path.is_dir() else name


def _text_and_caution(path: Path) -> tuple[str, str]:
    text = file_text(data := files.read_raw(path))
    if not (guess := guessed_encoding(data)):
        return text, ""
    return text, (
        f"\n[This file is not UTF-8. Its encoding was guessed as {guess}, so accented letters "
        "and symbols may be wrong]"
    )


async def _read(scope: Scope, arguments: Read) -> Result:
    path, caution = scope.workspace.locate(arguments.path), ""
    if path.is_dir():
        paths = sorted(path.iterdir())
        text = "\n".join(map(_listed, paths))
    elif documents.is_document(files.read_raw(path, 8)):
        data = files.read_raw(path, most=MAX_FILE_BYTES)
        paths, text = [path], scope.redact(await documents.text_of(data))
    else:
        text, caution = await asyncio.to_thread(_text_and_caution, path)
        paths, text = [path], scope.redact(text)
    shown, note = window(text, arguments.offset, scope.room - size(caution))
    found = _found(scope, paths, shown, caution + note)
    skills = (
        n for n in scope.settings.skills if path == scope.workspace.own(f"skills/{n}/SKILL.md")
    )
    return replace(found, skill=next(skills, None))


async def _search(scope: Scope, arguments: Search) -> Result:
    if not arguments.text:
        raise BadInput("give the text to look for")
    start = scope.workspace.locate(arguments.path)
    if not start.exists():
        raise BadInput("there is no such file or folder")
    # A large tree takes a while, and the owner's commands must not wait for it.
    hits, whole = await asyncio.to_thread(_scan, scope, start, arguments.text.casefold())
    text = "\n".join(line for _, line in hits) or "[No match]"
    note = "" if whole and size(text) <= scope.room else "\n[There may be more; narrow the search]"
    return _found(scope, [path for path, _ in hits], clip(text, scope.room), note)


def _scan(scope: Scope, start: Path, wanted: str) -> tuple[list[tuple[Path, str]], bool]:
    hits: list[tuple[Path, str]] = []
    deadline = time.monotonic() + _SEARCH_SECONDS
    for path in _files(scope.workspace, start):
        name = files.printed(scope.workspace.name(path))
        if wanted in path.name.casefold():
            hits.append((path, name))
        try:
            lines = scope.redact(files.read_text(path)).split("\n")
        except (BadInput, OSError):
            lines = []
        for number, line in enumerate(lines, 1):
            if (at := line.casefold().find(wanted)) >= 0:
                hits.append((path, f"{name}:{number}: {one_line(line[max(0, at - 80) :], 240)}"))
            if len(hits) >= _MOST_HITS:
                return hits, False
        if time.monotonic() > deadline:
            return hits, False
    return hits, True


def _files(workspace: Workspace, start: Path) -> Iterator[Path]:
    if start.is_file():
        yield start
    for folder, folders, names in os.walk(start):
        folders[:] = sorted(set(folders) - _SKIPPED)
        for name in sorted(names):
            path = Path(os.path.realpath(os.path.join(folder, name)))
            if workspace.is_another_owners(path):
                continue
            if workspace.allows(path) and not workspace.is_closed(path):
                yield path


READ = Tool("read", "Read a text, PDF, Word or Excel file, or list a folder.", Read, _read)
SEARCH = Tool("search", "Find plain text in files and their names.", Search, _search)
