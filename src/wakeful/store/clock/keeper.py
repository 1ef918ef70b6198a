"""Notices that the clock has been set back, before anything is written by the new time."""

import logging
from dataclasses import replace
from functools import partial

from wakeful.domain.clock import Move
from wakeful.domain.spans import DAY
from wakeful.domain.text import span
from wakeful.store import keys
from wakeful.store.clock import times
from wakeful.store.databases import locks
from wakeful.store.transaction import Store, Tx

log = logging.getLogger(__name__)

_NOTE_EVERY = 60.0
_JITTER = 1.0
# The start of 2025. A machine that boots without the time shows 1970, or the year of its firmware.
_EARLIEST_REAL = 1_735_689_600.0
# A clock that went back by less is not worth following forward again.
_LEAST_REVERSED = 600.0


def with_clock_kept(store: Store) -> Store:
    keeper = _Keeper(store)
    return replace(store, clock=keeper.now, before_write=keeper.check)


class _Keeper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._noted = 0.0
        """The time that this process last noted in the store."""
        self._latest = 0.0
        """The time of its last write."""
        self._missing: float | None = None
        """The seconds that are added to a clock which has not been set."""

    def now(self) -> float:
        """Returns the time. Until a clock has been set, time goes on from the last one known."""
        now = self._store.clock()
        if now >= _EARLIEST_REAL:
            self._missing = None
            return now
        if self._missing is None:
            known = self._latest
            if not known:
                with self._store.read() as tx:
                    known = tx.of_channel(keys.CLOCK).get(keys.CLOCK_AT)
            self._missing = known - now if known >= _EARLIEST_REAL else 0
        return now + self._missing

    def check(self, tx: Tx) -> None:
        """Notes the time about once a minute, and moves the stored times if it has gone back."""
        if self._latest - _JITTER <= tx.now < self._noted + _NOTE_EVERY:
            self._latest = max(self._latest, tx.now)
            return
        # While another process notes the time, this one need not, unless its own has gone back.
        went_back = tx.now < self._latest - _JITTER
        if not tx.transaction.lock(locks.of_channel(keys.CLOCK), waiting=went_back):
            return
        state = tx.of_channel(keys.CLOCK)
        noted = state.get(keys.CLOCK_AT) or times.of_last_row(tx)
        if noted == self._noted:
            seen = latest = self._latest
        else:
            # Another process may have written for up to a minute after its note.
            seen, latest = noted, noted + _NOTE_EVERY
            if not went_back and tx.now < noted <= tx.now + tx.transaction.database.clock_spread:
                tx.after_commit(partial(self._remember, tx.now))
                return
        earlier = state.get(keys.SET_BACK)
        if tx.now < seen - _JITTER:
            move = _back(tx, latest)
            log.warning("The clock went back by %s; stored times follow it", span(seen - tx.now))
            times.move_all(tx, move)
            state.set(keys.SET_BACK, move if -move.by >= _LEAST_REVERSED else None)
        elif earlier and _is_taken_back(earlier, tx.now - seen):
            log.warning("The clock is forward again; stored times follow it")
            times.move_all(tx, earlier.reverse)
            state.clear(keys.SET_BACK)
        elif earlier and tx.now > min(earlier.end, earlier.new_end + DAY):
            state.clear(keys.SET_BACK)
        state.set(keys.CLOCK_AT, tx.now)
        tx.after_commit(partial(self._remember, tx.now))

    def _remember(self, now: float) -> None:
        self._noted = self._latest = now


def _back(tx: Tx, latest: float) -> Move:
    """Returns the move that brings the times up to `latest` back to the present.

    They must still follow all that stays where it is, so they are pressed together if need be.
    """
    room_from = max(times.last_until(tx, tx.now), tx.now - (latest - tx.now))
    return Move(tx.now, latest, min(room_from, tx.now - _JITTER), tx.now)


def _is_taken_back(earlier: Move, leap: float) -> bool:
    """Says whether a leap forward shows that the clock was wrong when it went back.

    A night's suspend is a leap too, so one of hours must match how far the clock went back. A far
    longer leap is another error, and no correction.
    """
    back = -earlier.by
    most = 2 * back if back > 2 * DAY else 1.1 * back
    return back - 2 * _NOTE_EVERY <= leap <= most
