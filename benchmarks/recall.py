"""What recall adds to a reply when 100,000 messages are indexed, and what it finds among them."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.facts import CASES, chatter
from wakeful.config.home import Home
from wakeful.runtime.agent import open_agent
from wakeful.store.passages import Source
from wakeful.workspace import recalling


def timed(agent, questions):
    seconds, found = [], []
    for question in questions:
        began = time.perf_counter()
        with agent.store.read() as tx:
            stale = recalling.stale_files(tx, agent.workspace)
        if stale:
            recalling.index(agent.store, agent.workspace, stale)
        with agent.store.read() as tx:
            found.append([one.text for one in tx.passages.search(question, 6)])
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds) * 1000, max(seconds) * 1000, found


def main() -> None:
    questions = [question for _, question in CASES] + [
        t for t, _ in zip(chatter(2), range(40), strict=False)
    ]
    with tempfile.TemporaryDirectory() as root:
        agent = open_agent(Home(Path(root)))
        floor = timed(agent, questions)[0]
        with agent.store.write() as tx:
            talk = (text for text, _ in zip(chatter(1), range(100_000), strict=False))
            for text in [*(fact for fact, _ in CASES), *talk]:
                tx.passages.add(Source("terminal", "owner", text, 0))
        for number in range(100):
            (agent.workspace.root / f"wiki/{number}.md").write_text(f"Note {number}")
        timed(agent, questions[:1])
        median, worst, found = timed(agent, questions)
    hits = sum(fact in texts for (fact, _), texts in zip(CASES, found, strict=False))
    print(f"Recall: {median:.1f} ms, at worst {worst:.1f} (target 20 ms); {hits} of 10 facts found")
    print(f"With an empty index: {floor:.1f} ms; ratio {median / floor:.0f}")
    sys.exit(median > 20)


if __name__ == "__main__":
    main()
