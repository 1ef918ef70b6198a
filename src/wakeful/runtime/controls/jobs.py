"""Runs a job ahead of its time, for the dashboard's button."""

from wakeful.domain.routines import RoutineKind
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.command import answer_of
from wakeful.runtime.state import situation
from wakeful.store.transaction import Tx


def run(tx: Tx, _: Agent, name: str) -> str:
    # Intake imports the table of commands, and `emit` should not load the plan.
    from wakeful.runtime.work import routines

    routines.run_now(tx, name)
    job = tx.routines.get(RoutineKind.JOB, name)
    answer = f"{name} is due now."
    if job and "prompt" in job.spec and situation.pause(tx):
        answer += " Its turn waits until the pause ends."
    # An exposed turn may have chosen the name.
    return answer_of(answer, outside=bool(job and job.outside))
