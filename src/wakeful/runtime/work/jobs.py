"""Runs a job that is due. A prompt becomes an event; a message or a script needs no model."""

from dataclasses import replace
from typing import Any

from wakeful.checks.probes import wake_word
from wakeful.config.routines import JobSettings
from wakeful.domain.causes import Queue
from wakeful.domain.events import RUNTIME, Arrival, JobData, Origin, Triage
from wakeful.domain.messages import Draft, Kind
from wakeful.domain.reasons import Reason
from wakeful.domain.routines import Routine
from wakeful.domain.text import clip, one_line
from wakeful.plumbing.shell import Ran
from wakeful.policy.checks import comparable, opens, remembered
from wakeful.policy.schedule import is_silent, late_mark, next_due
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import routes, sleep
from wakeful.runtime.work import commands, routines
from wakeful.store.transaction import Tx

_REPORT_BYTES = 12_000
_HELD_RETRY_SECONDS = 300


def is_quick(routine: Routine) -> bool:
    return not routine.spec.keys() & {"run", "check", "unless"}


def fire(tx: Tx, agent: Agent, routine: Routine, found: str = "") -> None:
    """Runs a job that has a prompt or a message. `found` is what its check printed."""
    job, arrival = _take(tx, agent, routine)
    by_hand = routines.is_run_by_hand(routine)
    if job.prompt:
        awake = job.during_sleep or by_hand
        # Its key makes one run of the times that gather, and its part keeps other jobs out.
        verdict = Triage(Queue.JOB, Reason.JOB, during_sleep=awake, part=routine.key)
        tx.inbox.add(
            [(replace(arrival, text=job.prompt, quoted=found, outside=routine.outside), verdict)]
        )
        return
    text = job.message or ""
    event = tx.inbox.record(replace(arrival, text=text), Reason.JOB, Reason.RAN)
    late = late_mark(arrival.data["due"], agent.settings.zone, tx.now)
    tx.outbox.add(
        Draft(
            kind=Kind.REMINDER,
            text=late + (text if routine.configured else f"Reminder: {text}"),
            conversation=routine.conversation,
            bypasses_hold=routine.asked or by_hand,
            outside=routine.outside,
            event=event.seq,
        )
    )


def _take(tx: Tx, agent: Agent, routine: Routine) -> tuple[JobSettings, Arrival]:
    """Moves the job on to its next time, and gives the event for this one."""
    job, zone = JobSettings.model_validate(routine.spec), agent.settings.zone
    due = routine.next_at or tx.now
    next_at, skipped = next_due(job, zone, due, tx.now)
    tx.routines.change(routine, next_at=next_at)
    if next_at is None and not (routine.configured or job.run):
        tx.routines.remove(routine)
    data = JobData(name=routine.name, due=due, skipped=skipped, silent=is_silent(job, zone, tx.now))
    if routines.is_run_by_hand(routine):
        data["by_hand"] = True
    if job.prompt and not routine.configured:
        data["origin"] = Origin(
            asked=routine.asked,
            exposed=routine.outside,
            conversation=routes.for_result(tx, agent.settings, routine.conversation),
            links=routine.memo.get("links", []),
        )
    return job, Arrival(channel=RUNTIME, type=f"job.{routine.name}", key=routine.key, data=data)


async def run(agent: Agent, routine: Routine) -> None:
    """Runs a job that has a check or a script."""
    job, memo, reading = JobSettings.model_validate(routine.spec), routine.memo, None
    if job.gate and job.gate in agent.settings.checks:
        reading = await commands.read_check(agent, job.gate, agent.settings.checks[job.gate])
    held = reading is commands.HELD or await commands.holds(agent, routine)
    async with agent.store.write() as tx:
        if tx.routines.get(routine.kind, routine.name) != routine:
            return
        if held:
            _hold(tx, agent, routine)
            return
        if job.gate:
            before = memo.get("gate", {})
            reading = reading and comparable(before, reading)
            if not reading or reading.broken:
                why = reading.text if reading else "it is no longer in wakeful.toml"
                ran = Ran(trouble=f"its check {job.gate} cannot be run: {why}")
                _report(tx, agent, routine, _take(tx, agent, routine)[1], ran, memo, "")
                return
            routines.note_gate_run(tx, job.gate, reading)
            skipped = opens(before, reading) == bool(job.unless)
            memo = memo | {"gate": remembered(before, reading, tx.now), "skipped": skipped}
            if skipped:
                arrival = replace(_take(tx, agent, routine)[1], text=one_line(reading.text, 300))
                tx.inbox.record(arrival, Reason.JOB, Reason.GATED)
                settle(tx, routine, memo | {"error": None})
                return
        if not job.run:
            fire(tx, agent, routine, reading.text if reading else "")
            settle(tx, routine, memo | {"error": None})
            return
        _, arrival = _take(tx, agent, routine)
        late = late_mark(arrival.data["due"], agent.settings.zone, tx.now)
        tx.routines.change(routine, running=True)
    async with commands.marking(agent, routine):
        ran = await agent.prober.run(job.run, job.secrets, job.timeout)
    async with agent.store.write() as tx:
        _report(tx, agent, routine, arrival, ran, memo, late)


def _hold(tx: Tx, agent: Agent, routine: Routine) -> None:
    """Skips this run. A job that runs only once is tried again, so that it is not lost."""
    if routine.once:
        tx.routines.change(routine, next_at=tx.now + _HELD_RETRY_SECONDS)
    else:
        _take(tx, agent, routine)
    tx.routines.change(routine, memo=routine.memo | {"error": commands.HELD.text})


def _report(
    tx: Tx,
    agent: Agent,
    routine: Routine,
    arrival: Arrival,
    ran: Ran,
    memo: dict[str, Any],
    late: str,
) -> None:
    """Records a script's run, and tells the owner its output or its failure.

    A silent job tells only of the first failure in a row.
    """
    data: JobData = arrival.data
    event = tx.inbox.record(replace(arrival, text=ran.account), Reason.JOB, Reason.RAN)
    text = "" if data["silent"] or wake_word(ran.out) is False else ran.out
    if ran.trouble:
        known = data["silent"] and memo.get("error")
        text = "" if known else f"The job {routine.name} failed: {clip(ran.account, 1500)}"
    if text:
        tx.outbox.add(
            Draft(
                kind=Kind.REPORT,
                conversation=routes.for_result(tx, agent.settings, routine.conversation),
                text=late + clip(text, _REPORT_BYTES),
                bypasses_hold="by_hand" in data or not (data["silent"] or sleep.asleep(tx)),
                outside=True,
                event=event.seq,
            )
        )
    settle(tx, routine, memo | {"error": ran.trouble})


def settle(tx: Tx, routine: Routine, memo: dict[str, Any]) -> None:
    tx.routines.change(routine, running=False, memo=memo)
    if routine.once and not routine.configured:
        tx.routines.remove(routine)


def report_cut_off(tx: Tx) -> None:
    """Tells the owner of the scripts that were running when Wakeful stopped.

    A script may have had its effects, so it is not run again before its next time.
    """
    for routine in tx.routines.all():
        if routine.running:
            settle(tx, routine, routine.memo)
            text = (
                f"The job {routine.name} was cut off when Wakeful stopped; its outcome is unknown."
            )
            tx.outbox.add(Draft(kind=Kind.NOTICE, text=text))
