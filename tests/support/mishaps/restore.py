"""An earlier copy of the store is restored beside the run, with and without the present store."""

from contextlib import closing

from sqlalchemy import func, select

from tests.support.mishaps import Mishap
from wakeful.store import keys
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.restoring import journal
from wakeful.store.restoring.carrying import Since
from wakeful.store.restoring.open_work import OpenWork
from wakeful.store.schema import events, ledger, outbox
from wakeful.store.transaction import Store

WAITING = select(events.c.id).where(
    events.c.state.in_(["waiting", "taken"]),
    events.c.queue.in_(["message", "command", "urgent", "normal"]),
    events.c.channel != "runtime",
)
UNSENT = select(outbox.c.at, outbox.c.text).where(
    outbox.c.state.in_(["waiting", "sending"]), outbox.c.kind != "approval"
)


def driver(tx):
    return tx.transaction.connection.connection.dbapi_connection


def spent(tx):
    today = (ledger.c.at > tx.now - 86400, ledger.c.state == "settled")
    return tx.transaction.connection.scalar(select(func.total(ledger.c.usd)).where(*today))


def open_work(tx):
    return {
        tuple(row) for one in (WAITING, UNSENT) for row in tx.transaction.connection.execute(one)
    }


class Restore(Mishap):
    saved = None

    def happen(self):
        with self.run.looking() as tx:
            if self.saved:
                self._restore(tx, readable=True)
                self._restore(tx, readable=False)
            self.saved = driver(tx).serialize()

    def _restore(self, present, *, readable):
        run, home = self.run, self.run.stage.agent.home.root
        with closing(Store(Sqlite.in_memory(), present.agent, run.stage.now, home)) as store:
            with store.database.engine.connect() as connection:
                connection.connection.dbapi_connection.deserialize(self.saved)
            with store.write() as tx:
                witness = present.transaction.connection if readable else None
                since = Since(tx.transaction.connection, witness, journal.read(home), tx.now)
                OpenWork(since).settle()
                since.carry(())
            with store.read() as tx:
                again = open_work(tx) - open_work(present)
                if not readable:
                    # An event that was merged or digested, and so had no turn, may still get one.
                    again = {one for one in again if one[0] not in run.accepted}
                run.require(2, not again, f"a restore would repeat {again}")
                booked = tx.ledger.since(tx.now - 86400).usd
                run.require(3, booked >= spent(present) - 1e-9, "a restore forgot spending")
                if readable:
                    lost = open_work(present) - open_work(tx)
                    run.require(2, not lost, f"a restore lost {lost}")
                    same = tx.state.get(keys.PAUSE) == present.state.get(keys.PAUSE)
                    run.require(3, same, "a restore changed the pause")


MISHAP = Restore
