"""Every state against every kind of input: one case for each cell of the table in the manual."""

import pytest

from tests.support.model import Answer
from tests.support.virtual import MINUTE
from wakeful.domain.messages import Draft, Kind

STATES = {
    "ordinary": lambda world: None,
    "quiet": lambda world: world.restart(down=12 * 60 * MINUTE),
    "sleep": lambda world: world.tell("/sleep"),
    "80%": lambda world: world.spend(4),
    "90%": lambda world: world.spend(4.5),
    "spent": lambda world: world.spend(5),
    "paused": lambda world: world.tell("/pause"),
}
TABLE = {
    # state: the owner's message, urgent, normal, a message that nobody asked for
    "ordinary": ("answered", "turn, sent", "turn, sent", "sent"),
    "quiet": ("answered", "turn, sent", "turn, held", "held"),
    "sleep": ("answered", "turn, sent", "digest", "held"),
    "80%": ("answered", "turn, sent", "digest", "sent"),
    "90%": ("answered", "relayed", "digest", "sent"),
    "spent": ("kept", "relayed", "waits", "sent"),
    "paused": ("kept", "relayed", "waits", "sent"),
    # Where states overlap the stricter cell holds, and the digest wins over waiting.
    "sleep paused": ("kept", "relayed", "digest", "held"),
    "sleep spent": ("kept", "relayed", "digest", "held"),
    "80% paused": ("kept", "relayed", "digest", "sent"),
    "quiet 90%": ("answered", "relayed", "digest", "held"),
}


def message(world):
    first, second = world.tell("one?"), world.tell("two?")
    if first == second == ["said"]:
        return "answered"
    assert (len(first), second, world.status()["waiting"]) == (1, [], {"message": 2})
    return "kept"


def event(level):
    def fate(world):
        emitted = world.emit("alarm", level=level)
        world.run(1 if level == "urgent" else 20)
        if world.turns():
            return "turn, sent" if "said" in world.telegram.texts else "turn, held"
        if "Urgent event alarm" in world.telegram.texts:
            return "relayed"
        assert world.event(emitted).state == "waiting"
        return {"digest": "digest", "normal": "waits"}[world.event(emitted).queue]

    return fate


def unasked(world):
    world.do(lambda tx, _: tx.outbox.add(Draft(kind=Kind.NOTIFY, text="said")))
    world.run(MINUTE)
    if "said" in world.telegram.texts:
        return "sent"
    assert world.status()["waiting"] == {"digest": 1}
    return "held"


COLUMNS = {
    "message": message,
    "urgent": event("urgent"),
    "normal": event("normal"),
    "unasked": unasked,
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("row", TABLE)
def test_cell(world, row, column):
    world.start().model.default = Answer(calls=[("notify", {"text": "said"}), ("finish", {})])
    for state in row.split():
        STATES[state](world)
    assert COLUMNS[column](world) == TABLE[row][list(COLUMNS).index(column)]


STANDING = {
    # state: a job, plan work
    "ordinary": ("sent", "sent"),
    "quiet": ("sent", "held"),
    "sleep": ("waits", "waits"),
    "80%": ("sent", "waits"),
    "90%": ("waits", "waits"),
    "spent": ("waits", "waits"),
    "paused": ("waits", "waits"),
    "quiet 80%": ("sent", "waits"),
    "sleep paused": ("waits", "waits"),
}


@pytest.mark.parametrize("row", STANDING)
def test_jobs_plan_work_and_what_needs_no_model(world, row):
    quiet = "quiet" in row
    at = {"cron": "30 0 * * *" if quiet else "30 12 * * *"}
    jobs = {
        "ask": at | {"prompt": "A prompt"},
        "note": at | {"message": "reminded"},
        "script": at | {"run": "touch ran"},
    }
    world.start(jobs=jobs, checks={"probe": {"run": "echo . >> probed", "every": "20m"}})
    for state in row.split():
        STATES[state](world)
    probed = len((world.home / "probed").read_text()) if (world.home / "probed").exists() else 0
    said = Answer(calls=[("notify", {"text": "planned"}), ("finish", {})])
    world.model.default = lambda request: said if "Task:" in request.last else "result"
    world.write("PLAN.md", "- [ ] A task", wait=31 * MINUTE)

    causes, texts = [turn.cause for turn in world.turns()], world.telegram.texts
    fates = [
        "waits" if cause not in causes else "sent" if text in texts else "held"
        for cause, text in (("job", "result"), ("plan", "planned"))
    ]
    assert tuple(fates) == STANDING[row]
    assert "reminded" in texts and (world.home / "ran").exists()
    assert len((world.home / "probed").read_text()) > probed


@pytest.mark.parametrize(
    "part",
    [
        "wakeful.runtime.turns.session.TurnSession.brief",
        "wakeful.runtime.controls.command.Command.obey",
        "wakeful.channels.telegram.bot.Telegram.split",
    ],
)
def test_an_exception_that_is_only_logged_still_fails_a_test(world, monkeypatch, part):
    world.start()
    monkeypatch.setattr(part, lambda *_: 1 / 0)
    world.telegram.write("hi")
    world.telegram.write("/stop")
    world.telegram.write("hi again")
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        world.run(20)


def test_a_fault_in_ending_a_turn_is_logged_and_does_not_loop(world, monkeypatch):
    world.start()
    monkeypatch.setattr(
        "wakeful.runtime.causes.message.Conversation.send_final_text", lambda *_: 1 / 0
    )
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        world.tell("hi", wait=10 * MINUTE)
    assert len(world.model.requests) == 3
    assert "I set aside your message" in world.telegram.texts[-1]
