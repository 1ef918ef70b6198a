"""Defines the settings of autonomous turns: their limits, their causes and the drives."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from wakeful.config.fields import Count, Duration, Fraction, Named, Table, Within
from wakeful.config.spelling import did_you_mean

Level = Annotated[Fraction, Field(gt=0)]
Positive = Annotated[Duration, Field(gt=0)]


class Causes(Table):
    elapsed: StrictBool = True
    drives: StrictBool = True
    impulses: StrictBool = True
    conflicts: StrictBool = True
    desires: StrictBool = True
    noise: StrictBool = False


class AutonomySettings(Table):
    enabled: StrictBool = True
    min_gap: Duration = 600
    max_per_hour: Annotated[Count, Field(le=3600)] = 4
    max_messages: Count = 2
    max_rounds: Annotated[Count, Field(ge=1, le=100)] = 1
    silence: Duration = 120
    max_time: Positive = 1200
    round_messages: Count | None = None
    extra_steps: Annotated[Count, Field(ge=1, le=40)] = 10
    elapsed_min: Positive = 1200
    elapsed_max: Positive = 2700
    conflict: Level = 0.6
    urgency: Level = 0.72
    causes: Causes = Causes()

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.elapsed_min > self.elapsed_max:
            given = "elapsed_max" if "elapsed_max" in self.model_fields_set else "elapsed_min"
            raise Within("elapsed_min cannot be longer than elapsed_max", given)
        return self


class DriveSettings(Table):
    about: Annotated[str, Field(max_length=1000)] = ""
    rise: Positive | None = None
    """It takes this long from nothing to its threshold. With None, only events raise it."""
    threshold: Level = 0.72
    events: dict[str, Annotated[float, Field(ge=-1, le=1, strict=True)]] = Field(
        default_factory=dict
    )
    impulse: Level = 0.3
    cooldown: Duration = 1800
    opposes: str | None = None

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
