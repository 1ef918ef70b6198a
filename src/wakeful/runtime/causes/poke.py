"""The owner has asked for a background turn now."""

from wakeful.config.minds import MindSettings
from wakeful.domain.causes import Queue
from wakeful.domain.turns import Turn
from wakeful.policy.admission import Situation, Start
from wakeful.runtime.causes.cause import Cause
from wakeful.store.transaction import Tx
from wakeful.workspace.cause import Part, background


class Poke(Cause):
    def begin(self, tx: Tx, start: Start, seen: Situation, mind: MindSettings) -> Turn:
        """Records a turn, which also takes the waiting normal events if its mind may see them."""
        also = [] if mind.refuses_outside_text else [Queue.NORMAL]
        return self._begin_with(tx, start, mind, [self.queue, *also])

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        return background(tx, turn, self.agent.settings.zone, room // 4)


CAUSE = Poke
