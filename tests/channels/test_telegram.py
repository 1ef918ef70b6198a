"""Tests the Telegram channel, and the outbox that feeds it."""

import re

import pytest

from tests.support.model import Answer, call
from tests.support.telegram import OWNER, covered, refusal, units
from tests.support.virtual import DAY, HOUR, MINUTE


def telegram_status(world):
    return world.status()["channels"]["telegram"]


def test_a_one_time_code_pairs_the_owner(world):
    world.start(telegram={"owners": []})
    code = telegram_status(world)["pairing_code"]
    assert world.tell("hi") == world.tell("WRONGONE") == []
    assert world.tell(code, chat={"id": -5, "type": "group"}) == []
    assert "paired as my owner" in world.tell(f"/start {code.lower()}")[0]
    assert world.restart().tell(code, sender=666) == []
    assert world.tell("hi") == ["ok"]
    assert telegram_status(world)["owners"] == [str(OWNER)]


def test_strangers_are_recorded_and_ignored(world):
    world.start().tell("/pause", sender=666)
    world.tell("STRANGE words", sender=666)
    assert world.telegram.sent == world.model.requests == []
    assert [(e.state, e.triage) for e in world.events()] == [("logged", "stranger")] * 2
    world.model.script = [call("events")]
    world.tell("what came in?")
    assert "STRANGE" not in world.model.requests[-1].text


def test_it_offers_the_menu_and_shows_typing_while_it_thinks(world):
    world.start().model.default = Answer("ok", seconds=10)
    world.tell("hi", wait=MINUTE)
    [menu] = world.telegram.called("setMyCommands")
    assert {"status", "stop", "approve"} <= {entry["command"] for entry in menu["commands"]}
    assert world.telegram.called("sendChatAction") == [{"chat_id": OWNER, "action": "typing"}] * 3


def test_an_update_that_comes_again_is_handled_once(world):
    update = world.start().telegram.write("hi")
    world.run(20)
    world.restart().telegram.deliver(update)
    world.run(20)
    assert world.telegram.texts == ["ok"]
    assert world.telegram.updates == []


@pytest.mark.real_polls
def test_update_ids_may_start_lower_after_a_silent_week(world):
    world.start().tell("one", wait=2 * MINUTE)
    world.epoch += 8 * DAY
    world.telegram.next_id -= 1
    assert "ok" in world.tell("two")


def test_an_edit_replaces_a_message_that_is_not_answered_yet(world):
    update = world.start().telegram.write("meet at five")
    world.run(1)
    world.telegram.edit(update, "meet at six")
    world.run(20)
    assert world.telegram.texts == ["ok"]
    assert "five" not in world.model.requests[-1].text
    world.telegram.edit(update, "meet at six")
    world.run(20)
    assert world.telegram.texts == ["ok"]
    world.telegram.edit(update, "meet at seven")
    world.run(20)
    assert world.telegram.texts == ["ok", "ok"]


def test_replies_go_to_the_topic_but_not_to_an_ordinary_thread(world):
    group = {"chat": {"id": -100, "type": "supergroup"}, "message_thread_id": 7}
    group["entities"] = [{"type": "mention", "offset": 0, "length": 9}]
    world.start().tell("@test_bot in a topic", is_topic_message=True, **group)
    world.tell("@test_bot in a thread", **group)
    assert [message.get("message_thread_id") for message in world.telegram.sent] == [7, None]
    assert "in a topic" not in world.model.requests[-1].text


def test_another_bots_command_is_ignored(world):
    assert world.start().tell("/pause@other_bot") == []
    assert not world.status()["paused"]


def test_what_cannot_be_read_is_kept_and_answered(world):
    assert "cannot read a sticker" in world.start().tell(None, sticker={"file_id": "v"})[0]
    assert world.model.requests == []
    for caption in ({"caption": "which is best?"}, {}, {}):
        world.telegram.write(video={"file_id": "p"}, media_group_id="g", **caption)
    world.run(20)
    assert ["cannot read a video" in text for text in world.telegram.texts[1:]] == [True, False]
    assert "which is best?" in world.model.requests[-1].last
    assert len(world.events()) == 4


def test_after_more_than_a_day_away_the_owner_is_told_once_what_to_resend(world):
    world.start().restart(down=23 * HOUR).run(1)
    assert world.telegram.sent == []
    world.restart(down=3 * DAY).run(MINUTE)
    world.restart().run(MINUTE)
    [notice] = world.telegram.texts
    assert "between Thu 2026-06-11 11:00 and Sat 2026-06-13 11:00" in notice


@pytest.mark.parametrize(
    "fault", [refusal(409, "Conflict: terminated by other getUpdates"), "hang"]
)
@pytest.mark.real_polls
def test_polling_backs_off_reports_its_health_and_recovers(world, fault):
    world.start().telegram.faults["getUpdates"] = lambda _: fault
    world.run(3 * MINUTE)
    assert not telegram_status(world)["healthy"]
    assert len(world.telegram.called("getUpdates")) < 20
    world.telegram.faults.clear()
    assert world.tell("hi", wait=80) == ["ok"]
    assert telegram_status(world)["healthy"]


def test_a_long_reply_goes_out_in_order_with_its_formatting_whole(world):
    code = "\n".join(f"print({n})  # 🙂" for n in range(400))
    words = " ".join(f"**w{n}** 🎉" for n in range(500))
    world.start().model.default = f"{words}\n\n```python\n{code}\n```\nThe end."
    attempts = iter([None, refusal(502)])
    world.telegram.faults["sendMessage"] = lambda _: next(attempts, None)
    parts = world.tell("hi")
    assert len(parts) > 2 and max(map(units, parts)) <= 4096
    assert re.findall(r"w(\d+)", "".join(parts)) == [str(n) for n in range(500)]
    styled = [(e["type"], covered(m, e)) for m in world.telegram.sent for e in m["entities"]]
    assert "".join(text for kind, text in styled if kind == "pre").split() == code.split()
    assert sum(kind == "bold" for kind, _ in styled) >= 500


@pytest.mark.parametrize(
    "text", ["Use List<int> for a < b", "<div>\nhello\n</div>", "From $5 to $6", "snake_case_name"]
)
def test_no_text_is_lost_to_markup(world, text):
    world.start().model.default = text
    assert world.tell("hi") == [text]


def test_hours_of_502_are_retried_from_the_outbox_without_the_model(world):
    world.start().telegram.faults["sendMessage"] = lambda _: refusal(502, "Bad Gateway")
    world.model.script = ["one", "two"]
    world.tell("hi")
    world.tell("again", wait=HOUR)
    report = world.restart().status()
    assert "502" in report["problems"][0]
    assert report["outbox"]["oldest_seconds_ago"] > HOUR
    world.run(HOUR)
    world.telegram.faults.clear()
    world.run(61)
    assert world.telegram.texts == ["one", "two"]
    assert len(world.model.requests) == 2
    assert world.status()["problems"] == []


def test_a_429_is_waited_out(world):
    answers = iter([refusal(429, "Too Many Requests", retry_after=90)])
    world.start().telegram.faults["sendMessage"] = lambda _: next(answers, None)
    assert world.tell("hi", wait=85) == []
    world.run(10)
    assert world.telegram.texts == ["ok"]


def test_with_no_response_it_sends_once_more_and_then_shows_it_unconfirmed(world):
    world.start().telegram.faults["sendMessage"] = lambda _: "hang"
    world.tell("hi", wait=HOUR)
    assert len(world.telegram.called("sendMessage")) == 2
    assert "may not have arrived" in world.status()["problems"][0]


@pytest.mark.parametrize(("crashes", "texts"), [(4, ["ok"]), (5, [])])
def test_a_reply_outlasts_four_crashes_in_mid_send(world, crashes, texts):
    world.start().telegram.faults["sendMessage"] = lambda _: "hang"
    world.tell("hi", wait=0)
    for number in range(1, crashes + 1):
        while len(world.telegram.called("sendMessage")) < number:
            world.run(2)
        world.kill()
        world.start()
    world.telegram.faults.clear()
    world.run(HOUR)
    assert world.telegram.texts == texts
    assert bool(world.status()["problems"]) is not bool(texts)


@pytest.mark.parametrize(
    ("refused", "fault"),
    [
        (lambda body: body["entities"], refusal(400, "Bad Request: can't parse entities")),
        (lambda body: body["chat_id"] > 0, refusal(400, "upgraded", migrate_to_chat_id=-(2**40))),
    ],
)
def test_a_refused_message_is_mended_and_sent(world, refused, fault):
    world.start().model.default = "**bold**"
    world.telegram.faults["sendMessage"] = lambda body: refused(body) and fault
    assert world.tell("hi") == ["bold"]


def test_a_message_that_is_refused_for_good_blocks_no_other(world):
    world.start().model.script = ["bad", "good"]
    world.telegram.faults["sendMessage"] = lambda b: b["text"] == "bad" and refusal(400, "No")
    world.tell("one")
    assert world.tell("two") == ["good"]
    assert "was refused" in world.status()["problems"][0]


def test_a_waiting_command_that_is_edited_into_a_message_is_answered(world):
    world.start().kill()
    world.telegram.edit(world.telegram.write("/status"), "is the backup done?")
    world.restart().run(20)
    assert world.telegram.texts == ["ok"]
