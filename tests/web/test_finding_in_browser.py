"""Searching, paging and the address, in real Chromium."""

from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.browser import chromium, served
from tests.support.model import hang
from tests.support.virtual import DAY, HOUR, MINUTE, World
from tests.web.test_browser import focused, shows
from tests.web.test_dashboard import Visitor
from wakeful.web.access import sign_in_url

pytestmark = pytest.mark.outside
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Four days. It comes before the browser, as Playwright then takes this thread's event loop."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.environ", {})
        world = World(tmp_path_factory.mktemp("finding").resolve()).start(telegram=False)
        world.emit("mail", "Frau Müller asks about prod-db-03", level="log")
        world.run(3 * DAY)
        world.restart(down=2 * HOUR)
        world.emit_all(
            [{"type": "ci", "text": f"Build {n}.", "level": "normal"} for n in range(75)]
        )
        world.until(world.turns, HOUR, MINUTE)
        world.model.script = [hang()]
        owner = Visitor(world)
        owner.act("say", text="hello")
        owner.act("stop")
        world.model.default = "All done!"
        world.write("PLAN.md", "- [ ] Renew the certificate\n")
        world.until(lambda: any(turn.cause == "plan" for turn in world.turns()), HOUR, MINUTE)
    with served(world) as url:
        world.origin = url.partition("#")[0]
        yield world
    world.kill()


@pytest.fixture(scope="module")
def browser(played):
    with chromium() as browser:
        yield browser


def link(played):
    return sign_in_url(played.agent, int(played.origin.rpartition(":")[2].strip("/")))


@pytest.fixture
def page(played, browser):
    with closing(browser.new_context(timezone_id="Pacific/Auckland")) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(link(played))
        shows(page, "#results", "Events")
        yield page
    assert not faults


def hold(page, view):
    """Keeps back the requests for a view, and returns the list that they gather in."""
    held = []
    page.route(f"**/dashboard/{view}?*", lambda route: held.append(route))
    return held


def release(page, view, held):
    for route in reversed(held[:]):
        route.continue_()
    held.clear()
    page.unroute(f"**/dashboard/{view}?*")


def test_a_search_and_what_it_opens_survive_a_reload_and_back_retraces_them(page):
    page.focus("#search")
    page.keyboard.type("muller db-03")
    shows(page, "#results", "10 Jun, 12:00")
    assert focused(page) == "search"
    page.click("#unfold")
    page.select_option("#filter-state", "set_aside")
    shows(page, "#results", "No event or turn matches on any day")
    page.go_back()
    page.click("#results [data-key=event-1]")
    shows(page, "dialog", "Frau Müller")
    page.reload()
    shows(page, "dialog", "Frau Müller")
    assert page.input_value("#search") == "muller db-03"
    page.go_back()
    page.locator("dialog").wait_for(state="hidden")
    page.click("#clear")
    shows(page, "#results", "Conversation")
    assert "#" not in page.url


def test_the_place_outlasts_signing_in_by_link_or_token_and_the_skip_link(played, page):
    address = f"{played.origin}#day=2026-06-10&list=inbox&open=hour&id=12&of=2026-06-10"
    token = played.agent.secrets.get("WAKEFUL_CONTROL_TOKEN")
    for with_link in (True, False):
        page.evaluate("localStorage.clear()")
        page.goto("about:blank")
        page.goto(address)
        shows(page, "#door", "Sign in")
        if with_link:
            page.goto(link(played))
        else:
            page.fill("#token", token)
            page.keyboard.press("Enter")
        shows(page, "dialog", "Frau Müller")
        assert page.url == address
    page.keyboard.press("Escape")
    page.locator("dialog").wait_for(state="hidden")
    page.press("#skip", "Enter")
    assert focused(page) == "say" and page.url == f"{played.origin}#day=2026-06-10&list=inbox"
    page.goto(f"{played.origin}#day=soon&list=constructor&open=toString&state=odd")
    shows(page, "#results", "State is one of")
    shows(page, "#day h2", "Today")


def test_quick_clicks_all_count_and_the_wait_shows(page):
    page.click("[data-key=list-inbox]")
    shows(page, "#results", "Build 74.")
    held = hold(page, "list")
    for _ in range(3):
        page.click("[data-key=Older]")
    page.locator("#results[aria-busy]").wait_for()
    release(page, "list", held)
    shows(page, "#results", "Build 40.")
    page.click("[data-key=Newer]")
    shows(page, "#results", "Build 50.")

    held = hold(page, "day")
    for _ in range(3):
        page.click("[data-key=earlier]")
    page.locator("#day[aria-busy]").wait_for()
    release(page, "day", held)
    shows(page, "#day:not([aria-busy]) h2", "Wednesday 10 June")

    held = hold(page, "event")
    page.click("[data-key=event-1]")
    shows(page, "dialog", "Loading")
    page.click("#drawer-close")
    page.click("[data-key=hour-3]")
    shows(page, "#drawer-title", "03:00")
    with page.expect_response("**/dashboard/event?*"):
        release(page, "event", held)
    assert "03:00" in page.inner_text("#drawer-title")


def test_a_list_that_is_paged_at_midnight_keeps_its_day(played, page):
    page.click("[data-key=list-inbox]")
    shows(page, "#results", "Build 74.")
    agent = played.host.agents["main"].agent
    store = agent.store
    agent.store = replace(store, clock=lambda: store.clock() + DAY)
    try:
        page.click("[data-key=Older]")
        shows(page, "#results", "Build 60.")
        shows(page, "#day h2", "Saturday 13 June")
    finally:
        agent.store = store


def test_on_a_phone_an_hour_is_easy_to_tap_and_no_list_ends_unsaid(page):
    page.set_viewport_size(PHONE)
    shows(page, "[data-key=turn-2]", "stopped")
    shows(page, "[data-key=turn-2]", "estimated")
    shows(page, "[data-key=turn-3] .alarm", "not done")
    shows(page, "[data-key=turn-3]", "never said it was done")
    box = page.locator("[data-key=hour-14]").bounding_box()
    assert min(box["width"], box["height"]) >= 44
    assert page.locator("html").evaluate("box => box.scrollWidth <= box.clientWidth")
    page.click("[data-key=hour-14]")
    for title in ("Inbox, the latest 30", "Its 75 events, the latest 30"):
        shows(page, "dialog h3", title)
        page.click("[data-key=Older-inbox]")
        shows(page, "dialog h3", "30 older")
        page.click("[data-key=Older-inbox]")
        shows(page, "dialog", "Build 0.")
        if title.startswith("Inbox"):
            page.click("dialog [data-key=turn-1]")
    for _ in range(3):
        page.click("#drawer-back")
    shows(page, "#drawer-title", "14:00 to 15:00")


def test_downtime_is_drawn_where_it_was(page):
    def with_downtime(route):
        route.fulfill(json=route.fetch().json() | {"down": [{"start": 0.25, "end": 0.5}]})

    page.route("**/dashboard/day?*", with_downtime)
    page.reload()
    shows(page, ".period.down", "Not running")
    down, plot = (page.locator(one).bounding_box() for one in (".period.down", ".plot"))
    assert down["x"] - plot["x"] == pytest.approx(plot["width"] / 4, abs=1)
    assert down["width"] == pytest.approx(plot["width"] / 4, abs=1)
    page.unroute_all(behavior="ignoreErrors")
