"""Writers on PostgreSQL: who waits for whom, and what holds when processes race."""

import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.fleet.racers import ROUNDS, event
from tests.support.process import until
from tests.support.settings import write_home
from wakeful.domain.errors import StoreError, StoreLocked
from wakeful.runtime.daemon import liveness
from wakeful.store import keys
from wakeful.store.clock.keeper import with_clock_kept
from wakeful.store.databases import locks, opening
from wakeful.store.transaction import Store

pytestmark = pytest.mark.outside
NAMES = ("main", "a", "b")


@contextmanager
def opened(url, clock=lambda: 1.0):
    """A store with connections of its own, as another process has. It never waits to begin."""
    with closing(
        Store(opening.postgres().open(url), "main", clock, Path("/nonexistent/home"))
    ) as store:
        store.database.patience = 0
        yield store


@pytest.fixture
def one(postgres_url):
    with opened(postgres_url) as store:
        yield store


@pytest.fixture
def other(postgres_url):
    with opened(postgres_url) as store:
        yield store


@contextmanager
def racing(job, home, url, **tables):
    """Has three processes open an empty database at one moment, and start a job at another."""
    write_home(
        home, "http://127.0.0.1:1", store={"url": url}, agents={n: {} for n in NAMES}, **tables
    )
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": {}, "bufsize": 0}
    command = [sys.executable, "-m", "tests.fleet.racers", job, home]
    root = Path(__file__).parents[2]
    racers = [subprocess.Popen([*command, name], cwd=root, **options) for name in NAMES]
    try:
        for stage in (b"loaded\n", b"open\n"):
            assert [racer.stdout.readline() for racer in racers] == [stage] * len(racers)
            for racer in racers:
                racer.stdin.write(b"\n")
        yield racers
        assert [racer.wait() for racer in racers] == [0] * len(racers)
    finally:
        for racer in racers:
            racer.kill()
            racer.communicate()


def test_processes_never_pass_the_budget_that_they_share(tmp_path, postgres, postgres_url):
    # Each reservation is slow to be written, so that others have time to read the total meanwhile.
    with opened(postgres_url):
        postgres.sql(
            "CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS "
            "'BEGIN PERFORM pg_sleep(0.03); RETURN NEW; END';"
            "CREATE TRIGGER slowly BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION slowly()",
            postgres_url,
        )
    with racing("spend", tmp_path, postgres_url, total={"daily_usd": 0.405}):
        pass
    [(usd, agents)] = postgres.sql(
        "SELECT sum(usd), count(DISTINCT agent) FROM ledger", postgres_url
    )
    assert agents == len(NAMES)
    assert usd == pytest.approx(0.40)


def test_a_cursor_skips_and_doubles_nothing_while_processes_race(tmp_path, postgres_url):
    with racing("emit", tmp_path, postgres_url) as racers, opened(postgres_url) as store:
        cursor, counted, going = 0, 0, True
        while going:
            going = any(racer.poll() is None for racer in racers)
            with store.read() as tx:
                _, news, cursor = tx.inbox.news(cursor, 0)
                # Each commit has events for both, so one moment has as many of each.
                assert len(tx.inbox.page(None)) == len(tx.of("a").inbox.page(None))
            counted += news.get("thing", 0)
        with store.read() as tx:
            assert counted == len(tx.inbox.page(None)) == ROUNDS * (len(NAMES) + 1)
            assert tx.common.get(keys.PORT) == ROUNDS * len(NAMES)


def test_a_writer_keeps_out_only_those_of_its_own_agent(one, other):
    with one.write() as tx:
        tx.common.get(keys.PORT), tx.marks.names(), tx.peek("a").state.get(keys.PAUSE)
        with other.of("a").write() as theirs:
            theirs.inbox.add([event("1")])
            theirs.common.set(keys.PORT, 1)
            theirs.marks.add([Path("/file")])
        with pytest.raises(StoreLocked), other.write():
            pass


@pytest.mark.parametrize(
    ("use", "lock"),
    [
        (lambda tx: tx.of("a").inbox.get("1"), "a"),
        (lambda tx: tx.marks.add([Path("/file")]), locks.MARKS),
        (lambda tx: tx.common.set(keys.PORT, 1), locks.COMMON),
        (lambda tx: tx.of_channel("bot").set(keys.CURSOR, 1), locks.of_channel("bot")),
        (lambda tx: tx.pruning, "any agent"),
    ],
)
def test_a_writer_takes_the_lock_of_whatever_else_it_changes(one, other, use, lock):
    with one.write() as tx:
        use(tx)
        with pytest.raises(StoreLocked), other.write(locking=[lock]):
            pass
    with other.write(locking=[lock]), pytest.raises(StoreLocked), one.write() as tx:
        use(tx)


def test_a_shared_value_that_changed_after_it_was_read_is_not_overwritten(one, other):
    with pytest.raises(StoreLocked), one.write() as tx:
        before = tx.common.get(keys.PORT) or 0
        with other.of("a").write() as theirs:
            theirs.common.set(keys.PORT, 5)
        tx.common.set(keys.PORT, before + 1)
    with one.read() as tx:
        assert tx.common.get(keys.PORT) == 5


def test_a_deadlock_ends_in_store_locked_and_leaves_nothing_half_done(one, other):
    both_began, outcomes = threading.Barrier(2), {}

    def write(store, second):
        try:
            with store.write() as tx:
                tx.inbox.add([event(store.agent)])
                both_began.wait()
                tx.of(second).inbox.add([event(store.agent)])
            outcomes[store.agent] = True
        except StoreLocked:
            outcomes[store.agent] = False

    thread = threading.Thread(target=write, args=(other.of("a"), "main"))
    thread.start()
    write(one, "a")
    thread.join()
    assert len(outcomes) == 2 and not all(outcomes.values())
    committed = [name for name, done in outcomes.items() if done]
    with one.read() as tx:
        for name in outcomes:
            assert [found.id for found in tx.of(name).inbox.page(None)] == committed


def test_a_digests_cursor_stays_behind_an_event_that_is_not_committed_yet(one, other):
    with one.write() as tx:
        tx.inbox.add([event("late")])
        with other.of("a").write() as theirs:
            theirs.inbox.add([event("early")])
        with other.read() as reader:
            assert reader.digest_items.cursor() < tx.inbox.get("late").seq


def test_a_writer_that_freezes_loses_its_lock_and_cannot_commit(one, other):
    def can_write():
        try:
            with other.write():
                return True
        except StoreLocked:
            return False

    with pytest.raises(StoreError), one.write() as tx:
        tx.inbox.add([event("1")])
        until(can_write)
    with one.read() as tx:
        assert tx.inbox.page(None) == []


def test_a_shared_bot_answers_one_agent_while_all_others_are_locked(world, postgres_url, other):
    bots = {
        name: {"owners": [n], "api_url": "http://127.0.0.1:1"} for n, name in enumerate(NAMES, 1)
    }
    agents = {name: {"channels": {"telegram": bot}} for name, bot in bots.items()}
    world.start(store={"url": postgres_url}, agents=agents).run(1)
    # Not through `transaction`, or the world would take this for a lock that the daemon holds.
    with other.database._writing(["main", "b"], 0) as connection:
        other.database.take_time(connection)
        assert world.tell("hi", sender=2, wait=3) == ["ok"]
        assert liveness.broken(world.host) is None


def test_a_clock_that_is_a_little_behind_anothers_moves_no_times(postgres_url):
    now = 1_800_000_000.0
    with (
        opened(postgres_url, lambda: now) as ahead,
        opened(postgres_url, lambda: now - 5) as behind,
    ):
        with with_clock_kept(ahead).write() as tx:
            tx.inbox.add([event("1")])
        with with_clock_kept(behind).write() as tx:
            assert tx.inbox.get("1").at == now


def test_one_daemon_or_several_workers_can_claim_a_database(one, other):
    for first, second in [(False, False), (False, True), (True, False)]:
        refused = pytest.raises(StoreError, match="already running")
        with one.database.claim(shared=first), refused, other.database.claim(shared=second):
            pass
    with one.database.claim(shared=True), other.database.claim(shared=True):
        pass
