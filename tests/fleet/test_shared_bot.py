"""Several agents on one bot, each of which gets its owner by pairing."""

from tests.support.virtual import URL
from wakeful.store import statements

UNPAIRED = {"channels": {"telegram": {"owners": [], "api_url": URL}}}


def start_paired(world, names):
    """Returns the agents' owners, by name."""
    world.start(agents=dict.fromkeys(names, UNPAIRED))
    senders = {name: 100 + number for number, name in enumerate(names)}
    for name, sender in senders.items():
        code = world.of(name).status()["channels"]["telegram"]["pairing_code"]
        world.tell(code, sender=sender, wait=2)
    return senders


def last_text(world, name):
    return world.sql(f"SELECT text FROM events WHERE agent = '{name}' ORDER BY seq")[-1][0]


def test_a_message_reaches_the_agent_that_its_sender_paired_with(world):
    senders = start_paired(world, ["ann", "bob"])
    for name, sender in senders.items():
        world.tell(f"for {name}", sender=sender)
    world.tell("from a stranger", sender=999)
    found = [last_text(world, name) for name in ("ann", "bob", "main")]
    assert found == ["for ann", "for bob", "from a stranger"]


def test_a_message_reads_no_other_agents_state(world, monkeypatch):
    senders = start_paired(world, ["ann", "bob", "cat"])
    read, run = set(), statements.run

    def noting(database, connection, statement, values):
        read.add(values.get("agent"))
        return run(database, connection, statement, values)

    monkeypatch.setattr(statements, "run", noting)
    assert world.tell("hi", sender=senders["cat"]) == ["ok"]
    world.tell("from a stranger", sender=999)
    assert "cat" in read and not read & {"ann", "bob"}
