"""Defines the `plan` and `busy` commands."""

import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo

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
from wakeful.cli.control.routines import cancel
from wakeful.cli.main import where
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count, one_line, span
from wakeful.runtime.process import lock
from wakeful.runtime.reports import plan as plan_report
from wakeful.runtime.work.plan import folding
from wakeful.workspace.busy import BusyLock

_HOLD_SECONDS = 1


def _row(report: plan_report.TaskReport, zone: tzinfo) -> list[str]:
    task = report.task
    return [
        report.state,
        span(task.every) if task and task.every else "once",
        "now" if report.state == "due" else time_cell(report.next_at, zone),
        f"{task.file}:{task.line}" if task else report.key,
        one_line(report.title),
    ]


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def plan(context: click.Context, as_json: bool) -> None:
    """The tasks are the lines of PLAN.md, among the agent's files; edit that file to change them. A
    line that cannot be read is named on standard error.
    """
    if context.invoked_subcommand:
        return
    agent = the_agent()
    with agent.store.read() as tx:
        found = agent.plan_files.read(tx.now)
        reports = plan_report.tasks(tx, found)
    zone = agent.settings.zone
    if as_json:
        show_json([report.as_json(zone) for report in reports])
    else:
        rows = [_row(report, zone) for report in reports]
        empty = f"No tasks were read. Write `- [ ] A task` in {agent.workspace.root}/PLAN.md"
        show_table(["STATE", "EVERY", "NEXT", "WHERE", "TASK"], rows, empty)
    for problem in found.problems:
        show(str(problem), aside=True)


@plan.command()
@click.argument("name", nargs=-1)
@where
def fold(name: tuple[str, ...]) -> None:
    """Move a section of PLAN.md to wiki/, to keep the plan short.

    NAME is the section's heading. With no NAME, it moves every section that has no open one-off
    task.

    \b
    Example:
      wakeful plan fold Errands
    """
    agent = the_agent()
    show(folding.fold(agent, " ".join(name)))
    lock.nudge(agent.home, agent.name)


@plan.command()
@click.argument("name", nargs=-1)
@where
def unfold(name: tuple[str, ...]) -> None:
    """Bring a folded section back into PLAN.md.

    With no NAME, it brings back all of them.

    \b
    Example:
      wakeful plan unfold Errands
    """
    agent = the_agent()
    show(folding.unfold(agent, " ".join(name)))
    lock.nudge(agent.home, agent.name)


@plan.command()
@where
def retry() -> None:
    """Let failing, blocked and stopped tasks run again.

    idle-log.md, among the agent's files, says what went wrong with each.
    """
    with changing(the_agent()) as tx:
        failing = [state for state in tx.task_states.all().values() if state.failures]
        for state in failing:
            tx.task_states.put(replace(state, retry_at=0, failures=0, checked_at=None))
    show(f"{count(len(failing), 'task')} can run again.")


plan.add_command(cancel)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@where
@click.pass_context
def busy(context: click.Context, command: tuple[str, ...]) -> None:
    """Use it so that the agent does not start on files that your command is using. It exits with
    the command's status.

    \b
    Example:
      wakeful busy -- make release
    """
    agent = the_agent()
    busy_lock = BusyLock(agent.workspace, agent.home.root)
    busy_lock.hold("conversation", time.time())
    lock.nudge(agent.home, agent.name)
    try:
        try:
            child = subprocess.Popen(command)
        except OSError as error:
            raise BadInput(f"cannot run {command[0]!r}: {error.strerror}") from None
        # The terminal sends Ctrl-C to the command too, which decides what comes of it.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda sent, _: child.send_signal(sent))
        while child.returncode is None:
            busy_lock.hold("conversation", time.time())
            with suppress(subprocess.TimeoutExpired):
                child.wait(_HOLD_SECONDS)
    finally:
        busy_lock.release(time.time())
        lock.nudge(agent.home, agent.name)
    context.exit(child.returncode if child.returncode >= 0 else 128 - child.returncode)
