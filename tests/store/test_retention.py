"""What retention removes, and what it must leave."""

import os
import time
from contextlib import closing

import pytest

from tests.support.model import call
from tests.support.virtual import DAY, HOUR
from wakeful.config.home import Home
from wakeful.domain.messages import Delivery, Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.runtime.agent import open_agent
from wakeful.runtime.daemon import retention
from wakeful.runtime.intake.accept import check_events
from wakeful.runtime.state.channel_health import health, save_health
from wakeful.store import keys, pruning, schema
from wakeful.store.keys import Health
from wakeful.store.transaction import Store

CALM = {"quiet": {"hours": "off"}, "digest": {"times": []}, "autonomy": {"enabled": False}}


def prune(world, days=0):
    world.epoch += days * DAY
    world.loop.run_until_complete(retention.prune(world.host))


def column(place, table, name="id"):
    [key] = schema.metadata.tables[table].primary_key
    with closing(open_agent(Home(place.home)).store) as store, store.read() as tx:
        query = f"SELECT {name} FROM {table} ORDER BY {key.name}"
        return tx.transaction.connection.exec_driver_sql(query).scalars().all()


def noise(number, text=""):
    return [{"type": "noise", "level": "log", "text": text}] * number


def work(world, text, **fields):
    """An urgent event, whose turn tells the owner."""
    world.model.script = [call("notify", text=f"About {text}"), "done"]
    id = world.emit("alarm", text, level="urgent", **fields)
    world.run(30)
    return id


def test_every_reference_to_a_turn_is_provided_for_and_has_an_index():
    keys = [key for table in schema.metadata.tables.values() for key in table.foreign_keys]
    found = {key.parent for key in keys if key.column.table is schema.turns}
    changed = {*pruning.GO_WITH_THEIR_TURN, *pruning.OUTLIVE_THEIR_TURN}
    assert found == changed | set(pruning.KEEP_THEIR_TURN)
    for one in [*changed, schema.outbox.c.event]:
        assert any(index.columns[0] is one for index in one.table.indexes), one


def test_work_goes_after_90_days_and_conversations_after_two_years(world):
    world.start(**CALM)
    world.tell("my locker is number 4711")
    world.tell("/new")
    work(world, "old")
    work(world, "new")
    prune(world, days=89)
    assert len(world.turns()) == 3
    world.tell("hello again")
    asked = len(world.model.requests)
    prune(world, days=2)
    assert [event.text for event in world.events()] == ["my locker is number 4711", "hello again"]
    # The third has the last call, whose number must not be given again.
    assert [turn.id for turn in world.turns()] == [3, 4]
    assert column(world, "ledger", "turn") == [4] and column(world, "calls", "turn") == [3]
    assert "About old" not in column(world, "outbox", "text")
    assert world.do(lambda tx, _: tx.passages.search("locker", 1))
    assert world.why(world.events()[0].id) and len(world.model.requests) == asked

    prune(world, days=650)
    assert [event.text for event in world.events()] == ["hello again"]
    assert not world.do(lambda tx, _: tx.passages.search("locker", 1))
    assert world.tell("still there?")


def test_what_new_put_aside_stays_aside_and_an_old_turn_is_not_called_silent(world):
    world.start(retention={"conversation_days": 2, "days": 2}, **CALM)
    world.tell("my locker is number 4711")
    world.tell("/new")
    work(world, "old")
    world.emit_all(noise(2))
    prune(world, days=3)
    world.tell("hello")
    assert "4711" not in world.model.requests[-1].text
    assert "no longer kept" in world.why("t2") and "sent nothing" not in world.why("t2")


def test_what_is_not_dealt_with_stays_however_old(world):
    world.start(rules=[{"match": {"type": "vip"}, "escalate": True}], **CALM)
    world.model.script = [call("write", path="SOUL.md", content="planted"), "asked"]
    asking = world.emit("mail", "change your soul", level="urgent")
    world.run(90)
    incident = work(world, "the disk", key="disk")
    world.model.script = [call("read", path="SOUL.md", seconds=100)]
    stopped = world.emit("slow", level="urgent")
    world.run(20)
    world.tell("/stop", wait=100)
    done = work(world, "something else")
    escalating = world.emit("vip")
    world.run(90)
    world.tell("/pause")
    world.do(lambda tx, _: tx.inbox.reword(tx.inbox.get(escalating), escalate_at=tx.now + 9e9))
    waiting = [world.emit("later"), world.emit("news", level="digest")]
    world.run(60)
    world.kill()
    with world.agent.store.write() as tx:
        for state in Delivery:
            tx.outbox.add(Draft(kind=Kind.REPORT, text=state.value))
            tx.outbox.change(tx.outbox.conversation(None, 1, tx.now + 1)[0], state=state)
        tx.outbox.add(Draft(kind=Kind.REPORT, text="the last"))
    [last] = world.emit_all(noise(1))
    prune(world, days=3000)
    assert column(world, "events") == [asking, incident, stopped, escalating, *waiting, last]
    assert done not in column(world, "events") and world.event(stopped).state == "set_aside"
    states = set(column(world, "outbox", "text")) & set(Delivery)
    assert states == {"held", "waiting", "sending", "failed"}
    assert world.status()["approvals"] == 1
    world.restart().tell("/resume")
    world.tell("/approve 1")
    assert world.file("SOUL.md") == "planted"


def test_a_turn_that_was_cut_off_twice_is_still_shown_what_it_did(world):
    world.start(**CALM)
    world.model.script = [call("notify", text="first step"), call("finish", seconds=500)]
    world.emit("alarm", level="urgent")
    world.run(30)
    world.model.script = [call("read", path="SOUL.md"), call("finish", seconds=500)]
    world.restart().run(10)
    prune(world, days=400)
    world.model.script = [call("notify", text="first step"), "done"]
    world.restart().run(30)
    assert world.model.requests[-1].last == "That message was sent already."


def test_a_long_pause_is_not_announced_again(world):
    world.start(**CALM).tell("/pause")
    [told] = world.tell("hello")
    world.tell("/status")
    prune(world, days=1000)
    assert told not in world.tell("hello?")


def test_the_cost_of_30_days_outlasts_any_setting(world):
    world.start(retention={"days": 2, "rows": 100}, **CALM)
    with world.agent.store.write() as tx:
        for _ in range(150):
            tx.ledger.estimate(tx.ledger.reserve(None, "test", "test", 0.01))
    prune(world, days=29)
    assert world.cost()["last_30_days_usd"] == 1.5
    prune(world, days=4)
    assert len(column(world, "ledger")) == 1


@pytest.mark.sqlite
def test_a_flood_costs_only_its_own_agent_history_and_its_space_comes_back(world):
    world.start(retention={"rows": 100}, agents={"scout": {}}, **CALM)
    theirs = world.of("scout").emit_all(noise(3))
    flood = world.emit_all(noise(1000, "x" * 3000))
    world.agent.store.close()
    size = (world.home / "state.db").stat().st_size
    world._spawn(retention.keep_pruning(world.host))
    world.run(120)
    assert len(world.events()) == 1000
    world.run(HOUR / 2)
    assert column(world, "events") == theirs + flood[-101:]
    world.agent.store.close()
    assert (world.home / "state.db").stat().st_size < size / 3


def test_an_id_that_comes_again_after_its_removal_is_not_handled_again(world, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_IDS", 5)
    world.start(agents={"scout": {}}, **CALM)
    work(world, "evergreen", id="item")
    asked = len(world.model.requests)
    for _ in range(3):
        world.emit_all(noise(3))
        prune(world, days=100)
        assert not world.event("item")
        again = check_events(world.agent, [{"type": "alarm", "id": "item", "level": "urgent"}] * 2)
        assert world.do(lambda tx, _, again=again: tx.accept_events(again)) == 0
        world.run(90)
        assert world.event("item").triage is Reason.SEEN_BEFORE
    assert len(world.model.requests) == asked and len(column(world, "pruned")) == 5
    scout = world.of("scout")
    assert scout.event(scout.emit(id="item")).state == "waiting"


def test_old_files_go_unless_they_are_needed_or_not_ours(world, tmp_path):
    world.start(agents={"scout": {}}, **CALM)

    def send(name):
        world.telegram.attach("document", b"text", file={"file_name": name})
        world.run(30)
        return next((world.workspace / "received").glob(f"*{name}"))

    answered = send("answered.txt")
    world.tell("/pause")
    unanswered = send("unanswered.txt")
    world.kill()
    world.do(lambda tx, _: tx.outbox.add(Draft(kind=Kind.NOTIFY, text="x", file="outgoing/2/a")))
    (world.home / "agents/scout/received").symlink_to(tmp_path / "elsewhere")
    going = [answered, world.home / "outgoing/1/a", world.home / "spool/pager.unreadable"]
    staying = [unanswered, world.home / "outgoing/2/a", world.home / "spool/pager.out"]
    staying += [answered.with_name("mine.txt"), tmp_path / "elsewhere/0123abcd-thesis.txt"]
    for path in going + staying:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        for one in (path, path.parent):
            os.utime(one, (world.now(), world.now()))
    prune(world)
    assert all(path.exists() for path in going)
    prune(world, days=366)
    assert [path for path in going + staying if path.exists()] == staying


def test_only_a_channel_that_is_long_gone_loses_its_state(world):
    world.start(**CALM).tell("hello")
    world.kill()
    [present] = (listener.account.id for listener in world.host.listeners.values())
    world.do(lambda tx, _: save_health(tx, "main/feed:old/x", Health(polled_at=tx.now)))
    prune(world, days=10)
    assert "*main/feed:old/x" in column(world, "state", "agent")
    prune(world, days=100)
    assert "*main/feed:old/x" not in column(world, "state", "agent")
    assert world.do(lambda tx, _: health(tx, present)).polled_at


def test_agents_and_channels_that_are_not_loaded_are_kept_like_the_others(world):
    world.start(agents={"scout": {}}, **CALM).tell("hello")
    world.kill()
    [present] = (listener.account.id for listener in world.host.listeners.values())
    (old := world.of("scout").workspace / "received/abcdef01-a.pdf").parent.mkdir(exist_ok=True)
    old.touch()
    os.utime(old, (world.now(), world.now()))
    # So it is on a worker of a fleet that serves other agents.
    world.host.agents.clear()
    world.host.listeners.clear()
    prune(world, days=366)
    assert world.do(lambda tx, _: health(tx, present)).polled_at and not old.exists()


@pytest.mark.slow
def test_run_once_prunes_and_a_script_that_repeats_itself_is_not_heard_again(site):
    site.configure(telegram=False)
    (script := site.home / "comms" / "pager").parent.mkdir()
    script.write_text("""#!/bin/sh\necho '[{"body": "evergreen"}]'\n""")
    script.chmod(0o755)
    site.run("run", "--once")
    asked = len(site.model.requests)
    script.chmod(0o644)
    agent = open_agent(Home(site.home))
    # A store of its own, since the agent's would take this for a clock that was set back.
    long_ago = Store(agent.store.database, agent.name, lambda: time.time() - 100 * DAY, site.home)
    with long_ago.write() as tx:
        tx.inbox.reword(tx.inbox.page(1)[0], ended_at=tx.now)
        tx.accept_events(check_events(agent, noise(50)))
        tx.common.set(keys.PRUNED, tx.common.get(keys.PRUNED)._replace(at=time.time() - DAY))
    agent.store.close()
    site.run("run", "--once")
    assert column(site, "events", "type") == ["noise"]
    script.chmod(0o755)
    site.run("run", "--once")
    assert column(site, "events", "triage")[-1] == "seen_before"
    assert len(site.model.requests) == asked > 0


@pytest.mark.parametrize("leap", [30, 365, 3650])
def test_a_clock_that_leaps_ahead_ages_nothing_for_a_week(world, leap):
    def look(days):
        world.epoch += days * DAY
        world.loop.run_until_complete(retention.prune_if_due(world.host))
        return len(world.events())

    world.start(**CALM, retention={"days": 20}).emit_all([{"type": "thing", "level": "log"}] * 3)
    assert look(0) == look(leap) == 3
    assert [look(1.5) for _ in range(4)] == [3] * 4 and look(1.5) < 3
