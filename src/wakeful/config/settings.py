"""Defines every setting and its default.

The text under a setting, here and in every other `Table`, is written for users: `make docs` puts it
in the manual.
"""

import os
from itertools import pairwise
from typing import Annotated, Any, Self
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
    Hours,
    Named,
    Origin,
    Table,
    Within,
    Zone,
    machine_zone,
)
from wakeful.config.fleet import FleetSettings
from wakeful.config.grants import McpSettings, SkillSettings
from wakeful.config.minds import DEFAULT, FALLBACK, PROVIDERS, DefaultMind, MindSettings, NamedMind
from wakeful.config.routines import CheckSettings, JobSettings
from wakeful.config.rules import Rule
from wakeful.config.services import FetchSettings, SearchSettings, VoiceSettings
from wakeful.config.store import StoreSettings

_Days = Annotated[Count, Field(ge=2, le=100_000)]


class BudgetSettings(Table):
    daily_usd: Amount = 5.0
    """The most that the agent may spend in a day, in USD. A request that could pass it is not made.
    """
    idle_share: Fraction = 0.4
    """The largest part of the daily budget that plan work and autonomous turns may use. 0 stops
    both.
    """
    background_turns_per_day: Count = 20
    """The most background turns in a day for an external agent with its own login, whose cost is
    unknown. Your messages are always answered.
    """


class BatchingSettings(Table):
    eager: StrictBool = True
    """Whether the model starts on your message while Wakeful waits for more. With false, replies
    are slower and take fewer requests.
    """
    window: Duration = 15
    """The silence that closes a batch. A longer one gathers more into one turn, and answers later.
    """
    max_wait: Duration = 30
    """The longest that a batch stays open while more keeps arriving."""
    gap: Duration = 300
    """The shortest time between turns for normal events. A shorter one is quicker and costs more.
    """
    max_gap: Duration = 1800
    """The gap doubles after each turn that achieves nothing, up to this."""


class TriageSettings(Table):
    learn: StrictBool = True
    """Whether the learner promotes and demotes normal events by what has mattered to you. With
    false, all normal events are paced alike.
    """


class QuietSettings(Table):
    hours: Hours = (23 * 60, 32 * 60)
    """The daily quiet hours, in which the agent holds back what can wait."""
    mon: Hours = None
    """Replaces `hours` for the quiet hours that start on Monday."""
    tue: Hours = None
    """Replaces `hours` for the quiet hours that start on Tuesday."""
    wed: Hours = None
    """Replaces `hours` for the quiet hours that start on Wednesday."""
    thu: Hours = None
    """Replaces `hours` for the quiet hours that start on Thursday."""
    fri: Hours = None
    """Replaces `hours` for the quiet hours that start on Friday."""
    sat: Hours = None
    """Replaces `hours` for the quiet hours that start on Saturday."""
    sun: Hours = None
    """Replaces `hours` for the quiet hours that start on Sunday."""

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
    """The times of day at which a digest is sent, if anything waits for one."""


class DeliverySettings(Table):
    routes: tuple[Route, ...] = ()
    """The places to try, in order, such as `["telegram", "terminal"]`. With none, each chat that
    has an owner is a route.
    """
    failover: Duration = 600
    """How long a route may keep failing before the next one is used too. An urgent message waits
    only 15 seconds, unless the next route is the terminal.
    """


class Rung(Table):
    after: Annotated[Duration, Field(gt=0)]
    """The time from the alert's arrival to this repeat."""
    channel: Route | None = None
    """The route that gets this repeat, if it is not the usual one."""

    @model_validator(mode="before")
    @classmethod
    def _from_delay(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"after": value}


class EscalationSettings(Table):
    ladder: tuple[Rung, ...] = tuple(map(Rung.model_validate, ("15m", "1h", "2h")))
    """When an unanswered alert is repeated, counted from its arrival. Each entry is a duration, or
    a table with `after` and `channel`.
    """

    @field_validator("ladder")
    @classmethod
    def _rises(cls, ladder: tuple[Rung, ...]) -> tuple[Rung, ...]:
        if any(lower.after >= upper.after for lower, upper in pairwise(ladder)):
            raise ValueError("each delay counts from the item's arrival, so they need to rise")
        return ladder


class TotalSettings(Table):
    daily_usd: Amount | None = None
    """The most that all agents together may spend in a day, in USD. Without it, their own budgets
    add up.
    """
    running_turns: Annotated[Count, Field(ge=1)] = 8
    """The most turns that run at once, over all agents."""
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
    """How long you must be silent before the agent starts work on its plan."""


class ServerSettings(Table):
    host: str = Field(default=os.environ.get("WAKEFUL_HOST") or "127.0.0.1", min_length=1)
    """The address to listen on; `WAKEFUL_HOST` in the environment replaces the default. There is no
    TLS, so put a proxy in front of any address but loopback.
    """
    port: Annotated[Count, Field(le=65535)] = 7717
    """The port to listen on."""
    public_url: Origin | None = None
    """The address at which a proxy or tunnel offers the dashboard, with no path."""


class RetentionSettings(Table):
    days: _Days = 90
    """How many days to keep ended events, turns with their transcripts, sent messages and the
    ledger.
    """
    conversation_days: _Days = 730
    """How many days to keep your messages, the replies and their search index."""
    file_days: _Days = 365
    """How many days to keep the files that you sent, in `received/`. Move a file out of that folder
    to keep it.
    """
    rows: Annotated[Count, Field(ge=100, le=10**12)] = 250_000
    """The most rows of each sort to keep for one agent, whatever their age."""
    max_mb: Annotated[Count, Field(ge=1, le=10**9)] = 2000
    """The most megabytes for the store and `received/` together, over all agents. Past it the
    oldest history goes, whatever the other settings would keep.
    """


class Settings(Table):
    timezone: Zone = Field(default_factory=machine_zone)
    """Your time zone, such as `"Asia/Kolkata"`; by default the machine's. Days and daily budgets
    end at midnight there.
    """
    dirs: tuple[Folder, ...] = ()
    """Folders besides the workspace that the agent may use."""
    commands: StrictBool = True
    """Whether the agent may ask to run a command outside the sandbox; for agents other than `main`
    the default is false. Commands in `wakeful.toml` always run.
    """
    mind: DefaultMind = DefaultMind()
    """The model, or the external agent, that does the thinking."""
    minds: Named[NamedMind] = Field(default_factory=dict)
    """Further minds, each for some causes of turns or for `/model NAME`."""
    mcp: Named[McpSettings] = Field(default_factory=dict)
    """MCP servers whose tools the agent may use. They need the extra `mcp`."""
    skills: dict[str, SkillSettings] = Field(default_factory=dict)
    """Standing permissions for skills, by the skill's name."""
    budget: BudgetSettings = BudgetSettings()
    """What the agent may spend."""
    batching: BatchingSettings = BatchingSettings()
    """How messages and events that arrive close together are gathered into one turn."""
    triage: TriageSettings = TriageSettings()
    """How normal events are sorted by what matters to you."""
    quiet: QuietSettings = QuietSettings()
    """The hours in which the agent does not disturb you."""
    digest: DigestSettings = DigestSettings()
    """The routine digests, which sum up what was held back."""
    delivery: DeliverySettings = DeliverySettings()
    """Where messages go that are not replies."""
    escalation: EscalationSettings = EscalationSettings()
    """How an alert from a VIP, or from a rule with `escalate`, is repeated until you answer."""
    calendar: CalendarSettings | None = None
    """A calendar that the agent can read, and whose meetings it does not interrupt. It needs
    exactly one of `source`, `source_env` and `caldav`.
    """
    calendars: Named[CalendarSettings] = Field(default_factory=dict)
    """Further calendars, by name."""
    autonomy: AutonomySettings = AutonomySettings()
    """When the agent may take a turn that nobody asked for, and how much it may do in one."""
    drives: Drives = Field(default_factory=dict)
    """Drives: needs that grow with time or events, and start an autonomous turn at a threshold."""
    total: TotalSettings = TotalSettings()
    """Limits that all agents share."""
    idle: IdleSettings = IdleSettings()
    """When the agent works on its plan."""
    server: ServerSettings = ServerSettings()
    """The HTTP server, for events, webhooks and the dashboard. A change takes a restart."""
    retention: RetentionSettings = RetentionSettings()
    """How long history is kept."""
    store: StoreSettings = StoreSettings()
    """Where history is kept: in the home's file state.db, or on a PostgreSQL server."""
    fleet: FleetSettings | None = None
    """Has workers on several machines run the agents, through Temporal and PostgreSQL.
    After a change, restart the workers; until then, all of the old settings stay in force."""
    monitor: MonitorSettings | None = None
    """An outside service that is pinged while all is well, and alerts you when the pings stop. It
    needs either `url` or `url_env`.
    """
    channels: ChannelSettings = ChannelSettings()
    """The chats and sources that the agent is connected to. A table's presence turns its channel
    on.
    """
    rules: tuple[Rule, ...] = ()
    """Rules that give events their level. The first that matches applies, and yours come before the
    built-in ones.
    """
    search: SearchSettings = SearchSettings()
    """Web search."""
    voice: VoiceSettings | None = None
    """How voice messages become text. It needs exactly one of `model`, `command` and `whisper`."""
    fetch: FetchSettings = FetchSettings()
    """Reading web pages."""
    checks: Named[CheckSettings] = Field(default_factory=dict)
    """Checks that run without a model, and make an event when something fails or changes. Each
    needs exactly one of `run`, `url`, `file`, `process`, `disk` and `memory`.
    """
    jobs: Named[JobSettings] = Field(default_factory=dict)
    """Work on a schedule. Each job needs a time (`cron`, `every` or `at`) and exactly one of
    `prompt`, `run` and `message`.
    """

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
        # A provider's key stays a secret even if its mind has another server, and so another key.
        names += [PROVIDERS[m.provider] for m in self.all_minds.values() if m.provider in PROVIDERS]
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
