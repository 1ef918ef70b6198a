"""Which channels an agent has, and how to build each. Libraries load only when used."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wakeful.channels.channel import Channel, ChannelError
from wakeful.config import plugins
from wakeful.config.agents import MAIN
from wakeful.config.channels import APPRISE, INBOX, MAIL, ChannelSettings
from wakeful.config.home import Home
from wakeful.config.secrets import Secrets
from wakeful.domain.errors import BadInput
from wakeful.plumbing.web import Web

if TYPE_CHECKING:
    import httpx2

# The module and class of each, and the extra that installs its libraries.
_KINDS = {
    "telegram": ("telegram.bot", "Telegram", ""),
    "slack": ("slack", "Slack", "slack"),
    "discord": ("discord", "Discord", "discord"),
    MAIL: ("mail.channel", "Mail", "mail"),
    INBOX: ("mail.channel", "Mail", "mail"),
    "github": ("github", "GitHub", ""),
    "feed": ("feeds", "Feed", ""),
    "comms": ("scripts", "Script", ""),
    APPRISE: ("apprise", "Apprise", "apprise"),
}


@dataclass(frozen=True)
class Supplies:
    """What the runtime lends to a channel."""

    home: Home
    secrets: Secrets
    client: "Callable[[], httpx2.AsyncClient]"
    web: Web
    clock: Callable[[], float]


@dataclass(frozen=True)
class Account:
    name: str
    """As `status` shows it, such as "slack" or "feed:news"."""
    id: str
    """What its cursor and health are stored under."""
    version: object
    """When this changes, the channel is built anew."""
    build: Callable[[Supplies], Channel]
    line: Hashable = None
    """Accounts with the same one share a connection."""

    @property
    def title(self) -> str:
        kind, _, which = self.name.partition(":")
        return f"{'GitHub' if kind == 'github' else kind.capitalize()} {which}".strip()


class _Broken(Channel):
    def __init__(self, name: str, problem: str) -> None:
        self.name, self._problem = name, problem

    async def connect(self, commands: object) -> str:
        raise ChannelError(self._problem)

    async def send(self, conversation: str, part: Any) -> None:
        raise ChannelError(self._problem)


def _built(kind: str, arguments: tuple[object, ...], supplies: Supplies) -> Channel:
    module, name, extra = _KINDS[kind]
    try:
        channel: Channel = getattr(import_module(f"wakeful.channels.{module}"), name)(
            *arguments, supplies
        )
    except ModuleNotFoundError as error:
        fix = f"in Wakeful's folder, run pip install '.[{extra}]', and restart"
        return _Broken(kind, f"the library {error.name} is missing; {fix}")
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
    values = {name: secrets.get(name) for name in settings.secret_names}

    def account(name: str, place: str, *arguments: object) -> Account:
        build = partial(_built, name.partition(":")[0], arguments)
        return Account(name, f"{agent}/{name}/{place}", (arguments, values), build)

    if bot := settings.telegram:
        token = values[bot.token_env]
        build = partial(_built, "telegram", (bot,))
        # Two variables can hold one token, and a bot can be polled only once.
        line = (bot.api_url, token or bot.token_env)
        yield Account("telegram", f"telegram/{bot.token_env}", line, build, line)
    for name, app in (("slack", settings.slack), ("discord", settings.discord)):
        if app:
            yield account(name, app.token_env, app)
    for name, box in ((MAIL, settings.mail), (INBOX, settings.inbox)):
        if box:
            yield account(name, f"{box.address}/{box.folder}", name, box)
    for repo in settings.github.repos if settings.github else ():
        yield account(f"github:{repo}", "", repo, settings.github)
    for name, feed in settings.feeds.items():
        yield account(f"feed:{name}", "", name, feed)
    for path, saved_at in home.scripts().items() if agent == MAIN else ():
        env = secrets.for_adapter(settings.comms.secrets if settings.comms else ())
        yield replace(account(f"comms:{path.name}", "", path, env), version=(env, saved_at))
    if settings.apprise:
        yield account(APPRISE, "", settings.apprise)
    for name, plugin in settings.plugins.items():
        own = {key: value for key in plugin.secrets if (value := secrets.get(key))}
        build = partial(_plugin, name, plugin.options, own)
        yield Account(name, f"{agent}/{name}", (plugin.options, own), build)
