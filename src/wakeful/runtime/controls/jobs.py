"""Runs a job ahead of its time, for the dashboard's button."""

from wakeful.domain.routines import RoutineKind
from wakeful.runtime.agent import Agent
from wakeful.runtime.state import situation
from wakeful.store.transaction import Tx


def run(tx: Tx, _: Agent, name: str) -> str:
    # Intake imports the table of commands, and `emit` should not load the plan.
    from wakeful.runtime.work import routines

    routines.run_now(tx, name)
    job = tx.routines.get(RoutineKind.JOB, name)
    if job and "prompt" in job.spec and situation.pause(tx):
        return f"{name} is due now. Its turn waits until the pause ends."
    return f"{name} is due now."
