"""Autonomous wake: each cause, and the limits that hold whatever the cause."""

import random
from itertools import pairwise

import pytest

from tests.support.model import Answer, call, error
from tests.support.virtual import DAY, HOUR, MINUTE
from wakeful.cli.setup.presets import DRIVES
from wakeful.policy.autonomy import WakeKind
from wakeful.runtime.reports import transcript

ALWAYS = {"urge": {"rise": "1m"}}
SILENT = call("finish")


def wakes(world):
    return [turn for turn in world.turns() if turn.cause == "autonomy"]


def woken_by(world):
    return [event.type for event in world.events() if event.queue == "autonomy" and event.turn]


def productive(request):
    write = ("write", {"path": "wiki/a.md", "content": str(request.at)})
    return Answer(calls=[write, ("finish", {"summary": "noted"})])


def notify(*texts):
    return Answer(calls=[("notify", {"text": text}) for text in texts])


def with_files(world, **files):
    world.workspace.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (world.workspace / f"{name}.md").write_text(text)
    return world


def test_with_no_preset_and_the_templates_nothing_ever_wakes_it(world):
    with_files(world, PROGRESS="## Next\nNone.\n- Wait for the owner\n").start().run(30 * DAY)
    assert world.model.requests == world.telegram.sent == []


@pytest.mark.parametrize("kind", [*WakeKind, None])
def test_each_kind_of_cause_fires_alone_when_it_alone_is_on(world, kind):
    drives = {
        "roam": {"rise": "2d", "opposes": "rest", "about": "Look round"},
        "rest": {"rise": "2d", "events": {"alarm.*": 0.2}},
    }
    with_files(world, HEARTBEAT="- Think", MEMORY="Kites", PROGRESS="## Next\n- The letter\n")
    world.model.default = SILENT
    world.start(drives=drives, autonomy={"causes": {one.value: one is kind for one in WakeKind}})
    world.emit_all([{"type": "alarm.a", "level": "digest"}] * 2)
    for _ in range(6):
        world.run(5 * DAY)
        world.restart().tell("/status")
    assert set(woken_by(world)) == ({f"wake.{kind.word}"} if kind else set())
    shown = {
        WakeKind.IMPULSE: "stirred this wish: Do something for your drive rest",
        WakeKind.DRIVE: "strong enough to act on: Look round",
        WakeKind.CONFLICT: "your drive rest; and against that: Look round",
        WakeKind.DESIRE: "wish is: Take up what your notes left open: The letter",
        WakeKind.NOISE: "from your memory: Kites",
        WakeKind.ELAPSED: "HEARTBEAT.md: Think",
    }
    assert not kind or any(shown[kind] in request.last for request in world.model.requests)


def test_an_uncovered_checklist_on_which_nothing_happens_costs_little_and_then_nothing(world):
    with_files(world, HEARTBEAT="- [ ] Anything new?").start().model.default = SILENT
    for _ in range(10):
        world.run(3 * DAY)
        world.restart()
    gaps = [b.started_at - a.started_at for a, b in pairwise(wakes(world))]
    assert 20 * MINUTE <= wakes(world)[0].started_at - world.epoch <= 45 * MINUTE + 2
    assert 40 * MINUTE <= gaps[0] <= 91 * MINUTE and gaps[-1] == pytest.approx(DAY, abs=5)
    assert len(world.turns()) <= 3 * 14 and wakes(world)[-1].started_at < world.epoch + 14 * DAY
    [notice] = world.telegram.texts
    assert "not heard from you for 14 days" in notice and world.status()["autonomy"]["dormant"]

    before = len(wakes(world))
    world.write("HEARTBEAT.md", "- [ ] Anything new?\n- [ ] And this?", wait=46 * MINUTE)
    assert len(wakes(world)) == before + 1
    world.write("HEARTBEAT.md", "- [x] Anything new?\n- [x] And this?", wait=2 * DAY)
    assert len(wakes(world)) == before + 1


def test_jobs_go_on_when_the_owner_has_been_silent_and_a_word_starts_wakes_again(world):
    world.model.default = SILENT
    world.start(drives={"a": {"rise": "3d"}}, jobs={"weekly": {"every": "1w", "prompt": "Go"}})
    world.run(22 * DAY)
    assert len(wakes(world)) == 4 and world.turns()[-1].cause == "job"
    world.tell("/status")
    assert len(wakes(world)) == 5


def test_a_wake_relieves_its_drive_though_nobody_answers_and_a_refused_one_spends_nothing(world):
    drives = {"contact": {"rise": "4h", "events": {"ping": 0.3}, "cooldown": "2h"}}
    world.start(drives=drives, quiet={"hours": "off"}).model.script = [notify("Hello?"), SILENT]
    world.tell("/pause")
    world.emit("ping", level="digest")
    world.run(30 * MINUTE)
    assert world.status()["autonomy"]["drives"][0]["level"] > 0.3 and not wakes(world)
    world.model.default = SILENT
    world.tell("/resume")
    assert woken_by(world) == ["wake.impulse"] and "Hello?" in world.telegram.texts
    assert (
        "It may next act by itself at 2026-06-10 16:30, out of contact.\n"
        "Its drives, each of which starts a turn at 100%: contact 0%." in world.tell("/why")[0]
    )

    world.emit("ping", level="digest")
    world.run(2 * HOUR)
    assert len(wakes(world)) == 1
    world.run(HOUR)
    assert woken_by(world) == ["wake.impulse", "wake.drive"]
    assert (
        'drive contact": 1 message; no file changed; told "Hello?"' in world.model.requests[-1].last
    )


def test_the_owners_message_can_relieve_a_drive_and_a_wake_waits_for_silence(world):
    drives = {"contact": {"rise": "1h", "events": {"message": -1.0}}, "other": {"rise": "100m"}}
    world.start(drives=drives).run(50 * MINUTE)
    world.tell("hello", wait=49 * MINUTE)
    world.tell("again", wait=110)
    assert wakes(world) == []
    world.run(20)
    assert "act on: Do something for your drive other" in world.model.requests[-1].last


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_no_limit_is_passed_in_a_month_of_restarts_outages_and_a_greedy_model(world, seed):
    dice, spoke = random.Random(seed), []

    def model(request):
        if not request.background or request.digest:
            return "ok"
        roll = dice.random()
        if roll < 0.1:
            return error(503)
        ask = ("remind", {"text": str(roll), "at": "in 1m"})
        calls = [("notify", {"text": f"{roll} {n}"}) for n in range(3)]
        calls.insert(dice.randrange(4), ask)
        seconds = dice.uniform(0, 90)
        return Answer(calls=[*calls, ("finish", {})], seconds=seconds, usage=(2000, 4000))

    world.dice.seed(seed)
    world.model.default = model
    # The share lets it spend an hour or two at its limits each day.
    world.start(
        drives=ALWAYS | DRIVES["companion"], budget={"daily_usd": 0.4}, digest={"times": []}
    )
    for _ in range(30):
        world.run_until("00:00")
        for _ in range(3):
            world.run(dice.uniform(0, 25 * MINUTE))
            if dice.random() < 0.3:
                world.telegram.write("hi")
                spoke.append(world.now())
            else:
                world.restart(down=dice.uniform(0, 60))
        world.run(3 * HOUR)
        assert world.cost()["by_cause"]["autonomy"]["usd"] <= 0.4 * 0.4
    starts = [turn.started_at for turn in wakes(world)]
    assert len(starts) > 100
    assert min(b - a for a, b in pairwise(starts)) >= 10 * MINUTE
    assert min(b - a for a, b in zip(starts, starts[4:], strict=False)) >= HOUR
    assert not any(0.1 < start - at < 2 * MINUTE for start in starts for at in spoke)
    attempts = [turn.attempts for turn in wakes(world)]
    sent = world.do(lambda tx, _: [len(tx.outbox.of_turns(turns)) for turns in attempts])
    assert max(sent) == 2


def test_turning_autonomy_off_stops_exactly_its_causes_and_pause_stops_all(world):
    jobs = {"tick": {"every": "1h", "prompt": "Tick"}}
    with_files(world, PLAN="- [ ] A task").start(drives=ALWAYS, jobs=jobs)
    world.model.script, world.model.default = [SILENT, call("usage", seconds=100)], SILENT
    world.run(90)
    world.reconfigure(drives=ALWAYS, jobs=jobs, autonomy={"enabled": False}).run(HOUR)
    world.emit("thing")
    world.run(MINUTE)
    turns = [(turn.cause, turn.outcome) for turn in world.turns()]
    assert turns == [("plan", "done"), ("autonomy", "yielded"), ("job", "done"), ("normal", "done")]
    world.tell("/pause")
    world.reconfigure(drives=ALWAYS, jobs=jobs).run(3 * HOUR)
    assert len(world.turns()) == 4


@pytest.mark.parametrize("state", ["sleep", "80%", "busy"])
def test_a_wake_waits_as_plan_work_does(world, state):
    world.start(drives=ALWAYS)
    if state == "sleep":
        world.tell("/sleep")
    elif state == "busy":
        world.write("agent-busy.lock", f"{world.now():.0f}:conversation")
    else:
        world.spend(4)
    world.run(9 * MINUTE)
    assert wakes(world) == [] and "An autonomous turn waiting" in world.why()


def test_a_wake_yields_to_the_owner(world):
    world.start(drives=ALWAYS).model.script = [call("notify", seconds=30, text="late")]
    world.run(70)
    assert world.tell("hi", wait=MINUTE) == ["ok"] and wakes(world)[0].outcome == "yielded"


def test_a_wake_cannot_leave_itself_work_beyond_its_limits(world):
    calls = [
        ("edit", {"path": "PLAN.md", "old": "", "new": "- [ ] More"}),
        ("edit", {"path": "HEARTBEAT.md", "old": "", "new": "- More"}),
        ("watch", {"kind": "process", "target": "x"}),
        ("finish", {"status": "more", "summary": "More"}),
    ]
    world.start(drives={"once": {"rise": "1h"}}).model.script = [Answer(calls=calls)]
    world.run(110 * MINUTE)
    assert len(world.turns()) == world.status()["approvals"] == 1 and not world.status()["checks"]


def test_rounds_go_on_until_finish_and_each_has_its_own_messages(world):
    limits = {"max_rounds": 5, "max_messages": 3, "round_messages": 1}
    world.start(drives=ALWAYS, autonomy=limits)
    world.model.script = [notify("a", "b"), "first thought", notify("c"), "second", SILENT]
    world.run(5 * MINUTE)
    assert world.telegram.texts == ["a", "c"] and len(world.model.requests) == 5
    assert "further round" in world.model.requests[2].last
    assert "first thought" in world.model.requests[2].last
    [turn] = wakes(world)
    events = world.do(transcript.events, turn)
    assert [entry["event"] for entry in events].count("round") == 2
    assert (events[0]["event"], events[-1]["outcome"]) == ("started", "done")
    assert "Round 3, after:\n> second" in transcript.as_text(events)


@pytest.mark.parametrize(
    ("limits", "seconds", "requests", "detail"),
    [({"extra_steps": 3}, 0, 4, "cap of 4 steps"), ({"max_time": "50s"}, 20, 4, "limit of 50s")],
)
def test_steps_and_time_are_enforced_in_the_middle_of_a_round(
    world, limits, seconds, requests, detail
):
    world.start(drives=ALWAYS, autonomy={"max_rounds": 9} | limits).model.script = ["round one"]
    world.model.default = lambda r: call(
        "write", seconds, path=f"wiki/{len(r.messages)}", content=""
    )
    world.run(5 * MINUTE)
    [turn] = wakes(world)
    assert len(world.model.requests) == requests and detail in turn.detail
    assert len(list((world.workspace / "wiki").iterdir())) == 3 - bool(seconds)
    assert world.telegram.sent == []


def test_a_fruitful_wake_resets_the_wait(world):
    world.start(drives=ALWAYS).model.script = [SILENT, SILENT, productive, SILENT]
    world.run(75 * MINUTE)
    gaps = [round((b.started_at - a.started_at) / MINUTE) for a, b in pairwise(wakes(world))]
    assert gaps == [20, 40, 10]


def test_a_restart_gives_a_wake_no_new_rounds(world):
    world.start(drives={"a": {"rise": "1h"}}, autonomy={"max_rounds": 3})
    world.model.default = Answer("thinking", seconds=30)
    world.run(HOUR + 70)
    world.restart().run(30 * MINUTE)
    assert len(world.model.requests) == 3 + 1


def test_events_that_came_hours_apart_while_it_was_down_are_no_impulse(world):
    world.start(drives={"care": {"events": {"ping": 0.1}}}).run(5)
    world.kill()
    for _ in range(3):
        world.emit("ping", level="digest")
        world.loop.elapsed += HOUR
    world.restart().run(MINUTE)
    assert world.status()["autonomy"]["drives"][0]["level"] == 0.3 and not wakes(world)
    world.reconfigure(drives=ALWAYS).tell("/sleep 3h")
    assert world.status()["autonomy"]["next_wake"].startswith("2026-06-10T18:01")
