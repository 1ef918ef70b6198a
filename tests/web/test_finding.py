"""The search, its index, and the lists that the dashboard, the chat and the shell show."""

import re
import sqlite3
from contextlib import closing

import pytest

from benchmarks.store import copy_row
from tests.support.model import call, error, hang
from tests.support.process import until
from tests.support.virtual import DAY, HOUR, MINUTE
from tests.web.test_dashboard import Visitor, visit
from wakeful.runtime.daemon import search_index
from wakeful.store.erasing.forget import Phrase
from wakeful.store.schema import events
from wakeful.store.search.finding import TURN_STATES, Wanted

BODIES = {
    "host": {"type": "alert.disk", "text": "Disk /var/lib/pg_wal on prod-db-03.example.com: 97%"},
    "other-host": {"type": "alert.disk.slow", "text": "Disk on prod-db-04 is full, or 97 nearly"},
    "name": {"type": "mail", "text": "Frau Müller (jmueller) can\u2019t come", "key": "inbox7"},
    "cjk": {"type": "mail", "text": "来週の東京出張について 서울에서"},
    "signs": {"type": "alert", "text": 'rm *.tmp AND say "done" NEAR(x) \0 after'},
    "3f9a7c21": {"type": "ci", "data": {"run": {"path": "C:\\Temp\\out", "number": 48213}}},
}
FOUND = {
    "prod-db-03": "host",
    "PROD-DB": "other-host host",
    "db": "other-host host",
    "/var/lib/pg_wal": "host",
    "pg_w": "host",
    "97%": "host",
    "%": "host",
    "_": "host",
    "full disk": "other-host",
    '"is full"': "other-host",
    '"full is"': "",
    "muller": "name",
    "MÜLL": "name",
    "mueller": "name",
    "can't": "name",
    "inbox7": "name",
    "東京": "cjk",
    "京": "cjk",
    "京東": "",
    "서울": "cjk",
    "*": "signs",
    "*.tmp": "signs",
    "dis*": "",
    "AND": "signs",
    "disk OR mail": "",
    '"': "signs",
    '"done': "signs",
    "NEAR(x) after": "signs",
    '"number": 48213': "3f9a7c21",
    "\u201cis full\u201d": "other-host",
    "9a7c": "3f9a7c21",
    "48213": "3f9a7c21",
    "c:\\temp": "3f9a7c21",
    "zeppelin": "",
}


def index(world):
    while world.do(lambda tx, _: tx.search.catch_up()):
        pass


def log(world, bodies):
    world.emit_all([body | {"level": "log"} for body in bodies])


def ids(world, words="", **filters):
    with world.agent.store.read() as tx:
        return " ".join(one.id for one in tx.search.events(Wanted(words, **filters), None))


def all_pages(owner, **query):
    rows, before = [], ""
    while before is not None:
        page = owner.view("list", before=before, **query)
        rows, before = rows + page["rows"], page["older"]
    return rows


def test_what_is_typed_is_found_as_text_with_the_index_and_without(world):
    log(world.start(), [body | {"id": id} for id, body in BODIES.items()])
    for _ in range(2):
        assert {words: ids(world, words) for words in FOUND} == FOUND
        assert ids(world, type="alert.disk") == "host"
        assert ids(world, type="alert.*") == "other-host host"
        assert ids(world, "97", type="alert") == ""
        index(world)


@pytest.mark.slow
@pytest.mark.parametrize("few", [5000, 3])
def test_filters_and_pages_cover_all_days_and_one_agent(world, monkeypatch, few):
    monkeypatch.setattr("wakeful.store.search.finding._FEW", few)
    owner = visit(world, agents={"scout": {}})
    for day in range(3):
        log(world, [{"type": f"t{n % 2}", "text": f"disk {day}-{n}"} for n in range(14)])
        world.model.script = [call("read", path="logs/disk.txt"), f"day {day}"]
        owner.act("say", text="look")
        if day == 1:
            index(world)
        world.epoch += DAY

    def texts(**query):
        return [row["text"] for row in all_pages(owner, **({"kind": "both"} | query))]

    days = [[f"day {day}", *(f"disk {day}-{n}" for n in range(13, -1, -1))] for day in (2, 1, 0)]
    assert sorted(texts(search="disk")) == sorted(days[0] + days[1] + days[2])
    assert texts(search="disk", kind="inbox") == days[0][1:] + days[1][1:] + days[2][1:]
    assert texts(search="disk", day="2026-06-11", type="t1") == days[1][1::2]
    assert texts(search="disk", day="2026-06-12", state="logged") == days[0][1:]
    assert texts(search="disk", cause="message") == texts(state="done") == [d[0] for d in days]
    assert texts(search="disk", agent="scout") == texts(search="disk", kind="waiting") == []
    for bad in ("state=odd", "cause=odd", "before=nan_1", "turn=x", f"search={'x' * 501}"):
        assert owner.ask("GET", f"/dashboard/list?kind=both&{bad}").status_code == 400, bad


def test_the_index_follows_forgetting_retention_and_new_secrets(world):
    world.start().model.script = [call("read", path="qzxj.txt"), "About qzxj"]
    log(world, [{"type": "a", "id": "fact", "text": "stays\nthe code is qzxj"}])
    log(world, [{"type": "a", "id": id, "text": f"{id} made-up-password"} for id in ("vwkq", "b")])
    world.tell("go")
    index(world)
    store, phrase = world.agent.store, Phrase(["qzxj"])
    assert world.do(lambda tx, _: len(tx.search.turns(Wanted("qzxj.txt"), 5))) == 1
    with store.write() as tx:
        tx.pruning.remove(events, [tx.inbox.get("vwkq").seq])
        for mention in tx.forgetting.find(phrase):
            tx.forgetting.erase(mention, phrase)
    assert ids(world, "made-up-password") == "b"
    world.agent.secrets.save("MY_PASSWORD", "made-up-password")
    world.restart()
    for _ in range(2):
        assert [ids(world, w) for w in ("qzxj", "vwkq", "up-pass", "stays")] == ["", "", "", "fact"]
        assert not world.do(lambda tx, _: tx.search.turns(Wanted("qzxj"), 5))
        index(world)
    if world.agent.settings.store.on_postgres:
        return
    world.agent.store.database.purge_index()
    with closing(sqlite3.connect(world.home / "state.db")) as file:
        for kind in ("event", "turn"):
            table = f"{kind}_terms_index"
            file.execute(f"INSERT INTO {table}({table}) VALUES ('integrity-check')")
            kept = str(file.execute(f"SELECT * FROM {table}_data, {kind}_terms").fetchall())
            assert not re.search("zxj|wkq", kept)


@pytest.mark.slow
def test_a_store_from_before_the_index_is_searched_and_indexed(site):
    site.configure(telegram=False).run("emit", "mail", "Frau Müller", "--level", "log")
    copy_row(site, "events", 2500, id="'copy-' || n", text="'other'")
    with closing(sqlite3.connect(site.home / "state.db")) as file, file:
        triggers = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND sql LIKE '%t_terms%'"
        for (name,) in file.execute(f"{triggers} OR sql LIKE '%TRIGGER%turn_terms%'").fetchall():
            file.execute(f"DROP TRIGGER {name}")
        for table in ("event_terms_index", "turn_terms_index", "event_terms", "turn_terms"):
            file.execute(f"DROP TABLE {table}")
        file.execute("DROP TABLE duties")
        file.execute("ALTER TABLE turns DROP COLUMN given_back")
        file.execute("UPDATE alembic_version SET version_num = '0005'")
    first, second = (site.run("events", "--search", "muller") for _ in range(2))
    assert "Müller" in first.stdout and first.stdout == second.stdout
    assert "Indexing" in first.stderr and not second.stderr


def test_the_daemon_indexes_only_what_is_worth_it(world):
    def behind():
        return world.do(lambda tx, _: tx.search.is_behind())

    world.start()._spawn(search_index.keep_indexing(world.host))
    world.run(10)
    world.tell("hello")
    assert behind()
    log(world, [{"type": "a"}] * 210)
    world.run(30)
    assert not behind()


@pytest.mark.slow
def test_the_chat_searches_and_goes_on_where_it_was_cut(world):
    log(world.start(), [{"type": "a", "id": f"e{n}", "text": f"disk {n}"} for n in range(35)])
    for command in ("/events disk", "/events"):
        seen = []
        while command:
            [answer] = world.tell(command, wait=2)
            seen += re.findall(r"^e\d+", answer, re.MULTILINE)
            command = answer.partition("There are older ones: ")[2]
        assert sorted(seen) == sorted(f"e{n}" for n in range(35))
    assert "no event" in world.tell("/events zeppelin", wait=2)[0]


def test_a_turn_and_an_hour_can_be_read_to_their_ends(world):
    owner = visit(world)
    world.emit_all([{"type": "n", "text": str(n), "level": "normal"} for n in range(35)])
    world.until(world.turns, HOUR, MINUTE)
    turn = owner.view("turn", id=1)
    rest = owner.view("list", kind="inbox", turn=1, before=turn["older_events"])
    assert len(turn["events"]) + len(rest["rows"]) == turn["event_count"] == 35
    assert len(all_pages(owner, kind="inbox", hour=12)) == 35
    assert all_pages(owner, kind="inbox", hour=11) == []
    first = owner.view("list", kind="inbox")
    world.epoch += DAY
    assert len(owner.view("list", kind="inbox", before=first["older"])["rows"]) == 10


@pytest.mark.slow
def test_each_try_keeps_its_events_and_each_event_its_tries(world):
    owner = visit(world)
    world.model.default = lambda request: error(400) if "POISON" in request.text else "ok"
    world.emit("deploy.failed", "POISON", level="urgent")
    world.until(lambda: world.events()[0].state == "set_aside", HOUR, MINUTE)
    world.model.default = "ok"
    owner.act("retry", wait=10 * MINUTE)
    *failed, _ = tries = sorted(turn.id for turn in world.turns())
    assert len(failed) > 1
    for turn in tries:
        assert [row["id"] for row in owner.view("turn", id=turn)["events"]] == [1]
    assert [row["id"] for row in owner.view("event", id=1)["tries"]["rows"]] == failed[::-1]


@pytest.mark.parametrize(
    ("answer", "state", "reason"),
    [
        ("It is done!", "not_done", "it never said it was done"),
        (call("finish", status="blocked", summary="No key"), "not_done", "No key"),
        (call("finish", status="more", summary="Half"), "goes_on", "Half"),
        (call("finish", summary="Made it"), "done", "Made it"),
    ],
)
def test_a_plan_turn_is_done_only_if_its_task_is(world, answer, state, reason):
    owner = visit(world)
    world.model.default = answer
    world.write("PLAN.md", "- [ ] Task\n", wait=10)
    [row] = owner.view("list", kind="turns")["rows"]
    assert row["state"] == state and reason in row["text"]
    assert f": {state.replace('_', ' ')}" in owner.view("turn", id=1)["reasons"][-2]
    picking = [one for one in TURN_STATES if owner.view("list", kind="turns", state=one)["rows"]]
    assert picking == [state]


def test_a_reservation_and_an_estimate_are_named(world):
    owner = Visitor(world.start(telegram=False))
    world.model.script = [hang()]
    owner.act("say", text="hello")
    for part in ("reserved", "estimated"):
        [row] = owner.view("list", kind="turns")["rows"]
        assert row["usd"] == row[f"{part}_usd"] > 0
        assert f" {part})" in str(owner.view("turn", id=1)["reasons"])
        owner.act("stop")


@pytest.mark.slow
def test_the_shell_searches_a_store_through_forgetting_and_a_restore(site):
    def found(*arguments):
        return [one["id"] for one in site.json("events", *arguments)]

    def indexed():
        with closing(sqlite3.connect(site.home / "state.db")) as file:
            return file.execute("SELECT count(terms) FROM event_terms").fetchone()[0]

    site.configure(telegram=False).start()
    bodies = [{"type": f"t{n % 2}", "id": f"e{n}", "text": f"disk {n}"} for n in range(99)]
    site.post([body | {"level": "log"} for body in bodies])
    site.post({"type": "mail", "id": "fact", "text": "Ask Qzxjéwski", "level": "log"})
    until(lambda: indexed() == 100)
    assert found("--search", "qzxjew", "--day", "today") == ["fact"]
    assert found("--search", "qzxjew", "--day", "yesterday") == []
    cut = site.run("events", "--search", "disk", "--type", "t1", "--limit", "47")
    assert found("--type", "t1", "--before", cut.stderr.split()[-1]) == ["e1", "e3"]
    assert "quotes" in site.run("events", "--search", "two", "words", code=2).stderr
    site.kill()
    site.run("backup", str(site.root / "copy.tar.gz"))
    site.run("forget", "Qzxjéwski", "--yes")
    assert found("--search", "qzxjew") == []
    kept = b"".join(path.read_bytes() for path in site.home.glob("state.db*"))
    assert not re.search(b"zxj|xje", kept)
    site.run("restore", str(site.root / "copy.tar.gz"), "--yes")
    assert found("--search", "qzxjew") == ["fact"]
