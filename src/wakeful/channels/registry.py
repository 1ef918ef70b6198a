"""Lists an agent's channels, and builds each. A library loads only when its channel is built."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from wakeful.channels.channel import Channel, ChannelError
from wakeful.config import plugins
from wakeful.config.agents import MAIN
from wakeful.config.channel_kind import ChannelKind, ChannelTable
from wakeful.config.channels import KINDS, ChannelSettings, PluginSettings
from wakeful.config.home import Home
from wakeful.config.secrets import Secrets
from wakeful.domain.errors import BadInput
from wakeful.plumbing.web import Web

if TYPE_CHECKING:
    import httpx2


@dataclass(frozen=True)
class Supplies:
    """Holds what the runtime lends to a channel."""

    home: Home
    secrets: Secrets
    client: "Callable[[], httpx2.AsyncClient]"
    web: Web
    clock: Callable[[], float]


@dataclass(frozen=True)
class Account:
    name: str
    """`status` shows this name, such as "slack" or "feed:news"."""
    id: str
    """Its cursor and its health are stored under this id."""
    version: object
    """When this changes, the channel is built anew."""
    build: Callable[[Supplies], Channel]
    line: Hashable = None
    """Accounts that have the same value here share one connection."""

    @property
    def title(self) -> str:
        name, _, which = self.name.partition(":")
        title = KINDS.get(name, ChannelKind()).title or name.capitalize()
        return f"{title} {which}".strip()


class _Broken(Channel):
    def __init__(self, name: str, problem: str) -> None:
        self.name, self._problem = name, problem

    async def connect(self, commands: object) -> str:
        raise ChannelError(self._problem)

    async def send(self, conversation: str, part: Any) -> None:
        raise ChannelError(self._problem)


def _built(
    kind: ChannelKind, name: str, arguments: tuple[object, ...], supplies: Supplies
) -> Channel:
    try:
        channel: Channel = kind.load(kind.channel_class)(*arguments, supplies)
    except ModuleNotFoundError as error:
        fix = f"in Wakeful's folder, run pip install '.[{kind.extra}]', and restart"
        return _Broken(name, f"the library {error.name} is missing; {fix}")
    return channel


def _plugin(name: str, options: dict[str, Any], secrets: dict[str, str], _: Supplies) -> Channel:
    try:
        channel: Channel = plugins.load(plugins.CHANNELS, name)(options, secrets)
    except Exception as error:  # noqa: BLE001 - another package's fault must not end the daemon
        return _Broken(name, str(error) if isinstance(error, BadInput) else repr(error))
    channel.name = name
    return channel


def accounts(
    agent: str, settings: ChannelSettings, secrets: Secrets, home: Home
) -> Iterator[Account]:
    """Yields the agent's accounts, in the order of the table of channels.

    A channel's table gives one account, whose class is called with that table and the supplies.
    Only the channels that differ from this have a case of their own.
    """
    values = {name: secrets.get(name) for name in settings.secret_names}

    def account(kind: ChannelKind, name: str, *arguments: object, key: str = "") -> Account:
        build = partial(_built, kind, name.partition(":")[0], arguments)
        return Account(name, f"{agent}/{name}/{key}", (arguments, values), build)

    for name, table in settings:
        kind = KINDS[name]
        match name:
            case "telegram" if table:
                # Agents share a bot, since it can be polled only once. Two variables can hold one
                # token.
                line = (table.api_url, values[table.token_env] or table.token_env)
                build = account(kind, name, table).build
                yield Account(name, f"{name}/{table.account_key}", line, build, line)
            case "github" if table:
                for repo in table.repos:
                    yield account(kind, f"github:{repo}", repo, table)
            case "feeds":
                for source, feed in table.items():
                    yield account(kind, f"feed:{source}", source, feed)
            case "comms" if agent == MAIN:
                for path, saved_at in home.scripts().items():
                    env = secrets.for_adapter(table.secrets if table else ())
                    script = account(kind, f"comms:{path.name}", path, env)
                    yield replace(script, version=(env, saved_at))
            case "apprise" if table:
                yield account(kind, name, table)
            case "plugins":
                yield from _plugin_accounts(agent, table, secrets)
            case _ if isinstance(table, ChannelTable):
                yield account(kind, name, table, key=table.account_key)


def _plugin_accounts(
    agent: str, tables: dict[str, PluginSettings], secrets: Secrets
) -> Iterator[Account]:
    for name, plugin in tables.items():
        own = {key: value for key in plugin.secrets if (value := secrets.get(key))}
        build = partial(_plugin, name, plugin.options, own)
        yield Account(name, f"{agent}/{name}", (plugin.options, own), build)
