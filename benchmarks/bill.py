"""What a usual day costs on Claude Sonnet 4.6, against the released code and against `simulate`.

The real engine and api mind run in virtual time, and a stand-in applies Anthropic's cache rules to
the requests that it gets. A usual day has days before it, so the last of three is the measure.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime
from functools import partial
from pathlib import Path
from random import Random

from tests.support.habits.cache import Cache
from tests.support.model import Answer, call
from tests.support.virtual import BERLIN, DAY, HOUR, URL, World

RELEASE = "99a53ff"
REPOSITORY = Path(__file__).parents[1]
SONNET = {"model": "anthropic:claude-sonnet-4-6", "base_url": URL, "price": None}
START = datetime(2026, 1, 5, tzinfo=BERLIN).timestamp()
DAYS = 3
SITTINGS = (8, 11, 14, 18, 21)
EVENTS = (
    # As on the days that `simulate` makes up: how many, their type, level and text.
    (2, "deploy.failed", "urgent", "The deploy of the shop has failed"),
    (5, "mail.question", "normal", "A customer asks for an answer by tomorrow"),
    (95, "ci.finished", "normal", "A build of the shop has finished"),
    (388, "news.item", "digest", "A headline from one of the feeds"),
)
WORTH_TELLING = {text: type for _, type, _, text in EVENTS[:2]}
SENTENCE = "This stands for an answer of ordinary length, which the conversation then carries. "
# A usual reply is as long as the 150 tokens that it is billed for. `simulate` gives short ones.
REPLIES = {"usual": SENTENCE * 7, "short": SENTENCE * 3}


def trace():
    """Each day has five sittings of four messages, one to eight minutes apart, and 490 events."""
    dice, lines = Random(1), []
    for midnight in (START + day * DAY for day in range(DAYS)):
        for number, type, level, text in EVENTS:
            event = {"type": type, "level": level, "text": text}
            if text in WORTH_TELLING:
                event["data"] = {"worth": True}
            lines += [event | {"at": midnight + dice.uniform(0, DAY)} for _ in range(number)]
        for hour in SITTINGS:
            at = midnight + hour * HOUR
            for _ in range(4):
                at += dice.uniform(60, 480)
                text = "What is on my list for today?"
                lines.append({"at": at, "type": "message", "sender": "me", "text": text})
    return sorted(lines, key=lambda line: line["at"])


def answer(reply, request):
    """Does as the mind in `simulate` does."""
    if not request.background:
        return Answer(reply, seconds=6)
    news = [text for text, type in WORTH_TELLING.items() if re.search(f"{type} id=", request.last)]
    return call("notify", seconds=6, text="; ".join(news)) if news else Answer(seconds=6)


def play(folder, lines, reply):
    """Returns the stand-in's bills, with whichever code `wakeful` is imported from."""
    world = World(folder)
    world.epoch = START
    cache = Cache(world.model, partial(answer, reply))
    world.start(mind=SONNET, budget={"daily_usd": 100})
    for line in lines:
        world.run(max(0, line["at"] - world.now()))
        if "sender" in line:
            world.telegram.write(line["text"])
        else:
            world.emit(**{name: value for name, value in line.items() if name != "at"})
    world.run(600)
    world.kill()
    return cache.bills


def by_day(bills):
    days = [0.0] * DAYS
    for bill in bills:
        days[min(DAYS - 1, int((bill.at - START) // DAY))] += bill.usd
    return days


def seventh_turn(folder):
    """Returns the share that is read from the cache in the seventh turn of a new chat."""
    world = World(folder)
    cache = Cache(world.model, lambda _: REPLIES["usual"])
    world.start(mind=SONNET)
    for number in range(7):
        world.tell(f"What is on my list for day {number}?", wait=120)
    world.kill()
    return cache.bills[6].share


def measure(folder):
    days = {name: by_day(play(folder / name, trace(), reply)) for name, reply in REPLIES.items()}
    return days | {"seventh": seventh_turn(folder / "chat")}


def start_released(folder):
    """Starts this file on the released code, with that commit's own `World`."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "src", "tests"], cwd=REPOSITORY)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    shutil.copytree(REPOSITORY / "tests/support/habits", folder / "tests/support/habits")
    for name in ("model.py", "streams.py"):
        shutil.copy(REPOSITORY / "tests/support" / name, folder / "tests/support")
    env = os.environ | {"PYTHONPATH": f"{folder / 'src'}{os.pathsep}{folder}"}
    command = [sys.executable, "-P", __file__, str(folder)]
    return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE)


def simulated(folder):
    path = folder / "trace.jsonl"
    path.write_text("\n".join(map(json.dumps, trace())))
    command = [Path(sys.executable).with_name("wakeful"), "simulate", path, "--json"]
    return json.loads(subprocess.check_output([*command, "--home", folder / "short/home"]))


def main():
    with tempfile.TemporaryDirectory() as root:
        folder = Path(root).resolve()
        with start_released(folder / RELEASE) as released:
            now, estimate = measure(folder), simulated(folder)
            before = json.loads(released.communicate()[0])
    for name, reply in REPLIES.items():
        print(f"With {name} replies, of {len(reply)} bytes:")
        for day, (new, old) in enumerate(zip(now[name], before[name], strict=True), 1):
            print(f"  day {day}: ${new:.2f}, which is {new / old:.1%} of ${old:.2f} at {RELEASE}")
    share = now["usual"][-1] / before["usual"][-1]
    print(f"The usual day: {share:.1%} (target 35%)")
    print(
        f"Read from the cache in a chat's seventh turn: {now['seventh']:.0%} (target 70%), "
        f"and {before['seventh']:.0%} at {RELEASE}"
    )
    billed, estimated = sum(now["short"]), estimate["estimated_usd"]
    print(f"simulate: ${estimated:.3f}, where the stand-in billed ${billed:.3f} (target: 5% apart)")
    missed = share > 0.35 or now["seventh"] <= 0.7 or abs(estimated / billed - 1) > 0.05
    sys.exit("A target was missed." if missed else 0)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        released_code = Path(sys.argv[1])
        assert Path(sys.modules["wakeful"].__file__).is_relative_to(released_code)
        print(json.dumps(measure(released_code)))
