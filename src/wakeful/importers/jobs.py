"""Turns another system's job into a table of wakeful.toml."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from wakeful.config.fields import machine_zone
from wakeful.domain.errors import BadInput
from wakeful.importers.found import Job
from wakeful.importers.source import OFF
from wakeful.importers.standing_files import MAGIC


def slug(job: Job) -> str:
    names = (re.sub(r"[^a-z0-9]+", "-", n.lower())[:32].strip("-") for n in (job.name, job.id))
    return next(filter(None, names), "job")


def as_table(
    job: Job, zone: ZoneInfo, skills: Collection[str], now: datetime
) -> tuple[dict[str, Any], str]:
    """Returns the job's table, and a remark for the owner if there is one.

    It raises the reason if the job cannot be carried over.
    """
    if job.obstacle or not job.enabled:
        raise BadInput(job.obstacle or OFF)
    if missing := [name for name in job.skills if name not in skills]:
        raise BadInput(f"it needs the skill {missing[0]}, which was not carried over")
    table: dict[str, Any] = {}
    remark = ""
    if job.at:
        if job.at <= now:
            raise BadInput("its time has passed")
        table["at"] = job.at.astimezone(zone).isoformat(" ", "seconds")
    elif job.cron:
        table["cron"], remark = _cron(job.cron, job.zone or machine_zone(), zone, now)
    elif (seconds := round(job.every_seconds)) > 0:
        units = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
        table["every"] = next(f"{seconds // n}{unit}" for n, unit in units if not seconds % n)
    else:
        raise BadInput("Wakeful has no such kind of schedule")
    # The first skill becomes the job's own, so a prompt need name only the others.
    named = job.skills[1:] if job.prompt else job.skills
    follow = [f"Follow skills/{name}/SKILL.md." for name in named]
    table["prompt"] = "\n".join([job.prompt, *follow]).strip()
    # Stated, since by default a frequent job would stop sending its answer.
    table["silent"] = job.silent or bool(MAGIC.search(job.prompt))
    return table | ({"skill": job.skills[0]} if job.skills else {}), remark


def _cron(typed: str, theirs: str, zone: ZoneInfo, now: datetime) -> tuple[str, str]:
    """Returns the cron line for the agent's zone, and a remark if it changed.

    A job has no zone of its own here, so its hours are moved to the agent's.
    """
    fields = typed.split()
    try:
        other = ZoneInfo(theirs)
    except (KeyError, ValueError, OSError):
        raise BadInput(f"{theirs!r} is not a time zone") from None
    gaps = [_gap(now + timedelta(days=day), other, zone) for day in range(366)]
    if len(fields) != 5 or not any(gaps) or (fields[1:] == ["*"] * 4 and not gaps[0] % 60):
        return " ".join(fields), ""
    moved = _moved(fields, gaps[0], now)
    if not moved:
        raise BadInput(f'"{typed}" in {theirs} is no single cron line in {zone.key}')
    remark = f'"{typed}" in {theirs} became "{moved}" in {zone.key}'
    if len(set(gaps)) > 1:
        remark += "; their clocks change apart, so it is off for part of the year"
    return moved, remark


def _gap(at: datetime, theirs: ZoneInfo, ours: ZoneInfo) -> int:
    here, there = (at.astimezone(zone).replace(tzinfo=None) for zone in (ours, theirs))
    return (here - there) // timedelta(minutes=1)


def _moved(fields: list[str], by_minutes: int, now: datetime) -> str | None:
    try:
        cron = CronSim(" ".join(fields), now)
    except CronSimError:
        return " ".join(fields)
    starts = [hour * 60 + minute + by_minutes for hour in cron.hours for minute in cron.minutes]
    minutes, hours = {at % 60 for at in starts}, {at // 60 % 24 for at in starts}
    days, rest = {at // 1440 for at in starts}, fields[2:]
    if len(minutes) * len(hours) != len(starts):
        return None
    if days != {0} and rest != ["*"] * 3:
        weekdays = [day for day in cron.weekdays if isinstance(day, int)]
        if len(days) > 1 or rest[:2] != ["*"] * 2 or len(weekdays) < len(cron.weekdays):
            return None
        rest[2] = _listed({(day + min(days)) % 7 for day in weekdays})
    minute = _listed(minutes) if by_minutes % 60 else fields[0]
    return " ".join([minute, "*" if len(hours) == 24 else _listed(hours), *rest])


def _listed(numbers: set[int]) -> str:
    return ",".join(map(str, sorted(numbers)))
