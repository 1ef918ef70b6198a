"""Defines the `checks` and `jobs` commands."""

import asyncio

import click

from wakeful.cli.common import (
    changing,
    json_option,
    show,
    show_json,
    show_table,
    the_agent,
    time_cell,
)
from wakeful.cli.main import where
from wakeful.config.routines import CheckSettings
from wakeful.domain.errors import BadInput
from wakeful.domain.routines import RoutineKind
from wakeful.domain.text import one_line
from wakeful.policy.checks import comparable
from wakeful.runtime.controls import jobs as job_controls
from wakeful.runtime.process import lock
from wakeful.runtime.reports import routines as routine_report
from wakeful.runtime.work import commands, routines
from wakeful.tools import routine_book


def _show(kind: RoutineKind, as_json: bool) -> None:
    agent = the_agent()
    zone = agent.settings.zone
    routines.sync_from_outside(agent)
    with agent.store.read() as tx:
        reports = routine_report.of_kind(tx, agent, kind)
    if as_json:
        show_json([report.as_json(zone) for report in reports])
        return
    rows = []
    for report in reports:
        state = {True: "ok", False: "FAILS", None: ""}[report.ok]
        if report.past_limit:
            state = "PAST LIMIT"
        last = one_line(f"{state} {report.result or report.error or ''}", 60)
        next_run = time_cell(report.next_at, zone)
        rows.append([report.name, report.how_often, next_run, one_line(report.what, 50), last])
    show_table(["NAME", "RUNS", "NEXT", "WHAT", "LAST"], rows, f"No {kind}s.")


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def checks(context: click.Context, as_json: bool) -> None:
    """A check looks at something on a schedule, with no model, and makes an event when the result
    changes. A watch is a check that the agent set for you. To add one, ask the agent or edit
    wakeful.toml.
    """
    if not context.invoked_subcommand:
        _show(RoutineKind.CHECK, as_json)


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def jobs(context: click.Context, as_json: bool) -> None:
    """A job runs a prompt or a command on a schedule, and a reminder sends you a fixed text. To add
    one, ask the agent, use /remind in a chat, or edit wakeful.toml.
    """
    if not context.invoked_subcommand:
        _show(RoutineKind.JOB, as_json)


@checks.command("run")
@click.argument("name")
@where
@click.pass_context
def run_check(context: click.Context, name: str) -> None:
    """Try a check now, and print what it finds.

    It makes no event, and exits 1 if the check fails.

    \b
    Example:
      wakeful checks run disk
    """
    agent = the_agent(as_saved=True)
    check, private = agent.settings.checks.get(name), True
    with agent.store.read() as tx:
        watch = tx.routines.get(RoutineKind.CHECK, name)
    if not check and watch and not watch.configured:
        check, private = CheckSettings.model_validate(watch.spec), watch.private
    if not check:
        raise BadInput(f"there is no check {name!r}; `wakeful checks` lists them")
    own = watch if watch and not watch.configured else None
    if asyncio.run(commands.is_held(agent, f"check:{name}", check.run, own)):
        raise BadInput(f"{commands.HELD.text}; read it, and then run `wakeful approvals unmark`")
    reading = asyncio.run(agent.prober.read(check, private=private))
    if watch and CheckSettings.model_validate(watch.spec) == check:
        reading = comparable(watch.memo, reading)
    show(f"{'ok' if reading.ok else 'FAILS'}: {reading.text}".removesuffix(": "))
    context.exit(0 if reading.ok else 1)


@jobs.command("run")
@click.argument("name")
@where
def run_job(name: str) -> None:
    """Run a job now, without waiting for its time or for the end of a sleep.

    \b
    Example:
      wakeful jobs run morning-brief
    """
    routines.sync_from_outside(agent := the_agent())
    with changing(agent) as tx:
        answer = job_controls.run(tx, agent, name)
    down = "" if lock.running(agent.home) else f" It runs with the next `wakeful {agent.starter}`."
    show(f"{answer}{down}")


@click.command()
@click.argument("name")
@where
def cancel(name: str) -> None:
    """Cancel a reminder, job, watch or unfinished work.

    NAME is the name in the list. One that is set in wakeful.toml has to be removed there.

    \b
    Example:
      wakeful jobs cancel r1
    """
    routines.sync_from_outside(agent := the_agent())
    with changing(agent) as tx:
        answer = routine_book.cancel(tx, name)
    show(answer)


checks.add_command(cancel)
jobs.add_command(cancel)
