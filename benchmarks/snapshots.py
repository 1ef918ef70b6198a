"""Snapshots of a repository of 50,000 files, beside the floor: one `lstat` of each file."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wakeful.snapshots.archive import Archive

FILES = 50_000


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def make_repository(folder):
    dice = random.Random(0)
    for number in range(FILES):
        path = folder / f"package{number // 2500}" / f"part{number // 50}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dice.randbytes(500).hex("\n", 25))
    # One pack, as a clone has.
    git = ["git", "-C", folder, "-c", "core.bigFileThreshold=1", "-c", "core.compression=1"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for words in (["init", "-q"], ["add", "."]):
        subprocess.run([*git, *words], env=env, check=True)


def look_at_each(folder):
    for above, _, names in os.walk(folder):
        for name in names:
            os.lstat(f"{above}/{name}")


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        home, project = Path(root).resolve() / "home", Path(root).resolve() / "project"
        home.mkdir()
        make_repository(project)
        time.sleep(0.1)
        archive = Archive(home, str(project))
        first = timed(archive.keep_all)
        floors, same, changed = [], [], []
        for round in range(5):
            floors.append(timed(lambda: look_at_each(project)))
            same.append(timed(archive.keep_all))
            for number in range(10):
                (project / f"package0/part0/file{number}.py").write_text(f"{round} {number}")
            time.sleep(0.1)
            changed.append(timed(archive.keep_all))
        one = timed(lambda: archive.keep_only(["package0/part0/file0.py"]))
    floor, unchanged, later = map(statistics.median, (floors, same, changed))
    print(f"First snapshot of {FILES:,} files: {first:.1f} s")
    print(f"Later: {unchanged:.2f} s unchanged, {later:.2f} s with 10 files changed (target 1 s)")
    print(f"One lstat of each: {floor:.2f} s; ratios {unchanged / floor:.1f}, {later / floor:.1f}")
    print(f"One file, for write and edit: {one * 1000:.0f} ms")
    sys.exit(later > 1)


if __name__ == "__main__":
    main()
