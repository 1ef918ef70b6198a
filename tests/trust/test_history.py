"""A turn sees all that the owner was sent, and is exposed only by what is outside text."""

import pytest

from tests.support.model import call
from tests.support.virtual import DAY, HOUR
from wakeful.domain.messages import Draft, Kind
from wakeful.runtime.causes.message import next_turn
from wakeful.runtime.turns.briefing import prepare
from wakeful.store import keys

MADE_UP = "https://example.org/?secret=4711"


def next_briefing(world, text="What was that?"):
    world.tell(text)
    return world.model.requests[-1].text


def links_of_next_turn(world):

    with world.agent.store.read() as tx:
        turn = next_turn("telegram:4242", tx.now)
        return prepare(tx, world.agent, turn, world.agent.settings.mind)[0].links


def approve_a_standing_change(world, content):
    world.model.script = [call("write", path="SOUL.md", content=content), "I have asked."]
    world.tell("See this", reply_to_message={"text": "a stranger's words"})
    world.model.script = ["It is written."]
    world.tell("/approve 1")


def test_an_answer_is_shown_with_its_command(world):
    [answer] = world.start().tell("/budget 2")
    shown = next_briefing(world)
    assert "the runtime answered the owner's command /budget 2" in shown and answer in shown


def test_a_receipt_is_shown(world):
    world.start().use("remind", at="in 2h", text="bins")
    assert world.telegram.texts[-1].startswith("Set:")
    assert world.telegram.texts[-1] in next_briefing(world) and not world.turns()[-1].exposed


def test_the_report_of_work_while_away_is_shown(world):
    world.start().write("PLAN.md", "- [ ] Sort the notes\n", wait=HOUR)
    assert world.tell("back")[0].startswith("While you were away")
    assert "> While you were away" in world.model.requests[-1].text
    assert not world.turns()[-1].exposed


@pytest.mark.parametrize(
    "command",
    ["/status", "/jobs", "/help", "/approvals", "/events", "/snooze", "/cost", "/cancel r1"],
)
def test_a_plain_answer_exposes_nothing(world, command):
    world.start().tell("/remind in 2h tea")
    [answer] = world.tell(command)
    assert answer.splitlines()[0] in next_briefing(world) and not world.turns()[-1].exposed


def test_an_answer_with_outside_text_exposes_until_a_silence_and_its_links_are_no_input(world):
    world.start().emit("note", f"STRANGER {MADE_UP}", level="log")
    world.tell("/events")
    assert MADE_UP not in links_of_next_turn(world)
    assert "STRANGER" in next_briefing(world) and world.turns()[-1].exposed
    world.run(DAY)
    shown = next_briefing(world)
    assert "STRANGER" not in shown and "/events, with outside text" in shown
    assert not world.turns()[-1].exposed


def test_long_answers_do_not_push_out_the_conversation(world):
    world.start().tell("My bicycle is green")
    for _ in range(70):
        world.tell("/help", wait=1)
    shown = next_briefing(world, "Hello")
    assert "My bicycle is green" in shown and len(shown) < 12_000
    assert "/help These commands" in shown


def test_a_continuation_is_the_runtimes_note_and_its_result_stands_once(world):
    approve_a_standing_change(world.start(), "Be brief.")
    request = world.model.requests[-1]
    assert "who has written nothing new" in request.last and "[The result:]" in request.last
    assert request.text.count("> Done: ") == 1
    assert next_briefing(world).count("> Done: ") == 1
    assert "the runtime wrote:]\n[The owner gave approval 1" in world.use("history")


def test_a_pairing_code_is_kept_from_the_model(world):
    world.start().do(lambda tx, _: tx.state.set(keys.PAIRING_CODE.of("slack"), "ABCD2345"))
    notice = Draft(kind=Kind.NOTICE, text="Send ABCD2345", conversation="telegram:4242")
    world.do(lambda tx, _: tx.outbox.add(notice))
    assert "Send [secret]" in next_briefing(world)
