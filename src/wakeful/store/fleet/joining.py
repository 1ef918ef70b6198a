"""Makes a store one of a fleet's."""

from dataclasses import replace

from wakeful.store.fleet import news
from wakeful.store.fleet.clock import DatabaseClock
from wakeful.store.transaction import Store


def in_fleet(store: Store) -> Store:
    """Returns a store that tells the workers of its commits, and keeps the database's time.

    It does not follow a clock that is set back, since machines that differ would look like one.
    """
    clock = DatabaseClock(store.clock)
    clock.set_by(store)
    return replace(store, clock=clock, before_commit=news.announce)
