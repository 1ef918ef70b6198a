"""Measures a fleet of three workers beside one machine on SQLite, each with 100 agents on one bot.

It times a message's way to its model request, measures the CPU that a turn costs each part, and
estimates from that what 100,000 agents would need. `-v` lists the SQL of each way.
"""

import math
import os
import re
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from statistics import median

import httpx2
import psutil
from dotenv import dotenv_values

from benchmarks.wake_loop import cpu_seconds
from tests.fleet.workers import Fleet, owner_of
from tests.support.process import Site, until
from tests.support.programs.postgres import PostgresServer
from tests.support.programs.temporal import TemporalServer
from wakeful.config.agents import MOST_AGENTS
from wakeful.runtime.fleet.temporal import MOST_AGENTS as MOST_LOADED

AGENTS = 100
WORKERS = 3
MESSAGES = 12
WAKES = 24
IDLE_SECONDS = 15
GOAL_MS = 50
PARTS = ("workers", "PostgreSQL", "Temporal")
# A short window holds replies, never requests.
SETTINGS = {"batching": {"window": "0.1s", "gap": "0", "max_gap": "0"}}

# What the estimate assumes of each agent, and of the whole.
PLANNED_AGENTS = 100_000
CONVERSATIONS_A_DAY = 5
MESSAGES_A_CONVERSATION = 4
LOADED_MINUTES_A_CONVERSATION = 5
WAKES_A_DAY = 30
PEAK_TO_MEAN = 3
CORE_IN_USE = 0.5


def living_cpu_seconds(process):
    with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
        return cpu_seconds(process)
    return 0


def tree_cpu_seconds(pid):
    """Includes the children, living or not, since PostgreSQL has one for each connection."""
    first = psutil.Process(pid)
    return sum(first.cpu_times()[2:4]) + sum(map(living_cpu_seconds, (first, *first.children())))


class Side:
    """One machine or the fleet, as its users reach it."""

    def __init__(self, site, urls, pids, client):
        self.site = site
        self._urls = urls
        self._pids = pids
        self._client = client
        self._token = dotenv_values(site.home / ".env")["WAKEFUL_TOKEN"]
        self._posts = 0

    def processes(self):
        firsts = [psutil.Process(pid) for pids in self._pids.values() for pid in pids]
        return [process for first in firsts for process in (first, *first.children())]

    def cpu(self):
        return {part: sum(map(tree_cpu_seconds, pids)) for part, pids in self._pids.items()}

    def by_telegram(self, agent):
        self.site.telegram.write("And what else?", sender=owner_of(agent))

    def by_http(self, agent):
        self._posts += 1
        url = self._urls[self._posts % len(self._urls)]
        event = {"type": f"thing{self._posts}", "level": "urgent", "agent": agent}
        headers = {"Authorization": f"Bearer {self._token}"}
        self._client.post(f"{url}/v1/events", json=event, headers=headers).raise_for_status()

    def turn(self, way, agent):
        """Returns when the message was sent and when its request came, once the turn is over."""
        requests, sent = self.site.model.requests, self.site.telegram.sent
        asked, answered, began = len(requests), len(sent), time.time()
        way(self, agent)
        until(lambda: len(requests) > asked)
        if not requests[asked].background:
            until(lambda: len(sent) > answered)
        # Telegram's listener polls at most four times a second.
        time.sleep(max(0.1, began + 0.3 - time.time()))
        return began, requests[asked].at


WAYS = {"Telegram": Side.by_telegram, "HTTP": Side.by_http}


@contextmanager
def both_sides():
    with ExitStack() as stack:

        def new_site():
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            return stack.enter_context(closing(Site(folder, **SETTINGS)))

        postgres = stack.enter_context(PostgresServer(durable=True))
        temporal = stack.enter_context(TemporalServer())
        client = stack.enter_context(httpx2.Client(trust_env=False, timeout=60))
        fleet = Fleet(new_site(), postgres, temporal).configure(AGENTS)
        fleet.add(WORKERS)
        site = new_site()
        bots = {name: {"owners": [owner_of(name)], "api_url": site.url} for name in fleet.agents}
        others = {name: {"channels": {"telegram": bots[name]}} for name in fleet.agents[1:]}
        site.configure(agents=others).start()
        until(lambda: (site.home / "agents" / fleet.agents[-1] / "PLAN.md").exists())
        fleet.at_rest()
        site.model.default = fleet.model.default = "Here is my answer."
        pids = [worker.process.pid for worker in fleet.workers]
        pids = dict(zip(PARTS, (pids, [postgres.process.pid], [temporal.process.pid]), strict=True))
        yield (
            Side(site, [site.api], {"daemon": [site.daemon.pid]}, client),
            Side(fleet.site, [worker.url for worker in fleet.workers], pids, client),
            fleet,
        )
        fleet.check_logs()


def cpu_of(side, action, beside=None):
    """Returns each part's CPU seconds and the time taken, less `beside` for each second."""
    before, began = side.cpu(), time.monotonic()
    action()
    after, seconds = side.cpu(), time.monotonic() - began
    beside = beside or dict.fromkeys(after, 0)
    used = {part: max(0, after[part] - before[part] - beside[part] * seconds) for part in after}
    return used, seconds


def cpu_a_second(side):
    used, seconds = cpu_of(side, lambda: time.sleep(IDLE_SECONDS))
    return divided(used, seconds)


def divided(used, number):
    return {part: seconds / number for part, seconds in used.items()}


def cpu_a_turn(side, way, agents, beside, then=lambda: None):
    def turns():
        for agent in agents:
            side.turn(way, agent)
        then()

    return divided(cpu_of(side, turns, beside)[0], len(agents))


def round_trips(many, fleet, way, agent):
    """Returns the SQL that the server logs between a message and its request."""
    postgres = fleet.postgres
    postgres.sql("ALTER SYSTEM SET log_line_prefix = '%n %p '")
    postgres.sql("ALTER SYSTEM SET log_statement = 'all'")
    postgres.sql("SELECT pg_reload_conf()")
    began, asked = many.turn(way, agent)
    postgres.sql("ALTER SYSTEM RESET log_statement")
    postgres.sql("SELECT pg_reload_conf()")
    entry = r"^(\d+\.\d+) (\d+) LOG:  (?:statement|execute \S+): (.*(?:\n\t.*)*)"
    return [
        f"{(float(at) - began) * 1e3:4.0f} ms, connection {pid}: {' '.join(sql.split())[-110:]}"
        for at, pid, sql in re.findall(entry, postgres.log, re.MULTILINE)
        if began <= float(at) <= asked
    ]


def to_request(side, way, agent):
    """Returns the seconds from a message to its request: of the clock, and of all parts' CPU."""
    processes, used = side.processes(), []

    def note_cpu(_request=None):
        used.append(sum(map(living_cpu_seconds, processes)))

    # The stand-in shows each request to these functions as it arrives.
    side.site.model.refusals = [note_cpu]
    note_cpu()
    began, asked = side.turn(way, agent)
    side.site.model.refusals = []
    return asked - began, used[1] - used[0]


def compare(title, one, many, fleet, way, agents):
    """Prints a row of times, and says whether it meets the goal. The two sides take turns."""
    # The workers' own rounds fall into some of these counts, so the least is taken.
    counted, timed = agents[:2], agents[2:]
    trips = min((round_trips(many, fleet, way, agent) for agent in counted), key=len)
    samples = [(*to_request(one, way, agent), *to_request(many, way, agent)) for agent in timed]
    alone, cpu_alone, together, cpu_together = (median(s) * 1e3 for s in zip(*samples, strict=True))
    added = together - alone
    row = (alone, together, added, GOAL_MS, cpu_alone, cpu_together, len(trips))
    print(f"{title:22}" + "".join(f"{figure:8.0f}" for figure in row))
    if "-v" in sys.argv:
        print(*trips, sep="\n")
    return added < GOAL_MS


@dataclass
class Costs:
    """CPU seconds of each part."""

    idle_second: dict[str, float]
    wake: dict[str, float]
    """Of a turn of an agent at rest, until it is at rest again."""
    turn: dict[str, float]
    """Of a turn of a loaded agent."""
    loaded_second: dict[str, float]
    """Of keeping one agent loaded."""


def show_costs(costs):
    print(f"\n{'CPU, ms':36}" + "".join(f"{part:>12}" for part in PARTS))
    for title, used, times in (
        ("a turn of a loaded agent", costs.turn, 1),
        ("a turn from rest, and back to rest", costs.wake, 1),
        ("a minute of keeping an agent loaded", costs.loaded_second, 60),
        (f"an idle minute, with {WORKERS} workers", costs.idle_second, 60),
    ):
        print(f"{title:36}" + "".join(f"{used[part] * times * 1e3:12.0f}" for part in PARTS))


def show_estimate(costs, worker_mb):
    at_peak = PLANNED_AGENTS * PEAK_TO_MEAN / 86_400
    wakes = (WAKES_A_DAY + CONVERSATIONS_A_DAY) * at_peak
    turns = CONVERSATIONS_A_DAY * (MESSAGES_A_CONVERSATION - 1) * at_peak
    loaded = CONVERSATIONS_A_DAY * LOADED_MINUTES_A_CONVERSATION * 60 * at_peak
    busy = {
        part: wakes * costs.wake[part]
        + turns * costs.turn[part]
        + loaded * costs.loaded_second[part]
        for part in PARTS
    }
    homes = math.ceil(PLANNED_AGENTS / MOST_AGENTS)
    # A worker uses one core. Each home needs one more than its load does, to survive a loss.
    needed = max(busy["workers"] / CORE_IN_USE, loaded / MOST_LOADED)
    workers = homes * (math.ceil(needed / homes) + 1)
    cores = {
        part: math.ceil((busy[part] + costs.idle_second[part] / WORKERS * workers) / CORE_IN_USE)
        for part in PARTS
    }
    print(f"""
An estimate for {PLANNED_AGENTS:,} agents, scaled from the figures above and not run:
  {wakes + turns:.0f} turns a second and {loaded:,.0f} loaded agents at the peak
  {workers} workers in {homes} homes, with {cores["workers"]} cores and at least \
{workers * worker_mb / 1e3:.0f} GB
  {cores["PostgreSQL"]} cores for PostgreSQL, and {cores["Temporal"]} for Temporal
It assumes that:
  each agent has {WAKES_A_DAY} wakes a day, and {CONVERSATIONS_A_DAY} conversations of \
{MESSAGES_A_CONVERSATION} messages that each keep it loaded for \
{LOADED_MINUTES_A_CONVERSATION} minutes
  a turn is one model request, with no tools and a short history
  the peak is {PEAK_TO_MEAN} times the mean, and uses {CORE_IN_USE:.0%} of each core
  each home has a spare worker and a database of its own; one holds at most {MOST_AGENTS:,} agents
  total.running_turns is raised until no turn waits for a place
  no home has a shared total budget, which makes its reservations take turns
  costs grow in proportion, and a production Temporal costs what this development server does""")


def main():
    began = time.monotonic()
    print(f"{AGENTS} agents, {WORKERS} workers, {os.cpu_count()} cores", end=", ")
    print(f"load {os.getloadavg()[0]:.1f} at the start")
    with both_sides() as (one, many, fleet):
        # An agent whose owner has written stays loaded, so those are the last to be measured.
        talking, woken = fleet.agents[-MESSAGES - 2 :], fleet.agents[1 : WAKES + 1]
        # The first turns of a process are slow.
        for agent in woken[: 3 * WORKERS]:
            for side in (one, many):
                side.turn(Side.by_http, agent)
        fleet.at_rest()
        idle = cpu_a_second(many)
        memory = [psutil.Process(w.process.pid).memory_info().rss / 1e6 for w in fleet.workers]
        wake = cpu_a_turn(many, Side.by_http, woken, idle, then=fleet.at_rest)

        print(f"\n{'':22}{'ms by the clock':>32}{'ms of CPU':>16}{'SQL':>8}")
        heads = ("single", "fleet", "added", "goal", "single", "fleet", "trips")
        print(f"{'message to request':22}" + "".join(f"{head:>8}" for head in heads))
        met = [compare("at rest, by HTTP", one, many, fleet, Side.by_http, talking)]
        fleet.at_rest()
        met += [compare("at rest, by Telegram", one, many, fleet, Side.by_telegram, talking)]
        for name, way in WAYS.items():
            met += [compare(f"loaded, by {name}", one, many, fleet, way, talking)]

        holding = cpu_a_second(many)
        assert all(map(fleet.holder, talking)), "an agent came to rest while it was measured"
        loaded = {part: max(0, holding[part] - idle[part]) / len(talking) for part in PARTS}
        costs = Costs(idle, wake, cpu_a_turn(many, Side.by_telegram, talking, holding), loaded)
        alone = cpu_a_turn(one, Side.by_telegram, talking, None)["daemon"]
    show_costs(costs)
    print(f"a turn on one machine: {alone * 1e3:.0f} ms of CPU")
    each = idle["workers"] * 60 / WORKERS
    print(f"an idle worker: {each:.2f} CPU seconds a minute, {median(memory):.0f} MB")
    show_estimate(costs, median(memory))
    print(f"\nThis took {time.monotonic() - began:.0f} s.")
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
