"""One agent's view of the database. Whatever is done in one transaction commits together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreLocked
from wakeful.domain.events import Arrival, Triage
from wakeful.store.alerts import Alerts, Incidents, Subjects
from wakeful.store.conversation.lines import Lines
from wakeful.store.conversation.waiting import Waiting
from wakeful.store.digest_items import DigestItems
from wakeful.store.erasing.forget import Forgetting
from wakeful.store.failing import FailingEvents
from wakeful.store.glance import Glances
from wakeful.store.inbox import Inbox
from wakeful.store.learner.beliefs import StoredBeliefs, Wishes
from wakeful.store.learner.outcomes import Outcomes
from wakeful.store.learner.triaged import TriagedEvents
from wakeful.store.ledger import Ledger
from wakeful.store.outbox import Outbox
from wakeful.store.passages import Passages
from wakeful.store.periods import Periods
from wakeful.store.pruning import Pruning
from wakeful.store.routines import Routines, TaskStates
from wakeful.store.rows import Redact, Rows, Transaction
from wakeful.store.search.finding import Search
from wakeful.store.sqlite import Sqlite
from wakeful.store.state import Holds, State
from wakeful.store.timeline import Timeline
from wakeful.store.trust import Approvals, Marks
from wakeful.store.turns import Briefings, Calls, Turns, WrittenLinks
from wakeful.store.undoable import Undoables

Clock = Callable[[], float]
R = TypeVar("R", bound=Rows)

_SHORTEST_REST = 0.002
_LONGEST_REST = 0.5


class _Part(Generic[R]):
    """One table of a `Tx`, made when it is first used: most transactions touch only a few."""

    def __init__(self, kind: type[R]) -> None:
        self._kind = kind

    def __get__(self, tx: "Tx", _: object) -> R:
        return tx.transaction.rows(self._kind, tx.agent)


class Tx:
    """A transaction as one agent sees it. The clock is read once, when it begins."""

    state = _Part(State)
    inbox = _Part(Inbox)
    failing = _Part(FailingEvents)
    digest_items = _Part(DigestItems)
    alerts = _Part(Alerts)
    incidents = _Part(Incidents)
    turns = _Part(Turns)
    calls = _Part(Calls)
    subjects = _Part(Subjects)
    written_links = _Part(WrittenLinks)
    briefings = _Part(Briefings)
    periods = _Part(Periods)
    timeline = _Part(Timeline)
    search = _Part(Search)
    ledger = _Part(Ledger)
    outbox = _Part(Outbox)
    lines = _Part(Lines)
    waiting = _Part(Waiting)
    approvals = _Part(Approvals)
    marks = _Part(Marks)
    routines = _Part(Routines)
    task_states = _Part(TaskStates)
    passages = _Part(Passages)
    forgetting = _Part(Forgetting)
    holds = _Part(Holds)
    undoables = _Part(Undoables)
    beliefs = _Part(StoredBeliefs)
    wishes = _Part(Wishes)
    outcomes = _Part(Outcomes)
    triaged = _Part(TriagedEvents)
    glance = _Part(Glances)

    def __init__(self, transaction: Transaction, agent: str) -> None:
        self.transaction = transaction
        self.agent = agent
        self.now = transaction.now

    @property
    def common(self) -> State:
        """Returns the state that belongs to the daemon, and to no one agent."""
        return self.transaction.rows(State, "*")

    @property
    def pruning(self) -> Pruning:
        return Pruning(self.transaction.connection, self.now)

    def of_channel(self, account: str) -> State:
        """Returns a channel's state.

        It can be large, so it is kept apart from `common`, which is read whole.
        """
        return self.transaction.rows(State, f"*{account}")

    def of(self, agent: str) -> "Tx":
        """Returns another agent's view of this transaction, for what routes input to agents."""
        return Tx(self.transaction, agent)

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Runs the effect once this has committed and let go of the lock, and otherwise never.

        This is the place for writing a file, starting a task or cancelling one.
        """
        self.transaction.effects.append(effect)

    def accept_events(self, events: Sequence[tuple[Arrival, Triage]]) -> int:
        """Stores triaged events, and returns how many were new."""
        for arrival, verdict in events:
            # The engine never sees a logged event, yet the next failure after it must be news.
            if arrival.key and arrival.resolved and verdict.queue is Queue.LOG:
                self.incidents.close(arrival.key)
                self.alerts.acknowledge(arrival.key)
        return self.inbox.add(events)


@dataclass(frozen=True)
class Store:
    """Never await inside a transaction: a second writer on the same loop would block it."""

    database: Sqlite
    agent: str
    clock: Clock
    home: Path
    on_change: Callable[[str, Change], None] | None = None
    """Is told, after each commit, which agents it changed and how."""
    redact: Redact = str
    """Hides secrets in what is stored and in what is read."""
    before_write: Callable[[Tx], None] | None = None
    """Runs first in each transaction that may write."""

    def of(self, agent: str) -> "Store":
        return replace(self, agent=agent)

    def read(self) -> AbstractContextManager[Tx]:
        """Begins a transaction that sees the store as of one moment, and blocks nobody."""
        return self.begin(writes=False)

    def write(self, *, patience: float | None = None) -> "_Writing":
        """Begins a transaction that may write. Open no file inside it, as other writers wait.

        It is the only writer of its agent's rows, and of what agents share: the total budget and
        the marks. So what it has read stays true until it commits, and an agent's events commit
        in the order of their `seq`, which is what lets a `seq` serve as a cursor.

        A coroutine uses `async with`, which lets the loop go on while another process has the
        write lock, until that has lasted for `patience` seconds, which in the daemon is for ever.
        A plain `with` blocks, and so there it soon gives up. Both then raise `StoreLocked`.
        """
        return _Writing(self, self.database.awaited_patience if patience is None else patience)

    async def unlocked(self) -> None:
        """Waits until no other process has the write lock."""
        async with self.write():
            pass

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def begin(self, *, writes: bool, blocking: bool = True) -> Iterator[Tx]:
        with self.database.transaction(writes=writes, blocking=blocking) as connection:
            transaction = Transaction(
                self.database, connection, self.clock(), self.home, self.redact
            )
            tx = Tx(transaction, self.agent)
            if writes and self.before_write:
                self.before_write(tx)
            yield tx
        if self.on_change:
            for agent, change in transaction.changes.items():
                self.on_change(agent, change)
        for effect in transaction.effects:
            effect()


class _Writing:
    """A transaction that may write, for `with` or for `async with`."""

    def __init__(self, store: Store, patience: float) -> None:
        self._store = store
        self._patience = patience

    def _begin(self, *, blocking: bool) -> Tx:
        self._open = self._store.begin(writes=True, blocking=blocking)
        return self._open.__enter__()

    def __enter__(self) -> Tx:
        return self._begin(blocking=True)

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    async def __aenter__(self) -> Tx:
        # The everyday commands use the store too, and start faster without asyncio.
        import asyncio

        task = asyncio.current_task()
        # A task that is cleaning up after its cancellation must not hold up a shutdown.
        while not (task and task.cancelling()):
            try:
                return self._begin(blocking=False)
            except StoreLocked:
                if (seconds := self._store.database.locked_for) >= self._patience:
                    raise
            await asyncio.sleep(min(_LONGEST_REST, _SHORTEST_REST + seconds / 4))
        return self._begin(blocking=True)

    async def __aexit__(self, *error: Any) -> None:
        self.__exit__(*error)
