"""What a tool is, and what it is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any

from pydantic import BaseModel, TypeAdapter

from wakeful.checks.probes import Prober
from wakeful.config.grants import Grant
from wakeful.config.settings import Settings
from wakeful.domain.text import links_in
from wakeful.domain.turns import ToolSpec, Turn
from wakeful.store.transaction import Store
from wakeful.workspace.places import Workspace

_OBJECT = TypeAdapter(dict[str, Any])


@dataclass(frozen=True)
class Scope:
    """One call's view of its turn."""

    store: Store
    workspace: Workspace
    settings: Settings
    prober: Prober
    redact: Callable[[str], str]
    """To be applied before a text is cut or searched, since half a secret is not recognised."""
    turn: Turn
    call: int
    room: int
    """Bytes that the result may take."""
    links: frozenset[str]
    """The URLs that have stood in the turn's input."""
    grant: Grant
    most_messages: int
    bypasses_hold: bool
    """Whether its messages go out while unasked ones are held."""

    @property
    def zone(self) -> tzinfo:
        return self.settings.zone

    def live_links(self, text: str) -> list[str]:
        return sorted(links_in(text) & self.links)


@dataclass(frozen=True)
class Result:
    text: str
    exposes: bool = False
    original: bool = False
    """Whether no exposed turn wrote it, so that its links count as input."""
    finishes: bool = False
    skill: str | None = None
    """The skill whose SKILL.md this is."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    run: Callable[[Scope, Any], Awaitable[Result]]
    effects: bool = False
    schema: dict[str, Any] | None = None
    """That of another program's tool."""

    def read(self, arguments: str) -> BaseModel:
        """Models send null or "" for a field that they mean to leave out."""
        fields, known = _OBJECT.validate_json(arguments), self.arguments.model_fields
        optional = {name for name, field in known.items() if not field.is_required()}
        given = {k: v for k, v in fields.items() if k not in optional or v not in (None, "")}
        return self.arguments.model_validate(given)

    @cached_property
    def spec(self) -> ToolSpec:
        """The schema without pydantic's titles and defaults: every request pays for each byte."""
        if self.schema:
            return ToolSpec(self.name, self.description, self.schema)
        schema = self.arguments.model_json_schema()
        properties = {
            name: {
                key: value
                for key, value in field.get("anyOf", [field])[0].items()
                if key not in ("title", "default")
            }
            for name, field in schema["properties"].items()
        }
        needed = schema.get("required", [])
        bare = {"type": "object", "properties": properties, "required": needed}
        return ToolSpec(self.name, self.description, bare)
