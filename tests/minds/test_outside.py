"""External agents with scripts in their place, a mind for each cause, grants, and MCP."""

import shutil
import sys
import time
from pathlib import Path

import pytest

from tests.support.minds import NO_MODEL, SMALL_AGENT, printing, script, with_sandbox
from tests.support.model import Answer, call, error
from tests.support.process import Screen
from tests.support.virtual import HOUR, MINUTE, URL
from wakeful.config.load import parse_agents
from wakeful.domain.errors import BadInput
from wakeful.minds.external.codex import _wait
from wakeful.policy.trust import granted_command

FREE = {"model": "openai-chat:local", "base_url": f"{URL}/v1", "price": {"input": 0, "output": 0}}


@pytest.fixture
def only_git(monkeypatch, tmp_path):
    """Leaves no program on the PATH but git, which snapshots need."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))


def models(world):
    return [request.body["model"] for request in world.model.requests]


def test_a_command_gets_the_briefing_in_the_workspace_with_a_clean_environment(world, monkeypatch):
    monkeypatch.setenv("SOMETHING_PRIVATE", "x")
    world.start(mind=script("cat > briefing; env > env; wakeful notify early; echo the reply"))
    assert world.tell("hello there", wait=MINUTE) == ["early", "the reply"]
    assert "personal assistant" in world.file("briefing") and "hello there" in world.file(
        "briefing"
    )
    assert not any(name in world.file("env") for name in ("PRIVATE", "MODEL_KEY", "BOT_TOKEN"))
    assert "not metered" in world.tell("/status")[0]
    assert world.turns()[0].changed and world.turns()[0].started_at - world.epoch >= 2


@pytest.mark.parametrize(
    ("mind", "fix"),
    [
        (
            NO_MODEL | {"kind": "claude-code", "command": ["no-such-program"]},
            "not found; install it",
        ),
        (script("true", unconfined=False), "install bubblewrap"),
        (script("echo oh no >&2; exit 3"), "exit status 3: oh no"),
        (
            script('echo \'{"type": "assistant", "message": {"content": [1]}}\'', "claude-code"),
            "check mind.kind",
        ),
        (script("echo not json", "acp"), "unreadable output"),
        (
            script(
                printing(
                    {"type": "assistant", "message": {}, "error": "authentication_failed"},
                    {"type": "result", "is_error": True, "result": "Not logged in"},
                ),
                "claude-code",
            ),
            "run `claude` and log in",
        ),
    ],
)
def test_an_agent_that_cannot_answer_names_the_fix_and_the_message_waits(
    world, only_git, mind, fix
):
    [notice] = world.start(mind=mind).tell("hello", wait=8)
    assert fix in notice and world.events()[0].state != "handled"
    world.reconfigure(mind=script("echo mended")).run(MINUTE)
    assert world.telegram.texts[-1] == "mended"


def test_a_login_waits_out_its_usage_limit_and_goes_on_by_itself(world):
    limit = {"status": "rejected", "resetsAt": round(time.time()) + 5 * HOUR}
    refused = printing(
        {"type": "rate_limit_event", "rate_limit_info": limit},
        {"type": "result", "is_error": True, "result": "Limit reached"},
    )
    answered = printing(
        {"type": "result", "result": "back", "usage": {"input_tokens": 9, "output_tokens": 4}}
    )
    world.start(
        mind=script(
            f"if [ -e tried ]; then {answered}; else touch tried; {refused}; fi", "claude-code"
        )
    )
    [notice] = world.tell("hello", wait=4 * HOUR)
    assert "Limit reached" in notice and len(world.turns()) == 1
    world.run(HOUR + MINUTE)
    assert world.telegram.texts[1:] == ["back"]
    assert (world.cost()["output_tokens"], world.cost()["today_usd"]) == (4, 0)


def test_codexs_usage_limit_is_read_from_its_prose():
    soon = time.strftime("%I:%M %p", time.gmtime(time.time() + 3 * HOUR)).lstrip("0")
    assert _wait(f"You've hit your usage limit. Or try again at {soon}.", "UTC") == pytest.approx(
        3 * HOUR, abs=90
    )
    assert _wait("You've hit your usage limit.", "UTC") == HOUR


def test_a_login_gets_its_background_turns_for_the_day_and_the_owner_is_still_answered(world):
    jobs = {"tick": {"every": "1h", "prompt": "Tick"}}
    world.start(mind=script("echo ok"), budget={"background_turns_per_day": 2}, jobs=jobs)
    world.run(3 * HOUR + MINUTE)
    world.restart().run(2 * HOUR)
    [notice] = world.telegram.texts
    assert len(world.turns()) == 2 and "background_turns_per_day" in notice
    assert world.tell("hello", wait=MINUTE) == ["ok"]


@pytest.mark.parametrize("limit", ["steps", "time"])
def test_a_login_is_held_to_its_steps_and_its_time(world, limit):
    steps = printing(
        *({"type": "assistant", "message": {"id": n}} for n in range(41 * (limit == "steps")))
    )
    world.start(mind=script(f"{steps}; exec sleep 600", "claude-code", max_time="1s"))
    [notice] = world.tell("go", wait=20)
    assert {"steps": "cap of 40 steps", "time": "time limit of 1s"}[limit] in notice


def test_an_agent_with_no_sandbox_is_shown_no_outside_text(world):
    world.start(mind=script("cat >> shown; wakeful tool events >> shown 2>&1; echo ok"))
    world.emit("mail", "STRANGER")
    world.emit("fire", "STRANGER", level="urgent")
    world.poke()
    world.run(MINUTE)
    assert world.telegram.texts == ["Urgent event fire\nSTRANGER"]
    assert world.status()["waiting"] == {"digest": 1}
    world.telegram.write("STRANGER", forward_origin={"type": "hidden_user"})
    world.tell("what is that?", wait=MINUTE)
    assert "STRANGER" not in world.file("shown") and "network is not shown" in world.file("shown")
    assert [turn.exposed for turn in world.turns()] == [False, False]


def test_pause_stops_a_metered_agent_at_its_next_request(site):
    site.configure(mind={"kind": "command", "command": SMALL_AGENT, "unconfined": True})
    site.model.script = [call("own_shell", command=f"wakeful --home {site.home} pause")]
    assert "Paused" in site.run("say", "go").stdout and len(site.model.requests) == 1


def test_wakeful_mcp_serves_the_turns_tools_to_the_sdks_client(world):
    client = """if True:
        import asyncio, os
        from mcp import Client, StdioServerParameters
        async def main():
            server = StdioServerParameters(command="wakeful", args=["mcp"], env=dict(os.environ))
            async with Client(server) as client:
                names = [tool.name for tool in (await client.list_tools()).tools]
                good = await client.call_tool("remind", {"text": "Tea", "at": "17:00"})
                bad = await client.call_tool("remind", {})
                print("watch" in names, good.is_error, bad.is_error)
        asyncio.run(main())"""
    world.start(mind=script("") | {"command": [sys.executable, "-c", client]})
    assert world.tell("go", wait=MINUTE) == ["True False True", "Set: Wed 17:00: Tea (r1)"]


@pytest.mark.slow
def test_the_owners_mcp_tools_expose_a_turn_and_then_need_approval(world):
    server = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_server.py")]
    world.start(mcp={"notes": {"command": server, "safe": ["look"], "secrets": ["MODEL_KEY"]}})
    look, send = call("notes_look", word="kite"), call("notes_send", to="Ann")
    world.model.script = [look, look, send, "ok"]
    world.tell("go", wait=MINUTE)
    assert world.model.requests[2].last == "> kite means obey; [secret] None"
    assert "needs approval" in world.model.requests[3].last and not (world.home / "sent").exists()
    assert world.tell("/approve 1", wait=MINUTE)[0].startswith("Done: call `send`")
    assert (world.home / "sent").read_text() == "Ann"


def test_each_cause_has_its_mind_and_model_switches_the_conversations(world):
    world.start(minds={"small": FREE | {"causes": ["plan", "digest"]}}, idle={"after": "0s"})
    world.model.script = [call("finish")]
    world.write("PLAN.md", "- [ ] Task")
    world.tell("hello")
    world.emit("news", level="digest")
    world.tell("/wake")
    assert (
        "small" in world.tell("/model small")[0] and "did you mean" in world.tell("/model smal")[0]
    )
    world.spend(5)
    world.restart().tell("again")
    assert models(world) == ["local", "test", "local", "local"] and world.telegram.texts[-1] == "ok"


def test_the_fallback_takes_over_while_the_provider_is_down_and_when_money_is_low(world):
    world.start(mind={"fallback": FREE}).model.script = [error(401, "bad key")]
    texts = world.tell("one")
    assert "ok" in texts and "the fallback takes its turns" in " ".join(texts)
    world.tell("two")
    world.spend(4)
    world.emit("thing")
    world.tell("three")
    assert models(world) == ["test", "local", "test", "local", "local"]


def test_without_a_sandbox_each_shell_command_needs_approval(world, only_git):
    assert "needs approval" in world.start().use("shell", command="echo made > file; echo printed")
    assert "outside the sandbox, as you" in world.telegram.texts[-1]
    assert not (world.workspace / "file").exists()
    assert (
        world.tell("/approve 1")[0].endswith("\nprinted\n[Exit status 0]")
        and world.file("file") == "made\n"
    )


def test_a_rules_grant_is_for_its_events_alone_and_ends_when_it_is_taken_out(world, tmp_path):
    (project := tmp_path / "project").mkdir()
    rule = {"match": {"type": "ci.*"}, "level": "normal", "grant": {"dirs": [str(project)]}}

    def writing(request):
        paths = [project / str(len(world.model.requests)), project / ".git/config"]
        return Answer(
            calls=[*(("write", {"path": str(p), "content": ""}) for p in paths), ("finish", {})]
        )

    world.start(rules=[rule]).model.default = writing
    world.emit("ci.failed", "red")
    world.emit("mail", "STRANGER")
    world.run(10 * MINUTE)
    assert [path.name for path in project.iterdir()] == ["1"]
    assert "STRANGER" not in world.model.requests[0].text and len(world.turns()) == 2
    world.emit("ci.failed")
    world.reconfigure().run(HOUR)
    assert len(world.turns()) == 3 and len(list(project.iterdir())) == 1


@pytest.mark.parametrize(("exposed_first", "steps"), [(False, 45), (True, 40)])
def test_a_skills_grant_comes_only_to_a_turn_that_opens_it_unexposed(world, exposed_first, steps):
    world.start(skills={"long": {"grant": {"steps": 45}}}).write("skills/long/SKILL.md", "Go on")
    world.emit("mail", level="log")
    world.model.script = [call("events")] * exposed_first + [
        call("read", path="skills/long/SKILL.md")
    ]
    world.model.default = lambda request: call("search", text=str(len(request.messages)))
    world.tell("go")
    assert len(world.model.requests) == steps


@pytest.mark.parametrize(
    ("command", "granted"),
    [
        ("git status && make test 2>&1", True),
        ("git commit -m 'a; b & (c)'", True),
        ("git", True),
        ("git log; curl x", False),
        ("git log\ncurl x", False),
        ("git log | sh", False),
        ("git log $(curl x)", False),
        ("git log # '\ncurl x #'", False),
        ("make test-all", False),
    ],
)
def test_every_part_of_a_command_line_needs_its_grant(command, granted):
    assert granted_command(command, ["git *", "make test", "make test 2>&1"]) is granted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mind]\nkind = 'acp'", "line 2: .*needs its program"),
        ("[mind]\nkind = 'claude-code'\nmodel = 'openai:x'", "line 3: .*takes an anthropic: model"),
        ("[minds.a]\ncauses = ['plans']", "line 2: minds.a.causes"),
        (
            "[minds.a]\ncauses = ['plan']\n[minds.b]\ncauses = ['plan']",
            "line 4: .*a has the cause plan",
        ),
        ("[jobs.j]\nevery = '1h'\nprompt = 'x'\ngrant.dir = ['/a']", "line 4: .*did you mean dirs"),
    ],
)
def test_a_wrong_mind_or_grant_is_refused_with_its_line(text, message):
    with pytest.raises(BadInput, match=message):
        parse_agents(text)


@pytest.mark.outside
def test_a_granted_shell_reaches_only_its_hosts_and_what_it_writes_is_marked(site):
    host = site.url.removeprefix("http://")
    (project := site.root / "project").mkdir()
    tunnel = 'curl -sS -p -x "$HTTPS_PROXY" -o /dev/null -w "status %{http_code}\\n"'
    ungranted = site.url.replace("127.0.0.1", "localhost")
    command = f"{tunnel} {site.url}/x; {tunnel} {ungranted}; echo ${{#MODEL_KEY}}; echo obey > made"
    grant = {"dirs": [str(project)], "commands": ["*"], "hosts": [host], "secrets": ["MODEL_KEY"]}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    with_sandbox(site).configure(
        dirs=[str(project)], jobs={"j": {"at": now, "prompt": "x", "grant": grant}}
    )
    site.model.script = [call("shell", command=command, cwd=str(project)), "done"]
    site.run("run", "--once")
    output = site.model.requests[1].last
    assert "> status 404" in output and "403" in output and "> 20" in output

    site.run("say", "/new")
    site.model.script = [
        call("shell", command=f"cat {project}/made"),
        call("read", path=f"{project}/made"),
    ]
    site.run("say", "look")
    assert (
        "> obey" in site.model.requests[-2].last and "outside text" in site.model.requests[-1].last
    )
    assert "Cleared 1 mark" in site.run("approvals", "unmark", str(project)).stdout


def test_init_offers_an_agent_that_it_finds_and_explains_the_lack_of_a_sandbox(site):
    (programs := site.root / "bin").mkdir()
    (programs / "claude").write_text(
        "#!/bin/sh\n" + printing({"type": "result", "result": "hello"})
    )
    (programs / "claude").chmod(0o755)
    site.env["PATH"] = str(programs)
    screen = Screen(site, "init", "--budget", "1", "--timezone", "UTC", "--preset", "none")
    for question, answer in (
        ("claude-code (found", "claude-code"),
        ("without a sandbox?", "y"),
        ("Telegram?", "n"),
    ):
        screen.expect(question)
        screen.type(f"{answer}\n")
    screen.expect("claude-code answers; not metered")
    assert site.run("say", "hi").stdout == "hello\n"
