"""Skills: folders under skills/ with a SKILL.md, listed in briefings and read on demand."""

import re
from contextlib import suppress
from pathlib import Path

from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line
from wakeful.workspace import files
from wakeful.workspace.places import Workspace

_HEAD_BYTES = 4000
_FRONT = re.compile(r"\A---\n(.*?)^---$", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][-+]?)?(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def find(workspace: Workspace) -> dict[str, Path]:
    found = sorted((workspace.root / "skills").glob("*/SKILL.md"))
    return {
        files.printed(p.parent.name): workspace.own(f"skills/{p.parent.name}/SKILL.md")
        for p in found
    }


def description(path: Path) -> str:
    """From its front matter, or else its first line of prose."""
    with suppress(BadInput, OSError):
        text = files.read_text(path, _HEAD_BYTES)
        front = _FRONT.match(text)
        if stated := _DESCRIPTION.search(front[1] if front else ""):
            return one_line(stated[1].strip().strip("\"'"), 200)
        prose = text[front.end() if front else 0 :].split("\n")
        return one_line(next((p for p in prose if p.strip() and not p.startswith("#")), ""), 200)
    return "(it cannot be read)"
