"""Events that can wait. The gap between their turns grows while those lead to nothing."""

from wakeful.policy.batching import next_gap
from wakeful.runtime.causes.cause import Ending
from wakeful.runtime.causes.urgent import OutsideEvents
from wakeful.store import keys
from wakeful.store.transaction import Tx


class NormalEvents(OutsideEvents):
    def after_turn(self, tx: Tx, ending: Ending) -> None:
        super().after_turn(tx, ending)
        productive = bool(ending.sent) or ending.turn.changed
        gap = next_gap(tx.state.get(keys.PACING).gap, productive, self.agent.settings.batching)
        tx.state.set(keys.PACING, keys.Pacing(gap, tx.now + gap))


CAUSE = NormalEvents
