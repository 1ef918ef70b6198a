"""Ubuntu's AppArmor, Docker, macOS and WSL, played by stand-ins on PATH."""

import asyncio
import re
import socket
import sys

import pytest

from tests.support.machines import launchctl
from tests.support.minds import TOOLS, script, with_sandbox
from tests.support.virtual import HOUR, MINUTE
from wakeful.sandbox import backends
from wakeful.sandbox.trial import fault_of_sandbox
from wakeful.sandbox.view import View

slow = pytest.mark.slow
outside = pytest.mark.outside
UID_MAP = "bwrap: setting up uid map: Permission denied"
APPARMOR, DOCKER = "sudo apparmor_parser -r", "--security-opt systempaths=unconfined"
NO_NAMESPACE = (
    "bwrap: No permissions to create a new namespace, likely because the kernel does not allow "
    "non-privileged user namespaces. On e.g. debian this can be enabled with "
    "'sysctl kernel.unprivileged_userns_clone=1'."
)


def program(folder, name, text):
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / "bin" / name).chmod(0o755)
    return f"{folder}/bin:/usr/bin:/bin"


def forbidden(folder, error):
    """Returns a PATH whose bubblewrap fails until the file `forbidden` is removed."""
    (said := folder / "forbidden").write_text(f"{error}\n")
    text = f'[ -e {said} ] && cat {said} >&2 && exit 1\nexec {TOOLS}/bin/bwrap "$@"'
    return program(folder, "bwrap", text)


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (UID_MAP, APPARMOR),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", APPARMOR),
        (NO_NAMESPACE, DOCKER),
        ("bwrap: Creating new namespace failed: Operation not permitted", "sudo sysctl"),
        ("bwrap: Failed to make / slave: Permission denied", DOCKER),
        ("bwrap: Can't mount proc on /newroot/proc: Operation not permitted", DOCKER),
        ("bwrap: something new", "docs/explanation/sandbox.md"),
    ],
)
def test_a_forbidden_bubblewrap_is_told_with_its_error_and_fix(tmp_path, monkeypatch, error, fix):
    monkeypatch.setenv("PATH", forbidden(tmp_path, error))
    trouble = backends.trouble()
    assert error[:80] in trouble and fix in trouble and "on Debian and Ubuntu" not in trouble


@outside
def test_a_waiting_message_is_answered_once_bubblewrap_is_allowed(world, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", forbidden(tmp_path, UID_MAP))
    world.start(mind=script("echo hello", unconfined=False))
    [notice] = world.tell("hi", wait=MINUTE)
    assert UID_MAP in notice and f"{APPARMOR} /etc/apparmor.d/bwrap-userns-restrict" in notice
    (tmp_path / "forbidden").unlink()
    world.run(HOUR)
    assert any("hello" in str(message) for message in world.telegram.sent)


@slow
@outside
def test_doctor_believes_only_a_sandbox_that_confines(site):
    assert "ok   The sandbox works" in with_sandbox(site.configure()).run("doctor").stdout
    site.env["PATH"] = forbidden(site.root, UID_MAP)
    assert APPARMOR in site.run("doctor").stdout
    program(site.root, "bwrap", '[ "$#" -lt 30 ] || { echo "Bad profile" >&2; exit 65; }')
    assert "cannot run in it: Bad profile" in site.run("doctor", code=1).stdout


@slow
@pytest.mark.sqlite
def test_the_trial_finds_each_hole_of_a_sandbox_that_confines_nothing(world, tmp_path, monkeypatch):
    workspace = world.start().agent.workspace
    monkeypatch.setenv("PATH", program(tmp_path, "sandbox-exec", 'shift 2; exec "$@"'))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert asyncio.run(fault_of_sandbox(workspace)) == (
        "a program in it can read Wakeful's store, and can reach the network, "
        "and can inspect other processes"
    )


def profile(tmp_path, monkeypatch, **more):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("HOME", str(tmp_path))
    workspace = tmp_path / ".wakeful/agents/main"
    for folder in (workspace / "wiki/news", tmp_path / "Library/Keychains", tmp_path / "scratch"):
        folder.mkdir(parents=True, exist_ok=True)
    (marked := workspace / "wiki/news/a.md").touch()
    view = View(tmp_path / ".wakeful", workspace, [workspace], [workspace], hidden=[marked])
    openings = backends.Openings(tmp_path / "scratch", [], **more)
    return backends.wrap("sandbox-exec", view, openings)[2]


def test_the_macos_profile_closes_services_processes_and_the_network(tmp_path, monkeypatch):
    rules = profile(tmp_path, monkeypatch, port=4000).splitlines()
    assert rules[:2] == ["(version 1)", "(deny default)"]
    assert all(rule.count("(") == rule.count(")") for rule in rules)
    unfiltered = {rule for rule in rules if rule.startswith("(allow") and rule.count("(") == 1}
    assert unfiltered == {
        f"(allow {what})"
        for what in ("process-exec process-fork", "ipc-posix-sem", "pseudo-tty", "file-read*")
    }
    text = "\n".join(rules)
    prefixes = re.findall(r'sysctl-name-prefix "(.*?)"', text)
    assert prefixes and not "kern.procargs2".startswith(tuple(prefixes))
    assert "(deny process-info*)" in rules and "target others" not in text
    assert not re.search("Keychains|Security|securityd|trustd|pasteboard|launchservices", text)
    assert re.findall(r'remote ip "(.*?)"', text) == ["localhost:4000"]
    assert f'(deny file-write-unlink (literal "{tmp_path}/.wakeful/agents/main/wiki"))' in rules


def test_only_a_login_that_names_the_keychain_opens_it(tmp_path, monkeypatch):
    other = profile(tmp_path, monkeypatch, login=[tmp_path / ".codex"], network=True)
    assert "SecurityServer" not in other and "Keychains" not in other and "trustd" in other
    opened = profile(tmp_path, monkeypatch, login=[keychains := tmp_path / "Library/Keychains"])
    assert "SecurityServer" in opened and f'file-write* (subpath "{keychains}")' in opened


@pytest.mark.parametrize("model", [None, "anthropic:test"])
def test_claude_code_has_the_keychain_or_a_shell_never_both(world, tmp_path, monkeypatch, model):
    words = tmp_path / "words"
    path = program(tmp_path, "sandbox-exec", f'printf "%s\\n" "$@" >> {words}')
    monkeypatch.setenv("PATH", path)
    mind = script("", "claude-code", unconfined=False)
    if model:
        mind |= {"model": model, "api_key_env": "MODEL_KEY", "price": {"input": 1, "output": 5}}
    world.start(mind=mind)
    monkeypatch.setattr(sys, "platform", "darwin")
    world.tell("hi", wait=MINUTE)
    given = words.read_text()
    assert ("SecurityServer" in given, "Bash" in given) == (not model, bool(model))


@pytest.fixture
def mac(site):
    (folder := site.root / "bin").mkdir()
    launchctl.put_in(folder)
    site.env["PATH"] = str(folder)
    yield site
    launchctl.end_job(site.root)


@slow
def test_launchd_install_succeeds_only_with_a_running_daemon(mac):
    install = ("service", "install", "--manager", "launchd")
    (mac.root / "disabled").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        mac.configure(server={"port": (port := taken.getsockname()[1])})
        failed = mac.run(*install, code=1)
    assert "now runs" not in failed.stdout
    assert "did not start" in failed.stderr and str(port) in failed.stderr
    for _ in range(2):
        assert "now runs" in mac.run(*install).stdout
        assert mac.json("status")["running"]


@slow
def test_wsl_is_told_how_to_stay_up_and_doctor_notices_a_dead_service(site):
    site.configure().env["WSL_DISTRO_NAME"] = "Ubuntu"
    no_systemd = "echo 'System has not been booted with systemd as init system' >&2; exit 1"
    site.env["PATH"] = program(site.root, "systemctl", no_systemd)
    refusal = site.run("service", "install", code=1).stderr
    assert all(part in refusal for part in ("othing was installed", "systemd=true", "run --once"))
    program(site.root, "systemctl", "")
    assert "instanceIdleTimeout=-1" in site.run("service", "install").stdout
    said = site.run("doctor", code=1).stdout
    assert "instanceIdleTimeout=-1" in said and "installed, but is not running" in said
