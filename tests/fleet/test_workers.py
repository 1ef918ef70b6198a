"""Workers of a fleet, as real processes on a real PostgreSQL and a real Temporal."""

import time

import pytest

from tests.support.model import Answer, call, hang
from tests.support.process import until

pytestmark = pytest.mark.outside


def test_agents_are_answered_and_then_no_worker_holds_them(fleet):
    fleet.configure(agents=3).add(2)
    fleet.at_rest()
    assert fleet.model.requests == []
    assert fleet.tell("one", "a1")["chat_id"] == 10_001
    assert fleet.site.run("say", "word-two", "--agent", "a2").stdout == "got word-two\n"
    assert fleet.holder("main") is None
    status = fleet.site.json("status")
    assert status["healthy"], status["problems"]
    assert {one["name"] for one in status["workers"]} == {one.name for one in fleet.workers}
    assert sum(one["listeners"] for one in status["workers"]) == 1
    print(fleet.site.run("status").stdout)
    for worker in fleet.workers:
        worker.stop()
        print(worker.log)
    assert not fleet.site.json("status")["running"]
    assert fleet.sql("SELECT agent FROM duties WHERE worker IS NOT NULL") == []
