"""The script behind `make fleet`, as its user runs it."""

import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest
from dotenv import dotenv_values

from tests.support.process import until

SCRIPT = Path(__file__).parents[2] / "deploy" / "local.py"


@pytest.fixture
def folder():
    # As root, PostgreSQL can then run as nobody, who cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as made:
        Path(made).chmod(0o711)
        yield Path(made).resolve() / "fleet"


@contextmanager
def started(command, site):
    """Yields the script's process and the file with its output. Checks that it leaves nothing."""
    output = site.root / "output"
    with output.open("w") as file:
        script = psutil.Popen(command, env=site.env, stdout=file, stderr=file)
    try:
        until(lambda: "Ctrl-C" in output.read_text() or script.poll() is not None, 120)
        assert script.poll() is None, output.read_text()
        programs = script.children(recursive=True)
        yield script, output
        assert [one for one in programs if one.is_running()] == []
    finally:
        if script.poll() is None:
            script.terminate()
            script.wait()


@pytest.mark.outside
def test_it_answers_stops_whole_and_goes_on_where_it_stopped(site, folder):
    command = [sys.executable, SCRIPT, "--folder", folder, "--port", "0"]
    home = ("--home", str(folder / "home"))
    site.model.default = "Hello from the fleet."

    with started(command, site) as (script, output):
        assert f"WAKEFUL_HOME={folder / 'home'}" in output.read_text()
        sockets = [one for child in script.children() for one in child.net_connections()]
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
        url = dotenv_values(folder / "home" / ".env")["LOCAL_FLEET_DATABASE_URL"]
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(url, password="another")
        second = subprocess.run(command, env=site.env, capture_output=True, text=True)
        assert second.returncode == 1 and "already running" in second.stderr

        model = ("--model", "ollama:test", "--base-url", f"{site.url}/v1")
        site.run("init", "--yes", "--preset", "none", *model, *home)
        # While the workers load the new model's library, `say` only leaves its message.
        until(lambda: site.model.default in site.run("say", "My cat is Mabel.", *home).stdout)
        script.send_signal(signal.SIGINT)
        assert script.wait(120) == 0

    with started(command, site) as (script, output):
        site.run("say", "Who is my cat?", *home)
        assert "Mabel" in site.model.requests[-1].text
        next(one for one in script.children() if "worker" in one.cmdline()).kill()
        assert script.wait(120) == 1
        assert "ended with status -9" in output.read_text()

    assert not site.home.exists(), "the user's own home was touched"
