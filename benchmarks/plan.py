"""Times the reading of a long plan, and the owner's message during plan work on that plan."""

import re
import sys
import tempfile
import time
from statistics import median

from benchmarks.wake_loop import fetch_store_and_ask, timed
from tests.support.model import Answer, call
from tests.support.process import Site, until
from wakeful.config.settings import Settings
from wakeful.workspace.places import Workspace
from wakeful.workspace.plan.editing import PlanFiles

LINES = 10_000
MESSAGES = 15


def long_plan():
    def line(n):
        if n % 20 == 0:
            return f"## Branch {n}\n"
        if n % 4 == 1:
            return f"- [ ] Open task {n}\n"
        return f"- Task {n} [last: 2026-01-{n % 28 + 1:02} 09:00 | ✅] [every: 52w]\n"

    return "".join(map(line, range(LINES)))


def reading(site):
    plan = PlanFiles(Workspace(site.workspace, site.home, ()), Settings())
    assert len(plan.read(time.time()).tasks) == LINES * 19 // 20
    path = site.workspace / "PLAN.md"
    floor = timed(lambda: [re.findall(r"\[.*?\]", line) for line in path.read_text().split("\n")])
    return timed(lambda: plan.read(time.time()), 5), floor


def message_during_plan_work(site):
    requests = site.model.requests

    def model(request):
        if not request.background:
            return Answer("ok")
        return call("write", seconds=0.2, path="wiki/work.md", content=str(len(requests)) * 1000)

    site.model.default = model
    site.configure(batching={"window": "0.2s"}, idle={"after": "0.5s"}).start()
    seconds = []
    for number in range(1, MESSAGES + 1):
        until(lambda: requests and requests[-1].background)
        start = time.time()
        site.telegram.write("And now?")
        until(lambda number=number: site.telegram.texts.count("ok") == number)
        seconds.append(next(r.at for r in requests if r.at > start and not r.background) - start)
    return median(seconds), max(seconds)


def main():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        try:
            site.workspace.mkdir(parents=True)
            (site.workspace / "PLAN.md").write_text(long_plan())
            read, read_floor = reading(site)
            usual, worst = message_during_plan_work(site)
            floor = fetch_store_and_ask(site)
        finally:
            site.close()
    print(f"reading {LINES:,} lines: {read:.2f} s (target 1 s)", end="; ")
    print(f"floor {read_floor:.3f} s, ratio {read / read_floor:.0f}")
    print(
        f"message to request: {usual * 1e3:.0f} ms, at worst {worst * 1e3:.0f} (target 100)",
        end="; ",
    )
    print(f"floor {floor * 1e3:.1f} ms, ratio {usual / floor:.0f}")
    sys.exit("A target was missed." if read >= 1 or usual >= 0.1 else 0)


if __name__ == "__main__":
    main()
