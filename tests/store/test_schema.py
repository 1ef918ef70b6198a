"""The schema, and the invariants that it enforces."""

import re
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import IntegrityError

from wakeful.config.home import Home
from wakeful.config.store import StoreSettings
from wakeful.domain.causes import Queue
from wakeful.domain.errors import StoreError
from wakeful.domain.events import Arrival, Triage
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Outcome
from wakeful.policy.admission import Start
from wakeful.store.databases.opening import open_database
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.databases.sqlite_text import FULL_TEXT
from wakeful.store.schema import REVISION, metadata
from wakeful.store.transaction import Store
from wakeful.store.turns import TurnOver

POKE = Start(Queue.POKE, Reason.POKED)


@pytest.fixture
def database(tmp_path):
    database = Sqlite.open(tmp_path / "state.db", thorough=True)
    yield database
    database.close()


@pytest.fixture
def store(tmp_path, store_tables):
    database = open_database(Home(tmp_path), StoreSettings(**store_tables.get("store", {})))
    yield Store(database, "main", lambda: 1.0, tmp_path)
    database.close()


def test_the_migrations_make_the_same_schema_as_a_new_store_has(tmp_path):
    database = create_engine(f"sqlite:///{tmp_path}/migrated.db", poolclass=NullPool)
    Sqlite(database).migrate()
    with database.connect() as connection:
        plain = {"include_name": lambda name, *_: not re.search("(passage|terms)_index", str(name))}
        context = MigrationContext.configure(connection, opts={"compare_type": True} | plain)
        made = connection.exec_driver_sql("SELECT sql FROM sqlite_master").scalars()
        assert set(FULL_TEXT) <= set(made)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == REVISION


def test_commits_are_durable(database):
    with database.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_store_from_a_newer_version_is_refused(database, tmp_path):
    with database.engine.connect() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Wakeful"):
        Sqlite.open(tmp_path / "state.db", thorough=False)


def test_a_lane_has_one_running_turn_and_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(IntegrityError), store.write() as tx:
        tx.turns.start(POKE, "model", [])
        tx.turns.start(POKE, "model", [])
    with store.read() as tx:
        assert tx.turns.running() == {}


def test_a_turn_commits_only_while_it_runs(store):
    with store.write() as tx:
        turn = tx.turns.start(POKE, "model", [])
        tx.turns.end(replace(turn, outcome=Outcome.STOPPED))
    with pytest.raises(TurnOver), store.write() as tx:
        tx.turns.end(replace(turn, outcome=Outcome.DONE))


def test_every_row_belongs_to_one_agent(store):
    event = (Arrival(channel="emit", type="a", id="same"), Triage(Queue.NORMAL, Reason.RULE))
    for one in (store, store.of("other")):
        with one.write() as tx:
            assert tx.inbox.page(None) == []
            assert tx.inbox.add([event]) == 1
            tx.turns.start(POKE, "model", [])
