"""In real Chromium: the owner misses no alarm, and loses no draft, job or place."""

from tests.support.model import call, hang
from tests.support.process import until
from tests.web.test_acting_browser import ready
from tests.web.test_chat_in_browser import (
    PHONE,
    browser,
    pytestmark,
    say,
    shows,
    store,
    tell,
    visit,
)
from wakeful.domain.messages import Draft, Kind
from wakeful.store import keys

__all__ = ["browser", "pytestmark", "visit"]


def running(site):
    return sorted(turn["id"] for turn in site.json("status")["turns"])


def is_on_screen(page, selector):
    return page.locator(selector).evaluate(
        """(node) => {
            const { x, y, width, height } = node.getBoundingClientRect();
            return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )


def test_each_stop_names_its_turn_and_a_lost_daemon_is_not_thinking(site, visit):
    page = visit(PHONE)
    site.model.script = [hang(), hang(), hang()]
    site.post({"type": "alert", "level": "urgent"})
    until(lambda: len(site.model.requests) == 1)
    page.tap("#to-chat")
    say(page, "first")
    until(lambda: len(site.model.requests) == 2)
    ready(page, "halt").tap()
    shows(page, "#lines", "Stopped turn 2.")
    assert running(site) == [1]
    say(page, "second")
    page.tap("#to-overview")
    page.tap("summary[data-key=stop]")
    page.get_by_role("button", name="Stop turn 1 (urgent)").tap()
    shows(page, "#toast", "Stopped turn 1.")
    assert running(site) == [3]

    page.tap("#to-chat")
    page.locator(".thinking").wait_for()
    page.route("**/dashboard/**", lambda route: route.abort())
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.locator("#trouble").wait_for()
    assert not page.locator(".thinking").is_visible()
    assert page.locator("#top").evaluate("bar => getComputedStyle(bar).opacity") == "1"


def test_what_is_urgent_shows_over_the_drawer_and_stays_in_sight(site, visit):
    page = visit(PHONE)
    page.tap("[data-key=why]")
    site.model.script = [call("notify", text="The shop is down."), ""]
    site.post({"type": "alert", "level": "urgent"})
    page.get_by_role("button", name="Read 1 urgent message").wait_for()
    assert page.title().startswith("(1) Urgent")
    page.tap("[data-key=urgent]")
    shows(page, ".line.pressing", "UrgentThe shop is down.")
    page.wait_for_function("() => !document.title.startsWith('(')")

    with store(site) as tx:
        tx.of("scout").outbox.add(Draft(kind=Kind.RELAY, text="Fire", bypasses_hold=True))
    page.tap("#to-overview")
    page.reload()
    shows(page, "#elsewhere", "scout: 1 urgent")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert page.evaluate("scrollY") > 500 and is_on_screen(page, "#elsewhere a")
    assert page.title().startswith("(1) Urgent")

    page.tap("#to-chat")
    page.select_option("#agents", "scout")
    shows(page, ".line.pressing", "Fire")


def test_a_draft_outlives_what_another_tab_sends(site, visit):
    first = visit(PHONE)
    first.tap("#to-chat")
    first.fill("#say", "half a thought")
    second = first.context.new_page()
    second.goto(first.url)
    shows(second, "#lines", "Nothing has been said")
    say(second, "something else")
    shows(first, "#lines", "something else")
    for page, draft in ((first, "half a thought"), (second, "")):
        page.reload()
        shows(page, "#lines", "something else")
        assert page.input_value("#say") == draft
    first.close()
    third = second.context.new_page()
    third.goto(second.url)
    shows(third, "#lines", "something else")
    assert third.input_value("#say") == "half a thought"


def test_a_repeating_job_says_so_and_cancel_asks_and_a_grant_is_closed(site, visit):
    site.run("say", "/remind every sunday 9am bins")
    site.run("say", "/remind in 2h tea")
    with store(site) as tx:
        tx.state.set(keys.ALWAYS_OPEN, ["/srv/shop"])
    page = visit(PHONE)
    shows(page, "[aria-label=Jobs]", "tea")
    [repeats] = page.locator(".repeats").all_inner_texts()
    assert "Sunday" in repeats
    page.tap("[data-key=ask-cancel-r1]")
    shows(page, ".asks[open]", "All its future runs go")
    assert len(site.json("jobs")) == 2
    ready(page, "cancel-r1").press("Enter")
    shows(page, "#toast", "Cancelled r1")
    # The job's row goes and moves the next button, which rightly ignores a tap at that moment.
    page.locator("[data-key=ask-cancel-r1]").wait_for(state="detached")
    ready(page, "revoke-always-/srv/shop").press("Enter")
    shows(page, "[aria-label=Grants]", "No approval has left a folder open")


def test_a_search_keeps_its_place_and_a_wide_table_its_height(site, visit):
    site.run("say", "How is the weather?")
    cells = ["a", "b", "c", "d", "e", "many words that would wrap " * 3]
    tell(site, "\n".join("|".join(["", *row, ""]) for row in ("ABCDEF", "------", cells)))
    page = visit(PHONE)
    page.fill("#search", "weather")
    shows(page, "#results [data-key=turn-1] q", "How is the weather?")
    page.wait_for_url("**search=weather")
    page.tap("#results [data-key=turn-1]")
    shows(page, "#drawer-title", "Turn 1")
    top = page.evaluate("scrollY")
    page.reload()
    shows(page, "#drawer-title", "Turn 1")
    page.wait_for_function("(top) => top > 0 && scrollY === top", arg=top)
    page.tap("#drawer-close")
    page.wait_for_selector("#results [data-key=turn-1]:focus")
    assert is_on_screen(page, "#results [data-key=turn-1]")

    page.tap("#clear")
    page.tap("#unfold")
    page.select_option("#filter-state", label="Held")
    shows(page, "#results", "No message matches")
    page.tap("#to-chat")
    assert page.locator(".said tr").last.bounding_box()["height"] < 60
