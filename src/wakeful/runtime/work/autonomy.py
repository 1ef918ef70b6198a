"""Keeps the agent's inner state in the store, and puts the cause that is due in the inbox."""

import math
from dataclasses import asdict, replace
from typing import Any

from wakeful.config.settings import Settings
from wakeful.domain.errors import BadInput
from wakeful.domain.events import RUNTIME, Arrival, Queue, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.text import iso
from wakeful.domain.turns import Turn
from wakeful.policy import autonomy as policy
from wakeful.policy import drives
from wakeful.policy.admission import Situation
from wakeful.policy.autonomy import AutonomyState, WakeCause, WakeKind
from wakeful.policy.budget import LOW
from wakeful.policy.drives import Drive
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import situation
from wakeful.runtime.work import routines
from wakeful.store.transaction import Tx
from wakeful.workspace import progress
from wakeful.workspace.fragments import fragments

_INNER = "inner"
_DESIRES_SHOWN = 3
_DORMANT = (
    "I have not heard from you for 14 days, so I have stopped waking by myself. Jobs and checks go "
    "on. Any message starts it again."
)


def _load(tx: Tx, agent: Agent) -> AutonomyState:
    """With a drive for each that the settings declare, and no other."""
    stored = tx.state.get(_INNER)
    inner = (
        AutonomyState(**stored) if stored else AutonomyState(tx.now, tx.now, agent.random.random())
    )
    known = {name: Drive(**drive) for name, drive in (stored or {}).get("drives", {}).items()}
    return replace(inner, drives={n: known.get(n, Drive(tx.now)) for n in agent.settings.drives})


def _save(tx: Tx, inner: AutonomyState) -> None:
    tx.state.set(_INNER, asdict(inner))


def _felt(tx: Tx, agent: Agent) -> AutonomyState:
    """The state after the events and notes that have come since it was saved."""
    inner, declared = _load(tx, agent), agent.settings.drives
    stirred, seen = dict(inner.drives), None
    if declared:
        old, new, seen = tx.inbox.news(inner.seen or 0, tx.now - drives.SURGE_SECONDS)
        # What came long before there were drives does not move them.
        for types, recent in ((old if inner.seen is not None else {}, False), (new, True)):
            for name, drive in stirred.items():
                stirred[name] = drives.stirred(drive, declared[name], types, tx.now, recent=recent)
    try:
        found = progress.open_threads(agent.workspace)
    except (BadInput, OSError):
        found = []
    threads = {thread: inner.threads.get(thread, tx.now) for thread in found}
    return replace(inner, drives=stirred, seen=seen, threads=threads)


def _causes(tx: Tx, agent: Agent, inner: AutonomyState) -> list[WakeCause]:
    noisy = agent.settings.autonomy.causes.noise and fragments(tx, agent.workspace)
    uncovered = bool(routines.uncovered(tx))
    return policy.causes(inner, agent.settings, tx.now, uncovered=uncovered, fragments=bool(noisy))


def _dormant_at(tx: Tx, inner: AutonomyState) -> float:
    heard = [tx.state.get(name) or 0 for name in (situation.OWNER_AT, situation.HEARD_AT)]
    return float(max(inner.born, *heard)) + policy.DORMANT_AFTER


def _identity(cause: WakeCause) -> dict[str, Any]:
    return {"kind": cause.kind.value, "drives": list(cause.drives), "thread": cause.thread}


def advance(tx: Tx, agent: Agent) -> float | None:
    """Returns when to look again."""
    _save(tx, inner := _felt(tx, agent))
    causes, dormant_at = _causes(tx, agent, inner), _dormant_at(tx, inner)
    if causes and tx.now >= dormant_at:
        tx.outbox.add(Draft(kind=Kind.NOTICE, text=_DORMANT, once=f"dormant:{dormant_at}"))
        causes = []
    due = [cause for cause in causes if cause.at <= tx.now]
    waiting = tx.inbox.head(Queue.AUTONOMY)
    if waiting and waiting.data not in map(_identity, due):
        tx.inbox.end(waiting, Reason.WITHDRAWN)
        waiting = None
    waking = due and any(turn.cause is Queue.AUTONOMY for turn in tx.turns.running().values())
    if due and not (waiting or waking):
        arrival = Arrival(
            channel=RUNTIME,
            type=f"wake.{due[0].kind.word}",
            text=_what_woke(tx, agent, inner, due[0]),
            data=_identity(due[0]),
            outside=False,
        )
        tx.inbox.add([(arrival, Triage(Queue.AUTONOMY, Reason.AUTONOMY))])
    return min([dormant_at, *(c.at for c in causes if c.at > tx.now)]) if causes else None


def _named(cause: WakeCause, settings: Settings) -> str:
    if cause.thread:
        return f"the open thread: {cause.thread}"
    abouts = [(name, settings.drives[name].about) for name in cause.drives]
    return " against ".join(f"{name} ({about})" if about else name for name, about in abouts)


def _what_woke(tx: Tx, agent: Agent, inner: AutonomyState, cause: WakeCause) -> str:
    settings = agent.settings
    subject = _named(cause, settings)
    if cause.kind is WakeKind.ELAPSED:
        subject = "; ".join(routines.uncovered(tx))
    elif cause.kind is WakeKind.NOISE:
        subject = agent.random.choice(fragments(tx, agent.workspace) or [""])
    opening = {
        WakeKind.IMPULSE: "Events have sharply raised your drive",
        WakeKind.DRIVE: "This drive has passed its threshold",
        WakeKind.CONFLICT: "Two of your drives pull against each other",
        WakeKind.DESIRE: "Your most urgent desire is",
        WakeKind.NOISE: "This drifted up from your memory",
        WakeKind.ELAPSED: "Time has passed, and no check or job covers these lines of HEARTBEAT.md",
    }
    ranked = [desire for desire in policy.desires(inner, settings, tx.now) if desire.urgency > 0.05]
    wanted = [f"- {_named(one, settings)} ({one.urgency:.2f})" for one in ranked[:_DESIRES_SHOWN]]
    lines = [f"{opening[cause.kind]}: {subject}", *["Your desires, by urgency:"] * bool(wanted)]
    return "\n".join([*lines, *wanted])


def after_turn(tx: Tx, agent: Agent, turn: Turn, *, spoke: bool) -> None:
    """For a wake that has run, whether or not anyone answers it."""
    data = tx.inbox.of_turn(turn.id, 1)[0].data
    cause = WakeCause(WakeKind(data["kind"]), tx.now, tuple(data["drives"]), data["thread"])
    fruitful = spoke or any(one and one.changed for one in map(tx.turns.get, turn.attempts))
    inner, luck = _felt(tx, agent), agent.random.random()
    _save(tx, policy.after_wake(inner, cause, agent.settings, tx.now, fruitful=fruitful, luck=luck))


def checklist_edited(tx: Tx, agent: Agent) -> None:
    _save(tx, replace(_load(tx, agent), since=tx.now, fruitless=0))


def overview(tx: Tx, agent: Agent, now: Situation) -> dict[str, Any]:
    """For `status` and `why`."""
    inner, settings = _felt(tx, agent), agent.settings
    dormant_at, first = _dormant_at(tx, inner), next(iter(_causes(tx, agent, inner)), None)
    limits = [situation.wake_at(tx, settings), now.silent_at]
    limits += [hold.until or math.inf for hold in (now.pause, now.attention.sleep) if hold]
    if now.money.idle_spent or now.money.past(LOW):
        limits.append(now.money.renews_at if now.money.idle_share else math.inf)
    at = max(first.at, tx.now, *limits) if first else dormant_at
    return {
        "enabled": settings.autonomy.enabled,
        "dormant": bool(first) and tx.now >= dormant_at,
        "next_wake": iso(at if at < dormant_at else None, settings.zone),
        "cause": first and " ".join([first.kind.word, *first.drives]),
        "fruitless_wakes": inner.fruitless,
        "drives": [
            {
                "name": name,
                "level": round(drives.level(inner.drives[name], drive, tx.now), 3),
                "threshold": drive.threshold,
            }
            for name, drive in settings.drives.items()
        ],
    }


def as_lines(report: dict[str, Any]) -> list[str]:
    if not report["enabled"]:
        return ["Autonomy is off."]
    levels = [f"{d['name']} {d['level']:.2f} of {d['threshold']:.2f}" for d in report["drives"]]
    lines = [f"Drives: {', '.join(levels)}"] if levels else []
    if report["dormant"]:
        lines.append("It has stopped waking by itself, after 14 days without a word from you.")
    elif at := report["next_wake"]:
        slowed = f"; {report['fruitless_wakes']} fruitless in a row" * bool(
            report["fruitless_wakes"]
        )
        lines.append(f"Next possible wake: {at[:16].replace('T', ' ')} ({report['cause']}{slowed})")
    elif report["cause"]:
        lines.append("No wake is in sight: a pause, a sleep or a limit holds it, or it is far off.")
    return lines
