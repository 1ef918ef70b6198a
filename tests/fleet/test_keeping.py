"""Backup, restore, `forget`, retention and `doctor` with the store on PostgreSQL."""

import random
import sqlite3
import zipfile
from contextlib import closing

import psycopg
import pytest

from tests.fleet.test_migrate import CALM, ODD, contents
from tests.sturdy.test_keeping import all_bytes, look
from tests.support.virtual import DAY, HOUR
from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, StoreError
from wakeful.runtime.daemon import backup
from wakeful.runtime.daemon.diagnostics import check_database
from wakeful.runtime.daemon.restore import restore
from wakeful.store import keys, schema
from wakeful.store.databases.postgres import Postgres, bulk, remains

pytestmark = pytest.mark.outside

HALF_A_PAIR = {"detail": "half \ud83e"}


@pytest.fixture
def url(postgres):
    return postgres.emptied_store()


@pytest.fixture
def home(world, url):
    return Home(world.start(store={"url": url}, **CALM).home)


def noise(size):
    """Returns text that the server cannot compress."""
    return random.randbytes(size // 2).hex()


# Backup and restore


def test_a_backup_is_of_one_moment_and_its_store_is_a_file(
    world, home, postgres, url, monkeypatch, tmp_path
):
    world.tell("hello")
    world.emit("note", ODD, level="log")
    world.do(lambda tx, _: tx.transaction.connection.execute(schema.turns.update(), HALF_A_PAIR))
    before, add = contents(home.root), backup._add

    def meanwhile(*arguments):
        postgres.sql("INSERT INTO pruned (fingerprint) VALUES (1)", url)
        add(*arguments)

    monkeypatch.setattr(backup, "_add", meanwhile)
    with zipfile.ZipFile(backup.make(home, None)) as archive:
        archive.extract("state.db", tmp_path / "copy")
    copied = contents(tmp_path / "copy")
    assert copied.pop("turns")[0].detail == "half ?" and before.pop("turns")
    assert copied == before


def test_a_restore_keeps_what_it_replaced_and_gives_no_id_twice(world, home):
    world.tell("before")
    saved = backup.make_daily(home, 10**9)[0]
    world.tell("after")
    last = world.events()[-1].seq
    world.kill()
    aside = restore(home, saved, world.now).aside
    world.restart().tell("later")
    assert [event.text for event in world.events()] == ["before", "later"]
    assert world.events()[-1].seq > last
    with closing(sqlite3.connect(aside / "state.db")) as file:
        assert file.execute("SELECT text FROM events").fetchall() == [("before",), ("after",)]


def test_a_fleets_placement_is_not_restored(world, home, postgres, url):
    postgres.sql("INSERT INTO duties (agent, epoch, worker) VALUES ('main', 3, 'gone')", url)
    saved = backup.make(home, None)
    world.kill()
    restore(home, saved, world.now)
    assert not postgres.sql("SELECT FROM duties", url)


def test_a_restore_that_fails_or_meets_a_worker_changes_nothing(world, home, url, monkeypatch):
    saved = backup.make(home, None)
    world.tell("after")
    world.write("wiki/a.md", "after")
    world.kill()
    before = contents(home.root)
    with (
        closing(Postgres.at(url)) as worker,
        worker.claim(shared=True),
        pytest.raises(StoreError, match="already running"),
    ):
        restore(home, saved, world.now)

    def break_off(connection, _):
        connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    monkeypatch.setattr(bulk, "finish", break_off)
    with pytest.raises(StoreError):
        restore(home, saved, world.now)
    assert contents(home.root) == before and world.file("wiki/a.md") == "after"
    assert list(home.backups.iterdir()) == [saved]


def test_a_restore_into_a_new_home_spares_the_database_of_the_old_one(world, home, postgres):
    world.tell("hello")
    saved, new = backup.make(home, None), Home(home.root.with_name("new"))
    world.kill()
    with pytest.raises(BadInput, match="may be another home's"):
        restore(new, saved, world.now)
    postgres.emptied_store()
    restore(new, saved, world.now)
    assert [row.text for row in contents(new.root)["events"]] == ["hello"]
    assert not new.store_file.exists()


# Forgetting


def places_with(postgres, word):
    """Returns the top folders of the server's data that have the word in a file."""
    postgres.sql("CHECKPOINT")
    files = (path for path in postgres.data.rglob("*") if path.is_file())
    return {path.relative_to(postgres.data).parts[0] for path in files if word in path.read_bytes()}


@pytest.mark.slow
def test_forget_leaves_the_words_only_in_the_log_and_says_so(site, own_postgres):
    own_postgres.sql("CREATE ROLE owner LOGIN PASSWORD 'made-up'")
    own_postgres.sql("CREATE DATABASE own OWNER owner")
    site.configure()
    for text in ("My PIN is quagga77", f"{noise(9000)}\nquagga77 again\n{noise(9000)}", "Keep it."):
        site.run("say", text)
    site.run("migrate", "--to", own_postgres.url("own", "owner:made-up"))
    site.run("say", "It is still quagga77")
    site.run("backup")
    samples = "SELECT count(*) FROM pg_stats WHERE histogram_bounds::text LIKE '%quagga77%'"
    assert own_postgres.sql(samples, own_postgres.url("own")) != [(0,)]
    assert places_with(own_postgres, b"quagga77") == {"base", "pg_wal"}

    said = site.run("forget", "quagga77", "--yes").stdout

    assert places_with(own_postgres, b"quagga77") == {"pg_wal"}
    assert own_postgres.sql(samples, own_postgres.url("own")) == [(0,)]
    assert "write-ahead log" in said and "may still" not in said
    assert b"quagga77" not in all_bytes(site.home) and b"keep it." in all_bytes(site.home)


def test_the_samples_of_a_table_that_was_emptied_go_too(world, home, postgres, url):
    values = "('main', '', '[]', true, 'quagga'), ('main', '', '[]', true, 'quagga')"
    postgres.sql(f"INSERT INTO wishes (agent, kind, words, more, title) VALUES {values}", url)
    postgres.sql("ANALYZE wishes; DELETE FROM wishes", url)
    world.agent.store.database.compact()
    assert not postgres.sql("SELECT FROM pg_stats WHERE tablename = 'wishes'", url)


@pytest.mark.slow
def test_beside_workers_a_table_that_is_busy_is_left_and_named(world, home, url, monkeypatch):
    monkeypatch.setattr(remains, "_OLD_READERS_SECONDS", 0)
    monkeypatch.setattr(remains, "_REST_SECONDS", 0)
    database = world.agent.store.database
    with database.claim(shared=True), psycopg.connect(url) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM events")
        held, left, _ = database.compact()
    assert "an older transaction" in held
    assert "events" in left and "stop the daemon or the workers" in left


# Retention


@pytest.mark.slow
def test_history_stops_going_though_the_files_do_not_shrink(world, url):
    world.start(store={"url": url}, retention={"max_mb": 3}, **CALM).tell("my locker is 4711")
    world.tell("thanks")
    world.epoch += 10 * DAY
    flood = [world.emit("dump", noise(200_000), level="log") for _ in range(20)]
    for _ in range(3):
        world.epoch += 7 * HOUR
        look(world)
        left = [event.id for event in world.events() if event.type == "dump"]
        assert left == flood[-len(left) :] and 10 <= len(left) <= 13
    assert "4711" in world.events()[0].text and not world.status()["problems"]
    last = world.do(lambda tx, _: tx.common.get(keys.PRUNED))
    world.epoch += 60
    look(world)
    assert world.do(lambda tx, _: tx.common.get(keys.PRUNED)) == last


# The doctor


def test_the_doctor_names_ids_that_would_collide_and_a_lost_index(world, postgres, postgres_url):
    def faults():
        return [one.text for one in check_database(world.agent) if one.ok is False]

    world.start(store={"url": postgres_url}, **CALM).tell("hello")
    assert not faults() and "fsync off" in str(check_database(world.agent))
    postgres.sql("ALTER SEQUENCE events_seq_seq RESTART", postgres_url)
    [fault] = faults()
    postgres.sql(fault.partition("run ")[2], postgres_url)
    assert not faults()
    postgres.sql("DROP INDEX no_duplicate_event", postgres_url)
    assert "lacks no_duplicate_event" in faults()[0]
