"""`say`, and the owner's conversation in the terminal."""

import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

import click

from wakeful.channels.channel import Incoming
from wakeful.cli.common import changing, for_this_agent, show, text_or_stdin, the_agent
from wakeful.cli.main import where
from wakeful.config.load import parse_agents
from wakeful.domain.approvals import ApprovalState
from wakeful.domain.causes import Queue
from wakeful.domain.errors import BadInput
from wakeful.domain.events import TERMINAL, Arrival, Event, EventState
from wakeful.domain.messages import Delivery, Kind, Message
from wakeful.domain.reasons import Reason
from wakeful.domain.text import moment, tappable
from wakeful.policy.admission import Hold, admit
from wakeful.runtime.agent import Agent, in_force
from wakeful.runtime.daemon.run import run_once
from wakeful.runtime.delivery import notices
from wakeful.runtime.intake.accept import accept_message, check_size
from wakeful.runtime.process import lock
from wakeful.runtime.state import routes, sleep
from wakeful.runtime.state.situation import observe_from_outside
from wakeful.store.transaction import Tx

_POLL_SECONDS = 0.05


class Terminal:
    """It reads its messages from the outbox. With no daemon, it runs the engine itself."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._shown: set[int] = set()
        self._in_force = ""
        self._showing = threading.Lock()

    def send(self, text: str) -> Event:
        check_size(text)
        if not text.strip():
            raise BadInput("the message is empty")
        arrival = Arrival(channel=TERMINAL, type="message", text=text, conversation=TERMINAL)
        with changing(self._agent) as tx:
            return accept_message(tx, self._agent, Incoming(arrival))

    def await_answer(self, event: Event) -> None:
        causes = [Queue.MESSAGE] if event.queue is Queue.MESSAGE else []
        while True:
            self._let_work(causes)
            if self._report_on(event.seq):
                break
        if event.queue is Queue.COMMAND:
            self.await_approvals()
            self.await_digest(event.at)

    def await_digest(self, since: float) -> None:
        """Prints the digest that the owner has asked for, wherever else it goes."""
        while True:
            with self._agent.store.read() as tx:
                if not sleep.digest_coming(tx):
                    digests = tx.outbox.of_kind(Kind.DIGEST, since)
                    break
            self._let_work([Queue.DIGEST])
        self._show(digests)

    def await_approvals(self) -> None:
        while True:
            with self._agent.store.read() as tx:
                if not tx.approvals.in_state(ApprovalState.APPROVED, ApprovalState.RUNNING):
                    break
            self._let_work([])
        self.show_waiting()

    def show_waiting(self, *, aside: bool = False) -> None:
        with self._agent.store.read() as tx:
            messages = waiting_for_terminal(tx, self._agent)
        self._show(messages, aside=aside)

    def _let_work(self, causes: Collection[Queue]) -> None:
        if not lock.running(self._agent.home):
            with suppress(lock.AlreadyRunning):
                if not run_once(self._agent, causes, everyone=False):
                    raise click.Abort
        time.sleep(_POLL_SECONDS)

    def _report_on(self, seq: int) -> bool:
        """Prints what has come of a message. True once there is nothing more to wait for."""
        with self._agent.store.read() as tx:
            event = tx.inbox.by_seq(seq)
            assert event
            turn = tx.turns.get(event.turn) if event.turn else None
            answers = tx.outbox.of_event(seq) + tx.outbox.of_turns(turn.attempts if turn else [])
            ending = self._ending(tx, event)
        self._show(answers)
        if ending:
            show(ending)
        return bool(ending) or event.state.ended

    def _ending(self, tx: Tx, event: Event) -> str | None:
        if lock.running(self._agent.home) and (text := in_force(tx)) != self._in_force:
            self._in_force = text
            if self._agent.name not in parse_agents(text):
                return f"{self._agent.name} has been removed. Your message is kept."
        if event.reason is Reason.STOPPED:
            return "The turn was stopped."
        if event.state is not EventState.WAITING or event.queue is not Queue.MESSAGE:
            return None
        settings = self._agent.settings
        situation = observe_from_outside(tx, self._agent)
        for decision in admit(situation, settings.batching, tx.now):
            if (
                isinstance(decision, Hold)
                and decision.conversation == TERMINAL
                and decision.episode
            ):
                return for_this_agent(
                    notices.kept(decision, situation, settings, tx.now), self._agent
                )
        return None

    def _show(self, messages: Sequence[Message], *, aside: bool = False) -> None:
        with self._showing:
            for message in messages:
                if message.id in self._shown:
                    continue
                when = moment(message.at, self._agent.settings.zone, self._agent.store.clock())
                show(f"[Earlier, {when}] " * aside + as_shown(message), aside=aside)
                self._shown.add(message.id)
                with self._agent.store.write() as tx:
                    if TERMINAL in routes.of_message(tx, self._agent.settings, message):
                        tx.outbox.change(message, state=Delivery.SENT)


def waiting_for_terminal(tx: Tx, agent: Agent) -> list[Message]:
    messages = tx.outbox.undelivered(TERMINAL)
    if TERMINAL in routes.unasked(tx, agent.settings):
        messages += tx.outbox.undelivered(None)
    return sorted(messages, key=lambda message: message.id)


def as_shown(message: Message) -> str:
    """Terminals make URLs clickable, so those of outside text are broken up."""
    text = message.text
    for start, end in reversed(list(tappable(text, message.links) if message.outside else [])):
        text = text[:start] + text[start:end].replace("://", "[:]//") + text[end:]
    return text


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@where
def say(text: tuple[str, ...]) -> None:
    """A TEXT of - is read from standard input. Messages that were waiting go to standard error."""
    if text[0].startswith("--"):
        raise click.NoSuchOption(text[0])
    terminal = Terminal(the_agent())
    terminal.show_waiting(aside=True)
    terminal.await_answer(terminal.send(text_or_stdin(" ".join(text))))
