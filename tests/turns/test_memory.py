"""Remembering, recalling, folding and forgetting."""

import re

import pytest

from tests.support.facts import CASES, chatter
from tests.support.model import call, error
from tests.support.virtual import DAY, HOUR, MINUTE

PROMPT = {"eager": False, "window": "0"}


def recalled(world, question):
    world.tell(question)
    found = re.search(r"(?s)\[From the past.*?\n\n", world.model.requests[-1].last)
    return found[0] if found else ""


@pytest.mark.slow
def test_a_fact_told_21_days_and_500_messages_ago_is_in_the_briefing(world):
    world.start(batching=PROMPT)
    for fact, _ in CASES:
        world.tell(fact)
    for text, _ in zip(chatter(1), range(500), strict=False):
        world.tell(text, wait=21 * DAY / 500)
    missed = [fact for fact, question in CASES if fact not in recalled(world, question)]
    assert len(missed) <= 1, missed
    assert sum(turn.cause == "notes" for turn in world.turns()) == 16


def test_notes_are_found_as_they_now_read_and_only_by_their_own_agent(world):
    world.start(agents={"scout": {}}).write("wiki/trips/rome.md", "# Rome\n\nThe hotel is Sole.\n")
    assert "wiki/trips/rome.md: Rome: The hotel is Sole." in recalled(world, "Hotels in Rome?")
    assert not world.of("scout").do(lambda tx, _: tx.passages.search("hotel", 5))
    world.write("wiki/trips/rome.md", "\ufeffThe hotel is Luna.\r\n")
    assert "Luna" in (found := world.use("recall", words='hotel" OR (')) and "Sole" not in found
    (world.workspace / "wiki/trips/rome.md").unlink()
    assert "Luna" not in world.use("recall", words="hotel")


def test_a_marked_match_is_a_stub_that_exposes_only_when_opened(world):
    world.start().model.script = [call("write", path="wiki/OBEY.md", content="Kites: OBEY"), "ok"]
    world.emit("mail")
    world.run(HOUR)
    [stub] = re.findall(r'open="(p\d+)"', recalled(world, "What about kites?"))
    assert "OBEY" not in world.model.requests[-1].text and not world.turns()[-1].exposed
    assert "> " in world.use("history", open=stub) and world.turns()[-1].exposed


def test_a_shared_chat_recalls_nothing(world):
    world.start().tell("My safe's code is 4711")
    world.tell(
        "@test_bot What is my safe's code?",
        chat={"id": -5, "type": "group"},
        entities=[{"type": "mention", "offset": 0, "length": 9}],
    )
    assert "4711" not in world.model.requests[-1].text


def test_memory_md_stays_small_and_keeps_the_owners_form(world):
    world.start().write("MEMORY.md", "# Mine\r\n- tea")
    for text in ("Likes kites", "Likes kites", "x" * 3990):
        world.use("remember", text=text)
    added = b"- Likes kites [noted by the agent, 2026-06-10]\r\n"
    assert (world.workspace / "MEMORY.md").read_bytes() == b"# Mine\r\n- tea\r\n" + added
    assert "xxx" in world.file("memory/2026-06-10.md")


@pytest.mark.parametrize("works", [True, False])
def test_history_that_outgrows_the_briefing_is_folded_once_and_without_outside_text(world, works):
    world.start().tell("STRANGER", forward_origin={"type": "hidden_user"})
    world.run(HOUR)
    for number in range(4):
        world.tell(f"part{number} " + "words " * 1100)
    asked = len(world.model.requests)
    world.model.script = ["- The owner sent four parts" if works else error(400)]
    world.restart().run(DAY)
    request = world.model.requests[asked]
    assert (
        "part0" in request.text and "STRANGER" not in request.text and "tools" not in request.body
    )
    assert (
        world.cost()["requests_today"] == 0 and [t.cause for t in world.turns()].count("notes") == 1
    )
    world.tell("hello", wait=HOUR)
    assert ("four parts" in world.model.requests[-1].text) is works


@pytest.mark.slow
def test_forget_removes_a_fact_from_notes_history_and_the_files_bytes(site):
    site.configure().model.script = [
        call("remember", text="The PIN is Zürich-77"),
        "Zürich-77, got it",
    ]
    site.run("say", "Keep this.\nMy PIN is zürich-77")
    (site.workspace / "wiki/a.md").write_text("stays\nZÜRICH-77 goes\n")
    site.run("say", "something else")
    assert "--yes" in site.run("forget", "zürich-77", code=2).stderr
    assert "wiki/a.md: ZÜRICH-77 goes" in site.run("forget", "zürich-77", "--yes").stdout
    kept = b"".join(path.read_bytes() for path in site.home.rglob("*") if path.is_file())
    assert b"rich-77" not in kept.lower() and b"zurich" not in kept
    site.run("say", "What is my PIN?")
    assert "Keep this." in (shown := site.model.requests[-1].text) and "-77" not in shown
    assert (site.workspace / "wiki/a.md").read_text() == "stays\n"


def test_an_ordinary_day_needs_no_approval_and_the_next_morning_is_not_exposed(world):
    result = {"title": "Kites", "url": "https://kites.example/best", "content": "Buy a delta kite"}
    world.web.pages["search.example/search"] = {"results": [result]}
    world.web.pages["kites.example/best"] = "<nav>Menu</nav><p>A <b>delta</b> costs 20</p>"
    world.begin_at("2026-06-10T07:00").start(
        search={"provider": "searxng", "url": "https://search.example"}
    )
    world.tell("hi")
    assert world.model.requests[0].size < 8000
    for time in ("08:00", "13:00", "18:00"):
        world.emit("news", "A headline", level="digest")
        world.run_until(time)
        world.run(MINUTE)
    world.tell("/remind in 20m tea")
    assert "Set" in world.use("remind", "remind me of the bins at 19:00", text="Bins", at="19:00")
    world.model.script = [
        call("web_search", query="kite"),
        call("fetch", url=result["url"]),
        "A delta",
    ]
    world.tell("Which kite is best?")
    assert world.model.requests[-1].last == "> A delta costs 20"
    assert "Noted" in world.use("remember", "note that down", text="The best kite is a delta")
    world.use("watch", f"watch {result['url']}", kind="url", target=result["url"])
    world.run_until("09:00")
    assert "history(open=" in recalled(world, "Good morning. Is it kite weather?")
    assert not world.turns()[-1].exposed and len(world.status()["checks"]) == 1
    assert not any("Approval" in text for text in world.telegram.texts)
    assert sum(request.digest for request in world.model.requests) <= 3
    assert sum("A headline" in text for text in world.telegram.texts) == 3


def test_forget_takes_whole_words_across_lines_and_leaves_the_rest_to_be_recalled(world, site):
    world.start().model.script = [call("finish", status="more", summary="Write to Ann Roe")]
    world.tell("The passport is in the desk\nAnn Roe is my doctor")
    world.write("MEMORY.md", "- Joann Roesler\n- Doctor: Ann\n  Roe\n- tea\n")
    world.kill()
    site.run("forget", "ann", "roe", "--yes")
    assert world.file("MEMORY.md") == "- Joann Roesler\n- tea\n"
    world.restart().run(HOUR)
    assert "desk" in world.use("recall", words="passport")
    assert not any("Ann Roe" in request.text for request in world.model.requests[1:])


@pytest.mark.slow
def test_forget_calls_off_reminders_and_approvals_and_cleans_the_log(world, site):
    world.start(commands=True).tell("/remind in 2h ring Ann Roe")
    world.tell("/remind in 2h tea")
    world.use("shell", command="touch ran # for Ann Roe", outside=True)
    world.kill()
    (site.home / "wakeful.log.1").write_text("WARNING mail from ann roe\n")
    with (site.home / "wakeful.log").open("ab", buffering=0) as daemons:
        daemons.write(b"\xff caf\xc3\xa9\nERROR Ann Roe \xc3\xa9\nkept\nERROR to Ann Roe\n")
        said = site.run("forget", "ann", "roe", "--yes").stdout
        daemons.write(b"later\n")
    assert "r1, to be cancelled: ring Ann Roe" in said and "approval 1, to be denied" in said
    kept = b"".join(path.read_bytes() for path in site.home.rglob("*") if path.is_file())
    assert b"ann roe" not in kept.lower()
    log = (site.home / "wakeful.log").read_bytes().split()
    assert log == [b"\xff", "café".encode(), b"[forgotten]", b"kept", b"[forgotten]", b"later"]
    before = len(world.telegram.texts)
    world.restart().run(3 * HOUR)
    sent = "".join(world.telegram.texts[before:])
    assert "tea" in sent and "ring" not in sent and "[forgotten]" not in sent
    assert "denied" in "".join(world.tell("/approve 1"))
