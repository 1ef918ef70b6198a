"""Runs a job ahead of its time, for the dashboard's button and `wakeful jobs run`."""

from wakeful.domain.routines import RoutineKind
from wakeful.runtime.agent import Agent
from wakeful.runtime.controls.command import answer_of
from wakeful.runtime.state import situation
from wakeful.store.transaction import Tx
from wakeful.tools import routine_book


def run(tx: Tx, _: Agent, name: str) -> str:
    # Intake imports the table of commands, and `emit` should not load the plan.
    from wakeful.runtime.work import routines

    routines.run_now(tx, name)
    jobs = (one for one in routine_book.all_set(tx) if one.kind is RoutineKind.JOB)
    job = next((one for one in jobs if one.name == name), None)
    answer = f"{name} is due now."
    if job and "prompt" in job.spec and situation.pause(tx):
        answer += " Its turn waits until the pause ends."
    # An exposed turn may have chosen the name.
    return answer_of(answer, outside=bool(job and job.outside))
