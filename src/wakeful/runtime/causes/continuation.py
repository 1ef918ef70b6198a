"""The owner has approved what a background turn asked for, and its work goes on."""

from dataclasses import replace

from wakeful.config.minds import MindSettings
from wakeful.domain.turns import Turn
from wakeful.policy.admission import Situation, Start
from wakeful.runtime.causes.cause import Cause
from wakeful.store.transaction import Tx
from wakeful.workspace.cause import Part, own_event, what_led_up


class Continuation(Cause):
    def begin(self, tx: Tx, start: Start, seen: Situation, mind: MindSettings) -> Turn:
        """The turn has the grant and the task of the one that asked."""
        turn = super().begin(tx, start, seen, mind)
        data = self.event_of(tx, turn).data
        asking = tx.turns.get(data["turn"])
        tx.turns.change(turn.id, grant=data["grant"] or None, task=asking.task if asking else "")
        return tx.turns.current(turn.id)

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        event = self.event_of(tx, turn)
        before = what_led_up(tx, event.data["turn"], room // 6)
        part = own_event(event, room // 4, quoting="The result")
        # The event repeats what the asking turn wrote, so none of its links counts as input.
        text = f"{before}\n\n{part.text}"
        return replace(part, text=text, links=frozenset(), answer_is_sent=turn.asked)

    def bypasses_hold(self, tx: Tx, turn: Turn) -> bool:
        """The owner has just answered, so they are there to hear how work of theirs went."""
        return turn.asked

    def sends_final_text(self, tx: Tx, turn: Turn) -> bool:
        return turn.asked


CAUSE = Continuation
