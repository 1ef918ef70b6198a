"""The dashboard's cards and controls in real Chromium."""

import time

import pytest

from tests.support.browser import chromium
from tests.support.model import call, hang
from tests.support.process import until

pytestmark = pytest.mark.outside

REPORT = "\n".join(f"Line {n} of the report" for n in range(12))
# It presses in the same instant as the page changes, so that no slow machine makes the press late.
PRESS_WHEN = """([sign, there, key]) => {
  const watch = new MutationObserver(() => {
    if (Boolean(document.querySelector(sign)) !== there) return;
    watch.disconnect();
    document.querySelector(`[data-key="${key}"]`).click();
    window.pressed = key;
  });
  window.pressed = null;
  watch.observe(document.body, { subtree: true, childList: true });
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 360, "height": 740})
    page, faults = context.new_page(), []
    page.sent = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda one: "/act?" in one.url and page.sent.append(one.post_data_json))
    yield page
    context.close()
    assert not faults


def enter(site, page, **tables):
    page.goto(site.configure(telegram=False, **tables).start().run("dashboard").stdout.strip())
    page.wait_for_selector("#state h1")


def done(page):
    """Returns the commands that the page has sent, once all that it began is on its way."""
    page.evaluate("fetch('/assets/icon.svg').then(() => null)")
    return [body["do"] for body in page.sent if body["do"] not in ("seen", "say", "learned")]


def ready(page, key):
    button = page.locator(f'[data-key="{key}"]:not([aria-disabled])')
    button.wait_for()
    return button


def shows(page, where, text):
    page.locator(where).filter(has_text=text).first.wait_for(state="attached")


def ask(site, page, number):
    command = f"touch {site.root}/ran-{number}"
    site.model.script = [
        call("write", path=f"report-{number}.md", content=REPORT),
        call("shell", command=command, outside=True),
        "",
    ]
    site.post({"type": f"alert.{number}", "level": "urgent"})
    page.wait_for_selector(f"[data-key=approve-{number}]")


def middle(button):
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}


def tap(page, place, at):
    """Taps with the time `at` on the event, however late the machine delivers it."""
    session = page.context.new_cdp_session(page)
    for kind in ("mousePressed", "mouseReleased"):
        event = {"type": kind, "button": "left", "clickCount": 1, "timestamp": at, **place}
        session.send("Input.dispatchMouseEvent", event)


def refused(page, key):
    page.wait_for_function("key => window.pressed === key", arg=key)
    shows(page, "#toast", "nothing was done")


def test_only_the_card_that_was_read_is_approved(site, page):
    enter(site, page)
    ask(site, page, 1)
    page.evaluate(PRESS_WHEN, ["[data-key=approve-2]", True, "approve-2"])
    ask(site, page, 2)
    refused(page, "approve-2")

    card = page.locator(".card").first
    text = card.inner_text()
    order = ["May I do these 2 things", "alert.1", "report-1.md", "outside", "ran-1", "Line 11"]
    assert [text.index(one) for one in order] == sorted(text.index(one) for one in order)
    assert card.locator(".answers button").all_inner_texts() == ["This task", "No"]
    assert page.locator("html").evaluate("box => box.scrollWidth <= box.clientWidth")

    place, at = middle(ready(page, "approve-1")), time.time()
    tap(page, place, at)
    page.wait_for_selector("[data-key=approve-1]", state="detached")
    below = "({x, y}) => document.elementFromPoint(x, y).dataset.key"
    assert page.evaluate(below, place) == "approve-2"
    tap(page, place, at + 0.25)
    until((site.root / "ran-1").exists)
    assert done(page) == ["approve"] and not (site.root / "ran-2").exists()

    # The card above is answered elsewhere, and the next one slides into its place.
    until(lambda: not site.json("status")["turns"])
    ask(site, page, 3)
    ready(page, "approve-3")
    page.evaluate(PRESS_WHEN, ["[data-key=approve-2]", False, "approve-3"])
    site.run("approvals", "deny", "2")
    refused(page, "approve-3")
    assert done(page) == ["approve"]
    ready(page, "approve-3").click()
    until((site.root / "ran-3").exists)


def test_a_control_acts_once_and_not_on_a_meaning_that_it_has_just_been_given(site, page):
    enter(site, page)
    page.evaluate(PRESS_WHEN, ["button[data-key=pause]", True, "pause"])
    site.run("pause")
    refused(page, "pause")
    ready(page, "pause").press("Enter")

    # Enter chooses a pause and is held down, while the focus passes to Resume.
    page.press("summary[data-key=pause]", "Enter")
    ready(page, "pause-0").focus()
    page.keyboard.down("Enter")
    page.wait_for_selector("button[data-key=pause]:focus:not([aria-disabled])")
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    assert done(page) == ["resume", "pause"]

    # The second tap comes when the first has been answered, and the button is ready again.
    place, at = middle(ready(page, "poke")), time.time()
    tap(page, place, at)
    shows(page, "#toast", "Poked")
    ready(page, "poke")
    tap(page, place, at + 0.25)
    assert done(page) == ["resume", "pause", "poke"]

    # The first tap lands on the drawer, and the second on what that had covered.
    place = middle(ready(page, "pause"))
    page.locator("[data-key=why]").press("Enter")
    page.wait_for_selector("dialog[open]")
    tap(page, place, at := time.time())
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog[open]", state="detached")
    tap(page, place, at + 0.25)
    assert done(page) == ["resume", "pause", "poke"]

    limit = site.json("status")["budget_usd"]
    page.click("[data-key=top-up]")
    page.get_by_role("button", name="Add $2.00 for today").click()
    shows(page, "#money", f"of ${limit + 2:.2f}")


def test_what_is_wrong_comes_first_and_jobs_can_be_run_or_cancelled(site, page):
    checks = {f"a{n}": {"run": "true", "every": "1d"} for n in range(5)}
    checks |= {f"z{n}": {"run": "false", "every": "1d"} for n in range(6)}
    site.model.default = "I had a look."
    enter(site, page, checks=checks, jobs={"report": {"every": "7d", "message": "All is well"}})
    year = time.gmtime().tm_year + 2
    for text in (f"{year}-03-04 09:15 passport", "in 2h tea", "in 3h bins"):
        site.run("say", f"/remind {text}")
    listed = page.locator("[aria-label=Checks] > ul .name")
    until(lambda: listed.all_text_contents() == [f"z{n}" for n in range(6)])
    shows(page, "[aria-label=Jobs] li", "bins")
    far = page.locator("[aria-label=Jobs] li", has_text="passport").inner_text()
    assert "4 Mar" in far and "09:15" in far

    page.click("[data-key=ask-cancel-r3]")
    ready(page, "cancel-r3")
    page.evaluate(PRESS_WHEN, ["[data-key=cancel-r2]", False, "cancel-r3"])
    page.evaluate("scrollTo(0, 0)")
    site.run("jobs", "cancel", "r2")
    refused(page, "cancel-r3")
    ready(page, "cancel-r3").click()
    shows(page, "#toast", "Cancelled r3: bins")
    assert not page.locator("[data-key=cancel-report]").count()
    ready(page, "run-report").click()
    shows(page, "#lines", "All is well")
    assert done(page) == ["cancel", "run"]


def test_a_failing_task_says_why_and_stop_waits_as_it_comes_alive(site, page):
    site.model.default = "I had a look."
    site.workspace.mkdir(parents=True, exist_ok=True)
    (site.workspace / "PLAN.md").write_text("- [ ] Tidy up\n")
    enter(site, page, idle={"after": "0"})
    shows(page, "[aria-label=Plan]", "It never said it was done: I had a look. Next try")
    page.locator("[aria-label=Plan]").get_by_text("Why?").click()
    shows(page, "dialog", "Turn 1")
    page.click("#drawer-close")

    page.wait_for_selector("[data-key=stop]:disabled")
    page.evaluate(PRESS_WHEN, ["[data-key=stop]:enabled", True, "stop"])
    site.model.script = [hang()]
    site.post({"type": "alert", "level": "urgent"})
    refused(page, "stop")
    ready(page, "stop").click()
    shows(page, "#toast", "Stopped turn 2")


def test_a_turn_is_undone_and_an_event_is_taught_from_the_drawer(site, page):
    enter(site, page)
    site.model.script = [call("write", path="wiki/note.md", content="<b>A note</b>"), "ok"]
    site.run("say", "note it")
    site.post({"type": "build.done", "text": "nightly build", "level": "log"})
    page.click("#activity [data-key=turn-1]")
    page.click("[data-key=diff]")
    shows(page, "dialog .added", "+<b>A note</b>")
    page.evaluate(PRESS_WHEN, ["[data-key=undo]", True, "undo"])
    page.click("[data-key=preview-undo]")
    shows(page, "dialog .answer", "nothing was done")
    assert (site.workspace / "wiki/note.md").exists()
    ready(page, "undo").click()
    shows(page, "dialog .answer", "Undid turn 1")
    assert not (site.workspace / "wiki/note.md").exists()
    page.click("#drawer-close")

    page.click("[data-key=list-inbox]")
    page.locator("#activity .row", has_text="nightly build").click()
    ready(page, "less").click()
    shows(page, "dialog .answer", "Events like")
    page.click("[data-key=learned-here]")
    shows(page, "dialog .learned", "You asked for less like")
    page.click("[data-key=rule]")
    page.fill("[data-key=rule-words]", "nightly")
    page.select_option("[data-key=rule-level]", "urgent")
    ready(page, "add-rule").click()
    shows(page, "dialog .answer", "Added rule 1")
    rule = site.json("rules")[0]
    assert (rule["match"], rule["level"]) == ({"type": "build.done", "words": "nightly"}, "urgent")
    page.reload()
    shows(page, "dialog .made", "nightly")
    ready(page, "remove-rule-0").click()
    shows(page, "dialog .answer", "Removed rule 1")
    page.wait_for_selector("dialog .made", state="detached")
