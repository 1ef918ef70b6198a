"""One agent's view of the database. Whatever is done in one transaction commits together."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from wakeful.domain.causes import Queue
from wakeful.domain.changes import Change
from wakeful.domain.errors import StoreLocked, StoreUnreachable
from wakeful.domain.events import Arrival, Triage
from wakeful.store.alerts import Alerts, Incidents, Subjects
from wakeful.store.conversation.lines import Lines
from wakeful.store.conversation.waiting import Waiting
from wakeful.store.databases import locks
from wakeful.store.databases.base import Database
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
        if tx.transaction.locks is not None and tx.takes_lock:
            tx.transaction.lock(tx.agent)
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

    def __init__(self, transaction: Transaction, agent: str, *, takes_lock: bool = True) -> None:
        self.transaction = transaction
        self.takes_lock = takes_lock
        self.agent = agent
        self.now = transaction.now

    @property
    def common(self) -> State:
        """Returns the state that belongs to the daemon, and to no one agent."""
        return self.transaction.rows(State, locks.COMMON)

    @property
    def pruning(self) -> Pruning:
        self.lock(locks.EVERYTHING)
        return Pruning(self.transaction.connection, self.now)

    def of_channel(self, account: str) -> State:
        """Returns a channel's state.

        It can be large, so it is kept apart from `common`, which is read whole.
        """
        return self.transaction.rows(State, locks.of_channel(account))

    def of(self, agent: str) -> "Tx":
        """Returns another agent's view of this transaction, for what routes input to agents.

        A writer takes that agent's lock when it first uses the view.
        """
        return Tx(self.transaction, agent)

    def peek(self, agent: str) -> "Tx":
        """Returns a view of another agent that is for reading, and keeps nobody waiting."""
        return Tx(self.transaction, agent, takes_lock=False)

    def lock(self, *names: str) -> None:
        """Takes more locks, which `Store.write` can await and this cannot.

        It blocks for half a second at most, and then raises `StoreLocked`.
        """
        self.transaction.lock(*names)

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

    database: Database
    agent: str
    clock: Clock
    home: Path
    on_change: Callable[[str, Change], None] | None = None
    """Is told, after each commit, which agents it changed and how."""
    redact: Redact = str
    """Hides secrets in what is stored and in what is read."""
    before_write: Callable[[Tx], None] | None = None
    """Runs first in each transaction that may write."""
    before_commit: Callable[[Tx], None] | None = None
    """Runs last in each transaction that has changed something."""

    def of(self, agent: str) -> "Store":
        return replace(self, agent=agent)

    def read(self) -> AbstractContextManager[Tx]:
        """Begins a transaction that sees the store as of one moment, and blocks nobody."""
        return self.begin(writes=False)

    def write(
        self, *, patience: float | None = None, locking: Collection[str] | None = None
    ) -> "_Writing":
        """Begins a transaction that may write. Open no file inside it, as other writers wait.

        It is the only writer of its agent's rows. So what it has read of them stays true until it
        commits, and an agent's events commit in the order of their `seq`, which is what lets a
        `seq` serve as that agent's cursor. Among several agents' events it is no cursor.

        It begins with the locks in `locking`, by default its agent's. It takes any other lock as
        `Tx.lock` does, when it first uses another agent's view, or changes a mark or a shared
        value. Name here what it is known to need, since only this wait can be awaited.

        A coroutine uses `async with`, which lets the loop go on while another process has
        a lock, until that has lasted for `patience` seconds, which in the daemon is for ever.
        A plain `with` blocks, and so there it soon gives up. Both then raise `StoreLocked`.
        """
        if patience is None:
            patience = self.database.awaited_patience
        return _Writing(self, patience, locking)

    async def unlocked(self, *others: str) -> None:
        """Waits until no other process has this agent's lock, or any of the others."""
        async with self.write(locking=[self.agent, *others]):
            pass

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def begin(
        self, *, writes: bool, blocking: bool = True, locking: Collection[str] | None = None
    ) -> Iterator[Tx]:
        database, locking = self.database, (self.agent,) if locking is None else locking
        changes: dict[str, Change] = {}
        try:
            with database.transaction(writes=writes, blocking=blocking, locking=locking) as opened:
                transaction = Transaction(database, opened, self.clock(), self.home, self.redact)
                if writes and not database.has_one_lock:
                    transaction.locks = set(locking)
                tx = Tx(transaction, self.agent)
                if writes and self.before_write:
                    self.before_write(tx)
                yield tx
                if transaction.changes and self.before_commit:
                    self.before_commit(tx)
                changes = transaction.changes
        except StoreUnreachable:
            # The commit may have happened, and then someone has work to do.
            self._announce(changes)
            raise
        self._announce(changes)
        for effect in transaction.effects:
            effect()

    def _announce(self, changes: Mapping[str, Change]) -> None:
        if self.on_change:
            for agent, change in changes.items():
                self.on_change(agent, change)


class _Writing:
    """A transaction that may write, for `with` or for `async with`."""

    def __init__(self, store: Store, patience: float, locking: Collection[str] | None) -> None:
        self._store = store
        self._patience = patience
        self._locking = locking

    def _begin(self, *, blocking: bool) -> Tx:
        self._open = self._store.begin(writes=True, blocking=blocking, locking=self._locking)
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
            except StoreLocked as error:
                if (seconds := error.seconds) >= self._patience:
                    raise
            await asyncio.sleep(min(_LONGEST_REST, _SHORTEST_REST + seconds / 4))
        return self._begin(blocking=True)

    async def __aexit__(self, *error: Any) -> None:
        self.__exit__(*error)
