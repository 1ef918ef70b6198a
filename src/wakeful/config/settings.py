"""Every setting and its default."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wakeful.config.autonomy import AutonomySettings, Drives
from wakeful.config.fields import (
    Amount,
    Clock,
    Count,
    Duration,
    Folder,
    Fraction,
    Host,
    Hours,
    Named,
    Pattern,
    Route,
    Table,
    Url,
    Variable,
    Within,
    Zone,
    machine_zone,
)
from wakeful.config.routines import CheckSettings, JobSettings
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


def _model(name: str) -> str:
    provider, _, model = name.partition(":")
    if provider not in PROVIDERS or not model:
        raise ValueError(
            f"{name!r} is not provider:name; the providers are {', '.join(PROVIDERS)} "
            "(openai-chat with base_url fits any OpenAI-compatible server)"
        )
    return name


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
    idle_share: Fraction = 0.4


class BatchingSettings(Table):
    eager: StrictBool = True
    window: Duration = 15
    max_wait: Duration = 30
    gap: Duration = 300
    max_gap: Duration = 1800


class QuietSettings(Table):
    """A day's own range replaces `hours` for the one that starts on that day."""

    hours: Hours = (23 * 60, 32 * 60)
    mon: Hours = None
    tue: Hours = None
    wed: Hours = None
    thu: Hours = None
    fri: Hours = None
    sat: Hours = None
    sun: Hours = None

    @model_validator(mode="after")
    def _end_some_time(self) -> Self:
        if all(
            hours and hours[1] - hours[0] >= 24 * 60 for hours in map(self.starting_on, range(7))
        ):
            raise ValueError("would never end, so no summary would come; use `wakeful sleep`")
        return self

    def starting_on(self, weekday: int) -> tuple[int, int] | None:
        day = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")[weekday]
        return getattr(self, day) if day in self.model_fields_set else self.hours


class DigestSettings(Table):
    times: tuple[Clock, ...] = (8 * 60, 13 * 60, 18 * 60)


class DeliverySettings(Table):
    routes: tuple[Route, ...] = ("telegram",)
    failover: Duration = 600


class Rung(Table):
    after: Annotated[Duration, Field(gt=0)]
    channel: Route | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_delay(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"after": value}


class EscalationSettings(Table):
    ladder: tuple[Rung, ...] = tuple(map(Rung.model_validate, ("15m", "1h", "2h")))

    @field_validator("ladder")
    @classmethod
    def _rises(cls, ladder: tuple[Rung, ...]) -> tuple[Rung, ...]:
        if any(lower.after >= upper.after for lower, upper in pairwise(ladder)):
            raise ValueError("each delay counts from the item's arrival, so they need to rise")
        return ladder


class CalendarSettings(Table):
    source: str | None = None
    source_env: Variable | None = None
    email: str | None = None
    all_day: StrictBool = False
    every: Annotated[Duration, Field(ge=1)] = 300

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.source) == bool(self.source_env):
            raise ValueError("needs either source (a file or URL) or source_env")
        return self


class TotalSettings(Table):
    """What all agents have between them."""

    daily_usd: Amount | None = None
    running_turns: Annotated[Count, Field(ge=1)] = 8
    _sharing: tuple[int, str] = PrivateAttr((1, "UTC"))

    @property
    def agents(self) -> int:
        return self._sharing[0]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self._sharing[1])

    def shared_by(self, agents: int, timezone: str) -> "TotalSettings":
        shared = self.model_copy()
        if self.daily_usd is not None:
            shared._sharing = (agents, timezone)
        return shared


class IdleSettings(Table):
    after: Duration = 600


class FetchSettings(Table):
    hosts: tuple[Host, ...] = ()


class ServerSettings(Table):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: Annotated[Count, Field(le=65535)] = 7717


class TelegramSettings(Table):
    token_env: Variable = "TELEGRAM_BOT_TOKEN"
    owners: tuple[Annotated[int, Field(gt=0)], ...] = ()
    api_url: Url = "https://api.telegram.org"


class WebhookSettings(Table):
    kind: Literal["github", "alertmanager", "json"]
    secret_env: Variable
    max_level: Level | None = None

    @property
    def ceiling(self) -> Level:
        return self.max_level or (Level.NORMAL if self.kind == "json" else Level.URGENT)


class ChannelSettings(Table):
    telegram: TelegramSettings | None = None
    webhooks: Named[WebhookSettings] = Field(default_factory=dict)


class Match(Table):
    """`type`, `source` and `key` are globs; `text` is a regular expression, found anywhere."""

    type: str | None = None
    source: str | None = None
    key: str | None = None
    text: Pattern | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError('is empty; write { type = "*" } to match every event')
        return self


class Rule(Table):
    match: Match
    level: Level = Level.URGENT
    escalate: StrictBool = False
    during_sleep: StrictBool = False

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if "level" not in self.model_fields_set and not self.escalate:
            raise ValueError('needs a level: "urgent", "normal", "digest" or "log"')
        if self.escalate and self.level is Level.LOG:
            raise ValueError("cannot escalate what it only logs; raise the level")
        return self


class Settings(Table):
    timezone: Zone = Field(default_factory=machine_zone)
    dirs: tuple[Folder, ...] = ()
    commands: StrictBool = True
    mind: MindSettings = MindSettings()
    budget: BudgetSettings = BudgetSettings()
    batching: BatchingSettings = BatchingSettings()
    quiet: QuietSettings = QuietSettings()
    digest: DigestSettings = DigestSettings()
    delivery: DeliverySettings = DeliverySettings()
    escalation: EscalationSettings = EscalationSettings()
    calendar: CalendarSettings | None = None
    autonomy: AutonomySettings = AutonomySettings()
    drives: Drives = Field(default_factory=dict)
    total: TotalSettings = TotalSettings()
    idle: IdleSettings = IdleSettings()
    server: ServerSettings = ServerSettings()
    channels: ChannelSettings = ChannelSettings()
    rules: tuple[Rule, ...] = ()
    fetch: FetchSettings = FetchSettings()
    checks: Named[CheckSettings] = Field(default_factory=dict)
    jobs: Named[JobSettings] = Field(default_factory=dict)

    @field_validator("jobs")
    @classmethod
    def _have_their_checks(
        cls, jobs: dict[str, JobSettings], info: ValidationInfo
    ) -> dict[str, JobSettings]:
        for name, job in jobs.items():
            if job.gate and job.gate not in info.data.get("checks", [job.gate]):
                key = "check" if job.check else "unless"
                raise Within(f"there is no [checks.{job.gate}]", name, key)
        return jobs

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def secret_names(self) -> list[str]:
        names = [self.mind.key_variable, *(h.secret_env for h in self.channels.webhooks.values())]
        names += [self.channels.telegram.token_env] if self.channels.telegram else []
        names += [name for check in self.checks.values() for name in check.secrets]
        names += [name for job in self.jobs.values() for name in job.secrets]
        return names + [name for name in [self.calendar and self.calendar.source_env] if name]
