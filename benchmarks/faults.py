"""The long fault runs: `days` simulates 1,000 days, `kills` kills a real daemon 200 times.

`days SEED` runs that seed's ten days alone.
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import repeat

from tests.support import faults, kills
from tests.support.process import Site


def main():
    which, *seeds = sys.argv[1:] or ["days"]
    if which == "days":
        chosen = [*map(int, seeds)] or range(1, 101)
        with ProcessPoolExecutor() as pool:
            total = sum(pool.map(faults.days, chosen, repeat(10)), Counter())
        print(f"{10 * len(chosen):,} days with no violation: {dict(total)}")
        return
    with tempfile.TemporaryDirectory() as root, closing(Site(root)) as site:
        written, twice = kills.under_traffic(site, 200, seed=1)
    print(f"200 kills: all {written} messages were answered, {twice} of them twice")


if __name__ == "__main__":
    main()
