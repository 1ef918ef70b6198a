import os

import pytest

from tests.support import watches
from tests.support.process import Site
from tests.support.programs.postgres import PostgresServer
from tests.support.virtual import World


@pytest.fixture
def world(request, tmp_path, monkeypatch):
    # Whatever keys this machine has stay out of the test.
    for name in [name for name in os.environ if not name.startswith("PYTEST")]:
        monkeypatch.delenv(name)
    # Virtual hours would otherwise be spent mostly on empty polls.
    if "real_polls" not in request.keywords:
        monkeypatch.setattr("wakeful.channels.telegram.bot._POLL_SECONDS", 4 * 3600)
    world = World(tmp_path.resolve())
    watches.watch_files_under_the_write_lock(monkeypatch, world.faults)
    with watches.logged_exceptions(world.faults):
        yield world
    world.kill()
    world.loop.close()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path.resolve())
    yield site
    site.close()


@pytest.fixture(scope="session")
def postgres():
    """A real server that all tests share. One that stops its server needs `own_postgres`."""
    with PostgresServer() as server:
        yield server


@pytest.fixture
def own_postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty database."""
    url = postgres.new_database()
    yield url
    postgres.drop(url)


@pytest.fixture
def service(request):
    """Makes the stand-in for a channel, for the test's world or site."""
    place, made = request.getfixturevalue("site" if "site" in request.fixturenames else "world"), []

    def make(name):
        from tests.support.channels import stand_in

        made.append(stand_in(name, place))
        return made[-1]

    yield make
    for one in made:
        one.close()


def pytest_sessionfinish(session):
    """With WAKEFUL_NO_SKIPS set, as in CI, a skipped test fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("WAKEFUL_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
