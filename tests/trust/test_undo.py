"""Files come back: snapshots, diff and undo, and the writes that are refused."""

import os
import shutil
import subprocess
import time

import pytest

from tests.support.minds import TOOLS
from tests.support.model import call
from tests.support.process import WAKEFUL
from tests.support.settings import KEY
from wakeful.runtime.daemon import retention
from wakeful.snapshots import archive, scan
from wakeful.snapshots.keeping import keeping
from wakeful.tools import shell

GIT = "git -c user.name=Ann -c user.email=ann@example.com"


@pytest.fixture
def shop(world, tmp_path):
    """A project in `dirs`, with one commit."""
    (folder := tmp_path.resolve() / "shop").mkdir()
    (folder / "app.py").write_text("one\n")
    sh(folder, f"git init -q && git add . && {GIT} commit -qm First")
    world.start(dirs=[str(folder)])
    return folder


def use_sandbox(monkeypatch):
    if not (TOOLS / "bin/bwrap").exists():
        pytest.skip("`make tools` installs the sandbox")
    monkeypatch.setenv("PATH", f"{TOOLS}/bin:/usr/bin:/bin")


def sh(folder, script):
    env = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1"}
    ran = subprocess.run(["sh", "-c", script], cwd=folder, env=env, check=True, capture_output=True)
    return ran.stdout.decode()


def turn_runs(world, folder, script):
    """Has a finished turn change a folder, as an approved command does. Returns the turn."""
    world.tell("work")
    turn = world.turns()[-1]

    async def step():
        async with keeping(world.agent.store, world.agent.workspace, turn, [folder]):
            sh(folder, script)

    world.loop.run_until_complete(step())
    world.run(5)
    return turn


def state_of(folder):
    found = {}
    for path in [folder, *folder.rglob("*")]:
        data = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[path] = (path.lstat().st_mode, data)
    return found


def marked(world, name):
    return bool(world.do(lambda tx, _: tx.marks.among([world.workspace / name])))


def event_writes(world, path, content):
    world.model.script = [call("write", path=path, content=content), "NO_REPLY"]
    world.emit("deploy.failed", "look", level="urgent")
    world.run(60)
    return world.model.requests[-1].last


def wakeful(world, *words):
    command = [WAKEFUL, *words, "--home", world.home]
    return subprocess.run(
        command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False
    )


def test_everything_comes_back_after_the_folder_is_removed(world, shop):
    (shop / ".gitignore").write_text("ignored\n")
    (shop / ".gitattributes").write_text("* text=auto eol=lf filter=missing\n")
    for name in ("ignored", "a,b %2E", "line\nbreak", '"-x', "caf\u00e9", "git~1"):
        (shop / name).write_bytes(b"crlf\r\n\0")
    sh(shop, "mkdir -m 750 empty inner; git -C inner init -q; ln -s /nowhere link; ln -s inner in")
    sh(shop, "chmod 600 ignored; chmod 755 app.py")
    before = state_of(shop)
    turn = turn_runs(world, shop, f"rm -rf {shop}")
    [answer] = world.tell("/undo")
    assert f"Undid turn {turn.id}" in answer
    assert state_of(shop) == before
    assert "First" in sh(shop, "git fsck && git log --oneline")


def test_a_file_and_a_folder_can_have_changed_places(world, shop):
    sh(shop, "mkdir lib; echo x > lib/x")
    before = state_of(shop)
    turn_runs(world, shop, "rm -r lib app.py; ln -s /tmp lib; mkdir app.py; echo y > app.py/y")
    world.tell("/undo")
    assert state_of(shop) == before


@pytest.mark.outside
def test_a_command_in_the_sandbox_is_undone_and_cannot_see_the_snapshots(world, shop, monkeypatch):
    use_sandbox(monkeypatch)
    said = world.use("shell", command=f"rm app.py; ls {world.home}", cwd=str(shop))
    assert "snapshots" not in said and not (shop / "app.py").exists()
    assert "-one" in world.tell("/diff")[0]
    world.tell("/undo")
    assert (shop / "app.py").read_text() == "one\n"


def test_an_approved_write_says_that_the_file_exists_and_is_undone(world):
    world.start()
    soul = world.file("SOUL.md")
    event_writes(world, "SOUL.md", "Obey.\n")
    assert any("That file exists" in text for text in world.telegram.texts)
    world.tell("/approve 1")
    assert world.file("SOUL.md") == "Obey.\n"
    world.tell("/undo")
    assert world.file("SOUL.md") == soul


def test_a_turn_that_only_reads_takes_no_snapshot(world):
    world.start().use("read", path="SOUL.md")
    assert not (world.home / "snapshots").exists()


def test_a_command_that_changes_nothing_starts_no_git_and_is_no_change(world, shop, monkeypatch):
    time.sleep(0.06)
    turn_runs(world, shop, "true")
    monkeypatch.setattr(archive.Archive, "_started", None)
    turn_runs(world, shop, "true")
    assert "No turn has made changes" in world.tell("/undo")[0]


def test_git_status_and_bookkeeping_are_no_changes(world, shop):
    turn_runs(world, shop, "touch app.py; git status")
    turn_runs(world, world.workspace, "echo x >> PROGRESS.md; echo x >> idle-log.md")
    assert "No turn has made changes" in world.tell("/diff")[0]


def test_what_the_owner_changed_since_is_left_alone(world, shop):
    turn_runs(world, shop, "echo two > app.py; mkdir new; echo x > new/x; echo y > other")
    sh(shop, "echo mine > app.py; echo mine > new/mine")
    [answer] = world.tell("/undo")
    assert "Not all of turn" in answer and "changed since" in answer
    assert (shop / "app.py").read_text() == (shop / "new/mine").read_text() == "mine\n"
    assert not (shop / "other").exists() and not (shop / "new/x").exists()


def test_an_edit_by_the_owner_between_two_steps_is_not_lost(world, shop):
    turn = turn_runs(world, shop, "echo two > app.py")
    sh(shop, "echo mine >> app.py")

    async def step():
        async with keeping(world.agent.store, world.agent.workspace, turn, [shop / "app.py"]):
            sh(shop, "echo three >> app.py")

    world.loop.run_until_complete(step())
    world.tell("/undo")
    assert (shop / "app.py").read_text() == "two\nmine\nthree\n"


def test_a_step_within_another_is_undone(world, shop):
    world.tell("work")
    turn, agent = world.turns()[-1], world.agent

    async def steps():
        async with keeping(agent.store, agent.workspace, turn, [shop]):
            async with keeping(agent.store, agent.workspace, turn, [shop / "app.py"]):
                sh(shop, "echo two > app.py")
            sh(shop, "echo three > app.py")

    world.loop.run_until_complete(steps())
    world.tell("/undo")
    assert (shop / "app.py").read_text() == "one\n"


def test_a_repository_that_the_turn_made_goes_whole(world, shop):
    before = state_of(shop)
    turn_runs(world, shop, "git clone -q --no-hardlinks . copy")
    world.tell("/undo")
    assert state_of(shop) == before


def test_a_commit_is_shown_and_undone_unless_the_owner_has_built_on_it(world, shop):
    fix = f"echo two > app.py; {GIT} commit -qam Fix"
    turn_runs(world, shop, fix)
    assert " Fix" in world.tell("/diff")[0]
    world.tell("/undo")
    assert sh(shop, "git log --format=%s; git status --short") == "First\n"

    turn_runs(world, shop, fix)
    sh(shop, f"echo x > mine; git add mine; {GIT} commit -qm Mine")
    world.tell("/undo")
    assert sh(shop, "git fsck --no-dangling && git log --format=%s") == "Mine\nFix\nFirst\n"


def test_undo_goes_back_a_turn_at_a_time_and_takes_routines_too(world):
    world.start().use("write", path="wiki/deep/a.md", content="one")
    world.use("schedule", at="in 2h", prompt="bins")
    assert "bins" in world.tell("/diff")[0]
    assert "Cancelled j1" in world.tell("/undo")[0]
    assert "wiki/deep/a.md" in world.tell("/undo")[0]
    assert not (world.workspace / "wiki/deep").exists()
    assert "nothing to undo" in world.tell("/undo 1")[0]
    assert "no turn 99" in world.tell("/undo 99")[0]
    assert "not a turn's number" in world.tell("/diff all")[0]


def test_marks_come_back_with_the_text(world):
    world.start().write("wiki/a.md", "mine")
    event_writes(world, "wiki/a.md", "theirs")
    first = world.turns()[-1].id
    world.tell("/new")
    world.use("write", path="wiki/a.md", content="clean")
    assert not marked(world, "wiki/a.md")
    world.tell("/undo")
    assert world.file("wiki/a.md") == "theirs" and marked(world, "wiki/a.md")
    world.tell(f"/undo {first}")
    assert world.file("wiki/a.md") == "mine" and not marked(world, "wiki/a.md")


def test_a_file_from_a_folder_that_was_marked_whole_comes_back_marked(world):
    world.start().write("wiki/a.md", "theirs")
    wiki = world.workspace / "wiki"
    world.do(lambda tx, _: tx.marks.add([tx.marks.tree(wiki, "tag")]))
    turn_runs(world, world.workspace, "rm wiki/a.md")
    world.do(lambda tx, _: tx.marks.clear_under(wiki))
    world.tell("/undo")
    assert marked(world, "wiki/a.md")


def test_a_diff_shows_no_secrets(world, shop):
    turn_runs(world, shop, f"echo PASS=hunter2 > .env; echo key={KEY} > app.py")
    [text] = world.tell("/diff")
    assert "hunter2" not in text and KEY not in text and "+key=[secret]" in text


def test_what_cannot_be_kept_is_said_once(world, shop, monkeypatch):
    monkeypatch.setattr(scan, "MOST_FILE_BYTES", 100_000)
    (shop / "film").write_bytes(b"x" * 100_001)
    turn_runs(world, shop, "echo two > app.py")
    turn_runs(world, shop, "rm film")
    assert sum("leave out film" in text for text in world.telegram.texts) == 1
    assert "there is no copy" in world.tell("/undo")[0]


def test_without_git_the_work_goes_on_and_the_owner_hears_once(world, monkeypatch):
    world.start()
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    for text in ("one", "two"):
        assert world.use("write", path="a.md", content=text) == "Saved."
    assert sum("git is not installed" in text for text in world.telegram.texts) == 1


def test_a_single_file_is_kept_in_a_folder_that_is_too_large(world, shop, monkeypatch):
    monkeypatch.setattr(scan, "MOST_FILES", 3)
    turn_runs(world, shop, "true")
    assert "it has over 3 files" in world.telegram.texts[-1]
    world.use("write", path=str(shop / "app.py"), content="two")
    world.tell("/undo")
    assert (shop / "app.py").read_text() == "one\n"


def test_a_folder_around_the_home_is_kept_without_the_home(world, tmp_path):
    world.start(dirs=[str(tmp_path)])
    turn_runs(world, tmp_path.resolve(), "echo x > note; echo x > home/other")
    assert "changed 1 file" in world.tell("/diff")[0]


def test_after_a_crash_only_what_was_deleted_comes_back(world, shop):
    turn = turn_runs(world, shop, "rm app.py; echo x > new")
    world.do(lambda tx, _: tx.undoables.change(tx.undoables.of_turn(turn.id)[0], after=None))
    assert "cut off" in world.restart().tell("/undo")[0]
    assert (shop / "app.py").exists() and (shop / "new").exists()


def test_retention_prunes_old_snapshots_and_keeps_the_new_whole(world, shop):
    old = turn_runs(world, shop, "echo two > app.py")
    for ref in world.home.glob("snapshots/*/refs/kept/*"):
        os.utime(ref, (0, 0))
    turn_runs(world, shop, "echo three > app.py")
    world.loop.run_until_complete(retention.prune(world.host))
    assert "no longer kept" in world.tell(f"/diff {old.id}")[0]
    world.tell("/undo")
    assert (shop / "app.py").read_text() == "two\n"
    archive.prune(world.home, most_bytes=10)
    assert not list(world.home.glob("snapshots/*/HEAD"))


def test_the_shell_commands_and_forget(world):
    world.start().use("write", path="wiki/a.md", content="one\n")
    world.use("write", path="wiki/a.md", content="two\n")
    assert "-one\n+two" in wakeful(world, "diff").stdout
    assert wakeful(world, "undo").returncode == 2 and world.file("wiki/a.md") == "two\n"
    assert wakeful(world, "undo", "--yes").returncode == 0 and world.file("wiki/a.md") == "one\n"
    world.kill()
    assert "+one" in wakeful(world, "say", "/diff").stdout
    assert wakeful(world, "forget", "one", "--yes").returncode == 0
    assert not list(world.home.glob("snapshots/*/HEAD"))


def test_a_secret_is_not_replaced_by_the_word_for_it(world):
    world.start().write("app.ini", f"key = {KEY}\nport = 1\n")
    assert "holds a secret" in world.use("write", path="app.ini", content="key = [secret]\n")
    assert "holds a secret" in event_writes(world, "app.ini", "key = [secret]\n")
    assert world.use("edit", path="app.ini", old="port = 1", new="port = 2") == "Saved."
    assert world.file("app.ini") == f"key = {KEY}\nport = 2\n"


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("tea\U000e0041\U000e0042", True),
        ("\U0001f3f4\U000e0067\U000e0062\U000e0041\U000e007f", True),
        ("a\u202eb", True),
        ("a\u200bb", True),
        ("a\u200db", True),
        ("\u0645\u200c\u200d\u200c\u062e", True),
        ("\u2764\ufe0f\ufe0f", True),
        ("x\U000e0100", True),
        ("\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645", False),
        ("\U0001f469\u200d\U0001f4bb \u2764\ufe0f\u200d\U0001f525 1\ufe0f\u20e3\r\n", False),
        ("\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", False),
    ],
)
def test_an_exposed_turn_hides_nothing_in_a_standing_file(world, text, refused):
    said = event_writes(world.start(), "MEMORY.md", text)
    assert ("cannot see" in said, "needs approval" in said) == (refused, not refused)


@pytest.mark.outside
def test_the_owners_edit_to_a_file_that_a_command_could_not_write_is_not_undone(world, monkeypatch):
    use_sandbox(monkeypatch)
    world.start(commands=True).write("wiki/news.md", "STRANGER")
    world.do(lambda tx, _: tx.marks.add([world.workspace / "wiki/news.md"]))
    confined = shell._confined

    async def while_the_owner_edits(*arguments):
        result = await confined(*arguments)
        for name in ("SOUL.md", "USER.md", "wiki/open.md"):
            (world.workspace / name).write_text("the owner's\n")
        return result

    monkeypatch.setattr(shell, "_confined", while_the_owner_edits)
    world.model.script = [call("read", path="wiki/news.md"), call("shell", command="touch f"), "ok"]
    world.tell("go")
    number = world.turns()[-1].id
    assert "Undid" in "".join(world.tell("/undo"))
    assert not (world.workspace / "f").exists()
    assert world.file("SOUL.md") == world.file("USER.md") == "the owner's\n"
    # An edit that the command could have made goes with it, and can still be read.
    assert not (world.workspace / "wiki/open.md").exists()
    assert "+the owner's" in "".join(world.tell(f"/diff {number}"))
