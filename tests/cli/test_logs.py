"""`wakeful logs`, and the copy of the log that the daemon keeps for it."""

import pytest

from tests.support.process import until
from tests.support.settings import KEY
from wakeful.cli import logs

pytestmark = pytest.mark.slow


def test_with_no_log_it_says_so_and_creates_nothing(site):
    done = site.run("logs")
    assert "no log yet" in done.stderr and not done.stdout and not site.home.exists()


@pytest.mark.parametrize("options", ["", "--json-logs", "--log-file {0}/other", "--log-file {1}"])
def test_each_line_is_there_once_wherever_the_output_goes(site, options):
    site.configure()
    file = site.home / "wakeful.log"
    daemon = site.spawn("run", *options.format(site.root, file).split())
    until(lambda: file.exists() and "Wakeful is running" in file.read_text())
    site.run("say", "/status")
    daemon.terminate()
    assert daemon.wait(60) == 0
    done = site.run("logs")
    assert done.stdout.count("Wakeful is running") == done.stdout.count("INFO Stopped") == 1
    assert "not running now" in done.stderr and file.stat().st_mode & 0o777 == 0o600


def test_it_shows_why_the_daemon_did_not_start(site):
    site.configure(retention={"days": 0}).run("run", code=2)
    assert "retention.days" in site.run("logs").stdout


def test_the_copy_holds_no_message_for_the_owner(site):
    site.configure(telegram=False).start().run("say", "/remind in 1s feed Rex")
    until(lambda: "feed Rex" in site.log)
    assert "Rex" not in site.run("logs").stdout


def test_a_full_log_is_put_aside_and_still_read(site):
    site.configure(retention={"days": 0})
    (file := site.home / "wakeful.log").write_text("x" * logs.MOST_BYTES + f"\nthe key {KEY}\n")
    site.run("run", code=2)
    assert file.stat().st_size < 1000
    first, second = site.run("logs", "-n", "2").stdout.splitlines()
    assert first == "the key [secret]" and "retention.days" in second
    assert not site.run("logs", "-n", "0").stdout


def test_follow_goes_on_when_the_log_appears_and_is_replaced(site):
    site.configure()
    file = site.home / "wakeful.log"
    with (site.root / "log").open("w") as shown:
        site.spawn("logs", "-f", stdout=shown, stderr=shown)
    until(lambda: "no log yet" in site.log)
    file.write_text(f"one\ntwo {KEY[:9]}")
    until(lambda: "one" in site.log)
    with file.open("a") as more:
        more.write(f"{KEY[9:]}\n")
    file.replace(logs.older(file))
    file.write_text("three\n")
    until(lambda: "three" in site.log)
    assert site.log.splitlines()[1:] == ["one", "two [secret]", "three"]
