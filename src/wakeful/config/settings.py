"""Every setting and its default."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

import tzlocal
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
)

from wakeful.config.spelling import nearest
from wakeful.config.values import parse_duration
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Level

# The providers that the api mind speaks to, and the variable that usually holds each one's key.
PROVIDERS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openai-chat": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "ollama": "OLLAMA_API_KEY",
}


def _duration(value: object) -> float:
    try:
        return parse_duration(str(value))
    except BadInput as error:
        raise ValueError(error) from None


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = sorted(available_timezones())
        city = "/" + name.strip().replace(" ", "_").lower()
        guess = next((z for z in zones if z.lower().endswith(city)), None) or nearest(name, zones)
        raise ValueError(f'{name!r} is not a time zone; try "{guess or "Europe/Berlin"}"') from None
    return name


def machine_zone() -> str:
    return tzlocal.get_localzone_name() or "UTC"


def _model(name: str) -> str:
    provider, _, model = name.partition(":")
    if provider not in PROVIDERS or not model:
        raise ValueError(
            f"{name!r} is not provider:name; the providers are {', '.join(PROVIDERS)} "
            "(openai-chat with base_url fits any OpenAI-compatible server)"
        )
    return name


def _url(url: str) -> str:
    if not re.fullmatch(r"https?://([^\s/@]+@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/\S*)?", url):
        raise ValueError('needs an http:// or https:// address, such as "http://127.0.0.1:8080/v1"')
    return url.rstrip("/")


def _variable(name: str) -> str:
    # The value is not repeated: it is most likely the secret itself.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("needs the name of a variable; the secret itself goes in .env")
    return name


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
    return text


def _folder(text: str) -> str:
    if not (text.startswith("~") or Path(text).is_absolute()):
        raise ValueError(f"{text!r} needs to start with / or ~")
    return text


Duration = Annotated[float, BeforeValidator(_duration)]
Amount = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, strict=True)]
Url = Annotated[str, AfterValidator(_url)]
Variable = Annotated[str, AfterValidator(_variable)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Price(Table):
    """USD per million tokens."""

    input: Amount
    output: Amount


class MindSettings(Table):
    kind: Literal["api"] | None = None
    model: Annotated[str, AfterValidator(_model)] | None = None
    base_url: Url | None = None
    api_key_env: Variable | None = None
    price: Price | None = None
    max_output_tokens: Annotated[Count, Field(ge=1)] = 4096
    context_tokens: Annotated[Count, Field(ge=2000)] | None = None
    timeout: Annotated[Duration, Field(gt=0)] = 300

    @property
    def provider(self) -> str:
        return (self.model or "").partition(":")[0]

    @property
    def name(self) -> str:
        return (self.model or "").partition(":")[2]

    @property
    def key_variable(self) -> str:
        return self.api_key_env or PROVIDERS.get(self.provider, "")

    @property
    def free(self) -> bool:
        return self.price is not None and not (self.price.input or self.price.output)

    @property
    def needs_key(self) -> bool:
        """A server of the owner's own choosing may do without one."""
        return bool(self.api_key_env) or not (self.base_url or self.provider == "ollama")


class BudgetSettings(Table):
    daily_usd: Amount = 5.0
    idle_share: Annotated[Amount, Field(le=1)] = 0.4


class BatchingSettings(Table):
    eager: StrictBool = True
    window: Duration = 15
    max_wait: Duration = 30
    gap: Duration = 300
    max_gap: Duration = 1800


class AutonomySettings(Table):
    enabled: StrictBool = True
    min_gap: Duration = 600
    max_per_hour: Count = 4
    max_messages: Count = 2
    max_rounds: Count = 1
    silence: Duration = 120


class IdleSettings(Table):
    after: Duration = 600


class ServerSettings(Table):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: Annotated[Count, Field(le=65535)] = 7717


class TelegramSettings(Table):
    token_env: Variable = "TELEGRAM_BOT_TOKEN"
    owners: tuple[Annotated[int, Field(gt=0)], ...] = ()
    api_url: Url = "https://api.telegram.org"


class ChannelSettings(Table):
    telegram: TelegramSettings | None = None


class Match(Table):
    """`type` and `key` are globs; `text` is a regular expression, found anywhere."""

    type: str | None = None
    key: str | None = None
    text: Annotated[str, AfterValidator(_pattern)] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError('is empty; write { type = "*" } to match every event')
        return self


class Rule(Table):
    match: Match
    level: Level


class Settings(Table):
    timezone: Annotated[str, AfterValidator(_zone)] = Field(default_factory=machine_zone)
    dirs: tuple[Annotated[str, AfterValidator(_folder)], ...] = ()
    mind: MindSettings = MindSettings()
    budget: BudgetSettings = BudgetSettings()
    batching: BatchingSettings = BatchingSettings()
    autonomy: AutonomySettings = AutonomySettings()
    idle: IdleSettings = IdleSettings()
    server: ServerSettings = ServerSettings()
    channels: ChannelSettings = ChannelSettings()
    rules: tuple[Rule, ...] = ()

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)
