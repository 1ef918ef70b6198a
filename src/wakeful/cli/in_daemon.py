"""Runs the commands that `handover.py` brings to the daemon, each in a thread.

A command acts there as it does from outside: with transactions of its own, and a nudge after each.
"""

import asyncio
import logging
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from wakeful.cli.console import Console
from wakeful.cli.handover import PREVIEWS, HungUp, Line, everyday
from wakeful.cli.main import wakeful
from wakeful.cli.preview_feed import feed_previews
from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.domain.events import new_id
from wakeful.runtime.agent import Agent, await_reload, check_known
from wakeful.runtime.daemon.host import Host
from wakeful.runtime.process import lock
from wakeful.runtime.process.changes import ChangeSignal

log = logging.getLogger(__name__)

# Each can hold a connection to the store, and the engines must never have to wait for one.
_MOST_AT_ONCE = 6
_RETRY_SECONDS = 1


class _Caller(Console):
    """The process that handed the command over. Hanging up on it makes it run the command."""

    def __init__(self, line: Line, host: Host) -> None:
        super().__init__()
        self.event_id = new_id()
        self._line = line
        self._host = host
        self._home_option: str | None = None

    def _ask(self, *request: object) -> list[Any]:
        self._line.send(*request)
        return self._line.receive()

    def greet(self) -> list[Any]:
        """Returns what the caller has come for."""
        return self._ask(self.event_id)

    def run(self, arguments: list[Any]) -> None:
        if not (given := everyday(arguments)):
            raise HungUp
        self._home_option = given["home"]
        try:
            with wakeful.make_context("wakeful", arguments, obj=self) as context:
                wakeful.invoke(context)
        except WakefulError as error:
            self._line.send("fail", str(error), isinstance(error, BadInput))
        else:
            self._line.send("exit", 0)

    def write(self, text: str, aside: bool) -> None:
        # It waits for the answer, since a message counts as delivered once it has been printed.
        self._ask("write", text, aside)

    def read(self, most: int) -> bytes:
        return str(self._ask("read", most)[0]).encode("latin-1")

    def wait(self, seconds: float) -> None:
        # The caller does the waiting, so that a command ends here when its caller does.
        self._ask("wait", seconds)

    def show_previews(self, home: Home, agent: str) -> None:
        self._ask("previews", str(home.root), agent)

    def leave_daemon(self) -> None:
        raise HungUp

    def daemons_agent(self, options: Mapping[str, Any], name: str) -> Agent:
        is_subcommand = click.get_current_context().command_path.count(" ") > 1
        # The caller may have taken an option's value for `--home`, and come to the wrong daemon.
        if is_subcommand or options.get("wakeful.home") != self._home_option:
            self.leave_daemon()
        main = self._host.main
        await_reload(main.home, main.store)
        check_known(name, main.roster)
        if not (running := self._host.agents.get(name)):
            raise HungUp
        agent = running.agent
        # The daemon's signals, and its short wait for the write lock, belong to its event loop.
        store = replace(agent.store, database=agent.store.database.twin(), on_change=None)
        return replace(agent, store=store, changes=ChangeSignal())


async def serve_commands(host: Host) -> None:
    connections: set[socket.socket] = set()
    feeds: set[asyncio.Task[None]] = set()
    loop = asyncio.get_running_loop()

    def start_feed(name: str, connection: socket.socket) -> None:
        """A feed lasts as long as a chat, so it has no thread and takes no command's place."""
        if running := host.agents.get(name):
            feeds.add(feed := loop.create_task(feed_previews(running.agent, connection)))
            feed.add_done_callback(feeds.discard)
        else:
            connection.close()

    def attend(connection: socket.socket) -> None:
        try:
            if lock.may_change_home(host.main.home, connection):
                caller = _Caller(Line(connection), host)
                match caller.greet():
                    case [word, str(name)] if word == PREVIEWS:
                        loop.call_soon_threadsafe(start_feed, name, connection.dup())
                    case arguments:
                        caller.run(arguments)
        except (HungUp, OSError, UnicodeError, click.ClickException):
            # The caller meets the same error when it runs the command, and reports it.
            pass
        except Exception:
            log.exception("A command failed")
        finally:
            connections.discard(connection)
            connection.close()

    with lock.taking_calls(host.main.home) as listening:
        try:
            while listening:
                try:
                    connection, _ = await loop.sock_accept(listening)
                except OSError:
                    # Too many files are open, most likely.
                    await asyncio.sleep(_RETRY_SECONDS)
                    continue
                if len(connections) >= _MOST_AT_ONCE:
                    connection.close()
                    continue
                connection.setblocking(True)
                connections.add(connection)
                threading.Thread(target=attend, args=[connection], daemon=True).start()
        finally:
            for feed in feeds:
                feed.cancel()
            for connection in list(connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
