"""Defines the commands that show what happens and what has happened."""

import re
from dataclasses import asdict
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
from wakeful.domain.errors import BadInput
from wakeful.domain.events import Event, EventState
from wakeful.domain.text import iso, moment, one_line, size, usd
from wakeful.domain.turns import Turn
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.reports import cost as spending
from wakeful.runtime.reports import transcript
from wakeful.runtime.reports import why as reasons
from wakeful.runtime.turns import briefing_log
from wakeful.store.transaction import Tx

_MOST_IN_DAEMON = 100

limit_option = click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help="How many of the newest.  [default: 20; JSON: all]",
)


def _turn_number(typed: str) -> int:
    if not re.fullmatch(r"t?[1-9]\d{0,14}", str(typed)):
        raise ValueError(f"{typed!r} is not the number of a turn")
    return int(str(typed).removeprefix("t"))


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
@click.option(
    "--state",
    "wanted",
    type=click.Choice([state.value for state in EventState]),
    help="List only these.",
)
@click.option("--retry", is_flag=True, help="Try event ID again, or all that were set aside.")
@limit_option
@json_option
@where
def events(
    id: str | None, wanted: str | None, retry: bool, limit: int | None, as_json: bool
) -> None:
    """An event is anything that reaches the agent: a message, a mail, an alert. One that keeps
    failing, or that you stop, is set aside until you retry it. With an ID, it shows that event in
    full.

    \b
    Examples:
      wakeful events --state set_aside
      wakeful events --retry
      wakeful events build-412
    """
    agent = the_agent()
    if retry:
        with changing(agent) as tx:
            answer = controls.retry(tx, agent, id)
        show(answer)
        return
    with agent.store.read() as tx:
        if not id:
            only = EventState(wanted) if wanted else None
            found = tx.inbox.page(_most(limit, as_json), state=only)[::-1]
        elif not (found := [event for event in [tx.inbox.get(id)] if event]):
            raise BadInput(f"there is no event {id!r}")
    if as_json or id:
        show_json([_event_record(event, agent) for event in found])
        return
    rows = [
        [
            moment(e.at, agent.settings.zone, tx.now),
            e.id,
            e.level,
            e.state,
            one_line(f"{e.type}: {e.text or e.quoted}".removesuffix(": "), 60),
        ]
        for e in found
    ]
    show_table(["TIME", "ID", "LEVEL", "STATE", "EVENT"], rows, "No events.")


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
@limit_option
@json_option
@where
def turns(id: int | None, briefed: bool, limit: int | None, as_json: bool) -> None:
    """A turn is one run of the model, with its tool calls. With an ID, it shows each step of that
    turn.

    \b
    Example:
      wakeful turns 12
    """
    if briefed and not id:
        raise click.UsageError("--briefing needs the ID of a turn")
    agent = the_agent()
    with agent.store.read() as tx:
        if not id:
            found = tx.turns.latest(_most(limit, as_json))[::-1]
        elif not (found := [turn for turn in [tx.turns.get(id)] if turn]):
            raise BadInput(f"there is no turn {id}")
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
                *(f"{r['duration_seconds']:.1f}s", r["prompt_tokens"], r["output_tokens"]),
                *(usd(r["cost_usd"]), r["outcome"]),
            ]
            for turn, r in zip(found, records, strict=True)
        ]
        show_table(
            ["ID", "TIME", "CAUSE", "TOOK", "IN", "OUT", "COST", "OUTCOME"], rows, "No turns."
        )


def _turn_record(tx: Tx, turn: Turn, agent: Agent) -> dict[str, Any]:
    spent = tx.ledger.of_turn(turn.id)
    return {
        "id": turn.id,
        "at": iso(turn.started_at, agent.settings.zone),
        "lane": turn.lane,
        "cause": turn.cause,
        "model": turn.model,
        "duration_seconds": round((turn.ended_at or tx.now) - turn.started_at, 3),
        "requests": spent.requests,
        "prompt_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "output_bytes": size(turn.summary),
        "cost_usd": round(spent.usd, 9),
        "estimated": spent.estimated_usd > 0,
        "exposed": turn.exposed,
        "outcome": turn.outcome or ("running" if agent.has_engine else "cut_off"),
        "detail": turn.detail,
    }
