"""Gives all the machines of a fleet one time, which is the database server's."""

from sqlalchemy import Double, func, select

from wakeful.store.transaction import Clock, Store

_SERVERS_TIME = select(func.extract("epoch", func.clock_timestamp()).cast(Double))
# A smaller difference is mostly the time that the answer took.
_TOLERATED = 0.25


class DatabaseClock:
    def __init__(self, own: Clock) -> None:
        self._own = own
        self._offset = 0.0

    def __call__(self) -> float:
        return self._own() + self._offset

    def set_by(self, store: Store) -> None:
        with store.read() as tx:
            before = self()
            theirs = float(tx.transaction.connection.execute(_SERVERS_TIME).scalar_one())
            after = self()
        if theirs < before - _TOLERATED:
            self._offset += theirs - before
        elif theirs > after + _TOLERATED:
            self._offset += theirs - after
