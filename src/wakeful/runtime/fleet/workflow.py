"""The one Temporal workflow. Each duty has one, which holds its name and its next deadline.

Temporal replays this code against the histories of running fleets. So a change to the order of its
commands needs `workflow.patched`, and the recorded history in the tests must still replay.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from wakeful.domain.duties import is_agent

NAME = "wakeful.duty"
ACTIVITY = "wakeful.do"
SIGNAL = "ring"
HEARTBEAT_TIMEOUT = timedelta(seconds=5)

# A wake takes about 12 events. A worker replays them all when it has not seen the workflow before.
_MOST_EVENTS = 300
# While an activity runs, only signals add to the history.
_MOST_EVENTS_WHILE_RUNNING = 2000
# A missing heartbeat is what ends a lost activity. After this, a healthy one is only begun again.
_LONGEST_RUN = timedelta(days=30)
# An activity that fails asks for a delay of its own, so this one is for a lost worker.
_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), backoff_coefficient=1.0)


def queue_of_listeners(fleet: str) -> str:
    """Names the queue of the duties that last for good, which must not take the agents' places."""
    return f"{fleet}-listeners"


@workflow.defn(name=NAME)
class DutyWorkflow:
    def __init__(self) -> None:
        self._rung = False

    @workflow.signal(name=SIGNAL)
    def ring(self) -> None:
        self._rung = True

    @workflow.run
    async def run(self, duty: str, deadline: float | None) -> None:
        while workflow.info().get_current_history_length() < _MOST_EVENTS:
            await self._wait(deadline)
            # A signal that comes while the activity runs must lead to another.
            self._rung = False
            deadline = await self._do(duty)
        workflow.continue_as_new(args=[duty, workflow.time() if self._rung else deadline])

    async def _wait(self, deadline: float | None) -> None:
        seconds = None if deadline is None else deadline - workflow.time()
        if not self._rung and (seconds is None or seconds > 0):
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._rung, timeout=seconds)

    async def _do(self, duty: str) -> float | None:
        queue = workflow.info().task_queue
        doing: asyncio.Task[float | None] = workflow.start_activity(
            ACTIVITY,
            duty,
            task_queue=queue if is_agent(duty) else queue_of_listeners(queue),
            start_to_close_timeout=_LONGEST_RUN,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=_RETRY,
        )
        await workflow.wait_condition(
            lambda: (
                doing.done()
                or workflow.info().get_current_history_length() >= _MOST_EVENTS_WHILE_RUNNING
            )
        )
        # If the activity is left behind, its worker goes on until the next one takes over.
        return doing.result() if doing.done() else workflow.time()
