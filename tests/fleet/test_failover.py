"""Three workers and a hundred agents under traffic, while each part of the fleet fails in turn."""

import random
import re
import threading
import time
from collections import Counter

import httpx2
import pytest

from tests.fleet.workers import echo, owner_of
from tests.support.model import Answer
from tests.support.process import until

pytestmark = [pytest.mark.outside, pytest.mark.alone]

AGENTS = 100
# These get a flood of alerts and no message, so that their budgets run out.
FLOODED = ("a1", "a2", "a3")
BUDGET = 0.5
USD_A_TOKEN = 100 / 1e6
FAILOVER_SECONDS = 20


class Traffic(threading.Thread):
    """Writes to the agents' bot, and posts alerts to any worker as a sender that retries would."""

    def __init__(self, fleet):
        super().__init__(daemon=True)
        self.fleet, self.random = fleet, random.Random(20)
        self.written, self.posted = {}, []
        self.enough = threading.Event()
        self._poster = threading.Thread(target=self._post, daemon=True)

    def run(self):
        self._poster.start()
        talking = [name for name in self.fleet.agents if name not in FLOODED]
        self.random.shuffle(talking)
        while not self.enough.wait(0.2):
            word = f"m{len(self.written)}"
            self.written[word] = talking[len(self.written) % len(talking)]
            self.fleet.write(word, self.written[word])
        self._poster.join()

    def _post(self):
        while not self.enough.wait(0.5):
            id, agent = f"e{len(self.posted)}", FLOODED[len(self.posted) % len(FLOODED)]
            event = {"id": id, "agent": agent, "type": "deploy.failed", "text": f"alert-{agent}-"}
            try:
                worker = self.random.choice(self.fleet.workers)
                answer = self.fleet.call(worker, "POST", "/v1/events", json=event, timeout=2)
            except httpx2.TransportError:
                continue
            if answer.status_code == 202:
                self.posted.append(id)

    def caught_up(self):
        """Waits for the answers to all that has been written so far."""
        words = list(self.written)
        until(lambda: set(words) <= answered(self.fleet).keys(), 180)


def answered(fleet):
    texts = " ".join(text for text in fleet.telegram.texts if text.startswith("got"))
    return Counter(re.findall(r"word-(\w+)", texts))


def answer(request):
    if request.background:
        return Answer("NO_REPLY", seconds=0.2, usage=(100, request.limit))
    return Answer(echo(request), seconds=1)


def seconds_to_replace(fleet, worker, lose):
    """Loses a worker, and returns how long it takes until others have taken all that it held."""
    held = f"SELECT agent FROM duties WHERE worker = '{worker.name}'"
    assert len(fleet.sql(held)) > 3
    lose()
    began = time.monotonic()
    while fleet.sql(held) and time.monotonic() - began < 6 * FAILOVER_SECONDS:
        time.sleep(0.25)
    return time.monotonic() - began


def test_every_message_is_answered_once_and_no_budget_is_passed(own_fleet):
    fleet = own_fleet
    mind = {"price": {"input": 0, "output": 100}, "max_output_tokens": 500}
    fleet.configure(AGENTS, mind=mind, budget={"daily_usd": BUDGET}, total={"daily_usd": 200})
    fleet.model.default = answer
    fleet.add(3)
    fleet.at_rest()
    traffic = Traffic(fleet)
    traffic.start()
    until(lambda: len(answered(fleet)) >= 60, 120)

    killed = fleet.holder("listener")
    after_kill = seconds_to_replace(fleet, killed, killed.kill)
    traffic.caught_up()
    frozen = fleet.holder("listener")
    fleet.add()
    after_freeze = seconds_to_replace(fleet, frozen, frozen.freeze)
    traffic.caught_up()
    frozen.thaw()
    until(lambda: "has moved to another worker" in frozen.log)
    traffic.caught_up()
    fleet.postgres.restart(crash=True)
    traffic.caught_up()
    fleet.temporal.stop()
    time.sleep(8)
    fleet.temporal.start()
    until(lambda: all(fleet.is_sound(one) for one in fleet.workers if one is not killed))
    traffic.enough.set()
    traffic.join()
    traffic.caught_up()
    until(lambda: not fleet.sql("SELECT id FROM turns WHERE outcome IS NULL"))
    print(f"{len(traffic.written)} messages; replaced in {after_kill:.1f} and {after_freeze:.1f} s")

    replies = fleet.sql("SELECT agent, text FROM outbox WHERE kind = 'reply'")
    committed = [(word, agent) for agent, text in replies for word in re.findall(r"-(\w+)", text)]
    assert sorted(committed) == sorted(traffic.written.items())
    for word, agent in traffic.written.items():
        assert {one["chat_id"] for one in fleet.answers(word)} == {owner_of(agent)}
    stored = [id for (id,) in fleet.sql("SELECT id FROM events WHERE type = 'deploy.failed'")]
    assert set(traffic.posted) <= set(stored)

    overlapping = """
        SELECT a.id, b.id FROM turns a JOIN turns b USING (agent, lane)
        WHERE a.id < b.id AND b.started_at < a.ended_at
    """
    assert fleet.sql(overlapping) == []
    assert fleet.sql("SELECT id FROM turns WHERE outcome = 'interrupted'")

    for agent in FLOODED:
        its = [one for one in fleet.model.requests if f"alert-{agent}-" in one.text]
        assert BUDGET / 2 < sum(request.limit for request in its) * USD_A_TOKEN <= BUDGET
    assert fleet.sql(f"SELECT agent FROM ledger GROUP BY agent HAVING sum(usd) > {BUDGET}") == []
    assert max(after_kill, after_freeze) < FAILOVER_SECONDS
