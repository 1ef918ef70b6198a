"""Defines the commands that show what happens and what has happened."""

import re
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, time, timedelta
from time import monotonic
from typing import Any

import click

from wakeful.cli.common import (
    changing,
    for_this_agent,
    json_option,
    show,
    show_json,
    show_table,
    the_agent,
)
from wakeful.cli.console import the_console
from wakeful.cli.main import where
from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.events import Event, EventState
from wakeful.domain.spans import Span
from wakeful.domain.text import iso, moment, one_line, size, usd
from wakeful.domain.turns import Turn
from wakeful.policy.budget import day_of
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.reports import cost as spending
from wakeful.runtime.reports import transcript
from wakeful.runtime.reports import why as reasons
from wakeful.runtime.reports.events import gist, place_of
from wakeful.runtime.turns import briefing_log
from wakeful.store.databases.sqlite import rest_after
from wakeful.store.search.finding import ALWAYS, Wanted
from wakeful.store.search.terms import excerpt
from wakeful.store.timeline import PageCursor
from wakeful.store.transaction import Tx

_MOST_IN_DAEMON = 100
_FAR_BEHIND = 2000

limit_option = click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help="How many of the newest.  [default: 20; JSON: all]",
)


def _turn_number(typed: str) -> int:
    if not re.fullmatch(r"t?[1-9]\d{0,14}", str(typed)):
        raise ValueError(f"{typed!r} is not the number of a turn")
    return int(str(typed).removeprefix("t"))


search_option = click.option(
    "--search", "words", default="", metavar="WORDS", help="Only those with all these words."
)
day_option = click.option("--day", metavar="DAY", help="Only that day: 2026-06-10, or yesterday.")
before_option = click.option(
    "--before", type=click.IntRange(1, 10**15), metavar="N", help="Go on where a list was cut."
)


def _span(typed: str | None, tx: Tx, agent: Agent) -> Span:
    """Returns the day or days that were typed. A weekday or a date without a year is a past one."""
    if typed is None:
        return ALWAYS
    from wakeful.config.times.days import parse_days

    zone = agent.settings.zone
    today = datetime.fromtimestamp(tx.now, zone).date()
    first, last = parse_days(typed, today)
    if first > today and not re.search(r"tomorrow|next|\d{4}", typed.lower()):
        # The parser looks ahead, so it is asked again as of a week ago, or a year ago.
        back = 365 if re.search(r"\d", typed) else 7
        first, last = parse_days(typed, today - timedelta(back))
    start, end = (datetime.combine(day, time(12), zone).timestamp() for day in (first, last))
    return Span(day_of(start, zone).start, day_of(end, zone).end)


def _index_if_far_behind(agent: Agent) -> None:
    """Does a stopped daemon's indexing, as after an upgrade. Without it a search is only slower."""
    if agent.has_engine:
        return
    with agent.store.read() as tx:
        more = tx.search.is_behind(_FAR_BEHIND)
    if more:
        show("Indexing the history for searches. This is done once.", aside=True)
    with suppress(StoreError):
        while more:
            with agent.store.write() as tx:
                began = monotonic()
                more = tx.search.catch_up()
            rest_after(began)


def _say_cut(last: int) -> None:
    show(f"There are older ones. For those, use --before {last}", aside=True)


def _most(limit: int | None, as_json: bool) -> int | None:
    most = limit or (None if as_json else 20)
    if most is None or most > _MOST_IN_DAEMON:
        the_console().leave_daemon()
    return most


@click.command()
@click.argument("id", required=False)
@where
def why(id: str | None) -> None:
    """With no ID, it says what is waiting, what holds it up, and what the last turn did. ID is an
    event's id from `wakeful events`, or t and a number from `wakeful turns`.

    \b
    Examples:
      wakeful why
      wakeful why build-412
      wakeful why t12
    """
    agent = the_agent()
    with agent.store.read() as tx:
        show(for_this_agent(reasons.why(tx, agent, id), agent))


@click.command()
@json_option
@where
def cost(as_json: bool) -> None:
    agent = the_agent()
    with agent.store.read() as tx:
        if as_json:
            show_json(asdict(spending.cost(tx, agent)))
        else:
            show(spending.as_text(tx, agent))


@click.command()
@click.argument("id", required=False)
@search_option
@day_option
@click.option("--type", default="", help="Only that type, or with ci.* all that start with ci.")
@click.option("--turn", type=_turn_number, metavar="TURN", help="Only those that a turn had.")
@click.option(
    "--state",
    type=click.Choice([state.value for state in EventState]),
    help="Only those in that state.",
)
@click.option("--retry", is_flag=True, help="Try event ID again, or all that were set aside.")
@limit_option
@before_option
@json_option
@where
def events(
    id: str | None,
    words: str,
    day: str | None,
    type: str,
    turn: int | None,
    state: str | None,
    retry: bool,
    limit: int | None,
    before: int | None,
    as_json: bool,
) -> None:
    """An event is anything that reaches the agent: a message, a mail, an alert. One that keeps
    failing, or whose background turn you stop, is set aside until you retry it. If you stop the
    answer to a message, send the message again: it is set aside only if its turn was stuck or had
    not begun. With an ID, it shows that event in full. A search covers all days, and finds parts
    of words too.

    \b
    Examples:
      wakeful events --search "disk full"
      wakeful events --state set_aside
      wakeful events --retry
      wakeful events build-412
    """
    if (words or day or type or turn) and (id or retry):
        raise click.UsageError(
            "a search or a filter goes with neither ID nor --retry; put several words in quotes"
        )
    agent = the_agent()
    if retry:
        with changing(agent) as tx:
            answer = controls.retry(tx, agent, id)
        show(answer)
        return
    most = 1 if id else _most(limit, as_json)
    if words or type:
        _index_if_far_behind(agent)
    with agent.store.read() as tx:
        if not id:
            wanted = Wanted(
                words, _span(day, tx, agent), type, None, [state] if state else [], turn
            )
            found = tx.search.events(wanted, most and most + 1, place_of(tx, before))
        elif not (found := [event for event in [tx.inbox.get(id)] if event]):
            raise BadInput(f"there is no event {id!r}")
    shown = found[:most][::-1]
    if as_json or id:
        show_json([_event_record(event, agent) for event in shown])
    else:
        rows = [
            [
                *(moment(e.at, agent.settings.zone, tx.now), e.id, e.level, e.state),
                f"{one_line(e.type, 40)}: {gist(e, words, 60)}".removesuffix(": "),
            ]
            for e in shown
        ]
        show_table(["TIME", "ID", "LEVEL", "STATE", "EVENT"], rows, "No events.")
    if len(found) > len(shown):
        _say_cut(shown[0].seq)


def _event_record(event: Event, agent: Agent) -> dict[str, Any]:
    names = "id type text key data level source channel sender conversation outside quoted state"
    names += " triage moved reason"
    return {name: getattr(event, name) for name in names.split()} | {
        "at": iso(event.at, agent.settings.zone),
        "turn": event.turn,
    }


@click.command()
@click.argument("id", type=_turn_number, required=False)
@click.option(
    "--briefing", "briefed", is_flag=True, help="Print what the model was sent in turn ID."
)
@search_option
@day_option
@limit_option
@before_option
@json_option
@where
def turns(
    id: int | None,
    briefed: bool,
    words: str,
    day: str | None,
    limit: int | None,
    before: int | None,
    as_json: bool,
) -> None:
    """A turn is one run of the model, with its tool calls. With an ID, it shows each step of that
    turn.

    \b
    Example:
      wakeful turns 12
    """
    if id and (words or day):
        raise click.UsageError("a search or a filter does not go with ID")
    if briefed and not id:
        raise click.UsageError("--briefing needs the ID of a turn")
    agent, most = the_agent(), 1 if id else _most(limit, as_json)
    if words:
        _index_if_far_behind(agent)
    with agent.store.read() as tx:
        if id:
            latest = [_the_turn(tx, id)]
        else:
            place = PageCursor(_the_turn(tx, before).started_at, before) if before else None
            latest = tx.search.turns(Wanted(words, _span(day, tx, agent)), most and most + 1, place)
        found = latest[:most][::-1]
        records = [_turn_record(tx, turn, agent) for turn in found]
        if id:
            records[0]["calls"] = [asdict(call) for call in tx.calls.of_turns([id])]
            records[0]["events"] = transcript.events(tx, agent, found[0])
            story = reasons.why(tx, agent, f"t{id}")
            if briefed:
                records[0]["briefings"] = tx.briefings.of_turn(id)
    if as_json:
        show_json(records)
    elif briefed:
        show("\n\n".join(records[0]["briefings"]) or briefing_log.NONE_KEPT)
    elif id:
        show(story)
        show(f"\n{transcript.as_text(records[0]['events'])}")
    else:
        rows = [
            [
                *(r["id"], moment(turn.started_at, agent.settings.zone, tx.now), r["cause"]),
                *(["?"] * 4 if turn.is_lost else _usage_cells(r)),
                *(r["state"], excerpt([r["asked"]], words, 40)),
            ]
            for turn, r in zip(found, records, strict=True)
        ]
        show_table(
            ["ID", "TIME", "CAUSE", "TOOK", "IN", "OUT", "COST", "OUTCOME", "ASKED"],
            rows,
            "No turns.",
        )
    if len(latest) > len(found):
        _say_cut(found[0].id)


def _the_turn(tx: Tx, number: int) -> Turn:
    if not (turn := tx.turns.get(number)):
        raise BadInput(f"there is no turn {number}")
    return turn


def _usage_cells(record: dict[str, Any]) -> list[str | int]:
    unsure = [name for name in ("estimated", "reserved") if record[name]]
    took, cost = f"{record['duration_seconds']:.1f}s", " ".join([usd(record["cost_usd"]), *unsure])
    return [took, record["prompt_tokens"], record["output_tokens"], cost]


def _turn_record(tx: Tx, turn: Turn, agent: Agent) -> dict[str, Any]:
    spent = tx.ledger.of_turn(turn.id)
    unended = "running" if turn.outcome or agent.has_engine else "cut_off"
    record = {
        "id": turn.id,
        "at": iso(turn.started_at, agent.settings.zone),
        "lane": turn.lane,
        "cause": turn.cause,
        "asked": agent.secrets.redact(tx.inbox.question_of(turn)),
        "model": turn.model,
        "duration_seconds": round((turn.ended_at or tx.now) - turn.started_at, 3),
        "requests": spent.requests,
        "prompt_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "output_bytes": size(turn.summary),
        "cost_usd": round(spent.usd, 9),
        "estimated": spent.estimated_usd > 0,
        "reserved": spent.reserved_usd > 0,
        "exposed": turn.exposed,
        "outcome": turn.outcome or unended,
        "state": turn.state if turn.outcome else unended,
        "detail": turn.detail,
    }
    if turn.is_lost:
        unknown = ("duration_seconds", "requests", "prompt_tokens", "output_tokens", "cost_usd")
        return record | dict.fromkeys((*unknown, "output_bytes", "exposed"))
    return record
