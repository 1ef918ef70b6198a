"""Reads the parameters of a view, and names the type of its answer."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

from wakeful.domain.errors import BadInput
from wakeful.policy.budget import Day, day_of
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx

Query = Mapping[str, str]
Json = dict[str, Any]


def number(query: Query, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", query.get(name, "")):
        raise BadInput(f"{name} needs a whole number")
    return int(query[name])


def one_of(query: Query, name: str, choices: Sequence[str]) -> str:
    """Returns the choice that the query names, or an empty string if it names none."""
    if (chosen := query.get(name, "")) and chosen not in choices:
        raise BadInput(f"{name} is one of {', '.join(dict.fromkeys(choices))}")
    return chosen


def the_day(tx: Tx, agent: Agent, query: Query) -> Day:
    """Returns the day that the query names, or today."""
    zone = agent.settings.zone
    if not query.get("day"):
        return day_of(tx.now, zone)
    try:
        noon = datetime.combine(date.fromisoformat(query["day"]), time(12), zone)
        return day_of(min(max(noon.timestamp(), 0), tx.now), zone)
    except (ValueError, OverflowError):
        raise BadInput("day needs a date, such as 2026-06-10") from None
