"""The bound on what is kept, the daily backup, and `forget` and `recall` in a large home."""

import os
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.virtual import DAY, HOUR
from wakeful.config.home import Home
from wakeful.domain.errors import WakefulError
from wakeful.runtime.daemon import backup, daily_backup, retention
from wakeful.runtime.daemon.restore import restore
from wakeful.store.databases.sqlite import Sqlite

CALM = {"quiet": {"hours": "off"}, "digest": {"times": []}, "autonomy": {"enabled": False}}


def look(world):
    world.loop.run_until_complete(retention.prune_if_due(world.host))


def large(world, number, level="log"):
    # PostgreSQL would compress a text that repeats itself.
    text = random.Random(0).randbytes(100_000).hex()
    return world.emit_all([{"type": "dump", "level": level, "text": text}] * number)


def received(world, name, age):
    (path := world.workspace / "received" / name).parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(500_000))
    os.utime(path, (world.now() - age, world.now() - age))
    return path


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_oldest_bytes_go_first_but_conversations_last_and_what_waits_never(world):
    world.start(retention={"max_mb": 3}, **CALM).tell("my locker is number 4711")
    world.tell("thanks")
    world.epoch += 10 * DAY
    waiting = large(world, 2, "digest")
    world.spend(0.5)
    old, own = received(world, "abcdef01-a.pdf", DAY), received(world, "mine.pdf", DAY)
    flood = large(world, 20)
    world.epoch += HOUR
    new = received(world, "abcdef02-b.pdf", 0)
    look(world)

    left = [event.id for event in world.events() if event.type == "dump"]
    assert 6 < len(left) < 12 and left == waiting + flood[2 - len(left) :]
    assert (old.exists(), own.exists(), new.exists()) == (False, True, True)
    assert "4711" in world.events()[0].text and world.cost()["last_30_days_usd"] > 0.5
    assert not world.status()["problems"]
    world.kill()
    assert (world.home / "state.db").stat().st_size + 500_000 < 3_000_000


def test_when_what_waits_is_over_the_limit_it_stays_and_status_says_so(world):
    world.start(retention={"max_mb": 1}, **CALM).tell("my locker is number 4711")
    world.tell("thanks")
    world.epoch += 10 * DAY
    waiting = large(world, 10, "digest")
    look(world)
    assert all(map(world.event, waiting)) and "4711" in world.events()[0].text
    assert "over retention.max_mb" in world.status()["problems"][-1]
    world.reconfigure(retention={"max_mb": 10}, **CALM)
    look(world)
    assert not any("max_mb" in problem for problem in world.status()["problems"])


def test_conversations_that_fill_the_limit_by_themselves_go_oldest_first(world):
    world.start(retention={"max_mb": 1}, **CALM).tell("hi")
    text = random.Random(0).randbytes(1500).hex()
    rows = (
        f"('main', 'terminal', 'owner', {world.now() - (500 - n) * DAY}, false, '{n} {text}', '')"
        for n in range(490)
    )
    columns = "agent, place, kind, at, outside, text, terms"
    world.sql(f"INSERT INTO passages ({columns}) VALUES {', '.join(rows)}")
    look(world)
    assert world.do(lambda tx, _: (tx.passages.get(10), tx.passages.get(480).id)) == (None, 480)
    assert not any("max_mb" in problem for problem in world.status()["problems"])


@pytest.mark.slow
def test_the_daemon_backs_up_daily_and_status_tells_of_a_failure(world):
    def problems():
        return [problem for problem in world.status()["problems"] if "backup" in problem]

    home = Home(world.start(**CALM).home)
    world._spawn(daily_backup.keep_backing_up(world.agent))
    world.run(600)
    assert not home.backups.exists()
    home.backups.write_text("in the way")
    world.run(HOUR)
    assert "backups" in problems()[0]
    home.backups.unlink()
    world.run(20 * HOUR)
    [made] = backup.in_home(home)
    assert not problems() and not (made.stat().st_mode | home.backups.stat().st_mode) & 0o077
    # The next can have the same name, since a day here takes less than a second.
    made.unlink()
    world.run(4 * HOUR)
    assert not backup.in_home(home)
    world.run(4 * HOUR)
    assert backup.in_home(home)


def test_daily_backups_are_few_and_small_and_a_restore_keeps_what_they_left_out(world, monkeypatch):
    home = Home(world.start(**CALM).home)
    world.write("wiki/a.md", "before")
    world.write("data/huge.csv", "1" * 2_000_000)
    monkeypatch.setattr(backup, "timestamp", map("{}Z".format, range(9)).__next__)
    by_hand = backup.make(home, None)
    made = [backup.make_daily(home, 1_000_000) for _ in range(4)]
    assert backup.in_home(home) == [by_hand, *(path for path, _ in made[1:])]
    assert made[-1][1] == ["agents/main/data"]
    world.write("wiki/a.md", "after")
    world.do(lambda tx, _: tx.marks.add([world.workspace / "data/huge.csv"]))
    world.kill()
    restore(home, made[-1][0], world.now)
    assert world.file("wiki/a.md") == "before" and len(world.file("data/huge.csv")) == 2_000_000
    assert "outside text" in world.restart().use("read", path="data/huge.csv")

    kept = backup.in_home(home)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
    with pytest.raises(WakefulError, match="100 MB free"):
        backup.make_daily(home, 1_000_000)
    assert backup.in_home(home) == kept


def all_bytes(home):
    found = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    for path in home.glob("backups/*.zip"):
        with zipfile.ZipFile(path) as archive:
            found += map(archive.read, archive.namelist())
    return b"".join(found).lower()


@pytest.mark.slow
def test_forget_reaches_the_backups_beside_a_daemon_and_they_still_restore(site):
    site.configure().run("say", "Keep this.\nMy PIN is quagga-77")
    (site.workspace / "wiki/a.md").write_text("stays\nThe okapi code\n")
    site.run("backup", "--daily", "2000")
    site.run("restore", site.run("backup").stdout.strip())
    (site.workspace / "wiki/a.md").unlink()
    site.start().run("forget", "quagga-77", "--yes")
    assert "a backup's wiki/a.md: The okapi code" in site.run("forget", "okapi", "--yes").stdout
    assert b"quagg" not in all_bytes(site.home) and b"okapi" not in all_bytes(site.home)
    site.kill()
    assert "-daily.zip" in site.run("restore", code=2).stdout
    site.run("restore", "--yes")
    assert (site.workspace / "wiki/a.md").read_text() == "stays\n"
    assert b"keep this." in (site.home / "state.db").read_bytes().lower()


def test_compacting_leaves_no_copy_of_a_row_that_was_moved_and_harms_no_other(tmp_path):
    path, dice = tmp_path / "state.db", random.Random(0)
    database = Sqlite.open(path, thorough=False)
    with database.transaction(writes=True) as db:
        db.exec_driver_sql("CREATE TABLE t (n INTEGER PRIMARY KEY, text)")
        db.exec_driver_sql("CREATE INDEX by_text ON t (text)")
        for n in dice.choices(range(3000), k=6000):
            text = ("secret" if n % 2 else "public") * dice.choice([5, 20, 60, 100, 900])
            db.exec_driver_sql("REPLACE INTO t VALUES (?, ?)", (n, text))
        db.exec_driver_sql("DELETE FROM t WHERE n % 2")
        kept = db.exec_driver_sql("SELECT * FROM t ORDER BY n").all()
    database.close()
    assert b"secret" in path.read_bytes()
    database.compact()
    assert b"secret" not in all_bytes(tmp_path)
    with closing(sqlite3.connect(path)) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert store.execute("SELECT * FROM t ORDER BY n").fetchall() == kept


def test_recall_finds_the_oldest_of_many_notes_without_indexing_them_all(world):
    world.start(**CALM)
    (oldest := world.workspace / "wiki/car.md").write_text("The spare key is in Zürich.")
    os.utime(oldest, (1, 1))
    for number in range(1500):
        (world.workspace / f"wiki/{number}.md").write_text(f"The key to problem {number}. " * 20)
    agent, query = world.agent, "where are the spare keys? zurich"
    assert not world.loop.run_until_complete(
        agent.notes.before_recall(agent.store, agent.workspace, query)
    )
    with agent.store.read() as tx:
        assert tx.passages.search(query, 3)[0].place == "wiki/car.md"
        assert len(tx.passages.signatures()) < 200
