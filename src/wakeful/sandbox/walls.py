"""Turns a view into the command line of bubblewrap, on Linux, or of Seatbelt, on macOS."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import wakeful
from wakeful.sandbox.view import View

FIX = "install bubblewrap (on Debian and Ubuntu: apt install bubblewrap)"
_PRIVATE = (
    "/home",
    "/root",
    "/Users",
    "/mnt",
    "/media",
    "/srv",
    "/Volumes",
    "/tmp",
    "/var/tmp",
    "/run",
)
_APART = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_SYSTEM = ("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev")
_HIDDEN_TEXT = "Wakeful hides this file here. It may hold outside text; its read tool opens it.\n"


@dataclass(frozen=True)
class Openings:
    """What a program needs besides its view."""

    scratch: Path
    programs: Sequence[Path]
    login: Sequence[Path] = ()
    port: int | None = None
    network: bool = False


def find() -> str | None:
    """The sandbox's program, if it works here."""
    program = shutil.which("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    return program if program and _works(program) else None


@cache
def _works(program: str) -> bool:
    """Some systems forbid the namespaces that bubblewrap needs."""
    trial = ("-p", "(version 1)(allow default)") if sys.platform == "darwin" else _APART + _SYSTEM
    return not subprocess.run(
        [program, *trial, "/bin/sh", "-c", ""], capture_output=True
    ).returncode


def needed_by(argv: Sequence[str], path: str) -> list[Path]:
    """Where the command, the files that it names, and the programs on its PATH are installed."""
    user = Path.home().resolve()
    found = [Path(word).resolve() for word in argv if word.startswith("/") and os.path.isfile(word)]
    found += [Path(argv[0])] if argv[0].startswith("/") else []
    folders = [
        *(file.parent for file in found),
        *(Path(p) for p in path.split(":") if p[:1] == "/"),
    ]
    for folder in folders:
        packages = [above for above in (folder, *folder.parents) if above.name == "node_modules"]
        root = (
            packages[-1]
            if packages
            else folder.parent
            if folder.name in ("bin", "shims")
            else folder
        )
        for candidate in (root, folder):
            too_much = user.is_relative_to(candidate) or candidate == user / ".local"
            if not too_much and str(candidate) not in _PRIVATE:
                found.append(candidate)
                break
    return found


def _own_code() -> list[Path]:
    """A program that could change this would be out of the sandbox at the next start."""
    return [Path(sys.prefix), Path(sys.base_prefix), Path(wakeful.__file__).parent]


def _existing(paths: Iterable[Path | str]) -> list[str]:
    return list(dict.fromkeys(str(path) for path in paths if os.path.exists(path)))


def _private() -> list[str]:
    return [p for p in _existing(map(os.path.realpath, (*_PRIVATE, str(Path.home())))) if p != "/"]


def _secrets(view: View) -> list[str]:
    """The home's files can be links to somewhere that shows."""
    links = (view.home / name for name in (".env", "wakeful.toml", "state.db", "backups"))
    return _existing(link.resolve() for link in links if link.is_symlink())


def wrap(program: str, view: View, openings: Openings) -> list[str]:
    """To be followed by the command."""
    build = _seatbelt if sys.platform == "darwin" else _bubblewrap
    return [program, *build(view, openings)]


def _bubblewrap(view: View, openings: Openings) -> list[str]:
    """A later mount covers an earlier one."""
    words = [*_APART, *_SYSTEM, *["--share-net"] * openings.network]
    (placeholder := openings.scratch.parent / "hidden").write_text(_HIDDEN_TEXT)

    def bind(option: str, paths: Iterable[Path | str]) -> None:
        for path in _existing(paths):
            words.extend([option, path, path])

    def folders(inside: bool) -> None:
        shown = (f for f in view.readable if f.is_relative_to(view.home) == inside)
        for folder in sorted(
            {*shown, *(f for f in view.writable if f.is_relative_to(view.home) == inside)}
        ):
            bind("--bind" if folder in view.writable else "--ro-bind", [folder])

    for folder in _private():
        words += ["--tmpfs", folder]
    private = tuple(f"{folder}/" for folder in _private())
    shown = [*openings.programs, Path("/etc/resolv.conf").resolve()]
    bind("--ro-bind", sorted(path for path in shown if str(path).startswith(private)))
    bind("--bind", openings.login)
    folders(inside=False)
    bind("--ro-bind", (path for path in _own_code() if path != Path("/usr")))
    words += ["--tmpfs", str(view.home)]
    folders(inside=True)
    # As a mount, .git cannot be renamed and made anew.
    bind(
        "--bind",
        (folder / ".git" for folder in view.writable if not (folder / ".git").is_symlink()),
    )
    bind("--ro-bind", view.locked)
    for path in sorted([*map(str, view.hidden), *_secrets(view)], reverse=True):
        empty = ["--tmpfs", path, "--remount-ro", path]
        words += empty if os.path.isdir(path) else ["--ro-bind", str(placeholder), path]
    bind("--bind", [openings.scratch])
    return [*words, "--"]


def _seatbelt(view: View, openings: Openings) -> list[str]:
    """A later rule overrides an earlier one."""
    rules = [
        "(version 1)",
        "(allow default)",
        "(deny file-write*)",
        "(deny appleevent-send lsopen)",
    ]

    def rule(head: str, paths: Iterable[Path | str]) -> None:
        real = _existing(map(os.path.realpath, paths))
        rules.extend(f"({head} (subpath {json.dumps(path, ensure_ascii=False)}))" for path in real)

    read, write = "file-read-data", "file-write*"
    rule(f"deny {read}", _private())
    rule(f"allow {read}", [*openings.programs, *_own_code(), *view.readable])
    rule(f"allow {read} {write}", ["/dev", *openings.login, *view.writable])
    rule(f"deny {read} {write}", [view.home])
    rule(f"allow {read}", [view.workspace])
    rule(f"allow {write}", (folder for folder in view.writable if folder.is_relative_to(view.home)))
    rule(f"deny {write}", [*view.locked, *_own_code()])
    rule(f"deny {read} {write}", [*view.hidden, *_secrets(view)])
    rule(f"allow {read} {write}", [openings.scratch])
    if not openings.network:
        rules.append("(deny network*)")
        if openings.port:
            rules.append(f'(allow network-outbound (remote ip "localhost:{openings.port}"))')
    return ["-p", "\n".join(rules)]
