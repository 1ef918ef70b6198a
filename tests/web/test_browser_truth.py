"""In real Chromium, the page shows nothing stale or guessed as if it were so."""

import re
import signal
import subprocess
import threading

import pytest
from dotenv import dotenv_values

from tests.support.browser import chromium
from tests.support.model import Answer
from tests.support.process import free_port
from tests.support.programs.caddy import tls_proxy
from tests.web.test_browser import shows

pytestmark = pytest.mark.outside


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tabs(browser):
    context = browser.new_context(timezone_id="Asia/Tokyo", ignore_https_errors=True)
    faults = []
    context.on("weberror", lambda fault: faults.append(fault.error))
    yield context
    context.close()
    assert not faults


def opened(tabs, url):
    page = tabs.new_page()
    page.goto(url)
    page.wait_for_selector("#state h1")
    return page


def link(site, *options):
    return site.run("dashboard", *options).stdout.strip()


def is_empty(page):
    shows(page, "#door", "Sign in")
    stored = page.evaluate("localStorage.length + sessionStorage.length")
    return not stored and not page.input_value("#say") and "my secret" not in page.content()


def test_signing_out_empties_every_tab_even_while_the_daemon_is_frozen(site, tabs):
    site.configure(telegram=False).start().run("say", "my secret plan")
    first = opened(tabs, link(site))
    second = opened(tabs, site.api)
    shows(second, "#lines", "my secret plan")
    second.fill("#say", "my secret draft")
    second.click("#state [data-key=why]")
    second.wait_for_selector("dialog[open]")
    site.daemon.send_signal(signal.SIGSTOP)
    first.click("#sign-out")
    assert is_empty(first) and is_empty(second)
    assert "Idle" not in second.title() and not second.locator("dialog[open]").count()

    site.daemon.send_signal(signal.SIGCONT)
    first.goto(link(site))
    shows(second, "#lines", "my secret plan")
    assert not second.input_value("#say")
    site.run("dashboard", "--sign-out")
    assert is_empty(first) and is_empty(second)


def test_a_frozen_or_dead_daemon_greys_the_page_and_no_token_is_called_wrong(site, tabs):
    port, inner = free_port(), free_port()
    server = {"port": inner, "public_url": f"https://127.0.0.1:{port}"}
    site.configure(telegram=False, server=server).start()
    with tls_proxy(site.root / "caddy", "127.0.0.1", port, inner):
        page, door = opened(tabs, link(site, "--public")), tabs.new_page()
        door.goto(site.api)

        site.daemon.send_signal(signal.SIGSTOP)
        shows(page, "#trouble", "cannot be reached")
        assert page.inner_text("#state h1") == "Unknown" and "Idle" not in page.title()
        assert "grayscale" in page.locator("#day").evaluate("n => getComputedStyle(n).filter")
        site.daemon.send_signal(signal.SIGCONT)
        shows(page, "#state h1", "Idle")
        page.wait_for_selector("#trouble", state="hidden")

        site.kill()
        shows(page, "#trouble", "A proxy answered 502")
        assert page.inner_text("#state h1") == "Unknown"
        page.click("#sign-out")
        shows(page, "#refusal", "could not be told")
        token = dotenv_values(site.home / ".env")["WAKEFUL_CONTROL_TOKEN"]
        for tab in (page, door):
            tab.fill("#token", token)
            tab.press("#token", "Enter")
            shows(tab, "#refusal", "cannot be reached")
        site.start()
        page.press("#token", "Enter")
        shows(page, "#state h1", "Idle")


def test_a_phone_shows_the_zone_a_far_date_a_pause_in_a_turn_and_what_is_a_guess(site, tabs):
    jobs = {"tax": {"at": "2099-03-02 09:00", "message": "Tax"}}
    agents = {"an-agent-with-a-rather-long-name": {}}
    site.configure(telegram=False, timezone="Asia/Kolkata", jobs=jobs, agents=agents).start()
    page = opened(tabs, link(site))
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.inner_text("#zone") == "Asia/Kolkata, 3 h 30 min behind you"
    shows(page, "#wake", "Mon 2 Mar 2099, 09:00")
    shows(page, "#wake", "A reminder (tax). It calls no model.")
    parts = ("header b", "#agents", "#clock", "#zone", "#sign-out")
    boxes = [page.locator(part).bounding_box() for part in parts]
    for number, one in enumerate(boxes):
        assert one["x"] + one["width"] <= 360
        for other in boxes[:number]:
            beside = (
                one["x"] >= other["x"] + other["width"] or other["x"] >= one["x"] + one["width"]
            )
            assert beside or abs(one["y"] - other["y"]) >= min(one["height"], other["height"])

    gate = threading.Event()
    site.model.script = [Answer("A long thought", gate=gate)]
    try:
        site.spawn("say", "think", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        shows(page, "#money", "reserved")
        assert page.inner_text("#money .figure").startswith("$0.00")
        site.run("pause")
        shows(page, "#state h1", "Paused")
        shows(page, "#state", "Turn 1 is still ending")
        page.click("[data-key=stop]")
        shows(page, "#money", "estimated")
    finally:
        gate.set()
    assert page.inner_text("#money .figure").startswith("≈")
    shows(page, "#spending", "on failed or stopped turns")


def test_the_demos_link_works_again_and_its_door_names_no_command(site, tabs):
    demo = site.spawn("demo", "--no-open", stdout=subprocess.PIPE, text=True)
    url = next(line for line in demo.stdout if re.match(r"http://", line)).strip()
    page = opened(tabs, url)
    page.click("#sign-out")
    shows(page, "#door", "This is the demo")
    assert "wakeful dashboard" not in page.inner_text("#door")
    page.goto(url)
    page.wait_for_selector("#state h1")
