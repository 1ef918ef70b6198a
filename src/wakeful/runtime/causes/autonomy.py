"""The agent wakes by itself, for a drive, an open thread, a stray memory or the time."""

from dataclasses import replace
from typing import Any

from wakeful.config.minds import MindSettings
from wakeful.domain.events import RUNTIME, Arrival, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import clip, count, moment, one_line
from wakeful.domain.turns import Turn
from wakeful.policy.autonomy import AutonomyState, WakeCause, WakeKind, after_wake, desires
from wakeful.runtime.causes.cause import Cause, Ending, Limits
from wakeful.runtime.process.workers import Workers
from wakeful.runtime.work import autonomy, routines
from wakeful.store import keys
from wakeful.store.transaction import Tx
from wakeful.workspace.cause import Part, own_event

_DESIRES_SHOWN = 3
_WAKES_SHOWN = 5
_RULE = (
    "Nobody has written; you woke by yourself. Do one useful thing about what woke you, or "
    "nothing, and then finish. Do not repeat your last wakes."
)
_MAY_WRITE = (
    "Nobody reads your answer. To get in touch with the owner, call notify: do so if what woke "
    "you gives you something worth asking or telling, though it need not be urgent."
)
_MAY_NOT_WRITE = "Nobody reads your answer, and you cannot write to the owner in this turn."
_WHAT_WOKE = {
    WakeKind.IMPULSE: "Recent events have stirred this wish",
    WakeKind.DRIVE: "This wish has grown strong enough to act on",
    WakeKind.CONFLICT: "Two of your wishes pull against each other",
    WakeKind.DESIRE: "Your most urgent wish is",
    WakeKind.NOISE: "This drifted up from your memory",
    WakeKind.ELAPSED: "Time has passed, and no check or job covers these lines of HEARTBEAT.md",
}
# The word for a desire of at least that urgency. A weaker one is not shown.
_STRENGTHS = ((0.7, "Strongly"), (0.35, "Somewhat"), (0.05, "Faintly"))
_DORMANT = (
    "I have not heard from you for 14 days, so I have stopped waking by myself. Jobs and checks go "
    "on. Any message starts it again."
)


class Autonomy(Cause):
    _notes: autonomy.Notes

    def read_files(self, now: float) -> None:
        self._notes = autonomy.read_notes(self.agent)

    def advance(self, tx: Tx, workers: Workers) -> float | None:
        state = autonomy.with_threads(tx, autonomy.current(tx, self.agent), self._notes)
        tx.state.set(keys.AUTONOMY, state)
        causes = autonomy.coming(tx, self.agent, state, self._notes)
        dormant_at = autonomy.dormant_at(tx, state)
        if causes and tx.now >= dormant_at:
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=_DORMANT, once=f"dormant:{dormant_at}"))
            causes = []
        self._offer(tx, state, [cause for cause in causes if cause.at <= tx.now])
        if not causes:
            return None
        return min([dormant_at, *(cause.at for cause in causes if cause.at > tx.now)])

    def _offer(self, tx: Tx, state: AutonomyState, due: list[WakeCause]) -> None:
        """Keeps one event in the inbox for as long as its cause is due."""
        waiting = tx.inbox.head(self.queue) if self.queue in tx.glance().waiting else None
        if waiting and waiting.data not in map(_identity, due):
            tx.inbox.end(waiting, Reason.WITHDRAWN)
            waiting = None
        if due and not waiting and not tx.turns.running_for(self.queue):
            arrival = Arrival(
                channel=RUNTIME,
                type=f"wake.{due[0].kind.word}",
                text=self._what_woke(tx, state, due[0]),
                data=_identity(due[0]),
                outside=False,
            )
            tx.inbox.add([(arrival, Triage(self.queue, Reason.AUTONOMY))])

    def _what_woke(self, tx: Tx, state: AutonomyState, cause: WakeCause) -> str:
        if cause.kind is WakeKind.ELAPSED:
            subject = "; ".join(routines.uncovered(tx))
        elif cause.kind is WakeKind.NOISE:
            subject = self.agent.random.choice(self._notes.own_fragments(tx) or [""])
        else:
            subject = self._named(cause)
        lines = [f"{_WHAT_WOKE[cause.kind]}: {subject}"]
        others = [
            f"- {strength}: {self._named(desire)}"
            for desire in desires(state, self.agent.settings, tx.now)[:_DESIRES_SHOWN]
            if (strength := _strength(desire)) and self._named(desire) != subject
        ]
        if others:
            lines += ["What else you want, which can wait:", *others]
        return "\n".join(lines)

    def _named(self, cause: WakeCause) -> str:
        if cause.thread:
            return f"Take up what your notes left open: {cause.thread}"
        drives = self.agent.settings.drives
        wishes = [
            drives[name].about or f"Do something for your drive {name}" for name in cause.drives
        ]
        return "; and against that: ".join(wishes)

    @property
    def limits(self) -> Limits:
        settings = self.agent.settings.autonomy
        return Limits(
            seconds=settings.max_time,
            rounds=settings.max_rounds,
            steps_a_round=settings.extra_steps,
            messages=settings.max_messages,
            messages_a_round=settings.round_messages,
        )

    def explain(self, tx: Tx, turn: Turn, mind: MindSettings, room: int) -> Part:
        part = own_event(self.event_of(tx, turn), room // 3)
        limits = self.limits
        contact = _MAY_NOT_WRITE if 0 in (limits.messages, limits.messages_a_round) else _MAY_WRITE
        text = f"{part.text}\n\n{clip(self._last_wakes(tx), room // 3)}"
        return replace(part, text=text, rule=f"{_RULE} {contact}")

    def _last_wakes(self, tx: Tx) -> str:
        ended = [
            turn for turn in tx.turns.latest_for(self.queue, _WAKES_SHOWN + 1) if turn.ended_at
        ]
        if not ended:
            return "This is your first wake."
        return "\n".join(["Your last wakes:", *(self._wake_line(tx, turn) for turn in ended)])

    def _wake_line(self, tx: Tx, turn: Turn) -> str:
        told = [m.text for m in tx.outbox.of_turns([turn.id]) if m.kind is Kind.NOTIFY]
        did = [count(len(told), "message"), "changed files" if turn.changed else "no file changed"]
        if turn.exposed:
            did.append(f'history(open="t{turn.id}") shows it')
        else:
            did += [f'told "{one_line(text, 120)}"' for text in told]
            did.append(one_line(turn.summary, 200))
        when = moment(turn.started_at, self.agent.settings.zone)
        woke = [event.text.partition("\n")[0] for event in tx.inbox.of_turn(turn.id, 1)]
        about = "".join(f', for "{one_line(line, 140)}"' for line in woke)
        return f"- {when}{about}: {'; '.join(filter(None, did))}"

    def after_turn(self, tx: Tx, ending: Ending) -> None:
        """Relieves the cause of a wake that has run, whether or not anyone answers it."""
        agent, data = self.agent, self.event_of(tx, ending.turn).data
        cause = WakeCause(WakeKind(data["kind"]), tx.now, tuple(data["drives"]), data["thread"])
        productive = bool(ending.sent) or tx.turns.any_changed(ending.turn.attempts)
        before, luck = autonomy.current(tx, agent), agent.random.random()
        after = after_wake(before, cause, agent.settings, tx.now, productive=productive, luck=luck)
        tx.state.set(keys.AUTONOMY, after)


def _strength(desire: WakeCause) -> str | None:
    return next((word for least, word in _STRENGTHS if desire.urgency >= least), None)


def _identity(cause: WakeCause) -> dict[str, Any]:
    return {"kind": cause.kind.value, "drives": list(cause.drives), "thread": cause.thread}


CAUSE = Autonomy
