"""The dashboard in real Chromium."""

import signal

import pytest
from dotenv import dotenv_values

from tests.support.browser import chromium, served
from tests.support.model import call
from tests.support.process import until
from tests.support.virtual import DAY, MINUTE
from wakeful.runtime.state.sleep import fall_asleep

pytestmark = pytest.mark.outside


@pytest.fixture
def page():
    with chromium() as browser:
        # Far from the agent's zone, which the page must keep to.
        page = browser.new_context(timezone_id="Pacific/Auckland").new_page()
        page.asked, page.faults = [], []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("console", lambda line: "Security" in line.text and page.faults.append(line.text))
        yield page
        assert not page.faults


def shows(page, where, text):
    page.locator(where).filter(has_text=text).first.wait_for()


def focused(page):
    return page.evaluate("document.activeElement.dataset.key ?? document.activeElement.id")


def tab_to(page, key):
    for _ in range(60):
        page.keyboard.press("Tab")
        if focused(page) == key:
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return
    pytest.fail(f"Tab does not reach {key}")


def test_the_owner_signs_in_talks_and_approves_with_the_keyboard_alone(site, page):
    site.configure(telegram=False)
    assert "wakeful run" in site.run("dashboard", code=1).stderr
    assert "public_url" in site.run("dashboard", "--public", code=2).stderr
    url = site.start().run("dashboard").stdout.strip()
    page.goto(url)
    shows(page, "h1", "Idle")
    assert page.url == f"{site.api}/" and page.context.cookies() == []

    site.model.script = ["Hello yourself"]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("hello\n")
    shows(page, "#lines", "Hello yourself")
    until(lambda: not site.json("status")["outbox"]["undelivered"])
    assert "hello" in site.run("turns", "1", "--briefing").stdout

    site.model.script = [call("write", path="a.txt", content="new"), "asked"]
    site.post({"type": "mail", "level": "urgent"})
    shows(page, "#needs", "a.txt")
    tab_to(page, "approve-1")
    page.wait_for_selector("[data-key=approve-1]:not([aria-disabled])")
    page.keyboard.press("Enter")
    until((site.workspace / "a.txt").exists)

    tab_to(page, "sleep")
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    shows(page, "h1", "Asleep")
    assert focused(page) == "sleep"
    tab_to(page, "turn-1")
    page.keyboard.press("Enter")
    shows(page, "dialog", "the owner wrote")
    site.run("pause")
    shows(page, "h1", "Paused")
    page.keyboard.press("Escape")
    assert focused(page) == "turn-1"
    page.fill("#say", "still there?")
    page.press("#say", "Enter")
    shows(page, "#lines", "1 message waiting")

    site.daemon.send_signal(signal.SIGTERM)
    assert site.daemon.wait(30) == 0
    shows(page, "#trouble", "cannot be reached")
    secrets = [url.partition("=")[2], dotenv_values(site.home / ".env")["WAKEFUL_CONTROL_TOKEN"]]
    assert not [one for one in secrets if one in site.log + str(page.asked[1:])]
    assert "Traceback" not in site.log and "Cancel" not in site.log


def test_a_used_link_and_the_event_token_stay_outside(site, page):
    url = site.configure(telegram=False).start().run("dashboard").stdout.strip()
    page.goto(url)
    page.click("#sign-out")
    shows(page, "#door", "Sign in")
    page.goto(url)
    shows(page, "#refusal", "used already")
    tokens = dotenv_values(site.home / ".env")
    for name, where, text in (
        ("WAKEFUL_TOKEN", "#refusal", "not the control token"),
        ("WAKEFUL_CONTROL_TOKEN", "h1", "Idle"),
    ):
        page.fill("#token", tokens[name])
        page.keyboard.press("Enter")
        shows(page, where, text)
    assert tokens["WAKEFUL_CONTROL_TOKEN"] not in page.evaluate("JSON.stringify(localStorage)")
    site.run("dashboard", "--sign-out")
    site.run("poke")
    shows(page, "#door", "Sign in")


@pytest.fixture
def played(world):
    """It comes before `page`, as Playwright then takes this thread's event loop."""
    hostile = '<img src="/planted" onerror="window.planted=1"><script>window.planted=1</script>'
    hostile += "W" * 200
    world.start(telegram=False, jobs={"later": {"cron": "0 20 * * 5", "prompt": hostile}})
    world.emit("yesterday", level="log")
    world.run(DAY)
    world.write("PLAN.md", f"- [-] {hostile}\n")
    world.model.script = [
        call("write", path="a.txt", content=hostile),
        call("notify", text=hostile),
    ]
    world.model.default = hostile
    world.emit(hostile, hostile, data={hostile: hostile}, level="urgent")
    world.run(MINUTE)
    world.do(lambda tx, agent: fall_asleep(tx, agent.settings, None, hostile))
    world.run(10 * MINUTE)
    return world


def test_hostile_text_stays_text_and_a_played_day_fits_a_phone(played, page):
    page.set_viewport_size({"width": 390, "height": 844})

    def check(where):
        shows(page, where, "<img src=")
        assert page.locator(":is(main > :not(#top), dialog) :is(img, script, a)").count() == 0
        for box in ("html", "#drawer-body"):
            assert page.locator(box).evaluate("box => box.scrollWidth <= box.clientWidth"), where

    with served(played) as url:
        page.goto(url)
        for where in ("#state", "#needs", "#standing"):
            check(where)
        page.click("#to-chat")
        check("#lines")
        page.click("#to-overview")
        assert page.inner_text("#clock") == "Thu 11 Jun, 12:11"
        assert "Fri 20:00" in page.inner_text("#wake")
        for kind, view in (("turns", "turn"), ("inbox", "event"), ("outbox", "message")):
            page.click(f"[data-key=list-{kind}]")
            page.locator(f"#activity [data-key^={view}]", has_text="<img").last.click()
            check("dialog")
            page.click("#drawer-close")
        page.click("[data-key=hour-12]")
        check("dialog")
        page.click("#drawer-close")
        page.click("[data-key=list-inbox]")
        page.click("[data-key=earlier]")
        shows(page, "#day h2", "Wednesday 10 June")
        shows(page, "#activity", "yesterday")
        assert page.evaluate("window.planted") is None
        origin = url.partition("#")[0]
        assert not [one for one in page.asked if not one.startswith(origin) or "planted" in one]
        page.goto("about:blank")
