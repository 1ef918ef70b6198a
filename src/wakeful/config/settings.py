"""Defines every setting and its default."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    PrivateAttr,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from wakeful.config.autonomy import AutonomySettings, Drives
from wakeful.config.calendars import UNNAMED, CalendarSettings
from wakeful.config.channels import APPRISE, WITH_OWNERS, ChannelSettings, MonitorSettings, Route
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
    Origin,
    Pattern,
    Table,
    Url,
    Variable,
    Within,
    Words,
    Zone,
    machine_zone,
)
from wakeful.config.fleet import FleetSettings
from wakeful.config.grants import Grant, McpSettings, SkillSettings
from wakeful.config.minds import DEFAULT, FALLBACK, DefaultMind, MindSettings, NamedMind
from wakeful.config.routines import CheckSettings, Command, JobSettings, Text
from wakeful.config.store import StoreSettings
from wakeful.domain.events import Level

_Days = Annotated[Count, Field(ge=2, le=100_000)]


class BudgetSettings(Table):
    daily_usd: Amount = 5.0
    idle_share: Fraction = 0.4
    background_turns_per_day: Count = 20


class BatchingSettings(Table):
    eager: StrictBool = True
    window: Duration = 15
    max_wait: Duration = 30
    gap: Duration = 300
    max_gap: Duration = 1800


class TriageSettings(Table):
    learn: StrictBool = True


class QuietSettings(Table):
    """Sets the quiet hours.

    A day's own range replaces `hours` for the one that starts on that day.
    """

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
    routes: tuple[Route, ...] = ()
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


class TotalSettings(Table):
    """Sets the limits that all agents share."""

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


class SearchSettings(Table):
    provider: Literal["auto", "duckduckgo", "startpage", "wikipedia", "yahoo", "searxng", "off"] = (
        "auto"
    )
    url: Url | None = None

    @model_validator(mode="after")
    def _has_its_server(self) -> Self:
        if bool(self.url) != (self.provider == "searxng"):
            raise ValueError('provider = "searxng" and url go together')
        return self


class VoiceSettings(Table):
    model: str | None = None
    base_url: Url = "https://api.openai.com/v1"
    api_key_env: Variable | None = None
    usd_per_minute: Amount | None = None
    command: Command | None = None
    whisper: str | None = None

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if sum(map(bool, (self.model, self.command, self.whisper))) != 1:
            raise ValueError("needs exactly one of model, command and whisper")
        if self.model and self.usd_per_minute is None:
            raise Within("needs usd_per_minute beside it, for the ledger; 0 if it is free", "model")
        return self

    @property
    def key_variable(self) -> str:
        """Returns the name of the variable that holds the key.

        OpenAI's key goes to no other server unless the owner says so.
        """
        usual = self.model and "base_url" not in self.model_fields_set
        return self.api_key_env or ("OPENAI_API_KEY" if usual else "")


class ServerSettings(Table):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: Annotated[Count, Field(le=65535)] = 7717
    public_url: Origin | None = None


class RetentionSettings(Table):
    days: _Days = 90
    conversation_days: _Days = 730
    file_days: _Days = 365
    rows: Annotated[Count, Field(ge=100, le=10**12)] = 250_000
    max_mb: Annotated[Count, Field(ge=1, le=10**9)] = 2000


class Match(Table):
    """Says which events a rule applies to.

    `type`, `source` and `key` are globs; `text` is a regular expression, found anywhere.
    `words` are plain words, in the text, the type, the source or the sender.
    """

    type: str | None = None
    source: str | None = None
    key: str | None = None
    text: Pattern | None = None
    words: Words | None = None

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
    prompt: Text | None = None
    grant: Grant | None = None
    skill: str | None = None

    @property
    def has_work(self) -> bool:
        """Says whether its events get turns of their own, apart from other events."""
        return bool(self.prompt or self.grant or self.skill)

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
    mind: DefaultMind = DefaultMind()
    minds: Named[NamedMind] = Field(default_factory=dict)
    mcp: Named[McpSettings] = Field(default_factory=dict)
    skills: dict[str, SkillSettings] = Field(default_factory=dict)
    budget: BudgetSettings = BudgetSettings()
    batching: BatchingSettings = BatchingSettings()
    triage: TriageSettings = TriageSettings()
    quiet: QuietSettings = QuietSettings()
    digest: DigestSettings = DigestSettings()
    delivery: DeliverySettings = DeliverySettings()
    escalation: EscalationSettings = EscalationSettings()
    calendar: CalendarSettings | None = None
    calendars: Named[CalendarSettings] = Field(default_factory=dict)
    autonomy: AutonomySettings = AutonomySettings()
    drives: Drives = Field(default_factory=dict)
    total: TotalSettings = TotalSettings()
    idle: IdleSettings = IdleSettings()
    server: ServerSettings = ServerSettings()
    retention: RetentionSettings = RetentionSettings()
    store: StoreSettings = StoreSettings()
    fleet: FleetSettings | None = None
    monitor: MonitorSettings | None = None
    channels: ChannelSettings = ChannelSettings()
    rules: tuple[Rule, ...] = ()
    search: SearchSettings = SearchSettings()
    voice: VoiceSettings | None = None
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

    @field_validator("minds")
    @classmethod
    def _share_no_cause(cls, minds: dict[str, NamedMind]) -> dict[str, NamedMind]:
        taken: dict[str, str] = {}
        for name, mind in minds.items():
            if name in (DEFAULT, FALLBACK):
                table = "mind.fallback" if name == FALLBACK else "mind"
                raise Within(f"{name} is the name of [{table}]", name)
            for cause in mind.causes:
                if taken.setdefault(cause, name) != name:
                    raise Within(f"{taken[cause]} has the cause {cause} already", name, "causes")
        return minds

    @model_validator(mode="after")
    def _routes_lead_somewhere(self) -> Self:
        own = [f"{APPRISE}:{name}" for name in self.channels.apprise]
        kinds = ["terminal", *WITH_OWNERS, *self.channels.plugins]
        escalations = [step.channel for step in self.escalation.ladder if step.channel]
        for place, routes in (
            ("delivery.routes", self.delivery.routes),
            ("escalation.ladder", escalations),
        ):
            for route in routes:
                if route not in own and route.partition(":")[0] not in kinds:
                    known = ", ".join(
                        [*kinds, *(own or ["apprise:NAME under [channels.apprise.NAME]"])]
                    )
                    raise Within(f"{route!r} is not a route; there are {known}", *place.split("."))
        return self

    @model_validator(mode="after")
    def _fleet_has_a_shared_store(self) -> Self:
        if self.fleet and not self.store.on_postgres:
            text = "a fleet needs PostgreSQL; `wakeful migrate --to URL` moves the store there"
            raise Within(text, "fleet")
        return self

    @model_validator(mode="after")
    def _calendars_have_distinct_names(self) -> Self:
        if self.calendar and UNNAMED in self.calendars:
            raise Within(f"{UNNAMED} is the name of [calendar]", "calendars", UNNAMED)
        return self

    @property
    def all_calendars(self) -> dict[str, CalendarSettings]:
        return ({UNNAMED: self.calendar} if self.calendar else {}) | self.calendars

    @property
    def meeting_calendars(self) -> list[str]:
        return [name for name, calendar in self.all_calendars.items() if calendar.meetings]

    @property
    def all_minds(self) -> dict[str, MindSettings]:
        fallback = {FALLBACK: self.mind.fallback} if self.mind.fallback else {}
        return {DEFAULT: self.mind, **self.minds, **fallback}

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def secret_names(self) -> list[str]:
        names = self.channels.secret_names
        names += [n for mind in self.all_minds.values() for n in (mind.key_variable, *mind.secrets)]
        names += [n for one in self.mcp.values() for n in (*one.secrets, one.token_env) if n]
        grants = [rule.grant for rule in self.rules] + [job.grant for job in self.jobs.values()]
        grants += [skill.grant for skill in self.skills.values()]
        names += [name for grant in grants if grant for name in grant.secrets]
        names += [self.monitor.url_env] if self.monitor and self.monitor.url_env else []
        names += [self.store.url_env] if self.store.url_env else []
        names += [self.fleet.api_key_env] if self.fleet and self.fleet.api_key_env else []
        names += [self.voice.key_variable] if self.voice else []
        names += [name for check in self.checks.values() for name in check.secrets]
        names += [name for job in self.jobs.values() for name in job.secrets]
        return names + [name for one in self.all_calendars.values() for name in one.secret_names]
