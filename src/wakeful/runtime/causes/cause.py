"""What every cause does, unless its own module overrides that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from wakeful.config.minds import MindSettings
from wakeful.config.routines import JobSettings
from wakeful.config.rules import Rule
from wakeful.domain.causes import Queue, Share
from wakeful.domain.events import RUNTIME, Event, Origin
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.turns import UNANSWERED, AnswerIs, Briefing, Finish, Outcome, Turn
from wakeful.policy.admission import Situation, Start
from wakeful.runtime.agent import Agent
from wakeful.runtime.process.workers import Workers
from wakeful.runtime.state import situation
from wakeful.runtime.work.plan import task_state
from wakeful.store.transaction import Tx
from wakeful.tools.approvals import draft_of
from wakeful.workspace.briefing import brief
from wakeful.workspace.cause import Part, own_event
from wakeful.workspace.places import CHECKLIST, PLANS

_FOLLOWED: dict[str | None, Sequence[str]] = {"plan": PLANS, "checklist": [CHECKLIST]}


@dataclass(frozen=True)
class Ending:
    """A turn that has just ended."""

    turn: Turn
    text: str
    """The mind's final text."""
    links: Sequence[str]
    """The links in that text which stood in the turn's input."""
    sent: Sequence[str]
    """What the turn, and the attempts before it, told the owner with `notify`."""


@dataclass(frozen=True)
class Limits:
    """What a cause allows a turn, where that differs from any other turn."""

    seconds: float | None = None
    requests: int | None = None
    """For a turn that has no tools."""
    rounds: int = 1
    """How often the mind is briefed anew, until it calls `finish`."""
    steps_a_round: int = 0
    """For each round after the first."""
    messages: int | None = None
    messages_a_round: int | None = None


class Cause:
    """One agent's work for one cause. Making one must cost nothing.

    The scheduler keeps one for as long as the settings stand, so only `read_files`, `advance` and
    the methods beside them may rely on what the object remembers.
    """

    def __init__(self, agent: Agent, queue: Queue) -> None:
        self.agent = agent
        self.queue = queue

    # In each pass of the engine

    def read_files(self, now: float) -> None:
        """Reads what `advance` needs, before the pass takes the write lock."""

    def advance(self, tx: Tx, workers: Workers) -> float | None:
        """Puts what has fallen due into the inbox, and returns when to look again."""
        return None

    def files_moved(self) -> bool:
        """Says whether a file that it follows has changed since the last pass."""
        return False

    @property
    def settling(self) -> bool:
        """Says whether it is waiting for a file's writer to finish."""
        return False

    @property
    def ready(self) -> bool:
        """Says whether its waiting event may have a turn."""
        return True

    # For one turn

    def begin(self, tx: Tx, start: Start, seen: Situation, mind: MindSettings) -> Turn:
        """Records a turn, and gives it its events."""
        return self._begin_with(tx, start, mind, [self.queue])

    def _begin_with(
        self, tx: Tx, start: Start, mind: MindSettings, queues: Sequence[Queue]
    ) -> Turn:
        head = tx.inbox.head(self.queue)
        part = head.part if head else None
        tried = {turn for queue in queues for turn in tx.inbox.turns_tried(queue, part)}
        asked, exposed = self.queue.traits.asked_for, False
        if origin := head and origin_of(head):
            asked, exposed = origin["asked"], origin["exposed"]
            start = replace(start, conversation=origin["conversation"])
        if asked and self.follows_marked_file(tx):
            asked, exposed = False, True
        earlier = cut_off_attempts(tx, tried)
        turn = tx.turns.start(start, mind.label, earlier, asked=asked, exposed=exposed)
        for queue in queues:
            tx.inbox.take_queue(turn, queue, part)
        return turn

    async def take_the_rest(self, turn: Turn) -> None:
        """Gives a turn that is about to be briefed the events that `begin` left for later."""

    def follows_marked_file(self, tx: Tx) -> bool:
        """Says whether outside text has got into the file that causes its turns."""
        names = _FOLLOWED.get(self.queue.traits.follows, ())
        return bool(names and tx.marks.among(map(self.agent.workspace.own, names)))

    def do_without_turn(self, tx: Tx, seen: Situation) -> None:
        """Does the work with no model, for a cause whose work admission lets wait for none."""
        raise NotImplementedError

    def granted_by(self, tx: Tx, turn: Turn) -> Rule | JobSettings | None:
        """Returns the part of wakeful.toml whose grant and skill the turn gets."""
        return None

    @property
    def limits(self) -> Limits:
        return Limits()

    def brief(self, tx: Tx, turn: Turn, mind: MindSettings, *, tools: bool) -> Briefing:
        def explain(room: int) -> Part:
            return self.explain(tx, turn, mind, room)

        agent, money = self.agent, situation.money(tx, self.agent.settings)
        return brief(tx, agent.workspace, agent.settings, turn, money, mind, explain, tools=tools)

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        """Writes the part of the briefing that says why the turn runs, in some of the room."""
        return own_event(self.event_of(tx, turn), room // 3)

    def event_of(self, tx: Tx, turn: Turn) -> Event:
        """Returns the event of a turn that has just one."""
        [event] = tx.inbox.of_turn(turn.id, 1)
        return event

    def bypasses_hold(self, tx: Tx, turn: Turn) -> bool:
        """Says whether the turn's messages go out in sleep and quiet hours too."""
        return self.queue.traits.urgent

    def sends_final_text(self, tx: Tx, turn: Turn) -> bool:
        """Says whether the owner is sent this turn's last words."""
        return self.queue.traits.sends_final_text

    def answer_is(self, tx: Tx, turn: Turn) -> AnswerIs:
        sent = any(message.kind is Kind.NOTIFY for message in tx.outbox.of_turns(turn.attempts))
        if sent or draft_of(tx, turn):
            return AnswerIs.OPTIONAL
        return AnswerIs.OWED if self.sends_final_text(tx, turn) else AnswerIs.UNREAD

    # When it has ended

    @property
    def final_outcomes(self) -> Collection[Outcome]:
        """Returns the outcomes after which its events count as handled."""
        if self.queue.share is Share.IDLE:
            # Idle work backs off by itself, so its event is never tried again or set aside.
            return (Outcome.DONE, Outcome.STEP_CAP, Outcome.STOPPED, Outcome.FAILED, *UNANSWERED)
        return (Outcome.DONE,)

    def send_final_text(self, tx: Tx, ending: Ending) -> None:
        """Queues the mind's last words, if `sends_final_text` says so."""
        turn = ending.turn
        if ending.text and ending.text not in ending.sent:
            result = Draft(
                kind=Kind.RESULT,
                text=ending.text,
                conversation=turn.conversation,
                bypasses_hold=self.bypasses_hold(tx, turn),
                outside=turn.exposed,
                links=ending.links,
                turn=turn.id,
            )
            tx.outbox.add(result)

    def after_turn(self, tx: Tx, ending: Ending) -> None:
        """Keeps the books for a turn whose events get no other turn."""
        if ending.turn.outcome is Outcome.DONE and ending.turn.finish is Finish.MORE:
            task_state.leave_for_later(tx, self.agent, ending.turn)


def origin_of(event: Event) -> Origin | None:
    """Returns what the runtime's own event keeps of the turn that stored its work."""
    if event.channel != RUNTIME or not isinstance(event.data, dict):
        return None
    origin: Origin | None = event.data.get("origin")
    return origin


def cut_off_attempts(tx: Tx, tried: Collection[int], since: float = 0) -> set[int]:
    """Returns those of the turns, and of the attempts before them, that called a tool since."""
    attempts = {attempt for turn in map(tx.turns.get, tried) if turn for attempt in turn.attempts}
    return {call.turn for call in tx.calls.of_turns(attempts) if call.at >= since}
