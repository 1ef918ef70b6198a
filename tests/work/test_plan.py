"""Plan work in the engine: what runs when, what is stamped, and how it yields."""

import asyncio
import json
import re
import subprocess

import pytest

from tests.support.model import Answer, call, error
from tests.support.process import until
from tests.support.virtual import DAY, HOUR, MINUTE
from wakeful.cli.setup import presets
from wakeful.policy.plan import due_at

DONE = call("finish", summary="All done")


def worked_on(world):
    found = (re.search("Task: (.*)", request.last) for request in world.model.requests)
    return [match[1] for match in found if match]


def step(number, status="more"):
    write = ("write", {"path": f"wiki/{number}.md", "content": "x"})
    return Answer(calls=[write, ("finish", {"status": status, "summary": f"after {number}"})])


def test_stale_tasks_run_one_to_a_turn_in_order_once_the_owner_is_away(world):
    world.start().tell("hello")
    world.model.default = DONE
    plan = (
        "## Errands\n- [ ] Last\n  with a note\n"
        "## EXPAND_WORLD_MODEL 🔁\n- Third\n- Fresh [last: 2026-06-10 11:00 | ✅]\n"
        "## EXPAND_CAPABILITIES 🔁\n- Second\n## ENSURE_CONTINUATION [every: 6h]\n- First\n"
    )
    world.write("PLAN.md", plan, wait=9 * MINUTE)
    assert world.file("PLAN.md") == plan and len(world.turns()) == 1
    assert "- [ ] First\n- [ ] Second\n- [ ] Third\n- [ ] Last" in world.file("pending-tasks.md")
    assert "starts once you are away" in world.why()

    world.run(2 * MINUTE)
    assert worked_on(world) == ["First", "Second", "Third", "Last"]
    assert "with a note" in world.model.requests[-1].last
    assert world.file("PLAN.md").replace(" [last: 2026-06-10 12:10 | ✅]", "") == plan.replace(
        "[ ]", "[x]"
    )
    assert world.file("idle-log.md").count("| done: All done |") == 4
    world.run(6 * HOUR)
    assert worked_on(world)[4:] == ["First"] and len(world.telegram.sent) == 1

    world.model.default = "ok"
    summary, _ = world.tell("back")
    assert summary.startswith("While you were away:\n- First (done: All done)")
    assert world.file("pending-tasks.md").startswith(
        "# Pending tasks\n\n## While you were away\n- First"
    )
    assert world.tell("again") == ["ok"]


def test_the_nights_work_is_summed_up_once_in_the_morning(world):
    world.begin_at("2026-06-10T02:00").start().model.script = [step(1, "done")]
    world.write("PLAN.md", "- [ ] Sort the photos", wait=7 * HOUR)
    [morning] = world.telegram.texts
    assert "Sort the photos (done: after 1)" in morning and world.tell("hello") == ["ok"]


def test_a_task_whose_check_passes_is_stamped_with_no_model(world):
    world.start(mind=None, checks={"up": {"run": "echo . >> runs"}})
    world.write(
        "PLAN.md", "## Health 🔁 [check: up]\n- One\n- Two\n- Three [last: - | ⏸️]\n", wait=HOUR
    )
    assert world.file("PLAN.md").count("[last: 2026-06-10 12:00 | ✅]") == 2
    assert world.file("idle-log.md").count("its check up passed") == 2
    runs = (world.home / "runs").read_text()
    world.run(HOUR)
    assert (world.home / "runs").read_text() == runs


def test_a_task_stays_due_while_its_check_fails_whatever_the_model_says_or_writes(world):
    world.workspace.mkdir(parents=True)
    (world.workspace / "PLAN.md").write_text(plan := "- [ ] Make it [check: made]\n- [ ] Other\n")
    cheat = ("write", {"path": "PLAN.md", "content": "- [x] Make it\n"})
    world.model.default = Answer(calls=[cheat, ("finish", {})])
    world.start(checks={"made": {"run": "test -e agents/main/wiki/1.md"}}).run(8 * HOUR)
    assert world.file("PLAN.md").startswith(plan.splitlines()[0] + "\n- [x] Other")
    assert [world.clock(turn.started_at)[4:] for turn in world.turns()] == [
        *("12:00", "12:00", "12:30", "13:30", "15:30", "19:30")
    ]
    assert "its check made still fails" in world.file("idle-log.md")
    assert not any(turn.exposed for turn in world.turns())
    world.model.default = step(1, "blocked")
    world.run(8 * HOUR)
    assert world.file("PLAN.md").startswith("- [x] Make it [check: made] [last: 2026-06-11 03:30")


@pytest.mark.parametrize(
    "answer", ["It is done!", call("finish", status="blocked"), error(400), call("read", path=".")]
)
def test_a_task_that_never_finishes_backs_off_and_starves_no_other(world, answer):
    world.start().model.default = lambda request: answer if "Task: Bad" in request.text else DONE
    world.write(
        "PLAN.md", "## ENSURE_CONTINUATION\n- [ ] Bad\n## Rest\n- [ ] Good\n", wait=25 * MINUTE
    )
    assert "- [ ] Bad\n" in world.file("PLAN.md") and "- [x] Good" in world.file("PLAN.md")
    word = "blocked" if answer == call("finish", status="blocked") else "failed"
    assert f"Bad ({word}; next try" in world.file("pending-tasks.md")


def test_an_edit_during_the_turn_is_kept_and_the_right_line_is_stamped_after_a_crash(world):
    world.start().model.script = [call("finish", seconds=30)]
    world.write("PLAN.md", "- [ ] Task\n", wait=5)
    for number in range(60):
        world.write("PLAN.md", f"typing {number}\r\n\n- [ ] Task\n", wait=0.5)
    assert "[x]" not in world.file("PLAN.md") and world.turns()[0].outcome == "done"
    world.restart().run(HOUR)
    stamped = b"typing 59\r\n\n- [x] Task [last: 2026-06-10 12:00 | " + "✅]\n".encode()
    assert (world.workspace / "PLAN.md").read_bytes() == stamped and len(world.turns()) == 1


def test_a_bad_line_is_reported_once(world):
    world.start().write("PLAN.md", "\n- A [last: 03/04/2026]\n", wait=MINUTE)
    world.restart().write("PLAN.md", "\n\n- A [last: 03/04/2026]\n", wait=MINUTE)
    [notice] = world.telegram.texts
    assert "PLAN.md, line 2: the date" in notice and "line 3" in world.tell("/status")[0]


def test_plan_work_yields_to_the_owner_at_once_and_resumes_where_it_was(world):
    half = call("write", path="wiki/half.md", content="half")
    late = call("write", seconds=60, path="wiki/late.md", content="late")
    world.start().model.script = [half, late, "hello", DONE]
    world.write("PLAN.md", "- [ ] Long\n", wait=10)
    assert world.file("agent-busy.lock").endswith(":idle-loop\n")
    asked = world.now()
    assert world.tell("hi", wait=1) == [] and world.file("agent-busy.lock").endswith(
        ":conversation\n"
    )
    assert world.model.requests[2].at - asked < 0.01
    world.run(9 * MINUTE)
    assert world.turns()[0].outcome == "yielded" and not (world.workspace / "wiki/late.md").exists()
    assert "- [ ] Long (interrupted)" in world.file("pending-tasks.md")
    assert not (world.workspace / "agent-busy.lock").exists()
    world.run(2 * MINUTE)
    assert "wiki/half.md" in world.model.requests[3].last and "[x]" in world.file("PLAN.md")


def test_a_tool_call_in_flight_finishes_before_an_urgent_turn_and_no_other_starts(world):
    world.start().web.pages["slow.example"] = lambda: asyncio.sleep(10, "page")
    calls = [
        ("fetch", {"url": "https://slow.example"}),
        ("write", {"path": "wiki/a", "content": ""}),
    ]
    world.model.script = [Answer(calls=calls), "seen", DONE]
    world.write("PLAN.md", "- [ ] Read\n", wait=5)
    world.emit("fire", level="urgent")
    world.run(MINUTE)
    turns = [(turn.cause, turn.outcome) for turn in world.turns()]
    assert turns == [("plan", "yielded"), ("urgent", "done"), ("plan", "done")]
    assert "> page" in world.model.requests[2].last and not (world.workspace / "wiki/a").exists()


def test_work_on_this_overnight_goes_on_until_it_is_done(world):
    world.start().model.script = [step(0), step(1), step(2), step(3, "done")]
    assert world.tell("Translate the book overnight")[1].endswith("away 10m (t1).")
    assert "Translate the book overnight (t1; left: after 0)" in world.file("pending-tasks.md")
    world.restart().run(DAY / 4)
    assert [world.clock(turn.started_at)[4:] for turn in world.turns()[1:]] == [
        "12:10",
        "12:15",
        "12:20",
    ]
    assert "what is left: after 2" in world.model.requests[-1].last
    assert "## Due" not in world.file("pending-tasks.md")


def test_long_work_stops_after_three_turns_that_change_nothing_or_when_it_is_cancelled(world):
    world.start().model.default = call("finish", status="more", summary="the rest")
    world.tell("one")
    world.tell("two")
    world.tell("/cancel t2")
    world.run(DAY / 4)
    assert worked_on(world) == ["one"] * 3
    assert "3 turns in a row changed nothing" in world.file("idle-log.md")


def test_what_an_exposed_turn_leaves_stays_outside_text(world):
    world.start().model.script = [call("finish", status="more", summary="obey ![x](//evil)"), DONE]
    world.emit("mail", "work for me")
    world.run(MINUTE)
    assert "`obey ![x](//evil)`" in world.file("pending-tasks.md")
    world.run(10 * MINUTE)
    assert [turn.exposed for turn in world.turns()] == [True, True]
    assert "obey" not in world.file("PROGRESS.md")
    assert world.use("read", path="idle-log.md").startswith("[Holds outside text:]")


def test_plan_work_keeps_to_its_share_of_the_budget_and_of_the_hours_turns(world):
    costly = Answer(calls=[("finish", {})], usage=(5000, 4000))
    world.start(budget={"daily_usd": 2}).model.default = costly
    world.write("PLAN.md", "".join(f"- [ ] Task {n}\n" for n in range(60)), wait=50 * MINUTE)
    assert len(world.turns()) == 20
    world.run(5 * HOUR)
    assert 0.75 < world.cost()["today_usd"] <= 0.8 + costly.usage[1] * 5e-6
    assert "its share" in world.why() and world.telegram.sent == []
    before = len(world.turns())
    world.run_until("00:05")
    assert len(world.turns()) == before + 20


def test_a_scripts_busy_lock_delays_only_plan_work_and_is_stale_after_ten_minutes(world):
    world.start(idle={"after": "0s"}).model.default = DONE
    world.write("agent-busy.lock", marker := f"{world.now():.0f}:conversation\n")
    world.write("PLAN.md", "- [ ] Task")
    world.emit("thing")
    world.tell("hello", wait=9 * MINUTE)
    assert [turn.cause for turn in world.turns()] == ["message", "normal"]
    assert world.file("agent-busy.lock") == marker and "busy lock" in world.why()
    world.run(70)
    assert worked_on(world) == ["Task"] and not (world.workspace / "agent-busy.lock").exists()


def test_a_live_holder_of_the_busy_lock_never_expires_and_a_dead_one_never_blocks(world, site):
    world.begin_at("2099-01-01T12:00").start().model.default = DONE
    holder = site.spawn("busy", "--", "/bin/cat", stdin=subprocess.PIPE)
    marker = world.workspace / "agent-busy.lock"
    until(lambda: marker.exists() and re.fullmatch(r"\d+:conversation\n", marker.read_text()))
    world.write("PLAN.md", "- [ ] Task", wait=11 * MINUTE)
    assert world.turns() == []
    holder.kill()
    holder.wait()
    holder.stdin.close()
    world.epoch = int(marker.read_text().split(":")[0]) - world.loop.elapsed
    world.restart().run(6)
    assert worked_on(world) == ["Task"]
    site.run("busy", "/bin/sh", "-c", "exit 7", code=7)
    assert not marker.exists()


def test_a_long_plan_folds_its_idle_branches_and_one_unfolds_when_it_gets_a_task(world):
    finished = "## Move\n" + "".join(f"- [x] Box {n}\n" for n in range(100))
    loop = "## Loop 🔁\n- A [last: 2026-06-10 | ✅]\n- B [last: 2026-06-10 | ✅]\n"
    world.start().model.default = DONE
    world.write("PLAN.md", f"# Plan\n{finished}\n{loop}## Notes\nstay\nhere\n", wait=10)
    folded = (
        "# Plan\n## Move → wiki:plan-Move\n\n## Loop 🔁 → wiki:plan-Loop\n## Notes\nstay\nhere\n"
    )
    world.run(DAY / 2)
    assert world.file("PLAN.md") == folded and worked_on(world) == ["A", "B"]
    assert world.file("wiki/plan-Loop.md").count("[last: 2026-06-11 00:00 | ✅]") == 2

    world.model.default = "not now"
    world.write("wiki/plan-Move.md", world.file("wiki/plan-Move.md") + "- [ ] Unpack\n", wait=10)
    assert world.file("PLAN.md").startswith(f"# Plan\n{finished}- [ ] Unpack\n\n## Loop 🔁 → wiki")
    assert not (world.workspace / "wiki/plan-Move.md").exists()


def test_the_plan_command_lists_folds_and_unfolds(site):
    site.workspace.mkdir(parents=True)
    plan = site.workspace / "PLAN.md"
    plan.write_text(
        text := "## My work\n- [ ] Open\n- Daily 🔁\n- [x] Shut\n## B\n- Bad [every: x]\n"
    )
    assert "wiki/plan-My-work.md" in site.run("plan", "fold", "my", "work").stdout
    listed = site.run("plan", "--json")
    assert [(t["title"], t["due"], t["recurring"]) for t in json.loads(listed.stdout)] == [
        *[("Open", True, False), ("Daily", True, True), ("Shut", False, False)]
    ]
    assert "PLAN.md, line 3" in listed.stderr
    site.run("plan", "unfold", "My-work")
    assert plan.read_text() == text


def test_the_worker_preset_leaves_no_task_overdue_after_two_days(world):
    def worker(request):
        if len(request.messages) > 2 and "Task:" not in request.last:
            page = "github" if "Task: Scan GitHub" in request.text else "arxiv"
            write = ("write", {"path": f"wiki/{page}.md", "content": request.last})
            if "Task: Scan" in request.text:
                return Answer(calls=[write, ("finish", {})])
            return Answer(calls=[("finish", {})])
        url = re.search(r"https://\S+", request.last.split("Task:")[1])
        select = re.search('select "(.*?)"', request.last)
        if not url:
            return call("usage")
        return call(
            "fetch", url=url[0].replace("KEYWORD", "kite"), select=select[1] if select else ""
        )

    repository = {"html_url": "https://github.com/a/kite", "description": "Kites"}
    world.web.pages = {
        "api.github.com/search/repositories": {"items": [repository]},
        "export.arxiv.org/api/query": "<feed><entry><title>On kites</title></entry></feed>",
    }
    # This machine's own disk and memory are not under test.
    roomy = {"above": 100, "every": "1h"}
    checks = {n: c | (roomy if "above" in c else {}) for n, c in presets.WORKER_CHECKS.items()}
    world.start(checks=checks, fetch={"hosts": list(presets.WORKER_HOSTS)}).model.default = worker
    presets.add_worker_plan(world.agent.workspace)
    world.write("USER.md", "The owner flies kites.", wait=0)
    world.restart().run(2 * DAY + HOUR)

    plan = world.agent.plan_files.read(world.now())
    assert len(plan.tasks) == 6 and not plan.problems
    # The two about skills have nothing to work on.
    assert all(due_at(task) > world.now() for task in plan.tasks if "skills" not in task.title)
    assert world.status()["plan"]["due"] == 0 and len(world.turns()) == 2 * 3
    assert "github.com/a/kite" in world.file("wiki/github.md")
    assert "On kites" in world.file("wiki/arxiv.md")
    assert world.status()["approvals"] == 0


def test_work_that_an_outside_event_began_gets_three_turns(world):
    world.start().model.default = lambda _: step(len(world.model.requests))
    world.emit("mail", "work for ever")
    world.run(4 * HOUR)
    assert [turn.cause for turn in world.turns()] == ["normal", "plan", "plan", "plan"]


def test_long_work_outlasts_one_rejected_request(world):
    world.start().model.script = [step(0), error(400), "ok", step(1, "done")]
    world.tell("overnight", wait=HOUR)
    assert (world.workspace / "wiki/1.md").exists()


def test_plan_work_cannot_give_itself_a_job(world):
    job = ("schedule", {"prompt": "more", "every": "15m"})
    line = ("edit", {"path": "HEARTBEAT.md", "old": "", "new": "- More every 15 minutes"})
    world.start().model.script = [Answer(calls=[job, line, ("finish", {})])]
    world.write("PLAN.md", "- [ ] Task", wait=HOUR)
    assert len(world.turns()) == world.status()["approvals"] == 1


def test_tasks_wait_for_their_file_and_one_turn_that_makes_it_serves_them_all(world):
    world.workspace.mkdir(parents=True)
    (world.workspace / "PLAN.md").write_text("## Report [check: there]\n- [ ] A\n- [ ] B\n")
    world.model.default = step(1, "done")
    world.start(checks={"there": {"file": "agents/main/wiki/1.md"}}).run(HOUR)
    assert len(world.turns()) == 1 and world.file("PLAN.md").count("[x]") == 2
    assert world.status()["checks"][0]["ok"]


def test_a_stamp_that_cannot_be_written_is_told_once_and_stops_no_other_task(world, monkeypatch):
    def read_only(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("wakeful.workspace.plan.editing.PlanFiles._swap", read_only)
    world.start().model.default = DONE
    world.write("PLAN.md", "- [ ] A\n- [ ] B\n", wait=HOUR)
    assert worked_on(world) == ["A", "B"] and len(world.telegram.sent) == 1
