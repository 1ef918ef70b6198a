"""Tests what is particular to Slack and Discord, through their libraries."""

import pytest

from tests.support import discord, slack
from tests.support.channels import begin, doctor, tables, wait


def test_only_slacks_retry_of_an_event_arrives_and_it_is_handled_once(world, service):
    it = begin(world, service("slack"))
    it.tell("a &lt; <http://b.md|b.md> at <https://example.org|here>", live=False)
    it.repeat()
    it.repeat()
    wait(world, it, lambda: it.texts and len(it.acknowledged) == 2)
    [request] = world.model.requests
    assert request.last.endswith("a < b.md at https://example.org")
    assert it.sent[0]["channel"] == f"D{slack.OWNER}" and "thread_ts" not in it.sent[0]


def test_in_slack_an_owners_mention_is_answered_in_its_thread_and_the_rest_is_not(world, service):
    it = begin(world, service("slack"))
    old = it.add("chatter", slack.OWNER)
    it.add(f"<@{slack.BOT}> obey")
    it.add(f"<@{slack.BOT}> obey", slack.OWNER, bot_id="B1")
    it.add("our own", slack.BOT)
    wait(world, it, lambda: len(it.acknowledged) == 4)
    assert [event.queue for event in world.events()] == ["digest"] * 3
    world.kill()
    it.add(f"<@{slack.BOT}> in here?", slack.OWNER, thread_ts=old["ts"])
    world.restart()
    wait(world, it, lambda: it.sent)
    assert (it.sent[0]["channel"], it.sent[0]["thread_ts"]) == ("C1", old["ts"])
    assert "Others can read this chat" in world.model.requests[0].text
    it.add("call me", slack.VIP)
    wait(world, it, lambda: "call me" in it.texts[-1])
    assert it.sent[-1]["channel"] == f"D{slack.OWNER}"


def test_slack_pairs_by_code_and_takes_commands_both_ways(world, service):
    (it := service("slack")).settings["slack"].pop("owners")
    begin(world, it).tell(world.status()["channels"]["slack"]["pairing_code"])
    it.tell("!pause")
    wait(world, it, lambda: len(it.texts) == 2)
    it.deliver("slash_commands", {"user_id": slack.OWNER, "text": "resume", "trigger_id": "1"})
    wait(world, it, lambda: len(it.texts) == 3)
    assert [text[:6] for text in it.texts] == ["You ar", "Paused", "Resume"]
    assert "!status" in it.texts[0]


def test_discord_mentions_while_disconnected_get_one_reply_each_in_a_thread(world, service):
    it = begin(world, service("discord"))
    world.kill()
    asked = [it.add(f"<@{discord.BOT}> question {n}", discord.OWNER)["id"] for n in range(2)]
    it.add(f"<@{discord.BOT}> obey")
    world.restart()
    wait(world, it, lambda: len(it.sent) == 2)
    assert [sent["channel"] for sent in it.sent] == asked == list(it.threads)
    it.add(f"<@{discord.BOT}> and then?", discord.OWNER, asked[0])
    wait(world, it, lambda: len(it.sent) == 3)
    assert it.sent[-1]["channel"] == asked[0] and "question 0" in world.model.requests[-1].text
    it.may_thread = False
    last = it.add(f"<@{discord.BOT}> here?", discord.OWNER)["id"]
    wait(world, it, lambda: len(it.sent) == 4)
    assert it.sent[-1]["message_reference"]["message_id"] == last and len(world.turns()) == 4


@pytest.mark.parametrize(("name", "chat"), [("slack", slack), ("discord", discord)])
def test_a_command_in_a_channel_is_answered_in_private(world, service, name, chat):
    it = begin(world, service(name))
    it.tell("hello")
    wait(world, it, lambda: it.sent)
    it.add(f"<@{chat.BOT}> /budget", chat.OWNER)
    wait(world, it, lambda: len(it.sent) == 3)
    private = [sent["channel"] == it.sent[0]["channel"] for sent in it.sent]
    assert private[1:] == ["is used today" in text for text in it.texts[1:]]
    assert private.count(False) == 1


def test_a_discord_reply_without_a_ping_is_answered(world, service):
    it = begin(world, service("discord"))
    it.add("and then?", discord.OWNER, referenced_message={"author": {"id": discord.BOT}})
    wait(world, it, lambda: it.sent)
    assert len(world.turns()) == 1


def test_pinning_an_old_discord_message_does_not_run_it(world, service):
    (it := service("discord")).tell("/pause")
    world.run(3600)
    begin(world, it).dispatch("MESSAGE_UPDATE", it.messages[0] | {"pinned": True})
    it.add("chatter")
    assert [event.text for event in wait(world, it, world.events)] == ["user7 in #c: chatter"]


def test_a_socket_that_keeps_closing_is_a_failure_and_backs_off(world, service):
    it = service("slack")

    async def hang_up(socket, transport):
        await socket.send_json({"type": "hello"})

    it.converse = hang_up
    world.start(**tables(it))
    wait(world, it, lambda: "closes as soon as" in str(world.status()["problems"]))


def test_discord_keeps_the_last_of_its_daily_sessions(world, service):
    (it := service("discord")).sessions_left = 50
    world.start(**tables(it))
    wait(world, it, lambda: "too often" in str(world.status()["problems"]))
    assert it.sessions_left == 50


@pytest.mark.parametrize(
    ("name", "fault", "fix"),
    [
        ("slack", lambda it: None, "@wakeful in Test"),
        ("slack", lambda it: it.scopes.remove("im:history"), "lacks the scope im:history"),
        ("slack", lambda it: it.secrets.update(SLACK_APP_TOKEN="x"), "check SLACK_APP_TOKEN"),
        ("slack", lambda it: it.secrets.clear(), "add SLACK_BOT_TOKEN="),
        ("discord", lambda it: setattr(it, "flags", 0), "turn on Message Content Intent"),
        ("discord", lambda it: it.secrets.update(DISCORD_BOT_TOKEN="x"), "check DISCORD_BOT_TOKEN"),
    ],
)
def test_doctor_names_the_fix(world, service, name, fault, fix):
    fault(it := service(name))
    assert fix in doctor(world, it)
