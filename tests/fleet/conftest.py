import pytest

from tests.fleet.workers import Fleet
from tests.support.programs.temporal import TemporalServer


@pytest.fixture(scope="session")
def temporal():
    """A real server that all tests share. One that stops a server needs `own_fleet`."""
    with TemporalServer() as server:
        yield server


@pytest.fixture
def fleet(site, postgres, temporal):
    fleet = Fleet(site, postgres, temporal)
    yield fleet
    site.close()
    postgres.drop(fleet.url)
    fleet.check_logs()


@pytest.fixture
def own_fleet(site, own_postgres):
    with TemporalServer() as temporal:
        fleet = Fleet(site, own_postgres, temporal)
        yield fleet
        site.close()
        fleet.check_logs()
