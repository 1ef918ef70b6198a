"""Defines the settings of checks and jobs, for the owner's and the agent's alike."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from wakeful.config.fields import Duration, Interval, Page, Table, Variable
from wakeful.config.grants import Grant
from wakeful.config.times.when import fixed_moment
from wakeful.domain.events import Level

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_SUBJECTS = ("run", "url", "file", "process", "disk", "memory")
_GOES_WITH = {
    "select": ("url",),
    "json_path": ("url",),
    "above": ("url", "run", "disk", "memory"),
    "below": ("url", "run"),
    "changed": ("url", "run", "file"),
    "max_age": ("file",),
    "secrets": ("run",),
}


def _cron(typed: str) -> str:
    expression = _NICKNAMES.get(typed.strip().lower(), typed)
    fields = "five fields: minute, hour, day, month and weekday"
    if len(expression.split()) != 5:
        raise ValueError(f'{typed!r} needs {fields}, as in "0 9 * * 1-5"')
    try:
        next(CronSim(expression, datetime(2001, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f"{typed!r}: {str(error).lower()}; it has {fields}") from None
    except StopIteration:
        raise ValueError(f"{typed!r} never falls due") from None
    return expression


def _moment(value: object) -> datetime:
    with suppress(ValueError):
        if ":" in str(value) and (moment := datetime.fromisoformat(str(value))).year < 3000:
            return moment
    if (worded := fixed_moment(str(value))) and worded.year < 3000:
        return worded
    raise ValueError(f'{str(value)!r} is not a date with a time; write "2030-04-23 17:00"')


Text = Annotated[str, Field(pattern=r"\S", max_length=20_000)]
Command = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", max_length=20_000)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Timeout = Annotated[Duration, Field(gt=0)]


class _Routine(Table):
    line: Text | None = None
    """The line of `HEARTBEAT.md` that this covers, so that no turn is spent on that line."""
    secrets: tuple[Variable, ...] = ()
    """Variables from `.env` that the command in `run` gets."""

    def as_spec(self) -> dict[str, Any]:
        """Returns what was set, in a form that reads back the same."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def _given(self, *names: str) -> list[str]:
        values: dict[str, Any] = vars(self)
        return [n for n in names if values[n] not in (None, ()) and values[n] is not False]

    def _one_of(self, *names: str) -> str:
        if len(given := self._given(*names)) != 1:
            found = f"; it has {' and '.join(given)}" if given else ""
            raise ValueError(f"needs exactly one of {', '.join(names)}{found}")
        return given[0]


class CheckSettings(_Routine):
    run: Command | None = None
    """A shell command. The check fails if it exits with a status other than 0."""
    url: Page | None = None
    """An address to fetch. The check fails if the status after redirects is not 2xx."""
    file: Command | None = None
    """A file or folder, which is watched for a change unless `max_age` is set."""
    process: Text | None = None
    """The name of a process that must be running. With a space in it, it is looked for in whole
    command lines.
    """
    disk: Command | None = None
    """A path on the disk to watch. The check fails when over 90% is in use, or the percentage in
    `above`.
    """
    memory: StrictBool = False
    """Whether to watch the machine's memory. The check fails when over 90% is in use, or the
    percentage in `above`.
    """
    select: Text | None = None
    """A CSS selector for the part of the page at `url` to look at."""
    json_path: Text | None = None
    """The path of the part of the JSON at `url` to look at, such as `"items[0].price"`."""
    above: Number | None = None
    """The check fails when its number is above this."""
    below: Number | None = None
    """The check fails when its number is below this."""
    changed: StrictBool = False
    """Whether to report each change of the page, output or file. The first reading is the baseline.
    """
    max_age: Duration | None = None
    """The check fails when `file` is missing or older than this. A folder is as new as its newest
    entry.
    """
    every: Interval | None = None
    """How often the check runs. The default is `"5m"`, or `"off"` if a job names the check, or if
    the plan names a `run` or `file` check.
    """
    timeout: Timeout = 30
    """How long one run may take before it counts as a failure."""
    level: Level | None = None
    """The level of its events, unless one of your rules matches. The default is `"urgent"` for
    `disk`, `memory` and `process`, and otherwise `"normal"`.
    """
    note: Text | None = None
    """Text to put before that of its events."""

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        subject = self._one_of(*_SUBJECTS)
        for name in self._given(*_GOES_WITH):
            if subject not in _GOES_WITH[name]:
                raise ValueError(f"{name} goes with {' or '.join(_GOES_WITH[name])}")
        if self.select and self.json_path:
            raise ValueError("takes select or json_path, not both")
        if self.changed and self._given("above", "below", "max_age"):
            raise ValueError("watches either for a change or for a limit, not both")
        if self.health and self.above and not 1 <= self.above <= 100:
            raise ValueError("above is the percentage in use, such as 90")
        if self.above is not None and self.below is not None and self.below > self.above:
            raise ValueError("would always fail: every value is either above or below")
        return self

    @property
    def subject(self) -> str:
        return self._given(*_SUBJECTS)[0]

    @property
    def health(self) -> bool:
        return self.subject in ("disk", "memory", "process")

    @property
    def limited(self) -> bool:
        return bool(self._given("above", "below", "max_age"))

    @property
    def for_change(self) -> bool:
        """Says whether the check watches for a change.

        A file, or a part of a page, that has no limit can only be watched for a change.
        """
        return self.changed or (
            bool(self._given("file", "select", "json_path")) and not self.limited
        )


class JobSettings(_Routine):
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    """When the job runs, as five cron fields in your time zone, such as `"0 9 * * 1-5"`."""
    every: Annotated[Duration, Field(ge=1)] | None = None
    """The time between runs. An interval of whole days keeps its time of day when the clocks
    change.
    """
    at: Annotated[datetime, BeforeValidator(_moment)] | None = None
    """The one time at which the job runs, such as `"2030-04-23 17:00"`. With `every`, it is the
    first time.
    """
    prompt: Text | None = None
    """What the agent is to do, in a background turn."""
    run: Command | None = None
    """A shell command to run, with no model."""
    message: Text | None = None
    """Fixed text to send, like a reminder."""
    check: str | None = None
    """The name of a check. The job runs only if that check passes or has changed, and a prompt is
    shown its output.
    """
    unless: str | None = None
    """The name of a check. The job runs only if that check neither passes nor has changed."""
    silent: StrictBool | None = None
    """Whether the job's result is kept from you, unless it calls `notify` or starts to fail. The
    default is true if it runs more often than daily.
    """
    during_sleep: StrictBool = False
    """Whether a prompt runs during sleep too. It then reports in the digest."""
    grant: Grant | None = None
    """What the prompt's turn may do without asking you."""
    skill: str | None = None
    """The name of a skill for the prompt's turn, which also gets that skill's grant."""
    timeout: Timeout = 600
    """How long the command in `run` may take."""

    @model_validator(mode="after")
    def _says_when_and_what(self) -> Self:
        # With `every`, `at` is the first time.
        if self._given("cron", "every", "at") != ["every", "at"]:
            self._one_of("cron", "every", "at")
        self._one_of("prompt", "run", "message")
        if self.check and self.unless:
            raise ValueError("takes check or unless, not both")
        if (self.grant or self.skill) and not self.prompt:
            raise ValueError("a grant or a skill goes with a prompt")
        if self.message and self.silent:
            raise ValueError("a silent message would do nothing")
        return self

    @property
    def once(self) -> bool:
        return bool(self.at and not self.every)

    @property
    def gate(self) -> str | None:
        return self.check or self.unless
