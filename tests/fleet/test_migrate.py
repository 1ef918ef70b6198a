"""`wakeful migrate` moves a store whole or not at all, and loses nothing that was accepted."""

import json
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from sqlalchemy import select

from tests.store.test_upgrade import released_code
from tests.support.model import call
from tests.support.virtual import MINUTE
from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, StoreError
from wakeful.runtime.agent import open_agent
from wakeful.runtime.daemon import backup
from wakeful.runtime.daemon.migrate import migrate
from wakeful.runtime.daemon.restore import restore
from wakeful.store import keys, schema
from wakeful.store.databases import copying
from wakeful.store.databases.postgres import bulk

pytestmark = pytest.mark.outside

CALM = {"quiet": {"hours": "off"}, "digest": {"times": []}, "autonomy": {"enabled": False}}
ODD = "tab\t line\n return\r slash\\ \\N \\. nul\0 one\1" + "0041 é 🦓"


def contents(home):
    """Returns every row as the store's own code reads it, and not as the copier does."""
    with closing(open_agent(Home(home)).store) as store, store.read() as tx:
        ask = tx.transaction.connection.execute
        return {
            table.name: ask(select(table).order_by(*table.primary_key)).all()
            for table in copying.tables()
        }


def texts(site):
    return sorted(event["text"] for event in site.json("events"))


def test_every_value_moves_and_the_agent_goes_on_where_it_was(world, postgres_url):
    world.start(**CALM).tell("my locker is number 4711")
    world.tell("/remind 5m tea")
    world.model.script = [call("write", path="SOUL.md", content="changed"), "ok"]
    world.emit("mail", ODD, level="urgent", key=ODD[:4].strip(), data={ODD: [1e-7, 2**70]})
    world.run(MINUTE)
    withdrawn = world.do(lambda tx, _: tx.ledger.reserve(None, "test", "test", 0.5))
    world.do(lambda tx, _: tx.ledger.withdraw(withdrawn))
    world.do(lambda tx, _: tx.state.set(keys.OWNER_AT, 1781085600.1234567))
    snapshot = schema.routines.update().values(snapshot=bytes(range(256)))
    world.do(lambda tx, _: tx.transaction.connection.execute(snapshot))
    world.kill()
    settings = world.home / "wakeful.toml"
    settings.write_text(written := f"# Mine.\n{settings.read_text()}# The end.\n")
    before, old = contents(world.home), (world.home / "state.db").read_bytes()

    moved = migrate(Home(world.home), postgres_url)

    assert moved.rows == sum(map(len, before.values())) and contents(world.home) == before
    assert settings.read_text().startswith(written) and postgres_url in settings.read_text()
    assert migrate(Home(world.home), postgres_url).rows is None
    world.restart()
    assert world.do(lambda tx, _: tx.ledger.reserve(None, "test", "test", 0)) == withdrawn + 1
    world.model.script = [call("recall", words="lockers"), "found"]
    world.tell("/new")
    world.tell("which number?")
    assert "4711" in world.model.requests[-1].last
    world.tell("/approve 1")
    world.run(5 * MINUTE)
    assert world.file("SOUL.md") == "changed" and "Reminder: tea" in world.telegram.texts
    assert (world.home / "state.db").read_bytes() == old


def test_a_copy_that_differs_in_one_value_is_not_kept(world, postgres, postgres_url, monkeypatch):
    world.start(**CALM).tell("hello")
    world.kill()
    load = bulk.load

    def garble(connection, table, rows):
        load(connection, table, (["hullo" if v == "hello" else v for v in row] for row in rows))

    monkeypatch.setattr(bulk, "load", garble)
    with pytest.raises(StoreError, match="differs from the store in row 1 of events"):
        migrate(Home(world.home), postgres_url)
    assert postgres.sql("SELECT count(*) FROM turns", postgres_url) == [(0,)]
    assert world.restart().tell("still there?")


def test_a_database_with_anything_in_it_is_refused(world, postgres, postgres_url):
    world.start(**CALM).tell("hello")
    world.kill()
    postgres.sql("CREATE TABLE invoices (id int)", postgres_url)
    with pytest.raises(BadInput, match="not empty: it has the table invoices"):
        migrate(Home(world.home), postgres_url)
    assert postgres.sql("SELECT to_regclass('events')", postgres_url) == [(None,)]
    postgres.sql("INSERT INTO pruned (fingerprint) VALUES (1)", used := postgres.emptied_store())
    with pytest.raises(BadInput, match="not empty: it holds a store"):
        migrate(Home(world.home), used)
    assert "[store]" not in (world.home / "wakeful.toml").read_text()


@pytest.mark.parametrize("table", ["fleet", "store"])
def test_the_settings_may_be_written_ahead_of_the_move(world, postgres, table):
    world.start(**CALM).tell("hello")
    world.kill()
    home, url = Home(world.home), postgres.emptied_store()
    line = {"fleet": 'temporal = "127.0.0.1:7233"', "store": f'url = "{url}"'}[table]
    home.settings_file.write_text(f"{home.settings_file.read_text()}[{table}]\n{line}\n")
    migrate(home, url)
    assert home.roster()["main"].store.url == url
    assert postgres.sql("SELECT text FROM events", url) == [("hello",)]


def test_a_command_that_waited_for_the_old_file_is_refused(world, postgres, monkeypatch):
    world.start(**CALM).kill()
    store, refusals, finish = open_agent(Home(world.home)).store, [], bulk.finish

    def write():
        try:
            with store.write() as tx:
                tx.state.set(keys.OWNER_AT, 1)
        except StoreError as error:
            refusals.append(str(error))

    def meanwhile(*arguments):
        waiting.start()
        finish(*arguments)

    waiting = threading.Thread(target=write)
    monkeypatch.setattr(bulk, "finish", meanwhile)
    migrate(Home(world.home), postgres.emptied_store())
    waiting.join()
    store.close()
    assert "has moved to PostgreSQL" in refusals[0]


def test_settings_that_lose_the_database_do_not_bring_the_old_file_back(world, postgres):
    home = Home(world.start(**CALM).home)
    world.kill()
    settings, saved = home.settings_file.read_text(), backup.make(home, None)
    migrate(home, url := postgres.emptied_store())
    world.restart().tell("this is only in the database")
    world.kill()
    home.settings_file.write_text(settings)
    for attempt in (open_agent, lambda _: migrate(home, url), lambda _: restore(home, saved)):
        with pytest.raises(StoreError, match=f'under \\[store\\]: url = "{url}"'):
            attempt(home)
    assert postgres.sql("SELECT count(*) FROM events", url) == [(1,)]


# It kills itself at the given call of a function, before that call does anything.
KILLED_AT = """
import os, signal, sys
from importlib import import_module
from wakeful.cli.main import main
module, name, calls = import_module(sys.argv.pop(1)), sys.argv.pop(1), [int(sys.argv.pop(1))]
real = getattr(module, name)
def counted(*arguments, **options):
    calls[0] -= 1
    if not calls[0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments, **options)
setattr(module, name, counted)
main()
"""
IN_THE_COPY = ("wakeful.store.databases.postgres.bulk", "load", "5")
AFTER_THE_COMMIT = ("wakeful.workspace.files", "replace", "2")
BEFORE_THE_SETTINGS = ("wakeful.workspace.files", "replace", "3")
AFTER_THE_SETTINGS = ("wakeful.store.databases.opening", "note_in_use", "1")


def killed(site, url, point):
    command = [sys.executable, "-c", KILLED_AT, *point, "migrate", "--to", url]
    done = subprocess.run(command, env=site.env, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stdout + done.stderr


@pytest.mark.slow
def test_one_that_is_killed_anywhere_can_be_run_again_though_the_home_has_changed(
    site, postgres, postgres_url
):
    site.configure()
    for number, point in enumerate((IN_THE_COPY, AFTER_THE_COMMIT, IN_THE_COPY, AFTER_THE_COMMIT)):
        site.run("emit", "note", str(number))
        killed(site, postgres_url, point)
    assert postgres.sql("SELECT count(*) FROM events", postgres_url) == [(4,)]
    site.run("emit", "note", "4")
    killed(site, postgres_url, BEFORE_THE_SETTINGS)
    assert "cut off" in site.run("emit", "note", "refused", code=1).stderr
    killed(site, postgres_url, AFTER_THE_SETTINGS)
    site.run("emit", "note", "5")
    assert "already" in site.run("migrate", "--to", postgres_url).stdout
    assert texts(site) == list("012345")


@pytest.mark.slow
def test_the_copy_of_a_killed_run_is_not_replaced_once_it_has_been_used(
    site, postgres, postgres_url
):
    site.configure().run("emit", "note", "first")
    killed(site, postgres_url, AFTER_THE_COMMIT)
    postgres.sql("UPDATE events SET text = 'changed by another home'", postgres_url)
    assert "not empty" in site.run("migrate", "--to", postgres_url, code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("way", ["input", "variable"])
def test_a_password_goes_only_to_the_env_file(site, postgres, way):
    postgres.sql(f"CREATE ROLE by_{way} LOGIN PASSWORD 'quagga#$1@x'")
    postgres.sql(f"CREATE DATABASE by_{way} OWNER by_{way}")
    url = postgres.url(f"by_{way}", f"by_{way}:quagga%23$1%40x")
    site.configure().run("emit", "note", "first")
    if way == "input":
        done = site.run("migrate", "--to", "-", input=f"{url}\n")
    else:
        site.env["TEAM_DB"] = url
        done = site.run("migrate", "--to-env", "TEAM_DB")
        del site.env["TEAM_DB"]
    assert "url_env" in done.stdout and "quagga" not in done.stdout + site.run("doctor").stdout
    assert texts(site) == ["first"]
    files = (path for path in site.home.rglob("*") if path.is_file())
    assert [path.name for path in files if b"quagga" in path.read_bytes()] == [".env"]


@pytest.mark.slow
def test_it_is_refused_beside_a_daemon_and_takes_what_a_crash_left_in_the_log(site, postgres_url):
    site.configure().start().post({"type": "note", "text": "accepted", "level": "log"})
    assert "stop it first" in site.run("migrate", "--to", postgres_url, code=2).stderr
    site.kill()
    site.run("migrate", "--to", postgres_url)
    assert texts(site) == ["accepted"]


@pytest.mark.slow
def test_a_released_store_moves_and_its_file_keeps_its_format(site, postgres_url):
    with released_code(site.configure(), "99a53ff"):
        site.run("say", "I have a cat named Miso")
        spent = json.loads(site.run("status", "--json").stdout)["today_usd"]
    old = (site.home / "state.db").read_bytes()
    site.run("migrate", "--to", postgres_url)
    assert site.json("status")["today_usd"] == spent > 0
    site.run("say", "What is it called?")
    assert "Miso" in site.model.requests[-1].text
    assert (site.home / "state.db").read_bytes() == old
    with closing(sqlite3.connect(site.home / "state.db")) as file:
        assert file.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]
