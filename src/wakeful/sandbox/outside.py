"""Finds the marked files that a command outside the sandbox would use.

The owner is shown them in the question. The command runs only while they are as they were then.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TypedDict

from wakeful.domain.errors import BadInput
from wakeful.domain.text import count, one_line
from wakeful.sandbox import runners
from wakeful.sandbox.changes import walk
from wakeful.sandbox.reach import named_paths, projects_of
from wakeful.sandbox.view import marked_in
from wakeful.store.transaction import Store, Tx
from wakeful.workspace import files
from wakeful.workspace.places import Workspace, as_typed

_MOST_SCRIPTS = 20
_SCRIPT_BYTES = 20_000
_MOST_TEXTS = 3
_MOST_LINES = 20
# A program does not run these just because they lie beside it.
_NOTES = (".md", ".txt", ".log", ".csv", ".pdf", ".png", ".jpg", ".html")
# These are named like notes, but say what is built or installed.
_BUILD_TEXTS = re.compile(r"(CMakeLists|requirements.*|constraints.*)\.txt")
_SHELL_LINE = re.compile(r"#!.*\b(ba|z|da|k)?sh\b")
# Git rewrites these at nearly every use, and runs none of them.
_GIT_RECORDS = ("objects", "logs", "index", "COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD")


class Shown(TypedDict):
    """What a question shows of marked files. It is stored with the action."""

    fingerprints: dict[str, str]
    details: dict[str, str]


def marked_used(
    store: Store, workspace: Workspace, command: str, folder: Path, *, owners: bool = False
) -> dict[str, str]:
    """Returns a fingerprint for each marked path that a command may use.

    Those are the files that it names, or that its scripts name. Unless the owner wrote the command,
    so is all in the folders and projects that it is about, and any code beside its scripts. If the
    owner did, that takes a sign that it runs code there, so that a backup or a listing goes on.
    """
    with store.read() as tx:
        if not tx.marks.exist():
            return {}
        named = _named_by_scripts_too(command, folder, workspace.home)
        used = {path for path in tx.marks.among(named) if not os.path.isdir(path)}
        if owners:
            used |= _run_unnamed(tx, workspace, command, named)
        else:
            root, direct = workspace.root, named_paths(command, folder, workspace.home)
            marked = marked_in(tx, workspace)
            projects = projects_of(workspace, [folder, *direct])
            folders = {folder, *filter(os.path.isdir, direct)} - {workspace.home}
            beside = {path.parent for path in named if _is_script(path)}
            for path in marked:
                is_whole = bool(tx.marks.among([path / "any"]))
                if path.is_dir() and not path.is_symlink() and not is_whole:
                    continue
                if not path.is_relative_to(root):
                    wanted = any(path.is_relative_to(p) or p.is_relative_to(path) for p in projects)
                    used.update([path] if wanted and not _is_git_record(path) else [])
                    continue
                inside = [Path(name) for name, _ in walk(path)] if is_whole else [path]
                if any(_is_code_at_hand(one, root, folders, beside, direct) for one in inside):
                    used.add(path)
    return {files.printed(str(path)): _fingerprint(path) for path in sorted(used)}


def _run_unnamed(tx: Tx, workspace: Workspace, command: str, named: list[Path]) -> set[Path]:
    """Returns the marked paths that a build tool could run, or that a script could import."""
    texts, importing = [command], []
    for script in list(filter(_is_script, named))[:_MOST_SCRIPTS]:
        with suppress(BadInput, OSError):
            text = _script_text(script, _SCRIPT_BYTES)
            if script.suffix.endswith("sh") or _SHELL_LINE.match(text):
                texts.append(text)
            else:
                importing.append(script)
    builds = any(map(runners.has_runner, texts))
    used = set()
    for place in {_code_around(workspace, path) for path in (named if builds else importing)}:
        # Every command starts in the home, which says nothing of what it is about.
        if workspace.root != place and workspace.root.is_relative_to(place):
            continue
        for path in tx.marks.under(place):
            if os.path.isdir(path):
                used.update([path] if tx.marks.among([path / "any"]) else [])
            elif os.path.lexists(path) and _may_be_run(path, builds=builds):
                used.add(path)
    return used


def _code_around(workspace: Workspace, path: Path) -> Path:
    """Returns the repository that a path is in, or else its folder."""
    project = workspace.project_of(path)
    if project and (project / ".git").exists():
        return project
    return path if os.path.isdir(path) else path.parent


def _may_be_run(path: Path, *, builds: bool) -> bool:
    if not builds:
        return path.suffix in runners.IMPORTED
    is_note = path.suffix.lower() in _NOTES and not _BUILD_TEXTS.fullmatch(path.name)
    return not (is_note or ".git" in path.parts)


def _is_code_at_hand(
    path: Path, root: Path, folders: set[Path], beside: set[Path], named: list[Path]
) -> bool:
    """Says whether a file in the workspace could be run by a command that does not name it."""
    if path.suffix.lower() in _NOTES or _is_git_record(path):
        return False
    # Nearly every command starts in the workspace, so that alone brings in only its top files.
    around = folders if root in named else folders - {root}
    is_package = path.stem == "__init__" or path.parent.name == "__pycache__"
    return (
        path.parent in folders | beside
        or (is_package and path.parent.parent in folders | beside)
        or any(folder in around for folder in path.parents if folder.is_relative_to(root))
    )


def _is_git_record(path: Path) -> bool:
    return any(f"/.git/{name}/" in f"{path}/" for name in _GIT_RECORDS)


def _is_script(path: Path) -> bool:
    with suppress(BadInput, OSError):
        return path.is_file() and (
            path.suffix in runners.SCRIPTS or files.read_raw(path, 2) == b"#!"
        )
    return False


def _script_text(path: Path, head: int | None = None) -> str:
    """Returns a script as a shell reads it. A false byte order mark must not hide its commands."""
    text = files.read_bytes(path, head).decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _named_by_scripts_too(command: str, folder: Path, home: Path) -> list[Path]:
    named, read = named_paths(command, folder, home), 0
    for path in named:
        if read < _MOST_SCRIPTS and _is_script(path):
            read += 1
            with suppress(BadInput, OSError):
                text = _script_text(path, _SCRIPT_BYTES)
                for start in (folder, path.parent):
                    more = named_paths(text, start, home)
                    named.extend(one for one in more if one not in named)
    return named


def _fingerprint(path: Path) -> str:
    with suppress(BadInput, OSError):
        return sha256(files.read_raw(path)).hexdigest()[:32]
    stats = [] if path.is_symlink() else sorted(walk(path))
    with suppress(OSError):
        stats = stats or [("", path.lstat())]
    facts = [(name, stat.st_ino, stat.st_ctime_ns, stat.st_size) for name, stat in stats]
    return sha256(ascii(facts).encode()).hexdigest()[:32]


def to_show(
    store: Store, workspace: Workspace, command: str, folder: Path, redact: Callable[[str], str]
) -> Shown | None:
    """Returns what the question about a command must show, if it would use marked files."""
    if not (used := marked_used(store, workspace, command, folder)):
        return None
    details = {"It may use these files, which outside text may have shaped": _listing(used, folder)}
    named = [p for p in _named_by_scripts_too(command, folder, workspace.home) if str(p) in used]
    for path in [path for path in named if not workspace.is_closed(path)][:_MOST_TEXTS]:
        with suppress(BadInput, OSError):
            text = redact(_script_text(path))
            cut = "\n[The file goes on]" if len(text) > _SCRIPT_BYTES else ""
            details[f"The text of {path.name!a}"] = text[:_SCRIPT_BYTES] + cut
    return Shown(fingerprints=used, details=details)


def _listing(names: Iterable[str], folder: Path) -> str:
    """Lists the paths. If they are many, the fullest folders are given with a count instead."""
    paths = [Path(name) for name in names]
    lines = Counter(paths)
    for parent, _ in Counter(path.parent for path in paths).most_common():
        inside = [path for path in lines if path.parent == parent]
        if len(lines) > _MOST_LINES and len(inside) > 1 and parent != folder:
            lines[parent] += sum(lines.pop(path) for path in inside)

    def line(path: Path) -> str:
        name = str(path.relative_to(folder)) if folder in path.parents else as_typed(path)
        if lines[path] > 1:
            return f"{name}/ ({count(lines[path], 'file')})"
        return f"{name}/ (all of it)" if path.is_dir() else name

    return "\n".join(map(line, sorted(lines)))


def unshown(used: Mapping[str, str], shown: Mapping[str, str]) -> str:
    """Names the files that the owner has not been shown as they are now, if there are any."""
    names = [name for name, fingerprint in used.items() if shown.get(name) != fingerprint]
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(one_line(as_typed(Path(name)), 300) for name in names[:3]) + more
