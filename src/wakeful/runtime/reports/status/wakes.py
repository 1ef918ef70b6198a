"""Works out when the engine will next act, and what for, if nothing new arrives.

It does what the engine will do: it reads the situation, asks admission, and goes on to the deadline
that admission gives. It only reads the store, so any process can do it and no pass pays for it.
"""

from collections.abc import Iterator
from dataclasses import replace

from wakeful.domain.causes import Lane
from wakeful.domain.reasons import Reason
from wakeful.policy.admission import Divert, Hold, Situation, Start, admit
from wakeful.policy.attention import Occasion
from wakeful.runtime.agent import Agent
from wakeful.runtime.reports.autonomy import AutonomyReport
from wakeful.runtime.reports.status import expected
from wakeful.runtime.reports.status.expected import Expected
from wakeful.runtime.reports.status.facts import Wake, Wakes
from wakeful.runtime.state import situation
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace.plan.outline import Plan

# Work that is still held after this many deadlines is held for good, as by a budget of nothing.
_MOST_STEPS = 12


def foresee(tx: Tx, agent: Agent, seen: Situation, plan: Plan, autonomy: AutonomyReport) -> Wakes:
    future = _Future(tx, agent, seen)
    found: list[Wake] = []
    for work in expected.wanting_turns(tx, seen, plan, autonomy):
        found += future.turn_for(work)
    if tx.digest_items.oldest() is not None:
        found += future.digest(tx.now, for_a_model=tx.digest_items.has_others())
    found += expected.without_model(tx, seen)
    found.sort(key=lambda wake: (wake.at, not wake.turn))
    return Wakes(
        first=found[0] if found else None,
        turn=next((wake for wake in found if wake.turn), None),
        check=expected.next_check(tx),
    )


class _Future:
    def __init__(self, tx: Tx, agent: Agent, seen: Situation) -> None:
        self._tx = tx
        self._agent = agent
        self._present = seen
        self._read = {tx.now: seen}
        self._meetings = [one for one in tx.state.get(keys.MEETINGS) if one.end > tx.now]
        self._turning_points = [meeting.start for meeting in self._meetings]
        """These are the times at which admission can change its mind before its own deadline."""
        self._turning_points += [mind.outage.until for mind in seen.minds.values() if mind.outage]

    def _at(self, at: float) -> Situation:
        """Returns the situation at that time, with no work in it.

        Nobody knows when a running turn will end, so it counts as ended.
        """
        if at not in self._read:
            later = self._tx.of(self._tx.agent)
            later.now = at
            self._read[at] = situation.observe_from_outside(later, self._agent)
        return replace(self._read[at], messages=(), waiting={}, running={}, crowded=frozenset())

    def _with(self, work: Expected, at: float) -> Situation:
        seen = self._at(at)
        seen = replace(seen, attention=replace(seen.attention, due=None))
        if work.queue.lane is Lane.CONVERSATION:
            return replace(seen, messages=[work.batch])
        if work.queue.traits.autonomous:
            seen = replace(seen, wake_at=situation.wake_at(self._tx, self._agent.settings))
        return replace(seen, waiting={work.queue: work.batch})

    def turn_for(self, work: Expected) -> Iterator[Wake]:
        """Yields the wake that will serve the work, unless that depends on the owner."""
        now = self._tx.now
        at, held_by = max(work.at, now), None
        if at == now and work.queue.lane in self._present.running:
            held_by = Reason.LANE_BUSY
        elif at == now and work.queue.lane in self._present.crowded:
            held_by = Reason.CROWDED
        for _ in range(_MOST_STEPS):
            match admit(self._with(work, at), self._agent.settings.batching, at):
                case [Start()]:
                    yield Wake(at, work.what, work.name, True, work.condition, held_by, work.at)
                    return
                case [Divert()]:
                    yield from self.digest(at, for_a_model=True)
                    return
                case [Hold(reason=reason, until=until)] if until:
                    at = min([until, *(point for point in self._turning_points if point > at)])
                    held_by = reason
                case [Hold(reason=Reason.ASLEEP)] if work.at > now:
                    # The sleep has no end, but the owner may well be back before this is due.
                    awake = replace(work.batch, during_sleep=True)
                    work = replace(work, batch=awake, condition="unless the sleep still holds it")
                case _:
                    return

    def digest(self, since: float, *, for_a_model: bool) -> Iterator[Wake]:
        """Yields the wake for the digest of items that wait from that time on."""
        if not (at := self._digest_at(since)):
            return
        seen = self._at(at)
        due = replace(seen.attention, due=Occasion(), worth_a_model=for_a_model)
        [decision] = admit(replace(seen, attention=due), self._agent.settings.batching, at)
        yield Wake(at, "a digest", turn=isinstance(decision, Start))

    def _digest_at(self, since: float) -> float | None:
        if self._present.attention.due:
            return self._tx.now
        at = since
        for _ in range(_MOST_STEPS):
            attention = self._at(at).attention
            if at > since and not attention.holds_messages:
                return at
            # A meeting is a sleep, and a sleep ends with a digest.
            ends = [] if attention.holds_messages else [one.end for one in self._meetings]
            coming = [one for one in (attention.next_digest, *ends) if one and one > at]
            if not coming:
                return None
            at = min(coming)
        return None
