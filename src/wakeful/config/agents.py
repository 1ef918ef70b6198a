"""Works out each agent's settings by laying its table, key by key, over what it inherits."""

import re
from collections.abc import Iterator
from typing import Any

from wakeful.config.channel_kind import ChannelTable, Claim
from wakeful.config.channels import WITH_OWNERS
from wakeful.config.fields import Within
from wakeful.config.settings import Settings

MAIN = "main"
MOST_AGENTS = 5000
OF_THE_DAEMON = ("server", "total", "monitor", "retention", "store", "fleet", "agents")
_OF_MAIN = (
    *("dirs", "channels", "checks", "jobs", "calendar", "calendars"),
    *("mcp", "skills", "monitor"),
)
# With another provider or host these would misprice its model, or send it the wrong key.
_OF_A_SERVER = ("base_url", "api_key_env", "price", "context_tokens", "plugin")
_OF_A_KIND = ("command", "unconfined", "login", "secrets")
Raw = dict[str, Any]


def check_name(name: str) -> None:
    """Refuses a bad name for an agent. It is a folder's name too, and macOS ignores case."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        text = f"{name!r} is not an agent's name: up to 40 small letters, digits, - and _"
        raise Within(text, "agents", name)


def own_tables(document: Raw) -> dict[str, Raw]:
    tables = document.get("agents", {})
    if not isinstance(tables, dict) or len(tables) > MOST_AGENTS:
        raise Within(f"agents needs tables such as [agents.scout], up to {MOST_AGENTS}", "agents")
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise Within(f"agents.{name} needs to be a table: [agents.{name}]", "agents", name)
        check_name(name)
        for key in table.keys() & OF_THE_DAEMON:
            raise Within(f"{key} is for all agents; set it under [{key}]", "agents", name, key)
    return {MAIN: {}} | tables


def laid_over(top: Raw, name: str, own: Raw) -> Raw:
    inherited = top if name == MAIN else _handed_down(top)
    mind, own_mind = top.get("mind", {}), own.get("mind")
    if isinstance(own_mind, dict) and own_mind.get("kind", mind.get("kind")) != mind.get("kind"):
        mind = {key: value for key, value in mind.items() if key not in _OF_A_KIND}
        inherited = inherited | {"mind": mind}
    if isinstance(own_mind, dict) and "model" in mind and _server(mind) != _server(mind | own_mind):
        inherited = inherited | {"mind": {k: v for k, v in mind.items() if k not in _OF_A_SERVER}}
    # Its keys exclude one another.
    inherited = {key: value for key, value in inherited.items() if key != "voice" or key not in own}
    whole = merged(inherited, own)
    # `false` takes away what would be inherited.
    for table in ("mind", "drives"):
        if isinstance(own.get(table), dict):
            whole[table] = {k: v for k, v in whole[table].items() if v is not False}
    return whole


def _server(mind: Raw) -> tuple[str, str]:
    host = re.match(r"\w+://(?:[^/@]*@)?(\[.*?\]|[^/:]*)", str(mind.get("base_url")))
    return str(mind.get("model")).partition(":")[0], host[1] if host else ""


def _handed_down(top: Raw) -> Raw:
    """Returns the settings that other agents inherit from main.

    A route that names a chat is one of main's, and a command could read any agent's files.
    """
    found = {key: value for key, value in top.items() if key not in _OF_MAIN}
    for table in found.keys() & {"delivery", "escalation"}:
        found[table] = _without_chats(found[table])
    # A grant opens main's folders and secrets.
    rules = [{k: v for k, v in rule.items() if k != "grant"} for rule in found.get("rules", [])]
    return found | {"commands": False, "rules": rules}


def _without_chats(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_chats(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_chats(inner, key) for inner in value]
    if key not in ("routes", "channel"):
        return value
    channel = value.partition(":")[0]
    return channel if channel in WITH_OWNERS else "terminal"


def merged(under: Raw, over: Raw) -> Raw:
    both = {k for k in over if isinstance(over[k], dict) and isinstance(under.get(k), dict)}
    return under | over | {key: merged(under[key], over[key]) for key in both}


def check_apart(roster: dict[str, Settings]) -> None:
    """Raises unless whatever arrives leads to one agent."""
    taken: dict[object, str] = {}
    for name, settings in roster.items():
        for channel, claim in _claims(settings):
            other = taken.setdefault((channel, claim.what), name)
            if other != name:
                place = ("agents", name, "channels", channel, *claim.keys)
                raise Within(claim.problem.format(other), *place)


def _claims(settings: Settings) -> Iterator[tuple[str, Claim]]:
    for hook in settings.channels.webhooks:
        problem = f"{{}} has a webhook {hook} already; give this one another name"
        yield "webhooks", Claim(hook, problem, (hook,))
    for channel, table in settings.channels:
        if isinstance(table, ChannelTable):
            for claim in table.claims():
                yield channel, claim
