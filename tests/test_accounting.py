"""Seeded hours of bursts, duplicates, outages and crashes, after which nothing is missing."""

import random
import re

import pytest

from tests.support.model import Answer, error
from tests.support.telegram import refusal
from tests.support.virtual import HOUR


@pytest.mark.parametrize("seed", range(3))
def test_every_message_is_answered_and_every_event_accounted_for(world, seed):
    dice = random.Random(seed)

    def model(request):
        if dice.random() < 0.2:
            return error(dice.choice([429, 500, 503]))
        if dice.random() < 0.3:
            note = {"path": "wiki/log.md", "old": "", "new": str(dice.random())}
            return Answer(calls=[("edit", note)], seconds=dice.uniform(0, 5))
        asked = request.text.partition("who writes:")[2]
        return Answer(" ".join(re.findall(r"msg\d+", asked)), seconds=dice.uniform(0, 10))

    world.start().model.default = model
    world.telegram.faults["sendMessage"] = lambda _: dice.random() < 0.3 and refusal(502)
    messages, ids = set(), set()
    for number in range(80):
        roll = dice.random()
        if roll < 0.4:
            messages.add(f"msg{number}")
            world.telegram.write(f"msg{number}")
        elif roll < 0.47:
            world.telegram.write(dice.choice(["/sleep 5m", "/wake"]))
        elif roll < 0.87:
            level, key = dice.choice(["urgent", "normal", "log"]), dice.choice([None, "a", "b"])
            ids.add(world.emit(id=str(dice.randrange(60)), level=level, key=key))
        else:
            world.restart(down=dice.uniform(0, 100))
        world.run(dice.choice([0.1, 1, 5, 60]))
    world.run(6 * HOUR)

    answered = re.findall(r"msg\d+", " ".join(world.telegram.texts))
    assert sorted(answered) == sorted(messages)
    events = world.events()
    assert sorted(event.id for event in events if event.channel == "emit") == sorted(ids)
    assert {event.state for event in events} <= {"handled", "merged", "logged", "digested"}
    assert all(event.reason and event.relay_at is None for event in events)
    # A crash can fall between a reservation and its request.
    assert 0 <= world.cost()["requests_today"] - len(world.model.requests) <= 1
    assert world.status()["outbox"]["undelivered"] == 0
