"""A real daemon that is killed again and again while its owner writes and events come in."""

import random
import re
import subprocess
import time
from collections import Counter
from contextlib import suppress

import httpx2

from tests.support.model import Answer
from tests.support.process import free_port, until


def under_traffic(site, kills, seed):
    """Returns how many messages were sent, and how many of those were answered twice."""
    dice, port, written, accepted = random.Random(seed), free_port(), [], []
    site.api, site.env["WAKEFUL_TOKEN"] = f"http://127.0.0.1:{port}", "made-up-event-token"
    site.configure(server={"port": port}, batching={"window": "0"}, budget={"daily_usd": 1000})

    def echo(request):
        asked = request.text.rpartition("who writes:")[2]
        return Answer(" ".join(re.findall(r"msg\d+", asked)) or "ok", seconds=dice.uniform(0, 0.2))

    def traffic():
        written.append(f"msg{len(written)}")
        site.telegram.write(written[-1])
        with suppress(httpx2.TransportError):
            accepted.extend(site.post({"type": "thing", "level": "digest"}).json()["ids"])

    site.model.default = echo
    for _ in range(kills):
        site.daemon = site.spawn("run", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        asked = len(site.model.requests)
        traffic()
        # One in five dies while it starts; the others once it is at work.
        if dice.random() < 0.8:
            until(lambda asked=asked: len(site.model.requests) > asked)
        for _ in range(dice.randint(1, 4)):
            traffic()
            time.sleep(dice.uniform(0, 0.3))
        site.kill()
    site.start()

    def answers():
        return Counter(re.findall(r"msg\d+", " ".join(site.telegram.texts)))

    with suppress(AssertionError):
        until(lambda: set(answers()) == set(written))
    assert not set(written) - set(answers()), f"seed {seed}"
    stored = {event["id"] for event in site.json("events", "--limit", "100000")}
    assert accepted and set(accepted) <= stored, f"seed {seed}"
    return len(written), sum(number > 1 for number in answers().values())
