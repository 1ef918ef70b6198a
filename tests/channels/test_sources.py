"""Tests GitHub, feeds, scripts and their polling, and Apprise, the monitor and plugins."""

import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from starlette.responses import Response
from starlette.routing import Route

from tests.support.channels import begin, health, wait
from tests.support.process import until
from tests.support.telegram import refusal
from tests.support.virtual import DAY, HOUR, MINUTE, URL
from wakeful.channels.webhooks import github
from wakeful.config.channels import KINDS
from wakeful.config.load import parse_agents
from wakeful.domain.errors import BadInput
from wakeful.runtime.daemon.liveness import ping_monitor


def test_polled_github_gives_its_webhooks_events_and_asks_conditionally(world, service):
    it = service("github")
    run = {"name": "CI", "head_branch": "main", "status": "completed", "run_attempt": 1}
    it.put("actions/runs", conclusion="failure", **run | {"updated_at": "2026-01-01T00:00:00Z"})
    begin(world, it, mind={"model": None})
    failed = it.put("actions/runs", conclusion="failure", **run)
    pull = {"number": 7, "title": "Fix", "html_url": "https://github.example/7"}
    for login in ("me", "other"):
        asked = {"requested_reviewer": {"login": login}, "issue": pull, "actor": {"login": "ann"}}
        it.put("issues/events", event="review_requested", **asked)
    it.add("look")
    it.put("issues/comments", body="@meh and a@me.example", user={"login": "ann"})
    world.run(HOUR)
    repository = {"repository": {"full_name": "acme/app"}}
    hook = github.event("workflow_run", {"workflow_run": failed} | repository)
    first, *rest = world.events()
    assert {name: getattr(first, name) for name in hook} == hook
    assert [(event.type, event.key) for event in rest] == [
        ("github.pull_request.review_requested", "acme/app#7/review_requested/me"),
        ("github.issue_comment.created", None),
    ]
    assert "(pull_request review_requested by ann for you)" in rest[0].text
    assert {status for _, status in it.polls[-10:]} == {304}


def test_polls_come_each_minute_after_a_message_and_each_quarter_hour_when_idle(world, service):
    it = begin(world, service("github"), telegram=True)

    def gaps(seconds):
        it.polls.clear()
        world.run(seconds)
        times = sorted({round(at - world.epoch) for at, _ in it.polls})
        return {round((later - earlier) / MINUTE) for earlier, later in pairwise(times)}

    assert gaps(HOUR) == {15} and not world.model.requests
    world.tell("hello")
    assert gaps(10 * MINUTE) == {1}
    world.run(HOUR)
    world.emit("work")
    assert gaps(14 * MINUTE) == {5}


def test_a_feeds_first_fetch_is_a_baseline_and_regenerated_ids_are_no_news(world, service):
    it = service("feed")
    for number in range(3):
        it.add(f"Old {number}", pubDate="Mon, 01 Jun 2026 00:00:00 GMT")
    begin(world, it).add("Backup done", description="<p>All <b>well</b></p>", pubDate="1")
    world.run(6 * MINUTE)
    for item in it.items:
        item |= {"guid": f"new-{item['guid']}", "pubDate": "2"}
    world.run(6 * MINUTE)
    [event] = world.events()
    assert (event.level, event.source, event.text) == ("digest", "news", "Backup done\nAll well")
    it.add("Backup done", description="<p>All <b>well</b></p>", pubDate="3")
    world.tell("hello", wait=20 * MINUTE)
    assert len(world.events()) == 2 and it.polls[-1][1] == 304
    assert {round(b[0] - a[0]) for a, b in pairwise(it.polls)} == {300}


def test_a_page_that_is_no_feed_backs_off_and_is_told_once(world, service):
    it = begin(world, service("feed"), telegram=True)
    it.body = "<html>Log in</html>"
    world.run(DAY)
    [notice] = world.telegram.texts
    assert "not RSS or Atom" in notice and len(it.polls) < 120


def test_a_script_has_its_own_secrets_but_none_of_wakefuls(world, service):
    it = service("comms")
    it.write(
        "pager", 'echo "[{\\"body\\": \\"${#ADAPTER_PASSWORD} ${#MODEL_KEY} ${#WAKEFUL_TOKEN}\\"}]"'
    )
    begin(world, it)
    assert (world.events()[0].text, world.events()[0].level) == ("24 0 0", "normal")


def test_output_that_is_not_json_is_kept_and_the_script_is_tried_again(world, service):
    it = begin(world, service("comms"))
    it.write("pager", "echo 'Traceback: precious'")
    assert "not JSON" in wait(world, it, lambda: health(world, it)["error"])
    assert (
        "precious" in world.events()[0].text
        and "precious" in (world.home / "spool/pager.unreadable").read_text()
    )
    it.write("pager", """printf '\\357\\273\\277[{"body": "back"}]'""")
    wait(world, it, lambda: world.events()[-1].text == "back")


@pytest.mark.slow
def test_a_new_script_is_found_and_what_it_prints_after_a_kill_is_not_lost(site, service):
    it = service("comms")
    site.configure(mind={"model": None}).start()
    late = """echo '[{"body": "precious"}]'"""
    it.write(
        "slow", f"[ -e began ] && exit; touch began; until [ -e go ]; do sleep .1; done; {late}"
    )
    until((site.home / "began").exists)
    site.kill()
    site.start()
    (site.home / "go").touch()
    until(lambda: "precious" in str(site.json("events")))


@pytest.mark.slow
def test_apprise_is_a_route_and_an_escalation_step(site):
    got = []

    async def take(request):
        got.append((await request.json())["message"])
        return Response(status_code=500 if len(got) == 1 else 200)

    site.app.router.routes.append(Route("/made-up-topic", take, methods=["POST"]))
    site.configure(
        mind={"model": None},
        secrets={"PHONE": site.url.replace("http", "json") + "/made-up-topic"},
        channels={"apprise": {"phone": {"url_env": "PHONE"}}},
        delivery={"routes": ["apprise:phone"]},
        escalation={"ladder": [{"after": "1s", "channel": "apprise:phone"}]},
    ).start()
    site.run("emit", "vip.call", "see evil.example @everyone")
    until(lambda: len(got) == 3)
    assert any(text.startswith("Reminder") for text in got) and got[0] in got[1:]
    assert "evil[.]example [@]everyone" in got[0] and "made-up-topic" not in site.log


@pytest.mark.real_polls
def test_the_monitor_is_pinged_only_while_the_owner_can_be_answered(world):
    pings = []

    async def take(request):
        pings.append(world.now())
        return Response()

    world.app.router.routes.append(Route("/ping", take))
    world.start(monitor={"url": f"{URL}/ping"})
    world._spawn(ping_monitor(world.host, world.host.client))
    world.run(HOUR - 1)
    assert len(pings) == 60
    world.telegram.faults["sendMessage"] = lambda _: refusal(502)
    world.tell("hello", wait=HOUR)
    assert len(pings) in (75, 76)
    world.telegram.faults.clear()
    world.run(3 * MINUTE)
    assert world.now() - pings[-1] < MINUTE


def test_the_plugins_in_the_manual_work_as_written(world, tmp_path, monkeypatch):
    page = next((Path(__file__).parents[2] / "docs").rglob("plugins.md")).read_text()
    (tmp_path / "my_plugin.py").write_text("".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    (info := tmp_path / "my_plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[wakeful.channels]\nfolder = my_plugin:Folder\n"
        "[wakeful.minds]\nparrot = my_plugin:Parrot\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "in.txt").write_text("hello\n")
    channels = {
        "plugins": {"folder": {"owners": ["me"], "options": {"path": str(tmp_path)}}, "nope": {}}
    }
    world.start(channels=channels, mind={"plugin": "parrot", "model": "parrot:1"}).run(MINUTE)
    assert (tmp_path / "out.txt").read_text() == "hello\n" and world.cost()["requests_today"] == 1
    assert "no installed package has the entry point nope" in str(world.status()["problems"])


BOX = "address = 'a@b.c'\nimap_host = 'h'\nsmtp_host = 'h'"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[channels.mail]\n{BOX}\nowners = ['o@b.c']", "line 5: .*needs authserv_id"),
        (f"[channels.mail]\n{BOX}\nowner = ['o@b.c']", "line 5: .*did you mean owners"),
        ("[channels.slack]\nowners = ['@ann']", "line 2: .*Copy member ID"),
        ("[channels.feeds.a]\nurl = 'http://a'\nevry = '1h'", "line 3: .*did you mean every"),
        ("[channels.github]\nrepos = ['https://github.com/a/b']", "line 2: .*OWNER/NAME"),
        ("[channels.github]\nrepos = ['a/b']\ntaems = []", "line 3: .*did you mean teams"),
        ("[delivery]\nroutes = ['slack:general']", "line 2: .*is not a route"),
        ("[delivery]\nroutes = ['apprise:phone']", "line 2: .*is not a route"),
        ("[channels.slack]\n[agents.b.channels.slack]", "line 2: main has that bot already"),
    ],
)
def test_a_wrong_channel_setting_is_refused_with_its_line(text, message):
    with pytest.raises(BadInput, match=message):
        parse_agents(text)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.settings_class])
def test_a_module_that_holds_its_settings_loads_only_when_asked_and_with_no_library(name):
    program = f"""
import sys
import wakeful.channels.registry
from wakeful.config.channels import KINDS
kind, before = KINDS["{name}"], set(sys.modules)
kind.load(kind.settings_class)
added = set(sys.modules) - before
assert "wakeful.channels." + kind.module in added
packages = set(module.partition(".")[0] for module in added)
assert packages <= sys.stdlib_module_names | set(["wakeful", "pydantic"]), packages
"""
    subprocess.run([sys.executable, "-c", program], check=True)
