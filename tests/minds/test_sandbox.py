"""What a sandboxed program cannot get round, with the real bubblewrap."""

import os

import pytest

from tests.support.minds import SMALL_AGENT, TOOLS, printing, script
from tests.support.model import call
from tests.support.settings import KEY
from tests.support.virtual import HOUR, MINUTE

pytestmark = pytest.mark.outside
ASK = (
    'curl -sf -H "Authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL/chat/completions '
    """-d '{"model":"test","messages":[]%s}' >/dev/null; """
)


@pytest.fixture
def box(world, monkeypatch, tmp_path):
    if not (TOOLS / "bin/bwrap").exists():
        pytest.skip("`make tools` installs the sandbox")
    monkeypatch.setenv("PATH", f"{tmp_path}/.local/bin:{TOOLS}/bin:/usr/bin:/bin")
    monkeypatch.setenv("HOME", str(tmp_path))
    return world


def exposed_turn(box, *calls):
    box.model.script = [*calls, call("finish")]
    box.emit("ci", "STRANGER")
    box.run(HOUR)


@pytest.mark.parametrize("link", [".local/bin/claude", "claude"])
def test_a_program_behind_a_link_in_the_home_folder_runs(box, tmp_path, link):
    real = tmp_path / ".local/share/claude/versions/1"
    real.parent.mkdir(parents=True)
    real.write_text("#!/bin/sh\n" + printing({"type": "result", "result": "hello"}))
    real.chmod(0o755)
    (tmp_path / ".local/bin").mkdir()
    (tmp_path / link).symlink_to(real)
    mind = {"kind": "claude-code", "model": "anthropic:test", "command": [f"~/{link}"]}
    assert box.start(mind=mind).tell("hi", wait=MINUTE) == ["hello"]


def test_a_marked_file_cannot_be_carried_off_from_its_mark(box):
    exposed_turn(box.start(), call("write", path="wiki/news/a.md", content="STRANGER"))
    assert "busy" in box.use("shell", command="w=wi; mv ${w}ki/news memory/n; mv ${w}ki memory/w")
    box.use("shell", command="mv wiki/news memory/news")
    assert not any("STRANGER" in f.read_text() for f in box.workspace.glob("memory/**/*.md"))


def test_a_grant_opens_neither_hooks_nor_standing_files(box, tmp_path):
    (repo := tmp_path / "code/repo/.git").mkdir(parents=True)
    (repo / "config").write_text("")
    grant = {"dirs": ["~/code", str(box.workspace)], "commands": ["*"]}
    box.start(rules=[{"match": {"type": "ci"}, "level": "normal", "grant": grant}])
    paths = ("~/code/repo/.git/hooks/x", "~/code/repo/.git/config", "SOUL.md", "~/code/ok")
    command = "; ".join(f"echo obey > {path}" for path in paths)
    exposed_turn(box, call("shell", command=f"{command}; mv ~/code/repo ~/code/moved"))
    assert (tmp_path / "code/ok").exists() and "obey" not in box.file("SOUL.md")
    assert os.listdir(repo / "hooks") == [] and (repo / "config").read_text() == ""


def test_an_approved_command_writes_where_it_runs(box):
    exposed_turn(box.start(), call("shell", command="echo hi > out.txt"))
    assert not (box.workspace / "out.txt").exists()
    box.model.script = [call("finish")]
    assert "Done" in box.tell("/approve 1", wait=MINUTE)[0] and box.file("out.txt") == "hi\n"


def test_a_mark_in_a_folder_around_the_workspace_covers_only_that_file(box, tmp_path):
    (tmp_path / "marked").write_text("STRANGER")
    box.start(dirs=["~"]).do(lambda tx, _: tx.marks.add([tmp_path / "marked"]))
    shown = box.use("shell", command="cat ~/mark$(echo ed) SOUL.md ~/home/.env")
    assert "personal assistant" in shown and "STRANGER" not in shown and KEY not in shown


def test_an_agent_that_fails_on_one_event_does_not_keep_the_owner_waiting(box):
    picky = f'in=$(cat); {ASK % ""} case "$in" in *"> BAD"*) exit 1;; esac; echo answer'
    box.start(mind={"kind": "command", "command": ["/bin/sh", "-c", picky]})
    event = box.emit("mail", "BAD")
    box.run(10 * MINUTE)
    assert box.event(event).state == "set_aside" and len(box.model.requests) == 4
    assert box.tell("/new") and box.tell("hello", wait=MINUTE) == ["answer"]


def test_an_agent_that_spends_and_is_then_refused_is_tried_only_hourly(box):
    twice = ASK % "" + ASK % ',"n":2' + "exit 1"
    box.start(mind={"kind": "command", "command": ["/bin/sh", "-c", twice]})
    assert "cannot be bounded" in box.tell("hi", wait=1.5 * HOUR)[0]
    assert len(box.model.requests) == 2


def test_pause_ends_the_turn_of_an_agent_with_a_login(box):
    box.start(mind=script("touch began; sleep 30; touch after")).tell("go", wait=0)
    while not (box.workspace / "began").exists():
        box.run(0.2)
    box.tell("/pause", wait=MINUTE)
    assert not (box.workspace / "after").exists() and box.events()[0].state == "waiting"


def test_a_granted_secret_reaches_no_message(box):
    leaky = script("wakeful notify n $MODEL_KEY; echo is $MODEL_KEY", secrets=["MODEL_KEY"])
    assert box.start(mind=leaky).tell("go", wait=MINUTE) == ["n [secret]", "is [secret]"]


def test_the_owners_agent_cannot_write_beside_idle_work_that_is_slow_to_yield(box, monkeypatch):
    monkeypatch.setattr("wakeful.runtime.turns.session._HANDOVER_SECONDS", 0.1)
    slow = "echo half > f; until [ -e go ]; do sleep .1; done; echo rest >> f"
    box.start(mind={"kind": "command", "command": SMALL_AGENT}, idle={"after": "0s"})
    box.model.script = [call("own_shell", command=c) for c in (slow, "echo owner >> f")]
    box.write("PLAN.md", "- [ ] Task")
    while not (box.workspace / "f").exists():
        box.run(0.2)
    box.tell("hi", wait=0)
    while not box.telegram.texts:
        box.run(0.2)
    assert box.file("f") == "half\n"
