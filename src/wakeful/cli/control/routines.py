"""The `checks` and `jobs` commands."""

import asyncio
from typing import Any

import click

from wakeful.cli.common import changing, json_option, show, show_json, show_table, the_agent
from wakeful.cli.main import where
from wakeful.config.routines import CheckSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.routines import RoutineKind
from wakeful.domain.text import one_line
from wakeful.runtime.process import lock
from wakeful.runtime.work import routines
from wakeful.tools import routine_book


def _records(kind: RoutineKind) -> list[dict[str, Any]]:
    agent = the_agent()
    with agent.store.write() as tx:
        routines.sync_from_outside(tx, agent)
        return [routines.record(one, agent) for one in tx.routines.all() if one.kind is kind]


def _show(kind: RoutineKind, as_json: bool) -> None:
    records = _records(kind)
    if as_json:
        show_json(records)
        return
    rows = []
    for record in records:
        state = {True: "ok", False: "FAILS", None: ""}[record.get("ok")]
        last = f"{state} {record.get('result') or record.get('error') or ''}"
        next_run = (record["next_run"] or "-")[:16].replace("T", " ")
        what = one_line(record["what"], 50)
        rows.append([record["name"], record["when"], next_run, what, one_line(last, 60)])
    show_table(["NAME", "RUNS", "NEXT", "WHAT", "LAST"], rows, f"No {kind}s.")


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def checks(context: click.Context, as_json: bool) -> None:
    if not context.invoked_subcommand:
        _show(RoutineKind.CHECK, as_json)


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def jobs(context: click.Context, as_json: bool) -> None:
    if not context.invoked_subcommand:
        _show(RoutineKind.JOB, as_json)


@checks.command("run")
@click.argument("name")
@where
@click.pass_context
def run_check(context: click.Context, name: str) -> None:
    """Try a check as it is saved, and print what it finds. Makes no event; exits 1 if it fails."""
    agent = the_agent(as_saved=True)
    check, private = agent.settings.checks.get(name), True
    with agent.store.read() as tx:
        watch = tx.routines.get(RoutineKind.CHECK, name)
    if not check and watch and not watch.configured:
        check, private = CheckSettings.model_validate(watch.spec), watch.private
    if not check:
        raise BadInput(f"there is no check {name!r}; `wakeful checks` lists them")
    reading = asyncio.run(agent.prober.read(check, private=private))
    show(f"{'ok' if reading.ok else 'FAILS'}: {reading.text}".removesuffix(": "))
    context.exit(0 if reading.ok else 1)


@jobs.command("run")
@click.argument("name")
@where
def run_job(name: str) -> None:
    """Make a job due now."""
    with changing(agent := the_agent()) as tx:
        routines.sync_from_outside(tx, agent)
        routines.run_now(tx, name)
    down = " It runs with the next `wakeful run`." * (not lock.running(agent.home))
    show(f"{name} is due now.{down}")


@click.command()
@click.argument("name")
@where
def cancel(name: str) -> None:
    """Cancel a reminder, job, watch or pending work that the agent or /remind set."""
    with changing(agent := the_agent()) as tx:
        routines.sync_from_outside(tx, agent)
        answer = routine_book.cancel(tx, name)
    show(answer)


checks.add_command(cancel)
jobs.add_command(cancel)
