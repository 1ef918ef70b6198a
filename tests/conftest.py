import os

import pytest

from tests.support import watches
from tests.support.process import Site
from tests.support.programs.postgres import PostgresServer
from tests.support.virtual import World


def pytest_addoption(parser):
    parser.addoption(
        "--store",
        choices=("sqlite", "postgres"),
        default="sqlite",
        help="with postgres, runs the engine's tests on a real PostgreSQL, and no others",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("store") == "postgres":
        config.hook.pytest_deselected(items=[one for one in items if not _is_for_both(one)])
        items[:] = filter(_is_for_both, items)


def _is_for_both(item):
    """Says whether a test is one of the engine's, which run on both databases."""
    folder = item.path.parent.name
    if folder == "fleet" or any(map(item.get_closest_marker, ("sqlite", "outside"))):
        return False
    if folder in ("store", "promises"):
        return "store_tables" in item.fixturenames
    return "world" in item.fixturenames


@pytest.fixture
def store_tables(request, monkeypatch):
    """The settings that put a home's store on the database that `--store` names."""
    if request.config.getoption("store") == "sqlite":
        return {}
    # On a busy machine, a server that is merely slow must not count as one that is away.
    from wakeful.store.databases.postgres import database, driver

    monkeypatch.setattr(driver, "PROMPT_SECONDS", 60)
    monkeypatch.setattr(driver.Driver, "answer_seconds", 60)
    monkeypatch.setitem(driver._CONNECTION_DEFAULTS, "connect_timeout", 60)
    monkeypatch.setattr(database, "_LET_GO_IF_FROZEN", "")
    return {"store": {"url": request.getfixturevalue("postgres").emptied_store()}}


@pytest.fixture
def world(request, tmp_path, monkeypatch, store_tables):
    # Whatever keys this machine has stay out of the test.
    for name in [name for name in os.environ if not name.startswith("PYTEST")]:
        monkeypatch.delenv(name)
    # Virtual hours would otherwise be spent mostly on empty polls.
    if "real_polls" not in request.keywords:
        monkeypatch.setattr("wakeful.channels.telegram.bot._POLL_SECONDS", 4 * 3600)
    world = World(tmp_path.resolve(), **store_tables)
    watches.watch_files_under_the_write_lock(monkeypatch, world.faults)
    with watches.logged_exceptions(world.faults):
        yield world
    world.kill()
    world.loop.close()


@pytest.fixture
def site(tmp_path, store_tables):
    site = Site(tmp_path.resolve(), **store_tables)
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
