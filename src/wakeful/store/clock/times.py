"""Moves every stored time, of all agents.

No list names them, so a new one cannot be forgotten. Each `Double` column but the ledger's dollars
is a time, and so is each float in a named value or a memo that is as large as a date.
"""

from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Double, Table, case, or_, select, true

from wakeful.domain.changes import Change
from wakeful.domain.clock import Move
from wakeful.domain.events import EventState
from wakeful.domain.messages import Delivery
from wakeful.policy.budget import day_of
from wakeful.store import keys
from wakeful.store.databases.locks import EVERYTHING
from wakeful.store.restoring import journal
from wakeful.store.rows import Condition
from wakeful.store.schema import calls, events, ledger, metadata, outbox, passages, routines, state
from wakeful.store.transaction import Tx

# These are not by this machine's clock, or are not times at all.
_FIXED = [
    key.name for key in (keys.CURSOR, keys.MEETINGS, keys.CALENDARS, keys.TOP_UP, keys.STAMP_MOVES)
]
_HISTORY = (events, outbox, ledger)
_AGENTS = select(state.c.agent).distinct()
# These tables are too large to be read whole. Their rows come in the order of time, and an older
# row's times change only while it is in use.
_IN_USE: dict[Table, list[Condition]] = {
    events: [
        events.c.state.in_([EventState.WAITING, EventState.TAKEN, EventState.SET_ASIDE]),
        events.c.relay_at > 0,
        events.c.escalate_at > 0,
    ],
    outbox: [outbox.c.state.in_([Delivery.HELD, Delivery.WAITING, Delivery.SENDING])],
    calls: [],
}


def _last(table: Table, column: Any, *where: Condition) -> Any:
    [key] = table.primary_key
    return select(column).where(*where).order_by(key.desc()).limit(1)


def of_last_row(tx: Tx) -> float:
    """Returns when the store was last written, for one that has no note of that."""
    db = tx.transaction.connection
    return max(float(db.scalar(_last(table, table.c.at)) or 0) for table in _HISTORY)


def last_until(tx: Tx, at: float) -> float:
    """Returns the time of the last event, message or request that is no later than `at`."""
    db = tx.transaction.connection
    return max(float(db.scalar(_last(one, one.c.at, one.c.at <= at)) or 0) for one in _HISTORY)


def move_all(tx: Tx, move: Move) -> None:
    """Moves the times. It must come first in its transaction, which remembers what it reads."""
    tx.lock(EVERYTHING)
    for table in metadata.tables.values():
        # A passage is dated by its file, and a routine by its schedule.
        if table not in (passages, routines):
            _move_columns(tx, table, move)
    db = tx.transaction.connection
    if move.by > 0:
        # With its old time, a restore from the journal would book a request on an earlier day.
        requests = select(ledger.c.id, ledger.c.at).where(ledger.c.at > move.new_start)
        for id, at in db.execute(requests):
            journal.note(tx.transaction, ledger, id=id, at=at)
    values = select(state.c.id, state.c.agent, state.c.name, state.c.value).where(
        state.c.name.not_in(_FIXED), state.c.agent != f"*{keys.CLOCK}"
    )
    for id, whose, name, value in db.execute(values).all():
        if (moved := _moved(value, move)) != value:
            db.execute(state.update().where(state.c.id == id).values(value=moved))
            if journal.follows(name):
                journal.note(tx.transaction, state, agent=whose, name=name, value=moved)
    for agent in db.scalars(_AGENTS).all():
        if not agent.startswith("*"):
            _move_by_calendar(tx.of(agent), move)
            tx.transaction.changes[agent] = Change.ANYTHING


def _move_columns(tx: Tx, table: Table, move: Move) -> None:
    db, [key] = tx.transaction.connection, table.primary_key
    columns = [one for one in table.c if isinstance(one.type, Double) and one is not ledger.c.usd]
    if not columns:
        return
    among: Condition = true()
    if table in _IN_USE:
        last_to_stay = db.scalar(_last(table, key, table.c.at <= move.start)) or 0
        keys_in_use = (
            select(key).where(table.c.agent.in_(_AGENTS), in_use) for in_use in _IN_USE[table]
        )
        among = key.in_(select(key).where(key > last_to_stay).union_all(*keys_in_use))
    values = {
        at.key: case(
            (at <= move.start, at),
            (at >= move.end, at + move.by),
            else_=(at - move.start) * move.scale + move.new_start,
        )
        for at in columns
    }
    db.execute(
        table.update().where(among, or_(*(at > move.start for at in columns))).values(values)
    )


def _moved(value: Any, move: Move) -> Any:
    if isinstance(value, dict):
        return {name: _moved(one, move) for name, one in value.items()}
    if isinstance(value, list):
        return [_moved(one, move) for one in value]
    return move(value) if isinstance(value, float) else value


def _move_by_calendar(tx: Tx, move: Move) -> None:
    """Moves what one agent has stored by a date or a time of day."""
    # It loads cronsim, which the everyday commands do without.
    from wakeful.policy.schedule import after_move

    zone = ZoneInfo(tx.state.get(keys.ROUTINE_ZONE) or "UTC")
    for routine in tx.routines.all():
        spec, next_at = after_move(routine, move, zone)
        tx.routines.change(routine, spec=spec, next_at=next_at, memo=_moved(routine.memo, move))
    # What the owner added goes with what was spent of it.
    was, today = day_of(move.end, zone).name, day_of(move.new_end, zone).name
    if added := tx.state.get(keys.TOP_UP).get(was):
        tx.state.set(keys.TOP_UP, {today: added})
    tx.state.clear(keys.SHORT)
    tx.state.set(keys.STAMP_MOVES, [*tx.state.get(keys.STAMP_MOVES), move])
