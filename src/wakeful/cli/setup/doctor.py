"""Defines the `doctor` command."""

import asyncio
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec

import click

from wakeful.cli.common import show, the_agent, the_name
from wakeful.cli.main import where
from wakeful.cli.setup import wsl
from wakeful.cli.setup.service_managers import MANAGERS, USUAL
from wakeful.config.agents import MAIN
from wakeful.config.fleet import FleetSettings
from wakeful.config.grants import Grant
from wakeful.config.routines import JobSettings
from wakeful.config.rules import Rule
from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.patterns.matching import fits_glob
from wakeful.domain.text import count, one_line
from wakeful.minds.loader import unready
from wakeful.runtime.agent import Agent
from wakeful.runtime.daemon.diagnostics import (
    Finding,
    check_database,
    missing_secrets,
    try_channels,
    try_mind,
    try_servers,
)
from wakeful.runtime.process import lock
from wakeful.runtime.reports.status.gather import status_from_outside
from wakeful.runtime.turns import voice
from wakeful.sandbox import backends
from wakeful.sandbox.process import search_path
from wakeful.sandbox.trial import fault_of_sandbox
from wakeful.web.server import bind
from wakeful.workspace import files, skills
from wakeful.workspace.places import BRIEFED, PROGRESS, REFUSED

_LOW_DISK = 100_000_000

_LOCK_SECONDS = 2


@click.command()
@where
@click.pass_context
def doctor(context: click.Context) -> None:
    """It prints the settings in use, and then a line for each test: ok, note (it works, with a
    limit) or FIX. It makes one small request to each model, which counts against the budget. It
    exits 1 if something needs fixing.
    """
    agent = the_agent(thorough=True, as_saved=True)
    agent.store.database.patience = agent.store.database.awaited_patience = _LOCK_SECONDS
    sound = [show_finding(finding) for finding in check_database(agent)]
    if not all(sound):
        # The other checks write to the store.
        context.exit(1)
    names = list(agent.roster) if the_name() == MAIN else [agent.name]
    for name in names:
        show(f"Settings in use for {name}:\n" + agent.secrets.redact(_in_force(agent.roster[name])))
    shown: list[Finding] = []
    for finding in _findings(agent):
        # The daemon may have recorded what a trial finds too.
        if finding not in shown:
            show_finding(finding)
            shown.append(finding)
    if faults := sum(finding.ok is False for finding in shown):
        show(f"Found {count(faults, 'problem')}, marked FIX above.")
        context.exit(1)


def _in_force(settings: Settings) -> str:
    """Returns a line for each table. Checks, jobs and rules have commands of their own."""
    values = settings.model_dump(
        mode="json", exclude_none=True, exclude={"checks", "jobs", "rules"}
    )
    values["quiet"] = settings.quiet.model_dump(include={"hours", *settings.quiet.model_fields_set})
    # A calendar's address is often its only password.
    for table in (values.get("calendar", {}), *values["calendars"].values()):
        for key in ("source", "caldav", "user"):
            table.pop(key, None)
    for table in (values.get("monitor", {}), *values["channels"]["feeds"].values()):
        table.pop("url", None)
    values["channels"] = {name: value for name, value in values["channels"].items() if value}
    lines = [
        f"  {name}: {_inline(value)}" for name, value in values.items() if value not in ({}, [])
    ]
    return re.sub(r"://[^/@\s]+@", "://", "\n".join(lines))


def _inline(value: object, braces: bool = False) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    text = ", ".join(f"{key} = {_inline(inner, True)}" for key, inner in value.items())
    return f"{{ {text} }}" if braces else text


def show_finding(finding: Finding) -> bool:
    label = {True: "ok  ", None: "note", False: "FIX "}[finding.ok]
    show(f"{label} {finding.text}")
    return finding.ok is not False


def models(agent: Agent) -> Iterator[Finding]:
    for mind in agent.settings.all_minds.values():
        yield asyncio.run(try_mind(agent, mind))


def connections(agent: Agent) -> Iterator[Finding]:
    yield from asyncio.run(try_servers(agent))
    yield from asyncio.run(try_channels(agent))
    lock.nudge(agent.home, agent.name)


def _findings(agent: Agent) -> Iterator[Finding]:
    yield _sandbox(agent)
    yield from _files(agent)
    yield from _skills(agent)
    yield from models(agent)
    yield from connections(agent)
    if agent.settings.fleet:
        yield _temporal(agent, agent.settings.fleet)
    if agent.name == MAIN:
        yield from _others(agent)
    report = status_from_outside(agent)
    yield from (Finding(False, problem) for problem in report.plan.problems)
    settings = agent.settings
    if settings.voice and (problem := voice.unready(agent)):
        yield Finding(False, f"Voice notes cannot be transcribed: {problem}.")
    named = [check.secrets for check in settings.checks.values()]
    named += [job.secrets for job in settings.jobs.values()]
    named += [mind.secrets for mind in settings.all_minds.values()]
    for name in dict.fromkeys(name for names in named for name in names):
        if not agent.secrets.get(name):
            yield Finding(False, f"A check, job or mind needs {name}; add {name}=... to .env.")
    for check in (check for check in report.checks if check.ok is False):
        state = "is past its limit" if check.past_limit else "fails"
        yield Finding(None, f"The check {check.name} {state}: {one_line(check.result or '')}")
    for channel in report.channels:
        if code := channel.pairing_code:
            yield Finding(
                None, f"No owner is paired; send the code {code} to your {channel.title} bot."
            )
    for one in report.unheard:
        yield Finding(False if one.deaf_on else None, one.text)
    if report.pause:
        yield Finding(None, "It is paused, so only commands work; `wakeful resume` ends that.")
    if wsl.is_here():
        yield Finding(None, wsl.STAY_UP)
    if report.running:
        problems = [problem for problem in report.problems if "calendar" not in problem]
        yield Finding(None if problems else True, "The daemon is running.")
        yield from (Finding(False, problem) for problem in problems)
        return
    yield _stopped(agent)
    try:
        bind(agent.settings.server).close()
    except WakefulError as error:
        yield Finding(False, f"It {error}")


def _temporal(agent: Agent, settings: FleetSettings) -> Finding:
    if not find_spec("temporalio"):
        return Finding(False, "A fleet needs the extra `fleet`: pip install '.[fleet]'")
    from wakeful.runtime.fleet.temporal import Temporal

    try:
        trouble = asyncio.run(Temporal(settings, agent.secrets, agent.home.root, "doctor").probe())
    except BadInput as error:
        return Finding(False, f"{error}.")
    if trouble:
        return Finding(False, f"{trouble} Start it, or correct [fleet].")
    return Finding(True, f"Temporal at {settings.temporal} has the namespace {settings.namespace}.")


def _stopped(agent: Agent) -> Finding:
    with suppress(BadInput):
        if MANAGERS[USUAL](agent.home).file.exists():
            fix = "`wakeful logs` may say why, and `wakeful service install` starts it again."
            return Finding(False, f"The service is installed, but is not running; {fix}")
    return Finding(None, f"The daemon is not running; `wakeful {agent.starter}` starts it.")


def _others(main: Agent) -> Iterator[Finding]:
    """Yields what can be known of the other agents without a request."""
    others = [main.sibling(name) for name in main.roster if name != MAIN]
    for agent in others:
        minds = (mind for mind in agent.settings.all_minds.values() if mind.model)
        problems = [*(unready(mind, agent.secrets) for mind in minds), *missing_secrets(agent)]
        yield from (Finding(False, f"{agent.name}: {problem}") for problem in problems if problem)
    if others:
        yield Finding(None, "`wakeful doctor --agent NAME` tries another agent's model and bot.")


def _skills(agent: Agent) -> Iterator[Finding]:
    for stray in skills.strays(agent.workspace):
        yield Finding(None, f"skills/{stray} is not read; a skill is a file skills/NAME/SKILL.md.")
    for name, path in skills.find(agent.workspace).items():
        try:
            yield from _lacks(agent, name, skills.needs(path))
        except (BadInput, OSError) as error:
            yield Finding(None, f"What the skill {name} needs is unknown: {error}.")


def _lacks(agent: Agent, name: str, needs: skills.Needs) -> Iterator[Finding]:
    own = agent.settings.skills.get(name)
    grant = own.grant if own else Grant()
    users: list[JobSettings | Rule] = [*agent.settings.jobs.values(), *agent.settings.rules]
    for user in users:
        grant = grant.plus(user.grant if user.skill == name else None)
    key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name)
    table = f"[skills.{key}]" if agent.name == MAIN else f"[agents.{agent.name}.skills.{key}]"
    lead, allowed = f"The skill {name}", [glob.partition(" ")[0] for glob in grant.commands]
    for group in needs.programs:
        found = [program for program in group if shutil.which(program, path=search_path())]
        if not found:
            yield Finding(False, f"{lead} needs the program {' or '.join(group)}; install it.")
        elif not any(fits_glob(program, glob) for program in found for glob in allowed):
            yield Finding(
                None,
                f"{lead} has no grant to run {found[0]} after outside text or on the network; "
                f'under {table}, grant.commands = ["{found[0]} *"] and grant.hosts give that.',
            )
    if ungranted := [variable for variable in needs.variables if variable not in grant.secrets]:
        fix = f"under {table}, add grant.secrets = {json.dumps(ungranted)}"
        yield Finding(False, f"{lead} needs a grant; {fix}.")
    for variable in needs.variables:
        if not agent.secrets.get(variable):
            yield Finding(False, f"{lead} needs {variable}; add {variable}=... to .env.")


def _sandbox(agent: Agent) -> Finding:
    if trouble := backends.trouble():
        text = f"There is no sandbox, so each shell command needs approval; {trouble}."
        return Finding(None, text)
    if fault := asyncio.run(fault_of_sandbox(agent.workspace)):
        return Finding(False, f"The sandbox is faulty: {fault}.")
    return Finding(True, "The sandbox works.")


def _files(agent: Agent) -> Iterator[Finding]:
    env = agent.home.env_file
    if env.exists() and env.stat().st_mode & 0o077:
        yield Finding(False, f"Others can read your secrets; run chmod 600 {env}")
    if shutil.disk_usage(agent.home.root).free < _LOW_DISK:
        yield Finding(False, "The disk has under 100 MB free; make room.")
    for folder in agent.workspace.dirs:
        if not folder.is_dir():
            yield Finding(False, f"{folder} is not a folder; create it, or take it out of dirs.")
    for name in (*BRIEFED, PROGRESS):
        if REFUSED in agent.workspace.own(name).parts:
            yield Finding(
                False, f"{name} is a link to elsewhere, and ignored; list that folder in dirs."
            )
        try:
            if (path := agent.workspace.own(name)).exists():
                files.read_text(path)
        except (BadInput, OSError) as error:
            yield Finding(False, f"{name} cannot be read: {error}.")
