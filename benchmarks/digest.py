"""Times the plain digest of a sleep that holds 100,000 events, on the installed daemon."""

import os
import sys
import tempfile
import time

from tests.support.process import Site, until

EVENTS = 100_000
TARGET_SECONDS = 1


def fill(site):
    for start in range(0, EVENTS, 10_000):
        events = [
            {"type": f"source{n % 12}.kind{n % 5}", "text": f"Item {n}: " + "some words " * 10}
            for n in range(start, start + 10_000)
        ]
        site.post(events).raise_for_status()
    until(lambda: site.json("status")["waiting"] == {"digest": EVENTS})


def rewrite(site):
    """The floor: writing the store's bytes once, durably."""
    data = (site.home / "state.db").read_bytes()
    start = time.perf_counter()
    with (site.root / "floor").open("wb", 0) as file:
        file.write(data)
        os.fsync(file.fileno())
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        try:
            site.configure(mind=None).start().run("sleep")
            fill(site)
            start = time.time()
            site.telegram.write("/wake")
            [digest] = until(lambda: site.telegram.sent)
            seconds, floor = digest["at"] - start, rewrite(site)
        finally:
            site.close()
    assert f"{EVENTS:,} events" in digest["text"]
    print(f"/wake to digest of {EVENTS:,} events: {seconds:.2f} s (target {TARGET_SECONDS} s)")
    print(f"floor {floor:.2f} s, ratio {seconds / floor:.1f}; {len(digest['text'])} characters")
    sys.exit("The target was missed." if seconds >= TARGET_SECONDS else 0)


if __name__ == "__main__":
    main()
