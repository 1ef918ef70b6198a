"""How long new mail takes from a real Dovecot to the inbox."""

import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing

from tests.support.channels import tables
from tests.support.mail import Mail
from tests.support.process import Site, until


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as root,
        closing(Site(root)) as site,
        closing(Mail()) as mail,
    ):
        site.configure(**tables(mail)).start()
        until(lambda: site.json("status")["healthy"])
        store, ours, bare = sqlite3.connect(site.home / "state.db"), [], []
        for number in range(1, 11):
            with mail.box() as box:
                box.idle()
                mail.add(f"mail {number}")
                began = time.time()
                box.idle_check(10)
                bare.append(time.time() - began)
                box.idle_done()
            stored = "SELECT at FROM events WHERE seq = ?"
            [at] = until(lambda n=number, s=stored: store.execute(s, [n]).fetchone())
            ours.append(at - began)
            time.sleep(1)
    median, floor = statistics.median(ours), statistics.median(bare)
    print(f"New mail to the inbox: {median:.2f} s, at worst {max(ours):.2f} (target 2 s)")
    print(f"A bare IDLE hears of it in {floor:.2f} s; ratio {median / floor:.1f}")
    sys.exit(max(ours) > 2)


if __name__ == "__main__":
    main()
