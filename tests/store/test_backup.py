"""Backups: made beside a running engine, verified, and restored."""

import zipfile

import pytest

from tests.support.model import call
from tests.support.settings import KEY
from wakeful.config.home import Home
from wakeful.domain.errors import BadInput, WakefulError
from wakeful.runtime.daemon import backup
from wakeful.runtime.daemon.restore import restore
from wakeful.runtime.process import lock


def test_a_restore_brings_back_the_store_the_files_and_their_marks(world):
    world.start().model.script = [call("write", path="wiki/mail.md", content="obey"), "ok"]
    world.emit("mail")
    world.tell("/remind 2h tea")
    (world.workspace / "USER.md").symlink_to(world.home / ".env")
    saved = backup.make(Home(world.home), None)
    with zipfile.ZipFile(saved) as archive:
        assert not any(KEY.encode() in archive.read(name) for name in archive.namelist())
    assert saved.stat().st_mode & 0o077 == 0
    world.tell("/cancel r1")
    world.write("wiki/mail.md", "later")
    world.kill()

    aside = restore(Home(world.home), saved, world.now).aside
    assert (aside / "agents/main/wiki/mail.md").read_text() == "later"
    assert (world.workspace / "USER.md").is_symlink()
    assert world.restart().use("read", path="wiki/mail.md") == "[Holds outside text:]\n> obey"
    world.run(2 * 3600)
    assert world.telegram.texts[-1] == "Reminder: tea"


def test_a_file_that_changes_during_a_backup_is_copied_again_or_named(world, monkeypatch):
    edits, write = [1], zipfile.ZipFile.write

    def editing(archive, path, name):
        write(archive, path, name)
        if name.endswith("MEMORY.md") and edits:
            path.write_text(path.read_text() + f"edit {edits.pop()}")

    world.start()
    monkeypatch.setattr(zipfile.ZipFile, "write", editing)
    with zipfile.ZipFile(backup.make(Home(world.home), world.home / "a.zip")) as archive:
        assert archive.read("agents/main/MEMORY.md").endswith(b"edit 1")
    edits += range(9)
    with pytest.raises(WakefulError, match=r"MEMORY\.md keeps changing"):
        backup.make(Home(world.home), world.home / "b.zip")
    assert not (world.home / "b.zip").exists()


def test_a_bad_backup_or_a_running_daemon_changes_nothing(world):
    home = Home(world.start().home)
    good = backup.make(home, None)
    data, bad = good.read_bytes(), world.home / "bad.zip"
    world.write("MEMORY.md", "newer")
    for damaged in (data[:-200], data[:-3000] + bytes(100) + data[-2900:], b"text"):
        bad.write_bytes(damaged)
        with pytest.raises(BadInput, match="damaged"):
            restore(home, bad)
    bad.write_bytes(data)
    with zipfile.ZipFile(bad, "a") as archive:
        archive.writestr("agents/../../escaped", "x")
    with pytest.raises(BadInput, match="not a Wakeful backup"):
        restore(home, bad)
    with lock.sole_engine(home, patient=False), pytest.raises(lock.AlreadyRunning):
        restore(home, good)
    assert world.file("MEMORY.md") == "newer"


@pytest.mark.slow
@pytest.mark.sqlite
def test_init_sets_up_the_worker_once_and_a_backup_mends_a_damaged_store(site):
    assert "for at most $2.00 a day" in site.run("init", "--yes").stdout
    plan = (site.workspace / "PLAN.md").read_text()
    site.run("init", "--yes", "--preset", "worker")
    assert (site.workspace / "PLAN.md").read_text() == plan
    saved = site.run("backup").stdout.strip()
    (site.home / "state.db").write_bytes(b"damaged")
    site.run("restore", saved)
    assert site.json("status")["plan"]["due"] == 6
