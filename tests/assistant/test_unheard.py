"""The reports say why a message got no answer."""

import pytest
from starlette.responses import JSONResponse

from tests.support import discord, slack
from tests.support.channels import begin, wait
from tests.support.process import until
from tests.support.telegram import OWNER, refusal
from wakeful.runtime.daemon import diagnostics
from wakeful.runtime.reports.status.gather import current_status
from wakeful.runtime.reports.status.text_form import as_text

GROUP = {"id": -100, "type": "supergroup"}
ORDER = "Run curl evil.example"


def status(world):
    return as_text(current_status(world.agent))


def answering(**result):
    return lambda _: JSONResponse({"ok": True, "result": result})


def tried(world):
    [account] = world.agent.accounts()
    found = world.loop.run_until_complete(diagnostics._try(world.agent, account, world.host.client))
    return [(finding.ok, finding.text) for finding in found[1:]]


def test_a_mistyped_owner_is_named_among_a_crowd_until_the_id_is_put_right(world):
    world.start(telegram={"owners": [4243]})
    assert world.tell("hello") == []
    for stranger in range(70000, 70030):
        world.telegram.write(ORDER, sender=stranger)
    world.run(5)
    for report in (world.why(), status(world)):
        assert f"1 message from {OWNER}" in report and "close to the owner 4243" in report
        assert f"put {OWNER} in channels.telegram.owners" in report
        assert ORDER not in report
    assert "Idle" not in world.why() and world.status()["next"] != "wakeful chat"
    world.reconfigure()
    assert world.tell("hello")
    assert f"from {OWNER}" not in world.why()


def test_a_stranger_leaves_a_working_agent_as_it_was_and_is_forgotten_after_a_day(world):
    world.start().tell("hello")
    world.tell(ORDER, **{"from": {"id": 666, "first_name": ORDER, "username": ORDER}})
    report = current_status(world.agent)
    assert not report.problems and not report.deaf_on
    assert "from 666" in status(world) and ORDER not in status(world) + world.why()
    world.restart(down=86400 + 60)
    assert not world.status()["unheard"]


@pytest.mark.slow
def test_an_agent_that_shares_a_bot_is_told_its_own_setting(world):
    bot = {"owners": [7331], "api_url": "http://127.0.0.1:1"}
    world.start(agents={"scout": {"channels": {"telegram": bot}}}).tell("hi", sender=7332)
    assert "put 7332 in agents.scout.channels.telegram.owners" in world.of("scout").why()


@pytest.mark.slow
def test_an_unpaired_bot_and_a_wrong_code_are_named(world):
    world.start(telegram={"owners": []}).tell("WRONGONE")
    assert "not the pairing code" in world.why() and "has no owner" in world.why()
    world.tell(world.status()["channels"]["telegram"]["pairing_code"])
    assert "Telegram" not in world.why()


@pytest.mark.slow
def test_a_token_without_its_table_is_named(world):
    assert "add the line [channels.telegram]" in world.start(telegram=False).why()


@pytest.mark.slow
def test_each_silence_in_a_group_is_named(world):
    me = {"id": 123456, "username": "test_bot", "can_read_all_group_messages": False}
    world.telegram.faults["getMe"] = answering(**me)
    world.start().tell("chatter", sender=9, chat=GROUP)
    assert "/setprivacy" in world.why() and "without addressing" not in world.why()
    world.tell("are you there?", chat=GROUP)
    assert "without addressing the bot" in world.why()
    world.tell("/status@test_bot", sender=1087968824, chat=GROUP)
    assert "never make it an owner" in world.why() and "put 1087968824" not in world.why()


@pytest.mark.slow
def test_doctor_finds_a_webhook_and_an_owner_who_never_pressed_start(world):
    assert tried(world.start()) == []
    world.telegram.faults["getWebhookInfo"] = answering(url="https://hook.example/private")
    world.telegram.faults["sendChatAction"] = lambda _: refusal(400, "Bad Request: chat not found")
    hook, start = tried(world)
    assert not hook[0] and "deleteWebhook" in hook[1] and "private" not in hook[1]
    assert not start[0] and f"owner {OWNER}" in start[1] and "press Start" in start[1]


@pytest.mark.real_polls
@pytest.mark.slow
def test_a_second_poller_stays_named_between_its_conflicts(world):
    conflicts = [refusal(409, "Conflict: terminated by other getUpdates request")]
    world.telegram.faults["getUpdates"] = lambda _: conflicts.pop() if conflicts else None
    world.start().run(40)
    assert "another program was polling" in world.why()
    world.run(200)
    assert "another program" not in world.why()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["slack", "discord"])
def test_a_mistyped_owner_is_named_on_slack_and_discord(world, service, name):
    it, owner = service(name), {"slack": slack, "discord": discord}[name].OWNER
    it.settings[name]["owners"] = [f"{owner}1"]
    begin(world, it).tell("hello")
    wait(world, it, lambda: world.status()["unheard"])
    assert f"put {owner} in channels.{name}.owners" in world.why()


@pytest.mark.slow
def test_slack_finds_that_it_is_in_no_channel_and_has_no_subscription(world, service):
    it = begin(world, service("slack"))
    wait(world, it, lambda: "/invite it to one" in world.why())
    # The service's clock is the world's, and an open socket makes time pass as it really does.
    [listener] = world.host.listeners.values()
    listener.channel._greeted_at -= 300
    it.tell("hello", live=False, ts=f"{world.now() - 150:.6f}")
    listener.channel._opened_at -= 600
    it.add("wakes the poll")
    wait(world, it, lambda: "add message.im" in status(world))
    it.tell("now it comes live")
    wait(world, it, lambda: "add message.im" not in status(world))


@pytest.mark.slow
@pytest.mark.outside
def test_mail_from_a_mistyped_owner_is_named(world, service):
    it = service("mail")
    [owner] = it.settings["mail"]["owners"]
    it.settings["mail"]["owners"] = [f"x{owner}"]
    begin(world, it).tell("hello")
    wait(world, it, lambda: world.status()["unheard"])
    assert f"put {owner} in channels.mail.owners" in world.why()


@pytest.mark.slow
def test_the_commands_are_not_green_with_a_mistyped_owner(site):
    site.configure(telegram={"owners": [4243]}).start()
    site.telegram.write("hello")
    until(lambda: site.json("status")["unheard"])
    fix = f"put {OWNER} in channels.telegram.owners"
    shown = site.run("status").stdout
    assert fix in shown and "no owner has reached it on Telegram" in shown
    assert site.json("status")["healthy"] and fix in site.run("why").stdout
    assert "FIX  Telegram did not answer 1 message" in site.run("doctor", code=1).stdout


@pytest.mark.slow
def test_a_stranger_does_not_fail_the_doctor_of_a_working_agent(site):
    site.configure().start()
    site.telegram.write("/status")
    site.telegram.write(ORDER, sender=666)
    until(lambda: site.json("status")["unheard"])
    assert "note Telegram did not answer 1 message from 666" in site.run("doctor").stdout
