"""Runs the `wakeful` command. It imports only the command that runs, so `--help` is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from keyword import iskeyword
from typing import TYPE_CHECKING, TypeVar

import click

from wakeful.cli.console import Console
from wakeful.cli.handover import hand_over
from wakeful.domain.errors import BadInput, WakefulError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., object])

COMMANDS = {
    "init": ("setup.init", "Set up the model, budget, time zone, Telegram and idle work."),
    "doctor": ("setup.doctor", "Check every part, and name each fix."),
    "run": ("run", "Run the daemon, or with --once do what is due."),
    "worker": ("worker", "Run one member of a fleet."),
    "chat": ("talk.chat", "Talk in the terminal."),
    "say": ("talk.say", "Send one message and print the reply."),
    "emit": ("control.actions", "Add an event and print its id."),
    "status": ("show.status", "Show the state now."),
    "why": ("show.reports", "Explain an event, a turn or the present silence."),
    "dashboard": ("show.dashboard", "Sign in to the web page, and open it."),
    "sleep": ("control.sleep", "Do not disturb."),
    "wake": ("control.sleep", "End a sleep with its digest."),
    "digest": ("control.sleep", "List the rest of the last digest, with links."),
    "snooze": ("control.sleep", "Mute a key or a source for a time."),
    "wakequiet": ("control.sleep", "With off, each background turn posts a line."),
    "rules": ("show.rules", "List, add or remove rules, or test them on an event."),
    "more": ("control.learner", "Ask for more like an event or a digest's line."),
    "less": ("control.learner", "Ask for less like an event or a digest's line."),
    "learned": ("control.learner", "Show which events are promoted and demoted."),
    "pause": ("control.actions", "Make no model requests."),
    "resume": ("control.actions", "Allow model requests again."),
    "stop": ("control.actions", "End the running turn."),
    "poke": ("control.actions", "Start a background turn now."),
    "events": ("show.reports", "List events, or retry those set aside."),
    "turns": ("show.reports", "List turns, or show one's transcript."),
    "diff": ("control.undo", "Show what a turn changed."),
    "undo": ("control.undo", "Take back what a turn changed."),
    "cost": ("show.reports", "Show what has been spent."),
    "budget": ("control.actions", "Show today's budget, or top it up."),
    "briefing": ("show.briefing", "Show what a turn would see, in tokens per part."),
    "forget": ("data.forget", "Remove a fact from notes, history and the index."),
    "plan": ("control.plan", "List the plan's tasks, or fold and unfold its branches."),
    "jobs": ("control.routines", "List, run or cancel jobs and reminders."),
    "checks": ("control.routines", "List, try or cancel checks and watches."),
    "busy": ("control.plan", "Run a command, and hold plan work back meanwhile."),
    "simulate": ("show.simulate", "Replay input under these or other settings, with no model."),
    "demo": ("show.demo", "Play a day with no key, and show it in the dashboard."),
    "agents": ("setup.agents", "List, add or remove agents."),
    "skills": ("setup.skills", "List, add, adopt or remove skills."),
    "import": ("setup.import_", "Move in from nanobot, OpenClaw, Hermes or alive."),
    "backup": ("data.backup", "Make and verify a snapshot of the store and the workspace."),
    "restore": ("data.backup", "Go back to a snapshot."),
    "migrate": ("data.migrate", "Move the store to PostgreSQL."),
    "service": ("setup.service", "Install, uninstall or print a systemd or launchd service."),
    "completion": ("setup.completion", "Print the completion script for bash, zsh or fish."),
    "notify": ("turn_tools", "Inside a turn: message the owner."),
    "tool": ("turn_tools", "Inside a turn: call one of its tools."),
    "mcp": ("turn_tools", "Inside a turn: serve its tools over MCP."),
    "approvals": ("control.approvals", "List, approve or deny what waits for your approval."),
}


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"wakeful.{option.name}"] = value


def where(command: F) -> F:
    """Adds `--home` and `--agent`, which may stand before or after a command's name."""
    for name, metavar, text in (
        ("--agent", "NAME", "The agent.  [default: main]"),
        ("--home", "PATH", "The home folder.  [default: $WAKEFUL_HOME or ~/.wakeful]"),
    ):
        kind = click.Path(readable=False) if metavar == "PATH" else None
        add = click.option(
            name, type=kind, metavar=metavar, help=text, expose_value=False, callback=_remember
        )
        command = add(command)
    return command


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            from wakeful.config.spelling import did_you_mean

            hint = did_you_mean(cmd_name, COMMANDS) or "see `wakeful --help`"
            if cmd_name in ("approve", "deny"):
                hint = f"use `wakeful approvals {cmd_name} ID`"
            elif cmd_name == "remind":
                hint = 'use `wakeful say "/remind in 20m tea"`'
            raise BadInput(f"there is no command {cmd_name!r}; {hint}")
        module, summary = COMMANDS[cmd_name]
        function = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(import_module(f"wakeful.cli.{module}"), function)
        # The daemon gets each command many times.
        if not (command.help or "").startswith(summary):
            command.help = f"{summary}\n\n{command.help or ''}"
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """Completes a command's name. click's own method would import every command."""
        from click.shell_completion import CompletionItem

        names = (name for name in COMMANDS if name.startswith(incomplete))
        # fish would cut a summary at its first comma.
        commands = [CompletionItem(name, help=COMMANDS[name][1].replace(",", "")) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(
    cls=_Lazy,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@where
@click.version_option(package_name="wakeful")
@click.pass_context
def wakeful(context: click.Context) -> None:
    """Run an always-on agent that costs nothing while idle and loses no message."""
    if not context.invoked_subcommand:
        click.echo(context.get_help())


def main() -> None:
    # Imports make many lasting objects, and collecting among them is a tenth of a short run.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    try:
        console = Console()
        if (code := hand_over(sys.argv[1:], console)) is None:
            code = wakeful.main(prog_name="wakeful", standalone_mode=False, obj=console)
        sys.exit(code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except BrokenPipeError:
        _close_output()
        sys.exit(1)
    except click.ClickException as error:
        _fail(" ".join(error.format_message().split()), error.exit_code)
    except WakefulError as error:
        _fail(str(error), 2 if isinstance(error, BadInput) else 1)
    except UnicodeError:
        _fail("the text is not valid UTF-8", 2)
    except OSError as error:
        _close_output()
        place = f": {os.fsdecode(error.filename)}" if error.filename else ""
        _fail(f"{error.strerror or error}{place}", 1)


def _close_output() -> None:
    """Keeps Python from complaining at exit, when it flushes output that could not be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _fail(text: str, code: int) -> None:
    click.echo(f"wakeful: {text}", err=True)
    sys.exit(code)
