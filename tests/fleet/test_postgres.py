"""One daemon whose store is on PostgreSQL, and what it does when the server is in trouble."""

import asyncio
import subprocess
import sys
from contextlib import closing

import pytest

from tests.fleet.racers import event
from tests.support.model import call
from tests.support.process import Site, until
from tests.support.settings import write_home
from tests.support.virtual import HOUR, URL
from wakeful.config.home import Home
from wakeful.config.load import parse_agents
from wakeful.domain.errors import BadInput, StoreError, StoreUnreachable
from wakeful.runtime.agent import open_agent
from wakeful.runtime.daemon.http_intake import Inflow
from wakeful.store.databases import opening
from wakeful.store.transaction import Store

outside = pytest.mark.outside
PASSWORD = "made/up-password"


def store_at(url, home):
    return closing(Store(opening.postgres().open(url), "main", lambda: 1.0, home))


# Settings


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('store.url = "postgresql://me:hunter22@db/x"', "url_env"),
        ('store.url = "postgresql://me:hun/ter22@db/x"', "url_env"),
        ('store.url = "postgres://db/x?password=hunter22"', "url_env"),
        ('store.url = "mysql://me:hunter22@db/x"', "postgresql://USER@HOST/DATABASE"),
        ('store = {url = "postgresql://db/x", url_env = "DB"}', "either url or url_env"),
        ('agents.scout.store.url = "postgresql://db/x"', "is for all agents"),
    ],
)
def test_a_wrong_store_is_refused_without_quoting_it(text, words):
    with pytest.raises(BadInput, match=words) as raised:
        parse_agents(text)
    assert "ter22" not in str(raised.value)


@pytest.mark.parametrize(
    ("secrets", "words"),
    [({}, "names DB, which is not set"), ({"DB": "postgresql://me:a@ter22@db/x"}, "%40")],
)
def test_a_variable_without_a_url_is_named(tmp_path, secrets, words):
    write_home(tmp_path, URL, store={"url_env": "DB"}, secrets=secrets)
    with pytest.raises(BadInput, match=words) as raised:
        open_agent(Home(tmp_path))
    assert "ter22" not in str(raised.value)


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    write_home(tmp_path, URL, store={"url": "postgresql://127.0.0.1:1/x"})
    with pytest.raises(BadInput, match=r"wakeful\[fleet\]"):
        open_agent(Home(tmp_path))


@pytest.mark.slow
def test_a_store_in_a_file_loads_nothing_of_postgresql(tmp_path):
    script = (
        "import sys, pathlib, wakeful.runtime.daemon.run, wakeful.runtime.agent as a;"
        "a.open_agent(a.Home(pathlib.Path(sys.argv[1])));"
        "print([name for name in sys.modules if 'psycopg' in name or 'postgres' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], env={}) == b"[]\n"


# A daemon


@outside
def test_a_message_is_answered_and_the_home_has_no_store(world, postgres, postgres_url):
    world.start(store={"url": postgres_url})
    assert world.tell("hi") == ["ok"]
    assert postgres.sql("SELECT text, state FROM outbox", postgres_url) == [("ok", "sent")]
    assert not list(world.home.glob("state.db*"))


@outside
def test_the_password_is_a_secret(world, postgres):
    postgres.sql(f"CREATE ROLE keeper LOGIN PASSWORD '{PASSWORD}'")
    postgres.sql("CREATE DATABASE kept OWNER keeper")
    url = postgres.url("kept", "keeper:" + PASSWORD.replace("/", "%2F"))
    world.start(store={"url_env": "DB"}, secrets={"DB": url})
    assert world.tell(f"It is at {url} with {PASSWORD}") == ["ok"]
    assert "It is at [secret] with [secret]" in world.model.requests[0].text
    assert "DB" not in world.agent.secrets.for_command({"DB": url}, ())
    assert "DB" not in world.agent.secrets.for_adapter(())
    files = [path for path in world.home.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"up-password" in path.read_bytes()] == [".env"]


@outside
def test_commands_reach_the_daemons_store_until_it_restarts(site, postgres, postgres_url):
    site.configure(store={"url": postgres_url}).start()
    site.configure()
    until(lambda: any("[store] need a restart" in text for text in site.telegram.texts))
    (site.home / ".commands").unlink()
    site.run("emit", "ci.failed")
    assert postgres.sql("SELECT 1 FROM events WHERE type = 'ci.failed'", postgres_url)
    assert not list(site.home.glob("state.db*"))


@outside
def test_a_daemon_outlasts_a_crash_of_the_server_and_keeps_others_out(site, own_postgres, tmp_path):
    tables = {"store": {"url": own_postgres.new_database()}}
    site.configure(**tables).start()
    with closing(Site(tmp_path / "second").configure(**tables)) as second:
        assert "already running on postgresql://" in second.run("run", code=1).stderr
        own_postgres.stop(crash=True)
        site.telegram.write("Are you there?")
        assert site.post({"type": "a"}).status_code == 503
        assert "is unreachable" in second.run("events", code=1).stderr
        own_postgres.start()
        until(lambda: "ok" in site.telegram.texts)
        assert "already running" in second.run("run", "--once", code=1).stderr
    assert site.telegram.texts.count("ok") == 1
    assert "Traceback" not in site.log


# The server's troubles


@outside
def test_each_refusal_names_its_cause(postgres, postgres_url):
    postgres.sql("CREATE ROLE stranger LOGIN PASSWORD 'right'")
    postgres.sql(
        "CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0"
    )
    opening.postgres().open(postgres_url).close()
    postgres.sql("UPDATE alembic_version SET version_num = '9999'", postgres_url)
    for url, words in {
        postgres.url(login="stranger:hunter22"): "Check the user and the password",
        postgres.url(login="stranger:right"): "owner of the database",
        postgres.url("missing"): "no such database",
        postgres.url("latin"): "LATIN1, not UTF8",
        postgres_url: "newer Wakeful",
    }.items():
        with pytest.raises(StoreError, match=words) as raised:
            opening.postgres().open(url)
        assert "hunter22" not in str(raised.value)


@outside
def test_an_answer_waits_out_a_full_disk(world, postgres, postgres_url):
    world.start(store={"url": postgres_url})
    postgres.sql(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
        "CREATE TRIGGER fail BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION fail()",
        postgres_url,
    )
    [notice] = world.tell("hi", wait=120)
    assert "disk is full" in notice
    postgres.sql("DROP TRIGGER fail ON outbox", postgres_url)
    world.run(60)
    assert (world.telegram.texts, len(world.model.requests)) == ([notice, "ok"], 1)


@outside
def test_after_a_restart_the_next_write_works_unless_another_daemon_came(own_postgres, tmp_path):
    url = own_postgres.new_database()
    with store_at(url, tmp_path) as store, store.database.claim():
        own_postgres.restart()
        with store.write() as tx:
            assert tx.inbox.add([event("1")]) == 1
        own_postgres.restart()
        refused = pytest.raises(StoreError, match="already running")
        with store_at(url, tmp_path) as other, other.database.claim(), refused, store.write():
            pass
        with store.write() as tx:
            assert tx.inbox.add([event("2")]) == 1


@outside
def test_the_loop_waits_only_once_for_a_frozen_server(own_postgres, tmp_path, monkeypatch):
    from wakeful.store.databases.postgres.connections import Connections

    async def write():
        async with store.write() as tx:
            return tx.inbox.add([event("1")])

    def works():
        try:
            return asyncio.run(write())
        except StoreUnreachable:
            return False

    with store_at(own_postgres.new_database(), tmp_path) as store:
        with own_postgres.frozen(), monkeypatch.context() as patch:
            with pytest.raises(StoreUnreachable, match="no answer in 3 s"):
                asyncio.run(write())
            patch.setattr(Connections, "_connect", lambda _: pytest.fail("it tried again"))
            assert not works()
        until(works)


def lose_an_answer(monkeypatch, lost):
    """Has the connection end just after the commit of one write. Returns the writes to come."""
    import psycopg

    from wakeful.store.databases.postgres.driver import Driver

    commit, writes = Driver.commit, []

    def commit_and_hang_up(driver):
        if has_written := driver.run_script("SELECT pg_current_xact_id_if_assigned()"):
            writes.append(has_written)
        commit(driver)
        if has_written and len(writes) == lost:
            driver.close()
            raise psycopg.OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(Driver, "commit", commit_and_hang_up)
    return writes


@outside
def test_a_request_that_was_refused_but_stored_can_be_sent_again(world, postgres, monkeypatch):
    def reading():
        yield
        return [{"type": "noise", "level": "log"}]

    def post():
        return world.loop.run_until_complete(inflow.accept(world.agent, reading(), None))

    inflow = Inflow(world.start(store={"url": postgres.emptied_store()}).host)
    world.run(1)
    lose_an_answer(monkeypatch, 1)
    with pytest.raises(StoreUnreachable):
        post()
    [stored] = world.events()
    assert post() == ([stored.id], 0)
    assert post()[1] == 1


@outside
@pytest.mark.parametrize("lost", range(1, 13))
def test_a_commit_whose_answer_is_lost_doubles_nothing(world, postgres, monkeypatch, lost):
    def remember_once(request):
        if "milk" in (world.workspace / "MEMORY.md").read_text():
            return "Noted."
        return call("remember", text="Buy milk")

    world.start(store={"url": postgres.emptied_store()}).run(1)
    world.model.default = remember_once
    writes = lose_an_answer(monkeypatch, lost)
    world.tell("Remember the milk", wait=HOUR / 4)
    assert len(writes) >= lost
    [answer] = world.telegram.texts
    assert "Noted." in answer
    assert world.file("MEMORY.md").count("Buy milk") == 1
    assert [one.state for one in world.events() if one.type == "message"] == ["handled"]
    assert world.do(lambda tx, _: (tx.turns.running(), tx.outbox.count_undelivered())) == ({}, 0)
