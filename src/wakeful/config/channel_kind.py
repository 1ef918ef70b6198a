"""Says what a row in the table of channels holds, and what a channel's settings can declare."""

from dataclasses import dataclass
from enum import Enum, auto
from importlib import import_module
from typing import Any, NamedTuple

from wakeful.config.fields import Table, Variable


class Owners(Enum):
    """Says who can write to the agent as its owner."""

    NOBODY = auto()
    LISTED = auto()
    """The people in the settings' `owners` can."""
    LISTED_OR_PAIRED = auto()
    """While `owners` is empty, whoever sends the pairing code can."""


@dataclass(frozen=True)
class ChannelKind:
    """Describes one kind of channel. It names its code, which loads only when it is configured."""

    module: str = ""
    """This module of `wakeful.channels` holds the classes that are named below."""
    channel_class: str = ""
    settings_class: str = ""
    """A row names this if the module holds the settings too, and the field's type is then `Any`.

    Every command loads such a module while the channel is configured, so the module must import
    its libraries inside its methods.
    """
    extra: str = ""
    """This extra of the package installs the channel's libraries."""
    route: str = r"\S+"
    """This pattern matches what may follow the colon in a route, as in `telegram:4242`."""
    owners: Owners = Owners.NOBODY
    title: str = ""
    """Reports use this name, where capitalising the table's name would not give it."""

    def load(self, class_name: str) -> Any:
        return getattr(import_module(f"wakeful.channels.{self.module}"), class_name)


class Claim(NamedTuple):
    """Names something that only one agent may have, since what arrives must lead to one agent."""

    what: object
    problem: str
    """This is the error's text, in which `{}` stands for the agent that has it already."""
    keys: tuple[str, ...] = ()
    """These lead from the channel's table to the key that the error points at."""


class ChannelTable(Table):
    """Holds the settings under `[channels.NAME]`. A key that ends in `_env` names a secret."""

    @property
    def account_key(self) -> str:
        """Returns what tells one account from another. The cursor is stored under it."""
        return ""

    def claims(self) -> list[Claim]:
        return []


class BotSettings(ChannelTable):
    """Holds the settings of a bot that its token identifies."""

    token_env: Variable
    """The variable that holds the bot's token."""

    @property
    def account_key(self) -> str:
        return self.token_env

    def claims(self) -> list[Claim]:
        # Two agents would each get only some of the events, or answer the other's.
        problem = "{} has that bot already; give this agent an app and a token_env of its own"
        return [Claim(self.token_env, problem)]
