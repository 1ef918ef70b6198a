"""The settings of the channels."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wakeful.config.fields import Count, Duration, Named, Page, Table, Url, Variable, Within
from wakeful.domain.events import Level

CHATS = ("telegram", "slack", "discord")
"""Those on which an owner can pair with a code."""
MAIL, INBOX, APPRISE = "mail", "inbox", "apprise"
ADDRESS = r"[^\s@:<>,;\"()\[\]\\]+@[\w.-]+"


def _shaped(pattern: str, wanted: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} is not {wanted}")
        return value

    return AfterValidator(check)


Address = Annotated[str, _shaped(ADDRESS, "a mail address"), AfterValidator(str.lower)]
SlackUser = Annotated[
    str,
    _shaped(r"[UW][A-Z0-9]+", 'a member id such as "U0123ABCD"; a profile has "Copy member ID"'),
]
DiscordUser = Annotated[
    str, BeforeValidator(str), _shaped(r"\d{1,20}", 'a user id; developer mode has "Copy User ID"')
]
Repository = Annotated[str, _shaped(r"[\w.-]+/[\w.-]+", "OWNER/NAME")]
Port = Annotated[Count, Field(ge=1, le=65535)]
HostName = Annotated[str, _shaped(r"[\w.-]+|[\da-fA-F:]*::[\da-fA-F:]*", "a host name alone")]


class TelegramSettings(Table):
    token_env: Variable = "TELEGRAM_BOT_TOKEN"
    owners: tuple[Annotated[int, Field(gt=0)], ...] = ()
    api_url: Url = "https://api.telegram.org"


class SlackSettings(Table):
    token_env: Variable = "SLACK_BOT_TOKEN"
    app_token_env: Variable = "SLACK_APP_TOKEN"
    owners: tuple[SlackUser, ...] = ()
    vips: tuple[SlackUser, ...] = ()
    api_url: Url = "https://slack.com/api"


class DiscordSettings(Table):
    token_env: Variable = "DISCORD_BOT_TOKEN"
    owners: tuple[DiscordUser, ...] = ()
    vips: tuple[DiscordUser, ...] = ()
    api_url: Url = "https://discord.com/api/v10"


class InboxSettings(Table):
    """The owner's own mailbox. Nothing in it is an instruction."""

    address: Address
    imap_host: HostName
    imap_port: Port = 993
    imap_tls: Literal["direct", "starttls"] | None = None
    smtp_host: HostName | None = None
    smtp_port: Port = 465
    smtp_tls: Literal["direct", "starttls"] | None = None
    user: str | None = None
    password_env: Variable = "INBOX_PASSWORD"
    token_command: str | None = None
    ca_file: str | None = None
    folder: str = "INBOX"
    drafts: str | None = None
    authserv_id: str | None = None
    vips: tuple[Address, ...] = ()

    @model_validator(mode="after")
    def _can_tell_senders(self) -> Self:
        if (self.vips or getattr(self, "owners", ())) and not self.authserv_id:
            raise Within(
                "needs authserv_id, since anyone can write From. It is the first word of the top "
                'Authentication-Results header of a mail there, such as "mx.google.com"',
                "vips" if self.vips else "owners",
            )
        return self


class MailSettings(InboxSettings):
    """The agent's own address."""

    smtp_host: HostName
    password_env: Variable = "MAIL_PASSWORD"
    owners: tuple[Address, ...] = ()

    @model_validator(mode="after")
    def _is_its_own(self) -> Self:
        if self.address in self.owners:
            raise Within("has the agent's address; [channels.inbox] watches your own", "owners")
        return self


class GitHubSettings(Table):
    repos: Annotated[tuple[Repository, ...], Field(min_length=1)]
    token_env: Variable = "GITHUB_TOKEN"
    teams: tuple[str, ...] = ()
    api_url: Url = "https://api.github.com"


class Addressed(Table):
    """An address that is often a secret too."""

    url: Page | None = None
    url_env: Variable | None = None

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("needs either url or url_env")
        return self


class FeedSettings(Addressed):
    every: Annotated[Duration, Field(ge=1)] = 1800
    level: Level = Level.DIGEST


class MonitorSettings(Addressed):
    every: Annotated[Duration, Field(ge=1)] = 60


class AppriseSettings(Table):
    url_env: Variable


class CommsSettings(Table):
    secrets: tuple[Variable, ...] = ()


class PluginSettings(Table):
    owners: tuple[Annotated[str, BeforeValidator(str)], ...] = ()
    secrets: tuple[Variable, ...] = ()
    options: dict[str, Any] = Field(default_factory=dict)


class WebhookSettings(Table):
    kind: Literal["github", "alertmanager", "json"]
    secret_env: Variable
    max_level: Level | None = None

    @property
    def ceiling(self) -> Level:
        return self.max_level or (Level.NORMAL if self.kind == "json" else Level.URGENT)


class ChannelSettings(Table):
    telegram: TelegramSettings | None = None
    slack: SlackSettings | None = None
    discord: DiscordSettings | None = None
    mail: MailSettings | None = None
    inbox: InboxSettings | None = None
    github: GitHubSettings | None = None
    feeds: Named[FeedSettings] = Field(default_factory=dict)
    comms: CommsSettings | None = None
    apprise: Named[AppriseSettings] = Field(default_factory=dict)
    plugins: Named[PluginSettings] = Field(default_factory=dict)
    webhooks: Named[WebhookSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        taken = {*type(self).model_fields, "terminal", "runtime", "emit"}
        for name in self.plugins.keys() & taken:
            raise Within(f"{name} is the name of a built-in channel", "plugins", name)
        return self

    @property
    def owners(self) -> dict[str, list[str]]:
        """By channel, for each on which an owner can write."""
        tables = {name: getattr(self, name) for name in (*CHATS, MAIL)} | self.plugins
        return {name: list(map(str, table.owners)) for name, table in tables.items() if table}

    @property
    def secret_names(self) -> list[str]:
        tables = [getattr(self, name) for name in (*CHATS, MAIL, INBOX, "github")]
        tables += [*self.feeds.values(), *self.apprise.values(), *self.webhooks.values()]
        names = [v for table in tables for key, v in table or () if key.endswith("_env") and v]
        return names + [name for plugin in self.plugins.values() for name in plugin.secrets]
