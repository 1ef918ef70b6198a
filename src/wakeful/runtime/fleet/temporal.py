"""All that talks to Temporal: the connection, the two task queues, the activity and the signals."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.exceptions import ApplicationError
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from wakeful.config.fleet import FleetSettings
from wakeful.config.secrets import Secrets
from wakeful.domain.errors import BadInput, StoreError
from wakeful.domain.text import one_line
from wakeful.policy.retry import backoff
from wakeful.runtime.fleet import workflow

log = logging.getLogger(__name__)

Do = Callable[[str], Awaitable[float | None]]
"""Does a duty, and returns its next deadline."""

MOST_AGENTS = 500
MOST_LISTENERS = 10_000
_SIGNALS_AT_ONCE = 8
_CALL_TIMEOUT = timedelta(seconds=3)
_HEARTBEAT_SECONDS = 1.5
_LOOK_SECONDS = 3
# Failing over takes no longer than this after Temporal or the database is back.
_LONGEST_WAIT = 10
_AFTER_A_FAULT = 60
_CLOSING_SECONDS = 8
# A frozen worker's open polls still take tasks, and each of those has to time out. So a worker
# keeps few polls open, and the timeouts are short.
_WORKFLOW_TASK_TIMEOUT = timedelta(seconds=3)
_STICKY_TIMEOUT = timedelta(seconds=2)
_WORKFLOW_POLLS = PollerBehaviorSimpleMaximum(2)
_ACTIVITY_POLLS = PollerBehaviorSimpleMaximum(1)


class Temporal:
    def __init__(self, settings: FleetSettings, secrets: Secrets, home: Path, worker: str) -> None:
        self._settings = settings
        self._secrets = secrets
        self._worker = worker
        self._tls = _tls(settings, home)
        self._api_key = _api_key(settings, secrets)
        self._pollers: list[Worker] = []
        self._to_signal: dict[str, None] = {}
        self._has_signals = asyncio.Event()
        self._failing_since: float | None = None
        self._store_failing_since: float | None = None
        self.trouble: str | None = "a worker is still connecting to Temporal."
        """Why this worker gets no work."""

    # Signals

    def ring(self, duty: str) -> None:
        """Has Temporal start the duty soon. The store has it as due, so this may be lost."""
        self._to_signal[duty] = None
        self._has_signals.set()

    async def _send_signals(self, client: Client) -> None:
        while True:
            await self._has_signals.wait()
            if not self._to_signal:
                self._has_signals.clear()
                continue
            del self._to_signal[duty := next(iter(self._to_signal))]
            try:
                await client.start_workflow(
                    workflow.NAME,
                    args=[duty, None],
                    id=f"{self._settings.name}/{duty}",
                    task_queue=self._settings.name,
                    task_timeout=_WORKFLOW_TASK_TIMEOUT,
                    start_signal=workflow.SIGNAL,
                    rpc_timeout=_CALL_TIMEOUT,
                )
            except RPCError as error:
                self.ring(duty)
                await asyncio.sleep(self._failed(error))

    # The connection

    async def run(self, do: Do) -> None:
        """Takes work from Temporal for good, and connects again after any failure."""
        runtime = _quiet_runtime()
        while True:
            try:
                await self._work(await self._connect(runtime), do)
                return
            except (RuntimeError, RPCError) as error:
                await asyncio.sleep(self._failed(error))
            except ExceptionGroup as errors:
                await asyncio.sleep(self._failed(errors.exceptions[0]))

    async def probe(self) -> str | None:
        """Returns why a worker could not use Temporal, if it could not. It takes no work."""
        try:
            await self._check(await self._connect(_quiet_runtime()))
        except (RuntimeError, RPCError) as error:
            return self._explained(error)
        return None

    async def _connect(self, runtime: Runtime) -> Client:
        return await Client.connect(
            self._settings.temporal,
            namespace=self._settings.namespace,
            api_key=self._api_key,
            tls=self._tls,
            identity=self._worker,
            connect_timeout=_CALL_TIMEOUT,
            runtime=runtime,
        )

    async def _work(self, client: Client, do: Do) -> None:
        await self._check(client)
        self._pollers = self._make_pollers(client, do)
        async with asyncio.TaskGroup() as tasks:
            beside = [tasks.create_task(self._keep_checking(client))]
            beside += [
                tasks.create_task(self._send_signals(client)) for _ in range(_SIGNALS_AT_ONCE)
            ]
            await asyncio.wait([tasks.create_task(one.run()) for one in self._pollers])
            for task in beside:
                task.cancel()

    def _make_pollers(self, client: Client, do: Do) -> list[Worker]:
        @activity.defn(name=workflow.ACTIVITY)
        async def do_duty(duty: str) -> float | None:
            return await self._attempt(do, duty)

        def poller(queue: str, places: int, workflows: list[type]) -> Worker:
            return Worker(
                client,
                task_queue=queue,
                activities=[do_duty],
                workflows=workflows,
                # The sandbox would import the workflow's module again for each run.
                workflow_runner=UnsandboxedWorkflowRunner(),
                max_concurrent_activities=places,
                max_heartbeat_throttle_interval=timedelta(seconds=1),
                sticky_queue_schedule_to_start_timeout=_STICKY_TIMEOUT,
                workflow_task_poller_behavior=_WORKFLOW_POLLS,
                activity_task_poller_behavior=_ACTIVITY_POLLS,
                graceful_shutdown_timeout=timedelta(seconds=_CLOSING_SECONDS),
            )

        name = self._settings.name
        return [
            poller(name, MOST_AGENTS, [workflow.DutyWorkflow]),
            poller(workflow.queue_of_listeners(name), MOST_LISTENERS, []),
        ]

    async def _check(self, client: Client) -> None:
        """Asks for the namespace, which also tries the key."""
        request = DescribeNamespaceRequest(namespace=self._settings.namespace)
        await client.workflow_service.describe_namespace(request, timeout=_CALL_TIMEOUT)
        if self._failing_since:
            log.info("Temporal works again")
        self.trouble = self._failing_since = None

    async def _keep_checking(self, client: Client) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            try:
                await self._check(client)
            except RPCError as error:
                self._failed(error)

    def _explained(self, error: BaseException) -> str:
        cause = self._secrets.redact(_cause_of(error))
        return f"Temporal at {self._settings.temporal} cannot be used ({cause})."

    def _failed(self, error: BaseException) -> float:
        """Notes the trouble, and returns how long to wait."""
        self.trouble = self._explained(error)
        if not self._failing_since:
            log.error("%s Input is kept, and work waits.", self.trouble)
            self._failing_since = time.monotonic()
        return backoff(self._failing_since, time.monotonic(), _LONGEST_WAIT)

    async def close(self) -> None:
        """Takes no more work, and waits a while for the activities to end."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                await asyncio.gather(*(one.shutdown() for one in self._pollers))

    # The activity

    async def _attempt(self, do: Do, duty: str) -> float | None:
        """Does a duty. Temporal stores an activity's error, so it gets only fixed words."""
        beating = asyncio.create_task(_beat())
        try:
            deadline = await do(duty)
        except StoreError:
            now = time.monotonic()
            self._store_failing_since = self._store_failing_since or now
            words = "the store cannot be used"
            wait = backoff(self._store_failing_since, now, _LONGEST_WAIT)
        except Exception:  # noqa: BLE001 - it has been logged
            words, wait = "it failed; the worker's log says why", _AFTER_A_FAULT
        else:
            self._store_failing_since = None
            return deadline
        finally:
            beating.cancel()
        raise ApplicationError(words, next_retry_delay=timedelta(seconds=wait))


def _quiet_runtime() -> Runtime:
    """The SDK would write each failed poll to the log, past Wakeful's own format."""
    logging.getLogger("temporalio").setLevel(logging.CRITICAL)
    quiet = LoggingConfig(TelemetryFilter(core_level="OFF", other_level="OFF"))
    return Runtime(telemetry=TelemetryConfig(logging=quiet))


def _cause_of(error: BaseException) -> str:
    """Returns the innermost reason of an error, which the SDK's core nests as Rust prints it."""
    reasons = re.findall(r'message: "([^"]+)"|error: ([\w()]+)', str(error))
    return "".join(reasons[-1]) if reasons else one_line(str(error), 300)


async def _beat() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_SECONDS)
        activity.heartbeat()


def _api_key(settings: FleetSettings, secrets: Secrets) -> str | None:
    if not settings.api_key_env:
        return None
    if not (key := secrets.get(settings.api_key_env)):
        raise BadInput(f"fleet.api_key_env names {settings.api_key_env}; add that to .env")
    return key


def _tls(settings: FleetSettings, home: Path) -> TLSConfig | bool:
    def read(name: str | None) -> bytes | None:
        if not name:
            return None
        try:
            return (home / Path(name).expanduser()).read_bytes()
        except OSError as error:
            raise BadInput(
                f"[fleet] names {name}, which cannot be read: {error.strerror}"
            ) from None

    if not settings.uses_tls:
        return False
    return TLSConfig(
        server_root_ca_cert=read(settings.ca_file),
        client_cert=read(settings.cert_file),
        client_private_key=read(settings.key_file),
    )
