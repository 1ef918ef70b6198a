"""Each button does what it says and no more, and each list says what is so."""

import pytest

from tests.support.model import call, hang
from tests.support.virtual import HOUR, MINUTE
from tests.web.test_dashboard import visit
from tests.web.test_finding import index
from wakeful.domain.messages import Kind
from wakeful.runtime.permissions import approvals
from wakeful.store.erasing.forget import Phrase
from wakeful.store.schema import events
from wakeful.store.search.index import TURNS


def running(owner):
    return sorted(turn["id"] for turn in owner.view("now")["turns"])


def said(owner):
    return [line["text"] for line in owner.view("now")["chat"]]


def test_a_stop_ends_only_the_turn_that_it_names(world):
    owner = visit(world)
    world.model.script = [hang(), hang(), hang()]
    world.emit("disk.full", level="urgent")
    world.run(1)
    assert owner.view("now")["chat_turn"] is None
    owner.act("say", text="first")
    owner.act("say", text="second")
    assert (running(owner), owner.view("now")["chat_turn"]) == ([1, 2], 2)
    assert owner.act("stop", id=2)["answer"] == "Stopped turn 2."
    assert running(owner) == [1, 3]
    assert "nothing was stopped" in owner.act("stop", id=2)["answer"]
    assert "number" in owner.act("stop", id="all")["error"]
    assert running(owner) == [1, 3]


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["", "always"])
def test_a_grant_says_how_long_it_lasts_and_can_be_closed(world, tmp_path, answer):
    (shop := tmp_path.resolve() / "shop").mkdir()
    (app := shop / "app.py").write_text("port = 1\n")
    owner = visit(world, dirs=[str(shop)])
    world.model.script = [call("notify", text="The deploy failed."), ""]
    world.emit("deploy.failed", level="urgent")
    world.run(MINUTE)
    owner.act("seen", text="1")

    def edit(old, new):
        world.model.script = [call("edit", path=str(app), old=old, new=new), "Is that right?"]
        owner.act("say", text="Fix it")
        return owner.view("now")["pending"]

    [card] = edit("1", "2")
    assert card["opens"].endswith("finished or the conversation has been silent for 30 minutes.")
    [question] = world.do(lambda tx, _: tx.outbox.of_kind(Kind.APPROVAL, 0))
    assert card["opens"] in question.text
    owner.act("approve", id=card["id"], shown=card["shown"], text=answer)
    assert not edit("2", "3") and app.read_text() == "port = 3\n"
    assert str(shop) in world.do(lambda tx, _: approvals.listing(tx, []))

    grants = owner.view("now")["grants"]
    assert {one["name"] for one in grants} == {str(shop)}
    assert ("always" in [one["holder"] for one in grants]) == bool(answer)
    for one in grants:
        closed = owner.act("revoke", id=one["holder"], text=one["name"])["answer"]
    assert "needs approval again" in closed and not owner.view("now")["grants"]
    assert "no grant" in owner.act("revoke", id=one["holder"], text=one["name"])["error"]
    [card] = edit("3", "4")

    owner.act("approve", id=card["id"], shown=card["shown"])
    world.run(29 * MINUTE)
    assert owner.view("now")["grants"]
    world.run(2 * MINUTE)
    assert not owner.view("now")["grants"]


def test_only_what_tells_of_an_urgent_event_is_urgent(world):
    owner = visit(world, agents={"scout": {}})
    world.model.script = ["Hello", call("notify", text="The shop is down."), ""]
    owner.act("say", text="hi")
    world.emit("deploy.failed", level="urgent", key="shop")
    world.run(MINUTE)
    world.emit("deploy.succeeded", key="shop")
    world.run(10 * MINUTE)
    world.emit("disk.full", level="urgent")
    world.model.script = [""]
    world.run(MINUTE)
    now = owner.view("now")
    marked = {line["kind"]: line["urgent"] for line in now["chat"] if "kind" in line}
    assert marked == {"reply": False, "notify": True, "follow_up": False, "relay": True}
    assert now["urgent"] == owner.view("now", agent="scout")["elsewhere"]["main"]["urgent"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("work", [{"prompt": "Look"}, {"message": "Ran"}, {"run": "echo Ran"}])
def test_a_job_that_is_run_by_hand_reports_in_a_sleep_and_its_next_run_does_not(world, work):
    owner = visit(world, jobs={"look": {"every": "2h", "silent": False, **work}})
    world.model.default = "Ran"
    owner.act("sleep")
    owner.act("run", id="look", wait=MINUTE)
    assert said(owner).count("Ran") == 1
    if "message" not in work:
        world.run(3 * HOUR)
        assert said(owner).count("Ran") == 1


def test_a_job_that_fell_due_once_in_a_sleep_can_be_run_by_hand(world):
    owner = visit(world)
    world.model.script = [call("schedule", prompt="Look", at="in 10m"), "Set"]
    owner.act("say", text="Look in ten minutes")
    owner.act("sleep", wait=20 * MINUTE)
    [job] = owner.view("now")["jobs"]
    world.model.script = ["Looked"]
    owner.act("run", id=job["name"])
    assert "Looked" in said(owner)[-1]
    assert "no job" in owner.act("run", id=job["name"])["error"]


@pytest.mark.parametrize("removal", ["forget", "retention"])
def test_a_turn_is_found_by_its_question_until_that_is_gone(world, removal):
    owner = visit(world)
    world.model.script = ["Sunny", "Hello"]
    owner.act("say", text="How is the weather in Qzxj?")
    owner.act("say", text="hi")

    def found(words):
        return [row["asked"] for row in owner.view("list", kind="turns", search=words)["rows"]]

    for _ in range(2):
        assert found("weather") == found("qzxj sunny") == ["How is the weather in Qzxj?"]
        index(world)
    with world.agent.store.write() as tx:
        if removal == "retention":
            tx.pruning.remove(events, tx.inbox.seqs_of_turn(1))
        else:
            for mention in tx.forgetting.find(phrase := Phrase(["qzxj"])):
                tx.forgetting.erase(mention, phrase)
    # The index itself has let go of the words.
    assert world.do(lambda tx, _: tx.search._changed_since_indexed(TURNS)) == [1]
    assert not found("qzxj") and "Qzxj" not in found("sunny")[0]


def test_messages_are_filtered_by_state_and_a_digests_turn_shows_the_digest(world):
    owner = visit(world)
    owner.act("sleep")
    world.model.script = [call("notify", text="Some news"), "", "NONE"]
    owner.act("poke", wait=MINUTE)

    def texts(state):
        return [row["text"] for row in owner.view("list", kind="outbox", state=state)["rows"]]

    [news] = [row for row in owner.view("list", kind="outbox")["rows"] if row["name"] == "notify"]
    assert texts(news["state"]) == ["Some news"] and "Some news" not in texts("sent")
    assert not texts("unconfirmed")
    for number in range(12):
        world.emit(f"kind{number}.happened", text=f"Thing {number}", level="digest")
    owner.act("wake", wait=MINUTE)
    [digest] = owner.view("list", kind="turns", cause="digest")["rows"]
    assert digest["text"] and "NONE" not in digest["text"]
