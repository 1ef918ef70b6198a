"""The real commands and the dashboard's chat share one conversation."""

import signal

import httpx2
import pytest
from dotenv import dotenv_values

from tests.support.model import call
from tests.support.process import Screen, until
from tests.support.telegram import refusal

pytestmark = pytest.mark.slow


def dashboard(site, path, action=None):
    token = dotenv_values(site.home / ".env")["WAKEFUL_CONTROL_TOKEN"]
    response = httpx2.request(
        "POST" if action else "GET",
        f"{site.api}/dashboard/{path}",
        json=action,
        headers={"Authorization": f"Bearer {token}"},
        timeout=60,
        trust_env=False,
    )
    return response.raise_for_status().json()


def lines_with(site, words):
    chat = dashboard(site, "now")["chat"]
    return [line for line in chat if line["view"] == "message" and words in line["text"]]


def raise_alarm(site):
    site.model.script = [call("notify", text="The disk is full")]
    site.post({"type": "disk.full", "level": "urgent"})
    [line] = until(lambda: lines_with(site, "The disk is full"))
    return line


def stays_as_seen(site, words):
    return [line["unseen"] for line in lines_with(site, words)] == [False]


@pytest.mark.parametrize("command", [["chat"], ["say", "/cost"]])
def test_an_urgent_message_stays_on_the_page_once_a_command_has_printed_it(site, command):
    site.configure(delivery={"routes": ["terminal"]}).start()
    assert raise_alarm(site)["unseen"]
    done = site.run(*command)
    assert "The disk is full" in done.stdout + done.stderr
    assert stays_as_seen(site, "The disk is full")


def test_the_digest_that_wake_prints_is_on_the_page(site):
    site.configure(mind=None, telegram=False).start()
    dashboard(site, "act", {"do": "sleep"})
    site.post({"type": "mail", "text": "hello"})
    assert "mail: hello" in site.run("wake").stdout
    assert stays_as_seen(site, "mail: hello")


def test_a_message_that_failed_over_to_the_terminal_stays_on_the_page(site):
    site.configure(delivery={"routes": ["telegram", "terminal"], "failover": "1s"}).start()
    site.telegram.faults["sendMessage"] = lambda _: refusal(429, "Wait", retry_after=600)
    raise_alarm(site)
    assert "The disk is full" in site.run("chat").stdout
    assert stays_as_seen(site, "The disk is full")


def test_what_the_page_has_shown_stays_there_and_is_not_printed_again(site):
    site.configure(telegram=False).start()
    dashboard(site, "act", {"do": "seen", "text": str(raise_alarm(site)["id"])})
    assert site.run("chat").stdout == ""
    assert stays_as_seen(site, "The disk is full")


def test_an_open_chat_prints_a_message_that_the_page_took_first(site):
    site.configure(telegram=False).start()
    screen = Screen(site, "chat")
    screen.expect(">")
    screen.process.send_signal(signal.SIGSTOP)
    line = raise_alarm(site)
    assert line["unseen"]
    dashboard(site, "act", {"do": "seen", "text": str(line["id"])})
    screen.process.send_signal(signal.SIGCONT)
    screen.expect("The disk is full")
