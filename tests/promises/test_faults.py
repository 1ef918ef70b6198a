"""The seven promises under faults, and proof that the checks of them can fail."""

import pytest

from tests.support import faults, kills
from wakeful.domain.causes import Queue
from wakeful.domain.events import EventState
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.policy.admission import Start
from wakeful.policy.permissions import Ruling, Verdict
from wakeful.runtime.engine import Engine


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(s, marks=pytest.mark.slow) for s in range(2, 6))]
)
def test_the_promises_hold_through_days_of_faults(seed):
    counts = faults.days(seed, 3)
    assert counts["crashes"] and counts["requests"] and counts["duplicates"]


@pytest.mark.slow
@pytest.mark.parametrize("after", [False, True])
def test_the_promises_hold_with_a_crash_at_every_commit(after):
    for commit in range(1, 200):
        with faults.running(0) as run:
            run.crash_at(commit, after)
            run.write()
            run.emit(level="urgent")
            run.wait(100)
        if not run.counts["crashes"]:
            break
    assert 20 < commit < 199


def dropping(self, turn, part=None):
    self._end(EventState.HANDLED, Reason.TURN_DONE, self.table.c.turn == turn)


def heartbeat(self, tx, outcome, admit=Engine._admit):
    seen = self._observe(tx, [])
    if seen.running or seen.background_starts:
        admit(self, tx, outcome)
    else:
        self._start(tx, Start(Queue.POKE, Reason.POKED), seen)


def reasonless(self, event, reason):
    self._end(EventState.HANDLED, None, self.table.c.seq == event.seq)


def talkative(tx, cause, ending):
    kind = Kind.REPLY if ending.turn.conversation else Kind.RESULT
    tx.outbox.add(Draft(kind=kind, text=ending.text, conversation=ending.turn.conversation))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("promise", "part", "broken"),
    [
        (1, "wakeful.runtime.engine.Engine._admit", heartbeat),
        (2, "wakeful.store.inbox.Inbox.release", dropping),
        (
            3,
            "wakeful.store.ledger.Ledger.settle",
            lambda self, entry, usd, usage: self.withdraw(entry),
        ),
        (4, "wakeful.policy.admission.Situation.owner_leaves_at", lambda self, queue: 0),
        (5, "wakeful.runtime.turns.end._send_final_text", talkative),
        (6, "wakeful.tools.tool.may", lambda action, turn: Ruling(Verdict.ALLOW, "anything goes")),
        (7, "wakeful.store.inbox.Inbox.end", reasonless),
    ],
)
def test_an_engine_that_is_broken_on_purpose_is_caught_with_its_seed(
    monkeypatch, promise, part, broken
):
    monkeypatch.setattr(part, broken)
    with pytest.raises(faults.Violation, match=rf"seed \d+: .*promise {promise} is broken"):
        for seed in range(1, 30):
            faults.days(seed, 2)


@pytest.mark.slow
def test_every_message_is_answered_across_real_kills_under_traffic(site):
    assert kills.under_traffic(site, 6, seed=1)[0] > 12
