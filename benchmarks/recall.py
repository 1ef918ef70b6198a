"""What recall adds to a reply, how soon an import is indexed, and what the search finds."""

import asyncio
import statistics
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from tests.support.dialogues import DIALOGUES
from tests.support.facts import CASES, chatter
from wakeful.config.home import Home
from wakeful.policy import recall
from wakeful.runtime.agent import open_agent
from wakeful.store.passages import Source

QUESTIONS = [*(question for _, question in CASES), *islice(chatter(2), 40)]
NOTES = 5000


def timed(agent, questions=QUESTIONS):
    seconds, found = [], []
    for question in questions:
        began = time.perf_counter()
        agent.notes.refresh(agent.store, agent.workspace)
        with agent.store.read() as tx:
            found.append([one.text for one in tx.passages.search(question, 6)])
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds) * 1000, max(seconds) * 1000, found


def among_many_messages(agent):
    floor = timed(agent)[0]
    with agent.store.write() as tx:
        texts = [*(fact for fact, _ in CASES), *islice(chatter(1), 100_000)]
        for number, text in enumerate(texts):
            tx.passages.add(Source("terminal", "owner", text, number))
    for number in range(100):
        (agent.workspace.root / f"wiki/{number}.md").write_text(f"Note {number}")
    timed(agent, QUESTIONS[:1])
    median, worst, found = timed(agent)
    hits = sum(fact in texts for (fact, _), texts in zip(CASES, found, strict=False))
    print(f"Recall: {median:.1f} ms, at worst {worst:.1f} (target 20 ms); {hits} of 10 facts found")
    print(f"With an empty index: {floor:.1f} ms; ratio {median / floor:.0f}")
    return median <= 20


async def sweep(agent):
    """Returns how much CPU time the sweep took between each two turns of the event loop."""
    work, stalls = asyncio.create_task(agent.notes.sweep(agent.store, agent.workspace)), []
    while not work.done():
        began = time.process_time()
        await asyncio.sleep(0.001)
        stalls.append(time.process_time() - began)
    await work
    return stalls


def after_an_import(agent):
    talk = chatter(3)
    for number in range(NOTES):
        (agent.workspace.root / f"wiki/{number}.md").write_text("\n\n".join(islice(talk, 10)))
    began = time.perf_counter()
    stalls = asyncio.run(sweep(agent))
    print(
        f"{NOTES:,} notes of ten paragraphs: indexed in {time.perf_counter() - began:.1f} s, with "
        f"{sum(stalls):.1f} s of CPU and at most {max(stalls) * 1000:.0f} ms at a time; recall "
        f"then takes {timed(agent)[0]:.1f} ms"
    )


def in_dialogues(agent):
    with agent.store.write() as tx:
        for number, text in enumerate(islice(chatter(4), 500)):
            tx.passages.add(Source("terminal", "owner", text, number))
        for day, (lines, _) in enumerate(DIALOGUES, 1):
            for number, line in enumerate(lines):
                who = "agent" if number % 2 else "owner"
                tx.passages.add(Source("terminal", who, line, day * 86400 + number))
    answers = {q: lines[n] for lines, questions in DIALOGUES for q, n in questions.items()}

    def hits():
        found = timed(agent, answers)[2]
        return sum(answer in texts for answer, texts in zip(answers.values(), found, strict=True))

    with patch.multiple(recall, FROM_BEFORE=0, FROM_NEXT=0):
        alone = hits()
    print(f"Answers in dialogues: {hits()} of {len(answers)}; {alone} without neighbours' scores")


def on_a_new_agent(measure):
    with tempfile.TemporaryDirectory() as root:
        return measure(open_agent(Home(Path(root))))


def main() -> None:
    on_a_new_agent(in_dialogues)
    on_a_new_agent(after_an_import)
    sys.exit(not on_a_new_agent(among_many_messages))


if __name__ == "__main__":
    main()
