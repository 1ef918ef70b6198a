"""The dashboard's chat and layout in real Chromium, before a real daemon."""

import json
from contextlib import contextmanager

import pytest

from tests.support.browser import chromium
from tests.support.model import call, hang
from tests.support.process import until
from wakeful.config.home import Home
from wakeful.domain.messages import Draft, Kind
from wakeful.runtime.agent import open_agent

pytestmark = pytest.mark.outside

DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
# Several of the page's glances, in which it would deliver what it must not.
GLANCES_MS = 1500


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(site, browser):
    site.configure(telegram=False, agents={"scout": {}}).start()
    contexts, faults = [], []

    def visit(device):
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security" in line.text and faults.append(line.text))
        page.goto(site.run("dashboard").stdout.strip())
        page.locator("#state h1").wait_for()
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults and "Traceback" not in site.log


@contextmanager
def store(site):
    agent = open_agent(Home(site.home))
    try:
        with agent.store.write() as tx:
            yield tx
    finally:
        agent.store.close()


def tell(site, *texts, agent="main", seen=False, **fields):
    with store(site) as tx:
        outbox = tx.of(agent).outbox
        for text in texts:
            draft = Draft(kind=Kind.REPLY, text=text, conversation="terminal", **fields)
            (outbox.add_shown if seen else outbox.add)(draft)


def undelivered(site):
    with store(site) as tx:
        return tx.outbox.count_undelivered()


def shows(page, where, text):
    page.locator(where).filter(has_text=text).first.wait_for()


def say(page, text):
    page.fill("#say", text)
    page.click("#send")


def set_hidden(page, hidden):
    """A headless browser has no hidden tabs."""
    page.evaluate(
        """(value) => {
            Object.defineProperty(document, "hidden", { value, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


def test_a_desktop_has_a_large_chat_with_whole_markdown_and_all_older_lines(site, visit):
    tell(site, *(f"line {n}." for n in range(75)), seen=True)
    outside = "[go](https://bad.example/) ![x](https://bad.example/x.png) <img src=x>"
    tell(site, outside, outside=True, seen=True)
    tell(site, "[docs](https://good.example/) [x](javascript:alert(1))", seen=True)
    page = visit(DESKTOP)
    box = page.locator("#chat").bounding_box()
    assert box["width"] > 480 and box["height"] > 800
    site.model.script = [f"# Title\n```\n{'wide ' * 100}\n```\n\n{'**word** ' * 1500}The end."]
    page.fill("#say", "hello")
    page.dispatch_event("#say", "keydown", {"key": "Enter", "isComposing": True})
    page.press("#say", "Shift+Enter")
    assert page.input_value("#say") == "hello\n"
    page.press("#say", "Enter")
    shows(page, "#lines > .line", "The end.")
    page.locator("#preview").wait_for(state="hidden")
    assert page.locator("#lines strong").count() == 1500
    assert "mono" in page.locator("#lines pre").evaluate("e => getComputedStyle(e).fontFamily")
    links = page.locator("#lines :is(a, img)").evaluate_all("all => all.map((a) => a.href)")
    assert links == ["https://good.example/"]
    assert page.locator("#lines").evaluate("log => log.scrollWidth <= log.clientWidth")

    until(lambda: not undelivered(site))
    first, top = page.evaluate(
        """() => {
            document.getElementById("lines").scrollTop = 0;
            const first = document.querySelector("#lines .said");
            return [first.textContent, first.getBoundingClientRect().top];
        }"""
    )
    shows(page, "#lines", "line 20.")
    assert abs(page.locator(".said", has_text=first).bounding_box()["y"] - top) < 2
    page.locator("#lines").evaluate("log => log.scrollTop = 0")
    shows(page, "#lines", "line 0.")
    assert page.locator(".said").all_inner_texts()[:75] == [f"line {n}." for n in range(75)]

    # More than a page of lines comes at once, and moves nothing for one who reads further up.
    place = page.locator("#lines").evaluate("log => log.scrollTop")
    tell(site, *(f"late {n}." for n in range(40)))
    shows(page, "#jump", "40 unread")
    assert page.locator(".said", has_text="late").count() == 40
    assert page.locator("#lines").evaluate("log => log.scrollTop") == place


def test_a_phone_delivers_only_what_was_on_screen_and_says_what_is_unread(site, visit):
    tell(site, *(f"news {n}\n" + "more\n" * 12 for n in range(8)))
    tell(site, "psst", agent="scout")
    page = visit(PHONE)
    shows(page, "#to-chat", "8 unread")
    shows(page, "#elsewhere", "scout: 1 unread")
    assert page.locator("#agents option").all_inner_texts() == ["main", "scout (1 unread)"]
    page.wait_for_timeout(GLANCES_MS)
    assert page.title().startswith("(9)") and "Nothing waits" not in page.inner_text("#state")
    set_hidden(page, True)
    page.tap("#to-chat")
    page.wait_for_timeout(GLANCES_MS)
    assert undelivered(site) == 8

    set_hidden(page, False)
    until(lambda: page.wait_for_timeout(50) or undelivered(site) < 8)
    page.wait_for_timeout(GLANCES_MS)
    assert 5 <= undelivered(site) < 8
    while left := undelivered(site):
        shows(page, "#jump", f"{left} unread")
        page.tap("#jump")
        until(lambda left=left: page.wait_for_timeout(50) or undelivered(site) < left)
    page.locator("#to-chat .badge").wait_for(state="hidden")
    assert page.title().startswith("(1)")

    page.fill("#say", "one")
    page.press("#say", "Enter")
    assert page.input_value("#say") == "one\n"
    # The second height is what a keyboard leaves.
    page.reload()
    for height in (740, 400):
        page.set_viewport_size({"width": 360, "height": height})
        page.wait_for_function(
            """() => {
                const box = document.getElementById("chat").getBoundingClientRect();
                return Math.abs(box.bottom - innerHeight) < 2 && box.height > innerHeight * 0.75;
            }"""
        )
    page.go_back()
    page.locator("#state").wait_for()


def test_drafts_and_unsent_messages_outlive_a_reload_and_arrive_once(site, visit):
    page, tries = visit(DESKTOP), []
    page.fill("#say", "for main")
    page.select_option("#agents", "scout")
    shows(page, "#state", "scout")
    assert page.input_value("#say") == ""
    page.select_option("#agents", "main")
    shows(page, "#state", "main")
    assert page.input_value("#say") == "for main"

    def bad_network(route):
        """The first try stalls, and the second arrives but its answer is lost."""
        action = json.loads(route.request.post_data)
        if action["do"] == "say":
            tries.append(action)
        if action["do"] != "say" or len(tries) > 2:
            route.continue_()
        elif len(tries) == 2:
            route.fetch()
            route.abort()

    page.route("**/dashboard/act*", bad_network)
    page.click("#send")
    say(page, "and then")
    assert page.locator(".unsent .said").all_inner_texts() == ["for main", "and then"]
    page.reload()
    shows(page, ".own:not(.unsent)", "and then")
    assert page.locator(".own .said").all_inner_texts() == ["for main", "and then"]
    assert len({one["id"] for one in tries if one["text"] == "for main"}) == 1
    assert page.input_value("#say") == ""

    page.route("**/dashboard/act*", lambda route: route.fulfill(status=413, json={"error": "no"}))
    say(page, "refused")
    page.locator(".unsent button", has_text="Edit").click()
    assert page.input_value("#say") == "refused"
    page.route("**/dashboard/act*", lambda route: route.abort())
    page.click("#send")
    page.locator(".unsent button", has_text="Stop trying").click()
    assert page.input_value("#say") == "refused" and not page.locator(".unsent").count()
    page.click("#sign-out")
    shows(page, "#door", "Sign in")
    assert "refused" not in page.evaluate("JSON.stringify(localStorage)")


def test_stop_and_deny_leave_a_trace_and_a_phone_keeps_approvals_in_sight(site, visit):
    page = visit(PHONE)
    page.tap("#to-chat")
    site.model.script = [call("write", path="a.txt", content="new"), "asked", hang()]
    site.post({"type": "mail", "level": "urgent"})
    shows(page, "#to-overview", "1 approval")
    shows(page, ".asking", "/approve 1")
    page.locator(".asking button", has_text="card").tap()
    page.locator("[data-key=deny-1]").click()
    page.tap("#to-chat")
    shows(page, ".notice", "is denied")
    shows(page, ".under", "Denied")
    assert "/approve" not in page.inner_text("#lines")

    say(page, "think")
    page.tap("#halt")
    shows(page, ".own", "Stopped")
    page.reload()
    shows(page, ".notice", "Stopped turn")
