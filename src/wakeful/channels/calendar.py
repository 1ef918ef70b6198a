"""Reads when the owner is busy from an iCalendar file or URL."""

import asyncio
import os
from datetime import date, datetime, time, tzinfo
from hashlib import sha256
from pathlib import Path
from typing import Any

from wakeful.config.settings import CalendarSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.text import one_line
from wakeful.policy.attention import Span, joined

MAX_BYTES = 25_000_000
_TOO_LARGE = "it is over the limit of 25 MB"
_FETCH_SECONDS = 20
_DAY = 86400
_DAYS_AHEAD = 7


class Calendar:
    """Its errors never name the URL, which is often a secret."""

    def __init__(self, settings: CalendarSettings, source: str | None, home: Path, zone: tzinfo):
        self.every = settings.every
        self._settings = settings
        self._source = source
        self._home = home
        self._zone = zone
        self._last: tuple[object, list[Span]] = (None, [])

    async def busy(self, now: float) -> list[Span]:
        data = await self._load()
        # Years of meetings take seconds to read, and rarely change.
        version = (sha256(data).digest(), now // _DAY)
        if version != self._last[0]:
            spans = await asyncio.to_thread(busy_spans, data, self._settings, self._zone, now)
            self._last = (version, spans)
        return self._last[1]

    async def _load(self) -> bytes:
        if not self._source:
            raise BadInput(f"add {self._settings.source_env}=... to .env in the Wakeful home")
        if "://" in self._source:
            return await _fetch(self._source.replace("webcal://", "https://", 1))
        path = self._home / os.path.expanduser(self._source)
        try:
            if path.stat().st_size > MAX_BYTES:
                raise BadInput(_TOO_LARGE)
            return path.read_bytes()
        except OSError as error:
            raise BadInput(f"{error.strerror}: {path}") from None


async def _fetch(url: str) -> bytes:
    import httpx2

    data = bytearray()
    try:
        async with (
            asyncio.timeout(_FETCH_SECONDS),
            httpx2.AsyncClient(follow_redirects=True, timeout=None) as client,
            client.stream("GET", url) as response,
        ):
            if not response.is_success:
                raise BadInput(f"its server answered HTTP {response.status_code}; check the URL")
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    raise BadInput(_TOO_LARGE)
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        raise BadInput(f"its server cannot be reached ({type(error).__name__})") from None
    return bytes(data)


def busy_spans(data: bytes, settings: CalendarSettings, zone: tzinfo, now: float) -> list[Span]:
    """The busy times from yesterday to a week ahead, with those that touch made one."""
    import icalendar
    import recurring_ical_events

    text = data.decode("utf-8-sig", errors="replace").strip()
    if not text.upper().startswith("BEGIN:VCALENDAR"):
        raise BadInput("it is not iCalendar in UTF-8, which starts with BEGIN:VCALENDAR")
    start, end = (datetime.fromtimestamp(now + days * _DAY, zone) for days in (-1, _DAYS_AHEAD))
    try:
        # As bytes: the library takes a short string for a path.
        calendar = icalendar.Calendar.from_ical(text.encode())
        for event in calendar.walk("VEVENT"):
            _check(event, start)
        return joined(
            (_instant(event["DTSTART"].dt, zone), _instant(event["DTEND"].dt, zone))
            for event in recurring_ical_events.of(calendar).between(start, end)
            if _is_busy(event, settings)
        )
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise BadInput(f"it is not valid iCalendar: {one_line(str(error), 160)}") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check(event: Any, since: datetime) -> None:
    """Refuses what the libraries would misread in silence, or never finish expanding."""
    name = f"the event {one_line(str(event.get('SUMMARY', event.get('UID', ''))), 60)!r}"
    for field, problem in event.errors:
        if field in ("DTSTART", "DTEND", "DURATION", "RRULE", "EXDATE", "RECURRENCE-ID"):
            raise BadInput(f"{name} has a bad {field}: {one_line(problem)}")
    if "DTSTART" not in event:
        raise BadInput(f"{name} has no DTSTART")
    start = event["DTSTART"]
    unplaced = "TZID" in start.params and isinstance(start.dt, datetime) and not start.dt.tzinfo
    if unplaced and ("RRULE" in event or start.dt.date() >= since.date()):
        raise BadInput(f"{name} is in the unknown time zone {one_line(start.params['TZID'])!r}")
    for rule in _listed(event.get("RRULE", [])):
        if {"SECONDLY", "MINUTELY"} & set(rule.get("FREQ", [])):
            raise BadInput(f"{name} repeats more often than the limit of once an hour")


def _is_busy(event: Any, settings: CalendarSettings) -> bool:
    owner = f"mailto:{settings.email}".lower()
    declined = any(
        str(attendee).lower() == owner and attendee.params.get("PARTSTAT", "").upper() == "DECLINED"
        for attendee in _listed(event.get("ATTENDEE", []))
    )
    return not (
        declined
        or str(event.get("STATUS")).upper() == "CANCELLED"
        or str(event.get("TRANSP")).upper() == "TRANSPARENT"
        or not (settings.all_day or isinstance(event["DTSTART"].dt, datetime))
    )


def _instant(moment: date, zone: tzinfo) -> float:
    """Dates and floating times are the owner's."""
    exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return (exact if exact.tzinfo else exact.replace(tzinfo=zone)).timestamp()
