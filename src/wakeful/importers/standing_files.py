"""Imports the standing files, without what only made sense in the other system."""

import hashlib
import re
from pathlib import Path

from wakeful.domain.text import one_line
from wakeful.importers.found import File
from wakeful.importers.source import Source
from wakeful.workspace.checklist import open_in
from wakeful.workspace.places import CHECKLIST

_TEMPLATES = {
    "60585ef960fc",  # nanobot SOUL.md
    "bb59734645fa",  # nanobot legacy/SOUL.md
    "1566432bcb2f",  # nanobot USER.md
    "0646ea743e79",  # nanobot AGENTS.md
    "9e6a267790ae",  # nanobot memory/MEMORY.md
    "70df0dbd1e83",  # OpenClaw AGENTS.md
    "65a363b4ae4f",  # OpenClaw USER.md
    "cbb2bef1b1a3",  # OpenClaw IDENTITY.md
    "b348001e41d7",  # Hermes SOUL.md
}
MAGIC = re.compile(r"HEARTBEAT_OK|NO_REPLY|\[SILENT\]")
_THEIR_TOOLS = re.compile(
    rf"{MAGIC.pattern}|\b(BOOTSTRAP|TOOLS|HISTORY)\.md|\b(nanobot|openclaw) (cron|automations)\b"
    r"|\b(sessions_(spawn|send)|(read|write|edit)_file|apply_patch|memory_(search|get))\b"
    r"|`(cron|exec|spawn|message)`|\bcron tool\b"
)
_SECTION = re.compile(r"^(?=#{1,6} )", re.MULTILINE)


def written(source: Source, path: Path) -> str:
    """Returns a file's text, unless that is a template which nobody has filled in."""
    text = source.text(path)
    if hashlib.sha256("".join(text.split()).encode()).hexdigest()[:12] in _TEMPLATES:
        source.leave(path, f"it is {source.found.peer}'s untouched template")
        return ""
    return text


def put(source: Source, name: str, text: str) -> None:
    if text.strip():
        source.found.files[name] = File(text.strip().encode() + b"\n")


def take(source: Source, name: str, *paths: Path) -> None:
    put(source, name, "\n\n".join(written(source, path).strip() for path in paths))


def take_rules(source: Source, folder: Path) -> None:
    """Takes AGENTS.md, without the sections that name the other system's tools.

    A model that is told of tools it lacks wastes steps on them, or sends their magic words.
    """
    whole = written(source, folder / "AGENTS.md")
    kept = []
    for section in _SECTION.split(whole):
        if named := _THEIR_TOOLS.search(section):
            title = one_line(section.strip().partition("\n")[0].lstrip("# "), 60)
            why = f"it names {named[0]}, which Wakeful lacks; see wiki/imported/AGENTS.md"
            source.leave(f'"{title}" in AGENTS.md', why)
            put(source, "wiki/imported/AGENTS.md", whole)
        else:
            kept.append(section)
    put(source, "AGENTS.md", "".join(kept))
    if tools := source.text(folder / "TOOLS.md"):
        put(source, "wiki/imported/TOOLS.md", tools)
        source.leave("TOOLS.md as standing rules", "it is about other tools; see wiki/imported/")


def take_checklist(source: Source, text: str, *, enabled: bool) -> None:
    """Takes the checklist's tasks.

    Any line here can become a paid job, so only those that were tasks there are kept.
    """
    lines = []
    # Here each line stands alone, so it takes its heading and its wrapped rest with it.
    for section in _SECTION.split(re.sub(r"(?m)(?<=\S)\n[ \t]+(?![-*+\d\s])", " ", text)):
        titled = re.match(r"#{2,} (.*)", section)
        heading = titled[1].strip().removeprefix("Active Tasks") if titled else ""
        for line in open_in(section):
            task = re.sub(rf"(^|[;,.])[^;,.]*({MAGIC.pattern})\W*$", "", line)
            named = f'the checklist line "{one_line(line, 60)}"'
            if not enabled:
                source.leave(named, "its heartbeat is off")
            elif re.search(r"(?i)\b(paused|disabled|done|completed|archived?)\b", heading):
                source.leave(named, f'it stands under "{one_line(heading, 40)}"')
            elif not task or MAGIC.search(task) or re.match(r"(?i)keep this file|add tasks", task):
                source.leave(named, "it is about the heartbeat")
            else:
                lines.append(f"- {task} ({heading})\n" if heading else f"- {task}\n")
    if lines:
        put(source, CHECKLIST, "# Checklist\n\n" + "".join(lines))
