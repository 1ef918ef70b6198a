"""The report of unattended work."""

import pytest

from tests.support.model import Answer, call
from tests.support.telegram import OWNER
from tests.support.virtual import HOUR
from tests.trust.test_undo import GIT, sh, use_sandbox
from wakeful.store import keys

OTHER = 4343


def finish(status, summary, *calls):
    return Answer(calls=[*calls, ("finish", {"status": status, "summary": summary})])


def write(name):
    return "write", {"path": name, "content": "x"}


def test_a_task_is_listed_once_with_its_whole_result_and_its_files(world):
    result = "First line.\n" + "word " * 200 + "end."
    world.start().model.script = [
        finish("more", "half way", write("wiki/a.md")),
        finish("done", result, write("wiki/b.md")),
        finish("done", "Nothing to do."),
        finish("done", "Nothing to do, but the disk is full"),
    ]
    world.write("PLAN.md", "- [ ] Survey\n", wait=HOUR)
    world.write("PLAN.md", "- [ ] Tidy\n- [ ] Look\n", wait=HOUR)
    report, _ = world.tell("back")
    assert report.count("Survey") == 1 and "word " * 200 + "end." in report
    assert "wiki/a.md" in report and "wiki/b.md" in report
    assert "/diff 1" in report and report.index("/undo 2") < report.index("/undo 1")
    assert "half way" not in report and "Tidy" not in report and "disk is full" in report
    assert len(world.tell("again")) == 1


@pytest.mark.outside
def test_the_report_names_the_commits(world, tmp_path, monkeypatch):
    use_sandbox(monkeypatch)
    (shop := tmp_path.resolve() / "shop").mkdir()
    sh(shop, "git init -q")
    command = f"echo x > a; git add a; {GIT} commit -qm 'Fix the till'"
    world.start(dirs=[str(shop)])
    world.model.script = [call("shell", command=command, cwd=str(shop)), finish("done", "Fixed")]
    world.write("PLAN.md", "- [ ] Fix it\n", wait=HOUR)
    assert sh(shop, "git log --format='%h %s'").strip() in world.tell("back")[0]


def handed_over(world):
    world.start(telegram={"owners": [OWNER, OTHER]})
    world.model.script = [finish("more", "later"), finish("done", "The gift is chosen")]
    world.tell("choose a gift", sender=OTHER)


def told_of_the_gift(world):
    return [int(one["chat_id"]) for one in world.telegram.sent if "gift is chosen" in one["text"]]


def test_work_that_a_second_owner_handed_over_is_reported_to_them_alone(world):
    handed_over(world)
    world.run(HOUR)
    world.tell("back")
    assert told_of_the_gift(world) == []
    world.tell("back", sender=OTHER)
    assert told_of_the_gift(world) == [OTHER]


def test_the_morning_brings_each_owner_their_own_report_uncut(world):
    handed_over(world.begin_at("2026-06-10T23:30"))
    world.model.script.append(finish("done", "word " * 300 + "end.", write("wiki/a.md")))
    world.write("PLAN.md", "- [ ] Survey\n", wait=9 * HOUR)
    assert told_of_the_gift(world) == [OTHER]
    [report] = [one for one in world.telegram.sent if "word " * 300 + "end." in one["text"]]
    assert int(report["chat_id"]) == OWNER


def test_the_value_that_the_released_version_stored_is_reported(world):
    stored = {"lines": ["- Old (done)"], "turns": 1, "checked": 0, "outside": False, "told": False}
    world.start().do(lambda tx, _: tx.state.set(keys.AWAY, keys.AWAY.load(stored)))
    assert world.tell("back")[0] == "While you were away:\n- Old (done)"
