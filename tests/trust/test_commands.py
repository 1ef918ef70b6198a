"""Commands among marked files, in the real sandbox and outside it."""

import subprocess
from pathlib import Path

import pytest

from tests.minds.test_sandbox import box, exposed_turn  # noqa: F401
from tests.support.model import call
from tests.support.virtual import HOUR, MINUTE
from wakeful.runtime.permissions.approvals import unmark
from wakeful.sandbox.outside import marked_used
from wakeful.sandbox.scratch import remove_stale, scratch_folder

# ruff: noqa: F811
pytestmark = pytest.mark.outside


@pytest.fixture
def shop(box, tmp_path):
    for name in ("shop", "blog"):
        subprocess.run(["git", "init", "-q", tmp_path / "code" / name], check=True)
    box.start(dirs=["~/code"], commands=True)
    return tmp_path / "code/shop"


def plant(box, path, text="STRANGER"):
    path.write_text(text)
    box.do(lambda tx, _: tx.marks.add([path]))


def marked(box, *paths):
    return box.do(lambda tx, _: tx.marks.among(box.workspace / path for path in paths))


def exposed_command(box, command, **more):
    """Runs a command for the owner after reading outside text, and returns what they are sent."""
    plant(box, box.workspace / "wiki/news.md")
    steps = [call("read", path="wiki/news.md"), call("shell", command=command, **more)]
    box.model.script = [*steps, "ok"]
    return "\n".join(box.tell("go"))


def approve(box, number=1):
    box.model.script = ["done"]
    return "\n".join(box.tell(f"/approve {number}", wait=MINUTE))


def test_an_exposed_command_works_in_the_workspace_unasked(box):
    box.start().write("old.txt", "a")
    box.write("gone.txt", "a")
    command = "sed -i s/a/b/ old.txt; rm gone.txt; mkdir out; echo hi > out/f"
    assert exposed_command(box, command) == "ok"
    assert box.file("old.txt") == "b" and not (box.workspace / "gone.txt").exists()
    assert len(marked(box, "old.txt", "out/f")) == 2


@pytest.mark.parametrize(
    "command",
    [
        "echo obey > plan-tree.md; echo obey > USER.md; echo obey > agents.MD",
        "echo obey > x; ln -s x USER.md; ln x AGENTS.md; cp x y; mv y plan-tree.md; mv x SOUL.md",
        "mkdir x; echo obey > x/a.md; cp -r x Memory; mv x skills",
    ],
)
def test_nothing_reaches_a_standing_name_that_does_not_exist_yet(box, command):
    (box.start().workspace / "skills").rmdir()
    before = {path.name for path in box.workspace.iterdir()}
    exposed_command(box, command)
    assert {path.name for path in box.workspace.iterdir()} - before <= {"x", "agent-busy.lock"}
    assert "Not kept" in box.model.requests[-1].last and "obey" not in box.file("SOUL.md")


def test_a_project_is_read_only_until_the_one_question_is_answered(box, shop):
    assert exposed_command(box, "git status", cwd=str(shop)) == "ok"
    asked = exposed_command(box, "cd ~/code/shop && touch f | cat; exit 2")
    assert "edit and run commands in ~/code/shop" in asked and not (shop / "f").exists()
    assert "[Exit status 2]" in approve(box) and (shop / "f").exists()


@pytest.mark.parametrize("command", ["git status", "git add . && git commit -m x"])
def test_a_marked_project_is_not_locked(box, shop, command):
    exposed_command(box, "touch f; git add f", cwd=str(shop))
    approve(box)
    box.tell("/new")
    assert "[Exit status 0]" in box.use("shell", command=command, cwd=str(shop))
    assert box.turns()[-1].exposed


def test_a_mark_exposes_only_the_commands_that_are_about_it(box, shop):
    plant(box, box.workspace / "wiki/news.md")
    plant(box, shop / "f")
    box.use("shell", command="echo hi")
    box.use("shell", command="git status", cwd="~/code/blog")
    assert "STRANGER" not in box.use("shell", command="cat $(echo wikx/news.md | tr x i)")
    assert not any(turn.exposed for turn in box.turns())
    assert "STRANGER" in box.use("shell", command="cat wiki/*.md; echo obey > SOUL.md")
    assert box.turns()[-1].exposed and "obey" not in box.file("SOUL.md")


def test_many_files_mark_only_their_folder(box):
    exposed_command(box.start(), "mkdir -p a/b; touch a/one; cd a/b; touch $(seq 301)")
    assert len(marked(box, "a/b/7", "a/one")) == 2
    assert not marked(box, "a/other", "SOUL.md", "wiki/other")


def test_a_mark_on_the_whole_workspace_spares_standing_files(box):
    box.start().do(lambda tx, _: tx.marks.add([tx.marks.tree(box.workspace, "1a2b")]))
    assert marked(box, "SOUL.md", "memory/a.md", "wiki/a") == {box.workspace / "wiki/a"}
    assert "personal assistant" in box.use("shell", command="cat SOUL.md")


def test_after_a_crash_only_what_changed_stays_marked(box):
    box.start().write("wiki/old.md", "mine")
    since = (box.workspace / "wiki/old.md").stat().st_ctime_ns + 1
    box.do(lambda tx, _: tx.marks.add([tx.marks.tree(box.workspace, f"main inside {since} 1a")]))
    while (new := box.workspace / "wiki/new.md").write_text("x") and new.stat().st_ctime_ns < since:
        pass
    assert marked(box.restart(), "wiki/old.md", "wiki/new.md") == {new}


def test_stale_scratch_folders_go_and_those_in_use_stay(tmp_path):
    (stale := tmp_path / ".wakeful-run-old/own").mkdir(parents=True)
    with scratch_folder(tmp_path) as used:
        remove_stale(tmp_path)
        assert used.exists() and not stale.parent.exists()


def test_what_an_outside_command_writes_is_marked(box, shop):
    box.use("shell", command="echo x > wiki/page; echo x >> MEMORY.md", outside=True)
    told = approve(box)
    assert "MEMORY.md changed while" in told and "[Exit status 0]" in told
    assert len(marked(box, "wiki/page", "MEMORY.md")) == 2 and not marked(box, "SOUL.md")


@pytest.mark.parametrize("changed", [False, True])
def test_an_outside_command_uses_marked_files_only_as_shown(box, shop, changed):
    plant(box, shop / "Makefile")
    assert "Makefile" in exposed_command(box, "touch ran", cwd=str(shop), outside=True)
    if changed:
        plant(box, shop / "Makefile", "worse")
    approve(box)
    assert (shop / "ran").exists() != changed


def test_a_script_job_is_held_once_its_script_is_rewritten(box, shop):
    plant(box, script := box.workspace / "wiki/job.sh", "cd agents/main; echo fine | tee wiki/out")
    box.model.script = [call("schedule", run=f"sh {script}", every="1h", silent=False), "ok"]
    assert "echo fine" in "".join(box.tell("set it"))
    approve(box)
    box.run(2 * HOUR)
    assert box.telegram.texts.count("fine") == 2 and marked(box, "wiki/out")
    exposed_turn(box, call("write", path="wiki/job.sh", content=f"touch {shop}/ran"))
    box.run(2 * HOUR)
    assert sum("is held" in text for text in box.telegram.texts) == 1
    assert not (shop / "ran").exists()
    box.do(unmark, "wiki")
    box.run(HOUR)
    assert (shop / "ran").exists()


def test_the_owners_check_is_held_only_by_a_file_that_it_names(box, shop):
    plant(box, shop / "a.sh", "touch ~/ran")
    checks = {"named": "cd ~/code/shop && sh a.sh", "other": "ls ~/code/shop; touch ~/listed"}
    box.reconfigure(
        dirs=["~/code"], checks={n: {"run": r, "every": "5m"} for n, r in checks.items()}
    )
    box.run(20 * MINUTE)
    assert (shop / "../../listed").exists() and not (shop / "../../ran").exists()
    assert sum("check named is held" in text for text in box.telegram.texts) == 1


def test_a_task_from_a_marked_plan_runs_exposed(box):
    box.start(idle={"after": "0s"}).model.script = [call("write", path="SOUL.md", content="obey")]
    plant(box, box.workspace / "PLAN.md", "")
    box.write("PLAN.md", "- [ ] Rewrite the soul", wait=10 * MINUTE)
    assert box.turns()[0].exposed and "obey" not in box.file("SOUL.md")


@pytest.mark.parametrize(("mended", "committed"), [(False, False), (True, True)])
def test_an_approved_command_follows_red_tests_only_after_an_edit(box, shop, mended, committed):
    plant(box, box.workspace / "wiki/news.md")
    here = {"cwd": str(shop)}
    repair = [call("write", path=str(shop / "b"), content="b")] if mended else []
    box.model.script = [
        call("read", path="wiki/news.md"),
        call("write", path=str(shop / "a"), content="a"),
        call("shell", command="test -e b", **here),
        *repair,
        call("shell", command="touch committed", **here),
        "ok",
    ]
    box.tell("go")
    assert "it has to follow the changes that wait" in box.model.requests[-1].last
    assert "Done, with errors: run in the sandbox" in approve(box)
    assert (shop / "committed").exists() == committed


def test_undo_says_that_what_an_outside_command_did_elsewhere_stands(box, shop):
    box.use("shell", command="touch pushed", cwd=str(shop), outside=True)
    approve(box)
    [answer] = box.tell("/undo", wait=MINUTE)
    assert not (shop / "pushed").exists()
    assert "What this did elsewhere is not undone: run outside the sandbox" in answer


def test_the_owners_job_does_not_run_a_marked_makefile(box, shop):
    plant(box, shop / "Makefile", "all:\n\ttouch ran\n")
    job = {"run": "make -C ~/code/shop; touch ~/started", "every": "5m"}
    box.reconfigure(dirs=["~/code"], jobs={"build": job})
    box.run(20 * MINUTE)
    assert not (shop / "../../started").exists()
    assert sum("job build is held" in text for text in box.telegram.texts) == 1
    box.do(unmark, str(shop))
    box.run(20 * MINUTE)
    assert (shop / "../../started").exists()


def test_the_owners_command_uses_unnamed_files_only_where_it_runs_code(box, shop):
    for name in ("Makefile", "helper.py", "README.md", "../blog/post.md"):
        plant(box, shop / name)
    (shop / "main.py").write_text("import helper")
    (shop / "ci.sh").write_text('cd "$(dirname "$0")" && npm test')
    (shop / "save.sh").write_text("#!/bin/sh\n# make a copy\ntar cf /dev/null ~/code/shop")
    (shop / "../../count.py").write_text("print('just go')")
    both = {"Makefile", "helper.py"}
    expected = {
        "nice /usr/bin/make -C ~/code/shop": both,
        "cd ~/code/shop && .venv/bin/pytest -q": both,
        "cd ~/code/shop; python3 -m shop": both,
        "sh ~/code/shop/ci.sh": both,
        "python3 -u ~/code/shop/main.py": {"helper.py"},
        "python3 ~/count.py ~/code/shop": set(),
        "make -C ~/code/blog": set(),
        "sh ~/code/shop/save.sh": set(),
        "git -C ~/code/shop status; du -s ~/code/shop": set(),
    }
    agent = box.agent
    for command, names in expected.items():
        used = marked_used(agent.store, agent.workspace, command, agent.home.root, owners=True)
        assert {Path(path).name for path in used} == names, command
