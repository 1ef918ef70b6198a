"""Tests `wakeful import`, and what `doctor` says of skills."""

import hashlib
import json
import os
import sqlite3
import subprocess
import tomllib
from pathlib import Path

import pytest
from dotenv import dotenv_values

from tests.support.process import Screen

KEY, TOKEN = "sk-made-up-key-of-the-peer", "777:made-up-token-of-the-peer"
NANOBOT = Path(__file__).parents[2] / ".tools" / "nanobot" / "bin"
SKILL = "---\nname: notes\ndescription: Keeps notes\n---\nRun sync.sh.\n"


def lay(root, entries):
    for name, content in entries.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def snapshot(root):
    paths = [root, *root.rglob("*")]
    return {p: (p.lstat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in paths}


def settings(site):
    return tomllib.loads((site.home / "wakeful.toml").read_text("utf-8-sig"))


def move(site, source, *options):
    before = snapshot(source)
    said = site.run("import", str(source), *options).stdout
    assert snapshot(source) == before
    assert KEY not in said and TOKEN not in said
    return said


def why(said, what):
    lines = said.partition("Not carried over:")[2].split("\n")
    return next(line for line in lines if what in line)


def nanobot_job(name, enabled=True, **schedule):
    payload = {"kind": "agent_turn", "message": f"Do {name}"}
    return {"id": name, "name": name, "enabled": enabled, "schedule": schedule, "payload": payload}


def nanobot_home(site):
    defaults = {"model": "anthropic/claude-sonnet-4-6", "timezone": "Asia/Tokyo"}
    config = {
        "agents": {"defaults": defaults | {"workspace": "~/desk"}},
        "providers": {"anthropic": {"apiKey": KEY}},
        "channels": {"telegram": {"enabled": True, "token": TOKEN, "allowFrom": ["42|ann", "*"]}},
    }
    jobs = [
        nanobot_job("news", kind="cron", expr="0 9 * * *", tz="Asia/Tokyo"),
        nanobot_job("late", kind="cron", expr="30 22 * * 1-5", tz="UTC"),
        nanobot_job("rent", kind="cron", expr="0 22 31 * *", tz="UTC"),
        nanobot_job("water", kind="every", everyMs=7_200_000),
        nanobot_job("gone", kind="at", atMs=1_000_000),
        nanobot_job("resting", False, kind="every", everyMs=60_000),
        nanobot_job("wrong", kind="cron", expr="99 * * * *", tz="Asia/Tokyo"),
        nanobot_job("torn", kind="every"),
    ]
    desk = {
        "SOUL.md": "\ufeffI am Pip.\r\nBe kind.\r\n",
        "AGENTS.md": "## Mine\nNever push.\n## Reminders\nUse the `cron` tool.\n",
        "HEARTBEAT.md": "Checked often.\n## Active Tasks\n- [ ] Water the fern\n## Done\n- Old\n",
        "memory/MEMORY.md": f"Ann likes tea. Her key is {KEY}",
        "memory/2020-01-01.md": "A note",
        "memory/huge.md": b"x" * 5_000_001,
        "skills/notes/SKILL.md": SKILL,
        "skills/notes/sync.sh": "true",
        "cron/jobs.json": {"jobs": jobs},
        "report.pdf": "",
    }
    desk = lay(site.root / "desk", desk)
    (desk / "skills/notes/sync.sh").chmod(0o755)
    os.utime(desk / "memory/2020-01-01.md", (1e9, 1e9))
    (desk / "memory/out.md").symlink_to(lay(site.root, {"private": "private"}) / "private")
    (desk / "memory/loop").symlink_to(desk / "memory")
    (desk / "memory/keys.md").symlink_to(site.root / "bot/config.json")
    return lay(site.root / "bot", {"config.json": config})


def test_a_nanobot_home_moves_in_once_and_the_owners_changes_stay(site):
    source = nanobot_home(site)
    assert "job news" in move(site, source, "--dry-run")
    assert not site.home.exists()

    said, here = move(site, source), site.workspace
    assert (here / "SOUL.md").read_bytes() == b"I am Pip.\nBe kind.\n"
    assert (here / "AGENTS.md").read_text() == "## Mine\nNever push.\n"
    assert (here / "HEARTBEAT.md").read_text() == "# Checklist\n\n- Water the fern\n"
    assert (here / "MEMORY.md").read_text() == "Ann likes tea. Her key is [secret]\n"
    assert [(p.name, p.stat().st_mtime) for p in (here / "memory").iterdir()] == [
        ("2020-01-01.md", 1e9)
    ]
    assert os.access(here / "skills/notes/sync.sh", os.X_OK)
    made = settings(site)
    assert made["mind"]["model"] == "anthropic:claude-sonnet-4-6"
    assert made["channels"]["telegram"]["owners"] == [42]
    assert {name: job.get("cron") or job["every"] for name, job in made["jobs"].items()} == {
        "news": "0 9 * * *",
        "late": "30 7 * * 2,3,4,5,6",
        "water": "2h",
    }
    env = site.home / ".env"
    assert dotenv_values(env) == {"ANTHROPIC_API_KEY": KEY, "TELEGRAM_BOT_TOKEN": TOKEN}
    assert env.stat().st_mode & 0o777 == 0o600
    assert "Only one program can poll" in said
    for what, reason in {
        "job gone": "passed",
        "job resting": "turned off",
        "job rent": "no single cron line",
        "job wrong": "bad minute",
        "job torn": "cannot be read",
        "huge.md": "5 MB",
        "out.md": "link out",
        "keys.md": "link to settings",
        "memory/loop": "circle",
        "report.pdf": "no counterpart",
        "Telegram user *": "one user's id",
    }.items():
        assert reason in why(said, what)

    (here / "SOUL.md").write_text("Mine now")
    (here / "skills/notes/sync.sh").unlink()
    file = site.home / "wakeful.toml"
    file.write_text(file.read_text().partition("[jobs.water]")[0].replace("0 9 *", "0 8 *"))
    before = snapshot(site.home)
    said = move(site, source)
    assert snapshot(site.home) == before
    assert "yours differs" in why(said, "SOUL.md") and "removed" in why(said, "job water")


def test_openclaw_moves_into_another_agent_from_a_database_that_is_in_use(site):
    mine = '\ufeff# Mine\r\ntimezone = "UTC"\r\nagents = { scout = {} } # two\r\n[mind]\r\n'
    mine += 'model = "anthropic:other"\r\nprice = { input = 0, output = 0 }\r\n'
    lay(site.home, {"wakeful.toml": mine, ".env": "ANTHROPIC_API_KEY=my-own"})
    config = """{ // mine
      agents: {defaults: {model: {primary: 'anthropic/claude-sonnet-4-6'},},},
      channels: {telegram: {botToken: '${BOT}', allowFrom: ['tg:42']}, signal: {enabled: true}},
    }"""
    entries = {"openclaw.json": config, ".env": f"BOT={TOKEN}\nANTHROPIC_API_KEY={KEY}\n"}
    entries |= {"workspace/IDENTITY.md": "Name: Claw", "workspace/SOUL.md": "Dry wit."}
    source = lay(site.root / "claw", entries | {"state/openclaw.sqlite": ""})
    database = sqlite3.connect(source / "state/openclaw.sqlite", isolation_level=None)
    database.executescript("""PRAGMA journal_mode = WAL;
        CREATE TABLE cron_jobs (job_id, payload_kind, job_json, store_key DEFAULT 's',
            agent_id, enabled DEFAULT 1, sort_order);
        CREATE TABLE cron_job_scratch (store_key, job_id, content);
        INSERT INTO cron_job_scratch VALUES ('s', 'beat', '- Read mail\nElse say HEARTBEAT_OK');""")
    for name, schedule, kind in [
        ("brief", {"kind": "cron", "expr": "0 0 7 * * *", "tz": "Asia/Kolkata"}, "agentTurn"),
        ("visa", {"kind": "at", "at": "2099-01-02T03:04:00"}, "systemEvent"),
        ("wipe", {"kind": "every", "everyMs": 60_000}, "command"),
        ("beat", {"kind": "every", "everyMs": 60_000}, "heartbeat"),
    ]:
        job = {"id": name, "name": name, "schedule": schedule}
        row = (name, kind, json.dumps(job | {"payload": {"kind": kind, "text": "Go"}}))
        database.execute("INSERT INTO cron_jobs VALUES (?, ?, ?, 's', NULL, 1, 0)", row)
    said = move(site, source, "--agent", "scout")
    database.close()

    scout, here = settings(site)["agents"]["scout"], site.home / "agents" / "scout"
    assert scout["jobs"] == {
        "brief": {"cron": "30 1 * * *", "prompt": "Go", "silent": False},
        "visa": {"at": "2099-01-02 03:04:00+00:00", "prompt": "Go", "silent": False},
    }
    assert "runs a command" in why(said, "job wipe") and why(said, "channels.signal")
    assert (here / "SOUL.md").read_text() == "Name: Claw\n\nDry wit.\n"
    assert (here / "HEARTBEAT.md").read_text() == "# Checklist\n\n- Read mail\n"
    env = dotenv_values(site.home / ".env")
    assert (env["ANTHROPIC_API_KEY"], env[scout["mind"]["api_key_env"]]) == ("my-own", KEY)
    assert env[scout["channels"]["telegram"]["token_env"]] == TOKEN
    assert scout["mind"]["price"] is False
    text = (site.home / "wakeful.toml").read_bytes().decode()
    assert text.startswith("\ufeff# Mine\r\n") and "# two\r\n" in text


def test_hermes_brings_the_owners_skills_and_no_script(site):
    site.configure(jobs={"mine": {"every": "1h", "message": "Stretch"}})
    before = settings(site)
    hourly = {"schedule": {"kind": "interval", "minutes": 60}, "prompt": "Look"}
    jobs = [
        hourly | {"id": "a", "name": "Daily notes!", "skills": ["notes"], "deliver": "local"},
        hourly | {"id": "b", "name": "probe", "script": "probe.py"},
        hourly | {"id": "c", "name": "thrice", "repeat": {"times": 3}},
        hourly | {"id": "d", "name": "mine"},
    ]
    entries = {
        "config.yaml": "model: anthropic/claude-sonnet-4.6  # mine\n",
        ".env": f"export TELEGRAM_BOT_TOKEN='{TOKEN}'\nTELEGRAM_ALLOWED_USERS=7,8\nOTHER={KEY}\n",
        "memories/USER.md": "Is Ann\n§\nLikes tea",
        "skills/work/notes/SKILL.md": SKILL,
        "skills/art/ascii/SKILL.md": "Stock",
        "skills/.bundled_manifest": f"ascii:{hashlib.md5(b'SKILL.mdStock').hexdigest()}\nnotes:0\n",
        "cron/jobs.json": {"jobs": jobs},
    }
    said = move(site, lay(site.root / "h", entries))
    assert (site.workspace / "USER.md").read_text() == "Is Ann\n\nLikes tea\n"
    assert os.listdir(site.workspace / "skills") == ["notes"]
    job = {"every": "1h", "prompt": "Look", "silent": True, "skill": "notes"}
    assert settings(site) == before | {"jobs": before["jobs"] | {"daily-notes": job}}
    assert TOKEN not in (site.home / ".env").read_text()
    for what in (
        "job probe",
        "job thrice",
        "job mine",
        "OTHER",
        "openrouter:",
        "still to be paired",
    ):
        assert why(said, what)


def bot_with_three_users(site):
    variables = f"TELEGRAM_BOT_TOKEN={TOKEN}\nTELEGRAM_ALLOWED_USERS=7,8,9\n"
    return lay(site.root / "hermes", {"config.yaml": "model: anthropic/x\n", ".env": variables})


def test_several_allowed_users_do_not_become_owners_unasked(site):
    said = move(site, bot_with_three_users(site))
    assert settings(site)["channels"]["telegram"]["owners"] == []
    assert "7, 8, 9" in said and "`owners` under [channels.telegram]" in said


def test_in_a_terminal_it_asks_who_the_owners_are(site):
    source = bot_with_three_users(site)
    terminal = Screen(site, "import", str(source))
    for question, answer in [("Which id is yours?", "8"), ("Make 7", "n"), ("Make 9", "y")]:
        terminal.expect(question)
        terminal.type(f"{answer}\n")
    terminal.expect("Next: wakeful doctor")
    assert settings(site)["channels"]["telegram"]["owners"] == [8, 9]
    assert "Nothing changed." in move(site, source)


def test_alive_replaces_only_untouched_templates_and_its_scripts_stay_behind(site):
    site.run("emit", "hello")
    (site.workspace / "MEMORY.md").write_text("Mine")
    entries = {"soul.md": "I wake.", "memory/MEMORY.md": "Theirs", "comms/mail": "#!/bin/sh"}
    entries[".env"] = "ALIVE_LLM_PROVIDER=ollama\nALIVE_LLM_MODEL=tiny\n"
    said = move(site, lay(site.root / "a", entries))
    assert (site.workspace / "SOUL.md").read_text() == "I wake.\n"
    assert (site.workspace / "MEMORY.md").read_text() == "Mine"
    assert "would run as you" in why(said, "comms") and not (site.home / "comms/mail").exists()
    mind = settings(site)["mind"]
    assert (mind["model"], mind["price"]) == ("ollama:tiny", {"input": 0, "output": 0})


@pytest.mark.parametrize(
    ("entries", "error"),
    [
        ({"config.json": {"editor": "vi"}}, "is not a home of nanobot"),
        ({"config.yaml": f"a: 1\nkey: {KEY}: [", "SOUL.md": ""}, "not valid YAML near line 2"),
    ],
)
def test_what_cannot_be_imported_gets_one_line(site, entries, error):
    said = site.run("import", str(lay(site.root / "other", entries)), code=2).stderr
    assert error in said and said.count("\n") == 1 and KEY not in said
    assert not site.home.exists()


def test_doctor_names_what_each_skill_lacks(site):
    grant = {"commands": ["sh *"], "secrets": ["MODEL_KEY"]}
    site.configure(telegram=False, mind=None, skills={"ready": {"grant": grant}})
    fronts = {
        "ready": 'metadata: {"nanobot":{"requires":{"bins":["sh"],"env":["MODEL_KEY"]}}}',
        "claw": 'description: Use: often\nmetadata:\n  { "openclaw":\n'
        '    { "requires": { "bins": ["no-such"], "anyBins": ["nor-this", "sh"], }, }, }',
        "tenor": "required_environment_variables:\n- name: GIF_KEY\n- {name: X, optional: true}",
        "torn": "metadata: [",
    }
    lay(site.workspace, {f"skills/{n}/SKILL.md": f"---\n{f}\n---\n" for n, f in fronts.items()})
    lines = [line for line in site.run("doctor", code=1).stdout.split("\n") if "e skill " in line]
    expected = [
        "claw needs the program no-such",
        "claw has no grant to run sh",
        'under [skills.tenor], add grant.secrets = ["GIF_KEY"]',
        "tenor needs GIF_KEY",
        "torn needs is unknown",
    ]
    assert all(words in line for words, line in zip(expected, lines, strict=True))


MAKE_NANOBOT_HOME = """
import asyncio, shutil, sys
from pathlib import Path

def offline(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen"):
        raise OSError("offline")
sys.addaudithook(offline)

import nanobot
from nanobot.config.loader import save_config
from nanobot.config.schema import Config
from nanobot.cron.service import CronService
from nanobot.cron.types import CronSchedule
from nanobot.utils.helpers import sync_workspace_templates

url, key, token = sys.argv[1:]
config = Config.model_validate({
    "agents": {"defaults": {"provider": "custom", "model": "test", "timezone": "Asia/Tokyo"}},
    "providers": {"custom": {"apiKey": key, "apiBase": url}},
    "channels": {"telegram": {"enabled": True, "token": token, "allowFrom": ["4242"]}},
})
save_config(config)
workspace = config.workspace_path
sync_workspace_templates(workspace)
shutil.copytree(Path(nanobot.__file__).parent / "skills/summarize", workspace / "skills/summarize")

def add(cron, name, **schedule):
    chat = dict(session_key="telegram:4242", origin_channel="telegram", origin_chat_id="4242")
    return cron.add_job(name, CronSchedule(**schedule), f"Do {name}", **chat).id

async def main():
    cron = CronService(workspace / "cron/jobs.json")
    await cron.start()
    add(cron, "news", kind="cron", expr="0 9 * * 1-5", tz="Asia/Shanghai")
    add(cron, "visa", kind="at", at_ms=4_000_000_000_000)
    cron.enable_job(add(cron, "resting", kind="every", every_ms=60_000), False)
    removed = add(cron, "removed", kind="every", every_ms=60_000)
    cron.stop()
    stopped = CronService(workspace / "cron/jobs.json")
    add(stopped, "water", kind="every", every_ms=7_200_000)
    stopped.remove_job(removed)
asyncio.run(main())
"""


@pytest.mark.outside
def test_a_home_made_by_the_real_nanobot_is_imported_and_answers(site):
    if not (NANOBOT / "nanobot").exists():
        pytest.skip("run `make tools` first")
    (theirs := site.root / "theirs").mkdir()
    command = [NANOBOT / "python", "-c", MAKE_NANOBOT_HOME, f"{site.url}/v1", KEY, TOKEN]
    subprocess.run(command, env={"HOME": str(theirs)}, cwd=theirs, check=True, timeout=120)
    source = theirs / ".nanobot"
    with (source / "workspace/HEARTBEAT.md").open("a") as checklist:
        checklist.write("- Water the fern\n")
    (source / "workspace/memory/MEMORY.md").write_text("Ann likes oolong.")

    said = move(site, source)
    for name in ("SOUL.md", "USER.md", "AGENTS.md"):
        assert "untouched template" in why(said, name)
    assert (site.workspace / "HEARTBEAT.md").read_text() == "# Checklist\n\n- Water the fern\n"
    made = settings(site)
    assert made["jobs"].keys() == {"news", "visa", "water"}
    assert made["jobs"]["news"]["cron"] == "0 10 * * 1-5"
    assert made["channels"]["telegram"]["owners"] == [4242]
    assert "Nothing changed" in move(site, source)

    # Without this, the imported bot would be tried at Telegram itself.
    file = site.home / "wakeful.toml"
    file.write_text(file.read_text().replace("owners =", f'api_url = "{site.url}"\nowners ='))
    site.run("say", "hi")
    assert "Ann likes oolong." in str(site.model.requests)
    assert "summarize needs the program summarize" in site.run("doctor", code=1).stdout
