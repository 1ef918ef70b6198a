"""A fleet of real workers on one home, with the stand-ins for the model and for Telegram."""

import re
import signal
from itertools import count
from secrets import token_hex

import httpx2
from dotenv import dotenv_values

from tests.support.process import until
from tests.support.telegram import OWNER


def owner_of(agent):
    return OWNER if agent == "main" else 10_000 + int(agent.removeprefix("a"))


def echo(request):
    """Answers with the word in each of the owner's messages that the turn is for."""
    return "got " + " ".join(re.findall(r"word-\w+", request.last))


class Worker:
    def __init__(self, site, number, port):
        self._path = site.root / f"worker-{number}.log"
        with self._path.open("w") as log:
            self.process = site.spawn("worker", "--port", str(port), stdout=log, stderr=log)

    @property
    def log(self):
        return self._path.read_text()

    def started(self):
        until(lambda: "Ctrl-C" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.name, self.url = re.search(r"worker (\S+) .* (http://\S+)", self.log).groups()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Fleet:
    """Its agents are main, a1, a2 and so on. They share one bot, and each has an owner there."""

    def __init__(self, site, postgres, temporal):
        self.site, self.postgres, self.temporal = site, postgres, temporal
        self.model, self.telegram = site.model, site.telegram
        self.name = f"fleet-{token_hex(4)}"
        self.url = postgres.new_database(with_tables=True)
        self.workers = []
        self._numbers = count(1)
        self.model.default = echo

    def configure(self, agents=1, fleet=None, **tables):
        self.agents = ["main", *(f"a{number}" for number in range(1, agents))]
        others = {
            name: {"channels": {"telegram": {"owners": [owner_of(name)], "api_url": self.site.url}}}
            for name in self.agents[1:]
        }
        fleet = {"temporal": self.temporal.address, "name": self.name} | (fleet or {})
        self.site.configure(store={"url": self.url}, fleet=fleet, agents=others, **tables)
        return self

    def add(self, number=1, port=0):
        """Starts workers, and returns the last once all of them take work."""
        new = [Worker(self.site, next(self._numbers), port) for _ in range(number)]
        self.workers += [worker.started() for worker in new]
        until(lambda: all(self.is_sound(worker) for worker in new))
        return new[-1]

    def is_sound(self, worker):
        from wakeful.config.home import Home
        from wakeful.runtime.process import worker_reports

        assert worker.process.poll() is None, worker.log
        reports = worker_reports.read(Home(self.site.home))
        return any(one.name == worker.name and not one.trouble for one in reports)

    def sql(self, statement):
        return self.postgres.sql(statement, self.url)

    def holder(self, duty):
        """Returns the worker that holds an agent or the one "listener", or None."""
        found = self.sql(f"SELECT worker FROM duties WHERE split_part(agent, ':', 1) = '{duty}'")
        names = [name for (name,) in found]
        return next((worker for worker in self.workers[::-1] if worker.name in names), None)

    def at_rest(self):
        """Waits until every agent has been served, and no worker holds one."""
        resting = "SELECT count(*) FROM duties WHERE worker IS NULL AND files::text <> 'null'"
        until(lambda: self.sql(resting) == [(len(self.agents),)], 120)

    def write(self, word, agent="main"):
        self.telegram.write(f"word-{word}", sender=owner_of(agent))

    def answers(self, word):
        return [one for one in self.telegram.sent if f"word-{word}" in one["text"].split()]

    def tell(self, word, agent="main"):
        self.write(word, agent)
        return until(lambda: self.answers(word))[0]

    def call(self, worker, method, path, timeout=60, **options):
        token = dotenv_values(self.site.home / ".env")["WAKEFUL_CONTROL_TOKEN"]
        options |= {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False}
        return httpx2.request(method, worker.url + path, timeout=timeout, **options)

    def check_logs(self):
        for worker in self.workers:
            assert "Traceback" not in worker.log, worker.log
