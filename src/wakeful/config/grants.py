"""Defines grants: the owner's standing permission for turns that have seen outside text."""

from typing import Annotated, Final, Literal, Self

from pydantic import Field, StrictBool, model_validator

from wakeful.config.fields import Count, Folder, Host, Page, Table, Variable, Within

ANY_PUBLIC_HOST: Final = "*"


class Grant(Table):
    dirs: tuple[Folder, ...] = ()
    """Folders that the turn may read and write, whether or not the top-level `dirs` lists them."""
    commands: tuple[str, ...] = ()
    """Globs of the commands that it may run in the sandbox, such as `"git *"`. Each part of a
    command line must match.
    """
    hosts: tuple[Host, ...] = ()
    """Hosts that it may fetch from and reach from the shell, on port 443 unless one is given."""
    secrets: tuple[Variable, ...] = ()
    """Variables from `.env` that its shell gets."""
    tools: tuple[str, ...] = ()
    """MCP tools that it may call. `"web_search"` lets it search, and `"browser"` lets it browse."""
    steps: Annotated[Count, Field(ge=1, le=1000)] | None = None
    """How many steps it may take, in place of 40."""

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
    """What a turn may do without asking you, if its rule or job names the skill, or if it opens the
    skill before it has seen outside text.
    """


class McpSettings(Table):
    command: tuple[str, ...] = ()
    """The server's program and its arguments. Give either this or `url`."""
    url: Page | None = None
    """The address of a server that speaks HTTP."""
    secrets: tuple[Variable, ...] = ()
    """Variables from `.env` that the program gets."""
    token_env: Variable | None = None
    """The variable that holds a bearer token for `url`."""
    safe: tuple[str, ...] = ()
    """Globs of the tools that work you asked for may call without approval, even after it has seen
    outside text.
    """
    browser: StrictBool = False
    """Whether this is Playwright's server, which turns then use through one guarded tool."""
    hosts: tuple[Literal["*"] | Host, ...] = (ANY_PUBLIC_HOST,)
    """The hosts that the browser may reach. `"*"` is any public host, and a private one must be
    named.
    """

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either command or url")
        if self.browser and (self.url or self.safe):
            raise Within("needs a command, and takes neither url nor safe", "browser")
        if "hosts" in self.model_fields_set and not self.browser:
            raise Within("limits only a server with browser = true", "hosts")
        return self

    @property
    def reaches_any_host(self) -> bool:
        return ANY_PUBLIC_HOST in self.hosts
