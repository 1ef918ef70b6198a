"""The CPU time of every shell command, chat command and route, on an empty store and a year's.

What is measured comes from the product's own tables. The tables here only add arguments, and a
command or route that is refused for want of them fails the run.

With `--beside PATH`, it also compares the everyday commands with another version's `wakeful`.
"""

import argparse
import asyncio
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import date, timedelta
from types import SimpleNamespace

import click
import httpx2
import psutil

from benchmarks.store import copy_row, fill
from tests.support.model import call
from tests.support.process import WAKEFUL, Site, until
from wakeful.cli.handover import EVERYDAY
from wakeful.cli.main import COMMANDS, wakeful
from wakeful.runtime.controls.table import BUTTONS, IN_CHAT
from wakeful.web.api import application
from wakeful.web.dashboard.routes import VIEWS, Dashboard

MOST_MS = 100
"""No chat command or route may take more of the daemon's CPU."""
MOST_SHARE = 0.5
"""Beside a daemon, an everyday command may take this share of the CPU that it takes alone."""
RUNS = 3
EVENTS, TURNS, DAYS = 250_000, 36_500, 365
TOKEN = "made-up-control-token"
LAST_MONTH = date.today() - timedelta(30)

# A command that is missing here runs with no arguments.
SHELL = {
    "init": ["--yes --home {root}/new --model ollama:test --base-url {url}/v1"],
    "run": ["--once"],
    "say": ["hi", "/status"],
    "emit": ["ci.finished Done --level log"],
    "why": ["", "t1", "past-7"],
    "dashboard": ["--sign-out"],
    "rules add": ["--words dependabot --level digest"],
    "rules remove": ["1"],
    **{verb: ["no-such-event"] for verb in ("more", "less")},
    "rules test": ["ci.failed"],
    "events": ["", "--state set_aside", "--limit 10000 --json", "--search build"],
    "turns": ["", "1", "--limit 10000 --json"],
    "undo": ["--yes"],
    "forget": ["Rex --yes"],
    "jobs run": ["report"],
    "checks run": ["home"],
    "busy": ["/bin/sh -c :"],
    "simulate": ["--days 1"],
    "demo": ["--no-dashboard"],
    "agents add": ["scout"],
    "agents remove": ["scout"],
    "import": ["{root}/alive --dry-run"],
    "backup": ["{root}/backup.zip"],
    "restore": ["{root}/backup.zip --check"],
    "migrate": ["--to-env NO_SUCH_VARIABLE"],
    "skills add": ["{root}/no-such-skill --yes"],
    **{f"skills {verb}": ["no-such-skill"] for verb in ("adopt", "remove")},
    "completion": ["bash"],
    "notify": ["hello"],
    **{f"{group} cancel": ["r999"] for group in ("plan", "jobs", "checks")},
    **{f"approvals {verb}": ["999"] for verb in ("show", "approve", "deny", "revoke", "unmark")},
    # These two would change the machine's services.
    "service install": ["--help"],
    "service uninstall": ["--help"],
}
# These are timed up to their refusal: they need a turn, or name something that is not there.
REFUSED = ("notify", "tool", "mcp", "approvals ", "plan cancel", "jobs cancel", "checks cancel")
REFUSED += ("more", "less", "skills ", "migrate", "worker")
# These report what they find with their exit status.
FINDING = ("doctor",)
CHAT = {
    "why": ["", "t1", "past-7"],
    "snooze": ["", "ci.finished 1h", "nothing 1h"],
    "remind": ["in 2h tea"],
    "cancel": ["r1"],
    "events": ["", "past-7", "build"],
    "more": ["past-7"],
    "less": ["past-7"],
    "approve": ["999"],
    "deny": ["999"],
}
QUERIES = {
    "day": ["", f"day={LAST_MONTH}"],
    "hour": ["id=0", f"id=12&day={LAST_MONTH}"],
    "list": [f"kind={kind}" for kind in ("turns", "inbox", "waiting", "outbox")],
    **{view: ["id=1"] for view in ("event", "turn", "message")},
}
PRESSES = {
    "say": {"text": "/help"},
    "run": {"id": "report"},
    **{do: {"id": "1"} for do in ("diff", "preview-undo", "undo")},
}
EVENT = {"type": "ci.finished", "level": "log"}
# For each path, its requests as an address and a body. One that is missing gets a plain request.
REQUESTS = {
    "/v1/events": [("/v1/events", EVENT)],
    "/v1/webhooks/{name}": [("/v1/webhooks/ci", EVENT)],
    "/dashboard/lines": [("/dashboard/lines?keys=event-1+message-1", None)],
    "/assets/{name:path}": [("/assets/overview/now.js", None)],
    # It leads to the dashboard's own routes.
    "/dashboard/{rest:path}": [],
    "/dashboard/{view}": [
        (f"/dashboard/{view}?{query}".rstrip("?"), None)
        for view in VIEWS
        for query in QUERIES.get(view, [""])
    ],
    "/dashboard/act": [
        ("/dashboard/act", {"do": do, **PRESSES.get(do, {})}) for do in ("seen", "say", *BUTTONS)
    ],
}
REFUSED_BUTTONS = (
    # The made-up turns have no snapshots.
    *("diff", "preview-undo", "undo"),
    "approve",
    "deny",
    "budget",
    "cancel",
    "more",
    "less",
    "add-rule",
    "remove-rule",
    "revoke",
)


def shell_commands():
    context = click.Context(wakeful)
    for name in COMMANDS:
        below = getattr(wakeful.get_command(context, name), "commands", ())
        for command in (name, *(f"{name} {one}" for one in below)):
            for arguments in SHELL.get(command, [""]):
                yield f"{command} {arguments}".strip()


def chat_commands():
    return [f"/{name} {rest}".strip() for name in IN_CHAT for rest in CHAT.get(name, [""])]


def requests():
    host = SimpleNamespace(main=None, agents={})
    dashboard = Dashboard(host.agents.get, None, asyncio.Event())
    routes = [*application(host).routes, *dashboard.router.routes]
    for path, methods in {route.path: route.methods or () for route in routes}.items():
        for address, body in REQUESTS.get(path, [(path, None)]):
            yield "POST" if "POST" in methods else "GET", address, body


@contextmanager
def new_site(program=WAKEFUL):
    """Gives a home with one turn, which wrote a note, so that there is something to ask about."""
    with tempfile.TemporaryDirectory() as folder, closing(Site(folder)) as site:
        site.program = program
        site.configure(
            batching={"window": "0"},
            retention={"rows": 2_000_000, "days": 2 * DAYS},
            jobs={"report": {"every": "7d", "message": "Report"}},
            checks={"home": {"file": str(site.root), "every": "1d"}},
            channels={"webhooks": {"ci": {"kind": "json", "secret_env": "WAKEFUL_CONTROL_TOKEN"}}},
            secrets={"WAKEFUL_CONTROL_TOKEN": TOKEN},
        )
        (site.root / "alive/memory").mkdir(parents=True)
        (site.root / "alive/soul.md").write_text("Be kind.")
        site.model.script = [call("write", path="wiki/sister.md", content="She lives in Lisbon.")]
        shell_ms(site, "say 'My sister lives in Lisbon.'")
        (site.workspace / "MEMORY.md").write_text("The dog is called Rex.\n")
        yield site


def add_a_year(site):
    """Adds 685 events and 100 turns a day. Half of the turns answer the terminal."""

    def spread(times, *columns):
        return dict.fromkeys(columns, f"{columns[0]} - ({times} - n) * {DAYS * 86400 / times}")

    fill(site, EVENTS, DAYS)
    unasked = "CASE n % 2 WHEN 0 THEN conversation END"
    copy_row(
        site,
        "turns",
        TURNS,
        lane="CASE n % 2 WHEN 0 THEN lane ELSE 'background' END",
        cause="CASE n % 2 WHEN 0 THEN cause ELSE 'normal' END",
        conversation=unasked,
        **spread(TURNS, "started_at", "ended_at"),
    )
    for table in ("ledger", "calls"):
        copy_row(site, table, 3 * TURNS, turn="1 + (n + 2) / 3", **spread(3 * TURNS, "at"))
    copy_row(site, "outbox", TURNS, turn="n + 1", conversation=unasked, **spread(TURNS, "at"))
    copy_row(site, "passages", TURNS, "stamp IS NULL", place="place || n", **spread(TURNS, "at"))
    for name, times, like, varied in (
        ("said", TURNS // 2, "queue = 'message'", {"turn": "2 * n + 1"}),
        ("poison", 1000, f"id = 'past-{EVENTS}'", {"state": "'set_aside'", "queue": "'normal'"}),
    ):
        times_of = spread(times, "at", "since", "ended_at")
        copy_row(site, "events", times, like, id=f"'{name}-' || n", **times_of, **varied)


def daemon_ms(site):
    times = psutil.Process(site.daemon.pid).cpu_times()
    return 1000 * (times.user + times.system)


def at_rest(site):
    """Waits until the daemon has finished what followed an answer, and returns its CPU time."""
    before = None
    while before != (before := daemon_ms(site)):
        time.sleep(0.04)
    return before


def shell_ms(site, command):
    """Returns the command's CPU time, with the daemon's meanwhile if there is one."""

    def used():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        own = 1000 * (children.ru_utime + children.ru_stime)
        return own + (daemon_ms(site) if site.daemon else 0)

    words = shlex.split(command.format(root=site.root, url=site.url))
    before = used()
    done = subprocess.run(
        [site.program, *words], env=site.env, input="", capture_output=True, text=True
    )
    allowed = (0, 2 if command.startswith(REFUSED) else 0, 1 if command in FINDING else 0)
    assert done.returncode in allowed, f"{command}: {done.stderr}"
    return used() - before


def chat_ms(site, text):
    before, sent = at_rest(site), len(site.telegram.sent)
    site.telegram.write(text)
    until(lambda: len(site.telegram.sent) > sent)
    return at_rest(site) - before


def request_ms(site, client, method, address, body):
    before = at_rest(site)
    with client.stream(method, site.api + address, json=body) as response:
        # A stream has no end.
        is_stream = address.endswith(("/changes", "/previews"))
        next(response.iter_bytes()) if is_stream else response.read()
    refused = body and body.get("do") in REFUSED_BUTTONS
    assert response.is_success or refused, f"{address}: {response.text}"
    return at_rest(site) - before


def row(name, figures):
    print(f"{name[:58]:58}", *(f"{figure:8,.0f}" for figure in figures), flush=True)


def heading(title, *columns):
    print(f"\n{title:58}", *(f"{column:>8}" for column in columns))


def mean(measure, *arguments):
    # The daemon's time is counted in ticks of 10 ms, which an average smooths.
    return sum(measure(*arguments) for _ in range(RUNS)) / RUNS


def is_everyday(command):
    name, _, rest = command.partition(" ")
    is_subcommand = rest and rest not in SHELL.get(name, ())
    return name in EVERYDAY and not is_subcommand and "--json" not in rest


def alone(sites):
    heading("Shell commands with no daemon, ms of CPU", "empty", "a year")
    figures = {}
    for command in shell_commands():
        figures[command] = [shell_ms(site, command) for site in sites]
        row(command, figures[command])
    return figures


def beside_daemon(sites, without):
    heading("Everyday commands beside a daemon, with the daemon's share", "empty", "a year")
    for command in filter(is_everyday, without):
        figures = [mean(shell_ms, site, command) for site in sites]
        row(command, figures)
        if figures[1] > MOST_SHARE * without[command][1]:
            yield command


def in_daemon(sites, client):
    """The slowest run counts, since the first one also loads what the command needs."""
    cases = {text: (chat_ms, text) for text in chat_commands()}
    for method, address, body in requests():
        name = f"{method} {address} {(body or {}).get('do', '')}"
        cases[name] = (lambda site, *rest: request_ms(site, client, *rest), method, address, body)
    heading("Chat commands and routes, ms of the daemon's CPU", "empty", "a year")
    for name, (measure, *arguments) in cases.items():
        figures = [max(measure(site, *arguments) for _ in range(2)) for site in sites]
        row(name, figures)
        if max(figures) > MOST_MS:
            yield name


def compare(program):
    with new_site(program) as theirs, new_site() as ours:
        for title in ("With no daemon", "Beside a daemon, with its share"):
            heading(f"{title}, ms of CPU", "theirs", "ours", "percent")
            for command in filter(is_everyday, shell_commands()):
                if "past-" not in command:
                    other, own = (mean(shell_ms, site, command) for site in (theirs, ours))
                    row(command, [other, own, 100 * own / other])
            if not ours.daemon:
                start(theirs, ours)


def start(*sites):
    for site in sites:
        site.start()
        # The first reply loads the model's library.
        chat_ms(site, "hi")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", metavar="PATH")
    if program := parser.parse_args().beside:
        compare(program)
        return
    with ExitStack() as stack:
        sites = [stack.enter_context(new_site()) for _ in range(2)]
        fill(sites[0], events=7, days=0)
        add_a_year(sites[1])
        without = alone(sites)
        start(*sites)
        headers = {"Authorization": f"Bearer {TOKEN}"}
        client = stack.enter_context(httpx2.Client(headers=headers, trust_env=False, timeout=60))
        missed = [*beside_daemon(sites, without), *in_daemon(sites, client)]
    sys.exit(f"A target was missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
