"""Defines the `skills` command."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import click

from wakeful.cli.common import changing, json_option, show, show_json, the_agent
from wakeful.cli.main import where
from wakeful.config.spelling import did_you_mean
from wakeful.domain.errors import BadInput
from wakeful.domain.text import count, visible
from wakeful.runtime.agent import Agent
from wakeful.runtime.reports import skills as report
from wakeful.workspace.installing import folders, git, shelf
from wakeful.workspace.installing.packing import MAIN_FILE, Skill, pack
from wakeful.workspace.places import as_typed
from wakeful.workspace.skills import description_in, find, needs_in

_yes = click.option("--yes", is_flag=True, help="Do not ask.")
_replace = click.option(
    "--replace", "replacing", is_flag=True, help="Replace a skill that has the same name."
)
_with_grant = click.option(
    "--with-grant", is_flag=True, help="Give it the permissions that wakeful.toml has for its name."
)


@click.group(invoke_without_command=True)
@json_option
@where
@click.pass_context
def skills(context: click.Context, as_json: bool) -> None:
    """A skill is a folder with a SKILL.md, which tells the agent how to do one kind of work. With
    no command, this lists the skills, and the drafts that the agent has written.
    """
    if context.invoked_subcommand:
        return
    found = report.gather(the_agent())
    if as_json:
        show_json([asdict(one) for one in found])
    else:
        show(report.as_text(found))


@skills.command()
@click.argument("source")
@_yes
@_replace
@_with_grant
@where
def add(source: str, yes: bool, replacing: bool, with_grant: bool) -> None:
    """Install the skills in a folder or a git repository.

    URL#FOLDER names one folder of a repository. It shows what it will install, and runs none of it.
    A skill may have 500 files and 10 MB.

    \b
    Examples:
      wakeful skills add ~/skills/weather
      wakeful skills add https://example.org/skills.git#weather
    """
    agent = the_agent()
    address = git.address_of(source)
    found = git.read(address) if address else folders.read(Path(os.path.expanduser(source)))
    for skill in found:
        show(visible("\n".join(_summary(skill))))
    if blank := [skill.name for skill in found if not description_in(skill.head)]:
        raise BadInput(
            f"nothing was installed: no description can be read in {', '.join(blank)}, so the "
            "agent would never know when to use it"
        )
    _check_names(agent, found, replacing=replacing, with_grant=with_grant)
    _confirm(f"Install {count(len(found), 'skill')}?", yes)
    _install(agent, found, replacing=replacing)


@skills.command()
@click.argument("name")
@_yes
@_replace
@_with_grant
@where
def adopt(name: str, yes: bool, replacing: bool, with_grant: bool) -> None:
    """Show a skill that the agent has drafted, and install it.

    \b
    Example:
      wakeful skills adopt weekly-report
    """
    agent = the_agent()
    draft, path = folders.read_draft(agent.workspace, name)
    show(visible("\n".join([*_summary(draft), *_whole(draft)])))
    show(
        "\nRead it with care: the agent may have written it after reading text from strangers, "
        "and will follow it once it is installed."
    )
    _check_names(agent, [draft], replacing=replacing, with_grant=with_grant)
    skill = draft if path.is_dir() else _with_present_files(agent, draft)
    _confirm(f"Adopt {name}?", yes)
    _install(agent, [skill], replacing=replacing)
    # A draft that has changed since it was shown stays a draft.
    with suppress(BadInput, OSError):
        if folders.read_draft(agent.workspace, name) == (draft, path):
            shelf.delete(path)


@skills.command()
@click.argument("name")
@where
def remove(name: str) -> None:
    """Take a skill out of the workspace."""
    agent = the_agent()
    if name not in (present := find(agent.workspace)):
        hint = did_you_mean(name, present) or "`wakeful skills` lists them"
        raise BadInput(f"there is no skill called {name!r}; {hint}")
    kept = shelf.put_away(agent.workspace, agent.workspace.own("skills") / name)
    show(f"Removed {name}. A copy is in {as_typed(kept)}.")
    if grants := shelf.grants_for(agent.settings, name):
        show(f"Its grant is still in wakeful.toml; take it out of {', '.join(grants)}.")


def _summary(skill: Skill) -> Iterator[str]:
    yield f"{skill.name}: {description_in(skill.head)}"
    scripts = set(skill.scripts)
    for path, file in skill.files.items():
        kind = ", script" if path in scripts else ""
        yield f"  {path} ({count(len(file.data), 'byte')}{kind})"
    for path in skill.left_out:
        yield f"  {path} is a submodule, and is left out"
    try:
        needs = needs_in(skill.head)
    except BadInput as error:
        yield f"  What it needs is unknown: {error}."
        return
    if needs.programs:
        yield f"  Needs the programs: {', '.join(' or '.join(group) for group in needs.programs)}"
    if needs.variables:
        yield f"  Needs the variables: {', '.join(needs.variables)}"


def _whole(skill: Skill) -> Iterator[str]:
    """Yields every line of every file, behind a bar so that none can pass for the command's own."""
    for path, file in skill.files.items():
        yield f"\n{path}:"
        for line in file.data.decode().removesuffix("\n").split("\n"):
            yield f"| {line}"


def _with_present_files(agent: Agent, draft: Skill) -> Skill:
    """A draft of one file repairs a skill's SKILL.md, so the skill keeps its other files."""
    present = shelf.place_of(agent.workspace, draft.name)
    if not present or draft.name not in find(agent.workspace):
        return draft
    files = pack(draft.name, folders.entries_of(present.resolve())).files
    show(f"Only its {MAIN_FILE} changes.")
    return replace(draft, files={**files, **draft.files}, kept=files.keys() - draft.files.keys())


def _check_names(
    agent: Agent, found: Sequence[Skill], *, replacing: bool, with_grant: bool
) -> None:
    for skill in found:
        if shelf.place_of(agent.workspace, skill.name):
            if not replacing:
                raise BadInput(
                    f"there is a skill {skill.name} already, so nothing was installed; --replace "
                    "replaces it, and a skill's own folder, or URL#FOLDER, adds one alone"
                )
            show(f"This replaces the present {skill.name}.")
        if grants := ", ".join(shelf.grants_for(agent.settings, skill.name)):
            if not with_grant:
                raise BadInput(
                    f"wakeful.toml has a grant for the name {skill.name}, in {grants}; take it "
                    "out, or add --with-grant if it is meant for this skill"
                )
            show(f"{skill.name} gets the grant in {grants}.")


def _confirm(question: str, yes: bool) -> None:
    with suppress(click.Abort):
        yes = yes or click.confirm(question)
    if not yes:
        raise BadInput("nothing was installed; answer y, or add --yes")


def _install(agent: Agent, found: Sequence[Skill], *, replacing: bool) -> None:
    paths = shelf.install(agent.workspace, found, replacing=replacing)
    # An earlier file of the same name may have left its mark, which would hide the skill.
    with changing(agent) as tx:
        for path in tx.marks.among(paths):
            tx.marks.clear(path)
    names = ", ".join(skill.name for skill in found)
    show(f"Installed {names}. `wakeful doctor` names any program or grant that is missing.")
