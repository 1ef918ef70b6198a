"""Measures what 1,000 idle agents add, and what one flooded agent does to another's replies."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from statistics import median

import psutil
from dotenv import dotenv_values

from benchmarks.wake_loop import cpu_seconds
from tests.support.process import Site, until

AGENTS = 1000
IDLE_SECONDS = 120
MESSAGES = 30
FLOOD = """
import json, sys, httpx2
url, token, each = json.loads(sys.argv[1])
body = [{"type": "noise", "text": "some words " * 10, "agent": "flooded"}] * each
with httpx2.Client(trust_env=False, timeout=None) as client:
    while True:
        client.post(url, json=body, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
"""


@contextmanager
def daemon(**tables):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        try:
            yield site.configure(**tables).start()
        finally:
            site.close()


def idle():
    many = {f"agent{n}": {"drives": {"curiosity": {"rise": "2d"}}} for n in range(AGENTS)}
    with daemon() as one, daemon(agents=many) as all_:
        began = time.time()
        until(lambda: (all_.home / f"agents/agent{AGENTS - 1}/PLAN.md").exists(), 600)
        print(f"{AGENTS:,} new agents were ready after {time.time() - began:.0f} s")
        time.sleep(20)
        both = [psutil.Process(site.daemon.pid) for site in (one, all_)]
        before = list(map(cpu_seconds, both))
        time.sleep(IDLE_SECONDS)
        cpu = [(cpu_seconds(p) - b) * 60 / IDLE_SECONDS for p, b in zip(both, before, strict=True)]
        return [process.memory_info().rss / 1e6 for process in both], cpu


def replies(site):
    seconds = []
    for _ in range(MESSAGES):
        start, before = time.time(), len(site.telegram.sent)
        site.telegram.write("And now?")
        until(lambda before=before: len(site.telegram.sent) > before)
        seconds.append(site.telegram.sent[-1]["at"] - start)
        time.sleep(0.3)
    return median(seconds) * 1e3, max(seconds) * 1e3


def flooded(each):
    """The flooded agent takes its turns meanwhile."""
    quick = {"batching": {"window": "1s", "max_wait": "2s", "gap": "0", "max_gap": "0"}}
    with daemon(batching={"window": "0"}, agents={"flooded": quick}) as site:
        site.run("say", "hi")
        calm = replies(site)
        token = dotenv_values(site.home / ".env")["WAKEFUL_TOKEN"]
        aim = json.dumps([f"{site.api}/v1/events", token, each])
        flood = subprocess.Popen([sys.executable, "-c", FLOOD, aim], env={})
        try:
            until(lambda: any(request.background for request in site.model.requests))
            return calm, replies(site)
        finally:
            flood.kill()


def main():
    missed = False
    for each in (1, 10_000):
        (calm, _), (usual, worst) = flooded(each)
        missed |= usual - calm >= 100
        print(f"reply, ms, beside posts of {each:,}: {usual:.0f}, at worst {worst:.0f}", end="; ")
        print(
            f"without {calm:.0f}; added {usual - calm:.0f} (target 100), ratio {usual / calm:.1f}"
        )
    for name, (one, many), target in zip(("MB", "CPU s a minute"), idle(), (50, 0.1), strict=True):
        missed |= many - one >= target
        print(f"{name}: {many:.3g}, with one agent {one:.3g}", end="; ")
        print(f"added {many - one:.3g} (target {target}), ratio {many / one:.1f}")
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    main()
