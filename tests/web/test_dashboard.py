"""The dashboard's routes, /metrics and /healthz, without a browser."""

import asyncio
import re

import httpx2
from prometheus_client import parser
from sqlalchemy import Engine, event

from tests.support.model import Answer, call, hang
from tests.support.settings import KEY
from tests.support.virtual import DAY, HOUR, MINUTE
from wakeful.domain.messages import Draft, Kind
from wakeful.store.erasing.forget import Phrase
from wakeful.web import access
from wakeful.web.api import application

PUBLIC = "https://agent.example"
GUARDED = [
    *(("GET", f"/dashboard/{view}") for view in ("now", "changes", "day", "hour", "list")),
    ("GET", "/dashboard/previews"),
    *(("GET", f"/dashboard/{view}") for view in ("event", "turn", "message", "silence")),
    *(("POST", f"/dashboard/{name}") for name in ("act", "sign-in", "sign-out")),
    ("GET", "/metrics"),
]


class Visitor:
    def __init__(self, world):
        self.world = world
        self.app = application(world.host)
        self.token = world.agent.secrets.get("WAKEFUL_CONTROL_TOKEN")
        self._client = httpx2.AsyncClient(
            transport=httpx2.ASGITransport(self.app), base_url="http://127.0.0.1:7717"
        )

    async def asking(self, method, path, token=None, headers=(), **options):
        token = self.token if token is None else token
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        return await self._client.request(method, path, headers=headers, **options)

    def ask(self, *arguments, **options):
        return self.world.loop.run_until_complete(self.asking(*arguments, **options))

    def view(self, name, **query):
        response = self.ask("GET", f"/dashboard/{name}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def act(self, do, wait=1, **fields):
        response = self.ask("POST", "/dashboard/act", json={"do": do, **fields})
        self.world.run(wait)
        return response.json()

    def sign_in(self, code=None):
        code = code or access.sign_in_url(self.world.agent, 7717).partition("#code=")[2]
        return self.ask("POST", "/dashboard/sign-in", code).json().get("key")

    def admits(self, key):
        return self.ask("GET", "/dashboard/silence", key).status_code == 200

    def periods(self, day=""):
        found = self.view("day", day=day)["periods"]
        return [(p["kind"], round(p["from"] * 24, 1), round(p["to"] * 24, 1)) for p in found]


def visit(world, **tables):
    return Visitor(world.start(telegram=False, **tables))


def test_nothing_is_shown_or_changed_without_the_control_token(world):
    owner = visit(world)
    for token in ("", "wrong", world.agent.secrets.get("WAKEFUL_TOKEN")):
        for method, path in GUARDED:
            assert owner.ask(method, path, token, json={"do": "pause"}).status_code == 401, path
    assert not world.status()["paused"]
    page = owner.ask("GET", "/", "")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    for asset in re.findall(r'"(/assets/[^"]+)"', page.text):
        assert owner.ask("GET", asset, "").status_code == 200
    assert owner.ask("GET", "/assets/routes.py", "").status_code == 404


def test_a_link_signs_in_once_and_its_key_can_be_ended(world):
    owner = visit(world)
    url, late = (access.sign_in_url(world.agent, 7717) for _ in range(2))
    assert url.startswith("http://127.0.0.1:7717/#code=") and owner.token not in url
    code = url.partition("#code=")[2]
    assert not owner.admits(code)
    key = owner.sign_in(code)
    assert owner.admits(key)
    assert not owner.sign_in(code) and not owner.sign_in(key)
    world.run(11 * MINUTE)
    assert not owner.sign_in(late.partition("#code=")[2])

    other = owner.sign_in()
    owner.ask("POST", "/dashboard/sign-out", key)
    assert not owner.admits(key) and owner.admits(other)
    access.sign_out_all(world.agent)
    assert not owner.admits(other)
    key = owner.sign_in()
    world.epoch += 31 * DAY
    assert not owner.admits(key)
    key = owner.sign_in()
    world.agent.secrets.save("WAKEFUL_CONTROL_TOKEN", "a-new-made-up-token")
    assert not owner.admits(key)


def test_other_names_and_origins_are_refused_but_events_come_under_any(world):
    owner = visit(world, server={"public_url": "https://Agent.example:443/"})
    for headers, status in [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:7717"}, 200),
        ({"Host": "agent.example", "Origin": PUBLIC}, 200),
        ({"Origin": PUBLIC}, 200),
        ({"Host": "agent.example", "Origin": "http://agent.example"}, 403),
        ({"Host": "other.example:7717"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://127.0.0.1:8000"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        for path in ("/", "/dashboard/silence", "/metrics"):
            assert owner.ask("GET", path, headers=headers).status_code == status, headers
    proxied = {"Host": "hooks.example", "Origin": "https://other.example"}
    assert owner.ask("POST", "/v1/events", headers=proxied, json={"type": "a"}).status_code == 202
    assert owner.ask("GET", "/healthz", "", proxied).text == "ok\n"


def test_chat_and_controls_take_the_owners_usual_way(world):
    owner = visit(world)
    for _ in range(2):
        owner.act("say", text="hello", id="once")
    owner.act("say", text="/cost")
    chat = owner.view("now")["chat"]
    assert [line["text"][:5] for line in chat] == ["hello", "ok", "/cost", "Today"]
    assert len(world.model.requests) == 1
    owner.act("seen", text=" ".join(str(line["id"]) for line in chat if line.get("unseen")))
    assert world.status()["outbox"]["undelivered"] == 0

    owner.act("sleep", text="2h")
    owner.act("pause")
    assert (now := owner.view("now"))["paused"] and now["sleep"] and not now["next_turn"]
    owner.act("wake")
    owner.act("resume")
    world.model.script = [hang()]
    world.emit("deploy.failed", level="urgent")
    world.until(lambda: world.status()["turns"])
    assert owner.act("stop")["answer"].startswith("Stopped turn")
    [row] = [r for r in owner.view("list", kind="waiting")["rows"] if r["state"] == "set_aside"]
    assert "stopped its turn" in str(owner.view("event", id=row["id"])["reasons"])

    world.model.script = [call("write", path="a.txt", content="new"), "asked"]
    owner.act("retry", wait=MINUTE)
    [approval] = owner.view("now")["pending"]
    assert "a.txt" in approval["wish"]
    owner.act("approve", id=approval["id"], shown=approval["shown"])
    assert world.file("a.txt") == "new"
    assert "answered already" in owner.act("deny", id=approval["id"])["error"]


def test_bad_input_gets_a_reason(world):
    owner = visit(world)
    queries = "turn?id=9 event?id=x message day?day=soon hour?id=24 list?kind=all now?agent=nobody"
    for path in [*queries.split(), "list?kind=inbox&before=x"]:
        response = owner.ask("GET", f"/dashboard/{path}")
        assert (response.status_code, list(response.json())) == (400, ["error"]), path
    for body in (
        b"{",
        b"[]",
        b'{"do": "dance"}',
        b'{"do": "say", "text": " "}',
        rb'{"do": "say", "text": "\ud800"}',
        b'{"do": "sleep", "text": "a while"}',
    ):
        assert owner.ask("POST", "/dashboard/act", content=body).status_code == 400, body
    assert owner.ask("POST", "/dashboard/act", content=b" " * 2_000_001).status_code == 413
    assert owner.view("day", day="9999-12-31")["day"] == "2026-06-10"


def test_the_timeline_keeps_sleeps_pauses_and_quiet_hours_as_they_were(world):
    owner = visit(world)
    owner.act("sleep", text="1h")
    world.emit("mail", level="normal")
    world.run_until("14:00")
    owner.act("pause", text="5h")
    world.run_until("15:00")
    owner.act("resume")
    world.run_until("02:00")
    world.reconfigure(telegram=False, quiet={"hours": "22:00-06:00"})
    world.run_until("09:00")
    owner.act("sleep", wait=HOUR)
    assert owner.periods("2026-06-10") == [("sleep", 12, 13), ("pause", 14, 15), ("quiet", 23, 24)]
    assert owner.periods() == [
        ("quiet", 0, 2),
        ("quiet", 2, 6),
        ("sleep", 9, 10),
        ("quiet", 22, 24),
    ]
    assert owner.periods("2026-06-09") == []
    assert (owner.view("day")["earlier"], owner.view("day")["later"]) == ("2026-06-10", None)
    asleep, idle = (owner.view("hour", day="2026-06-10", id=n)["reasons"] for n in (12, 20))
    assert "Digest events waited: the owner is in sleep mode." in asleep
    assert len(idle) == 1 and "nothing called for one" in idle[0]
    assert len(owner.view("day", day="2026-03-29")["hours"]) == 23


def test_lists_page_through_events_of_one_instant_and_agents_stay_apart(world):
    owner = visit(world, agents={"scout": {}})
    world.emit_all([{"type": "n", "text": str(n), "level": "log"} for n in range(25)])
    texts, before = [], ""
    while before is not None:
        page = owner.view("list", kind="inbox", before=before)
        texts, before = texts + [row["text"] for row in page["rows"]], page["older"]
    assert texts == [str(n) for n in reversed(range(25))]
    assert sum(owner.view("day")["bars"]) == 25
    assert sum(owner.view("day", agent="scout")["bars"]) == 0
    assert owner.ask("GET", "/dashboard/event?id=1&agent=scout").status_code == 400


def test_secrets_are_redacted_even_where_text_is_clipped(world):
    odd = 'made"up\\password'
    owner = visit(world, secrets={"MY_PASSWORD": odd})
    world.emit("leak", f"{'x' * 125}{KEY}", data={KEY: odd}, level="urgent")
    owner.act("say", text=f"my key is {KEY}", wait=2 * MINUTE)
    shown = [owner.view("now"), owner.view("hour", id=12), owner.view("silence")]
    shown += [owner.view(view, id=n) for view in ("event", "turn", "message") for n in (1, 2)]
    assert "[secret]" in str(shown)
    assert KEY[:9] not in str(shown) and "password" not in str(shown)


def test_a_briefing_is_kept_after_the_request_and_can_be_forgotten(world, monkeypatch):
    monkeypatch.setattr("wakeful.store.turns.KEPT_BRIEFINGS", 2)
    owner, kept_at_request = visit(world), []

    def kept(turn):
        with world.agent.store.read() as tx:
            return tx.briefings.of_turn(turn)

    world.model.script = [lambda _: kept_at_request.extend(kept(1)) or Answer("ok", seconds=5)]
    owner.act("say", text=f"my dog is Rex\n{KEY}", wait=2)
    [briefing] = kept(1)
    assert not kept_at_request and world.status()["turns"]
    assert world.model.requests[0].last in briefing and KEY not in briefing
    world.run(5)
    owner.act("say", text="second")
    owner.act("say", text="third")
    assert [len(kept(turn)) for turn in (1, 2, 3)] == [0, 1, 1]
    assert "Rex" in owner.view("turn", id=3)["briefings"][0]
    with world.agent.store.write() as tx:
        for mention in list(tx.forgetting.find(phrase := Phrase(["Rex"]))):
            tx.forgetting.erase(mention, phrase)
    assert "Rex" not in kept(3)[0]


def test_an_open_page_hears_of_changes_and_a_closed_one_leaves_nothing_running(world):
    world.start(telegram=False).run(MINUTE)
    tasks = asyncio.all_tasks(world.loop)

    def beats(events):
        owner = Visitor(world)
        stream = world.loop.create_task(owner.asking("GET", "/dashboard/changes"))
        world.run(5)
        for _ in range(events):
            world.emit(level="log")
        world.run(1)
        owner.app.state.closing.set()
        world.run(1)
        return stream.result().text.count("data:")

    assert (beats(0), beats(20)) == (1, 2)
    assert asyncio.all_tasks(world.loop) == tasks


def test_healthz_says_only_ok_or_not_and_seldom_writes(world, monkeypatch):
    owner, commits = visit(world), []
    assert owner.ask("GET", "/healthz", "").text == "ok\n"
    event.listen(Engine, "commit", count := lambda _: commits.append(1))
    statuses = {owner.ask("GET", "/healthz", "").status_code for _ in range(5)}
    event.remove(Engine, "commit", count)
    assert (statuses, commits) == ({200}, [])
    monkeypatch.setattr("wakeful.web.health._FRESH_SECONDS", 0)
    world.host.agents["main"].engine.failing = True
    response = owner.ask("GET", "/healthz", "")
    assert (response.status_code, response.text) == (503, "not ok\n")


def test_prometheus_can_read_the_metrics(world):
    owner = Visitor(world.start(agents={"scout": {}}, checks={"disk": {"disk": "/"}}))
    owner.act("say", text="hello")
    world.emit(level="digest")
    families = parser.text_string_to_metric_families(owner.ask("GET", "/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}
    assert found["wakeful_spent_today_usd", "main", "message"] == world.cost()["today_usd"] > 0
    assert found["wakeful_requests_today", "scout", "message"] == 0
    assert found["wakeful_events_waiting", "main", "digest"] == 1
    assert found["wakeful_channel_up", "main", "telegram"] == 1
    assert ("wakeful_check_ok", "main", "disk") in found


def test_every_waiting_message_has_its_turn_in_the_chat(world):
    owner, shown = visit(world), set()
    drafts = [Draft(kind=Kind.REMINDER, text=f"r{n}", bypasses_hold=True) for n in range(70)]
    world.do(lambda tx, _: [tx.outbox.add(draft) for draft in drafts])
    before = ""
    while before is not None:
        page = owner.view("chat", before=before)
        shown |= {line["text"] for line in page["lines"] if line["unseen"]}
        owner.act("seen", text=" ".join(str(line["id"]) for line in page["lines"]))
        before = page["older"]
    assert len(shown) == 70 and not world.do(lambda tx, _: tx.outbox.count_undelivered())


def test_a_seen_message_stays_in_the_chat_however_many_a_sleep_holds_after_it(world):
    owner = visit(world)
    world.do(lambda tx, _: tx.outbox.add(Draft(kind=Kind.NOTIFY, text="seen", bypasses_hold=True)))
    owner.act("seen", text="1")
    owner.act("sleep")
    world.do(lambda tx, _: [tx.outbox.add(Draft(kind=Kind.NOTIFY, text="held")) for _ in range(40)])
    world.run(1)
    seen, asleep = (line["text"] for line in owner.view("now")["chat"])
    assert seen == "seen" and "sleep" in asleep


def test_a_button_answers_where_its_chat_command_would_be_silent(world):
    owner = visit(world)
    owner.act("sleep")
    assert owner.act("wake")["answer"] == "Awake."


def test_a_poke_is_answered_with_its_forecast(world):
    assert visit(world).act("poke")["answer"].startswith("Poked. A turn is due now.")


def test_only_commands_with_a_button_are_actions(world):
    assert "should be one of" in visit(world).act("snooze", text="ci")["error"]
