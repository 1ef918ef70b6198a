"""Counts the SQL statements that one reply takes, from the owner's message to its delivery.

It runs the real engine, store and Telegram channel in virtual time, and counts all that SQLite is
given, BEGIN and COMMIT included, until everything is at rest again.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from sqlalchemy import Engine, event

from tests.support.virtual import World

TARGET = 100
# Long enough for all that follows a reply, and shorter than a poll of the chat.
SECONDS = 10
EARLIER = ["My sister lives in Lisbon.", "Her birthday is in May.", "I like green tea."]
MESSAGES = ["hi", "Where does my sister live, and when is her birthday?"]


def count(world, statements, text):
    statements.clear()
    assert len(world.tell(text, wait=SECONDS)) == 1
    # SQLite reports the steps of its own index as comments, and a statement again for its trigger.
    given = [sql for sql in statements if not sql.startswith("--")]
    return [sql for sql, before in zip(given, ["", *given], strict=False) if sql != before]


def main():
    statements = []

    @event.listens_for(Engine, "connect")
    def trace(connection, _):
        connection.set_trace_callback(statements.append)

    missed = False
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve()).start()
        for text in EARLIER:
            world.tell(text)
        for text in MESSAGES:
            given = count(world, statements, text)
            kinds = Counter(sql for sql in given if sql.startswith("BEGIN"))
            print(
                f"{text!r}: {len(given)} statements (target {TARGET}), in "
                f"{kinds['BEGIN IMMEDIATE']} write and {kinds['BEGIN']} read transactions"
            )
            if "-v" in sys.argv:
                print(*(" ".join(sql.split())[-150:] for sql in given), sep="\n")
            missed |= len(given) > TARGET
        world.kill()
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    main()
