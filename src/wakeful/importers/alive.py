"""Reads an alive folder, as of 1.1.0. It has no jobs or skills, and knows no owner."""

import os
from pathlib import Path

from wakeful.importers import standing_files
from wakeful.importers.found import Found, Model, Secret
from wakeful.importers.source import Source


def lives_in(root: Path) -> bool:
    # By the listing, since on macOS SOUL.md would answer to this name too.
    names = set(os.listdir(root))
    return "soul.md" in names and bool(names & {"alive.py", "memory", "comms"})


def read(root: Path) -> Found:
    source = Source("alive", root)
    standing_files.take(source, "SOUL.md", root / "soul.md")
    standing_files.take(source, "MEMORY.md", root / "memory" / "MEMORY.md")
    source.take_memory(root / "memory")
    provider = source.variable("ALIVE_LLM_PROVIDER") or "claude-code"
    name = source.variable("ALIVE_LLM_MODEL") or "claude-sonnet-4-5-20250929"
    url = source.variable("ALIVE_OLLAMA_URL") if provider == "ollama" else ""
    key = source.variable("ALIVE_API_KEY") if provider in ("anthropic", "openai") else ""
    source.found.model = Model(provider, name, url, Secret(key))
    return source.finish()
