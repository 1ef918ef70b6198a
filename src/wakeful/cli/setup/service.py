"""Defines the `service` command, and the offer of it at the end of `init`."""

import os
from contextlib import suppress

import click

from wakeful.cli.common import show, the_agent, the_home, the_name
from wakeful.cli.main import where
from wakeful.cli.setup import wsl
from wakeful.cli.setup.service_managers import MANAGERS, USUAL, Manager
from wakeful.config.agents import MAIN
from wakeful.config.secrets import CONTROL_TOKEN, EVENT_TOKEN, Secrets
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.plumbing import proxy
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import lock
from wakeful.workspace import files

_which = click.option(
    "--manager",
    type=click.Choice(list(MANAGERS)),
    default=USUAL,
    help="The service manager.  [default: launchd on macOS, else systemd]",
)


@click.group(invoke_without_command=True)
@where
@click.pass_context
def service(context: click.Context) -> None:
    if not context.invoked_subcommand:
        show(context.get_help())


def _manager(kind: str) -> Manager:
    if the_name() != MAIN:
        raise click.UsageError("one daemon runs every agent; leave out --agent")
    home, starter = the_home(), "run"
    # A service can be removed while the settings are broken.
    with suppress(BadInput):
        if home.roster()[MAIN].fleet:
            starter = "worker"
    return MANAGERS[kind](home, starter)


@service.command("print")
@_which
@where
def print_(manager: str) -> None:
    """Print the file that install would write."""
    click.echo(_manager(manager).text(), nl=False)


@service.command()
@_which
@where
def install(manager: str) -> None:
    """Start Wakeful now and at each login. Safe to run again."""
    chosen = _manager(manager)
    try:
        chosen.check()
    except WakefulError as error:
        raise WakefulError(
            f"nothing was installed, because {manager} cannot be used: {error}\n"
            "To keep Wakeful running without it, start `wakeful run` in tmux, Docker or your own "
            "service manager, or have cron call `wakeful run --once` every few minutes. "
            "See docs/guides/service-and-backups.md."
        ) from None
    _install(chosen, the_agent(as_saved=True))


@service.command()
@_which
@where
def uninstall(manager: str) -> None:
    """Stop the service and remove it. Your settings and data stay."""
    if not (chosen := _manager(manager)).file.exists():
        show(f"No service is installed for {chosen.home.root}.")
        return
    chosen.remove()
    show(f"Stopped the service, and removed {chosen.file}")


def _install(manager: Manager, agent: Agent) -> None:
    # A fleet's workers run side by side.
    by_hand = lock.running(agent.home) and not manager.active() and not agent.settings.fleet
    files.replace(manager.file, manager.text().encode())
    # launchd refuses a file that others can write.
    manager.file.chmod(0o644)
    show(f"Wrote {manager.file}\n`wakeful logs` shows its log.")
    if names := _only_in_this_shell(agent):
        fix = f"Put {', '.join(names)} in {agent.home.env_file}"
        show(f"A service does not get this shell's variables. {fix}")
    manager.enable(start=not by_hand)
    if by_hand:
        show("Wakeful is running already. Stop that one, then: wakeful service install")
    else:
        show("Wakeful now runs as a service.")
    show(manager.advice)
    if wsl.is_here():
        show(wsl.STAY_UP)


def _only_in_this_shell(agent: Agent) -> list[str]:
    names = {name for settings in agent.roster.values() for name in settings.secret_names}
    stored = Secrets(agent.home.env_file, {})
    names |= {EVENT_TOKEN, CONTROL_TOKEN, *proxy.VARIABLES}
    return sorted(name for name in names if os.environ.get(name) and not stored.get(name))


def offer(agent: Agent) -> bool:
    """Asks only where a yes would work. Returns whether the service was started."""
    try:
        manager = _manager(USUAL)
        if manager.file.exists() or lock.running(agent.home):
            return False
        manager.check()
    except (WakefulError, click.UsageError):
        return False
    if not click.confirm(f"Keep Wakeful running in the background, as a {USUAL} service?"):
        return False
    try:
        _install(manager, agent)
    except (WakefulError, OSError) as error:
        show(f"There is no service, because {error}")
        # Left in place, it would go on trying beside the daemon that the owner starts next.
        with suppress(WakefulError, OSError):
            manager.remove()
        with suppress(OSError):
            manager.file.unlink()
        return False
    return True
