"""Tests the contract that every channel keeps."""

import logging
import random
import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.channels import begin, health, tables, wait
from tests.support.model import call
from tests.support.process import until
from wakeful.domain.errors import StoreError
from wakeful.domain.messages import Draft, Kind
from wakeful.runtime.delivery import terminal

REAL = [pytest.param(name, marks=pytest.mark.slow) for name in ("slack", "discord")]
MAIL = pytest.param("mail", marks=pytest.mark.outside)
SPEAKING = ["telegram", *REAL, MAIL]
CHATS = ["telegram", *REAL]
ALL = [*SPEAKING, "github", "feed", "comms"]


def found(world, text):
    return [event for event in world.events() if text in event.text]


@pytest.mark.parametrize("name", ALL)
def test_what_could_not_be_stored_comes_again(world, service, name, monkeypatch):
    it, tries = begin(world, service(name)), []

    def full_disk(*arguments):
        tries.append(arguments)
        raise StoreError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("wakeful.runtime.intake.listener.accept_message", full_disk)
        it.add("precious")
        wait(world, it, lambda: tries)
        world.kill()
    assert not getattr(it, "acknowledged", None)
    world.restart()
    wait(world, it, lambda: found(world, "precious"))


@pytest.mark.parametrize("name", ALL)
def test_a_repeat_is_dropped_and_downtime_is_caught_up(world, service, name):
    it = begin(world, service(name))
    it.add("first")
    wait(world, it, lambda: found(world, "first"))
    it.repeat()
    it.add("second")
    wait(world, it, lambda: found(world, "second"))
    world.kill()
    it.add("third")
    world.restart(down=0 if name == "mail" else 7200)
    wait(world, it, lambda: found(world, "third"))
    assert len(world.events()) == 3 and all(event.outside for event in world.events())
    assert not world.model.requests or name == "comms"


@pytest.mark.parametrize("name", ALL)
def test_an_outage_shows_without_its_secret_and_ends_by_itself(world, service, name, caplog):
    it = begin(world, service(name))
    caplog.set_level(logging.INFO)
    it.fail()
    error = wait(world, it, lambda: health(world, it)["error"])
    assert not health(world, it)["healthy"] and error in str(world.status()["problems"])
    it.fail(False)
    it.add("afterwards")
    wait(world, it, lambda: found(world, "afterwards") and health(world, it)["healthy"])
    ours = " ".join(
        r.getMessage() for r in caplog.records if not r.name.startswith(("aio", "http"))
    )
    assert "is failing" in ours and not any(
        secret in ours + error for secret in it.secrets.values()
    )


@pytest.mark.parametrize("name", [name for name in ALL if name != "feed"])
def test_a_malformed_item_is_recorded_and_stops_nothing(world, service, name):
    it = begin(world, service(name))
    it.add_malformed()
    it.add("sound")
    wait(world, it, lambda: found(world, "sound"))
    assert f"{name}.skipped" in [event.type for event in world.events()]


@pytest.mark.parametrize("name", SPEAKING)
def test_an_owner_is_answered_at_any_length_and_commands_need_no_model(world, service, name):
    it = begin(world, service(name))
    world.model.default = " ".join(f"word{number}*" for number in range(1500))
    it.tell("hello")
    wait(world, it, lambda: "word1499" in str(it.texts))
    assert max(map(len, it.texts)) <= it.limit
    assert re.findall(r"\d+", "".join(it.texts)) == [*map(str, range(1500))]
    it.tell("/cost")
    wait(world, it, lambda: "Today" in it.texts[-1])
    assert len(world.model.requests) == 1


@pytest.mark.parametrize("name", SPEAKING)
def test_a_file_comes_in_as_outside_text_and_one_goes_out(world, service, name):
    it = begin(world, service(name))

    def read(request):
        return call("read", path=re.search(r"received/\S+\.csv", request.last)[0])

    world.write("report.bin", "the report", wait=0)
    world.model.script = [read, call("notify", text="Here", file="report.bin"), "Done"]
    it.tell_with("sum this", "../a.csv", b"1,2,3")
    wait(world, it, lambda: "Done" in it.texts)
    assert world.model.requests[1].last.endswith("> 1,2,3") and world.turns()[0].exposed
    assert len(it.uploads) == 1 and b"the report" in it.uploads[0]
    assert not any((world.home / "outgoing").iterdir())


@pytest.mark.parametrize("name", CHATS)
def test_a_button_approves(world, service, name):
    it = begin(world, service(name))
    world.model.script = [call("write", path="SOUL.md", content="changed"), call("finish")]
    world.emit("thing")
    wait(world, it, lambda: it.texts)
    it.press()
    wait(world, it, lambda: world.file("SOUL.md") == "changed")


def with_spare_route(world, it):
    """The spare route is another chat on Telegram. Returns what tells its texts."""
    begin(world, it, telegram=True, delivery={"routes": [it.name, "telegram:77"]})
    return lambda: [one["text"] for one in world.telegram.sent if one["chat_id"] == 77]


def refuse(it, what, after=0):
    if it.name == "mail":
        it.refusal = {"place": "550 5.1.1 No such user", "unknown": "599 What", "rate": "451 Wait"}[
            what
        ]
    else:
        it.refuse(what, after)


def queue(world, text, **fields):
    draft = Draft(kind=Kind.NOTIFY, text=text, bypasses_hold=True, **fields)
    world.do(lambda tx, _: tx.outbox.add(draft))


@pytest.mark.parametrize("what", ["place", "unknown"])
@pytest.mark.parametrize("name", SPEAKING)
def test_a_refusal_tries_the_next_route_at_once_and_a_recovery_is_seen(world, service, name, what):
    spare = with_spare_route(world, it := service(name))
    refuse(it, what)
    queue(world, "fire")
    queue(world, "flood")
    world.until(lambda: spare() == ["fire", "flood"], 10)
    assert f"cannot be sent to {name}" in str(world.status()["problems"])
    it.refusal = None
    if name != "mail":
        it.refuse(None)
    queue(world, "calm")
    wait(world, it, lambda: "calm" in str(it.texts) and not world.status()["problems"])
    assert spare() == ["fire", "flood"]


@pytest.mark.parametrize("name", CHATS)
def test_a_refusal_after_the_first_part_gives_the_next_route_the_whole(world, service, name):
    spare = with_spare_route(world, it := service(name))
    refuse(it, "place", after=1)
    queue(world, text := " ".join(f"w{number}" for number in range(2000)))
    world.until(lambda: "".join(spare()) == text, 10)
    assert len([text for text in it.texts if text.startswith("w0 ")]) == 1 + (name == "telegram")


@pytest.mark.parametrize("name", SPEAKING)
def test_an_urgent_message_does_not_wait_out_a_long_rate_limit(world, service, name):
    spare = with_spare_route(world, it := service(name))
    refuse(it, "rate")
    queue(world, "fire")
    wait(world, it, lambda: "cannot be sent yet" in str(world.status()["problems"]))
    assert not spare()
    world.epoch += 15
    world.until(spare, 10)


@pytest.mark.parametrize("name", SPEAKING)
def test_a_reply_whose_conversation_is_gone_waits_in_the_terminal(world, service, name):
    spare = with_spare_route(world, it := service(name))
    refuse(it, "place")
    it.tell("hello")
    [message] = wait(world, it, lambda: world.do(terminal.waiting))
    assert message.text == "ok" and "waits in `wakeful chat`" in str(world.status()["problems"])
    assert not spare(), "that chat is not the owner's own"


@pytest.mark.parametrize(
    ("name", "what"),
    [
        ("telegram", "file"),
        pytest.param("slack", "file", marks=pytest.mark.slow),
        pytest.param("discord", "file", marks=pytest.mark.slow),
        pytest.param("discord", "attaching", marks=pytest.mark.slow),
    ],
)
def test_a_refused_file_is_named_and_silences_nothing(world, service, name, what):
    it = begin(world, service(name))
    it.refuse(what)
    world.write("report.bin", "the report", wait=0)
    world.model.script = [call("notify", text="Here", file="report.bin"), "Done"]
    it.tell("send it")
    wait(world, it, lambda: "Done" in it.texts)
    here, note, _ = it.texts
    assert "Here" in here and "report.bin could not be sent" in note and not it.uploads
    assert not any((world.home / "outgoing").iterdir())


@pytest.mark.parametrize("name", CHATS)
def test_refused_styles_and_buttons_leave_the_words_and_targets(world, service, name):
    it = begin(world, service(name))
    it.refuse("styles")
    queue(world, "**See** [this](https://a.example/x)", buttons=[("Yes", "/approve 1")])
    [text] = wait(world, it, lambda: it.texts)
    assert "See" in text and "https://a.example/x" in text


@pytest.mark.parametrize("name", SPEAKING)
def test_markdown_eats_no_characters(world, service, name):
    it = begin(world, service(name))
    queue(world, text := "2*3*4 = 24, __init__.py, a || b || c, C:\\Users\\_x &amp; <T> $a$ 😀")
    [shown] = wait(world, it, lambda: it.texts)
    assert (re.sub(r"\\(\W|_)", r"\1", shown) if name == "discord" else shown.strip()) == text


@pytest.mark.parametrize("name", [*REAL, MAIL])
def test_others_text_can_neither_ping_nor_format_nor_link(world, service, name):
    it = begin(world, service(name), mind={"model": None})
    world.emit(
        "x", "<!channel> <@1001> @everyone **loud** [a](b) https://evil.example/x", level="urgent"
    )
    wait(world, it, lambda: it.texts)
    [sent] = it.sent
    if name == "slack":
        [section] = sent["blocks"][0]["elements"]
        assert {element["type"] for element in section["elements"]} == {"text"}
        assert "<" not in sent["text"] and sent["parse"] == "none" and "**loud**" in it.texts[0]
    elif name == "discord":
        assert (
            sent["allowed_mentions"] == {"parse": []} and r"\*\*loud\*\* \[a\]" in sent["content"]
        )
        assert "`https://evil.example/x`" in sent["content"]
    else:
        assert "evil.example" not in it.texts[0] + sent["subject"] and not sent.is_multipart()


@pytest.mark.outside
@pytest.mark.parametrize(
    "name", ["telegram", "slack", "discord", "mail", "github", "feed", "comms"]
)
def test_200_messages_across_kills_and_dropped_connections_are_all_stored_once(site, service, name):
    it, dice = service(name), random.Random(name)
    site.configure(**tables(it, mind={"model": None})).start()
    until(lambda: all(c["healthy"] for c in site.json("status")["channels"].values()))
    for number in range(200):
        it.add(f"item-{number}.")
        if dice.random() < 0.04:
            it.drop()
        if number % 40 == 39:
            site.kill()
            it.repeat()
            site.start()

    def stored():
        with closing(sqlite3.connect(site.home / "state.db")) as store:
            return re.findall(
                r"item-(\d+)\.", str(store.execute("SELECT text FROM events").fetchall())
            )

    until(lambda: len(set(stored())) == 200)
    assert len(stored()) == 200
