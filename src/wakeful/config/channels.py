"""Holds the one table of the kinds of channel, `ChannelSettings`.

To add a channel, write `channels/NAME.py` with its `Channel` and its `ChannelTable`, and add a row
like that of `github`. The settings classes here are those that other layers read, or whose
channel's module is slow to import.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wakeful.config.channel_kind import BotSettings, ChannelKind, ChannelTable, Claim, Owners
from wakeful.config.fields import Count, Duration, Named, Page, Table, Url, Variable, Within, shaped
from wakeful.domain.events import TERMINAL, Level

MAIL, INBOX, APPRISE = "mail", "inbox", "apprise"
ADDRESS = r"[^\s@:<>,;\"()\[\]\\]+@[\w.-]+"

Address = Annotated[str, shaped(ADDRESS, "a mail address"), AfterValidator(str.lower)]
SlackUser = Annotated[
    str,
    shaped(r"[UW][A-Z0-9]+", 'a member id such as "U0123ABCD"; a profile has "Copy member ID"'),
]
DiscordUser = Annotated[
    str, BeforeValidator(str), shaped(r"\d{1,20}", 'a user id; developer mode has "Copy User ID"')
]
Port = Annotated[Count, Field(ge=1, le=65535)]
HostName = Annotated[str, shaped(r"[\w.-]+|[\da-fA-F:]*::[\da-fA-F:]*", "a host name alone")]


class TelegramSettings(BotSettings):
    token_env: Variable = "TELEGRAM_BOT_TOKEN"
    owners: tuple[Annotated[int, Field(gt=0)], ...] = ()
    """The user ids of the owners; with none, whoever sends the pairing code is the owner. The first
    one's chat gets the messages that are not replies.
    """
    api_url: Url = "https://api.telegram.org"
    """The address of the Bot API."""

    def claims(self) -> list[Claim]:
        """Lets agents share a bot, as long as each has owners of its own."""
        fix = "give this agent a token_env of its own"
        return [
            Claim(
                (self.api_url, self.token_env, owner),
                f"{owner} owns {{}} on the same bot; {fix}",
                ("owners",),
            )
            for owner in self.owners
        ]


class SlackSettings(BotSettings):
    token_env: Variable = "SLACK_BOT_TOKEN"
    app_token_env: Variable = "SLACK_APP_TOKEN"
    """The variable that holds the app-level token. Each agent needs an app of its own."""
    owners: tuple[SlackUser, ...] = ()
    """The member ids of the owners, such as `"U0123ABCD"`. With none, whoever sends the pairing
    code is the owner.
    """
    vips: tuple[SlackUser, ...] = ()
    """The member ids of people whose messages are urgent, and are repeated until you answer."""
    api_url: Url = "https://slack.com/api"
    """The address of Slack's API."""


class DiscordSettings(BotSettings):
    token_env: Variable = "DISCORD_BOT_TOKEN"
    owners: tuple[DiscordUser, ...] = ()
    """The user ids of the owners. With none, whoever sends the pairing code is the owner."""
    vips: tuple[DiscordUser, ...] = ()
    """The user ids of people whose messages are urgent, and are repeated until you answer."""
    api_url: Url = "https://discord.com/api/v10"
    """The address of Discord's API."""


class InboxSettings(ChannelTable):
    """Describes the owner's own mailbox. Nothing in it is an instruction."""

    address: Address
    """The mailbox's address."""
    imap_host: HostName
    """The server from which mail is read."""
    imap_port: Port = 993
    """The IMAP server's port."""
    imap_tls: Literal["direct", "starttls"] | None = None
    """How the IMAP connection is encrypted. By default ports 143 and 1143 use STARTTLS, and
    certificates are always verified.
    """
    smtp_host: HostName | None = None
    """The server through which mail is sent."""
    smtp_port: Port = 465
    """The SMTP server's port."""
    smtp_tls: Literal["direct", "starttls"] | None = None
    """How the SMTP connection is encrypted. By default ports 25, 587 and 1025 use STARTTLS."""
    user: str | None = None
    """The name to log in with, if it is not the address."""
    password_env: Variable = "INBOX_PASSWORD"
    """The variable that holds the password."""
    token_command: str | None = None
    """A command that prints an OAuth token, in place of a password. It runs for each login."""
    ca_file: str | None = None
    """A file of certificates to trust, for your own authority or a local bridge."""
    folder: str = "INBOX"
    """The folder that is watched and searched."""
    drafts: str | None = None
    """The folder for drafts, if it is not the one that the server marks as such."""
    authserv_id: str | None = None
    """The name under which your provider records its check of senders, such as `"mx.google.com"`.
    Owners and VIPs need it, since anyone can forge a From line.
    """
    vips: tuple[Address, ...] = ()
    """Addresses whose mail reaches you even during sleep."""

    @model_validator(mode="after")
    def _can_tell_senders(self) -> Self:
        if (self.vips or getattr(self, "owners", ())) and not self.authserv_id:
            raise Within(
                "needs authserv_id, since anyone can write From. It names your provider, such as "
                '"mx.google.com" or "icloud.com"; docs/mail.md has the others',
                "vips" if self.vips else "owners",
            )
        return self

    @property
    def account_key(self) -> str:
        return f"{self.address}/{self.folder}"


class MailSettings(InboxSettings):
    """Describes the agent's own address."""

    smtp_host: HostName
    password_env: Variable = "MAIL_PASSWORD"
    owners: tuple[Address, ...] = ()
    """The addresses whose mail the agent takes as instructions."""

    @model_validator(mode="after")
    def _is_its_own(self) -> Self:
        if self.address in self.owners:
            raise Within("has the agent's address; [channels.inbox] watches your own", "owners")
        return self

    def claims(self) -> list[Claim]:
        return [Claim(self.address, "{} has that address already", ("address",))]


class Addressed(Table):
    """Holds an address, or the variable that has it, since an address is often a secret."""

    url: Page | None = None
    """The address."""
    url_env: Variable | None = None
    """The variable that holds the address, if the address is a secret."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("needs either url or url_env")
        return self


class FeedSettings(Addressed):
    every: Annotated[Duration, Field(ge=1)] = 1800
    """How often the feed is read."""
    level: Level = Level.DIGEST
    """The level that its entries get."""


class MonitorSettings(Addressed):
    every: Annotated[Duration, Field(ge=1)] = 60
    """How often the address is pinged."""


class AppriseSettings(Table):
    url_env: Variable
    """The variable that holds the service's Apprise URL."""


class CommsSettings(Table):
    secrets: tuple[Variable, ...] = ()
    """Those of Wakeful's own secrets that the scripts get. They get the rest of `.env` in any case.
    """


class PluginSettings(Table):
    owners: tuple[Annotated[str, BeforeValidator(str)], ...] = ()
    """The senders whose messages the agent takes as instructions."""
    secrets: tuple[Variable, ...] = ()
    """Variables from `.env` that the plugin gets."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The plugin's own settings, which are passed on as they are."""


class WebhookSettings(Table):
    kind: Literal["github", "alertmanager", "json"]
    """The format of what is posted."""
    secret_env: Variable
    """The variable that holds the secret by which the sender is checked."""
    max_level: Level | None = None
    """The highest level that the sender or a built-in rule can give an event; only your own rules
    can pass it. The default is `"normal"` for `json`, and otherwise `"urgent"`.
    """
    login: str | None = None
    """Your name on GitHub, by which a digest tells what is for you from what is for others."""

    @property
    def ceiling(self) -> Level:
        return self.max_level or (Level.NORMAL if self.kind == "json" else Level.URGENT)


class ChannelSettings(Table):
    """Has one row for each kind of channel: its name, its settings and its `ChannelKind`."""

    telegram: Annotated[
        TelegramSettings | None,
        ChannelKind(
            "telegram.bot",
            "Telegram",
            route=r"-?\d{1,18}(:\d{1,18})?",
            owners=Owners.LISTED_OR_PAIRED,
        ),
    ] = None
    """A Telegram bot."""
    slack: Annotated[
        SlackSettings | None,
        ChannelKind(
            "slack",
            "Slack",
            extra="slack",
            route=r"[CGUW][A-Z0-9]+",
            owners=Owners.LISTED_OR_PAIRED,
        ),
    ] = None
    """A Slack app. It needs the extra `slack`."""
    discord: Annotated[
        DiscordSettings | None,
        ChannelKind(
            "discord",
            "Discord",
            extra="discord",
            route=r"(channel:)?\d{1,20}",
            owners=Owners.LISTED_OR_PAIRED,
        ),
    ] = None
    """A Discord bot. It needs the extra `discord`."""
    mail: Annotated[
        MailSettings | None,
        ChannelKind(
            "mail.channel", "Mail", extra="mail", route=r"[^\s@:]+@[\w.-]+", owners=Owners.LISTED
        ),
    ] = None
    """The agent's own mail address, at which you write to it. It needs the extra `mail`."""
    inbox: Annotated[InboxSettings | None, ChannelKind("mail.channel", "Mail", extra="mail")] = None
    """Your own mailbox, which the agent watches and takes no instructions from. It needs the extra
    `mail`.
    """
    github: Annotated[Any, ChannelKind("github", "GitHub", "GitHubSettings", title="GitHub")] = None
    """GitHub repositories to poll, for which no public address is needed."""
    feeds: Annotated[Named[FeedSettings], ChannelKind("feeds", "Feed")] = Field(
        default_factory=dict
    )
    """RSS and Atom feeds. Each needs either `url` or `url_env`."""
    comms: Annotated[CommsSettings | None, ChannelKind("scripts", "Script")] = None
    """Your adapter scripts, in `comms/` of the home."""
    apprise: Annotated[
        Named[AppriseSettings], ChannelKind("apprise", "Apprise", extra="apprise")
    ] = Field(default_factory=dict)
    """Services that only send, such as push or SMS, each of which is the route `apprise:NAME`. They
    need the extra `apprise`.
    """
    # A plugin brings its own class, and a webhook needs none: the web server receives it.
    plugins: Annotated[Named[PluginSettings], ChannelKind()] = Field(default_factory=dict)
    """Channels that installed packages provide, by the name of the entry point."""
    webhooks: Annotated[Named[WebhookSettings], ChannelKind()] = Field(default_factory=dict)
    """Webhooks, each served at `POST /v1/webhooks/NAME`."""

    @field_validator("*")
    @classmethod
    def _read_with_the_modules_class(cls, table: Any, info: ValidationInfo) -> Any:
        kind = KINDS[str(info.field_name)]
        if kind.settings_class and table is not None:
            return kind.load(kind.settings_class).model_validate(table)
        return table

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        taken = {*KINDS, TERMINAL, "runtime", "emit"}
        for name in self.plugins.keys() & taken:
            raise Within(f"{name} is the name of a built-in channel", "plugins", name)
        return self

    @property
    def owners(self) -> dict[str, list[str]]:
        """Returns the listed owners of each configured channel on which an owner can write."""
        tables = {name: getattr(self, name) for name in WITH_OWNERS} | self.plugins
        return {name: list(map(str, table.owners)) for name, table in tables.items() if table}

    @property
    def secret_names(self) -> list[str]:
        tables: list[Table] = []
        for _, configured in self:
            if isinstance(configured, dict):
                tables += configured.values()
            elif configured:
                tables.append(configured)
        names = [name for table in tables for key, name in table if key.endswith("_env") and name]
        return names + [name for plugin in self.plugins.values() for name in plugin.secrets]


KINDS = {
    name: next(note for note in field.metadata if isinstance(note, ChannelKind))
    for name, field in ChannelSettings.model_fields.items()
}
WITH_OWNERS = tuple(name for name, kind in KINDS.items() if kind.owners is not Owners.NOBODY)
"""An owner can write on these channels."""
CHATS = tuple(name for name, kind in KINDS.items() if kind.owners is Owners.LISTED_OR_PAIRED)
"""An owner can pair with a code on these channels."""


def _route(route: str) -> str:
    name, colon, place = route.partition(":")
    form = KINDS.get(name, ChannelKind()).route
    if colon and (name == TERMINAL or not re.fullmatch(form, place)):
        raise ValueError(f"{route!r} is not a route; docs/routes.md has their forms")
    return route


Route = Annotated[str, AfterValidator(_route)]
