"""Defines the settings of one calendar."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from wakeful.config.fields import Duration, Page, Table, Variable, Within

UNNAMED = "calendar"
"""The name of the calendar that the table `[calendar]` sets."""


def title_of(name: str) -> str:
    return "The calendar" if name == UNNAMED else f"The calendar {name}"


class CalendarSettings(Table):
    source: str | None = None
    """The path or URL of an iCalendar file."""
    caldav: Page | None = None
    """The address of a CalDAV account."""
    user: str | None = None
    """The name to log in with. It needs `password_env`."""
    source_env: Variable | None = None
    """The variable that holds the file's URL, if the URL is a secret."""
    password_env: Variable | None = None
    """The variable that holds the password."""
    collection: str | None = None
    """The name of the calendar, if the CalDAV account has several."""
    email: str | None = None
    """Your address in invitations, so that events which you declined do not count."""
    all_day: StrictBool = False
    """Whether all-day events count as meetings."""
    meetings: StrictBool = True
    """Whether the calendar's events count as your meetings. Write false for one that the agent only
    reads, such as a partner's.
    """
    every: Annotated[Duration, Field(ge=1)] = 300
    """How often the calendar is read for meetings."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if sum(map(bool, (self.source, self.source_env, self.caldav))) != 1:
            raise ValueError("needs either source (a file or URL), source_env or caldav")
        if self.caldav and "@" in self.caldav.split("/")[2]:
            raise Within("must hold no password; give user and password_env", "caldav")
        if bool(self.user) != bool(self.password_env):
            raise ValueError("needs both user and password_env, or neither")
        if self.collection and not self.caldav:
            raise Within("names a calendar of a CalDAV account, so it needs caldav", "collection")
        return self

    @property
    def secret_names(self) -> list[str]:
        return [name for name in (self.source_env, self.password_env) if name]
