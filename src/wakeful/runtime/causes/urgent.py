"""Events that cannot wait. Normal events and pokes are shown to a turn in the same way."""

from wakeful.config.minds import MindSettings
from wakeful.config.rules import Rule
from wakeful.domain.events import RUNTIME
from wakeful.domain.patterns.matching import TEXT_SECONDS, Allowance
from wakeful.domain.turns import Turn
from wakeful.policy.triage import rule_for
from wakeful.runtime.causes.cause import Cause
from wakeful.store.transaction import Tx
from wakeful.workspace.cause import Part, background

# A briefing shows fewer, and a flood under one rule is all alike.
_MOST_MATCHED = 500


class OutsideEvents(Cause):
    def granted_by(self, tx: Tx, turn: Turn) -> Rule | None:
        """Returns the owner's rule, if one and the same matches all of the turn's events."""
        events = tx.inbox.of_turn(turn.id, _MOST_MATCHED)
        if not events[0].part or any(event.channel == RUNTIME for event in events):
            return None
        # The write lock is held, so all of them together get the time of one.
        allowance = Allowance(TEXT_SECONDS)
        first, *others = (rule_for(event, self.agent.settings, allowance) for event in events)
        return first if all(rule is first for rule in others) else None

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        return background(tx, turn, self.agent.settings.zone, room // 4)


CAUSE = OutsideEvents
