"""How long a search takes in a year's store: 2,000 events and 100 turns a day.

Give it a folder to keep the store in, and a second run need not build it again.
"""

import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from wakeful.domain.causes import Lane, Queue
from wakeful.domain.events import Arrival, EventState, Triage
from wakeful.domain.reasons import Reason
from wakeful.domain.spans import DAY, Span
from wakeful.domain.turns import Outcome
from wakeful.store import schema
from wakeful.store.databases.sqlite import Sqlite
from wakeful.store.search.finding import Wanted
from wakeful.store.transaction import Store

TARGET = 0.2
DAYS, EVENTS_A_DAY, TURNS_A_DAY = 365, 2000, 100
START = 1_750_000_000
PAGE = 11
TEXTS = {
    "ci.finished": "Build {n} of {service} has finished on {host} in {small} seconds",
    "ci.failed": "Build {n} of {service} failed: tests/{service}/test_{small}.py, commit {hash}",
    "alert.disk": "Disk /var/lib/{service} on {host} is {small}% full",
    "mail": "{name} wrote about invoice {n}: please confirm the order for {service} by Friday",
}
SERVICES = ["billing", "checkout", "gateway", "ledger", "mailer", "search", "storefront"]
NAMES = ["Ann Lee", "José Núñez", "Zoë Brandt", "田中太郎", "Priya Rao", "Olu Ade"]
RARE = "Frau Müller-Lüdenscheidt asks about 北京 and kestrel-07.example.net"
OLD_DAY = Span(START + 3 * DAY, START + 4 * DAY)
# Each with whether it finds an event.
SEARCHES = {
    "a rare word": (Wanted("kestrel"), True),
    "part of a name, without its accents": (Wanted("ludensch"), True),
    "two Chinese characters": (Wanted("北京"), True),
    "a host name": (Wanted("kestrel-07.example.net"), True),
    "a number": (Wanted("48213"), True),
    "a common word": (Wanted("build"), True),
    "a sign": (Wanted("%"), True),
    "no match": (Wanted("zeppelin"), False),
    "a common word and a rare one": (Wanted("about kestrel"), True),
    "two common words that never meet": (Wanted("disk invoice"), False),
    "a common word, on one old day": (Wanted("build", OLD_DAY), True),
    "no match, on one old day": (Wanted("zeppelin", OLD_DAY), False),
    "a rare type": (Wanted(type="letter"), True),
    "a common word in a common type that lacks it": (Wanted("build", type="mail"), False),
    "a common word in a rare state": (Wanted("build", states=["set_aside"]), True),
    "a rare word in a common state": (Wanted("kestrel", states=["digested"]), True),
    "a common word with a cause that lacks it": (Wanted("build", cause=Queue.URGENT), False),
    "a state alone": (Wanted(states=["set_aside", "failed"]), True),
}


def made_up(chance, number):
    type = chance.choice(list(TEXTS))
    text = TEXTS[type].format(
        n=number,
        small=chance.randrange(100),
        service=chance.choice(SERVICES),
        host=f"web-{chance.randrange(40):02}.prod.example.com",
        hash=f"{chance.getrandbits(28):07x}",
        name=chance.choice(NAMES),
    )
    return type, text


def fill(store):
    chance = random.Random(1)
    with store.write() as tx:
        tx.inbox.add([(Arrival(channel="http", type="first"), Triage(Queue.LOG, Reason.RULE))])
        first = dict(tx.transaction.connection.execute(schema.events.select()).mappings().one())
    del first["seq"]
    for day in range(DAYS):
        events, turns = [], []
        for number in range(day * EVENTS_A_DAY, (day + 1) * EVENTS_A_DAY):
            at = START + number * DAY / EVENTS_A_DAY
            type, text = ("letter", RARE) if number == 5 else made_up(chance, number)
            state = EventState.SET_ASIDE if number % 5000 == 9 else EventState.DIGESTED
            queue = Queue.URGENT if type == "alert.disk" and number % 5 == 0 else Queue.DIGEST
            own = {"id": f"{chance.getrandbits(48):012x}", "type": type, "text": text}
            events.append(first | own | {"at": at, "since": at, "state": state, "queue": queue})
            if number % (EVENTS_A_DAY // TURNS_A_DAY) == 0:
                turn = {"agent": "main", "lane": Lane.BACKGROUND, "cause": Queue.NORMAL}
                turn |= {"reason": Reason.EVENTS, "model": "stand-in", "earlier": []}
                turn |= {"started_at": at, "ended_at": at + 5, "outcome": Outcome.DONE}
                turns.append(turn | {"summary": f"I looked into this, and it can wait. {text}"})
        with store.write() as tx:
            tx.transaction.connection.execute(schema.events.insert(), events)
            tx.transaction.connection.execute(schema.turns.insert(), turns)


def index(store, path):
    size, steps, more = path.stat().st_size, [], True
    while more:
        began = time.process_time()
        with store.write() as tx:
            more = tx.search.catch_up()
        steps.append(time.process_time() - began)
    if len(steps) > 1:
        print(
            f"Indexing a year took {sum(steps):.0f} s of CPU, in steps of "
            f"{median(steps) * 1e3:.0f} ms and {max(steps) * 1e3:.0f} at most. "
            f"The store grew from {size / 1e6:.0f} MB to "
            f"{path.stat().st_size / 1e6:.0f}."
        )


def seconds(store, wanted, finds):
    """Returns the CPU time for a page of events and one of turns, as the dashboard asks for."""
    began = time.process_time()
    with store.read() as tx:
        assert bool(tx.search.events(wanted, PAGE)) == finds, wanted
        tx.search.turns(wanted, PAGE)
    return time.process_time() - began


def main():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(sys.argv[1] if sys.argv[1:] else scratch) / "state.db"
        is_new = not path.exists()
        with closing(Sqlite.open(path, thorough=False)) as database:
            store = Store(database, "main", lambda: START, path.parent)
            if is_new:
                fill(store)
            index(store, path)
            took = {
                name: median(seconds(store, *search) for _ in range(5))
                for name, search in SEARCHES.items()
            }
    for name, one in took.items():
        print(f"Search for {name}: {one * 1e3:.0f} ms (target {TARGET * 1e3:.0f})")
    sys.exit("A target was missed." if max(took.values()) > TARGET else 0)


if __name__ == "__main__":
    main()
