"""Defines the `chat` command."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from wakeful.cli.common import show, the_agent
from wakeful.cli.console import has_screen
from wakeful.cli.main import where
from wakeful.cli.talk.previews import follow_daemon
from wakeful.cli.talk.terminal import LEAVE, Terminal
from wakeful.domain.decoding import encoding_of
from wakeful.domain.errors import StoreError
from wakeful.runtime.agent import Agent
from wakeful.runtime.process import lock

_LOOK_SECONDS = 0.5


@click.command()
@where
def chat() -> None:
    """It works whether or not `wakeful run` is running. /help lists the chat's commands. Alt-Enter
    adds a line, Ctrl-C stops a turn, and Ctrl-D leaves.
    """
    terminal = Terminal(agent := the_agent())
    if sys.stdin.isatty() and has_screen():
        _on_screen(agent, terminal)
        return
    terminal.show_new()
    with _showing_what_comes(terminal):
        for line in map(str.strip, _piped_lines()):
            if line in LEAVE:
                break
            if line:
                terminal.await_answer(terminal.send(line))
                terminal.show_new()


def _piped_lines() -> Iterator[str]:
    """Yields each line as it comes, in the encoding of what came first."""
    stream = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    for line in io.TextIOWrapper(stream, encoding_of(stream.peek()), errors="replace"):
        yield line.removeprefix("\ufeff")


@contextmanager
def _showing_what_comes(terminal: Terminal) -> Iterator[None]:
    """Prints messages as they come, while the command waits for its input."""
    leaving = threading.Event()

    def look() -> None:
        # Once nobody reads the output, messages have to stay undelivered.
        with suppress(OSError):
            while not leaving.wait(_LOOK_SECONDS):
                with suppress(StoreError):
                    terminal.show_new()

    looking = threading.Thread(target=look, daemon=True)
    looking.start()
    try:
        yield
    finally:
        leaving.set()
        # A message that is printed must also be recorded as delivered.
        looking.join()


def _on_screen(agent: Agent, terminal: Terminal) -> None:
    # Only here are prompt-toolkit and rich loaded.
    from wakeful.cli.talk.prompt import Prompt

    prompt = terminal.view = Prompt(terminal)
    follow_daemon(agent.home, agent.name, prompt.show_preview)
    terminal.show_new()
    if agent.settings.fleet and not lock.running(agent.home):
        show("No worker is running, so your messages wait; `wakeful worker` starts one.")
    elif not lock.running(agent.home):
        show("No daemon is running, so only your messages are handled; `wakeful run` starts one.")
    with _showing_what_comes(terminal):
        prompt.run()
