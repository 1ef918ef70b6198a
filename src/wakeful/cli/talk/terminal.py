"""Sends the owner's messages from a command, waits for their answers and prints them."""

import asyncio
import math
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Protocol

import click

from wakeful.cli.common import changing, for_this_agent, show
from wakeful.cli.console import the_console
from wakeful.cli.talk.links import without_links
from wakeful.config.load import parse_agents
from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import CAUSES, Queue
from wakeful.domain.events import TERMINAL, Event, EventState, Level
from wakeful.domain.messages import Delivery, Kind, Message, Preview
from wakeful.domain.reasons import Reason
from wakeful.domain.text import count, moment, printable
from wakeful.policy.admission import Hold, admit
from wakeful.runtime.agent import Agent, in_force
from wakeful.runtime.delivery import notices, terminal
from wakeful.runtime.delivery.terminal_previews import terminal_previews
from wakeful.runtime.intake.terminal import accept_typed
from wakeful.runtime.process import lock, worker_reports
from wakeful.runtime.reports.status import workers
from wakeful.runtime.state import sleep
from wakeful.runtime.state.situation import observe_from_outside
from wakeful.store.erasing.forget import FORGOTTEN
from wakeful.store.transaction import Tx
from wakeful.workspace.indexing import NoteIndex

LEAVE = ("/quit", "/exit")
_POLL_SECONDS = 0.05
_LATE_SECONDS = 3
_LATEST = 30
_HISTORY = 500


class View(Protocol):
    """Shows the conversation in place of plain lines. Any thread may call it."""

    def show_message(self, message: Message) -> None: ...

    def show_text(self, text: str) -> None: ...

    def show_preview(self, preview: Preview | None) -> None: ...


class Terminal:
    """Reads its messages from the outbox. With no daemon, it runs the engine itself."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.view: View | None = None
        self._showing = threading.Lock()
        self.stopped_turns: set[int] = set()
        """The turns that `stop` has ended, and so has reported."""
        self._stop_seq = 0
        """The last /stop that was typed here. Its answer speaks for the messages before it."""
        with agent.store.read() as tx:
            self._in_force = in_force(tx) if lock.running(agent.home) else ""
            self._shown = {message.id for message in terminal.delivered(tx, _LATEST)}

    def send(self, text: str, id: str = "") -> Event:
        with changing(self._agent) as tx:
            event = accept_typed(tx, self._agent, text, id)
            if text.lower().split()[:1] == ["/stop"]:
                self._stop_seq = event.seq
            return event

    def written(self) -> list[str]:
        """Returns what the owner has written here, newest first and without repeats."""
        with self._agent.store.read() as tx:
            rows = tx.timeline.written_in(TERMINAL, _HISTORY)
        texts = (printable(self._agent.secrets.redact(row.text)) for row in rows)
        return [text for text in dict.fromkeys(texts) if text != FORGOTTEN]

    def stop(self) -> str:
        """Stops this conversation's turn and drops its waiting messages. Returns what it did.

        Unlike `/stop`, it leaves background work and other conversations alone.
        """
        from wakeful.runtime.controls import stopping
        from wakeful.runtime.turns.end import RETRY

        lines = []
        with changing(self._agent) as tx:
            if turn := terminal.running_turn(tx):
                self.stopped_turns.add(turn.id)
                lines.append(stopping.stop_turn(tx, self._agent, turn))
            if dropped := tx.failing.drop_messages(TERMINAL):
                lines.append(f"Dropped {count(dropped, 'waiting message')}; {RETRY}")
        return " ".join(lines)

    def has_sent(self, id: str) -> bool:
        with self._agent.store.read() as tx:
            return tx.inbox.get(id, TERMINAL) is not None

    def await_answer(self, event: Event) -> None:
        while True:
            # A command with an unclear time becomes a message.
            with self._agent.store.read() as tx:
                event = tx.inbox.by_seq(event.seq) or event
            needs_turn = event.queue in CAUSES
            self._let_work([event.queue] if needs_turn else [])
            if self._report_on(event.seq):
                break
        # A command, such as /approve or /wake, can start work that has a result of its own.
        if not needs_turn:
            self.await_approvals()
            self.await_digest(event.at)
        elif not lock.running(self._agent.home):
            the_console().leave_daemon()
            # With no daemon, nothing else would index what the turn had no time for.
            asyncio.run(NoteIndex().sweep(self._agent.store, self._agent.workspace))

    def await_digest(self, since: float) -> None:
        """Prints the digest that the owner has asked for, wherever else it goes."""
        while True:
            with self._agent.store.read() as tx:
                if not sleep.digest_coming(tx):
                    digests = tx.outbox.of_kind(Kind.DIGEST, since)
                    break
            self._let_work([Level.DIGEST.queue])
        self._show(digests)

    def await_approvals(self) -> None:
        while True:
            with self._agent.store.read() as tx:
                if not tx.approvals.in_state(ApprovalState.APPROVED, ApprovalState.RUNNING):
                    break
            self._let_work([])
        self.show_new()
        # An approval continues the work, and the conversation's share of that is printed too.
        with self._agent.store.read() as tx:
            latest = tx.inbox.conversation(TERMINAL, 1, math.inf)
        for event in latest:
            if event.triage is Reason.APPROVED and not event.state.ended:
                self.await_answer(event)
        self.show_new()

    def show_new(self, *, aside: bool = False) -> None:
        """Prints what waits, and what an open dashboard has taken since this command began."""
        with self._agent.store.read() as tx:
            messages = terminal.delivered(tx, _LATEST) + terminal.waiting(tx, self._agent)
        self._show(sorted(messages, key=lambda message: message.id), aside=aside)

    def _let_work(self, causes: Collection[Queue]) -> None:
        if not lock.running(self._agent.home):
            the_console().leave_daemon()
            # Imported here, since beside a daemon no command needs the engine.
            from wakeful.runtime.daemon.run import run_once

            with suppress(lock.AlreadyRunning):
                if not run_once(self._agent, causes, everyone=False, observer=self._pass_previews):
                    raise click.Abort
        the_console().wait(_POLL_SECONDS)

    async def _pass_previews(self, agent: Agent) -> None:
        """Shows the previews of an engine that runs in this process."""
        if self.view:
            draw = self.view.show_preview
        elif sketch := the_console().sketch:
            draw = sketch.draw
        else:
            return
        try:
            async for preview in terminal_previews(agent):
                draw(preview)
        finally:
            draw(None)

    def _report_on(self, seq: int) -> bool:
        """Prints what has come of a message. Returns whether there is nothing more to wait for."""
        with self._agent.store.read() as tx:
            event = tx.inbox.by_seq(seq)
            assert event
            turn = tx.turns.get(event.turn) if event.turn else None
            answers = tx.outbox.of_event(seq) + tx.outbox.of_turns(turn.attempts if turn else [])
            reason = self._why_no_answer(tx, event)
        self._show(answers)
        if reason and self.view:
            self.view.show_text(reason)
        elif reason:
            show(reason)
        return bool(reason) or event.state.ended

    def _why_no_answer(self, tx: Tx, event: Event) -> str | None:
        if lock.running(self._agent.home) and (text := in_force(tx)) != self._in_force:
            self._in_force = text
            if self._agent.name not in parse_agents(text):
                return f"{self._agent.name} has been removed. Your message is kept."
        is_reported = event.turn in self.stopped_turns or event.seq < self._stop_seq
        if event.reason is Reason.STOPPED and not is_reported:
            return "The turn was stopped."
        is_late = event.state is EventState.WAITING and tx.now - event.at > _LATE_SECONDS
        if is_late and (trouble := workers.stuck(worker_reports.read(self._agent.home), tx.now)):
            return f"Your message is kept, and waits because {trouble}"
        if event.state is not EventState.WAITING or event.queue not in CAUSES:
            return None
        settings = self._agent.settings
        situation = observe_from_outside(tx, self._agent)
        for decision in admit(situation, settings.batching, tx.now):
            if (
                isinstance(decision, Hold)
                and decision.conversation == TERMINAL
                and decision.episode
            ):
                # What a fleet's agent lacked when it was last loaded may have been put right.
                if settings.fleet and not tx.holds.stands(event.queue, decision.reason, event.at):
                    return None
                return for_this_agent(
                    notices.kept(decision, situation, settings, tx.now), self._agent
                )
        return None

    def _show(self, messages: Sequence[Message], *, aside: bool = False) -> None:
        with self._showing:
            for message in messages:
                if message.id in self._shown:
                    continue
                text = as_shown(message)
                if aside:
                    when = moment(message.at, self._agent.settings.zone, self._agent.store.clock())
                    text = f"[Earlier, {when}] {text}"
                if self.view:
                    self.view.show_message(message)
                else:
                    show(text, aside=aside)
                self._shown.add(message.id)
                if message.state is not Delivery.SENT:
                    with self._agent.store.write() as tx:
                        terminal.deliver(tx, self._agent, [message.id])


def as_shown(message: Message) -> str:
    return without_links(message.text, message.links) if message.outside else message.text
