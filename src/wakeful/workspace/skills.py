"""Skills: folders under skills/ with a SKILL.md, listed in briefings and read on demand."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line
from wakeful.workspace import files
from wakeful.workspace.places import Workspace

_HEAD_BYTES = 4000
_FRONT_BYTES = 32_000
_FRONT = re.compile(r"\A---\n(.*?)^---$", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][-+]?)?(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def find(workspace: Workspace) -> dict[str, Path]:
    found = sorted((workspace.root / "skills").glob("*/SKILL.md"))
    return {
        files.printed(p.parent.name): workspace.own(f"skills/{p.parent.name}/SKILL.md")
        for p in found
    }


def description(path: Path) -> str:
    """Returns a skill's description from its front matter, or else its first line of prose."""
    with suppress(BadInput, OSError):
        text = files.read_text(path, _HEAD_BYTES)
        front = _FRONT.match(text)
        if stated := _DESCRIPTION.search(front[1] if front else ""):
            return one_line(stated[1].strip().strip("\"'"), 200)
        prose = text[front.end() if front else 0 :].split("\n")
        return one_line(next((p for p in prose if p.strip() and not p.startswith("#")), ""), 200)
    return "(it cannot be read)"


@dataclass(frozen=True)
class Needs:
    programs: tuple[tuple[str, ...], ...] = ()
    """Of each group, one will do."""
    variables: tuple[str, ...] = ()


def needs(path: Path) -> Needs:
    """Returns what a skill's front matter asks for, as nanobot, OpenClaw or Hermes spell that."""
    import yaml

    found = _FRONT.match(files.read_text(path, _FRONT_BYTES))
    # Descriptions are often not valid YAML, having a colon in them.
    text = _DESCRIPTION.sub("", found[1]) if found else ""
    try:
        front = _table(yaml.safe_load(text))
    except (yaml.YAMLError, ValueError, RecursionError):
        raise BadInput("its front matter is not valid YAML") from None
    stated = [_table(_table(v).get("requires")) for v in _table(front.get("metadata")).values()]
    older = _table(front.get("prerequisites"))
    programs = [older.get("commands"), *(table.get("bins") for table in stated)]
    variables = [older.get("env_vars"), front.get("required_environment_variables")]
    variables += [table.get("env") for table in stated]
    groups: list[tuple[str, ...]] = [(name,) for names in programs for name in _names(names)]
    groups += filter(None, (_names(table.get("anyBins")) for table in stated))
    names = (name for names in variables for name in _names(names))
    return Needs(tuple(dict.fromkeys(groups)), tuple(dict.fromkeys(names)))


def _table(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _names(value: object) -> tuple[str, ...]:
    entries = value if isinstance(value, list) else [value]
    wanted = (entry for entry in entries if not _table(entry).get("optional"))
    names = (_table(entry).get("name") or _table(entry).get("env_var") or entry for entry in wanted)
    return tuple(n for n in names if isinstance(n, str) and re.fullmatch(r"[\w./+-]{1,100}", n))
