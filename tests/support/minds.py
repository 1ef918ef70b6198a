"""The settings of each kind of mind, with the pinned programs that `make tools` installs."""

import json
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools" / "agents"
PACKAGES = TOOLS / "node_modules"
SMALL_AGENT = [sys.executable, str(Path(__file__).with_name("agent.py"))]
KINDS = ["api", "command", "claude-code", "codex", "acp"]
NO_MODEL = dict.fromkeys(("model", "base_url", "api_key_env", "price"))


def with_sandbox(site):
    if not (TOOLS / "bin/bwrap").exists():
        pytest.skip("`make tools` installs the sandbox and the agents")
    site.env["PATH"] = f"{TOOLS}/bin:/usr/bin:/bin"
    return site


def mind(site, kind):
    """Each is metered, so in its sandbox it has no network but the meter."""
    with_sandbox(site)
    anthropic = {"model": "anthropic:claude-sonnet-4-6", "base_url": site.url}
    [claude] = PACKAGES.glob("@anthropic-ai/claude-code-*/claude")
    return {"kind": kind} | {
        "api": {},
        "command": {"command": SMALL_AGENT},
        "claude-code": anthropic | {"command": [str(claude)]},
        "codex": {"model": "openai:test", "command": [str(PACKAGES / ".bin/codex")]},
        "acp": anthropic | {"command": [str(PACKAGES / ".bin/claude-agent-acp")]},
    }[kind]


def script(text, kind="command", **more):
    command = ["/bin/sh", "-c", text]
    return NO_MODEL | {"kind": kind, "command": command, "unconfined": True} | more


def printing(*events):
    return "printf '%s\\n' " + " ".join(f"'{json.dumps(event)}'" for event in events)
