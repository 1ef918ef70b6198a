"""Runs the `wakeful` command. It imports only the command that runs, so `--help` is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from inspect import cleandoc
from keyword import iskeyword
from typing import TYPE_CHECKING, TypeVar

import click

from wakeful.cli.console import Console
from wakeful.cli.handover import hand_over
from wakeful.domain.errors import BadInput, WakefulError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., object])

# Under each heading of `--help`: a command's name, its module and its summary.
GROUPS = {
    "Get started": {
        "init": ("setup.init", "Set up the model, budget, time zone and Telegram."),
        "run": ("run", "Start Wakeful, and keep it running until Ctrl-C."),
        "chat": ("talk.chat", "Talk to the agent in the terminal."),
        "say": ("talk.say", "Send one message and print the reply."),
        "demo": ("show.demo", "Watch a sample day, with no model or key."),
    },
    "See what is going on": {
        "status": ("show.status", "Show what it is doing, and anything that is wrong."),
        "why": ("show.reports", "Explain why it is silent, or what became of an event."),
        "doctor": ("setup.doctor", "Test the setup, and say how to fix each problem."),
        "logs": ("show.log", "Show the latest lines of the log."),
        "dashboard": ("show.dashboard", "Open the dashboard in a browser."),
        "events": ("show.reports", "List or search the events, or retry failed ones."),
        "turns": ("show.reports", "List the agent's turns, or show what one did."),
        "digest": ("control.sleep", "List what the last digest had no room for."),
        "briefing": ("show.briefing", "Show what the model is sent, and its size in tokens."),
    },
    "Hear less from it": {
        "hush": ("show.hush", "Compare the ways to quiet the agent."),
        "sleep": ("control.sleep", "Do not disturb: hold all but urgent events for a digest."),
        "wake": ("control.sleep", "End a sleep, and get the digest of what was held."),
        "snooze": ("control.sleep", "Mute one kind of event for a time, even if urgent."),
        "rules": ("show.rules", "List or change the rules for which events reach you."),
        "less": ("control.learner", "Leave events like this one for the digest."),
        "more": ("control.learner", "Hear sooner of events like this one."),
        "learned": ("control.learner", "Show what it has learned about which events matter."),
        "wakequiet": ("control.sleep", "Hide (on) or show (off) a report of each background turn."),
    },
    "Give it work": {
        "emit": ("control.actions", "Send it an event, as from a script."),
        "jobs": ("control.routines", "List, run or cancel jobs and reminders."),
        "checks": ("control.routines", "List, try or cancel checks and watches."),
        "plan": ("control.plan", "List the tasks that it works on while you are away."),
        "poke": ("control.actions", "Have it look for something to do now."),
        "skills": ("setup.skills", "List, add, adopt or remove skills."),
    },
    "Approve, stop or undo its work": {
        "approvals": ("control.approvals", "List, approve or deny what waits for your approval."),
        "stop": ("control.actions", "Stop what it is doing now, and drop the waiting work."),
        "pause": ("control.actions", "Stop all model requests, even for your messages."),
        "resume": ("control.actions", "End a pause."),
        "busy": ("control.plan", "Keep plan work waiting while a command of yours runs."),
        "diff": ("control.undo", "Show what a turn changed."),
        "undo": ("control.undo", "Take back what a turn changed."),
        "forget": ("data.forget", "Erase a fact from its notes and history."),
    },
    "Control the cost": {
        "cost": ("show.reports", "Show what has been spent."),
        "budget": ("control.actions", "Show today's budget, or add to it."),
        "simulate": ("show.simulate", "Estimate what settings would cost, with no model."),
    },
    "Look after the installation": {
        "service": ("setup.service", "Run Wakeful in the background, under systemd or launchd."),
        "backup": ("data.backup", "Back up the history and the agents' files."),
        "restore": ("data.backup", "Go back to a backup."),
        "agents": ("setup.agents", "List, add or remove agents."),
        "import": ("setup.import_", "Move in from nanobot, OpenClaw, Hermes or alive."),
        "migrate": ("data.migrate", "Move the history from its file to PostgreSQL."),
        "worker": ("worker", "Run one worker of a fleet, which spans several machines."),
        "completion": ("setup.completion", "Print the completion script for bash, zsh or fish."),
    },
    "For an external agent, during its turn": {
        "notify": ("turn_tools", "Send the owner a message."),
        "tool": ("turn_tools", "Call one of Wakeful's tools."),
        "mcp": ("turn_tools", "Serve Wakeful's tools over MCP."),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}

# What to type in place of a chat's command, or of a name that other programs use.
_INSTEAD = {
    "approve": "wakeful approvals approve ID",
    "deny": "wakeful approvals deny ID",
    "remind": 'wakeful say "/remind in 20m tea"',
    "cancel": "wakeful jobs cancel NAME",
    "retry": "wakeful events --retry",
    "new": "wakeful say /new",
    "model": "wakeful say /model",
    "help": "wakeful --help",
    "version": "wakeful --version",
    "start": "wakeful run",
    "mute": "wakeful hush",
    "quiet": "wakeful hush",
}


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[f"wakeful.{option.name}"] = value


def where(command: F) -> F:
    """Adds `--home` and `--agent`, which may stand before or after a command's name."""
    for name, metavar, text in (
        ("--agent", "NAME", "Which agent, if you have several.  [default: main]"),
        (
            "--home",
            "PATH",
            "The folder of settings and data.  [default: $WAKEFUL_HOME or ~/.wakeful]",
        ),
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
            if cmd_name in _INSTEAD:
                hint = f"use `{_INSTEAD[cmd_name]}`"
            raise BadInput(f"there is no command {cmd_name!r}; {hint}")
        module, summary = COMMANDS[cmd_name]
        function = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(import_module(f"wakeful.cli.{module}"), function)
        # The daemon gets each command many times.
        if not (command.help or "").startswith(summary):
            command.help = f"{summary}\n\n{cleandoc(command.help or '')}"
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """Completes a command's name. click's own method would import every command."""
        from click.shell_completion import CompletionItem

        names = (name for name in COMMANDS if name.startswith(incomplete))
        # fish would cut a summary at its first comma.
        commands = [CompletionItem(name, help=COMMANDS[name][1].replace(",", "")) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, group in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, (_, text) in group.items()])


@click.group(
    cls=_Lazy,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="New here? Start with `wakeful init`. `wakeful COMMAND --help` explains a command.",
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
        text = " ".join(error.format_message().split())
        if isinstance(error, click.UsageError) and error.ctx:
            text += f" (see `{error.ctx.command_path} --help`)"
        _fail(text, error.exit_code)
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
