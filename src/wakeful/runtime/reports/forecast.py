"""Says when waiting events will be handled, by asking the policy that the engine follows."""

from collections import defaultdict

from wakeful.domain.causes import Queue
from wakeful.domain.events import Event, EventState
from wakeful.domain.reasons import PROMOTIONS, Reason
from wakeful.domain.text import count, moment, span
from wakeful.policy.admission import Divert, Hold, NoTurn, Restart, Situation, Yield, admit
from wakeful.runtime.agent import Agent
from wakeful.runtime.delivery import notices
from wakeful.runtime.process import lock
from wakeful.runtime.state.situation import observe_from_outside
from wakeful.store.transaction import Tx

CUT_OFF = "was cut off, and its work goes on when Wakeful next runs"
_DUE_NOW = "A turn is due now."
# These queues hold one event however much is due, so a count would contradict the plan's.
_UNCOUNTED = {
    Queue.PLAN: "Plan work",
    Queue.AUTONOMY: "An autonomous turn",
    Queue.NOTES: "A summary of a long conversation",
    Queue.CHECKLIST: "A look at HEARTBEAT.md",
}


def not_running(agent: Agent) -> str:
    return f"Wakeful is not running; `wakeful {agent.starter}` starts it."


def of_queue(tx: Tx, agent: Agent, queue: Queue) -> str:
    """Says when the events that wait in a queue will be handled."""
    situation = observe_from_outside(tx, agent)
    outlook = _outlook(tx, agent, situation).get(queue, "")
    return outlook if lock.running(agent.home) else f"{outlook} {not_running(agent)}".strip()


def of_new_event(tx: Tx, agent: Agent, event: Event) -> str:
    """Says what becomes of an event that has just been committed."""
    # A daemon may have acted on it since.
    event = tx.inbox.by_seq(event.seq) or event
    if event.turn:
        return _DUE_NOW
    if event.reason:
        return f"Recorded: {event.reason.sentence}."
    if event.moved and event.moved not in PROMOTIONS:
        return _for_digest(event.moved)
    return of_queue(tx, agent, event.queue)


def _for_digest(reason: Reason) -> str:
    return f"It goes in the next digest: {reason.sentence}."


def _outlook(tx: Tx, agent: Agent, situation: Situation) -> dict[Queue, str]:
    outlook = {}
    for decision in admit(situation, agent.settings.batching, tx.now):
        if isinstance(decision, Yield):
            continue
        if isinstance(decision, Restart):
            outlook[decision.turn.cause] = "The running turn restarts with it."
        elif isinstance(decision, Divert):
            outlook[decision.queue] = _for_digest(decision.reason)
        elif isinstance(decision, NoTurn) or decision.reason is Reason.DIGEST_DUE:
            outlook[decision.queue] = "A digest is due now."
        elif not isinstance(decision, Hold):
            outlook[decision.queue] = _DUE_NOW
        elif decision.reason in (Reason.BATCHING, Reason.PACING) and decision.until:
            at = moment(decision.until, agent.settings.zone, tx.now)
            wait = span(decision.until - tx.now)
            outlook[decision.queue] = (
                f"A turn is due at {at}, in {wait}: {decision.reason.sentence}."
            )
        else:
            relayed = "It is relayed to you as it came. " if decision.relays else ""
            explanation = notices.explain(decision, situation, agent.settings, tx.now)
            outlook[decision.queue] = relayed + explanation
    return outlook


def waiting_lines(tx: Tx, agent: Agent, situation: Situation) -> list[str]:
    """Says what waits and why, with one line for each outlook."""
    counts = tx.inbox.counts(EventState.WAITING)
    alike = defaultdict(list)
    for queue, outlook in _outlook(tx, agent, situation).items():
        if queue in counts:
            alike[outlook].append(_UNCOUNTED.get(queue) or count(counts[queue], queue.noun))
    lines = [f"{', '.join(what)} waiting. {outlook}" for outlook, what in alike.items()]
    for turn in tx.turns.running().values():
        if turn.lane not in situation.running:
            lines.append(f"Turn {turn.id} ({turn.cause}) {CUT_OFF}.")
    for due, what in (
        (tx.glance().relay_at, "You have not been told of an urgent event yet; it is forwarded"),
        (tx.glance().escalate_at, "Unless you write, an unanswered alert is repeated"),
    ):
        if due:
            lines.append(f"{what} from {moment(max(due, tx.now), agent.settings.zone, tx.now)}.")
    return lines
