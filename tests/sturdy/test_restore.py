"""A restore does nothing a second time and passes no limit, whatever is left of the store."""

import shutil

import pytest

from tests.support.model import call
from tests.support.virtual import DAY, HOUR, MINUTE
from wakeful.config.home import Home
from wakeful.domain.messages import Draft, Kind
from wakeful.runtime.agent import open_agent
from wakeful.runtime.daemon import backup
from wakeful.runtime.daemon.restore import restore
from wakeful.runtime.permissions import approvals
from wakeful.runtime.reports.why import why
from wakeful.store import keys
from wakeful.store.schema import metadata

CALM = {"quiet": {"hours": "off"}, "digest": {"times": []}, "autonomy": {"enabled": False}}
FATES = ("readable", "damaged", pytest.param("begun anew", marks=pytest.mark.slow))
whatever_is_left = pytest.mark.parametrize("fate", FATES)


def save(world):
    return backup.make(Home(world.home), None)


def lose_the_store(world):
    for path in world.home.glob("state.db*"):
        path.unlink()
    if world.agent.settings.store.on_postgres:
        with world.agent.store.database.exclusively() as connection:
            connection.exec_driver_sql(f"TRUNCATE {', '.join(metadata.tables)} RESTART IDENTITY")


def go_back(world, saved, fate):
    world.kill()
    if fate != "readable":
        lose_the_store(world)
    if fate == "damaged":
        (world.home / "state.db").write_bytes(b"damaged")
    if fate == "begun anew":
        open_agent(Home(world.home)).store.close()
    if fate == "another machine":
        shutil.rmtree(world.home / "journal")
    restored = restore(Home(world.home), saved, world.now)
    world.restart()
    return restored


def ask(world, text):
    world.model.script = [call("write", path="SOUL.md", content=text), "ok"]
    world.emit("mail", level="urgent")
    world.run(MINUTE)


@pytest.mark.parametrize("fate", [*FATES, "another machine"])
def test_an_approval_a_reminder_a_message_and_an_answer_happen_once(world, fate):
    ask(world.start(**CALM), "changed")
    world.tell("/remind 10m tea")
    world.tell("/remind 5h bins")
    world.tell("/pause")
    world.tell("what time is it?")
    world.do(lambda tx, _: tx.outbox.add(Draft(kind=Kind.NOTICE, text="Hi", bypasses_hold=True)))
    saved = save(world)
    world.tell("/resume")
    world.tell("/approve 1")
    world.run(HOUR)
    assert world.file("SOUL.md") == "changed"
    assert {"Hi", "Reminder: tea"} <= set(world.telegram.texts)
    sent, requests = len(world.telegram.sent), len(world.model.requests)

    doubts = go_back(world, saved, fate).doubts
    world.tell("/resume")
    assert "answered already" in world.tell("/approve 1")[0]
    world.run(5 * HOUR)
    assert world.telegram.texts[sent + 2 :] == ["Reminder: bins"]
    assert len(world.model.requests) == requests and world.file("SOUL.md") != "changed"
    if fate != "readable":
        assert (doubts.approvals, doubts.messages, doubts.set_aside) == ([1], ["Hi"], 1)
        assert [job.text for job in doubts.jobs] == ["tea"]


@whatever_is_left
def test_spending_caps_a_pause_and_a_revoked_grant_stay_as_they_are(world, fate):
    world.start(**CALM).tell("hi")
    world.do(lambda tx, _: tx.state.set(keys.ALWAYS_OPEN, ["/srv/shop"]))
    saved = save(world)
    world.spend(1.25)
    world.do(lambda tx, _: tx.ledger.withdraw(tx.ledger.reserve(None, "test", "test", 0.5)))
    world.do(lambda tx, _: approvals.revoke(tx, "/srv/shop"))
    world.do(lambda tx, _: tx.marks.add([world.home.parent / "script.sh"]))
    ask(world, "changed")
    world.tell("/pause")

    def limits(tx, _):
        marked = tx.marks.among([world.home.parent / "script.sh"])
        return tx.ledger.since(0), tx.turns.background_starts(0), tx.state.get(keys.PAUSE), marked

    before = world.do(limits)
    assert all(before)
    for _ in range(2):
        go_back(world, saved, fate)
        assert world.do(limits) == before
    assert "Granted" not in world.tell("/approvals")[0]
    world.tell("/resume")
    ask(world, "another")
    assert "waiting now: 2" in world.tell("/approve 1")[0]
    assert world.file("SOUL.md") != "another" and world.status()["approvals"] == 1


@whatever_is_left
def test_a_task_that_was_done_and_an_event_that_was_handled_are_not_done_again(world, fate):
    world.start(**CALM).tell("/pause")
    world.write("PLAN.md", "- [ ] Order the cake\n")
    saved = save(world)
    world.model.script = [call("finish", status="done", summary="Ordered")]
    world.tell("/resume")
    world.run(HOUR)
    world.emit("alarm", id="a1")
    world.run(HOUR)
    requests = len(world.model.requests)
    assert "[x]" in world.file("PLAN.md")

    go_back(world, saved, fate)
    world.emit("alarm", id="a1")
    world.run(2 * HOUR)
    assert len(world.model.requests) == requests and "[x]" in world.file("PLAN.md")


@whatever_is_left
def test_spending_under_a_clock_that_was_ahead_counts_once(world, fate):
    world.start(**CALM).tell("/status")
    saved = save(world)
    world.epoch += 30 * DAY
    world.spend(1)
    world.epoch -= 30 * DAY
    world.tell("/status")
    go_back(world, saved, fate)
    assert world.do(lambda tx, _: (tx.ledger.since(0).usd, tx.ledger.since(tx.now).usd)) == (1, 0)


def test_what_still_waits_is_not_lost(world):
    ask(world.start(**CALM), "changed")
    world.tell("/pause")
    world.tell("first")
    saved = save(world)
    world.tell("second")
    world.do(lambda tx, _: tx.outbox.add(Draft(kind=Kind.NOTICE, text="Hi", bypasses_hold=True)))
    go_back(world, saved, "readable")
    assert world.telegram.texts.count("Hi") == 1
    world.tell("/resume")
    assert all(word in world.model.requests[-1].text for word in ("first", "second"))
    world.tell("/approve 1")
    assert world.file("SOUL.md") == "changed"


def test_a_message_that_no_turn_has_taken_is_answered_though_the_store_is_lost(world):
    world.start(**CALM).tell("/pause")
    world.tell("are you there?")
    go_back(world, save(world), "damaged")
    world.model.script = ["Yes."]
    assert "Yes." in world.tell("/resume")


def test_a_reminder_that_was_set_after_the_backup_is_named(world):
    world.start(**CALM).tell("/remind 5h bins")
    saved = save(world)
    world.tell("/remind in 6h dentist")
    assert [job.text for job in go_back(world, saved, "readable").doubts.newer] == ["dentist"]


@pytest.mark.parametrize("fate", ["readable", "damaged"])
@pytest.mark.parametrize("backed_up", ["before its turn", "after a turn that set nothing"])
def test_a_line_of_the_checklist_that_loses_its_reminder_gets_a_turn_again(world, fate, backed_up):
    water = call("remind", text="Water", every="1d", line="Water")
    world.start(**CALM).tell("/pause" if backed_up == "before its turn" else "/status")
    world.write("HEARTBEAT.md", "- Water the fern\n", wait=MINUTE)
    saved = save(world)
    world.model.script = [water, "ok"]
    world.tell("/resume" if backed_up == "before its turn" else "Please set that up")
    world.run(HOUR)
    assert len(world.status()["jobs"]) == 1

    world.model.script = [water, "ok"]
    assert go_back(world, saved, fate).doubts.set_aside == 0
    world.run(HOUR)
    assert [job["line"] for job in world.status()["jobs"]] == ["Water the fern"]


def test_a_line_that_never_had_a_routine_gets_no_second_turn(world):
    world.start(**CALM).write("HEARTBEAT.md", "- Be nice\n", wait=HOUR)
    requests = len(world.model.requests)
    go_back(world, save(world), "readable")
    world.run(HOUR)
    assert len(world.model.requests) == requests > 0


@pytest.mark.parametrize("fate", ["readable", "damaged"])
def test_of_a_turn_after_the_backup_only_what_is_known_is_said(world, fate):
    world.start(**CALM).tell("hi")
    saved = save(world)
    world.tell("and now?")
    go_back(world, saved, fate)
    said = world.do(lambda tx, _: why(tx, world.agent, "t2"))
    assert "Turn 2 started" in said and "no longer on record" in said
    assert not any(claim in said for claim in ("$", "not done", "sent nothing", "interrupted"))
    assert world.do(lambda tx, _: tx.turns.get(2).state) == "not_restored"


@pytest.mark.parametrize(("fate", "alerts"), [("readable", 1), ("damaged", 2)])
def test_a_watch_repeats_its_alert_only_if_the_store_is_lost(world, fate, alerts):
    world.start(**CALM).web.pages["shop.example/item"] = "<b>$349</b>"
    url = "https://shop.example/item"
    world.use("watch", kind="url", target=url, select="b", below=300, every="1h")
    saved = save(world)
    world.web.pages["shop.example/item"] = "<b>$279</b>"
    world.run(2 * HOUR)
    go_back(world, saved, fate)
    world.run(2 * HOUR)
    assert sum("which is below 300" in text for text in world.telegram.texts) == alerts
