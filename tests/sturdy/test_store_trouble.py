"""A store that is locked or full, and a daemon that is frozen."""

import resource
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager

import httpx2
import pytest

from tests.support.model import call
from tests.support.process import until
from tests.support.virtual import HOUR, MINUTE
from wakeful.config.home import Home
from wakeful.domain.errors import StoreError
from wakeful.store.databases import opening
from wakeful.store.databases.locks import EVERYTHING

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


@contextmanager
def locked(home):
    """Keeps every writer out, as another program can."""
    if url := Home(home).roster()["main"].store.url:
        with closing(opening.postgres().at(url)) as other, other._writing([EVERYTHING], 20) as held:
            other.take_time(held)
            yield
        return
    with closing(sqlite3.connect(home / "state.db", timeout=20, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def full_disk(world, monkeypatch):
    def refuse(*_):
        raise StoreError("the disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(world.agent.store.database, "_writing", refuse)
        yield


def healthz(site):
    return httpx2.get(f"{site.api}/healthz", trust_env=False, timeout=60).status_code


@pytest.mark.parametrize("locked_during", [1, 2])
def test_a_turn_waits_out_a_lock_and_pays_for_nothing_twice(world, locked_during):
    world.start().agent.store.database.patience = 0
    world.model.delay = 5
    world.model.script = [call("remember", text="Tea, not coffee"), "Noted"]
    world.telegram.write("I like tea")
    world.until(lambda: len(world.model.requests) == locked_during)
    with locked(world.home):
        world.run(20)
    world.run(30)
    assert world.telegram.texts == ["Noted"]
    assert len(world.model.requests) == 2 and len(world.turns()) == 1
    assert world.cost()["reserved_usd"] == world.cost()["estimated_usd"] == 0


def test_a_part_that_was_sent_under_a_lock_is_not_sent_again(world):
    world.start().agent.store.database.patience = 0
    channel = next(iter(world.host.listeners.values())).channel
    send, holding = channel.send, locked(world.home)

    async def send_and_lock(*arguments):
        await send(*arguments)
        channel.send = send
        holding.__enter__()

    channel.send = send_and_lock
    world.tell("hi")
    holding.__exit__(None, None, None)
    world.run(MINUTE)
    assert world.telegram.texts == ["ok"]


def test_a_long_lock_is_told_once_and_the_message_is_answered_after_it(world):
    world.start().agent.store.database.patience = 0
    with locked(world.home):
        assert world.tell("hi", wait=20) == []
        world.run(5 * MINUTE)
        [notice] = world.telegram.texts
        assert "locked by another program" in notice and "disk" not in notice
    world.run(2 * MINUTE)
    assert world.telegram.texts == [notice, "ok"]


def test_a_disk_that_fills_again_and_again_is_one_piece_of_news(world, monkeypatch):
    world.start()
    for _ in range(3):
        with full_disk(world, monkeypatch):
            world.tell("hi")
        world.run(5 * MINUTE)
    assert [text for text in world.telegram.texts if text != "ok"] == [
        "I cannot work or answer, because the disk is full. What you write waits, and I go on by "
        "myself once that is put right."
    ]
    world.run(2 * HOUR)
    with full_disk(world, monkeypatch):
        assert "the disk is full" in world.tell("hi")[0]


@linux
@pytest.mark.slow
def test_a_full_disk_is_told_once_and_shows_in_status(site):
    site.configure().start()
    until(lambda: site.json("status")["healthy"])
    _, hard = resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE, (4096, hard))
    site.telegram.write("hi")
    [notice] = until(lambda: site.telegram.texts)
    assert "free space" in notice
    until(lambda: "disk" in str(site.json("status")["problems"]))
    assert "running, unhealthy" in site.run("status").stdout and healthz(site) == 503

    resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE, (hard, hard))
    until(lambda: site.json("status")["healthy"] and healthz(site) == 200)
    assert until(lambda: site.telegram.texts[1:]) == ["ok"]


@pytest.mark.slow
def test_a_locked_store_is_named_and_the_daemon_still_answers_and_stops(site):
    site.configure().start()
    until(lambda: site.json("status")["healthy"])
    with locked(site.home):
        refused = site.post({"type": "thing"})
        assert refused.status_code == 503 and "locked by another program" in refused.text
        assert healthz(site) == 503
        [problem] = site.json("status")["problems"]
        assert "locked by another program" in problem
        assert "not tried, because the store is locked" in site.run("doctor", code=1).stdout
        site.daemon.terminate()
        assert site.daemon.wait(15) == 0
    assert "Traceback" not in site.log


@pytest.mark.slow
def test_a_frozen_daemon_is_not_called_healthy(site):
    site.configure(telegram=False).start()
    assert site.json("status")["healthy"]
    site.daemon.send_signal(signal.SIGSTOP)
    assert site.json("status")["problems"] == [
        "The daemon does not respond. If that lasts, restart it."
    ]
    assert "does not respond" in site.run("emit", "thing", "--level", "log").stderr
    site.daemon.send_signal(signal.SIGCONT)
    assert site.json("status")["healthy"]
