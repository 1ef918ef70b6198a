"""What a turn is told of the past is true, wherever the owner has acted since."""

import subprocess

import pytest

from tests.support.model import Answer, call, hang
from tests.support.process import WAKEFUL
from tests.support.virtual import MINUTE
from wakeful.policy.retry import SLOW_FAILURE
from wakeful.runtime.controls import actions as controls
from wakeful.runtime.permissions.approvals import fingerprint
from wakeful.web.dashboard import actions

WAYS = ["button", "chat", pytest.param("shell", marks=pytest.mark.slow)]
ADVICE = "## Databases\n\n1. Vacuum postgres weekly.\n\n## Backups\n\n- Restore postgres monthly."


def owner_does(world, way, command, number=""):
    if way == "button":
        shown = ""
        if command == "approve":
            shown = world.do(lambda tx, _: fingerprint(tx.approvals.get(number)))
        pressed = actions.Action(do=command, id=str(number), shown=shown)
        world.loop.run_until_complete(actions.take(world.agent, pressed))
    elif way == "chat":
        world.telegram.write(f"/{command} {number}".strip())
    elif command == "stop":
        # By a real process's clock, the turn would have been stuck for months.
        world.do(controls.stop)
    else:
        typed = ["approvals", command, str(number)]
        if command == "undo":
            typed = ["undo", str(number), "--yes"]
        subprocess.run([WAKEFUL, *typed, "--home", world.home], check=True, capture_output=True)
        world.agent.changes.fire()
    world.run(MINUTE)


def urgent_turn(world, *script):
    """Returns the first request of a turn for an urgent event."""
    asked = len(world.model.requests)
    world.model.script = list(script)
    world.emit("disk.full", f"disk {asked} is full", level="urgent")
    world.run(MINUTE)
    return world.model.requests[asked]


def ask_to_write(world, name):
    urgent_turn(world, call("write", path=name, content="text"), "")


def edit(world, name="list.md"):
    world.model.script = [call("write", path=name, content="milk"), "Written."]
    world.tell(f"Write {name}")
    return world.turns()[-1].id


@pytest.mark.parametrize("way", WAYS)
def test_later_turns_know_what_was_approved_denied_and_undone(world, way):
    edited = edit(world.start())
    for name in ("a.md", "b.md", "c.md"):
        ask_to_write(world, name)
    owner_does(world, way, "approve", 1)
    owner_does(world, way, "deny", 2)
    owner_does(world, way, "undo", edited)
    assert [path.name for path in world.workspace.glob("?.md")] == ["a.md"]
    assert not (world.workspace / "list.md").exists()

    background = urgent_turn(world)
    world.tell("hi")
    for request in (background, world.model.requests[-1]):
        assert "Approved, and the owner has the result: approval 1 (turn 2)." in request.last
        assert "Denied, so nothing of it was done: approval 2 (turn 3)." in request.last
        assert "Still unanswered: approval 3 (turn 4)." in request.last
        assert f"Turn {edited}, undone by the owner" in request.last


def test_a_job_knows_the_answer_to_a_question_that_progress_md_no_longer_has(world):
    world.start(jobs={"look": {"prompt": "Look around", "every": "1h"}})
    ask_to_write(world, "a.md")
    owner_does(world, "button", "deny", 1)
    world.write("PROGRESS.md", "# Progress\n")
    world.run(70 * MINUTE)
    request = world.model.requests[-1]
    assert "Look around" in request.last and "nothing of it was done: approval 1" in request.last


def test_an_answer_leaves_the_start_of_the_request_as_it_was(world):
    ask_to_write(world.start(), "a.md")
    before = urgent_turn(world)
    owner_does(world, "button", "deny", 1)
    after = urgent_turn(world)
    assert "Still unanswered" in before.last and "Still unanswered" not in after.text
    assert after.messages[: len(before.messages) - 1] == before.messages[:-1]


def test_the_history_tool_shows_a_question_with_its_answer_and_a_turn_with_its_undo(world):
    edited = edit(world.start())
    ask_to_write(world, "a.md")
    [question] = world.do(lambda tx, _: [m for m in tx.outbox.of_turns([2]) if m.buttons])
    owner_does(world, "button", "deny", 1)
    owner_does(world, "button", "undo", edited)
    for arguments in ({}, {"open": f"m{question.id}"}, {"open": "t2"}):
        assert "nothing of it was done: approval 1" in world.use("history", **arguments)
    assert "undo" in world.use("history", open=f"t{edited}")


def test_an_undo_that_left_a_file_alone_is_not_told_as_whole(world):
    edited = edit(world.start())
    world.write("list.md", "the owner's own")
    owner_does(world, "button", "undo", edited)
    assert "not all of its changes could be taken back" in urgent_turn(world).last


@pytest.mark.slow
def test_an_undo_is_still_told_after_many_turns_since_the_chat_still_shows_the_edit(world):
    edited = edit(world.start())
    owner_does(world, "button", "undo", edited)
    for number in range(11):
        world.use("read", path="SOUL.md", says=f"read {number}")
        urgent_turn(world, call("notify", text=f"Full {number}", last=True))
    world.tell("hi")
    request = world.model.requests[-1]
    assert "Written." in request.text and f"Turn {edited}, undone by the owner" in request.last


@pytest.mark.parametrize("key", ["", "snoozed"])
def test_the_result_of_a_last_message_is_not_taken_for_the_models_words(world, key):
    world.start().tell("/snooze snoozed 1h")
    urgent_turn(world, call("notify", text="The disk is full", key=key, last=True))
    assert world.turns()[-1].summary == ""
    assert "You wrote this in turn" not in urgent_turn(world).text


def test_a_last_message_keeps_the_summary_that_finish_gave(world):
    calls = [("finish", {"summary": "Cleaned up"}), ("notify", {"text": "Full", "last": True})]
    urgent_turn(world.start(), Answer(calls=calls))
    assert world.turns()[-1].summary == "Cleaned up"


def test_what_the_conversation_shows_is_not_recalled_until_it_is_out_of_view(world):
    world.start().model.script = [ADVICE]
    world.tell("Any advice?")
    world.tell("More on postgres, please")
    assert "From the past" not in world.model.requests[-1].text
    world.tell("/new")
    world.tell("More on postgres, please")
    assert "Databases: 1. Vacuum postgres weekly." in world.model.requests[-1].last


def test_what_was_cut_from_a_long_answer_is_recalled(world):
    world.start().model.script = [f"{ADVICE}\n\n{'Filler words. ' * 600}\n\nTune postgres yearly."]
    world.tell("Any advice?")
    world.tell("More on postgres, please")
    last = world.model.requests[-1].last
    assert "Tune postgres yearly" in last and "Vacuum" not in last


def test_a_file_of_memory_that_is_shown_whole_is_not_recalled_too(world):
    world.start().write("memory/advice.md", ADVICE)
    world.write("wiki/advice.md", "Tune postgres yearly.")
    world.tell("More on postgres, please")
    shown = world.model.requests[-1].text
    assert shown.count("Vacuum postgres") == 1 and "Tune postgres" in shown


@pytest.mark.parametrize("way", WAYS)
def test_the_next_turn_knows_that_an_answer_was_stopped(world, way):
    world.start().model.script = [hang()]
    world.tell("Write an essay", wait=5)
    owner_does(world, way, "stop")
    world.tell("hi")
    assert '"Write an essay": stopped by the owner' in world.model.requests[-1].last


def test_a_stopped_message_that_may_have_stalled_its_turn_is_not_quoted(world):
    world.start().model.script = [hang()]
    world.tell("Write an essay", wait=SLOW_FAILURE + 5)
    owner_does(world, "button", "stop")
    world.tell("hi")
    assert "essay" not in world.model.requests[-1].text
