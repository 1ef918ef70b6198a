"""Defines the settings of autonomous turns: their limits, their causes and the drives."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from wakeful.config.fields import Count, Duration, Fraction, Named, Table, Within
from wakeful.config.spelling import did_you_mean

Level = Annotated[Fraction, Field(gt=0)]
Positive = Annotated[Duration, Field(gt=0)]


class Causes(Table):
    elapsed: StrictBool = True
    """Whether a turn starts after `elapsed_min` to `elapsed_max`, if `HEARTBEAT.md` has an unticked
    line that no check or job covers.
    """
    drives: StrictBool = True
    """Whether a turn starts when a drive reaches its `threshold`."""
    impulses: StrictBool = True
    """Whether a turn starts when events raise a drive by its `impulse` within 10 minutes."""
    conflicts: StrictBool = True
    """Whether a turn starts when two opposed drives have both reached `autonomy.conflict`."""
    desires: StrictBool = True
    """Whether a turn starts when a desire reaches `autonomy.urgency`."""
    noise: StrictBool = False
    """Whether a turn starts every 2 to 6 hours, with a random line from the agent's memory."""


class AutonomySettings(Table):
    enabled: StrictBool = True
    """Whether the agent takes autonomous turns at all. Turns for messages, events, jobs and the
    plan are not affected.
    """
    min_gap: Duration = 600
    """The shortest time from the end of one autonomous turn to the start of the next."""
    max_per_hour: Annotated[Count, Field(le=3600)] = 4
    """The most autonomous turns in any hour."""
    max_messages: Count = 2
    """The most messages to you in one autonomous turn. Asking for an approval counts as one."""
    max_rounds: Annotated[Count, Field(ge=1, le=100)] = 1
    """The most rounds in one autonomous turn. A round ends when the model answers without calling a
    tool.
    """
    silence: Duration = 120
    """How long an autonomous turn waits after your last message or its answer. Commands do not
    count.
    """
    max_time: Positive = 1200
    """How long all the rounds of a turn may take together."""
    round_messages: Count | None = None
    """The most messages to you in one round. By default it is `max_messages`."""
    extra_steps: Annotated[Count, Field(ge=1, le=40)] = 10
    """The most steps in each round after the first, which has 40."""
    elapsed_min: Positive = 1200
    """The shortest wait before a turn for the cause `elapsed`."""
    elapsed_max: Positive = 2700
    """The longest wait before a turn for the cause `elapsed`."""
    conflict: Level = 0.6
    """The level that two opposed drives must both reach to start a turn."""
    urgency: Level = 0.72
    """The urgency that a desire must reach to start a turn."""
    causes: Causes = Causes()
    """A switch for each cause of autonomous turns."""

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.elapsed_min > self.elapsed_max:
            given = "elapsed_max" if "elapsed_max" in self.model_fields_set else "elapsed_min"
            raise Within("elapsed_min cannot be longer than elapsed_max", given)
        return self


class DriveSettings(Table):
    about: Annotated[str, Field(max_length=1000)] = ""
    """What the agent is told that the drive wants."""
    rise: Positive | None = None
    """How long the drive takes to rise from 0 to its threshold. Without it, only events raise the
    drive.
    """
    threshold: Level = 0.72
    """The level at which the drive starts a turn."""
    events: dict[str, Annotated[float, Field(ge=-1, le=1, strict=True)]] = Field(
        default_factory=dict
    )
    """What an event adds to the drive, from -1 to 1, by the first glob that matches its type. Your
    messages have the type `message`.
    """
    impulse: Level = 0.3
    """The rise within 10 minutes that starts a turn at once."""
    cooldown: Duration = 1800
    """How long after such a turn the drive has no further impulse."""
    opposes: str | None = None
    """The name of another drive that this one conflicts with."""

    @model_validator(mode="after")
    def _can_rise(self) -> Self:
        if not self.rise and not any(step > 0 for step in self.events.values()):
            raise ValueError('would never rise; give it rise = "1d", or events that raise it')
        return self


def _opponents_exist(drives: dict[str, DriveSettings]) -> dict[str, DriveSettings]:
    for name, drive in drives.items():
        others = [other for other in drives if other != name]
        if drive.opposes is not None and drive.opposes not in others:
            problem = f"there is no other drive {drive.opposes!r}"
            if hint := did_you_mean(drive.opposes, others):
                problem += f"; {hint}"
            raise Within(problem, name, "opposes")
    return drives


Drives = Annotated[Named[DriveSettings], AfterValidator(_opponents_exist)]
