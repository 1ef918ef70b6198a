"""Runs a check that is due, and makes an event only if its result has changed."""

from dataclasses import replace
from typing import Any

from wakeful.config.routines import CheckSettings
from wakeful.config.settings import Settings
from wakeful.domain.events import Arrival, Level, Queue, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.routines import Reading, Routine
from wakeful.domain.text import clip, one_line, span
from wakeful.policy.checks import Change, changes, remembered
from wakeful.policy.schedule import on_the_beat
from wakeful.policy.triage import ACTION, triage
from wakeful.runtime.agent import Agent
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book
from wakeful.tools.incidents import snoozes

CHANNEL = "check"
_MESSAGES_A_DAY = 6
_MESSAGE_BYTES = 1000


async def run(agent: Agent, routine: Routine) -> None:
    check = CheckSettings.model_validate(routine.spec)
    failing = not routine.memo.get("ok", True)
    reading = await agent.prober.read(check, private=routine.private, failing=failing)
    with agent.store.write() as tx:
        if tx.routines.get(routine.kind, routine.name) != routine:
            return
        memo = remembered(routine.memo, reading, tx.now)
        if not routine.configured and not routine.memo:
            # It was approved, so nobody has seen its value yet.
            text = routine_book.receipt(replace(routine, memo=memo), agent.settings.zone, tx.now)
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=text, outside=True))
        else:
            for change in changes(routine.memo, reading):
                arrival = _arrival(routine, check, change, reading, tx.now)
                if routine.configured:
                    tx.accept_events([(arrival, _triage(arrival, check, agent.settings))])
                else:
                    _tell(tx, routine, check, arrival, memo)
        next_at = (
            on_the_beat(routine.next_at or tx.now, check.every, tx.now) if check.every else None
        )
        tx.routines.change(routine, memo=memo, next_at=next_at)


def _arrival(
    routine: Routine, check: CheckSettings, change: Change, reading: Reading, now: float
) -> Arrival:
    before, name = routine.memo, routine.name
    if not routine.configured:
        name = f"{routine_book.what(routine)} ({name})"
    if change is Change.RECOVERED:
        was = one_line(before["text"], 200)
        text = f"{name} is back to normal after {span(now - before['since'])}; it was: {was}"
    elif change is Change.CHANGED:
        was = f"\nIt was: {one_line(before.get('text', ''), 200)}" * bool(before.get("ok"))
        text = f"{name} has changed: {clip(reading.text, _MESSAGE_BYTES)}{was * (not check.file)}"
    else:
        text = f"{name}: {reading.text}"
    failed = change is Change.FAILED
    return Arrival(
        channel=CHANNEL,
        type=f"system/health.{check.subject}" if check.health and failed else f"check.{change}",
        text=f"{check.note}\n{text}" if check.note and change is not Change.RECOVERED else text,
        # With a key, each change after the first would be taken for a repeat of it.
        key=None if change is Change.CHANGED else routine.key,
        resolved=change is Change.RECOVERED,
    )


def _triage(arrival: Arrival, check: CheckSettings, settings: Settings) -> Triage:
    """The owner's rules win, then the check's level. Good news is not worth a turn."""
    verdict = triage(arrival, check.level, settings)
    if verdict.reason is Reason.RULE or (verdict.rule and not check.level):
        return verdict
    level = check.level or Level.NORMAL
    if arrival.resolved and level is not Level.LOG:
        level = Level.DIGEST
    return replace(verdict, queue=Queue(level.value), reason=Reason.CHECK, rule=None)


def _tell(
    tx: Tx, routine: Routine, check: CheckSettings, arrival: Arrival, memo: dict[str, Any]
) -> None:
    """A watch speaks without a model. One that never rests goes to the digest."""
    memo["told"] = [at for at in memo.get("told", []) if at > tx.now - 86400]
    snoozed = {routine.key, routine.name, arrival.source, arrival.type} & snoozes(tx).keys()
    if snoozed or len(memo["told"]) >= _MESSAGES_A_DAY:
        verdict = Triage(Queue.DIGEST, Reason.CHECK, weight=ACTION)
        tx.inbox.add([(replace(arrival, key=routine.key), verdict)])
        return
    memo["told"].append(tx.now)
    tx.outbox.add(
        Draft(
            kind=Kind.REPORT,
            text=clip(arrival.text, 2 * _MESSAGE_BYTES),
            bypasses_hold=check.health,
            key=routine.key,
            outside=True,
            event=tx.inbox.record(arrival, Reason.CHECK, Reason.RAN).seq,
        )
    )
