"""Works out from a command's words which files and projects it is about."""

import glob
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from wakeful.workspace.places import Workspace

_MOST_WORDS = 2000
_MOST_FOLDERS = 10
_MOST_MATCHES = 1000
_LONGEST_PATH = 1000


def named_paths(command: str, folder: Path, home: Path) -> list[Path]:
    """Returns the existing paths that a command names, both as written and where links lead.

    A relative word is tried in `folder` and in each folder named before it, as after a `cd`.
    """
    for name, value in (("WAKEFUL_HOME", home), ("HOME", Path.home()), ("PWD", folder)):
        command = command.replace(f"${{{name}}}", str(value)).replace(f"${name}", str(value))
    # What a command only writes to is not read.
    command = re.sub(r"(?<=\s)\d?>>?\s*[\w./~-]+(?=\s|;|$)", " ", command)
    words = re.findall(r"""[^\s;&|()<>'"`=,:]+""", command)
    with suppress(ValueError):
        words += shlex.split(command)
    bases = [folder]
    found: dict[Path, None] = {}
    for word in list(dict.fromkeys(words))[:_MOST_WORDS]:
        if len(word) > _LONGEST_PATH or "\0" in word or not word.strip("/"):
            continue
        for match in [one for base in bases for one in _matches(os.path.expanduser(word), base)]:
            real = Path(os.path.realpath(match))
            found |= dict.fromkeys([Path(os.path.abspath(match)), real])
            if real not in bases and len(bases) < _MOST_FOLDERS and os.path.isdir(real):
                bases.append(real)
    return list(found)


def _matches(word: str, base: Path) -> list[Path]:
    if os.path.lexists(base / word):
        return [base / word]
    if not re.search(r"[*?\[]", word):
        return []
    return [base / one for one in islice(glob.iglob(word, root_dir=base), _MOST_MATCHES)]


def projects_of(workspace: Workspace, paths: Iterable[Path]) -> list[Path]:
    found = (workspace.project_of(path) for path in paths if workspace.allows(path))
    return list(dict.fromkeys(filter(None, found)))


def reaches(workspace: Workspace, marked: Iterable[Path], folder: Path, named: list[Path]) -> bool:
    """Says whether a command is about any of the marked paths.

    It is about what it names, the projects that it runs in or names, and the folder that it runs
    in, unless that is the workspace itself: nearly every command starts there.
    """
    root = workspace.root
    places = {*named, *projects_of(workspace, [folder, *named]), *({folder} - {root})}
    above = {parent for place in places for parent in place.parents}
    inner = {place for place in places if place.is_relative_to(root)}
    return any(
        path in above
        or not (inner if path.is_relative_to(root) else places).isdisjoint([path, *path.parents])
        for path in marked
    )
