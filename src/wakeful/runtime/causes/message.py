"""The owner has written."""

from wakeful.config.minds import MindSettings
from wakeful.domain.causes import Queue
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.turns import Turn
from wakeful.policy.admission import Situation, Start
from wakeful.runtime.causes import notes
from wakeful.runtime.causes.cause import Cause, Ending, cut_off_attempts
from wakeful.store.transaction import Tx
from wakeful.workspace.cause import Part, messages


class Conversation(Cause):
    def begin(self, tx: Tx, start: Start, seen: Situation, mind: MindSettings) -> Turn:
        events = tx.inbox.waiting_messages()[start.conversation]
        tried = {event.turn for event in events if event.turn}
        turn = tx.turns.start(start, mind.label, cut_off_attempts(tx, tried))
        tx.inbox.take(turn.id, events)
        return turn

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        events = tx.inbox.messages_of(turn)
        zone = self.agent.settings.zone
        return messages(events, zone, room // 2, stub=mind.refuses_outside_text)

    def send_final_text(self, tx: Tx, ending: Ending) -> None:
        turn = ending.turn
        if ending.text and ending.text not in ending.sent:
            reply = Draft(
                kind=Kind.REPLY,
                text=ending.text,
                conversation=turn.conversation,
                outside=turn.exposed,
                links=ending.links,
                turn=turn.id,
            )
            tx.outbox.add(reply)
        elif not ending.sent and any(e.text or e.quoted for e in tx.inbox.messages_of(turn)):
            text = "The model ended its turn without an answer."
            tx.outbox.add(
                Draft(kind=Kind.NOTICE, text=text, conversation=turn.conversation, turn=turn.id)
            )

    def after_turn(self, tx: Tx, ending: Ending) -> None:
        super().after_turn(tx, ending)
        notes.index_conversation(tx, self.agent, ending.turn)


def next_turn(conversation: str, now: float) -> Turn:
    """Makes up the turn that the next message there would get, for showing its briefing."""
    cause = Queue.MESSAGE
    return Turn(
        id=0,
        lane=cause.lane,
        cause=cause,
        reason=Reason.MESSAGE,
        conversation=conversation,
        started_at=now,
    )


CAUSE = Conversation
