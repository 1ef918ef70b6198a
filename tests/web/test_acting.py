"""What the dashboard's buttons do, and what its cards show, without a browser."""

import re

import pytest

from tests.support.model import call
from tests.support.virtual import MINUTE
from tests.web.test_dashboard import visit
from wakeful.runtime.permissions import approvals
from wakeful.web.dashboard.routes import _STATIC


def test_a_card_has_the_chats_question_and_approves_only_what_it_showed(world):
    owner = visit(world)
    for name in ("a", "b"):
        world.model.script = [
            call("write", path=f"{name}.txt", content="one\u200btwo"),
            call("write", path=f"{name}.md", content="more"),
            "",
        ]
        world.emit(f"{name}.failed", level="urgent")
        world.run(2 * MINUTE)
    first, second = owner.view("now")["pending"]
    asked = world.do(lambda tx, _: [tx.outbox.get(n) for n in range(1, 5)])
    assert any(m.text.startswith(f"May I {first['wish']}{first['purpose']}?") for m in asked if m)
    assert "a.failed" in first["purpose"] and not first["folders"]
    assert [step["sentence"] for step in first["steps"]] == ["write `a.txt`", "write `a.md`"]
    assert first["steps"][0]["details"][0]["text"] == "one<U+200B>two"

    for shown in ("", first["shown"]):
        assert "not the question" in owner.act("approve", id=second["id"], shown=shown)["error"]
    owner.act("approve", id=first["id"], shown=first["shown"])
    assert [path.name for path in world.workspace.glob("*.txt")] == ["a.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["", "always"])
def test_only_always_keeps_a_folder_open(world, tmp_path, answer):
    (shop := tmp_path.resolve() / "shop").mkdir()
    (shop / "app.py").write_text("port = 1\n")
    owner = visit(world, dirs=[str(shop)])
    world.model.script = [call("notify", text="The deploy failed."), ""]
    world.emit("deploy.failed", level="urgent")
    world.run(MINUTE)
    owner.act("seen", text="1")
    world.model.script = [call("edit", path=str(shop / "app.py"), old="1", new="2"), ""]
    owner.act("say", text="Fix it")
    [card] = owner.view("now")["pending"]
    [detail] = card["steps"][0]["details"]
    assert card["folders"] and detail["is_diff"] and "-port = 1\n+port = 2" in detail["text"]
    owner.act("approve", id=card["id"], shown=card["shown"], text=answer)
    assert (shop / "app.py").read_text() == "port = 2\n"
    assert world.do(lambda tx, _: "Granted" in approvals.listing(tx, [])) == bool(answer)


@pytest.mark.slow
def test_a_turn_is_shown_and_undone_by_its_own_number(world):
    owner = visit(world)
    for name in ("first", "second"):
        world.model.script = [call("write", path=f"wiki/{name}.md", content="x\n" * 5000), "ok"]
        owner.act("say", text="note it")
    owner.act("say", text="thanks")
    assert owner.view("turn", id=3)["controls"] is None
    assert owner.act("diff", id=1)["answer"].count("+x") == 5000
    assert "wiki/first.md" in owner.act("preview-undo", id=1)["answer"]
    assert "number" in owner.act("undo")["error"] and world.file("wiki/first.md")
    assert owner.act("undo", id=1)["answer"].startswith("Undid turn 1")
    assert not (world.workspace / "wiki/first.md").exists() and world.file("wiki/second.md")
    assert [owner.view("turn", id=n)["controls"]["undone"] for n in (1, 2)] == [True, False]


def test_a_top_up_that_is_sent_twice_adds_once(world):
    owner = visit(world)
    limit = world.status()["budget_usd"]
    assert "Added $2" in owner.act("budget", text=2, shown=limit)["answer"]
    for shown in (limit, "", "nan"):
        assert "error" in owner.act("budget", text=2, shown=shown)
    assert world.status()["budget_usd"] == limit + 2


def test_a_job_is_run_or_cancelled_by_its_name(world):
    owner = visit(world, jobs={"report": {"every": "7d", "prompt": "Report"}})
    owner.act("say", text="/remind in 2h tea")
    assert "Cancelled r1" in owner.act("cancel", id="r1")["answer"]
    assert "wakeful.toml" in owner.act("cancel", id="report")["error"]
    assert "no job" in owner.act("run", id="r1")["error"]
    owner.act("pause")
    assert "until the pause ends" in owner.act("run", id="report")["answer"]
    owner.act("resume", wait=5 * MINUTE)
    assert [turn.cause for turn in world.turns()] == ["job"]


def test_more_and_less_reach_the_event_that_was_shown_whatever_id_another_has(world):
    owner = visit(world)
    world.emit("build.done", "nightly build", level="log")
    world.emit("offer", "cheap watches", id="@1", level="log")
    assert "nightly build" in owner.act("less", id=1)["answer"]
    assert "cheap watches" in owner.act("more", id=2)["answer"]
    assert re.search(r"less like:\n.*nightly build", owner.act("learned")["answer"])
    assert "number" in owner.act("more")["error"]


def test_a_rule_from_an_event_takes_its_type_literally_and_can_be_removed(world):
    owner = visit(world)
    world.emit("ci*", level="log")
    owner.act("say", text="hello")
    assert owner.view("event", id=1)["controls"]["shared"]["type"] == "ci*"
    assert owner.view("event", id=2)["controls"] is None
    for id, text in ((2, "log type"), (9, "log type"), (1, "log key"), (1, "loud type"), (1, "")):
        assert "error" in owner.act("add-rule", id=id, text=text), text

    def levels():
        samples = [("ci*", "Nightly run"), ("ci*", "other"), ("ci.done", "nightly run")]
        return [world.event(world.emit(*sample)).level for sample in samples]

    assert "Added rule 1" in owner.act("add-rule", id=1, text="log type nightly run")["answer"]
    assert levels() == ["log", "normal", "normal"]
    owner.act("remove-rule", id=1, text="log type nightly run")
    assert levels() == ["normal"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("I had a look.", "it never said it was done: I had a look."),
        (call("finish", status="blocked", summary="No key"), "blocked: No key"),
    ],
)
def test_a_task_that_did_not_finish_says_why(world, answer, reason):
    owner = visit(world)
    world.model.default = answer
    world.write("PLAN.md", "- [ ] Tidy up\n", wait=25 * MINUTE)
    [task] = owner.view("now")["tasks"]
    assert reason in task["trouble"]["reason"]
    assert owner.view("turn", id=task["trouble"]["turn"])["cause"] == "plan"


def test_no_button_changes_anything_past_the_shared_guard():
    sources = "".join(path.read_text() for path in _STATIC.rglob("*.js"))
    direct = set(re.findall(r'\bact\(\{ do: "([\w-]+)"', sources))
    assert "learned" in direct and direct <= {"say", "seen", "learned"}
