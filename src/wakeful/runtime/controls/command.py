"""Declares what an owner's command consists of, and runs one. `table.py` lists them all."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Generic, TypeVarTuple

from wakeful.domain.events import TERMINAL, Event, MessageData
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery import terminal
from wakeful.store.transaction import Tx

Arguments = TypeVarTuple("Arguments")
# A chat's clock and this machine's never quite agree.
_ON_TIME_SECONDS = 10


class Clean(str):
    """An answer that holds no outside text, from a command whose answers can."""


class Linked(str):
    """An answer with outside text, in which these links are live."""

    links: Sequence[str] = ()


def answer_of(text: str, *, outside: bool) -> str:
    return text if outside else Clean(text)


@dataclass(frozen=True)
class Call:
    """Holds what the owner typed or pressed, for a parser to turn into arguments."""

    text: str
    """This is what follows the command's name, or the choice in a button's menu."""
    now: float
    zone: tzinfo
    event: Event | None = None
    """A chat command comes as an event; a button's press does not."""
    id: str = ""
    """A button names the approval or the event that it belongs to."""
    shown: str = ""
    """A button can say what its page showed, so that it does nothing if that has changed."""
    has_model: bool = False
    """Says whether a model gets the words if the parser finds their time unclear."""

    @property
    def written(self) -> float:
        """Returns when the command was written, which its times count from."""
        if not self.event:
            return self.now
        data: MessageData = self.event.data or MessageData()
        written = min(self.event.at, data.get("written_at", self.event.at))
        return written if self.now - written > _ON_TIME_SECONDS else self.now

    @property
    def conversation(self) -> str | None:
        """Where the owner is told in private what comes of the command."""
        return self.event.private_conversation if self.event else TERMINAL


@dataclass(frozen=True)
class Command(Generic[*Arguments]):
    """Ties a name to its parsers, and to the function that does it or answers it."""

    name: str
    help: str
    """`/help` and the chats' menus show this. They leave out a command that is in no group."""
    parse: Callable[[Call], tuple[*Arguments]] | None
    """Reads the arguments in a chat. A command without it exists only as a button."""
    control: Callable[[Tx, Agent, *Arguments], str | None] | None = None
    """Makes the change and returns the answer. It runs under the write lock, so opens no file."""
    report: Callable[[Agent, *Arguments], str] | None = None
    """Returns the answer, outside any transaction and after the control has committed."""
    slow: Callable[[Agent, *Arguments], Awaitable[Callable[[Tx], str]]] | None = None
    """Works beside the engine, in place of those two. What it returns commits with the answer."""
    quotes_outside: bool = False
    """Says whether the answer can quote an event or a model. One that is `Clean` does not."""
    button: Callable[[Call], tuple[*Arguments]] | None = None
    """Reads the arguments of the dashboard's button, if it has one."""
    confirmation: str = ""
    """The button shows this if the control has no answer. `{id}` stands for the button's id."""
    only_shows: bool = False
    """Says that a slow command changes nothing, so that its button leaves no trace in the chat."""
    public: bool = False
    """Says whether a shared chat may see the answer. If not, it goes to the owner in private."""
    tool: str = ""
    """A model that has this tool can do the same, so it gets the words if their time is unclear."""

    def obey(self, agent: Agent, call: Call, send: Callable[[Tx, str], None]) -> None:
        """Runs it from a chat. Unless it has a report, the change and `send` commit together.

        With a report, a crash between the two commits runs the control again.
        """
        assert self.parse
        # Parsing can open a time zone's file, so it comes before the write lock.
        arguments = self.parse(call)
        with agent.store.write() as tx:
            answer = self._change(tx, agent, arguments)
            if not self.report:
                send(tx, answer)
                return
        answer = self.report(agent, *arguments)
        with agent.store.write() as tx:
            send(tx, answer)

    async def press(self, agent: Agent, text: str, id: str, shown: str) -> str:
        """Runs it from the dashboard's button, and returns the answer.

        The answer stays in the terminal's conversation, as that of the typed command would.
        """
        assert self.button
        call = Call(text, agent.store.clock(), agent.settings.zone, id=id, shown=shown)
        arguments = self.button(call)
        if self.slow:
            finish = await self.slow(agent, *arguments)
            async with agent.store.write() as tx:
                return self._traced(tx, agent, finish(tx))
        if self.control:
            async with agent.store.write() as tx:
                answer = self._change(tx, agent, arguments) or self.confirmation.format(id=id)
                if not self.report:
                    return self._traced(tx, agent, answer)
        assert self.report
        answer = self.report(agent, *arguments)
        if not self.control:
            return answer
        async with agent.store.write() as tx:
            return self._traced(tx, agent, answer)

    def _traced(self, tx: Tx, agent: Agent, answer: str) -> str:
        if answer and not self.only_shows:
            outside = self.quotes_outside and not isinstance(answer, Clean)
            terminal.leave_trace(tx, agent, str(answer), outside=outside)
        return answer

    def _change(self, tx: Tx, agent: Agent, arguments: tuple[*Arguments]) -> str:
        if not self.control:
            return ""
        return self.control(tx, agent, *arguments) or ""


def reading(report: Callable[[Tx, Agent, *Arguments], str]) -> Callable[[Agent, *Arguments], str]:
    """Makes a command's `report` of a function that needs a read transaction."""

    def in_transaction(agent: Agent, *arguments: *Arguments) -> str:
        with agent.store.read() as tx:
            return report(tx, agent, *arguments)

    return in_transaction
