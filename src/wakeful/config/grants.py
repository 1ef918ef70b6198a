"""Defines grants: the owner's standing permission for turns that have seen outside text."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from wakeful.config.fields import Count, Folder, Host, Page, Table, Variable


class Grant(Table):
    dirs: tuple[Folder, ...] = ()
    commands: tuple[str, ...] = ()
    hosts: tuple[Host, ...] = ()
    secrets: tuple[Variable, ...] = ()
    tools: tuple[str, ...] = ()
    steps: Annotated[Count, Field(ge=1, le=1000)] | None = None

    def plus(self, other: "Grant | None") -> "Grant":
        if not other:
            return self
        lists = {
            name: tuple(dict.fromkeys(mine + getattr(other, name)))
            for name, mine in self
            if name != "steps"
        }
        steps = max(filter(None, (self.steps, other.steps)), default=None)
        return Grant.model_validate(lists | {"steps": steps})


class SkillSettings(Table):
    grant: Grant


class McpSettings(Table):
    command: tuple[str, ...] = ()
    url: Page | None = None
    secrets: tuple[Variable, ...] = ()
    token_env: Variable | None = None
    safe: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either command or url")
        return self
