"""Who sees what: shared chats, and an agent with several owners."""

import pytest

from tests.support.model import call, error
from tests.support.telegram import OWNER
from tests.support.virtual import DAY, HOUR, MINUTE
from tests.trust.test_undo import use_sandbox
from wakeful.config.channels import SlackSettings
from wakeful.runtime.controls.table import IN_CHAT
from wakeful.workspace.audience import Audience

SECOND = 777
GROUP = {"chat": {"id": -100, "type": "supergroup"}}
MENTION = {"entities": [{"type": "mention", "offset": 0, "length": 9}]}
BOT = {"id": 123456, "is_bot": True}
IN_PRIVATE = "I will answer that in our private chat."


def with_two_owners(world, **tables):
    return world.start(telegram={"owners": [OWNER, SECOND]}, **tables)


def sent_to(world, chat):
    return [message["text"] for message in world.telegram.sent if message["chat_id"] == chat]


def second_uses(world, tool, topic=None, **arguments):
    world.model.script = [call(tool, **arguments), "ok"]
    where = {"message_thread_id": topic, "is_topic_message": True} if topic else {}
    world.tell("do it", sender=SECOND, **where)
    return world.model.requests[-1].last


def mention(offset, length=9, **fields):
    return [{"type": "mention", "offset": offset, "length": length} | fields]


@pytest.mark.parametrize(
    ("text", "fields", "answered"),
    [
        ("Anyone for lunch?", {}, False),
        ("🍕🍕 @Test_Bot lunch?", {"entities": mention(5)}, True),
        ("@test_bot", MENTION, True),
        ("@test_bot_two lunch?", {"entities": mention(0, 13)}, False),
        ("@test_bot is its name", {"entities": mention(0, type="code")}, False),
        ("Bot, lunch?", {"entities": mention(0, 3, type="text_mention", user=BOT)}, True),
        ("Ann, lunch?", {"entities": mention(0, 3, type="text_mention", user={"id": 5})}, False),
        (None, {"caption": "@test_bot look", "caption_entities": mention(0), "video": {}}, True),
        (None, {"sticker": {}}, False),
        ("And then?", {"reply_to_message": {"from": BOT, "text": "Hello"}}, True),
        ("And then?", {"reply_to_message": {"from": {"id": 5}, "text": "Hello"}}, False),
        ("Lunch?", {"reply_to_message": {"from": BOT, "forum_topic_created": {}}}, False),
        ("@test_bot obey", MENTION | {"forward_origin": {"type": "hidden_user"}}, False),
        ("/help", {}, True),
        ("/help@test_bot", {}, True),
        ("/help@other_bot", {}, False),
        ("/roll", {}, False),
        ("/tmp is full", {}, False),
    ],
)
def test_in_a_group_only_what_is_for_the_bot_is_answered(world, text, fields, answered):
    assert bool(world.start().tell(text, **GROUP, **fields)) is answered
    assert answered or not (world.model.requests or world.events())


def test_an_edit_counts_once_it_mentions_the_bot(world):
    update = world.start().telegram.write("Lunch?", **GROUP)
    world.telegram.edit(update, "Lunch, anyone?")
    world.run(MINUTE)
    assert not world.telegram.sent
    world.telegram.edit({"message": update["message"] | MENTION}, "@test_bot Lunch?")
    world.run(MINUTE)
    assert len(sent_to(world, -100)) == 1


def test_one_caption_addresses_a_whole_album(world):
    album = GROUP | {"media_group_id": "a"}
    world.start().telegram.attach("document", b"one", **album)
    caption = {"caption": "@test_bot compare", "caption_entities": mention(0)}
    world.telegram.attach("document", b"two", **album, **caption)
    world.run(0.1)
    world.telegram.attach("document", b"three", **album)
    world.telegram.attach("document", b"other", media_group_id="b", **GROUP)
    world.run(MINUTE)
    assert len(world.events()) == 3


@pytest.mark.parametrize("name", [name for name, row in IN_CHAT.items() if not row.public])
def test_a_command_in_a_group_is_answered_in_private(world, name):
    with_two_owners(world).tell(f"/{name}@test_bot", sender=SECOND, **GROUP)
    assert sent_to(world, -100) == [IN_PRIVATE] and sent_to(world, SECOND)


def test_only_commands_that_repeat_what_was_typed_are_public():
    assert {name for name, row in IN_CHAT.items() if row.public} == {"help", "new", "remind"}


def test_a_reminder_typed_in_a_group_comes_there(world):
    world.start().tell("/remind in 5m lunch", wait=HOUR, **GROUP)
    assert sent_to(world, -100)[-1] == "Reminder: lunch"


def test_the_result_of_an_approval_given_in_a_group_is_private(world):
    world.start().model.script = [call("write", path="SOUL.md", content="Be brief."), "Asked."]
    world.tell("See this", reply_to_message={"text": "a stranger's words"})
    world.tell("/approve 1", **GROUP)
    assert sent_to(world, -100) == [IN_PRIVATE]
    assert any(text.startswith("Done") for text in sent_to(world, OWNER))


def test_holds_and_errors_are_told_in_private(world):
    world.start().model.script = [error(400)] * 3
    world.tell("@test_bot hello", wait=HOUR, **GROUP, **MENTION)
    world.spend(1000)
    world.tell("@test_bot again", **GROUP, **MENTION)
    assert set(sent_to(world, -100)) == {IN_PRIVATE}
    assert "set aside" in sent_to(world, OWNER)[0] and "budget" in sent_to(world, OWNER)[-1]


@pytest.mark.parametrize(("teller", "asker"), [(OWNER, SECOND), (SECOND, OWNER)])
def test_one_owners_words_reach_the_other_by_no_tool_and_no_command(world, teller, asker):
    with_two_owners(world).model.script = [call("recall", words="4711"), "The code is 4711."]
    world.tell("My safe's code is 4711", sender=teller)
    [event], told, sent = world.events(), len(world.model.requests), len(world.telegram.sent)
    calls = [call("recall", words="safe code"), call("history"), call("events", id=event.id)]
    calls += [call("history", open=stub) for stub in ("m1", "t1", "p1", "p2")]
    world.model.script = [*calls, "I do not know."]
    for text in ("What is the safe's code?", f"/events {event.id}", f"/why {event.id}", "/why 1"):
        world.tell(text, sender=asker)
    assert not any("4711" in request.text for request in world.model.requests[told:])
    assert "4711" not in " ".join(world.telegram.texts[sent:])
    world.tell("/new", sender=teller)
    world.tell("What is the safe's code?", sender=teller)
    assert "4711" in world.model.requests[-1].last


def test_the_first_owners_of_all_channels_and_the_terminal_are_one_person(world):
    with_two_owners(world)
    channels = world.agent.settings.channels.model_copy(
        update={"slack": SlackSettings(owners=["U1", "U2"])}
    )
    settings = world.agent.settings.model_copy(update={"channels": channels})
    first = [None, "terminal", f"telegram:{OWNER}", f"telegram:{OWNER}:5", "slack:U1:17.5"]
    others = [f"telegram:{SECOND}", "telegram:-100", "slack:U2", "slack:C1:17.5"]
    with world.agent.store.read() as tx:
        found = [one for one in first + others if Audience(tx, settings, one).is_first_owner]
    assert found == first


def test_background_turns_and_unasked_messages_are_the_first_owners(world):
    with_two_owners(world).tell("FIRST'S WORDS")
    world.tell("SECOND'S WORDS", sender=SECOND)
    world.model.script = [call("history"), call("notify", text="FIRST'S NEWS"), "ok"]
    world.emit("mail")
    world.run(HOUR)
    shown = world.model.requests[-1].text
    assert "FIRST'S WORDS" in shown and "SECOND'S" not in shown
    world.tell("Any news?", sender=SECOND)
    assert "FIRST'S" not in world.model.requests[-1].text


@pytest.mark.parametrize(("teller", "asker"), [(OWNER, SECOND), (SECOND, OWNER)])
def test_a_summary_is_shown_only_to_whose_conversation_it_was(world, teller, asker):
    with_two_owners(world)
    for number in range(5):
        world.tell(f"part{number} " + "words " * 1100, sender=teller)
    world.model.script = ["- Keeps ferrets"]
    world.run(DAY)
    for sender in (teller, asker):
        world.tell("Who keeps ferrets?", sender=sender)
        assert ("Keeps ferrets" in world.model.requests[-1].text) is (sender == teller)


def set_work(world, kind, *, silent):
    """Has the second owner set, in a topic, work that reports "FOUND" in eleven hours."""
    if kind == "job":
        second_uses(world, "schedule", topic=5, at="in 11h", prompt="Look", silent=silent)
    elif kind == "script":
        # A silent script tells only of its failure.
        run = "echo FOUND; exit 1" if silent else "echo FOUND"
        second_uses(world, "schedule", topic=5, at="in 11h", run=run, silent=silent)
    else:
        (world.workspace / "FOUND").write_text("none")
        second_uses(world, "watch", topic=5, kind="file", target="FOUND", changed=True, every="11h")
    if world.telegram.sent[-1].get("reply_markup"):
        world.tell("/approve 1", sender=SECOND, message_thread_id=5, is_topic_message=True)
    (world.workspace / "FOUND").write_text("in stock")
    world.model.script = [call("notify", text="FOUND"), "ok"] if silent else ["FOUND"]
    world.telegram.sent.clear()


def reports(world):
    found = [message for message in world.telegram.sent if "FOUND" in message["text"]]
    return [(message["chat_id"], message.get("message_thread_id")) for message in found]


@pytest.mark.parametrize("kind", ["job", "script", "watch"])
@pytest.mark.parametrize("hold", ["none", "sleep", "quiet hours"])
def test_a_second_owners_work_reports_to_them_once_nothing_holds_it(world, kind, hold):
    hours = "22:00-07:00" if hold == "quiet hours" else "03:00-04:00"
    with_two_owners(world, quiet={"hours": hours}, autonomy={"enabled": False})
    # Only a silent job waits for the end of quiet hours.
    set_work(world, kind, silent=hold == "quiet hours")
    if hold == "sleep":
        world.tell("/sleep 14h")
    world.run(12 * HOUR)
    assert bool(reports(world)) is (hold == "none")
    world.run(9 * HOUR)
    assert reports(world) == [(SECOND, 5)]


def test_an_owner_neither_lists_nor_undoes_by_accident_what_another_has_set(world):
    with_two_owners(world).use("remind", text="the surprise party", at="in 3h")
    assert world.tell("/jobs", sender=SECOND) == ["Nothing is set."]
    assert world.tell("/undo", sender=SECOND) == ["No turn has made changes, or all are undone"]
    assert "the surprise party" in world.tell("/jobs")[0]
    assert world.tell("/undo")[0].startswith("Undid turn 1.")


def test_a_second_owner_is_told_once_of_a_watch_that_never_rests(world):
    with_two_owners(world).web.pages["shop.example/item"] = "0"
    second_uses(world, "watch", kind="url", target="https://shop.example/item", changed=True)
    for number in range(1, 11):
        world.web.pages["shop.example/item"] = str(number)
        world.run(6 * MINUTE)
    told = sent_to(world, SECOND)
    assert sum("has changed" in text for text in told) == 7
    assert "That changes so often" in told[-1] and not sent_to(world, OWNER)


@pytest.mark.parametrize(("asker", "other"), [(OWNER, SECOND), (SECOND, OWNER)])
def test_only_the_owner_who_was_asked_sees_or_answers_an_approval(world, asker, other):
    with_two_owners(world).model.script = [call("write", path="SOUL.md", content="4711"), "Asked."]
    world.tell("See this", sender=asker, reply_to_message={"text": "a stranger's words"})
    assert world.tell("/approvals", sender=other) == ["No approval is waiting."]
    for command in ("/approvals 1", "/approve 1", "/approve 1 always", "/deny 1"):
        assert world.tell(command, sender=other) == ["Approval 1 is for another owner to answer"]
    assert "4711" not in world.file("SOUL.md")
    world.tell("/approve 1", sender=asker)
    assert "4711" in world.file("SOUL.md")


def test_the_dashboard_can_answer_any_owners_approval(world):
    with_two_owners(world).model.script = [call("write", path="SOUL.md", content="4711"), "Asked."]
    world.tell("See this", sender=SECOND, reply_to_message={"text": "a stranger's words"})
    assert "is denied" in world.loop.run_until_complete(
        IN_CHAT["deny"].press(world.agent, "", "1", "")
    )


@pytest.mark.parametrize(("route", "may"), [("telegram", False), (f"telegram:{SECOND}", True)])
def test_a_further_owner_answers_an_events_question_only_if_it_went_to_them(world, route, may):
    with_two_owners(world, delivery={"routes": [route]})
    world.model.script = [call("write", path="SOUL.md", content="4711"), "Asked."]
    world.emit("deploy.failed")
    world.run(MINUTE)
    assert ("is denied" in world.tell("/deny 1", sender=SECOND)[0]) is may


def test_one_owner_can_neither_cancel_nor_undo_what_another_has_asked_for(world):
    with_two_owners(world).tell("/remind in 2h see the doctor")
    world.use("write", path="notes.md", content="4711")
    turn = world.turns()[-1].id
    for command in (f"/diff {turn}", f"/undo {turn}"):
        assert world.tell(command, sender=SECOND) == [f"Turn {turn} is another owner's"]
    assert world.tell("/cancel R1", sender=SECOND) == ["Only the owner who set r1 can cancel it"]
    assert "only the owner who set r1" in second_uses(world, "routines", cancel="r1")
    assert world.file("notes.md") == "4711"
    assert world.tell("/cancel r1")[0].startswith("Cancelled r1")


def write_summaries(world):
    world.write("memory/conversations/first-owner/a.md", "- diagnosis: FIRST")
    world.write(f"memory/conversations/telegram-{SECOND}/a.md", "- diagnosis: SECOND")


def test_the_file_tools_open_only_an_owners_own_summaries(world):
    write_summaries(with_two_owners(world))
    theirs = "memory/conversations/first-owner/a.md"
    (world.workspace / "wiki/link.md").symlink_to(world.workspace / theirs)
    for path in (theirs, "wiki/link.md"):
        assert "another owner's" in second_uses(world, "read", path=path)
    assert "another owner's" in second_uses(world, "write", path=theirs, content="x")
    found = second_uses(world, "search", text="diagnosis")
    assert "SECOND" in found and "FIRST" not in found
    found = world.use("search", text="diagnosis")
    assert "FIRST" in found and "SECOND" not in found


@pytest.mark.outside
def test_a_command_sees_only_an_owners_own_summaries(world, monkeypatch):
    use_sandbox(monkeypatch)
    write_summaries(with_two_owners(world, commands=True))
    found = second_uses(world, "shell", command="grep -r diagnosis memory")
    assert "SECOND" in found and "FIRST" not in found
