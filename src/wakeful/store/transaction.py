"""One agent's view of the database. Whatever is done in one transaction commits together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DatabaseError, IntegrityError

from wakeful.domain.errors import StoreError
from wakeful.domain.events import Arrival, Queue, Triage
from wakeful.store.alerts import Alerts, Incidents
from wakeful.store.digest_items import DigestItems
from wakeful.store.forget import Forgetting
from wakeful.store.inbox import Inbox
from wakeful.store.ledger import Ledger
from wakeful.store.outbox import Outbox
from wakeful.store.passages import Passages
from wakeful.store.periods import Periods
from wakeful.store.pruning import Pruning
from wakeful.store.routines import Routines, TaskStates
from wakeful.store.state import Holds, State
from wakeful.store.statements import run_sql
from wakeful.store.timeline import Timeline
from wakeful.store.trust import Approvals, Marks
from wakeful.store.turns import Briefings, Calls, Turns

Clock = Callable[[], float]
_PAGES_A_STEP = 100


class Tx:
    """The clock is read once, when the transaction begins."""

    def __init__(self, connection: Connection, agent: str, now: float, home: Path) -> None:
        self.now = now
        self._parts = (connection, home)
        self.common = State(connection, "*", now)
        """What belongs to the daemon, and to no one agent."""
        self.state = State(connection, agent, now)
        self.inbox = Inbox(connection, agent, now)
        self.digest_items = DigestItems(connection, agent, now, self.state)
        self.alerts = Alerts(connection, agent, now)
        self.incidents = Incidents(connection, agent, now)
        self.turns = Turns(connection, agent, now)
        self.calls = Calls(connection, agent, now)
        self.briefings = Briefings(connection, agent, now)
        self.periods = Periods(connection, agent, now)
        self.timeline = Timeline(connection, agent, now)
        self.ledger = Ledger(connection, agent, now)
        self.outbox = Outbox(connection, agent, now)
        self.approvals = Approvals(connection, agent, now)
        self.marks = Marks(connection, agent, now, home)
        self.routines = Routines(connection, agent, now)
        self.task_states = TaskStates(connection, agent, now)
        self.passages = Passages(connection, agent, now)
        self.forgetting = Forgetting(connection, agent, now)
        self.holds = Holds(connection, agent, now)
        self.pruning = Pruning(connection, now)

    def accept_events(self, events: Sequence[tuple[Arrival, Triage]]) -> int:
        """Stores triaged events, and returns how many were new."""
        for arrival, verdict in events:
            # The engine never sees a logged event, yet the next failure after it must be news.
            if arrival.key and arrival.resolved and verdict.queue is Queue.LOG:
                self.incidents.close(arrival.key)
                self.alerts.acknowledge(arrival.key)
        return self.inbox.add(events)

    def of_channel(self, account: str) -> State:
        """Apart from `common`, which is read whole: a feed's cursor is large."""
        return State(self._parts[0], f"*{account}", self.now)

    def of(self, agent: str) -> "Tx":
        """Another agent's view of this transaction, for what routes input to agents."""
        return Tx(self._parts[0], agent, self.now, self._parts[1])


class Store:
    """Never await inside a transaction: a second writer on the same loop would block it."""

    def __init__(self, database: Engine, agent: str, clock: Clock, home: Path) -> None:
        self.clock = clock
        self._database = database
        self._agent = agent
        self._home = home

    def of(self, agent: str) -> "Store":
        return Store(self._database, agent, self.clock, self._home)

    def read(self) -> AbstractContextManager[Tx]:
        return self._begin("BEGIN")

    def write(self) -> AbstractContextManager[Tx]:
        return self._begin("BEGIN IMMEDIATE")

    def compact(self) -> None:
        """Leaves no deleted bytes in the file or its log. Others wait meanwhile."""
        with self._connected() as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def shrink(self) -> bool:
        """Gives a few free pages back to the disk. True while more may be left."""
        with self._connected() as connection:
            free = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            # The driver takes one step of this statement, and each step frees one page.
            for _ in range(min(free, _PAGES_A_STEP)):
                connection.exec_driver_sql("PRAGMA incremental_vacuum(1)")
            left = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
            connection.commit()
        return bool(0 < left < free)

    def close(self) -> None:
        self._database.dispose()

    @contextmanager
    def _begin(self, statement: str) -> Iterator[Tx]:
        with self._connected() as connection:
            connection.begin()
            run_sql(connection, statement)
            yield Tx(connection, self._agent, self.clock(), self._home)
            connection.commit()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self._database.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise StoreError(
                f"the store cannot be used ({error.orig}). Check that its disk has free space."
            ) from None
