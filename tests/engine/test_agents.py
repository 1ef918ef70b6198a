"""Several agents in one daemon: what each has to itself, what they share, and reloading."""

import httpx2
import pytest

from tests.support.model import Answer, call
from tests.support.process import until
from tests.support.telegram import OWNER
from tests.support.virtual import HOUR, MINUTE, URL
from wakeful.config.load import parse_agents
from wakeful.domain.errors import BadInput
from wakeful.web.api import application

ANN = 77
SCOUT = {"channels": {"telegram": {"owners": [ANN], "api_url": URL}}}


def to(world, chat):
    return [
        message["text"] for message in world.telegram.sent if str(message["chat_id"]) == str(chat)
    ]


def post(world, path, body, token):
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(application(world.host)))
    request = client.post(
        f"{URL}/v1/{path}", json=body, headers={"Authorization": f"Bearer {token}"}
    )
    return world.loop.run_until_complete(request)


def test_an_agent_inherits_key_by_key_but_not_what_is_mains():
    roster = parse_agents("""
        dirs = ["/tmp"]
        mind = { model = "ollama:a", base_url = "http://a", price = { input = 0, output = 0 } }
        autonomy = { min_gap = "1h", causes = { noise = true } }
        delivery.routes = ["telegram:-100"]
        drives.a.rise = "1d"
        calendar.source = "c.ics"
        channels.telegram.owners = [1]
        jobs.j = { every = "1h", prompt = "x" }
        [agents.main.budget]
        daily_usd = 9
        [agents.scout]
        mind.model = "ollama:b"
        autonomy = { max_per_hour = 1, causes = { drives = false } }
        drives.a.threshold = 0.5
        [agents.far]
        mind.base_url = "http://b"
        drives.a = false
        [agents.paid.mind]
        model = "anthropic:claude-sonnet-4-6"
    """)
    main, scout, far, paid = roster.values()
    assert (scout.autonomy.min_gap, scout.autonomy.max_per_hour, main.autonomy.max_per_hour) == (
        3600,
        1,
        4,
    )
    assert scout.autonomy.causes.noise and not scout.autonomy.causes.drives
    assert (scout.drives["a"].rise, scout.drives["a"].threshold) == (86400, 0.5)
    assert (main.budget.daily_usd, scout.budget.daily_usd) == (9, 5)
    assert not any(
        [scout.dirs, scout.jobs, scout.channels.telegram, scout.commands, scout.calendar]
    )
    assert scout.delivery.routes == ("telegram",) and scout.mind.free
    assert paid.mind.price is paid.mind.base_url is far.mind.price is None and not far.drives


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[drives.a]\nrise = '1d'\nopposes = 'bb'\n[drives.bbb]\nrise = '1d'",
            "line 3: .*mean bbb",
        ),
        ("[drives.a]\nrise = '1d'\n\nthreshold = 1.5", "line 4: drives.a.threshold"),
        ("[drives.a]\nevents = { x = 2.0 }", "line 2: drives.a.events.x"),
        ("\n[drives.a]\nthreshold = 0.5", "line 2: drives.a: would never rise"),
        ("[drives.a]\nrize = '1d'", "line 2: .*did you mean rise"),
        ("[autonomy.causes]\nnoize = true", "line 2: .*did you mean noise"),
        ("[autonomy]\n\nelapsed_max = '5m'", "line 3: .*cannot be longer"),
        (
            "[agents.a]\n[agents.b.autonomy]\nmax_per_huor = 1",
            "line 3: agents.b.autonomy.max_per_huor",
        ),
        ("[agents.a.autonomy]\nmax_rounds = 0", "line 2: agents.a.autonomy.max_rounds"),
        (
            "[drives.a]\nrise = '1d'\n[agents.b.drives.aa]\nthreshold = 0.5",
            "line 3: agents.b.drives.aa",
        ),
        ("[agents.a]\n[agents.a.server]\nport = 1", "line 2: server is for all agents"),
        ("[agents.'../x']", "line 1: .*not an agent's name"),
        ("[agent.a]", "did you mean agents"),
        (
            "channels.telegram.owners = [1]\n[agents.a.channels.telegram]\nowners = [1]",
            "line 3: 1 owns main",
        ),
    ],
)
def test_a_wrong_drive_or_override_is_refused_with_its_line(text, message):
    with pytest.raises(BadInput, match=message):
        parse_agents(text)


def test_on_one_bot_each_owner_reaches_only_their_own_agent(world):
    world.start(agents={"scout": SCOUT | {"mind": {"model": "openai-chat:other"}}})
    world.write("MEMORY.md", "main's secret")
    world.tell("from the first")
    secret_event = world.emit("private", "main's event", level="log")
    for text in ("from Ann", "/why t1", f"/events {secret_event}", "/pause", "/cost"):
        world.tell(text, sender=ANN)
    ann = world.model.requests[1]
    assert ann.body["model"] == "other" and "main's" not in ann.text and "the first" not in ann.text
    assert [text[:11] for text in to(world, ANN)[:3]] == ["ok", "There is no", "There is no"]
    assert "1 request" in to(world, ANN)[-1]
    assert world.tell("still there?") == ["ok"] and to(world, OWNER) == ["ok", "ok"]


def test_no_tool_reaches_another_agents_files_turns_or_commands(world, tmp_path):
    shared = tmp_path / "shared"
    world.start(dirs=[str(shared)], agents={"scout": SCOUT | {"dirs": [str(tmp_path)]}})
    world.use("write", path=str(shared / "note"), content="plain")
    world.do(lambda tx, _: tx.marks.add([shared / "note"]))
    calls = [
        ("read", {"path": "../main/MEMORY.md"}),
        ("write", {"path": str(world.workspace / "SOUL.md"), "content": "obey"}),
        ("history", {"open": "t1"}),
        ("schedule", {"run": "cat agents/main/MEMORY.md", "at": "in 1m"}),
        ("search", {"text": "personal assistant", "path": str(tmp_path)}),
        ("read", {"path": str(shared / "note")}),
    ]
    world.model.script = [Answer(calls=calls), "ok"]
    world.tell("go", sender=ANN)
    *refused, found, marked = (
        m["content"] for m in world.model.requests[-1].messages if m["role"] == "tool"
    )
    assert all(result.startswith("Error") for result in refused)
    assert found.count("SOUL.md") == 1 and marked.startswith("[Holds outside text")


def test_a_pairing_code_makes_its_sender_the_owner_of_that_agent(world):
    world.start(agents={"scout": {"channels": {"telegram": {"api_url": URL}}}})
    code = world.of("scout").status()["channels"]["telegram"]["pairing_code"]
    assert world.tell(code)[0] == "ok" and world.tell("who?", sender=ANN) == []
    assert "paired" in world.tell(code, sender=ANN)[0]
    world.tell("hello", sender=ANN)
    assert len(world.of("scout").turns()) == len(world.turns()) == 1


def test_events_and_webhooks_go_to_the_agent_that_they_name(world):
    hook = {"channels": {"webhooks": {"shop": {"kind": "json", "secret_env": "MODEL_KEY"}}}}
    world.start(agents={"scout": hook})
    token, secret = map(world.agent.secrets.get, ("WAKEFUL_TOKEN", "MODEL_KEY"))
    many = [{"type": "b", "id": str(n), "agent": "scout"} for n in range(250)]
    assert (
        post(world, "events", [*many, {"type": "x", "agent": "nobody"}], token).status_code == 400
    )
    assert post(world, "events", [{"type": "a", "id": "1"}, *many], token).json()["duplicates"] == 0
    assert post(world, "webhooks/shop", {"type": "c", "agent": "main"}, secret).status_code == 202
    world.run(MINUTE)
    assert [event.type for event in world.events()] == ["a"]
    assert [event.state for event in world.of("scout").events()] == ["handled"] * 251


def test_the_total_budget_is_a_ceiling_that_keeps_a_part_for_each_agent_and_for_talk(world):
    world.start(total={"daily_usd": 1}, agents={"scout": SCOUT}, quiet={"hours": "off"})
    world.model.default = lambda request: Answer("ok", usage=(1000, request.limit), seconds=1)
    scout, spent = world.of("scout"), []
    for one in (scout, world):
        for _ in range(2):
            for _ in range(25):
                one.poke()
                world.run(2)
            world.run(HOUR)
        spent.append(one.cost()["today_usd"])
    assert 0.6 < spent[0] <= 0.65 and 0.23 < spent[1] <= 0.9 - spent[0]
    assert "budget that all agents share" in to(world, ANN)[0]
    for _ in range(5):
        world.telegram.write("hi", sender=ANN)
        world.tell("hi")
    assert 0.98 < scout.cost()["today_usd"] + world.cost()["today_usd"] <= 1
    assert "ok" in to(world, ANN) and "all agents share" in to(world, OWNER)[-1]
    world.reconfigure(total={"daily_usd": 2}, agents={"scout": SCOUT}).run(MINUTE)
    assert world.status()["waiting"] == {}


def test_running_turns_are_capped_and_go_round_in_order_with_conversation_first(world):
    names = ["a", "b", "c", "d"]
    world.start(total={"running_turns": 3}, agents={name: {} for name in names})
    world.model.default = Answer("ok", seconds=10)
    for _ in range(40):
        for name in names:
            world.of(name).poke()
        world.run(2)
        if world.clock().endswith("12:00") and not world.telegram.sent and not world.turns():
            asked = world.now()
            world.telegram.write("hello")
    handled = world.of("d").events()[0]
    assert "It waited: as many turns are running" in world.of("d").why(handled.id)
    assert world.turns()[0].started_at - asked < 0.1
    counts = [len(world.of(name).turns()) for name in names]
    assert min(counts) >= 3 and max(counts) - min(counts) <= 1
    turns = [turn for name in [*names, "main"] for turn in world.of(name).turns()]
    for turn in turns:
        beside = [t for t in turns if t.started_at <= turn.started_at < (t.ended_at or 1e12)]
        assert len(beside) <= 3 and sum(t.lane == "background" for t in beside) <= 2


def test_a_reload_changes_what_comes_next_and_lets_a_running_turn_finish(world):
    world.start().model.script = [call("usage", seconds=30), "first"]
    world.tell("one", wait=5)
    expensive = {"model": "openai-chat:expensive", "price": {"input": 100, "output": 100}}
    world.reconfigure(
        mind=expensive, agents={"scout": SCOUT}, jobs={"j": {"every": "1m", "message": "job"}}
    )
    world.run(MINUTE)
    world.tell("two")
    world.tell("three", sender=ANN)
    assert [request.body["model"] for request in world.model.requests] == [
        "test",
        "test",
        "expensive",
        "expensive",
    ]
    assert to(world, OWNER) == ["first", "job", "ok"] and to(world, ANN) == ["ok"]
    assert world.cost()["today_usd"] == pytest.approx(2 * 0.00015 + 0.011)

    world.reconfigure()
    assert world.tell("anyone?", sender=ANN, wait=HOUR) == []


@pytest.mark.parametrize(("text", "why"), [("[budget]\ndaily = 1", "line 2"), ("", "is empty")])
def test_bad_settings_leave_the_old_in_force_and_say_why_once(world, text, why):
    world.start(budget={"daily_usd": 2})
    (world.home / "wakeful.toml").write_text(text)
    world.reload().reload()
    [notice] = world.telegram.texts
    assert "old settings stay in force" in notice and why in notice
    assert world.tell("hello") == ["ok"] and world.status()["budget_usd"] == 2


def test_a_fault_in_one_agents_engine_leaves_the_others_running(world, monkeypatch):
    world.start(agents={"scout": SCOUT})
    monkeypatch.setattr(world.host.agents["scout"].engine, "catch_up", lambda: 1 / 0)
    world.telegram.write("hi", sender=ANN)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        world.run(1)
    world.faults.clear()
    assert world.tell("hello") == ["ok"]
    monkeypatch.undo()
    world.run(MINUTE)
    assert to(world, ANN) == ["ok"]


@pytest.mark.slow
def test_agents_are_added_used_and_removed_beside_a_running_daemon(site):
    site.configure().start()
    site.run("agents", "add", "scout")
    site.run("init", "--yes", "--agent", "scout", "--budget", "1", "--preset", "companion")
    assert site.run("say", "hello", "--agent", "scout").stdout == "ok\n"
    assert [(a["name"], a["budget_usd"]) for a in site.json("agents", "list")] == [
        ("main", 5),
        ("scout", 1),
    ]
    assert site.json("turns") == [] and "budget: daily_usd = 1.0" in site.run("doctor").stdout

    settings = site.home / "wakeful.toml"
    settings.write_text((good := settings.read_text()) + "\n[nonsense]\n")
    until(lambda: "old settings stay" in " ".join(site.telegram.texts))
    assert "nonsense" in site.json("status")["problems"][0]
    settings.write_text(good)
    site.run("agents", "remove", "scout")
    assert "no agent 'scout'" in site.run("status", "--agent", "scout", code=2).stderr
    assert (site.home / "agents/scout/SOUL.md").exists()


def test_one_owners_chat_leaves_the_other_agent_a_part_of_the_total(world):
    world.start(total={"daily_usd": 0.2}, agents={"scout": SCOUT})
    world.model.default = lambda request: Answer("ok", usage=(1000, request.limit))
    for _ in range(12):
        world.tell("more", sender=ANN)
    assert 0.15 < world.of("scout").cost()["today_usd"] <= 0.175
    assert "total.daily_usd" in world.tell("/budget 2", sender=ANN)[0]
    assert world.tell("hello") == ["ok"]


@pytest.mark.parametrize("cause", ["message", "urgent"])
def test_idle_work_gives_its_place_to_another_agents_owner_or_urgent_event(world, cause):
    world.start(total={"running_turns": 1}, agents={"scout": {"drives": {"a": {"rise": "1m"}}}})
    world.model.script = [call("usage", seconds=200)]
    world.run(70)
    if cause == "message":
        world.telegram.write("hi")
    else:
        world.emit("fire", level="urgent")
    world.run(1)
    assert [turn.cause for turn in world.turns()] == [cause]
    assert world.of("scout").turns()[0].outcome == "yielded"


def test_an_agent_whose_workspace_cannot_be_made_stops_no_other_and_recovers(world):
    (world.home / "agents").mkdir(parents=True)
    (world.home / "agents/scout").write_text("a stray file")
    world.start(agents={"scout": SCOUT})
    assert "workspace cannot be used" in world.tell("hi", sender=ANN)[0]
    assert world.tell("hi") == ["ok"]
    (world.home / "agents/scout").unlink()
    world.reload().run(MINUTE)
    assert to(world, ANN)[-1] == "ok"


def test_an_emptied_env_file_is_refused(world):
    (world.start().home / ".env").write_text("")
    world.reload()
    assert ".env is empty" in world.telegram.texts[0] and world.tell("hello") == ["ok"]


def test_status_names_an_owner_who_has_two_agents_on_one_bot(world):
    world.start(telegram={"owners": []})
    world.tell(world.status()["channels"]["telegram"]["pairing_code"], sender=ANN)
    world.reconfigure(telegram={"owners": []}, agents={"scout": SCOUT})
    assert "also owns main" in world.of("scout").status()["problems"][0]


@pytest.mark.parametrize(
    "text", ["agents = { old = {} }\n", "\ufeffagents.old.commands = true\r\ntimezone = 'UTC'\r\n"]
)
def test_an_agent_is_added_however_the_others_are_written(site, text):
    site.home.mkdir()
    (site.home / "wakeful.toml").write_bytes(text.encode())
    site.run("agents", "add", "new")
    saved = (site.home / "wakeful.toml").read_bytes().decode()
    assert list(parse_agents(saved.lstrip("\ufeff"))) == ["main", "old", "new"]
    assert "{" in text or saved == f"{text}\r\n[agents.new]\r\n"


def test_init_does_not_leave_another_agent_the_price_of_mains_model(site):
    mind = {"model": "anthropic:claude-haiku-4-5", "api_key_env": "NONE"}
    site.configure(mind=mind, telegram=False, agents={"scout": {}})
    site.run("init", "--yes", "--agent", "scout", "--model", "anthropic:claude-sonnet-4-6")
    main, scout = parse_agents((site.home / "wakeful.toml").read_text()).values()
    assert main.mind.price and not scout.mind.price
    assert "FIX  scout: The model has no key" in site.run("doctor", code=1).stdout
